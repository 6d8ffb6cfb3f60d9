//! Tells whether a branch has been merged, also if its commits were squashed or rebased.
//!
//! A commit of the target stands for a change if making that change on the commit's parent gives
//! the very same files. Patch ids would be quicker, but they overlook whitespace, and differ once
//! the lines around a change do. Files are merged by `git merge-file`, which runs no merge driver
//! and, unlike `git merge-tree --write-tree`, is in every git.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use berth_shared::{Code, Error, Result};
use rustix::fs::MemfdFlags;

use crate::disk::repo::git::{self, Git};

// Beyond these limits a branch counts as not merged, and is kept.
/// Commits of the branch, and commits of the target that touch its files.
const COMMITS: usize = 2000;
/// Files merged for one target, each of which takes five runs of git.
const FILE_MERGES: usize = 300;
/// The size of one such file.
const FILE_BYTES: usize = 16 << 20;

/// More paths than this are not put on git's command line.
const NAMED_PATHS: usize = 200;

/// Whether `target` holds all the work of `tip`. Both are ids of commits.
pub fn is_merged(git: &Git, tip: &str, target: &str) -> Result<bool> {
    let Some(fork) = git.ask(["merge-base", tip, target])? else { return Ok(false) };
    let fork = git::line(&fork);
    if fork == tip {
        return Ok(true);
    }
    let listed = git.line(["rev-list", "--reverse", "--parents", tip, &format!("^{target}")])?;
    let commits: Vec<Vec<_>> = listed.lines().map(|line| line.split(' ').collect()).collect();
    if commits.len() > COMMITS {
        return Ok(false);
    }
    let has_merges = commits.iter().any(|ids| ids.len() > 2);
    let steps = changes(git, commits.iter().map(|ids| ids[0]), &[])?;
    let whole = changes(git, [format!("{tip} {fork}").as_str()], &[])?.pop().unwrap_or_default();
    let touched: BTreeSet<_> =
        steps.iter().chain([&whole]).flat_map(|change| change.files.keys()).collect();
    if steps.is_empty() && whole.files.is_empty() {
        return Ok(false);
    }

    let paths: Vec<_> = touched.iter().map(|path| path.as_os_str()).collect();
    let paths = if paths.len() > NAMED_PATHS { &[] } else { &paths[..] };
    let range = format!("{tip}..{target}");
    let args = ["rev-list", "--reverse", "--no-merges", "--full-history", &range, "--"];
    let listed = git.line(args.iter().map(OsStr::new).chain(paths.iter().copied()))?;
    let mut candidates = changes(git, listed.lines().take(COMMITS), paths)?;

    let mut comparison = Comparison { git, merges_left: FILE_MERGES };
    for candidate in &candidates {
        // A file that the branch changed and changed back must not be in its squash. If it is,
        // the second change came after the merge.
        let is_undone = |path: &PathBuf| touched.contains(path) && !whole.files.contains_key(path);
        if !candidate.files.keys().any(is_undone) && comparison.stands_for(candidate, &whole)? {
            return Ok(true);
        }
    }
    // A merge commit can hold work of its own, and a rebase makes no copy of it.
    if has_merges {
        return Ok(false);
    }
    comparison.merges_left = FILE_MERGES;
    for step in &steps {
        let Some(copy) = comparison.find(&candidates, step)? else { return Ok(false) };
        candidates.remove(copy);
    }
    Ok(true)
}

/// The files that a commit changes.
#[derive(Default)]
struct Change {
    commit: String,
    files: BTreeMap<PathBuf, Edit>,
}

struct Edit {
    before: Version,
    after: Version,
}

/// A file in a tree. Both fields are zeros if it is absent.
#[derive(PartialEq)]
struct Version {
    mode: String,
    id: String,
}

impl Version {
    fn is_absent(&self) -> bool {
        self.mode == "000000"
    }
}

