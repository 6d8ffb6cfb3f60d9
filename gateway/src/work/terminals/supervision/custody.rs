//! Follows the workers that outlive their terminals to keep daemons which others are using.
//!
//! Such a worker decides by itself when its daemons end, and says all through one file. The gateway
//! shows what the file says, and clears up once the worker has exited. None of it is on a
//! terminal's record, so the terminal can be restarted or forgotten meanwhile.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Report;
use berth_shared::process::Verdict;
use berth_shared::terminal::Daemon;
use rustix::process::Signal;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::Supervision;
use super::cleanup::remove_cgroup;
use crate::runtime_dir;
use crate::work::workers::blocking;
use crate::work::workers::link::{ANSWER_DEADLINE, Process};

/// Between tries at something that has failed, such as a sweep.
const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// How often a stopping server looks whether the daemons have gone.
const STOP_POLL: Duration = Duration::from_millis(25);

/// What the gateway knows of the workers that keep daemons. The lock is held while their files are
/// read, so that an older reading never replaces a newer one.
#[derive(Default)]
pub struct Custody(Mutex<State>);

#[derive(Default)]
struct State {
    /// The terminals and incarnations whose workers a task follows.
    followed: BTreeSet<(TerminalId, u32)>,
    daemons: Vec<Daemon>,
}

impl Supervision {
    /// Reads the files of the workers that keep daemons, follows those that are new, and shows
    /// their daemons on the terminals. Returns what the files say.
    pub async fn review_custody(self: &Arc<Self>) -> Vec<Report> {
        let mut state = self.custody.0.lock().await;
        let reports = self.custody_reports().await;
        let daemons = daemons_of(&reports);
        if !(daemons.is_empty() && state.daemons.is_empty()) {
            self.fleet.apply(|registry| registry.handle_daemons(&daemons));
            state.daemons = daemons;
        }
        for report in &reports {
            if state.followed.insert((report.record.id.clone(), report.record.incarnation)) {
                self.follow_keeper(report.clone());
            }
        }
        reports
    }

    /// The last report of `run`, if its worker has gone on to keep daemons.
    pub async fn custody_report(&self, run: &TerminalRecord) -> Option<Report> {
        let path = self.config.runtime_dir.custody_report(&run.id, run.incarnation);
        let report = blocking(move || runtime_dir::read_custody_report(&path)).await;
        report.filter(|report| report.header.worker == run.worker)
    }

    /// Once all terminals are closed, waits for the daemons that only they were using to go.
    /// Returns those that stay, for clients outside the server.
    pub async fn settle_custody(self: &Arc<Self>) -> Vec<Daemon> {
        for Report { header, .. } in self.custody_reports().await {
            // Tells it to look for clients now.
            blocking(move || {
                if let Ok(Verdict::Alive(worker)) = header.worker.verify() {
                    let _ = worker.signal(Signal::USR1);
                }
            })
            .await;
        }
        let surveyed_at = Instant::now() + ANSWER_DEADLINE;
        let deadline = surveyed_at + self.config.terminal.grace + ANSWER_DEADLINE;
        loop {
            let reports = self.review_custody().await;
            let is_kept = |report: &Report| {
                !report.daemons.is_empty() && report.daemons.iter().all(|it| it.daemon.clients > 0)
            };
            let now = Instant::now();
            let is_settled = now >= surveyed_at && reports.iter().all(is_kept);
            if reports.is_empty() || is_settled || now >= deadline {
                return daemons_of(&reports);
            }
            sleep(STOP_POLL).await;
        }
    }

    async fn custody_reports(&self) -> Vec<Report> {
        let dir = self.config.runtime_dir.clone();
        blocking(move || runtime_dir::read_custody_reports(&dir)).await
    }

    fn follow_keeper(self: &Arc<Self>, report: Report) {
        let this = self.clone();
        tokio::spawn(async move {
            let run = report.record.clone();
            let was_seen_alive = wait_for_exit(&run).await;
            let report = this.custody_report(&run).await.unwrap_or(report);
            this.clear_up_custody(&report, was_seen_alive).await;

            let mut state = this.custody.0.lock().await;
            let path = this.config.runtime_dir.custody_report(&run.id, run.incarnation);
            blocking(move || runtime_dir::remove_custody_report(&path)).await;
            state.followed.remove(&(run.id, run.incarnation));
            drop(state);
            this.review_custody().await;
        });
    }

    /// Removes what the run of `report` has left. A later gateway can repeat each step.
    async fn clear_up_custody(self: &Arc<Self>, report: &Report, recent: bool) {
        let run = &report.record;
        if run.worker.is_of_this_boot() {
            // Only a worker that was killed leaves any.
            for spared in &report.daemons {
                let daemon = run.worker.beside(spared.daemon.pid, spared.start_time);
                let sweep = || self.sweep_session(run, Some(daemon.clone()), recent);
                while !sweep().await.is_some_and(|left| left.is_empty()) {
                    sleep(RETRY_PAUSE).await;
                }
            }
            if let Some(cgroup) = run.cgroup.clone() {
                remove_cgroup(cgroup).await;
            }
        }
        if let Some(path) = run.tmp_dir.as_ref().filter(|_| !run.worker.is_foreign())
            && self.remove_tmp_dir(path).await
        {
            self.fleet.apply(|registry| registry.handle_cleared(run));
        }
        tracing::info!(terminal = %run.id, "its daemons have ended");
    }
}

/// Every daemon that these workers keep.
pub fn daemons_of(reports: &[Report]) -> Vec<Daemon> {
    reports.iter().flat_map(|report| &report.daemons).map(|spared| spared.daemon.clone()).collect()
}

/// Returns once the worker of `run` is dead, and says whether it was alive at first.
async fn wait_for_exit(run: &TerminalRecord) -> bool {
    loop {
        let worker = run.worker.clone();
        match blocking(move || worker.verify()).await {
            Ok(Verdict::Dead | Verdict::Foreign) => return false,
            Ok(Verdict::Alive(handle)) => {
                if let Ok(process) = Process::new(handle) {
                    process.exited().await;
                    return true;
                }
            }
            Err(_) => {}
        }
        sleep(RETRY_PAUSE).await;
    }
}
