//! The files of a diff, with their counts of lines and without their patches.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::Since;
use berth_shared::ipc::review::ListChanges;
use berth_shared::methods::{ChangeList, CommitSummary, DiffFile, FileChange};
use berth_shared::time::Timestamp;
use berth_shared::{Result, filename, limits};
use sha2::{Digest, Sha256};

use super::span::Span;
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{diff, files, layout, status};

/// An untracked file beyond this size is known by its size and time, and its lines are not counted.
const READ_BYTES: u64 = 64 << 20;

/// One file of a diff.
pub struct Entry {
    pub path: PathBuf,
    /// The path before a rename.
    pub from: Option<PathBuf>,
    pub change: FileChange,
    /// The ids of its contents; `None` for a side on which it does not exist.
    pub old: Option<String>,
    pub new: Option<String>,
    pub modes: [u32; 2],
    /// Added and removed lines, if those were asked for and it is text.
    pub lines: Option<(u64, u64)>,
}

/// The list that `job` asks for.
pub fn list(git: &Git, job: &ListChanges) -> Result<ChangeList> {
    let only = files::relative(job.patch.path.as_deref().unwrap_or_default())?;
    let span = Span::of(git, &job.patch)?;
    let mut list = ChangeList::default();
    for entry in entries(git, &job.patch.site.path, &span, &only, true)? {
        let (added, removed) = entry.lines.unzip();
        list.total += 1;
        list.added += added.unwrap_or(0);
        list.removed += removed.unwrap_or(0);
        list.truncated = list.files.len() >= job.limit;
        if !list.truncated {
            let digest = Sha256::digest(format!("{:?}", (&entry.old, &entry.new, entry.modes)));
            list.files.push(DiffFile {
                path: filename::encode(&entry.path),
                from: entry.from.map(filename::encode),
                change: entry.change,
                added,
                removed,
                version: format!("{digest:x}")[..12].to_owned(),
            });
        }
    }
    if matches!(job.patch.since, Since::Fork(_) | Since::Base(_)) {
        list.commits = commits(git, &span.from)?;
    }
    Ok(ChangeList { from: span.from, ..list })
}

/// The files of a diff within `only`, by path, untracked ones among them.
pub fn entries(
    git: &Git,
    top: &Path,
    span: &Span,
    only: &Path,
    counts: bool,
) -> Result<Vec<Entry>> {
    let mut options = vec!["-z", "--raw", "--no-abbrev"];
    options.extend(counts.then_some("--numstat"));
    let paths = span.with_old_names(git, only)?;
    let args = span.command(&options).into_iter().map(OsStr::new);
    let mut entries = parse(&git.run(args.chain(paths.iter().map(|path| path.as_os_str())))?);
    let untracked = span.untracked(git, only)?.into_iter();
    entries.extend(untracked.filter_map(|path| untracked_entry(top, path, counts)));
    identify(git, top, &mut entries)?;
    // Without a refreshed index, git also lists files whose times alone have changed.
    entries.retain(|it| it.from.is_some() || it.old != it.new || it.modes[0] != it.modes[1]);
    entries.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(entries)
}

/// Reads the output of `-z --raw`, and the output of `--numstat` that may follow it.
fn parse(output: &[u8]) -> Vec<Entry> {
    let mut fields = git::fields(output);
    let mut entries = Vec::new();
    let mut counts = HashMap::new();
    while let Some(field) = fields.next() {
        let mut next_path = || git::path(fields.next().unwrap_or_default()).to_owned();
        if let [added, removed, path] =
            field.splitn(3, |byte| *byte == b'\t').collect::<Vec<_>>()[..]
        {
            let path =
                if path.is_empty() { (next_path(), next_path()).1 } else { git::path(path).into() };
            counts.insert(path, git::line(added).parse().ok().zip(git::line(removed).parse().ok()));
        } else if let [old_mode, new_mode, old, new, letter] =
            git::line(&field[1..]).split(' ').collect::<Vec<_>>()[..]
        {
            let id = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
            let change =
                letter.bytes().next().and_then(status::change).unwrap_or(FileChange::Modified);
            let from = (change == FileChange::Renamed).then(&mut next_path);
            let modes = [old_mode, new_mode].map(|mode| u32::from_str_radix(mode, 8).unwrap_or(0));
            let path = next_path();
            entries.push(Entry {
                path,
                from,
                change,
                old: id(old),
                new: id(new),
                modes,
                lines: None,
            });
        }
    }
    for entry in &mut entries {
        entry.lines = counts.get(&entry.path).copied().flatten();
    }
    entries
}

