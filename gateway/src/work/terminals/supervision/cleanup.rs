//! Removes what a terminal's run has left: its processes, its cgroup and its TMPDIR.

use std::path::Path;
use std::time::Duration;

use berth_shared::Code;
use berth_shared::cgroup::Cgroup;
use berth_shared::ipc::disk::{Class, RemoveTmpDir, Sweep};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::process::Identity;
use tokio::time::{Instant, sleep};

use super::{RETRY_PAUSES, Supervision};
use crate::work::workers::blocking;
use crate::work::workers::disk;
use crate::work::workers::link::ANSWER_DEADLINE;

const SWEEP_DEADLINE: Duration = Duration::from_secs(10);
/// The first try at removing a TMPDIR is short, so that a worker which is stuck is soon known to be
/// and gives up its slot. Each further try goes on where the last ended, and has twice as long.
const REMOVAL_DEADLINES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(3)..=Duration::from_secs(120);

impl Supervision {
    /// Kills what it can of a terminal, and says whether nothing is left.
    pub(super) async fn sweep(&self, record: &TerminalRecord, recent: bool) -> bool {
        let child =
            self.fleet.read(|registry| registry.current(record).and_then(|now| now.child.clone()));
        let child = child.or_else(|| record.child.clone());
        let Some(survivors) = self.sweep_session(record, child, recent).await else { return false };
        let gone = survivors.is_empty();
        self.fleet.apply(|registry| registry.handle_survivors(record, survivors));
        gone
    }

    /// Kills what it can of a run, with the session that `child` leads. Returns the processes that
    /// have not died, or `None` if the sweep failed.
    pub async fn sweep_session(
        &self,
        run: &TerminalRecord,
        child: Option<Identity>,
        recent: bool,
    ) -> Option<Vec<u32>> {
        let TerminalRecord { id, worker, cgroup, .. } = run.clone();
        let runtime_dir = self.config.runtime_dir.clone();
        let job = Sweep { id, worker, child, cgroup, recent, runtime_dir };
        let swept = self.disk.sweep(job, SWEEP_DEADLINE).await;
        swept.inspect_err(|error| tracing::warn!(terminal = %run.id, %error, "cannot sweep")).ok()
    }

    /// Removes a TMPDIR, however long its disk takes to come back, and says whether it is gone.
    pub async fn remove_tmp_dir(&self, path: &Path) -> bool {
        let mut deadline = *REMOVAL_DEADLINES.start();
        let mut was_killed = false;
        loop {
            let job = RemoveTmpDir { path: path.to_owned() };
            let Err(error) = self.disk.run(job, deadline).await else { return true };
            if disk::is_transient(&error) {
                deadline = (deadline * 2).min(*REMOVAL_DEADLINES.end());
                sleep(*RETRY_PAUSES.end()).await;
                // While a worker is stuck, another could only join it.
                while self.disk.is_stuck(Class::Removal) {
                    sleep(*RETRY_PAUSES.end()).await;
                }
            } else if error.code == Code::WorkerUnreachable && !was_killed {
                // Its disk worker was killed, which says nothing of the directory.
                was_killed = true;
            } else {
                tracing::warn!(?path, %error, "left a TMPDIR for the next start");
                return false;
            }
        }
    }

    /// Whether the disk of the terminals' TMPDIRs is known not to answer.
    pub fn tmp_disk_is_stalled(&self) -> bool {
        self.disk.is_stuck(Class::Removal)
            || self.disk.is_stuck(Class::Upload)
            || self.disk.stalled_folders().contains(&self.config.terminal.tmp_dir)
    }
}

/// Waits until a terminal's cgroup has gone. systemd removes a scope by itself once it is empty,
/// and would not notice that if the directory went first.
pub async fn remove_cgroup(cgroup: Cgroup) {
    let (deadline, mut pause) = (Instant::now() + ANSWER_DEADLINE, Duration::from_millis(1));
    loop {
        let group = cgroup.clone();
        let gone = blocking(move || {
            // Someone may have moved a process in that was never a descendant.
            group.payload().kill();
            if group.is_scope() { !group.exists() } else { group.remove().is_ok() }
        });
        if gone.await {
            return;
        }
        if Instant::now() >= deadline {
            return tracing::warn!(path = ?cgroup.0, "a terminal's cgroup is still there");
        }
        sleep(pause).await;
        pause *= 2;
    }
}
