//! Decides whether a wholly ignored folder is deleted, or moved into a rescue.

use std::path::Path;

use berth_shared::filename;
use berth_shared::ipc::repo::Inspect;

use super::caches::Caches;
use super::findings::Findings;
use crate::disk::repo::seed;
use crate::disk::repo::walk::{Entry, Walker};

/// Sorts the ignored folders of one worktree.
pub struct Sorter<'a> {
    job: &'a Inspect,
    walker: &'a Walker,
    pub caches: Caches,
}

impl<'a> Sorter<'a> {
    /// For the worktree that `job` checks.
    pub fn new(job: &'a Inspect, walker: &'a Walker) -> Self {
        Self { job, walker, caches: Caches::new(&walker.top, &job.disposable) }
    }

    /// Notes `dir` in `found`. One file that cannot be made again keeps the whole folder, with
    /// the caches in it: that takes one rename, and the folder comes back as it was.
    pub fn sort(&self, dir: &Path, found: &mut Findings) {
        if self.caches.holds_folder(dir) {
            found.disposable.insert(dir.to_owned());
            return;
        }
        found.ignored_folders.insert(dir.to_owned());
        let mut caches = Vec::new();
        let mut has_data = false;
        let unreadable = self.walker.visit(dir, |entry| {
            if has_data {
                return false;
            }
            let is_cache = if entry.kind.is_dir() {
                self.caches.holds_folder(&entry.path)
            } else {
                self.caches.holds_file(&entry.path)
            };
            caches.extend(is_cache.then(|| entry.path.clone()));
            has_data = !is_cache && entry.has_content() && !self.is_seeded(entry);
            !is_cache
        });
        if has_data || !unreadable.is_empty() {
            found.keep(dir, size(self.walker, dir));
        } else {
            found.disposable.extend(caches);
        }
    }

    /// Whether this is a link or a copy that a create put there, and is still as it was.
    pub fn is_seeded(&self, entry: &Entry) -> bool {
        let full = self.walker.top.join(&entry.path);
        if entry.kind.is_symlink() {
            return full
                .read_link()
                .is_ok_and(|to| to == self.job.site.repo.main.join(&entry.path));
        }
        let copied = self.job.copies.get(&filename::encode(&entry.path));
        copied.is_some_and(|digest| seed::digest(&full).is_ok_and(|now| now == *digest))
    }
}

/// The length of all files below `dir`.
pub fn size(walker: &Walker, dir: &Path) -> u64 {
    let mut bytes = 0_u64;
    walker.visit(dir, |entry| {
        if entry.kind.is_file()
            && let Ok(meta) = walker.top.join(&entry.path).symlink_metadata()
        {
            bytes = bytes.saturating_add(meta.len());
        }
        true
    });
    bytes
}
