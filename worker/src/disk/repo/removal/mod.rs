//! The disk's part in a removal: find what would be lost, save it, delete, forget.

mod aside;
pub mod branch;
mod caches;
mod commits;
pub mod delete;
mod filtered;
mod findings;
mod ignored;
mod late;
mod loss;
mod merged;
mod occupants;
mod recheck;
mod reflog;
mod save;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use berth_shared::ipc::repo::{Inspect, Inspected, Site};
use berth_shared::{Code, Error, Result, filename, limits};

use self::findings::Findings;
pub(super) use self::late::file_moment;
use super::walk::Walker;
use super::{git, layout};

/// Finds what a removal would lose. With `save_as` it saves that, unless the removal has to stop.
pub fn inspect(job: &Inspect) -> Result<Inspected> {
    protect(&job.site)?;
    let at = late::file_moment();
    let walker = Walker::new(&job.site.path);
    // Listed before the search, which so has seen inside each of them.
    let folders = job.save_as.as_ref().map(|_| late::folders(&walker));
    let mut findings = find(job, &walker)?;
    if let Some(error) = findings.interruption.take() {
        if job.save_as.is_none() || job.refuse_losses {
            return Err(error);
        }
        // A forced removal must always finish, so it saves whole what this search cannot check.
        findings = find(job, &walker)?;
    }
    let mut losses = findings.losses();
    let loss_count = losses.len() as u64;
    losses.truncate(limits::LISTED_LOSSES);
    let earlier = if job.save_as.is_some() { save::earlier(job)? } else { None };
    let (earlier_rescue, moved) = earlier.map(|it| (it.view(), it.kept_folders())).unzip();
    let mut inspected = Inspected {
        losses,
        loss_count,
        kept_folders: findings.listed_folders(moved.unwrap_or_default()),
        cleared: findings.clearance(at, folders),
        rescue: None,
        earlier_rescue,
        mounts: walker.mounts.iter().map(filename::encode).collect(),
        occupants: occupants::find(&job.site.path, &job.workers),
    };

    // A removal that stops leaves every folder where it is.
    let stops = !walker.mounts.is_empty() || (job.refuse_losses && loss_count > 0);
    let has_work = loss_count > 0 || !findings.kept_folders.is_empty();
    if let Some(name) = job.save_as.as_ref().filter(|_| has_work && !stops) {
        match save::save(job, &walker, &findings, name) {
            Ok(rescue) => inspected.rescue = Some(rescue),
            Err(error)
                if loss_count == 0
                    && git::is_full(&error.message)
                    && makes_room(job, &walker, &findings) =>
            {
                let waiting = findings.kept_folders.keys();
                inspected.cleared.unsaved = waiting.map(filename::encode).collect();
            }
            Err(error) => return Err(error),
        }
    }
    Ok(inspected)
}

fn find(job: &Inspect, walker: &Walker) -> Result<Findings> {
    match &job.cleared {
        None => loss::search(job, walker),
        Some(cleared) => recheck::search(job, walker, cleared),
    }
}

/// Whether deleting all but the kept folders would free space on the disk that rescues go to.
fn makes_room(job: &Inspect, walker: &Walker, findings: &Findings) -> bool {
    let disk = |path: &Path| path.metadata().ok().map(|meta| meta.dev());
    // A cache that someone keeps refilling must not start one round after another.
    let is_again = job.cleared.is_some();
    let mut frees = false;
    walker.visit(Path::new(""), |entry| {
        let counts = entry.path != Path::new(".git")
            && !findings.kept_folders.contains_key(&entry.path)
            && !(is_again && findings.disposable.contains(&entry.path));
        frees |= counts && entry.kind.is_file();
        counts && !frees
    });
    frees && disk(&walker.top) == disk(&job.site.repo.common)
}

/// Refuses a folder that is, or holds, the repository itself, by whatever path it is reached.
fn protect(Site { repo, path }: &Site) -> Result<()> {
    let identity = |meta: Metadata| (meta.dev(), meta.ino());
    let target = path.symlink_metadata().ok().map(identity);
    for kept in [&repo.main, &repo.common].map(|kept| layout::resolve(kept)) {
        let same = |dir: &Path| target.is_some() && dir.metadata().ok().map(identity) == target;
        if kept.starts_with(path) || kept.ancestors().any(same) {
            let message = format!("{path:?} is, or holds, the main checkout {:?}", repo.main);
            return Err(Error::new(Code::ProtectedCheckout, message));
        }
    }
    Ok(())
}
