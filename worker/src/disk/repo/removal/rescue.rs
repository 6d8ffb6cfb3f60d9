//! Saves everything on the loss list, with a script that puts it back.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Inspect, Site};
use berth_shared::worktree::Rescue;
use berth_shared::{Code, Error, Result, filename};
use sha2::{Digest, Sha256};

use super::findings::{Findings, Nested};
use super::{archive, snapshot};
use crate::disk::repo::git::Git;
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{cannot, layout};

const ARCHIVE: &str = "files.tar";
const SCRIPT: &str = "restore.sh";

pub fn save(job: &Inspect, walker: &Walker, findings: &Findings, name: &str) -> Result<Rescue> {
    let site = &job.site;
    // With the repository's own history, where it is on the same disk and outlives Berth's state.
    let folder = if layout::is_git_dir(&site.repo.common) {
        site.repo.common.join("berth/rescue").join(name)
    } else {
        site.path.with_file_name(format!("rescue-{name}"))
    };
    // One draft to a worktree, so that a retry clears away what a crash left half written.
    let digest = Sha256::digest(site.path.as_os_str().as_bytes());
    let draft = folder.with_file_name(format!(".draft-{digest:.16x}"));
    let _ = fs::remove_dir_all(&draft);
    let made = folder.parent().map_or(Ok(()), fs::create_dir_all);
    let made = made.and_then(|()| DirBuilder::new().mode(0o700).create(&draft));
    let saved = made.map_err(cannot("create", &folder)).and_then(|()| {
        fill(site, walker, findings, name, (&draft, &folder))
            .inspect_err(|_| drop(fs::remove_dir_all(&draft)))
    });
    saved.map_err(|cause| {
        let message =
            format!("cannot save the work in {:?}, so nothing was deleted: {cause}", site.path);
        Error::new(Code::RescueFailed, message)
            .hint("mend that, or move the work yourself, and retry")
    })
}

fn fill(
    site: &Site,
    walker: &Walker,
    findings: &Findings,
    name: &str,
    (draft, folder): (&Path, &Path),
) -> Result<Rescue> {
    archive::pack(walker, findings, &draft.join(ARCHIVE))?;
    let repositories = archive::repositories(findings);
    let mut bundles = Vec::new();
    for (number, nested) in repositories.iter().enumerate() {
        let file = format!("{number}-{}.bundle", slug(&nested.path));
        if bundle(nested, &draft.join(&file))? {
            bundles.push(filename::encode(folder.join(file)));
        }
    }
    let reference = findings.admin.as_ref().map(|_| format!("refs/berth/rescue/{name}"));
    // Without a snapshot to hold them, git would in time prune the lost commits.
    let tips = findings.commits.iter().filter(|_| reference.is_none()).flat_map(|lost| &lost.tips);
    let pins: Vec<_> = tips.map(|tip| (format!("refs/berth/rescue/{name}-{tip}"), tip)).collect();
    let mut script = script(site, reference.as_deref(), &repositories);
    for (pin, tip) in &pins {
        let git = Git::refs(&site.repo.common).setting("core.fsync", "reference");
        git.run(["update-ref", pin, tip])?;
        script.extend([b"echo Commits are kept in ", &quoted(pin.as_ref())[..], b"\n"].concat());
    }
    let path = draft.join(SCRIPT);
    let written =
        File::create(&path).and_then(|mut file| file.write_all(&script).and(file.sync_all()));
    written.map_err(cannot("write", &path))?;
    if let Some((admin, reference)) = findings.admin.as_ref().zip(reference.as_ref()) {
        snapshot::save(site, admin, findings, draft, reference)?;
    } else if let Some(admin) = layout::admin(site)? {
        archive::pack_folder(&admin, &draft.join("git-directory.tar"))?;
    }
    fs::rename(draft, folder).map_err(cannot("create", folder))?;
    // The deletion must not reach the disk before the names of what was saved do.
    for dir in folder.ancestors().take(4) {
        if let Ok(opened) = File::open(dir) {
            opened.sync_all().map_err(cannot("sync", dir))?;
        }
    }
    Ok(Rescue {
        id: name.to_owned(),
        folder: filename::encode(folder),
        reference,
        archive: filename::encode(folder.join(ARCHIVE)),
        bundles,
        restore: format!("sh {}", String::from_utf8_lossy(&quoted(&folder.join(SCRIPT)))),
    })
}

/// False if there is nothing to bundle, or if only the archive can hold it.
fn bundle(nested: &Nested, to: &Path) -> Result<bool> {
    if nested.commits.is_none() {
        return Ok(false);
    }
    let git = Git::refs(&nested.git_dir);
    let args = [Path::new("bundle"), "create".as_ref(), "--quiet".as_ref(), to];
    let wanted = if nested.doomed { "--all" } else { "HEAD" };
    let tips = nested.commits.iter().flat_map(|commits| &commits.tips).map(Path::new);
    match git.run(args.into_iter().chain([Path::new(wanted)]).chain(tips)) {
        Ok(_) => File::open(to).and_then(|file| file.sync_all()).map_err(cannot("sync", to))?,
        // A partial clone lacks objects that a bundle needs. The archive has its git directory.
        Err(error) if nested.doomed && error.code != Code::StorageFull => return Ok(false),
        Err(error) => return Err(error),
    }
    Ok(true)
}

fn slug(path: &Path) -> String {
    const LONGEST: usize = 60;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.chars().take(LONGEST).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}

/// One word to a shell, whatever bytes it holds.
fn quoted(path: &Path) -> Vec<u8> {
    let parts: Vec<_> = path.as_os_str().as_bytes().split(|byte| *byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}

fn script(site: &Site, reference: Option<&str>, repositories: &[&Nested]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut add = |before: &str, word: Option<PathBuf>, after: &str| {
        out.extend(before.bytes().chain(word.iter().flat_map(|word| quoted(word))));
        out.extend(after.bytes().chain(*b"\n"));
    };
    add("#!/bin/sh\n# Puts back a worktree that Berth removed: sh restore.sh [FOLDER]", None, "");
    add("set -eu\nsaved=$(CDPATH= cd -- \"$(dirname -- \"$0\")\" && pwd)", None, "");
    add("to=", Some(site.path.clone()), "\nto=${1:-$to}");
    if let Some(reference) = reference {
        add("ref=", Some(reference.into()), "");
        let common = Some(site.repo.common.clone());
        add("git --git-dir=", common, " worktree add --quiet --detach -- \"$to\" \"$ref^1\"");
        add("cd -- \"$to\"\ngit read-tree -u --reset \"$ref\"\ngit read-tree \"$ref^2\"", None, "");
    } else {
        add("mkdir -p -- \"$to\"\ncd -- \"$to\"", None, "");
    }
    add("tar -xpf \"$saved\"/", Some(ARCHIVE.into()), "");
    for nested in repositories.iter().filter(|nested| nested.doomed) {
        let config = Some(Path::new(".").join(&nested.path).join(".git/config"));
        add("git config --file ", config, " --unset core.worktree || true");
    }
    add("echo \"Restored to $PWD\"", None, "");
    out
}