/// `None` for a file that has just gone.
fn untracked_entry(top: &Path, path: PathBuf, counts: bool) -> Option<Entry> {
    let full = top.join(&path);
    let meta = full.symlink_metadata().ok()?;
    let mode = match meta.mode() {
        _ if meta.is_symlink() => 0o120_000,
        mode if mode & 0o100 == 0 => 0o100_644,
        _ => 0o100_755,
    };
    let is_huge = meta.len() > READ_BYTES;
    let content = if meta.is_symlink() {
        full.read_link().ok().map(|target| target.into_os_string().into_vec())
    } else {
        let start = layout::read_start(&full, git::SNIFFED_BYTES).ok();
        let is_text = counts && !is_huge && start.is_some_and(|start| !start.contains(&0));
        is_text.then(|| layout::read_start(&full, READ_BYTES as usize).ok()).flatten()
    };
    let lines =
        content.map(|bytes| (bytes.split_inclusive(|byte| *byte == b'\n').count() as u64, 0));
    let new = is_huge.then(|| stamp(&full));
    Some(Entry {
        path,
        from: None,
        change: FileChange::Untracked,
        old: None,
        new,
        modes: [0, mode],
        lines,
    })
}

/// Fills in the ids that git leaves out: those of contents that are only in working files.
fn identify(git: &Git, top: &Path, entries: &mut [Entry]) -> Result<()> {
    let mut regular = Vec::new();
    for entry in entries.iter_mut().filter(|entry| entry.new.is_none() && entry.modes[1] != 0) {
        let full = top.join(&entry.path);
        if let Ok(target) = full.read_link() {
            let id = git.feed(["hash-object", "--stdin"], target.as_os_str().as_bytes())?;
            entry.new = Some(git::line(&id));
        } else {
            // For a submodule, and for a file that cannot be read.
            entry.new = Some(stamp(&full));
            regular.extend(layout::open_regular(&full).is_ok().then_some(entry));
        }
    }
    if !regular.is_empty() {
        let paths: String = regular.iter().map(|it| diff::label("", &it.path) + "\n").collect();
        // It fails if a file has gone this very moment, and then the stamps have to do.
        let ids = git::unless_killed(git.feed(["hash-object", "--stdin-paths"], paths.as_bytes()))?
            .unwrap_or_default();
        for (entry, id) in regular.into_iter().zip(git::line(&ids).lines()) {
            entry.new = Some(id.to_owned());
        }
    }
    Ok(())
}

/// Stands in for the id of a file that is not read.
fn stamp(file: &Path) -> String {
    format!("{:?}", file.symlink_metadata().ok().map(|it| (it.len(), it.mtime(), it.mtime_nsec())))
}

fn commits(git: &Git, from: &str) -> Result<Vec<CommitSummary>> {
    let most = format!("--max-count={}", limits::LISTED_COMMITS);
    let format = "--format=%H%x00%at%x00%an%x00%s";
    // Before the first commit HEAD is missing.
    let listed =
        git.line(["rev-list", "--ignore-missing", &most, format, "HEAD", "--not", from, "--"])?;
    let commits = listed.lines().filter_map(|line| {
        let [id, at, author, subject] = line.split('\0').collect::<Vec<_>>()[..] else {
            return None;
        };
        let short = |text| berth_shared::text::one_line(text, limits::LABEL_BYTES);
        let at = Timestamp::from_millis(u64::from(at.parse::<u32>().unwrap_or(0)) * 1000);
        Some(CommitSummary {
            id: id.to_owned(),
            subject: short(subject),
            author: short(author),
            at,
        })
    });
    Ok(commits.collect())
}
