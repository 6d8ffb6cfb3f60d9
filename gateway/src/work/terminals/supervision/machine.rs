//! What a supervisor decides, with no socket, file or clock. A driver does the steps that it names.

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Report;
use berth_shared::terminal::{Cause, State};
use berth_shared::time::Timestamp;

use crate::work::terminals::registry::Registry;

/// Follows one run of a terminal, from its launch or adoption until nothing of it is left.
///
/// A later gateway can repeat each step. The record's `tmp_dir` is cleared last, to tell it that
/// none needs to be.
pub struct Supervisor {
    /// As it was when the supervision began.
    pub run: TerminalRecord,
    /// The furthest that the worker is known to have come.
    pub report: Option<Report>,
    /// The worker lives on, for daemons that others are using.
    keeps_daemons: bool,
    tmp_dir_is_gone: bool,
    /// The step that was named last; `None` before the first.
    step: Option<Step>,
}

/// What is to be done once the worker has ended, in this order. Some are left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Kill the processes that the worker did not end itself, until none is left.
    Sweep,
    /// Follow the worker, which keeps the cgroup and the TMPDIR for its daemons.
    FollowKeeper,
    RemoveCgroup,
    /// Call [`Supervisor::handle_tmp_dir_gone`] if that succeeds soon.
    RemoveTmpDir,
    SaveScreen,
    /// Wait until the end is in the mirror. Until then the worker's report is its only proof.
    AwaitMirror,
    /// Remove the worker's report and socket.
    RemoveFiles,
}

impl Supervisor {
    pub fn new(run: TerminalRecord) -> Self {
        Self { run, report: None, keeps_daemons: false, tmp_dir_is_gone: false, step: None }
    }

    /// Whether a report is that of this run's worker.
    pub fn is_own(&self, report: &Report) -> bool {
        report.header.worker == self.run.worker
    }

    /// Takes in a report of the worker's, which has come over its link.
    pub fn handle_report(&mut self, registry: &mut Registry, report: Report) {
        registry.handle_report(&report);
        self.report = Some(report);
    }

    /// The worker has ended, or only keeps daemons. It may have `filed` a last report, and has
    /// filed one `in_custody` in the second case.
    pub fn handle_exit(&mut self, filed: Option<Report>, in_custody: Option<Report>) {
        self.keeps_daemons = in_custody.is_some();
        let filed = filed.filter(|report| self.is_own(report));
        let reports = self.report.take().into_iter().chain(filed).chain(in_custody);
        self.report = reports.max_by_key(|report| report.record.state);
    }

    /// The step [`Step::RemoveTmpDir`] has succeeded.
    pub fn handle_tmp_dir_gone(&mut self) {
        self.tmp_dir_is_gone = true;
    }

    /// Notes that the last step is done, and names the next. `None` ends the supervision.
    pub fn advance(&mut self, registry: &mut Registry, now: Timestamp) -> Option<Step> {
        let next = match self.step {
            None if !self.has_left_no_process() => {
                registry.handle_death(&self.run);
                Step::Sweep
            }
            None | Some(Step::Sweep) if self.keeps_daemons => Step::FollowKeeper,
            None | Some(Step::Sweep) => Step::RemoveCgroup,
            Some(Step::RemoveCgroup) => Step::RemoveTmpDir,
            Some(Step::FollowKeeper | Step::RemoveTmpDir) => Step::SaveScreen,
            Some(Step::SaveScreen) => {
                if let Some(exit) = registry.handle_end(&self.run, self.report.as_ref(), now) {
                    tracing::info!(terminal = %self.run.id, cause = ?exit.cause, code = exit.code, signal = exit.signal, "ended");
                }
                Step::AwaitMirror
            }
            Some(Step::AwaitMirror) => Step::RemoveFiles,
            Some(Step::RemoveFiles) => {
                if self.tmp_dir_is_gone {
                    registry.handle_cleared(&self.run);
                }
                registry.handle_unsupervised(&self.run.id);
                return None;
            }
        };
        Some(*self.step.insert(next))
    }

    fn has_left_no_process(&self) -> bool {
        match &self.report {
            Some(report) => {
                report.record.state == State::Ended
                    && (self.keeps_daemons || report.daemons.is_empty())
            }
            None => {
                self.run.state == State::Ended
                    && self.run.exit.as_ref().is_some_and(|exit| exit.cause != Cause::Lost)
            }
        }
    }
}
