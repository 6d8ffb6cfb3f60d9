//! Saves a worktree's index, files and lost commits as one commit, shaped like a stash.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_shared::Result;
use berth_shared::ipc::repo::Site;
use berth_shared::worktree::LossKind;

use super::git_state;
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::removal::findings::Findings;
use crate::disk::repo::rescue::manifest::Head;
use crate::disk::repo::{cannot, layout, replace_file};

/// A larger file is saved once: in the archive, or in git if the user has staged it.
const LARGE_BYTES: u64 = 1 << 20;

/// What [`save`] has made.
pub struct Snapshot {
    pub head: Head,
    /// The lost commits that the state of a restored worktree does not lead to.
    pub stray_commits: Vec<String>,
    /// The large files, with their sizes, that a checkout of the index gives back exactly.
    pub large_staged: BTreeMap<PathBuf, u64>,
}

/// Makes `reference` hold the files; its first parent is HEAD and its second the index, whose
/// further parents hold the lost commits and all that the git state needs. Ignored files stay out:
/// a ref can get pushed. That state goes into the folder `scratch`.
pub fn save(
    site: &Site,
    admin: &Path,
    findings: &Findings,
    scratch: &Path,
    reference: &str,
) -> Result<Snapshot> {
    let present = layout::folder_exists(&site.path)?;
    let git = if present { Git::files(admin, &site.path)? } else { Git::refs(admin) };
    let index = scratch.join("index");
    let git = git.for_saving(&index);
    let commit = |tree: &str, parents: &[&String], message: &str| {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        git.line(["commit-tree", "--no-gpg-sign", "-m", message, tree].into_iter().chain(parents))
    };
    let real_head = git.commit("HEAD")?;
    let head = match &real_head {
        Some(head) => head.clone(),
        None => commit(&git.line(["mktree"])?, &[], "Nothing was committed yet")?,
    };

    match fs::copy(admin.join("index"), &index) {
        Ok(_) => {}
        Err(cause) if cause.kind() == ErrorKind::NotFound => drop(git.run(["read-tree", &head])?),
        Err(cause) => return Err(cannot("copy the index to", &index)(cause)),
    }
    let mut held = git_state::save(admin, scratch)?;
    if let Some(sides) = sides_of_conflicts(&git)? {
        held.insert(commit(&sides, &[], "The sides of conflicts")?);
    }
    replace_file(&scratch.join("absent"), &absent(&git, &site.path, findings, present)?)?;
    let large = large_files(&site.path, findings);
    let large_staged = exactly_staged(&git, &site.path, &large)?;

    // A tree cannot hold a conflict, so those files are staged as they stand.
    let unmerged = git.run(["ls-files", "-z", "--unmerged"])?;
    let conflicts =
        git::fields(&unmerged).filter_map(|entry| entry.splitn(2, |b| *b == b'\t').nth(1));
    stage(&git, &site.path, findings, conflicts.map(git::path))?;
    let staged = git.line(["write-tree", "--missing-ok"])?;

    // Read afresh, the index has no assume-unchanged or skip-worktree bit to hide an edit.
    fs::remove_file(&index).map_err(cannot("remove", &index))?;
    git.run(["read-tree", &staged])?;
    let in_nested = |path: &PathBuf| {
        findings.nested.iter().any(|nested| path.starts_with(&nested.path) && *path != nested.path)
    };
    let files = findings.files.iter().filter(|(path, (kind, _))| {
        let is_shown = matches!(kind, LossKind::Changed | LossKind::Untracked);
        present && is_shown && !in_nested(path) && !large.contains_key(*path)
    });
    stage(&git, &site.path, findings, files.map(|(path, _)| path.as_path()))?;
    let tree = git.line(["write-tree", "--missing-ok"])?;
    fs::remove_file(&index).map_err(cannot("remove", &index))?;

    let lost = findings.commits.iter().flat_map(|commits| &commits.tips);
    let strays: BTreeSet<_> = lost.filter(|tip| **tip != head && !held.contains(*tip)).collect();
    held.remove(&head);
    let parents: Vec<_> = [&head].into_iter().chain(strays.iter().copied()).chain(&held).collect();
    let staged = commit(&staged, &parents, "The index")?;
    let message = format!("Saved before the removal of {}", site.path.display());
    let saved = commit(&tree, &[&head, &staged], &message)?;
    git.run(["update-ref", reference, &saved])?;
    Ok(Snapshot {
        stray_commits: strays.into_iter().cloned().collect(),
        large_staged,
        head: Head {
            commit: head,
            branch: git_state::branch(&git)?,
            is_unborn: real_head.is_none(),
            snapshot: Some(reference.to_owned()),
        },
    })
}

