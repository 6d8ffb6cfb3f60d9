//! Finds tracked files that hold more than git has of them.
//!
//! A clean filter such as nbstripout keeps a notebook's results out of git, which then calls the
//! file unchanged. Only the bytes on the disk tell.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use berth_shared::Result;

use crate::disk::repo::git::{self, Git};

/// Paths for one git, which keeps its command line under the kernel's limit.
const BATCH: usize = 256;

/// The files under a filter that may drop content, whose bytes differ from their blob's.
pub fn find(git: &Git, top: &Path) -> Result<Vec<PathBuf>> {
    let names =
        git.ask(["config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$"])?;
    let names = git::line(&names.unwrap_or_default());
    let drivers =
        names.lines().filter_map(|name| Some(name.strip_prefix("filter.")?.rsplit_once('.')?.0));
    // These two give back every byte.
    let lossy: Vec<_> =
        drivers.filter(|name| *name != "lfs" && !name.starts_with("git-crypt")).collect();
    if lossy.is_empty() {
        return Ok(Vec::new());
    }
    let listed = git.run(["ls-files", "-z", "--stage"])?;
    // "100644 ID 0\tPATH"
    let blobs: HashMap<_, _> = git::fields(&listed)
        .filter_map(|entry| {
            let tab = entry.iter().position(|byte| *byte == b'\t')?;
            Some((
                git::path(&entry[tab + 1..]),
                git::line(entry[..tab].split(|byte| *byte == b' ').nth(1)?),
            ))
        })
        .collect();
    let paths: Vec<_> =
        blobs.keys().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect();
    let answers = git.feed(["check-attr", "-z", "--stdin", "filter"], &paths.concat())?;
    // A path, the name of the attribute, and its value.
    let answers: Vec<_> = answers.split(|byte| *byte == 0).collect();
    let files: Vec<_> = answers
        .chunks_exact(3)
        .filter(|answer| lossy.iter().any(|name| name.as_bytes() == answer[2]))
        .map(|answer| git::path(answer[0]))
        .filter(|path| top.join(path).symlink_metadata().is_ok_and(|meta| meta.is_file()))
        .collect();
    let mut differing = Vec::new();
    for batch in files.chunks(BATCH) {
        let args = ["hash-object", "--no-filters", "--"].map(OsStr::new);
        let ids = git.line(args.into_iter().chain(batch.iter().map(|path| path.as_os_str())))?;
        let hashed = batch.iter().zip(ids.lines());
        differing.extend(
            hashed.filter(|(path, id)| blobs[**path] != *id).map(|(path, _)| path.to_path_buf()),
        );
    }
    Ok(differing)
}
