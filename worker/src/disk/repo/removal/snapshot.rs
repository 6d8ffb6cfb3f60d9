//! Saves a worktree's index, files and lost commits as one commit, shaped like a stash.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use berth_shared::Result;
use berth_shared::ipc::repo::Site;
use berth_shared::worktree::LossKind;

use super::findings::Findings;
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{cannot, layout};

/// Makes `reference` hold the files; its first parent is HEAD and its second the index, whose
/// further parents are the lost commits. Ignored files stay out: a ref can get pushed.
pub fn save(
    site: &Site,
    admin: &Path,
    findings: &Findings,
    scratch: &Path,
    reference: &str,
) -> Result<()> {
    let present = layout::folder_exists(&site.path)?;
    let git = if present { Git::files(admin, &site.path)? } else { Git::refs(admin) };
    let index = scratch.join("index");
    let git = git
        .variable("GIT_INDEX_FILE", &index)
        .variable("GIT_AUTHOR_NAME", "Berth")
        .variable("GIT_AUTHOR_EMAIL", "berth@localhost")
        .variable("GIT_COMMITTER_NAME", "Berth")
        .variable("GIT_COMMITTER_EMAIL", "berth@localhost")
        .setting("core.fsync", "committed,reference")
        .setting("core.fsyncMethod", "batch")
        .setting("core.safecrlf", "false")
        .setting("core.sparseCheckout", "false")
        .setting("core.splitIndex", "false");
    let commit = |tree: &str, parents: &[&String], message: &str| {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        git.line(["commit-tree", "--no-gpg-sign", "-m", message, tree].into_iter().chain(parents))
    };
    let head = match git.commit("HEAD")? {
        Some(head) => head,
        None => commit(&git.line(["mktree"])?, &[], "Nothing was committed yet")?,
    };

    match fs::copy(admin.join("index"), &index) {
        Ok(_) => {}
        Err(cause) if cause.kind() == ErrorKind::NotFound => drop(git.run(["read-tree", &head])?),
        Err(cause) => return Err(cannot("copy the index to", &index)(cause)),
    }
    // A tree cannot hold a conflict, so those files are staged as they stand.
    let unmerged = git.run(["ls-files", "-z", "--unmerged"])?;
    let conflicts =
        git::fields(&unmerged).filter_map(|entry| entry.splitn(2, |b| *b == b'\t').nth(1));
    stage(&git, &site.path, findings, conflicts.map(git::path))?;
    let staged = git.line(["write-tree"])?;

    // Read afresh, the index has no assume-unchanged or skip-worktree bit to hide an edit.
    fs::remove_file(&index).map_err(cannot("remove", &index))?;
    git.run(["read-tree", &staged])?;
    let in_nested = |path: &PathBuf| {
        findings.nested.iter().any(|nested| path.starts_with(&nested.path) && *path != nested.path)
    };
    let files = findings.files.iter().filter(|(path, (kind, _))| {
        present && matches!(kind, LossKind::Changed | LossKind::Untracked) && !in_nested(path)
    });
    stage(&git, &site.path, findings, files.map(|(path, _)| path.as_path()))?;
    let tree = git.line(["write-tree"])?;
    fs::remove_file(&index).map_err(cannot("remove", &index))?;

    let lost =
        findings.commits.iter().flat_map(|commits| &commits.tips).filter(|tip| **tip != head);
    let staged =
        commit(&staged, &[&head].into_iter().chain(lost).collect::<Vec<_>>(), "The index")?;
    let message = format!("Saved before the removal of {}", site.path.display());
    let saved = commit(&tree, &[&head, &staged], &message)?;
    git.run(["update-ref", reference, &saved, ""]).map(drop)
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
        let reached = path.ancestors().skip(1).all(|dir| layout::is_folder(&top.join(dir)));
        let is_submodule = findings.nested.iter().any(|nested| nested.path == path);
        let meta = top.join(path).symlink_metadata();
        let exists = reached && meta.is_ok_and(|meta| meta.is_file() || meta.is_symlink());
        let list = if exists || is_submodule { &mut there } else { &mut gone };
        list.extend(path.as_os_str().as_bytes().iter().chain(b"\0"));
    }
    git.feed(["update-index", "--force-remove", "-z", "--stdin"], &gone)?;
    git.feed(["update-index", "--add", "--replace", "-z", "--stdin"], &there).map(drop)
}
