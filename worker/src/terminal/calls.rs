//! Answers the gateway's requests, at once or when what they wait for has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_shared::ids::MessageId;
use berth_shared::ipc::terminal::{Call, Notice, Request};
use berth_shared::methods::{Lines, Sent, TerminalRead, TerminalSend};
use berth_shared::terminal::{Cause, State};
use berth_shared::{Code, Error, Result, limits};

use super::Worker;
use super::choose::Choosing;
use super::line_search::LineSearch;
use super::peer::Role;
use super::search::Wait;
use super::share::Access;

/// How long a read that follows holds its reply: half of a call's deadline.
const HOLD: Duration = Duration::from_secs(5);

/// What a call waits for before it is answered.
pub enum Waiting {
    Text(Arc<Wait>),
    Search(Arc<LineSearch>),
    Idle {
        quiet: Duration,
    },
    /// A read. It waits for a line if it follows, and else for its share of the worker's time.
    Line {
        request: TerminalRead,
        until: Instant,
    },
    /// A submit, of which nothing has been typed yet.
    Reader {
        request: TerminalSend,
        asked_at: Instant,
        retry_at: Instant,
    },
    /// A send. It waits for the Enter behind `gate`. If it was typed at a question, it also waits a
    /// little for that to go, so that the caller's next look at the status does not find it.
    Send {
        sent: Sent,
        gate: u64,
        asked_at: Option<Instant>,
    },
    /// A call that anyone may make, and that takes some time. It waits for its share of that.
    Share {
        call: Call,
        until: Instant,
    },
    Message(MessageId),
    Choice(Choosing),
}

fn read_too_often() -> Error {
    Error::new(Code::Busy, "the terminal is being read too often")
}

impl Worker {
    /// Parses and carries out a request of peer `index`. An error goes back to it, unless it
    /// watches.
    pub(super) fn handle_request(&mut self, index: usize, message: &[u8], now: Instant) {
        let handled = self.read_request(message).and_then(|request| {
            self.peers[index].access =
                if request.read_only { Access::ReadOnly } else { Access::Full };
            self.handle_call(index, request.call, now)
        });
        match handled {
            Err(error) if !matches!(self.peers[index].role, Role::Watch) => {
                self.peers[index].answer(Err::<(), _>(error));
            }
            _ => {}
        }
    }

    fn read_request(&self, message: &[u8]) -> Result<Request> {
        let header = &self.report.header;
        let request: Request = serde_json::from_slice(message).map_err(|cause| {
            let release = &header.release;
            Error::invalid(format!(
                "this terminal's worker, of release {release}, refused: {cause}"
            ))
        })?;
        if request.incarnation != header.incarnation {
            return Err(self.ended_error());
        }
        if request.call.lasts() && self.peers.len() > limits::PEERS_PER_TERMINAL {
            return Err(Error::new(
                Code::Busy,
                "the terminal has too many viewers and waiting calls",
            ));
        }
        Ok(request)
    }

