//! One terminal in the registry: its record, and what this gateway has heard of its worker.

use berth_shared::ipc::record::{Record, TerminalRecord};
use berth_shared::ipc::terminal::{OLDEST_PROTOCOL, PROTOCOL, WorkerHeader};
use berth_shared::methods::Printed;
use berth_shared::status::{Status, StatusState};
use berth_shared::terminal::{Cause, Daemon, Exit, Liveness, State, Terminal};
use berth_shared::time::Timestamp;

use crate::work::storage::journal::Write;

/// A terminal's record, with what is known of it only in memory.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub record: TerminalRecord,
    pub header: Option<WorkerHeader>,
    pub program_title: Option<String>,
    /// Of the agent in the foreground, as the worker last told it.
    pub(super) profile: Option<String>,
    /// How far the output has come. It changes too often for events, so clients ask for it.
    pub printed: Option<Printed>,
    /// Processes that SIGKILL has not ended.
    pub survivors: Vec<u32>,
    /// Those of any of its runs that are in custody. They are on no record.
    pub(super) daemons: Vec<Daemon>,
    /// As the worker last told it, with the number of that change. It is on no record.
    pub(super) told_status: Option<(u64, Status)>,
    /// Why the worker counts as silent.
    pub(super) silence: Option<String>,
    /// The worker's identity is dead, and its processes are being swept.
    pub(super) worker_is_dead: bool,
    /// The record came from the worker alone, which knows nothing of later renames.
    pub(super) title_is_guessed: bool,
}

impl Entry {
    pub(super) fn new(record: TerminalRecord) -> Self {
        Self {
            record,
            header: None,
            program_title: None,
            profile: None,
            printed: None,
            survivors: Vec::new(),
            daemons: Vec::new(),
            told_status: None,
            silence: None,
            worker_is_dead: false,
            title_is_guessed: false,
        }
    }

    /// The terminal as clients see it.
    pub fn view(&self) -> Terminal {
        let record = &self.record;
        let (ended, problem) = (record.state == State::Ended, self.problem());
        Terminal {
            id: record.id.clone(),
            state: record.state,
            liveness: match problem {
                Some(_) => Liveness::Unverifiable,
                None if ended || self.worker_is_dead => Liveness::Exited,
                None => Liveness::Alive,
            },
            incarnation: record.incarnation,
            title: record.title.as_deref().unwrap_or(record.spec.name()).to_owned(),
            program_title: self.program_title.clone(),
            command: record.spec.command.clone(),
            cwd: record.spec.cwd.clone(),
            worktree: record.spec.worktree.clone(),
            cols: record.size.cols,
            rows: record.size.rows,
            pid: record.child.as_ref().filter(|_| !ended).map(|child| child.pid),
            worker_pid: (!ended).then_some(record.worker.pid),
            created_at: record.created_at,
            ended_at: record.ended_at,
            closed_at: record.closed_at,
            exit: record.exit.clone().filter(|_| ended),
            problem,
            limits: record.spec.limits,
            out_of_memory: record.out_of_memory.clone(),
            daemons: self.daemons.clone(),
            status: self.status(),
            agent: record.spec.agent.as_ref().map(|agent| agent.shown.clone()),
            profile: record.spec.profile.clone().or(self.profile.clone().filter(|_| !ended)),
            session: record.session.clone(),
            messages: record.messages.clone(),
        }
    }

    /// The status that its worker last told; `ended` once it has, `unknown` without a sound worker.
    pub fn status(&self) -> Status {
        let record = &self.record;
        let since = self.told_status.as_ref().map_or(record.created_at, |(_, told)| told.since);
        match &self.told_status {
            _ if record.state == State::Ended => {
                Status::of_process(StatusState::Ended, record.ended_at.unwrap_or(since))
            }
            Some((_, told)) if !self.worker_is_dead && self.problem().is_none() => told.clone(),
            _ => Status::of_process(StatusState::Unknown, since),
        }
    }

    /// Why nothing can be said of the terminal's processes.
    pub(super) fn problem(&self) -> Option<String> {
        let unseen = self.record.exit == Some(Exit::unseen(Cause::Lost));
        match self.record.state {
            State::Ended if unseen && self.record.worker.is_foreign() => {
                Some("it ran on another host".to_owned())
            }
            State::Ended => None,
            _ if self.worker_is_dead => None,
            _ => self.version_mismatch().or_else(|| self.silence.clone()),
        }
    }

    /// A message that names both versions, if the worker's protocol is not understood.
    pub(super) fn version_mismatch(&self) -> Option<String> {
        let WorkerHeader { release, protocol, .. } =
            self.header.as_ref().filter(|header| !header.is_understood())?;
        Some(format!(
            "the worker of {} is of release {release} and speaks version {protocol}; \
             this server speaks {OLDEST_PROTOCOL} to {PROTOCOL}",
            self.record.id
        ))
    }

    /// A shell that was left with `exit` has nothing more to show. Any other ending may have.
    pub(super) fn wants_pane(&self) -> bool {
        let record = &self.record;
        let clean = matches!(record.exit, Some(Exit { cause: Cause::Exited, code: Some(0), .. }));
        let left = record.state == State::Ended && clean && record.spec.command.is_empty();
        record.closed_at.is_none() && !left && !record.is_page()
    }

    /// Marks it closed and at least `Closing`. A second close keeps the first one's time.
    pub(super) fn close(&mut self, now: Timestamp) {
        self.record.closed_at.get_or_insert(now);
        self.record.state = self.record.state.max(State::Closing);
    }

    /// The journal write that saves its record.
    pub(super) fn put(&self) -> Write {
        Write::Put(Record::Terminal(Box::new(self.record.clone())))
    }
}