/// A tree of the blobs that the index has for conflicts, resolved or not; `None` if it has none.
fn sides_of_conflicts(git: &Git) -> Result<Option<String>> {
    let mut blobs = BTreeSet::new();
    for option in ["--unmerged", "--resolve-undo"] {
        // "100644 ID 2\tPATH"
        for entry in git::fields(&git.run(["ls-files", "-z", option])?).map(git::line) {
            blobs.extend(
                entry.split(' ').nth(1).filter(|_| !entry.starts_with("160000")).map(str::to_owned),
            );
        }
    }
    if blobs.is_empty() {
        return Ok(None);
    }
    let entries: String = blobs.iter().map(|id| format!("100644 blob {id}\t{id}\n")).collect();
    Ok(Some(git::line(&git.feed(["mktree", "--missing"], entries.as_bytes())?)))
}

/// The paths of the index that have no file, each ended by a NUL: those that were deleted, and
/// those outside a sparse checkout.
fn absent(git: &Git, top: &Path, findings: &Findings, is_present: bool) -> Result<Vec<u8>> {
    let mut list = Vec::new();
    // "H PATH", with another letter if git does not look at the file.
    for entry in git::fields(&git.run(["ls-files", "-z", "-v"])?) {
        let [tag, b' ', name @ ..] = entry else { continue };
        let path = git::path(name);
        let is_absent = match is_present {
            true if *tag != b'H' => top.join(path).symlink_metadata().is_err(),
            true => false,
            false => tag.eq_ignore_ascii_case(&b'S'),
        };
        if is_absent || (is_present && findings.files.contains_key(path) && !is_file(top, path)) {
            list.extend(name.iter().chain(b"\0"));
        }
    }
    Ok(list)
}

/// Whether `path` is a file or a link, and is reached through no link.
fn is_file(top: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).all(|dir| layout::is_folder(&top.join(dir)))
        && top.join(path).symlink_metadata().is_ok_and(|meta| meta.is_file() || meta.is_symlink())
}

/// The lost files that are large, with their sizes.
fn large_files(top: &Path, findings: &Findings) -> BTreeMap<PathBuf, u64> {
    let sized = findings
        .files
        .keys()
        .filter_map(|path| Some((path.clone(), top.join(path).symlink_metadata().ok()?.len())));
    sized.filter(|(path, bytes)| *bytes > LARGE_BYTES && is_file(top, path)).collect()
}

/// Those of the files that git has byte for byte, and would check out unchanged.
fn exactly_staged(
    git: &Git,
    top: &Path,
    files: &BTreeMap<PathBuf, u64>,
) -> Result<BTreeMap<PathBuf, u64>> {
    let mut exact = BTreeMap::new();
    let converts =
        || git.line(["config", "--type=bool-or-str", "--default=false", "core.autocrlf"]);
    if files.is_empty() || converts()? == "true" {
        return Ok(exact);
    }
    for (path, bytes) in files {
        let about = |args: &[&str]| {
            git.line(args.iter().map(OsStr::new).chain(["--".as_ref(), path.as_os_str()]))
        };
        let mode = match top.join(path).metadata().map(|meta| meta.permissions().mode() & 0o7777) {
            Ok(0o644 | 0o664) => "100644",
            Ok(0o755 | 0o775) => "100755",
            _ => continue,
        };
        let entry = about(&["ls-files", "--stage"])?;
        if entry.starts_with(mode)
            && about(&["check-attr", "filter", "ident", "eol", "working-tree-encoding"])?
                .lines()
                .all(|line| line.ends_with(": unspecified"))
            && entry
                .starts_with(&format!("{mode} {} 0\t", about(&["hash-object", "--no-filters"])?))
        {
            exact.insert(path.clone(), *bytes);
        }
    }
    Ok(exact)
}

/// Makes the index say of each path what the disk does.
fn stage<'a>(
    git: &Git,
    top: &Path,
    findings: &Findings,
    paths: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let (mut gone, mut there) = (Vec::new(), Vec::new());
    for path in paths {
        let is_submodule = findings.nested.iter().any(|nested| nested.path == path);
        let list = if is_file(top, path) || is_submodule { &mut there } else { &mut gone };
        list.extend(path.as_os_str().as_bytes().iter().chain(b"\0"));
    }
    git.feed(["update-index", "--force-remove", "-z", "--stdin"], &gone)?;
    git.feed(["update-index", "--add", "--replace", "-z", "--stdin"], &there).map(drop)
}
