//! The disk's part in a removal: find what would be lost, save it, delete, forget.

mod archive;
pub mod branch;
mod commits;
pub mod delete;
mod findings;
mod loss;
mod occupants;
mod rescue;
mod snapshot;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use berth_shared::ipc::repo::{Cleared, Inspect, Inspected, Site};
use berth_shared::{Code, Error, Result, filename, limits};
use rustix::time::{ClockId, clock_gettime};

use self::findings::Findings;
use super::layout;
use super::walk::Walker;

/// Keeps a worktree's record small. A folder beyond these is only treated with more care.
const DISPOSABLE_FOLDERS: usize = 2000;

pub fn inspect(job: &Inspect) -> Result<Inspected> {
    protect(&job.site)?;
    let at = file_moment();
    let walker = Walker::new(&job.site.path);
    let mut findings = find(job, &walker)?;
    if let Some(error) = findings.interruption.take() {
        if job.save_as.is_none() {
            return Err(error);
        }
        // A forced removal must always finish, so it saves whole what this search cannot check.
        findings = find(job, &walker)?;
    }
    let mut losses = findings.losses();
    let loss_count = losses.len() as u64;
    losses.truncate(limits::LISTED_LOSSES);
    let name = job.save_as.as_ref().filter(|_| loss_count > 0);
    let rescue = name.map(|name| rescue::save(job, &walker, &findings, name)).transpose()?;
    let mut disposable: Vec<_> = findings.disposable.iter().collect();
    disposable.sort_by_key(|dir| dir.components().count());
    let disposable =
        disposable.into_iter().take(DISPOSABLE_FOLDERS).map(filename::encode).collect();
    Ok(Inspected {
        losses,
        loss_count,
        cleared: Cleared { at, disposable },
        rescue,
        mounts: walker.mounts.iter().map(filename::encode).collect(),
        occupants: occupants::find(&job.site.path, &job.workers),
    })
}

fn find(job: &Inspect, walker: &Walker) -> Result<Findings> {
    let Some(cleared) = &job.cleared else { return loss::search(&job.site, walker, &job.copies) };
    let mut found = Findings::since(walker, cleared)?;
    // A retry has to finish even if git can no longer help.
    if let Ok(all) = loss::search(&job.site, walker, &job.copies) {
        found.add_arrivals(all, &walker.top, cleared.at);
    }
    Ok(found)
}

/// Refuses a folder that is, or holds, the repository itself, by whatever path it is reached.
fn protect(Site { repo, path }: &Site) -> Result<()> {
    let identity = |meta: Metadata| (meta.dev(), meta.ino());
    let target = path.symlink_metadata().ok().map(identity);
    for kept in [&repo.main, &repo.common].map(|kept| layout::resolve(kept)) {
        let same =
            |dir: &std::path::Path| target.is_some() && dir.metadata().ok().map(identity) == target;
        if kept.starts_with(path) || kept.ancestors().any(same) {
            let message = format!("{path:?} is, or holds, the main checkout {:?}", repo.main);
            return Err(Error::new(Code::ProtectedCheckout, message));
        }
    }
    Ok(())
}

/// A moment after all that has been written, and before all that will be. The kernel stamps files
/// by a clock that moves in ticks of up to 10 ms, so this waits for its next one.
pub(super) fn file_moment() -> SystemTime {
    /// Ends the wait if the clock is set back.
    const LOOKS: usize = 200;
    let moment = SystemTime::now();
    for _ in 0..LOOKS {
        let stamp = Duration::try_from(clock_gettime(ClockId::RealtimeCoarse));
        if stamp.is_ok_and(|stamp| UNIX_EPOCH + stamp > moment) {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    moment
}

/// Whether a file was made or written after `moment`.
///
/// Neither time is enough alone: `chmod`, as when someone clears the way for a retry, moves the
/// change time, and an unpacked file can have a modification time in the future.
fn written_after(meta: &Metadata, moment: SystemTime) -> bool {
    let later = |time: std::io::Result<SystemTime>| time.is_ok_and(|time| time > moment);
    changed(meta) > moment && (later(meta.modified()) || later(meta.created()))
}

/// Whether a file or folder may have been renamed after `moment`, which moves only its change time.
fn moved_after(meta: &Metadata, moment: SystemTime) -> bool {
    changed(meta) > moment && !written_after(meta, moment)
}

fn changed(meta: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_parts_the_files_written_just_before_it_from_those_just_after() {
        let folder = tempfile::tempdir().unwrap();
        for round in 0..20 {
            let [early, late] =
                ["early", "late"].map(|it| folder.path().join(format!("{it}{round}")));
            std::fs::write(&early, "").unwrap();
            let moment = file_moment();
            std::fs::write(&late, "").unwrap();
            let is_after =
                |file: std::path::PathBuf| written_after(&file.metadata().unwrap(), moment);
            assert_eq!([early, late].map(is_after), [false, true]);
        }
    }
}
