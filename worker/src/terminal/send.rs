//! Types the text and keys of a `terminal.send`, and answers it once their fate is known.

use std::time::{Duration, Instant};

use base64::Engine;
use berth_shared::methods::{Sent, TerminalSend};
use berth_shared::terminal::State;
use berth_shared::{Error, Result};

use super::calls::Waiting;
use super::choose::LEAVING;
use super::keystrokes::Keystrokes;
use super::peer::Role;
use super::{Worker, keys, submit};

/// How long a submit waits for a program that is starting or busy to read its terminal.
const READER_TIMEOUT: Duration = Duration::from_secs(4);
const READER_POLL: Duration = Duration::from_millis(25);

impl Worker {
    /// Queues the text and keys of a `terminal.send`, and returns what its reply waits for.
    pub(super) fn send(
        &mut self,
        request: TerminalSend,
        asked_at: Instant,
        now: Instant,
    ) -> Result<Waiting> {
        if self.lifecycle.state() > State::Running {
            return Err(self.ended_error());
        }
        let numbered = request.client_id.as_ref().zip(request.seq);
        let earlier = numbered.and_then(|(id, seq)| self.input.earlier_send(id, seq));
        if request.submit == Some(true)
            && earlier.is_none()
            && now < asked_at + READER_TIMEOUT
            && (self.is_deaf() || self.is_resuming(now))
        {
            return Ok(Waiting::Reader { request, asked_at, retry_at: now + READER_POLL });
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
        if let Some(gate) = earlier {
            return Ok(Waiting::Send { sent, gate, asked_at: None });
        }
        let was_asking = self.status.is_asking();
        let (gate, acts) = if submit && !text.is_empty() {
            self.check_takes_text(&text, now)?;
            let gate = self.submit(&text, keys, asked_at + submit::TIMEOUT, now)?;
            self.active_at = now;
            (self.status.touched_at, self.status.typed_at) = (Some(now), Some(now));
            (gate, true)
        } else {
            let bytes = [text, keys].concat();
            let keys = Keystrokes::of(&bytes);
            self.input.send(bytes)?;
            self.note_keys(keys, now);
            (0, keys.acts)
        };
        numbered.into_iter().for_each(|(id, seq)| self.input.remember_send(id, seq, gate));
        if sent.bytes > 0 {
            self.output.set_mark();
        }
        Ok(Waiting::Send { sent, gate, asked_at: (was_asking && acts).then_some(now) })
    }

    /// Answers a send if all of it has been decided, and else says when to try again.
    pub(super) fn answer_send(&mut self, index: usize, now: Instant) -> Option<Instant> {
        let Role::Waiting(Waiting::Send { sent, gate, asked_at }) = &self.peers[index].role else {
            return None;
        };
        let outcome = match self.submits.outcome(*gate) {
            None if self.lifecycle.state() == State::Ended => Err(self.ended_error()),
            outcome => outcome?.map(|()| sent.clone()),
        };
        let question =
            self.status.questions.reading().filter(|_| self.lifecycle.state() == State::Running);
        let stands =
            |at: &Instant| question.is_some_and(|it| it.since <= *at) && now < *at + LEAVING;
        if let Some(at) = asked_at.filter(stands) {
            return Some(at + LEAVING);
        }
        self.peers[index].answer(outcome);
        None
    }
}
