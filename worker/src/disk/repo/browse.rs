//! Asks git for names and for earlier contents.

use std::ffi::{OsStr, OsString};

use berth_shared::error::quote;
use berth_shared::ipc::repo::{ListRefs, ReadBlob};
use berth_shared::methods::{FileContent, Names};
use berth_shared::{Code, Error, Result, filename, limits};

use super::git::{self, Git, Output};
use super::{files, git_crypt};

/// The local and remote branches whose names contain `query`, in any case, latest commit first.
pub fn refs(ListRefs { repo, query }: &ListRefs) -> Result<Names> {
    let format = "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)";
    let args = ["for-each-ref", "--sort=-committerdate", format, "refs/heads", "refs/remotes"];
    let Output { bytes, truncated } = Git::refs(&repo.common).head(args, limits::NAMES_BYTES)?;
    let query = query.to_lowercase();
    let names = whole(&bytes, b'\n').map(|name| String::from_utf8_lossy(name).into_owned());
    let names = names.filter(|name| name.to_lowercase().contains(&query)).collect();
    Ok(Names { names, truncated })
}

/// Every file that git tracks or would add.
pub fn paths(git: &Git) -> Result<Names> {
    let args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let Output { bytes, truncated } = git.head(args, limits::NAMES_BYTES)?;
    let names = whole(&bytes, 0).map(|path| filename::encode(git::path(path).as_os_str()));
    let mut names: Vec<_> = names.collect();
    // A file in conflict is in the index several times.
    names.sort();
    names.dedup();
    Ok(Names { names, truncated })
}

/// The start of a file as HEAD or the index has it.
pub fn blob(git: &Git, job: &ReadBlob) -> Result<FileContent> {
    let ReadBlob { path, staged, .. } = job;
    let mut name = OsString::from(if *staged { ":0:" } else { "HEAD:" });
    name.push(files::relative(path)?);
    let verify = ["rev-parse", "--quiet", "--verify"].map(OsStr::new);
    let Some(id) = git.ask(verify.into_iter().chain([&*name]))?.map(|id| git::line(&id)) else {
        let place = if *staged { "the index" } else { "HEAD" };
        return Err(Error::new(Code::NotFound, format!("{place} has no {}", quote(path))));
    };
    let mut size: u64 = git.line(["cat-file", "-s", &id])?.parse().map_err(Error::internal)?;
    let mut bytes = git.head(["cat-file", "blob", &id], limits::READ_BYTES)?.bytes;
    if git_crypt::is_encrypted(&bytes) {
        let filtered = ["cat-file", "--filters"].map(OsStr::new).into_iter().chain([&*name]);
        bytes = git.head(filtered, limits::READ_BYTES)?.bytes;
        // In a locked repository it stays as it is.
        if !git_crypt::is_encrypted(&bytes) {
            size = size.saturating_sub(git_crypt::HEADER_BYTES);
        }
    }
    bytes.truncate(limits::READ_BYTES);
    Ok(FileContent { next: None, ..files::content(bytes, 0, size) })
}

/// The items that have their terminator, since a limit may have cut the last one short.
fn whole(bytes: &[u8], end: u8) -> impl Iterator<Item = &[u8]> {
    let items = bytes.split_inclusive(move |byte| *byte == end);
    items.filter_map(move |item| item.strip_suffix(&[end])).filter(|item| !item.is_empty())
}
