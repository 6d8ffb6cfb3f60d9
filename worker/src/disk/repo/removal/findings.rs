//! What a check for loss has found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use berth_shared::ipc::repo::Cleared;
use berth_shared::worktree::{Loss, LossKind};
use berth_shared::{Code, Error, Result, filename};

use super::commits::Commits;
use super::{moved_after, written_after};
use crate::disk::repo::layout;
use crate::disk::repo::walk::Walker;

/// Paths are relative to the top of the worktree.
#[derive(Default)]
pub struct Findings {
    pub files: BTreeMap<PathBuf, (LossKind, Option<String>)>,
    /// Wholly ignored folders.
    pub disposable: BTreeSet<PathBuf>,
    /// Ignored folders that go into the rescue whole, each with its size. None is inside another.
    pub kept_folders: BTreeMap<PathBuf, u64>,
    /// The worktree's git directory, if git can read it.
    pub admin: Option<PathBuf>,
    pub commits: Option<Commits>,
    pub nested: Vec<Nested>,
    /// A git was killed, so another search may well find less.
    pub interruption: Option<Error>,
}

/// A submodule, or a repository that someone put inside the worktree.
pub struct Nested {
    pub path: PathBuf,
    pub git_dir: PathBuf,
    /// Its history goes with the worktree.
    pub doomed: bool,
    pub commits: Option<Commits>,
}

impl Findings {
    /// For a deletion that has begun, after which git has nothing to compare with.
    pub fn since(walker: &Walker, cleared: &Cleared) -> Result<Self> {
        let disposable = cleared.disposable.iter().map(|dir| filename::decode(dir)).collect();
        let mut found = Self { disposable, ..Self::default() };
        if !layout::folder_exists(&walker.top)? {
            return Ok(found);
        }
        // The deletion checks each file again, so a folder that cannot be read is left to it.
        walker.visit(Path::new(""), |entry| {
            let meta = || walker.top.join(&entry.path).symlink_metadata();
            if entry.has_content() && meta().is_ok_and(|meta| written_after(&meta, cleared.at)) {
                let why = "written after the removal began".to_owned();
                found.files.insert(entry.path.clone(), (LossKind::Unverified, Some(why)));
            }
            !found.disposable.contains(&entry.path)
        });
        Ok(found)
    }

    /// Takes from a whole search the new work that is no newly written file: commits, and what
    /// was moved in after `moment`. The rest of it is saved already, or is the deletion's doing.
    pub fn add_arrivals(&mut self, all: Self, top: &Path, moment: SystemTime) {
        let meta = |path: &Path| top.join(path).symlink_metadata();
        let arrived = |path: &Path| {
            let mut steps = path.ancestors().filter(|step| *step != Path::new(""));
            meta(path).is_ok()
                && !path.ancestors().any(|dir| self.disposable.contains(dir))
                && steps.any(|step| meta(step).is_ok_and(|meta| moved_after(&meta, moment)))
        };
        self.commits = all.commits;
        self.nested.extend(all.nested.into_iter().filter(|nested| arrived(&nested.path)));
        self.files.extend(all.files.into_iter().filter(|(path, _)| arrived(path)));
        if let Some(error) = all.interruption {
            self.failed(Path::new(""), error);
        }
    }

    /// The gravest first.
    pub fn losses(&self) -> Vec<Loss> {
        let loss = |kind, path: &Path, detail| {
            let path = if path == Path::new("") { ".".to_owned() } else { filename::encode(path) };
            Loss { kind, path, detail }
        };
        let nested = self.nested.iter().map(|nested| (nested.path.as_path(), &nested.commits));
        let commits = [(Path::new(""), &self.commits)].into_iter().chain(nested).filter_map(
            |(path, commits)| {
                Some(loss(LossKind::Commits, path, Some(commits.as_ref()?.to_string())))
            },
        );
        let files = self.files.iter().map(|(path, (kind, why))| loss(*kind, path, why.clone()));
        let mut losses: Vec<_> = commits.chain(files).collect();
        losses.sort_by_key(|loss| loss.kind);
        losses
    }

    /// A folder of which nothing is known counts whole.
    pub fn failed(&mut self, dir: &Path, error: Error) {
        self.unverified(dir, error.message.clone());
        if error.code == Code::WorkerUnreachable {
            self.interruption = Some(error);
        }
    }

    pub fn unverified(&mut self, dir: &Path, why: String) {
        self.files.insert(dir.to_owned(), (LossKind::Unverified, Some(why)));
    }
}
