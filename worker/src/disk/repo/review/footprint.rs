//! Reads the lines that a worktree would change in its base.
//!
//! It only diffs. A trial merge would write objects, and run the repository's merge drivers.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use berth_shared::footprint::{self, Edit, FileEdits, Footprint};
use berth_shared::ipc::repo::Site;
use berth_shared::ipc::review::ReadFootprint;
use berth_shared::{Code, Error, Result, filename, limits};

use super::list;
use super::span::{self, End, Span};
use crate::disk::repo::base::{self, Base};
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{layout, unfinished};

/// Beyond this much of a patch, two different changes of a file count as a conflict.
const PATCH_BYTES: usize = 16 << 20;
/// The same for a file with more edits. The gateway keeps every footprint in memory.
const FILE_EDITS: usize = 1000;

type Files = BTreeMap<String, FileEdits>;

/// The footprint of the worktree that `job` names. It is empty while a rebase or a merge is open.
pub fn read(job: &ReadFootprint) -> Result<Footprint> {
    let admin = layout::existing_admin(&job.site)?;
    if unfinished::command(&admin).is_some() {
        return Ok(Footprint::default());
    }
    let git = Git::files(&admin, &job.site.path)?;
    let branch = git.head_branch()?;
    let base =
        base::for_comparing(&git, &job.site.repo, &job.bases, branch.as_deref().map(git::short))?;
    of(&git, &job.site, base.as_ref())
}

/// A worktree's footprint in `base`, or without one in its own HEAD.
pub fn of(git: &Git, site: &Site, base: Option<&Base>) -> Result<Footprint> {
    let from = match base {
        Some(base) => span::fork(git, &base.name)?,
        None => span::or_empty_tree(git, "HEAD")?,
    };
    let mut files = edits(git, &site.path, &Span { from: from.clone(), to: End::Files }, None)?;
    if files.len() > limits::LISTED_FILES {
        let message = format!("it changes more than {} files", limits::LISTED_FILES);
        return Err(Error::new(Code::LimitReached, message));
    }
    let mut base_conflicts = Vec::new();
    if let Some(base) = base.filter(|base| base.behind > 0 && !files.is_empty()) {
        let span = Span { from, to: End::Commit(base.name.clone()) };
        let theirs = edits(git, &site.path, &span, Some(&files))?;
        base_conflicts = footprint::conflicts(&files, &theirs);
        files.retain(|path, _| base_conflicts.binary_search(path).is_err());
        files = files.into_iter().filter_map(|(path, file)| rebased(path, file, &theirs)).collect();
    }
    Ok(Footprint {
        base: base.map(|base| git::short(&base.name).to_owned()),
        base_conflicts,
        files,
    })
}

/// The edits of each file in a span. With `wanted`, lines are read only for those files.
fn edits(git: &Git, top: &Path, span: &Span, wanted: Option<&Files>) -> Result<Files> {
    let entries = list::entries(git, top, span, Path::new("."), false)?;
    let old_name =
        |entry: &list::Entry| filename::encode(entry.from.as_ref().unwrap_or(&entry.path));
    let is_wanted =
        |entry: &&list::Entry| wanted.is_none_or(|all| all.contains_key(&old_name(entry)));
    let edited = entries.iter().filter(|it| it.old.is_some() && it.new.is_some()).filter(is_wanted);
    let paths: Vec<_> = edited.flat_map(|entry| entry.from.iter().chain([&entry.path])).collect();
    // A merge diffs in this way.
    let options =
        ["--patch", "--unified=0", "--full-index", "--histogram", "--no-indent-heuristic"];
    let mut hunks = HashMap::new();
    if !paths.is_empty() {
        let mut args: Vec<_> = span.command(&options).into_iter().map(Path::new).collect();
        // More names might not fit a command line, and then every file is diffed.
        args.extend(paths.iter().filter(|_| paths.len() <= 200).map(|path| path.as_path()));
        let patch = git.head(args, PATCH_BYTES)?;
        hunks = parse_hunks(&patch.bytes, patch.truncated);
    }
    let mut files = Files::new();
    let mut folders = None;
    for entry in &entries {
        let is_text = entry.modes.iter().all(|mode| mode & 0o170_000 == 0o100_000);
        let ids = entry.old.as_ref().zip(entry.new.as_ref());
        let edits = ids.and_then(|(old, new)| hunks.get(&format!("{old}..{new}")));
        let edits =
            edits.filter(|edits| is_text && (1..=FILE_EDITS).contains(&edits.len())).cloned();
        let renamed_to = entry.from.as_ref().map(|_| filename::encode(&entry.path));
        // The new name is taken too, for whoever adds a file there.
        if let Some(name) = renamed_to.clone() {
            let added = FileEdits {
                old: None,
                new: entry.new.clone(),
                renamed_to: None,
                takes_folder: false,
                edits: None,
            };
            files.insert(name, added);
        }
        let folder = entry
            .from
            .as_ref()
            .and_then(|from| from.parent())
            .filter(|it| Some(*it) != entry.path.parent());
        let takes_folder = match (folder.filter(|it| it.file_name().is_some()), &span.to) {
            (Some(folder), End::Commit(commit)) => {
                let folders = match &mut folders {
                    Some(folders) => folders,
                    none => none.insert(git.run([
                        "ls-tree",
                        "-r",
                        "-d",
                        "-z",
                        "--name-only",
                        commit,
                    ])?),
                };
                !git::fields(folders).any(|name| git::path(name) == folder)
            }
            (Some(folder), _) => {
                !top.join(folder).read_dir().is_ok_and(|mut it| it.next().is_some())
            }
            (None, _) => false,
        };
        let file = FileEdits {
            old: entry.old.clone(),
            new: entry.new.clone(),
            renamed_to,
            takes_folder,
            edits,
        };
        files.insert(old_name(entry), file);
    }
    Ok(files)
}

