//! The task of one supervisor: it waits on the worker's socket and process, and does the steps
//! that the [machine](super::machine) names.
//!
//! A task is as large as the largest step that it may take, and each terminal has one. So the rare
//! steps are boxed, and take memory only while they run.

use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{BEAT_INTERVAL, BEATS_PER_NOTICE, Call, Notice, Report};
use berth_shared::process::Verdict;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::cleanup::remove_cgroup;
use super::machine::{Step, Supervisor};
use super::{RETRY_PAUSES, Supervision};
use crate::runtime_dir;
use crate::work::terminals::calls;
use crate::work::workers::blocking;
use crate::work::workers::link::{ANSWER_DEADLINE, Link, Process};

/// Two of a worker's notices missed, and a second more.
const SILENCE: Duration =
    Duration::from_secs(2 * BEATS_PER_NOTICE as u64 * BEAT_INTERVAL.as_secs() + 1);
/// How often a closing terminal's worker is asked whether it is still at it.
const CLOSE_CHECK: Duration = Duration::from_secs(1);
/// How long the end of a terminal waits for the removal of its TMPDIR, which then goes on alone.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(2);

/// Does the I/O for one [`Supervisor`].
pub struct Driver {
    shared: Arc<Supervision>,
    machine: Box<Supervisor>,
    /// Takes the reason why the program did not start, for the call that launched it.
    failure: Option<oneshot::Sender<Error>>,
}

impl Driver {
    pub fn new(
        shared: Arc<Supervision>,
        run: TerminalRecord,
        failure: Option<oneshot::Sender<Error>>,
    ) -> Self {
        Self { shared, machine: Box::new(Supervisor::new(run)), failure }
    }

    /// The worker's process, or `None` on proof that it is not running here.
    pub async fn find_worker(&self) -> Option<Process> {
        loop {
            let worker = self.machine.run.worker.clone();
            let found = blocking(move || worker.verify()).await.and_then(|verdict| match verdict {
                Verdict::Alive(handle) => Process::new(handle).map(Some),
                Verdict::Dead | Verdict::Foreign => Ok(None),
            });
            match found {
                Ok(process) => return process,
                Err(cause) => self.note_silence(&cause),
            }
            sleep(*RETRY_PAUSES.end()).await;
        }
    }

    /// Follows the worker until it ends, and then clears up. `link` is that of its launch.
    pub async fn run(mut self, process: Option<Process>, mut link: Option<Link>) {
        let (shared, record) = (self.shared.clone(), self.machine.run.clone());
        if let Some(process) = &process {
            tokio::select! {
                () = process.exited() => {}
                () = self.converse(&mut link) => {}
                () = shared.enforce_close(&record) => {}
            }
        }
        while let Some(link) = &mut link
            && let Ok(Ok(notice)) = timeout(ANSWER_DEADLINE, link.receive()).await
        {
            self.handle_notice(notice);
        }
        let recent = process.is_some();
        drop(link);
        // A worker that keeps daemons exits later, and has to be collected then.
        if let Some(process) = process {
            tokio::spawn(async move { process.exited().await });
        }
        Box::pin(self.clear_up(recent)).await;
    }

    /// Listens to the worker, and connects again whenever the link breaks. Returns only if the
    /// terminal has ended and the worker stays to keep daemons.
    async fn converse(&mut self, link: &mut Option<Link>) {
        let id = &self.machine.run.id;
        if self.shared.fleet.read(|registry| registry.check_understood(id)).is_err() {
            return std::future::pending().await;
        }
        let (mut pause, mut heard_at) = (*RETRY_PAUSES.start(), Instant::now());
        loop {
            if let Some(open) = link {
                self.listen(open).await;
                (*link, heard_at) = (None, Instant::now());
                sleep(pause).await;
            }
            if Box::pin(self.shared.custody_report(&self.machine.run)).await.is_some() {
                return;
            }
            match Box::pin(self.shared.calls.connect(&self.machine.run, &Call::Watch)).await {
                Ok(open) => *link = Some(open),
                Err(cause) => {
                    // An ending worker takes its socket away a moment before it exits.
                    if heard_at.elapsed() > ANSWER_DEADLINE {
                        self.note_silence(&cause);
                    }
                    sleep(pause).await;
                }
            }
            pause = (pause * 2).min(*RETRY_PAUSES.end());
        }
    }

    async fn listen(&mut self, link: &mut Link) {
        let (shared, record) = (self.shared.clone(), self.machine.run.clone());
        let mut close = std::pin::pin!(futures_util::FutureExt::fuse(async {
            let closed_at = shared.until_closed(&record).await;
            // The intent is safe before the first signal, so that no crash leaves half a close.
            let _ = shared.journal.mirrored().await;
            closed_at
        }));
        let mut time_limit = ANSWER_DEADLINE;
        loop {
            tokio::select! {
                notice = timeout(time_limit, link.receive()) => match notice {
                    Ok(Ok(notice)) => self.handle_notice(notice),
                    Ok(Err(_)) => return,
                    Err(_) => self.note_silence(&"it does not answer"),
                },
                closed_at = &mut close => {
                    let request = Box::new(calls::request(&record, Call::Close { closed_at }));
                    let _ = link.send(&request).await;
                }
            }
            time_limit = SILENCE;
        }
    }