    fn handle_call(&mut self, index: usize, call: Call, now: Instant) -> Result<()> {
        match call {
            Call::Watch => {
                self.peers[index].role = Role::Watch;
                self.peers[index].outbox.push_json(&Notice::Report(Box::new(self.report.clone())));
                self.peers[index].outbox.push_json(&Notice::Printed(self.output.ring().end()));
            }
            Call::Close { closed_at } => {
                self.report.record.closed_at.get_or_insert(closed_at);
                self.lifecycle.end(Cause::Closed);
                self.publish();
            }
            Call::Checkpoint => {
                let changed = self.schedule.has_unsaved();
                if changed {
                    self.checkpoint(now);
                }
                self.peers[index].answer(Ok(changed));
            }
            Call::Probe => self.answer_with_report(index, now),
            Call::Claim(report) => {
                self.status.handle_report(report.state, report.message, report.ttl, now);
                self.answer_with_report(index, now);
            }
            Call::Hook(hook) => {
                self.note_hook(hook, now);
                self.answer_with_report(index, now);
            }
            Call::Tell { id, text, wait } => {
                self.tell(id.clone(), text, now)?;
                match wait {
                    true => self.peers[index].role = Role::Waiting(Waiting::Message(id)),
                    false => self.peers[index].answer(Ok(self.inbox.get(&id))),
                }
            }
            Call::Withdraw(id) => self.peers[index].answer(self.inbox.withdraw(&id)),
            Call::Choose { question, choice } => {
                if self.peers.iter().any(|it| matches!(it.role, Role::Waiting(Waiting::Choice(_))))
                {
                    return Err(Error::new(Code::QuestionChanged, "another answer is being given"));
                }
                let choosing = self.begin_choosing(question, choice, now)?;
                self.peers[index].role = Role::Waiting(Waiting::Choice(choosing));
            }
            Call::LastAnswer | Call::Explain => {
                self.peers[index].role = Role::Waiting(Waiting::Share { call, until: now + HOLD });
            }
            Call::CheckIdle => {
                self.check_idle(now)?;
                // An idle agent may have left a build running.
                if self.program.foreground().is_some_and(|it| self.status.is_computing(it, now)) {
                    return Err(Error::new(Code::NotIdle, "one of its processes computes"));
                }
                self.peers[index].answer(Ok(()));
            }
            Call::Sleep => {
                if self.lifecycle.state() == State::Running {
                    self.check_idle(now)?;
                    self.lifecycle.end(Cause::Asleep);
                }
                self.peers[index].answer(Ok(()));
            }
            Call::Shed(limit) => {
                self.guard.shed(limit, now);
                self.peers[index].answer(Ok(()));
            }
            Call::Resize(size) => {
                self.typist = None;
                self.handover.handle_resize(size);
                self.resize(size, now);
                self.peers[index].answer(Ok(&self.report));
            }
            Call::Send(request) => {
                self.peers[index].role = Role::Waiting(self.send(request, now, now)?)
            }
            Call::Read(request) => {
                let until = now + HOLD;
                self.peers[index].role = Role::Waiting(Waiting::Line { request, until });
            }
            Call::WaitText { pattern, cursor } => {
                let access = self.peers[index].access;
                let wait = self.searches.start(pattern, cursor, access, &mut self.output, now);
                self.peers[index].role = Role::Waiting(Waiting::Text(wait));
            }
            Call::Search(query) => {
                self.peers[index].role = Role::Waiting(Waiting::Search(LineSearch::new(query)));
            }
            Call::WaitIdle { quiet } => {
                self.peers[index].role = Role::Waiting(Waiting::Idle { quiet: quiet.0 });
            }
            Call::Attach(attach) => self.attach(index, attach, now),
        }
        Ok(())
    }

    fn answer_with_report(&mut self, index: usize, now: Instant) {
        // An agent must not be called idle when a dialog has been drawn since the latest look.
        let is_resting = self.status.agent.is_some() && self.status.reading().is_at_rest();
        if is_resting && !self.status.observer.is_current() {
            self.look(now);
        }
        self.poll_monitor(now);
        self.tell_status(now);
        self.peers[index].answer(Ok(&self.report));
    }

    /// Takes the next step of an answer to a question, and says when to take another.
    fn answer_choice(&mut self, index: usize, now: Instant) -> Option<Instant> {
        let role = std::mem::replace(&mut self.peers[index].role, Role::Answered);
        let Role::Waiting(Waiting::Choice(mut choosing)) = role else { return None };
        match self.advance_choosing(&mut choosing, now) {
            Ok(Some(wake)) => {
                self.peers[index].role = Role::Waiting(Waiting::Choice(choosing));
                return Some(wake);
            }
            Ok(None) => self.answer_with_report(index, now),
            Err(error) => self.peers[index].answer(Err::<(), _>(error)),
        }
        None
    }

    fn read(&self, request: &TerminalRead) -> Lines {
        let ended = self.lifecycle.state() == State::Ended;
        if request.screen == Some(true) {
            let (lines, cursor) = (self.output.rows(), self.output.screen().cursor_line());
            return Lines { lines, cursor, partial: None, skipped: 0, ended };
        }
        let tail =
            request.lines.map(|lines| self.output.screen().top_line().saturating_sub(lines.into()));
        // The cursor's line is always taken, for `partial`.
        let from = request.cursor.or(tail).unwrap_or(0).min(self.output.screen().top_line());
        self.output.text(from).read(request, ended)
    }

