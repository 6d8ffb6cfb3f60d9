//! Serves attached viewers: their frames in, and output out.

use std::time::Instant;

use berth_shared::frame::{Body, End, Frame, View};
use berth_shared::ids::ClientId;
use berth_shared::ipc::terminal::Attach;
use berth_shared::methods::Attached;
use berth_shared::terminal::{Size, State};
use berth_shared::{Error, Result, limits};
use bytes::Bytes;

use super::Worker;
use super::echo::EchoAcks;
use super::handover::{Decision, Wanted};
use super::input::{FOCUS_IN, FOCUS_OUT};
use super::keystrokes::Keystrokes;
use super::output::Output;
use super::peer::{Outbox, Peer, Role};
use super::ring::Ring;
use super::share::{Access, Share};
use super::viewer::{Source, Viewer};

/// Frames queued for one viewer in one turn of the loop, so that all viewers move together.
const TURN_BYTES: usize = 2 * limits::FRAME_DATA_BYTES;
/// So much input is a paste, whose sender waits for its acknowledgement, so that is not delayed.
const PASTE_BYTES: u64 = 256;

/// One attached client: its flow control, its view, and how much of its input is acknowledged.
pub struct Stream {
    pub viewer: Viewer,
    number: u32,
    incarnation: u32,
    client_id: Option<ClientId>,
    /// What the handover knows it by: its client's id, or one that is made up when it tells a size.
    /// A read-only viewer has neither.
    member_id: Option<ClientId>,
    view: Option<Wanted>,
    /// How much of its input the client has been told was taken.
    acknowledged: u64,
    ack_due: Option<Instant>,
    /// Only for a viewer that predicts its echo.
    echo_acks: Option<Box<EchoAcks>>,
    /// Its turn ended with more to send.
    has_more: bool,
}

impl Stream {
    fn send(&self, body: Body, outbox: &mut Outbox) {
        let frame = Frame { stream: self.number, incarnation: self.incarnation, body };
        outbox.push(|out| frame.encode_into(out));
    }

    fn send_echo_ack(&mut self, password_prompt: bool, outbox: &mut Outbox) {
        let acks = self.echo_acks.as_mut().filter(|_| !self.viewer.is_finished());
        let ack = acks.and_then(|acks| acks.poll(self.viewer.sent_offset(), password_prompt));
        ack.into_iter().for_each(|ack| self.send(ack, outbox));
    }
}

/// The terminal's output for one viewer's turn, with the share of time that its snapshots have.
struct Metered<'a> {
    output: &'a mut Output,
    share: &'a mut Share,
    now: Instant,
    /// Whether a snapshot was wanted, and had to wait.
    was_refused: bool,
}

impl Source for Metered<'_> {
    fn ring(&self) -> &Ring {
        self.output.ring()
    }

    fn size(&self) -> Size {
        self.output.size()
    }

    fn history_bytes(&self) -> usize {
        self.output.screen().history_bytes()
    }

    fn snapshot(&mut self, with_history: bool) -> Vec<u8> {
        self.share.spend(|| self.output.snapshot(with_history))
    }

    fn can_snapshot(&mut self) -> bool {
        self.was_refused = self.share.ready_at(self.now).is_some();
        !self.was_refused
    }
}

impl Peer {
    /// Whether it has bytes queued, or is a viewer whose turn ended with more to send.
    pub fn wants_to_write(&self) -> bool {
        !self.outbox.is_empty() || matches!(&self.role, Role::Stream(stream) if stream.has_more)
    }

    fn stream(&mut self) -> Option<&mut Stream> {
        match &mut self.role {
            Role::Stream(stream) => Some(stream),
            _ => None,
        }
    }
}

/// The viewers that could have the terminal's size, each with the view of its stream.
fn members(peers: &[Peer]) -> impl Iterator<Item = (&ClientId, &Option<Wanted>)> + Clone {
    peers.iter().filter_map(|peer| match &peer.role {
        Role::Stream(stream) if !peer.hung_up => Some((stream.member_id.as_ref()?, &stream.view)),
        _ => None,
    })
}

impl Worker {
    /// The stream of each attached viewer.
    pub(super) fn streams(&mut self) -> impl Iterator<Item = &mut Stream> {
        self.peers.iter_mut().filter_map(Peer::stream)
    }

    /// The oldest offset that a lossless viewer still needs.
    pub(super) fn pinned(&self) -> Option<u64> {
        let pins = self.peers.iter().filter_map(|peer| match &peer.role {
            Role::Stream(stream) => stream.viewer.pinned(),
            _ => None,
        });
        pins.min()
    }

