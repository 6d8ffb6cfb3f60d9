//! What supervisors find out about workers.
//!
//! A fact names the run that it is about, and is dropped if that run has ended or been replaced:
//! an end is final.

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Report;
use berth_shared::methods::Printed;
use berth_shared::terminal::{Cause, Daemon, Exit, State};
use berth_shared::time::Timestamp;

use super::{Entry, Registry};

impl Entry {
    /// Only the worker's death ends a terminal, so a report takes it as far as `closing`.
    pub(super) fn take_report(&mut self, report: &Report) {
        let (record, told) = (&mut self.record, &report.record);
        record.state = record.state.max(told.state.min(State::Closing));
        record.closed_at = record.closed_at.or(told.closed_at);
        record.exit = told.exit.clone().or(record.exit.take());
        record.child = told.child.clone().or(record.child.take());
        record.size = told.size;
        record.out_of_memory.clone_from(&told.out_of_memory);
        record.session.clone_from(&told.session);
        record.messages.clone_from(&told.messages);
        self.header = Some(report.header.clone());
        self.program_title = report.program_title.clone();
        self.survivors = report.survivors.clone();
        self.silence = None;
        self.take_status(report);
    }

    fn take_status(&mut self, report: &Report) {
        let number = |told: &Option<(u64, _)>| told.as_ref().map(|(number, _)| *number);
        if number(&report.status) > number(&self.told_status) {
            self.told_status.clone_from(&report.status);
            self.profile.clone_from(&report.profile);
        }
    }

    /// With no word from the worker of how, it was closed if that was asked for, and else lost.
    pub(super) fn end(&mut self, report: Option<&Report>, now: Timestamp) {
        report.into_iter().for_each(|report| self.take_report(report));
        let record = &mut self.record;
        let cause = if record.closed_at.is_some() { Cause::Closed } else { Cause::Lost };
        record.exit.get_or_insert(Exit::unseen(cause));
        record.ended_at = report.and_then(|report| report.record.ended_at).or(Some(now));
        (record.state, record.earlier_end) = (State::Ended, None);
        let why = "the terminal ended before it was seen to be delivered";
        record.messages.iter_mut().for_each(|message| message.fail(why));
        self.survivors.clear();
    }

    /// Whether a dead worker leaves no terminal to speak of.
    pub(super) fn never_started(&self, report: Option<&Report>) -> bool {
        match report {
            Some(report) => report.failure.is_some(),
            // A worker files its report before it starts anything.
            None => self.record.child.is_none() && self.header.is_none(),
        }
    }
}

impl Registry {
    /// Takes in a worker's report. One with a failure means that the program did not start.
    pub fn handle_report(&mut self, report: &Report) {
        match report.failure {
            Some(_) => self.abandon(&report.record, report.record.created_at),
            None => self.update_run(&report.record, |entry| entry.take_report(report)),
        }
    }

    /// Takes only the status from a report that answers a call, since that may have overtaken the
    /// reports that the supervisor gets.
    pub fn handle_status(&mut self, report: &Report) {
        self.update_run(&report.record, |entry| entry.take_status(report));
    }

    /// Notes that a run's worker has been heard from, which ends any silence.
    pub fn handle_contact(&mut self, run: &TerminalRecord) {
        if self.is_silent(&run.id) {
            self.update_run(run, |entry| entry.silence = None);
        }
    }

    /// Notes how far a run's output has come. It causes no event and no write.
    pub fn handle_printed(&mut self, run: &TerminalRecord, offset: u64) {
        let (id, incarnation) = (run.id.clone(), run.incarnation);
        if self.current(run).is_some()
            && let Some(entry) = self.entries.get_mut(&id)
        {
            entry.printed = Some(Printed { id, incarnation, offset });
        }
    }

    /// Notes that a run's worker does not answer, and why.
    pub fn handle_silence(&mut self, run: &TerminalRecord, problem: String) {
        self.update_run(run, |entry| entry.silence = Some(problem));
    }

    /// The worker died without having swept. A close that comes after this is not the cause.
    pub fn handle_death(&mut self, run: &TerminalRecord) {
        self.update_run(run, |entry| {
            entry.worker_is_dead = true;
            // A create that is repeated takes any later state for proof that the program started.
            if !entry.never_started(None) {
                entry.record.state = State::Closing;
            }
            if entry.record.closed_at.is_none() {
                entry.record.exit.get_or_insert(Exit::unseen(Cause::Lost));
            }
        });
    }

    /// Notes which of a run's processes a sweep has failed to kill.
    pub fn handle_survivors(&mut self, run: &TerminalRecord, survivors: Vec<u32>) {
        if self.current(run).is_some() {
            self.update(&run.id, |entry| entry.survivors = survivors);
        }
    }

    /// Takes the list of all the daemons that are in custody.
    pub fn handle_daemons(&mut self, all: &[Daemon]) {
        let had_any = self.entries().filter(|entry| !entry.daemons.is_empty());
        let had_any: Vec<_> = had_any.map(|entry| entry.record.id.clone()).collect();
        for id in had_any.iter().chain(all.iter().map(|daemon| &daemon.terminal)) {
            let own = all.iter().filter(|daemon| daemon.terminal == *id).cloned().collect();
            self.update(id, |entry| entry.daemons = own);
        }
    }

    /// The worker and its processes are gone. Returns how the terminal ended, if that is news.
    pub fn handle_end(
        &mut self,
        run: &TerminalRecord,
        report: Option<&Report>,
        now: Timestamp,
    ) -> Option<Exit> {
        if self.running(run)?.never_started(report) {
            self.abandon(run, now);
            return None;
        }
        self.update(&run.id, |entry| entry.end(report, now));
        self.current(run)?.exit.clone()
    }

    /// The run's TMPDIR and its worker's files are gone.
    pub fn handle_cleared(&mut self, run: &TerminalRecord) {
        if self.current(run).is_some() {
            self.update(&run.id, |entry| entry.record.tmp_dir = None);
        }
    }

    /// Notes that a terminal's supervisor has finished, and hands out any run that waits for one.
    pub fn handle_unsupervised(&mut self, id: &TerminalId) {
        self.supervised.remove(id);
        self.left.insert(id.clone());
        if let Some(run) = self.waiting_runs.remove(id) {
            self.request_supervisor(run);
        }
        self.effects.touched.insert(id.clone());
    }

    /// A program did not start. A create then leaves no terminal, and a restart the one it found.
    pub(super) fn abandon(&mut self, run: &TerminalRecord, now: Timestamp) {
        let Some(entry) = self.running(run) else { return };
        let is_first = entry.record.incarnation == 1;
        // A record with no child never ran. The mirror must say so, since it outlasts the worker's
        // report until the store has committed.
        self.update(&run.id, |entry| entry.record.child = None);
        if is_first {
            return self.remove(&run.id, now);
        }
        self.update(&run.id, |entry| {
            let (exit, ended_at) =
                entry.record.earlier_end.take().unwrap_or((Exit::unseen(Cause::Lost), now));
            entry.record.exit = Some(exit);
            entry.end(None, ended_at);
        });
    }

    fn running(&self, run: &TerminalRecord) -> Option<&Entry> {
        let entry = self.entries.get(&run.id)?;
        (entry.record.worker == run.worker && entry.record.state != State::Ended).then_some(entry)
    }

    fn update_run(&mut self, run: &TerminalRecord, change: impl FnOnce(&mut Entry)) {
        if self.running(run).is_some() {
            self.update(&run.id, change);
        }
    }
}