/// The edits in a patch without context, by the `OLD..NEW` of each file's `index` line.
fn parse_hunks(patch: &[u8], is_cut: bool) -> HashMap<String, Vec<Edit>> {
    let mut files: Vec<(String, Vec<Edit>)> = Vec::new();
    for line in patch.split(|byte| *byte == b'\n') {
        if let Some(ids) = line.strip_prefix(b"index ") {
            let ids = git::line(ids).split(' ').next().unwrap_or_default().to_owned();
            files.push((ids, Vec::new()));
        } else if let Some((_, edits)) = files.last_mut() {
            if line.starts_with(b"@@ ") {
                edits.extend(parse_range(&git::line(line)));
            } else if let (Some(edit), [b'+' | b'\\', ..]) = (edits.last_mut(), line) {
                let mut hasher = DefaultHasher::new();
                hasher.write_u64(edit.hash);
                hasher.write(line);
                edit.hash = hasher.finish();
            }
        }
    }
    files.pop_if(|_| is_cut);
    files.into_iter().collect()
}

/// Reads `@@ -START,COUNT +START,COUNT @@`. A count of 1 is left out, and an empty range names the
/// line before it.
fn parse_range(heading: &str) -> Option<Edit> {
    let mut ranges = heading.split(' ').skip(1).map(|range| {
        let (first, count) = range.get(1..)?.split_once(',').unwrap_or((&range[1..], "1"));
        first.parse::<u32>().ok().zip(count.parse::<u32>().ok())
    });
    let ((first, count), (_, lines)) = (ranges.next()??, ranges.next()??);
    let start = if count == 0 { first } else { first - 1 };
    Some(Edit { start, end: start + count, lines, hash: 0 })
}

/// The same change as one of the base's present version of the file, given that it conflicts with
/// none of `theirs`. `None` if the base has all of it already.
fn rebased(path: String, mut file: FileEdits, theirs: &Files) -> Option<(String, FileEdits)> {
    let Some(their) = theirs.get(&path) else { return Some((path, file)) };
    if file.new == their.new || file.new == file.old {
        file.edits = Some(Vec::new());
        file.new.clone_from(&their.new);
    } else if let (Some(edits), Some(others)) = (&mut file.edits, &their.edits) {
        edits.retain(|edit| !others.contains(edit));
        for edit in edits {
            let above = others.iter().take_while(|other| other.end < edit.start);
            let shift: i32 = above.map(|it| it.lines as i32 - (it.end - it.start) as i32).sum();
            edit.start = edit.start.saturating_add_signed(shift);
            edit.end = edit.end.saturating_add_signed(shift);
        }
    }
    file.old.clone_from(&their.new);
    file.renamed_to.take_if(|name| Some(&*name) == their.renamed_to.as_ref());
    let is_left = file.renamed_to.is_some() || file.edits.as_ref().is_none_or(|it| !it.is_empty());
    is_left.then(|| (their.renamed_to.clone().unwrap_or(path), file))
}