    /// Makes peer `index` a viewer. It resumes from its offset if it can, and else gets a snapshot.
    pub(super) fn attach(&mut self, index: usize, attach: Attach, now: Instant) {
        let incarnation = self.report.header.incarnation;
        let resume = attach.resume.filter(|resume| resume.incarnation == incarnation);
        let access = self.peers[index].access;
        let resume = resume.map(|resume| resume.offset);
        let resume = resume.filter(|at| self.output.can_resume(*at, access));
        let input_seq = attach.client_id.as_ref().map_or(0, |id| self.input.register(id));
        let attached =
            Attached { stream: attach.stream, incarnation, resumed: resume.is_some(), input_seq };
        self.handover.forget_absent(members(&self.peers).map(|(id, _)| id));
        if let Some(id) = &attach.client_id {
            self.handover.handle_attach(id, self.output.size(), now);
        }
        let peer = &mut self.peers[index];
        peer.outbox.push_json(&Result::<_>::Ok(attached));
        peer.role = Role::Stream(Box::new(Stream {
            viewer: Viewer::new(&attach, resume, now),
            number: attach.stream,
            incarnation,
            member_id: attach.client_id.clone(),
            client_id: attach.client_id,
            view: None,
            acknowledged: input_seq,
            ack_due: None,
            echo_acks: None,
            has_more: false,
        }));
    }

    /// Applies a viewer's credit, view, input or detach. A frame that is refused ends its stream.
    pub(super) fn handle_frame(&mut self, index: usize, message: Bytes, now: Instant) {
        let handled = Frame::decode(message).and_then(|frame| self.handle_body(index, frame, now));
        let peer = &mut self.peers[index];
        if let (Err(error), Role::Stream(stream)) = (handled, &peer.role) {
            stream.send(Body::End(End::Refused { error }), &mut peer.outbox);
            peer.role = Role::Answered;
        }
    }

    fn handle_body(&mut self, index: usize, frame: Frame, now: Instant) -> Result<()> {
        let Some(stream) = self.peers[index].stream() else { return Ok(()) };
        if frame.incarnation != stream.incarnation {
            return Err(Error::invalid("the frame is for another incarnation of the terminal"));
        }
        let takes_over = match frame.body {
            Body::Credit { consumed } => {
                stream.viewer.handle_credit(consumed, now);
                false
            }
            Body::View(View { cols, rows, claim, theme, predicts }) => {
                let view = (Size::new(cols, rows)?, theme);
                if stream.client_id.is_some() && predicts != stream.echo_acks.is_some() {
                    stream.echo_acks = predicts.then(Box::default);
                    // A frame that changes nothing else has no say in the size.
                    if !claim && stream.view == Some(view) {
                        return Ok(());
                    }
                }
                stream.view = Some(view);
                let id = stream.member_id.get_or_insert_with(ClientId::generate);
                self.handover.handle_view(id, view, now);
                claim || (self.typist.is_some() && self.typist == stream.client_id)
            }
            Body::Input { seq, data } => {
                let id = stream.client_id.as_ref();
                let id = id.ok_or_else(|| Error::invalid("attach with a clientId to type"))?;
                // A terminal reports gaining and losing focus by itself; looking is not typing.
                let by_hand = !data.chunks(3).all(|report| matches!(report, FOCUS_IN | FOCUS_OUT));
                let keys = Keystrokes::of(&data);
                let typed = self.input.handle_typed(id, seq, data)? && by_hand;
                if !typed {
                    self.status.handle_nudge(now);
                    return Ok(());
                }
                stream.viewer.handle_typing(now);
                self.note_keys(keys, now);
                true
            }
            Body::Detach => {
                stream.member_id.iter().for_each(|id| self.handover.handle_detach(id));
                self.peers[index].role = Role::Answered;
                false
            }
            _ => return Err(Error::invalid("only the server sends frames of that kind")),
        };
        if let Some(stream) = self.peers[index].stream().filter(|_| takes_over) {
            self.typist = stream.client_id.clone();
            if let Some((id, view)) = stream.member_id.as_ref().zip(stream.view) {
                self.handover.handle_lead(id, now);
                self.apply_view(view, now);
            }
        }
        Ok(())
    }

    /// Gives the terminal to a viewer that stays if the one that set its size has left, or says
    /// when that may be due.
    pub(super) fn hand_size_over(&mut self, now: Instant) -> Option<Instant> {
        match self.handover.poll(members(&self.peers), now) {
            Decision::Keep => None,
            Decision::WaitUntil(due) => Some(due),
            Decision::GiveTo(id, view) => {
                self.typist = Some(id);
                self.apply_view(view, now);
                // The resize has set timers, and this turn has already asked for them.
                Some(now)
            }
        }
    }

    fn apply_view(&mut self, (size, theme): Wanted, now: Instant) {
        theme.into_iter().for_each(|theme| self.output.set_theme(theme));
        self.resize(size, now);
    }

