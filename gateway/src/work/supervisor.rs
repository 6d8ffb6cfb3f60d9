//! One task for each terminal worker: it listens while the worker lives, and clears up after it.
//!
//! A terminal ends in one place, here, on one of two proofs: its worker's identity is dead, or the
//! worker has filed that it only keeps daemons now, which `custody` then follows.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::cgroup::Cgroup;
use berth_shared::ipc::disk::{RemoveTmpDir, Sweep};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{BEAT_INTERVAL, BEATS_PER_NOTICE, Call, Notice, Report};
use berth_shared::process::{Identity, Verdict};
use berth_shared::terminal::{Cause, State};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::disk::{self, Kind};
use super::link::{self, ANSWER_DEADLINE, Link, Process};
use super::{Server, blocking};
use crate::runtime_dir;

/// Two of a worker's notices missed, and a second more.
const SILENCE: Duration =
    Duration::from_secs(2 * BEATS_PER_NOTICE as u64 * BEAT_INTERVAL.as_secs() + 1);
const RETRY_PAUSES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(2);
/// How often a closing terminal's worker is asked whether it is still at it.
const CLOSE_CHECK: Duration = Duration::from_secs(1);
const SWEEP_DEADLINE: Duration = Duration::from_secs(10);
/// The first try at removing a TMPDIR is short, so that a worker which is stuck is soon known to be
/// and gives up its slot. Each further try goes on where the last ended, and has twice as long.
const REMOVAL_DEADLINES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(3)..=Duration::from_secs(120);
/// How long the end of a terminal waits for that removal, which then goes on without it.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Supervisor {
    server: Arc<Server>,
    /// The incarnation that this task attends to.
    record: TerminalRecord,
    last_report: Option<Report>,
    /// Takes the reason why the program did not start, for the call that launched it.
    failure: Option<oneshot::Sender<Error>>,
}

impl Server {
    /// Starts attending to a worker that this gateway did not start.
    pub fn adopt_worker(self: &Arc<Self>, record: TerminalRecord) {
        let supervisor =
            Supervisor { server: self.clone(), record, last_report: None, failure: None };
        tokio::spawn(async move {
            let process = supervisor.find_worker().await;
            supervisor.run(process, None).await;
        });
    }

    /// Starts attending to a new worker. The receiver gets an error if its program does not start.
    pub fn supervise(
        self: &Arc<Self>,
        record: TerminalRecord,
        process: Process,
        link: Option<Link>,
    ) -> oneshot::Receiver<Error> {
        let (failure, failed) = oneshot::channel();
        let supervisor =
            Supervisor { server: self.clone(), record, last_report: None, failure: Some(failure) };
        tokio::spawn(supervisor.run(Some(process), link));
        failed
    }

