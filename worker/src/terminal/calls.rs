//! Answers the gateway's requests, at once or when what they wait for has happened.

use std::time::{Duration, Instant};

use base64::Engine;
use berth_shared::ipc::terminal::{Call, Notice, Request};
use berth_shared::methods::{Lines, Sent, TerminalRead, TerminalSend};
use berth_shared::terminal::{Cause, Condition, State};
use berth_shared::{Code, Error, Result, limits};

use super::peer::Role;
use super::search::Search;
use super::viewer::Source;
use super::{Worker, keys, status};

/// How long a read that follows, or a submit, holds its reply: half of a call's deadline.
const HOLD: Duration = Duration::from_secs(5);

pub enum Waiting {
    Text(Search),
    Idle { quiet: Duration },
    Line { request: TerminalRead, until: Instant },
    Submit { sent: Sent, number: u64, until: Instant },
}

impl Worker {
    pub(super) fn handle_request(&mut self, index: usize, message: &[u8], now: Instant) {
        let handled =
            self.read_request(message).and_then(|call| self.handle_call(index, call, now));
        match handled {
            Err(error) if !matches!(self.peers[index].role, Role::Watch) => {
                self.peers[index].answer(Err::<(), _>(error));
            }
            _ => {}
        }
    }

    fn read_request(&self, message: &[u8]) -> Result<Call> {
        let badge = &self.report.badge;
        let request: Request = serde_json::from_slice(message).map_err(|cause| {
            let release = &badge.release;
            Error::invalid(format!(
                "this terminal's worker, of release {release}, refused: {cause}"
            ))
        })?;
        if request.incarnation != badge.incarnation {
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
        Ok(request.call)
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
                let until = if request.follow == Some(true) { now + HOLD } else { now };
                self.peers[index].role = Role::Waiting(Waiting::Line { request, until });
            }
            Call::WaitText { pattern, cursor } => {
                let search = Search::new(Condition::compile(&pattern)?, cursor, &self.output, now);
                self.peers[index].role = Role::Waiting(Waiting::Text(search));
            }
            Call::WaitIdle { quiet } => {
                self.peers[index].role = Role::Waiting(Waiting::Idle { quiet: quiet.0 });
            }
            Call::Attach(attach) => self.attach(index, attach, now),
        }
        Ok(())
    }

    pub(super) fn send(&mut self, request: TerminalSend, now: Instant) -> Result<Waiting> {
        if self.lifecycle.state() > State::Running {
            return Err(self.ended_error());
        }
        let (modes, submit) = (self.output.input_modes(), request.submit == Some(true));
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
        let sent = Sent { bytes: text.len() + keys.len(), cursor: self.output.cursor_line() };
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
            let (lines, cursor) = (self.output.rows(), self.output.cursor_line());
            return Lines { lines, cursor, partial: None, skipped: 0, ended };
        }
        let tail = request.lines.map(|lines| self.output.top_line().saturating_sub(lines.into()));
        // The cursor's line is always taken, for `partial`.
        let from = request.cursor.or(tail).unwrap_or(0).min(self.output.top_line());
        self.output.text(from).read(request, ended)
    }

    pub(super) fn look_for_text(&mut self, new_bytes: usize, now: Instant) {
        for peer in &mut self.peers {
            if let Role::Waiting(Waiting::Text(search)) = &mut peer.role
                && search.handle_output(&self.output, new_bytes, now)
            {
                peer.answer(Ok(()));
            }
        }
    }

    /// Answers those whose time has come, and says when the next one's will. Waits for text that
    /// outlast the worker are finished by the gateway, from the last screen.
    pub(super) fn answer_waiting(&mut self, now: Instant) -> Option<Instant> {
        let ended = self.lifecycle.state() == State::Ended;
        let mut timers = Vec::new();
        for index in 0..self.peers.len() {
            if let Role::Waiting(Waiting::Text(search)) = &mut self.peers[index].role
                && search.due().is_some_and(|due| ended || now >= due)
                && search.look(&self.output)
            {
                self.peers[index].answer(Ok(()));
            }
            let Role::Waiting(waiting) = &self.peers[index].role else { continue };
            match waiting {
                Waiting::Text(search) => timers.extend(search.due()),
                Waiting::Idle { quiet } if ended || now >= self.active_at + *quiet => {
                    self.peers[index].answer(Ok(()));
                }
                Waiting::Idle { quiet } => timers.push(self.active_at + *quiet),
                Waiting::Line { request, until } => {
                    if ended || now >= *until || Some(self.output.cursor_line()) > request.cursor {
                        let lines = self.read(request);
                        self.peers[index].answer(Ok(lines));
                    } else {
                        timers.push(*until);
                    }
                }
                Waiting::Submit { sent, number, until } => {
                    if ended || now >= *until || self.input.has_settled(*number) {
                        let sent = sent.clone();
                        self.peers[index].answer(Ok(sent));
                    } else {
                        timers.push(*until);
                    }
                }
            }
        }
        timers.into_iter().min()
    }
}