/// Each of `commits` is an id, which may be followed by the one to compare it with. Merges, and
/// commits that change none of `paths`, are left out.
fn changes<'a>(
    git: &Git,
    commits: impl IntoIterator<Item = &'a str>,
    paths: &[&OsStr],
) -> Result<Vec<Change>> {
    let input: String = commits.into_iter().map(|line| format!("{line}\n")).collect();
    let options = ["--stdin", "-r", "-z", "--root", "--no-renames", "--ignore-submodules=none"];
    let args = ["diff-tree"].into_iter().chain(options).chain(["--"]).map(OsStr::new);
    let output = git.feed(args.chain(paths.iter().copied()), input.as_bytes())?;
    let mut all = Vec::<Change>::new();
    let mut fields = git::fields(&output);
    while let Some(field) = fields.next() {
        // A commit's id, and then for each file ":MODE MODE ID ID LETTER" and its path.
        let text = git::line(field);
        let columns: Vec<_> = text.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _] = columns[..] else {
            all.push(Change { commit: text.clone(), files: BTreeMap::new() });
            continue;
        };
        let before = Version { mode: old_mode.to_owned(), id: old_id.to_owned() };
        let after = Version { mode: new_mode.to_owned(), id: new_id.to_owned() };
        if let Some((change, path)) = all.last_mut().zip(fields.next()) {
            change.files.insert(git::path(path).to_owned(), Edit { before, after });
        }
    }
    Ok(all)
}

struct Comparison<'a> {
    git: &'a Git,
    merges_left: usize,
}

impl Comparison<'_> {
    /// The index of a candidate that stands for `wanted`.
    fn find(&mut self, candidates: &[Change], wanted: &Change) -> Result<Option<usize>> {
        for (index, candidate) in candidates.iter().enumerate() {
            if self.stands_for(candidate, wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Whether `candidate` makes the change `wanted`. It may change other files as well.
    fn stands_for(&mut self, candidate: &Change, wanted: &Change) -> Result<bool> {
        let (shared, others): (Vec<_>, Vec<_>) =
            wanted.files.iter().partition(|(path, _)| candidate.files.contains_key(*path));
        if shared.is_empty() {
            return Ok(false);
        }
        // An earlier commit may have brought some of the files.
        for (path, edit) in others {
            if !self.has(&candidate.commit, path, &edit.after)? {
                return Ok(false);
            }
        }
        for (path, edit) in shared {
            let made = &candidate.files[path];
            if made.after != edit.after && !self.merges_to(edit, made)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has(&self, commit: &str, path: &Path, version: &Version) -> Result<bool> {
        let args = ["ls-tree", "--full-tree", commit, "--"].map(OsStr::new);
        // "MODE TYPE ID\tPATH", or nothing.
        let entry = self.git.line(args.into_iter().chain([path.as_os_str()]))?;
        Ok(match entry.split([' ', '\t']).collect::<Vec<_>>()[..] {
            [mode, kind, id, ..] if kind != "tree" => mode == version.mode && id == version.id,
            _ => version.is_absent(),
        })
    }

    /// Whether merging `wanted` into the file as `made` found it gives the file as `made` left it.
    fn merges_to(&mut self, wanted: &Edit, made: &Edit) -> Result<bool> {
        let versions = [&made.before, &wanted.before, &wanted.after, &made.after];
        let are_files = versions.iter().all(|version| version.mode.starts_with("100"));
        let has_mode =
            wanted.before.mode == wanted.after.mode || made.after.mode == wanted.after.mode;
        if !are_files || !has_mode || made.before == wanted.before || self.merges_left == 0 {
            return Ok(false);
        }
        self.merges_left -= 1;
        match self.merge(versions) {
            Err(killed) if killed.code == Code::WorkerUnreachable => Err(killed),
            // A conflict, a binary file, or one that a partial clone lacks.
            outcome => Ok(outcome.unwrap_or(false)),
        }
    }

    fn merge(&self, [ours, base, theirs, expected]: [&Version; 4]) -> Result<bool> {
        let mut inputs = Vec::new();
        for version in [ours, base, theirs] {
            let blob = self.git.head(["cat-file", "blob", &version.id], FILE_BYTES)?;
            if blob.truncated {
                return Ok(false);
            }
            let file = in_memory(&blob.bytes);
            inputs.push(file.map_err(|cause| Error::storage("hold a file in memory", &cause))?);
        }
        let names = inputs.iter().map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
        let args = ["merge-file", "--stdout", "--quiet"].map(String::from);
        let merged = self.git.run(args.into_iter().chain(names))?;
        let id = self.git.feed(["hash-object", "--no-filters", "--stdin"], &merged)?;
        Ok(git::line(&id) == expected.id)
    }
}

/// A file that git inherits, and that needs no room on a disk.
fn in_memory(bytes: &[u8]) -> std::io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("merge", MemfdFlags::empty())?);
    file.write_all(bytes)?;
    Ok(file)
}