    /// Kills what it can of a terminal, and says whether nothing is left.
    async fn sweep(self: &Arc<Self>, record: &TerminalRecord, recent: bool) -> bool {
        let child =
            self.fleet.read(|registry| registry.current(record).and_then(|now| now.child.clone()));
        let child = child.or_else(|| record.child.clone());
        let Some(survivors) = self.sweep_session(record, child, recent).await else { return false };
        let gone = survivors.is_empty();
        self.apply(|registry| registry.handle_survivors(record, survivors));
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
            let Err(error) = self.disk.run(Kind::Removal, job, deadline).await else { return true };
            if disk::is_transient(&error) {
                deadline = (deadline * 2).min(*REMOVAL_DEADLINES.end());
                sleep(*RETRY_PAUSES.end()).await;
                // While a worker is stuck, another could only join it.
                while self.disk.is_stuck(Kind::Removal) {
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
        self.disk.is_stuck(Kind::Removal)
            || self.disk.is_stuck(Kind::Upload)
            || self.disk.stalled_folders().contains(&self.config.terminal.tmp_dir)
    }

    /// Never returns. Once the terminal is closed, a worker that does not answer is done without.
    async fn enforce_close(self: &Arc<Self>, record: &TerminalRecord) {
        self.fleet.until(&record.id, |registry| registry.current(record)?.closed_at).await;
        loop {
            if !self.fleet.read(|registry| registry.is_silent(&record.id)) {
                sleep(CLOSE_CHECK).await;
            }
            if self.ask_within::<Report>(record, &Call::Probe, ANSWER_DEADLINE).await.is_err() {
                tracing::warn!(terminal = %record.id, "its worker does not answer, so its processes are killed");
                let _ = self.journal.mirrored().await;
                self.sweep(record, true).await;
            }
            sleep(CLOSE_CHECK).await;
        }
    }
}

impl Supervisor {
    /// The worker's process, or `None` on proof that it is not running here.
    async fn find_worker(&self) -> Option<Process> {
        loop {
            let worker = self.record.worker.clone();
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

    async fn run(mut self, process: Option<Process>, mut link: Option<Link>) {
        let (server, record) = (self.server.clone(), self.record.clone());
        if let Some(process) = &process {
            tokio::select! {
                () = process.exited() => {}
                () = self.converse(&mut link) => {}
                () = server.enforce_close(&record) => {}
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
        self.clear_up(recent).await;
    }

    /// Listens to the worker, and connects again whenever the link breaks. Returns only if the
    /// terminal has ended and the worker stays to keep daemons.
    async fn converse(&mut self, link: &mut Option<Link>) {
        if self.server.fleet.read(|registry| registry.check_understood(&self.record.id)).is_err() {
            return std::future::pending().await;
        }
        let (mut pause, mut heard_at) = (*RETRY_PAUSES.start(), Instant::now());
        loop {
            if let Some(open) = link {
                self.listen(open).await;
                (*link, heard_at) = (None, Instant::now());
                sleep(pause).await;
            }
            if self.server.custody_report(&self.record).await.is_some() {
                return;
            }
            match self.server.connect(&self.record, &Call::Watch).await {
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
        let (server, record) = (self.server.clone(), self.record.clone());
        let mut close = std::pin::pin!(futures_util::FutureExt::fuse(async {
            let closed_at = server
                .fleet
                .until(&record.id, |registry| registry.current(&record)?.closed_at)
                .await;
            // The intent is safe before the first signal, so that no crash leaves half a close.
            let _ = server.journal.mirrored().await;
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
                    let _ = link.send(&link::request(&record, Call::Close { closed_at })).await;
                }
            }
            time_limit = SILENCE;
        }
    }

    fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Beat => self.server.apply(|registry| registry.handle_contact(&self.record)),
            Notice::Printed(offset) => {
                self.server.apply(|registry| registry.handle_printed(&self.record, offset))
            }
            Notice::Checkpoint => self.server.journal.save_screen(self.record.id.clone()),
            Notice::Report(report) if report.header.worker == self.record.worker => {
                // The caller hears first, so that it finds the reason when the terminal has gone.
                if let Some(error) = &report.failure {
                    self.fail(error.clone());
                }
                let earlier = self.last_report.as_ref().map_or(&self.record, |it| &it.record);
                if let Some(kill) = &report.record.out_of_memory
                    && earlier.out_of_memory.as_ref() != Some(kill)
                {
                    tracing::warn!(terminal = %self.record.id, what = ?kill.message, "out of memory");
                }
                self.server.apply(|registry| registry.handle_report(&report));
                self.last_report = Some(*report);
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
        let problem = link::unreachable(&self.record, cause).message;
        self.server.apply(|registry| registry.handle_silence(&self.record, problem));
    }

    /// The worker is dead, or only keeps daemons. Each step can be repeated by a later gateway, and the record's `tmp_dir`
    /// is cleared last, to tell it that none needs to be.
    async fn clear_up(mut self, recent: bool) {
        let (server, record) = (self.server.clone(), self.record.clone());
        let (dir, id) = (server.config.runtime_dir.clone(), record.id.clone());
        let filed = blocking(move || runtime_dir::read_report(&dir, &id)?.1).await;
        let filed = filed.filter(|report| report.header.worker == record.worker);
        let in_custody = server.custody_report(&record).await;
        let is_kept = in_custody.is_some();
        let report = self
            .last_report
            .take()
            .into_iter()
            .chain(filed)
            .chain(in_custody)
            .max_by_key(|report| report.record.state);
        if report.is_none() {
            self.fail(Error::new(
                Code::FailedToStart,
                "the terminal's worker ended before it started anything",
            ));
        }
        let swept = match &report {
            Some(report) => {
                report.record.state == State::Ended && (is_kept || report.daemons.is_empty())
            }
            None => {
                record.state == State::Ended
                    && record.exit.as_ref().is_some_and(|exit| exit.cause != Cause::Lost)
            }
        };
        if !swept && record.worker.is_of_this_boot() {
            server.apply(|registry| registry.handle_death(&record));
            while !server.sweep(&record, recent).await {
                sleep(*RETRY_PAUSES.end()).await;
            }
        }

        // The daemons are in the cgroup, and may have their sockets in the TMPDIR.
        if is_kept {
            server.review_custody().await;
        } else if let Some(cgroup) =
            record.cgroup.clone().filter(|_| record.worker.is_of_this_boot())
        {
            remove_cgroup(cgroup).await;
        }

        // The directory of a terminal from another host is on that host.
        let path = record.tmp_dir.clone().filter(|_| !record.worker.is_foreign());
        let mut removal = std::pin::pin!(async {
            if is_kept {
                return false;
            }
            let Some(path) = path else { return true };
            server.remove_tmp_dir(&path).await
        });
        let wait = if server.tmp_disk_is_stalled() { Duration::ZERO } else { REMOVAL_TIMEOUT };
        let removed = timeout(wait, &mut removal).await;

        server.journal.save_screen(record.id.clone());
        if let Some(exit) =
            server.apply(|registry| registry.handle_end(&record, report.as_ref(), Timestamp::now()))
        {
            tracing::info!(terminal = %record.id, cause = ?exit.cause, code = exit.code, signal = exit.signal, "ended");
        }
        // The report is the only proof of the result until the record has taken it over.
        if server.journal.mirrored().await.is_err() {
            let _ = server.journal.committed().await;
        }
        let (dir, id) = (server.config.runtime_dir.clone(), record.id.clone());
        blocking(move || runtime_dir::remove_worker(&dir, &id)).await;
        server.apply(|registry| {
            if removed == Ok(true) {
                registry.handle_cleared(&record);
            }
            registry.handle_unsupervised(&record.id);
        });
        if removed.is_err() && removal.await {
            server.apply(|registry| registry.handle_cleared(&record));
        }
    }
}

/// Waits until a terminal's cgroup has gone. systemd removes a scope by itself once it is empty, and
/// would not notice that if the directory went first.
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
