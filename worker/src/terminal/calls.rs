//! Answers the gateway's requests, at once or when what they wait for has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use berth_shared::ipc::terminal::{Call, Notice, Request};
use berth_shared::methods::{Lines, Sent, TerminalRead, TerminalSend};
use berth_shared::terminal::{Cause, State};
use berth_shared::{Code, Error, Result, limits};

use super::peer::Role;
use super::search::Wait;
use super::share::Access;
use super::{Worker, keys, status};

/// How long a read that follows, or a submit, holds its reply: half of a call's deadline.
const HOLD: Duration = Duration::from_secs(5);

/// What a call waits for before it is answered.
pub enum Waiting {
    Text(Arc<Wait>),
    Idle {
        quiet: Duration,
    },
    /// A read. It waits for a line if it follows, and else for its share of the worker's time.
    Line {
        request: TerminalRead,
        until: Instant,
    },
    Submit {
        sent: Sent,
        number: u64,
        until: Instant,
    },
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
        let stays =
            matches!(request.call, Call::Attach(_) | Call::WaitText { .. } | Call::WaitIdle { .. });
        if stays && self.peers.len() > limits::PEERS_PER_TERMINAL {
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
            Call::Probe => {
                self.tell_status(now);
                self.peers[index].answer(Ok(&self.report));
            }
            Call::Claim(report) => {
                self.status.handle_report(report, now);
                self.tell_status(now);
                self.peers[index].answer(Ok(&self.report));
            }
            Call::Shed(limit) => {
                self.guard.shed(limit, now);
                self.peers[index].answer(Ok(()));
            }
            Call::Resize(size) => {
                self.typist = None;
                self.resize(size, now);
                self.peers[index].answer(Ok(&self.report));
            }
            Call::Send(request) => {
                self.type_prompt(now);
                self.peers[index].role = Role::Waiting(self.send(request, now)?);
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
            Call::WaitIdle { quiet } => {
                self.peers[index].role = Role::Waiting(Waiting::Idle { quiet: quiet.0 });
            }
            Call::Attach(attach) => self.attach(index, attach, now),
        }
        Ok(())
    }

    /// Queues the text and keys of a `terminal.send`, and returns what its reply waits for.
    pub(super) fn send(&mut self, request: TerminalSend, now: Instant) -> Result<Waiting> {
        if self.lifecycle.state() > State::Running {
            return Err(self.ended_error());
        }
        let (modes, submit) = (self.output.screen().input_modes(), request.submit == Some(true));
        let text = match request.data {
            Some(data) => base64::engine::general_purpose::STANDARD
                .decode(data)
                .map_err(|cause| Error::invalid(format!("data is not base64: {cause}")))?,
            None => request.text.unwrap_or_default().into_bytes(),
        };
        let mut keys = Vec::new();
        for name in request.keys.unwrap_or_default() {
            keys.extend(keys::encode(&name, modes)?.into_bytes());
        }
        if submit || request.enter == Some(true) {
            keys.push(b'\r');
        }
        let sent =
            Sent { bytes: text.len() + keys.len(), cursor: self.output.screen().cursor_line() };
        let pasted = submit && !text.is_empty();
        let text = if pasted { keys::paste(&text, modes) } else { text };
        let (before, after) = match pasted && !self.program.reads_lines() {
            true => (text, Some(keys)),
            false => ([text, keys].concat(), None),
        };
        let numbered = request.client_id.as_ref().zip(request.seq);
        let is_new = sent.bytes > 0 && !self.input.has_taken(numbered);
        let enters = submit || status::enters(&before);
        let number = self.input.handle_send(numbered, before, after)?;
        if is_new {
            self.output.set_mark();
            self.status.handle_input(enters, now);
        }
        self.active_at = now;
        Ok(Waiting::Submit { sent, number, until: now + HOLD })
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
            Some(_) => Err(Error::new(Code::Busy, "the terminal is being read too often")),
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
                Waiting::Submit { sent, number, until } => {
                    if ended || now >= *until || self.input.has_settled(*number) {
                        let sent = sent.clone();
                        self.peers[index].answer(Ok(sent));
                        None
                    } else {
                        Some(*until)
                    }
                }
            };
            wake = wake.into_iter().chain(timer).min();
        }
        wake
    }
}
