//! The check of a worktree whose deletion has begun. What is missing is the deletion's doing, and
//! what the last check saw is saved or may go, so only what has arrived since counts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Cleared, Inspect};
use berth_shared::worktree::LossKind;
use berth_shared::{Result, filename};

use super::findings::{Findings, is_within};
use super::ignored::{self, Sorter};
use super::late::Checked;
use super::loss;
use crate::disk::repo::layout;
use crate::disk::repo::walk::Walker;

/// Finds the work that `cleared` does not cover.
pub fn search(job: &Inspect, walker: &Walker, cleared: &Cleared) -> Result<Findings> {
    let decode = |paths: &[String]| paths.iter().map(|path| filename::decode(path)).collect();
    let saved: BTreeSet<_> = decode(&cleared.kept);
    let mut found = Findings {
        disposable: decode(&cleared.disposable),
        ignored_folders: saved.clone(),
        ..Findings::default()
    };
    // A retry has to finish even if git can no longer help.
    let mut all = loss::search(job, walker).unwrap_or_else(|error| {
        let mut nothing = Findings::default();
        nothing.unverified(Path::new(""), error.message);
        nothing
    });
    found.commits = all.commits.take();
    if let Some(error) = all.interruption.take() {
        found.failed(Path::new(""), error);
    }
    if !layout::folder_exists(&walker.top)? {
        return Ok(found);
    }

    let checked = Checked::new(cleared);
    let sorter = Sorter::new(job, walker);
    let is_there =
        |dir: &&PathBuf| dir.ancestors().all(|dir| layout::is_folder(&walker.top.join(dir)));
    let unsaved: BTreeSet<_> = decode(&cleared.unsaved);
    let refilled = saved
        .iter()
        .filter(is_there)
        .filter(|dir| !Arrivals::below(walker, dir, &checked, |_| false).is_empty());
    for dir in unsaved.iter().filter(is_there).chain(refilled) {
        sorter.sort(dir, &mut found);
    }
    for file in unsaved.iter().filter(|path| walker.top.join(path).is_file()) {
        found.keep(file, ignored::size(walker, file));
    }
    for (dir, bytes) in &all.kept_folders {
        if !is_within(dir, &found.disposable) && !is_within(dir, &found.ignored_folders) {
            found.keep(dir, *bytes);
        }
    }
    found.disposable.append(&mut all.disposable);

    let is_settled =
        |path: &Path| found.disposable.contains(path) || found.ignored_folders.contains(path);
    let arrivals = Arrivals::below(walker, Path::new(""), &checked, is_settled);
    // Folders that waited for room on the disk get the rescue that they would have got at first.
    if !unsaved.is_empty() && arrivals.is_empty() {
        found.admin = all.admin.take();
    }
    arrivals.add_to(&mut found, all);
    Ok(found)
}

/// What has come into a worktree since a check.
#[derive(Default)]
struct Arrivals {
    written: Vec<PathBuf>,
    /// Older files that may have been moved in, alone or with their folder.
    moved: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

impl Arrivals {
    fn below(
        walker: &Walker,
        start: &Path,
        checked: &Checked,
        is_skipped: impl Fn(&Path) -> bool,
    ) -> Self {
        let meta = |path: &Path| walker.top.join(path).symlink_metadata();
        let mut found = Self::default();
        if meta(start).is_ok_and(|meta| checked.is_new_folder(&meta)) {
            found.folders.insert(start.to_owned());
        }
        // The deletion checks each file again, so a folder that cannot be read is left to it.
        walker.visit(start, |entry| {
            let path = &entry.path;
            let Some(own) = meta(path).ok().filter(|_| !is_skipped(path)) else { return false };
            // A `chmod -R` touches every file too, but only a rename also writes to the folder.
            let is_renamed = || {
                let above = path.parent().and_then(|dir| meta(dir).ok());
                checked.is_touched(&own) && above.is_some_and(|dir| checked.is_written(&dir))
            };
            if own.is_dir() && checked.is_new_folder(&own) {
                found.folders.insert(path.clone());
            } else if entry.has_content() && checked.is_written(&own) {
                found.written.push(path.clone());
            } else if entry.has_content() && (is_within(path, &found.folders) || is_renamed()) {
                found.moved.insert(path.clone());
            }
            true
        });
        found
    }

    fn is_empty(&self) -> bool {
        self.written.is_empty() && self.moved.is_empty() && self.folders.is_empty()
    }

    /// `all` is a search of the whole worktree, which tells which of the moved files are work.
    fn add_to(self, found: &mut Findings, all: Findings) {
        for path in &self.written {
            found.unverified(path, "written after the removal began".to_owned());
        }
        let is_unread = |dir: &Path| matches!(all.files.get(dir), Some((LossKind::Unverified, _)));
        for path in self.moved.iter().filter(|path| path.ancestors().any(is_unread)) {
            found.unverified(path, "moved in after the removal began".to_owned());
        }
        let has_arrived = |path: &Path| self.moved.contains(path) || is_within(path, &self.folders);
        found.nested.extend(all.nested.into_iter().filter(|nested| has_arrived(&nested.path)));
        found.files.extend(all.files.into_iter().filter(|(path, _)| has_arrived(path)));
    }
}
