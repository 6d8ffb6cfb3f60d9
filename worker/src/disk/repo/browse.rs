//! Asks git for names, commits and earlier contents.

use std::ffi::{OsStr, OsString};

use berth_shared::error::quote;
use berth_shared::ipc::repo::{ListRefs, ReadBlob, ReadLog};
use berth_shared::methods::{FileContent, Log, LoggedCommit, Names};
use berth_shared::time::Timestamp;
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

/// The start of a file as a commit or the index has it.
pub fn blob(git: &Git, job: &ReadBlob) -> Result<FileContent> {
    let ReadBlob { path, staged, .. } = job;
    let commit = job.commit.as_deref().map_or(Ok("HEAD".to_owned()), |it| named_commit(git, it))?;
    let mut name = OsString::from(if *staged { ":0:".to_owned() } else { format!("{commit}:") });
    name.push(files::relative(path)?);
    let verify = ["rev-parse", "--quiet", "--verify"].map(OsStr::new);
    let Some(id) = git.ask(verify.into_iter().chain([&*name]))?.map(|id| git::line(&id)) else {
        let place = if *staged { "the index" } else { &commit };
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

/// The id of the commit that a user's text names.
pub fn named_commit(git: &Git, name: &str) -> Result<String> {
    let unknown = || Error::new(Code::NotFound, format!("{} names no commit", quote(name)));
    git.commit(name)?.ok_or_else(unknown)
}

/// The commits that `job` asks for.
pub fn log(git: &Git, job: &ReadLog) -> Result<Log> {
    const MESSAGE_BYTES: usize = 8 << 10;
    let from = job.from.as_deref().map(|name| named_commit(git, name)).transpose()?;
    let Some(from) = from.map_or_else(|| git.commit("HEAD"), |id| Ok(Some(id)))? else {
        return Ok(Log { commits: Vec::new(), truncated: false });
    };
    let most = format!("--max-count={}", job.limit + 1);
    let format = "--format=%H%n%P%n%an%n%ae%n%at%n%D%n%B";
    let options = ["-z", "--topo-order", "--decorate=full", "--no-show-signature", "--no-color"];
    let args = ["log", "--encoding=UTF-8", &most, format].into_iter().chain(options);
    let Output { bytes, truncated } = git.head(args.chain([&from, "--"]), limits::NAMES_BYTES)?;
    let commits = whole(&bytes, 0).filter_map(|entry| {
        let entry = String::from_utf8_lossy(entry);
        let [id, parents, author, email, seconds, refs, message] =
            entry.splitn(7, '\n').collect::<Vec<_>>().try_into().ok()?;
        let refs = refs.split([',', ' ']).filter(|word| word.starts_with("refs/"));
        Some(LoggedCommit {
            id: id.to_owned(),
            parents: parents.split_whitespace().map(str::to_owned).collect(),
            message: message[..message.floor_char_boundary(MESSAGE_BYTES)].trim_end().to_owned(),
            author: author.to_owned(),
            email: email.to_owned(),
            at: Timestamp::from_millis(seconds.parse().unwrap_or(0u64).saturating_mul(1000)),
            refs: refs.map(str::to_owned).collect(),
        })
    });
    let mut commits: Vec<_> = commits.collect();
    let truncated = truncated || commits.len() > job.limit;
    commits.truncate(job.limit);
    Ok(Log { commits, truncated })
}

/// The items that have their terminator, since a limit may have cut the last one short.
fn whole(bytes: &[u8], end: u8) -> impl Iterator<Item = &[u8]> {
    let items = bytes.split_inclusive(move |byte| *byte == end);
    items.filter_map(move |item| item.strip_suffix(&[end])).filter(|item| !item.is_empty())
}
