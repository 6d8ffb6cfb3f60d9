//! The lines that a worktree would change in its base, and whether two sets of changes conflict.
//!
//! Git merges two edits of a file unless they overlap or touch, and differ. So it is enough to know
//! each worktree's edits as ranges of the base's lines: comparing two of them takes no disk and no git.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What one worktree changes, committed or not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// The name of its base; `None` if it has none, and only its uncommitted work counts.
    pub base: Option<String>,
    /// The files in which it conflicts with that base.
    pub base_conflicts: Vec<String>,
    /// Its other files, by their paths in the base.
    pub files: BTreeMap<String, FileEdits>,
}

/// What is changed in one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileEdits {
    /// The id of the base's version; `None` for a new file.
    pub old: Option<String>,
    /// The id of the content that it gets; `None` if it is deleted.
    pub new: Option<String>,
    pub renamed_to: Option<String>,
    /// It has moved, and its folder is gone. Git then stops at any file that is new in that folder.
    pub takes_folder: bool,
    /// In order. `None` for what git cannot merge by lines, such as a binary file or a link.
    pub edits: Option<Vec<Edit>>,
}

/// Lines of the base's version that are replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// From 0. An insertion ends where it starts.
    pub start: u32,
    pub end: u32,
    /// How many lines take their place, and a hash of those.
    pub lines: u32,
    pub hash: u64,
}

impl FileEdits {
    /// Whether git would stop at this file. Edits of different versions cannot be compared.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        if self.old != other.old {
            return false;
        }
        match (&self.renamed_to, &other.renamed_to) {
            (Some(ours), Some(theirs)) if ours != theirs => return true,
            (Some(_), None) if other.new.is_none() => return true,
            (None, Some(_)) if self.new.is_none() => return true,
            _ => {}
        }
        if self.new == other.new {
            return false;
        }
        // A deletion conflicts with any change, even one of the file's mode alone.
        if self.new.is_none() || other.new.is_none() || self.old.is_none() {
            return true;
        }
        match (&self.edits, &other.edits) {
            _ if self.new == self.old || other.new == other.old => false,
            (Some(ours), Some(theirs)) => ours.iter().any(|edit| edit.collides_with(theirs)),
            _ => true,
        }
    }
}

impl Edit {
    fn collides_with(&self, others: &[Self]) -> bool {
        let first = others.partition_point(|other| other.end < self.start);
        others[first..].iter().take_while(|it| it.start <= self.end).any(|other| other != self)
    }
}

/// The paths at which two sets of changes conflict, in order.
pub fn conflicts(
    ours: &BTreeMap<String, FileEdits>,
    theirs: &BTreeMap<String, FileEdits>,
) -> Vec<String> {
    let (few, many) = if ours.len() <= theirs.len() { (ours, theirs) } else { (theirs, ours) };
    let mut paths = Vec::new();
    for (path, file) in few {
        if many.get(path).is_some_and(|other| file.conflicts_with(other)) {
            paths.push(path.clone());
        }
        if file.new.is_none() || file.renamed_to.is_some() {
            continue;
        }
        // One side has a file where the other has a folder.
        let stays = |file: &FileEdits| file.new.is_some() && file.renamed_to.is_none();
        let folder = format!("{path}/");
        let mut inside = many.range(folder.clone()..).take_while(|(it, _)| it.starts_with(&folder));
        if inside.any(|(_, other)| stays(other)) {
            paths.push(path.clone());
        }
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        paths.extend(folders.filter(|it| many.get(*it).is_some_and(stays)).map(str::to_owned));
    }
    paths.extend(added_to_moved_folders(ours, theirs).chain(added_to_moved_folders(theirs, ours)));
    paths.sort();
    paths.dedup();
    paths
}

/// The new files of `adder` in folders that `mover` has moved.
fn added_to_moved_folders(
    mover: &BTreeMap<String, FileEdits>,
    adder: &BTreeMap<String, FileEdits>,
) -> impl Iterator<Item = String> {
    let moved = mover.iter().filter(|(_, file)| file.takes_folder);
    let folders: BTreeSet<_> =
        moved.filter_map(|(path, _)| Some(&path[..=path.rfind('/')?])).collect();
    let inside = folders.into_iter().flat_map(|folder| {
        adder.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
    });
    let added = inside.filter(|(path, file)| file.old.is_none() && !mover.contains_key(*path));
    added.map(|(path, _)| path.clone())
}