    /// Answers a read if its time has come, and else says when to try again.
    fn answer_read(&mut self, index: usize, cursor_line: u64, now: Instant) -> Option<Instant> {
        let peer = &self.peers[index];
        let Role::Waiting(Waiting::Line { request, until }) = &peer.role else { return None };
        let ended = self.lifecycle.state() == State::Ended;
        let follows = request.follow == Some(true);
        if follows && !ended && now < *until && Some(cursor_line) <= request.cursor {
            return Some(*until);
        }
        let answer = match self.shares[peer.access].reads.ready_at(now) {
            // The gateway waits for a line this way, and then reads.
            _ if follows && request.lines == Some(0) => Ok(Lines {
                lines: Vec::new(),
                cursor: cursor_line,
                partial: None,
                skipped: 0,
                ended,
            }),
            Some(ready_at) if now < *until => return Some(ready_at.min(*until)),
            Some(_) => Err(read_too_often()),
            None => {
                let started = Instant::now();
                let lines = self.read(request);
                let peer = &mut self.peers[index];
                peer.answer(Ok(lines));
                self.shares[peer.access].reads.charge(started, Instant::now());
                return None;
            }
        };
        self.peers[index].answer(answer);
        None
    }

    /// Gives the signs of the status or else the last answer, if the caller's share allows it now.
    fn answer_in_share(
        &mut self,
        index: usize,
        explains: bool,
        until: Instant,
        now: Instant,
    ) -> Option<Instant> {
        let (access, started) = (self.peers[index].access, Instant::now());
        match self.shares[access].reads.ready_at(now) {
            Some(ready_at) if now < until => return Some(ready_at.min(until)),
            Some(_) => self.peers[index].answer(Err::<(), _>(read_too_often())),
            None if explains => {
                let explanation = self.explain(now);
                self.peers[index].answer(Ok(explanation));
            }
            None => self.peers[index].answer(Ok(self.conversation.answer())),
        }
        self.shares[access].reads.charge(started, Instant::now());
        None
    }

    /// Answers those whose time has come, and says when the next one's will. Waits for text that
    /// outlast the worker are finished by the gateway, from the last screen.
    pub(super) fn answer_waiting(&mut self, now: Instant) -> Option<Instant> {
        let ended = self.lifecycle.state() == State::Ended;
        if ended {
            let closed = self.report.record.closed_at.is_some();
            self.searches.finish(closed, &mut self.output, now);
        }
        // Before the outcomes are read, so that none comes between them and the worker's end.
        let mut wake = self.searches.poll(&mut self.output, &mut self.shares, now);
        let mut cursor_line = None;
        for index in 0..self.peers.len() {
            let Role::Waiting(waiting) = &self.peers[index].role else { continue };
            let timer = match waiting {
                Waiting::Text(wait) => {
                    if let Some(outcome) = wait.outcome() {
                        self.peers[index].answer(outcome);
                    }
                    None
                }
                Waiting::Search(search) => {
                    let access = self.peers[index].access;
                    let share = &mut self.shares[access].reads;
                    let timer = self.line_searches.poll(search, access, &self.output, share, now);
                    if let Some(outcome) = search.outcome() {
                        self.peers[index].answer(outcome);
                    }
                    timer
                }
                Waiting::Idle { quiet } if ended || now >= self.active_at + *quiet => {
                    self.peers[index].answer(Ok(()));
                    None
                }
                Waiting::Idle { quiet } => Some(self.active_at + *quiet),
                Waiting::Line { .. } => {
                    let line =
                        *cursor_line.get_or_insert_with(|| self.output.screen().cursor_line());
                    self.answer_read(index, line, now)
                }
                Waiting::Reader { retry_at, .. } if now < *retry_at => Some(*retry_at),
                Waiting::Reader { request, asked_at, .. } => {
                    let (request, asked_at) = (request.clone(), *asked_at);
                    self.look(now);
                    match self.send(request, asked_at, now) {
                        Ok(waiting) => self.peers[index].role = Role::Waiting(waiting),
                        Err(error) => self.peers[index].answer(Err::<(), _>(error)),
                    }
                    Some(now)
                }
                Waiting::Send { .. } => self.answer_send(index, now),
                Waiting::Share { call, until } => {
                    self.answer_in_share(index, *call == Call::Explain, *until, now)
                }
                Waiting::Choice(_) => self.answer_choice(index, now),
                Waiting::Message(id) => {
                    if let Some(message) = self.inbox.get(id).filter(|it| !it.is_queued()) {
                        self.peers[index].answer(Ok(message));
                    }
                    None
                }
            };
            wake = wake.into_iter().chain(timer).min();
        }
        wake
    }
}