    /// Resizes the screen and the PTY, and tells the viewers and the gateway. An ended terminal
    /// keeps its size.
    pub(super) fn resize(&mut self, size: Size, now: Instant) {
        if size == self.output.size() || self.lifecycle.state() == State::Ended {
            return;
        }
        self.output.resize(size);
        self.program.resize(size);
        self.status.handle_nudge(now);
        let offset = self.output.ring().end();
        self.streams().for_each(|stream| stream.viewer.handle_resize(offset, size, now));
        self.schedule.handle_change(now);
        self.report.record.size = size;
        self.publish();
    }

    /// Gives each viewer its turn, and says when the next timer of any is due.
    pub(super) fn send_frames(&mut self, now: Instant) -> Option<Instant> {
        let mut wake = None;
        for access in Access::ALL {
            // The first that had to wait goes first the next time, so that none waits for ever.
            let first = self.shares[access].next_viewer.min(self.peers.len());
            let mut first_refused = None;
            for index in (first..self.peers.len()).chain(0..first) {
                let peer = &self.peers[index];
                if peer.access == access && matches!(peer.role, Role::Stream(_)) {
                    let refused_until = self.send_turn(index, now);
                    first_refused = first_refused.or(refused_until.map(|_| index));
                    let timeout = self.finish_turn(index, now);
                    wake = [wake, refused_until, timeout].into_iter().flatten().min();
                }
            }
            self.shares[access].next_viewer = first_refused.unwrap_or(0);
        }
        wake
    }

    /// Sends one viewer what it has credit for. If it has to wait for its share of the worker's
    /// time, says until when.
    fn send_turn(&mut self, index: usize, now: Instant) -> Option<Instant> {
        let ended = self.lifecycle.state() == State::Ended;
        let peer = &mut self.peers[index];
        let Role::Stream(stream) = &mut peer.role else { return None };
        let shares = &mut self.shares[peer.access];
        // Someone who can type never waits for an echo, so only guests pay for plain output.
        let is_metered = peer.access == Access::ReadOnly && !ended;
        if is_metered && let Some(ready_at) = shares.frames.ready_at(now) {
            stream.has_more = false;
            return Some(ready_at);
        }
        let started = is_metered.then(Instant::now);
        // Nothing piles up behind a socket that is not being read.
        stream.has_more = !peer.outbox.is_empty();
        let seq = stream.client_id.as_ref().map_or(0, |id| self.input.written(id));
        if !stream.has_more && seq > stream.acknowledged {
            let due = *stream.ack_due.get_or_insert(now + limits::INPUT_ACK_DELAY);
            if now >= due || ended || seq - stream.acknowledged >= PASTE_BYTES {
                (stream.acknowledged, stream.ack_due) = (seq, None);
                stream.send(Body::InputAck { seq }, &mut peer.outbox);
            }
        }
        if let Some(acks) = &mut stream.echo_acks {
            acks.advance(seq, self.output.ring().end(), now);
        }
        // Asked after the output was read and sent ahead of it, so a prompt never comes first.
        let acks_echo = stream.echo_acks.is_some() && !stream.has_more;
        let password_prompt = acks_echo.then(|| self.program.reads_password());
        password_prompt.into_iter().for_each(|flag| stream.send_echo_ack(flag, &mut peer.outbox));
        let share = &mut shares.snapshots;
        let mut source = Metered { output: &mut self.output, share, now, was_refused: false };
        while !stream.has_more
            && let Some(body) = stream.viewer.poll(&mut source, ended, now)
        {
            stream.send(body, &mut peer.outbox);
            stream.has_more = peer.outbox.len() >= TURN_BYTES;
        }
        password_prompt.into_iter().for_each(|flag| stream.send_echo_ack(flag, &mut peer.outbox));
        let was_refused = source.was_refused;
        if let Some(started) = started.filter(|_| !peer.outbox.is_empty()) {
            peer.flush();
            shares.frames.charge(started, Instant::now());
        }
        shares.snapshots.ready_at(now).filter(|_| was_refused)
    }

    /// Says when the viewer's next timer is due.
    fn finish_turn(&mut self, index: usize, now: Instant) -> Option<Instant> {
        let peer = &mut self.peers[index];
        let stream = peer.stream()?;
        let timeout = stream.viewer.poll_timeout(self.output.ring(), now);
        // After its turn, so that a viewer that keeps up gets a clear as the program sent it.
        stream.viewer.drop_cleared(self.output.cleared_at(), now);
        let ack_due = stream.ack_due.filter(|due| *due > now);
        let echo_due = stream.echo_acks.as_ref().and_then(|acks| acks.timeout());
        if stream.viewer.is_finished() {
            peer.role = Role::Answered;
        }
        timeout.into_iter().chain(ack_due).chain(echo_due).min()
    }
}