    fn handle_notice(&mut self, notice: Notice) {
        let fleet = &self.shared.fleet;
        let run = &self.machine.run;
        match notice {
            Notice::Beat => fleet.apply(|registry| registry.handle_contact(run)),
            Notice::Printed(offset) => fleet.apply(|registry| registry.handle_printed(run, offset)),
            Notice::Checkpoint => self.shared.journal.save_screen(run.id.clone()),
            Notice::Report(report) if self.machine.is_own(&report) => {
                // The caller hears first, so that it finds the reason when the terminal has gone.
                if let Some(error) = &report.failure {
                    self.fail(error.clone());
                }
                let earlier =
                    self.machine.report.as_ref().map_or(&self.machine.run, |it| &it.record);
                if let Some(kill) = &report.record.out_of_memory
                    && earlier.out_of_memory.as_ref() != Some(kill)
                {
                    tracing::warn!(terminal = %self.machine.run.id, what = ?kill.message, "out of memory");
                }
                self.shared.fleet.apply(|registry| self.machine.handle_report(registry, *report));
            }
            Notice::Report(_) => {}
        }
    }

    fn fail(&mut self, error: Error) {
        if let Some(failure) = self.failure.take() {
            let _ = failure.send(error);
        }
    }

    fn note_silence(&self, cause: &dyn std::fmt::Display) {
        let problem = calls::unreachable(&self.machine.run, cause).message;
        self.shared.fleet.apply(|registry| registry.handle_silence(&self.machine.run, problem));
    }

    /// Does the machine's steps. `recent` says that the worker was seen alive by this gateway.
    async fn clear_up(mut self, recent: bool) {
        let (shared, run) = (self.shared.clone(), self.machine.run.clone());
        let (dir, id) = (shared.config.runtime_dir.clone(), run.id.clone());
        let filed = blocking(move || runtime_dir::read_report(&dir, &id)?.1).await;
        self.machine.handle_exit(filed, shared.custody_report(&run).await);
        if self.machine.report.is_none() {
            let message = "the terminal's worker ended before it started anything";
            self.fail(Error::new(Code::FailedToStart, message));
        }
        let is_of_this_boot = run.worker.is_of_this_boot();
        // The directory of a terminal from another host is on that host.
        let tmp_dir = run.tmp_dir.as_ref().filter(|_| !run.worker.is_foreign());
        let mut removal = std::pin::pin!(async {
            let Some(path) = tmp_dir else { return true };
            shared.remove_tmp_dir(path).await
        });
        let mut is_removal_late = false;
        while let Some(step) =
            shared.fleet.apply(|registry| self.machine.advance(registry, Timestamp::now()))
        {
            match step {
                Step::Sweep => {
                    while is_of_this_boot && !shared.sweep(&run, recent).await {
                        sleep(*RETRY_PAUSES.end()).await;
                    }
                }
                Step::FollowKeeper => drop(shared.review_custody().await),
                Step::RemoveCgroup => {
                    if let Some(cgroup) = run.cgroup.clone().filter(|_| is_of_this_boot) {
                        remove_cgroup(cgroup).await;
                    }
                }
                Step::RemoveTmpDir => {
                    let wait =
                        if shared.tmp_disk_is_stalled() { Duration::ZERO } else { REMOVAL_TIMEOUT };
                    match timeout(wait, &mut removal).await {
                        Ok(true) => self.machine.handle_tmp_dir_gone(),
                        Ok(false) => {}
                        Err(_) => is_removal_late = true,
                    }
                }
                Step::SaveScreen => shared.journal.save_screen(run.id.clone()),
                Step::AwaitMirror => {
                    if shared.journal.mirrored().await.is_err() {
                        let _ = shared.journal.committed().await;
                    }
                }
                Step::RemoveFiles => {
                    let (dir, id) = (shared.config.runtime_dir.clone(), run.id.clone());
                    blocking(move || runtime_dir::remove_worker(&dir, &id)).await;
                }
            }
        }
        if is_removal_late && removal.await {
            shared.fleet.apply(|registry| registry.handle_cleared(&run));
        }
    }
}

impl Supervision {
    /// Waits until someone closes the terminal during this run, and returns when that was.
    async fn until_closed(&self, run: &TerminalRecord) -> Timestamp {
        self.fleet.until(&run.id, |registry| registry.current(run)?.closed_at).await
    }

    /// Never returns. Once the terminal is closed, a worker that does not answer is done without.
    async fn enforce_close(&self, record: &TerminalRecord) {
        self.until_closed(record).await;
        Box::pin(self.sweep_if_silent(record)).await;
    }

    async fn sweep_if_silent(&self, record: &TerminalRecord) {
        loop {
            if !self.fleet.read(|registry| registry.is_silent(&record.id)) {
                sleep(CLOSE_CHECK).await;
            }
            if self.calls.ask_within::<Report>(record, &Call::Probe, ANSWER_DEADLINE).await.is_err()
            {
                tracing::warn!(terminal = %record.id, "its worker does not answer, so its processes are killed");
                let _ = self.journal.mirrored().await;
                self.sweep(record, true).await;
            }
            sleep(CLOSE_CHECK).await;
        }
    }
}
