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
            let is_shared =
                || self.is_seeded(entry) && (entry.kind.is_symlink() || self.has_twin(&entry.path));
            has_data = !is_cache && entry.has_content() && !is_shared();
            !is_cache
        });
        if has_data || !unreadable.is_empty() {
            found.keep(dir, size(self.walker, dir));
        } else {
            found.disposable.extend(caches);
        }
    }

    /// Whether the main checkout has the same file at the same path.
    pub fn has_twin(&self, path: &Path) -> bool {
        let (file, twin) = (self.walker.top.join(path), self.job.site.repo.main.join(path));
        // The main checkout's may be a link to this very file.
        let survives = twin.canonicalize().is_ok_and(|real| !real.starts_with(&self.walker.top));
        let size = |path: &Path| path.metadata().ok().map(|meta| meta.len());
        survives
            && size(&file) == size(&twin)
            && matches!((seed::digest(&file), seed::digest(&twin)), (Ok(a), Ok(b)) if a == b)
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

/// The length of the file `dir`, or of all files below that folder.
pub fn size(walker: &Walker, dir: &Path) -> u64 {
    if let Ok(meta) = walker.top.join(dir).symlink_metadata()
        && meta.is_file()
    {
        return meta.len();
    }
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
