//! The worker's loop: wait for descriptors or the next timer, then move every machine along.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use berth_shared::error::Code;
use berth_shared::ipc::terminal::Notice;
use berth_shared::terminal::{Cause, State};
use berth_shared::time::Timestamp;
use berth_shared::{Error, limits};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::input::Tty;
use super::peer::{Peer, Role};
use super::program::Program;
use super::share::Access;
use super::{Worker, ring};
use crate::sys;

/// A PTY hands over at most 4 KiB at a time.
const READ_BYTES: usize = 4096;
/// Reads in one turn of the loop under a flood: a frame's worth, between which keys get their turn.
const READS_PER_TURN: usize = limits::FRAME_DATA_BYTES / READ_BYTES;
/// Reads after the last process has gone. A PTY holds 68 KiB; more comes from outside the tree.
const FINAL_READS: usize = 256;
/// How long an ended worker stays for viewers. Later ones get the saved screen from the gateway.
const LINGER: Duration = Duration::from_millis(250);
/// A gateway that leaves this much unread is dropped, and gets a fresh report when it comes back.
const WATCH_BACKLOG: usize = 1 << 20;
/// `poll` takes time for each descriptor, so while output comes, calls that wait and the streams of
/// guests are polled only this often.
const SLOW_POLL: Duration = Duration::from_millis(10);
const ESC: u8 = 0x1b;

impl Tty for Program {
    fn write(&mut self, bytes: &[u8]) -> usize {
        Program::write(self, bytes)
    }
}

impl Worker {
    /// Runs the loop until the terminal has ended, and its viewers and searches have been served.
    pub(super) fn serve(&mut self) -> io::Result<()> {
        let mut leave_at = None;
        loop {
            let now = Instant::now();
            self.shares.start_turn(self.active_at, now);
            let timers = [
                self.guard_memory(now),
                self.advance_lifecycle(now),
                self.program.finish_demoting(now),
                self.flush_input(now),
                self.advance_messages(now),
                self.continue_suspended(now),
                self.advance_status(now),
                self.answer_waiting(now),
                self.hand_size_over(now),
                self.send_frames(now),
                Some(self.do_chores(now)),
            ];
            self.peers.iter_mut().for_each(Peer::flush);
            self.peers.retain(|peer| !peer.is_done());

            if self.lifecycle.state() == State::Ended {
                let leave_at = *leave_at.get_or_insert(now + LINGER);
                let owed =
                    |peer: &Peer| matches!(peer.role, Role::Stream(_)) || !peer.outbox.is_empty();
                // A lossless viewer gets every byte, unless someone waits for the close.
                let held = self.pinned().is_some() && self.report.record.closed_at.is_none();
                let is_served = !self.peers.iter().any(owed) || (now >= leave_at && !held);
                if is_served && !self.searches.is_unfinished() {
                    self.files.remove_socket();
                    return Ok(());
                }
            }
            let leave_at = leave_at.filter(|at| *at > now);
            self.wait(timers.into_iter().flatten().chain(leave_at).min().unwrap_or(now))?;
        }
    }

    /// Sleeps until `wake` or until a descriptor is ready, and takes in what has come.
    fn wait(&mut self, mut wake: Instant) -> io::Result<()> {
        let when = |wanted: bool, flags| if wanted { flags } else { PollFlags::empty() };
        let held_back = self.is_held_back();
        let mut fds = Vec::with_capacity(self.peers.len() + 5);
        let now = Instant::now();
        let all_due = self.all_polled_at + SLOW_POLL;
        let polls_all = now >= all_due || now >= self.active_at + SLOW_POLL;
        let mut polled = Vec::with_capacity(self.peers.len());
        for (index, peer) in self.peers.iter().enumerate() {
            let can_wait = match peer.role {
                Role::Waiting(_) => true,
                Role::Stream(_) => peer.access == Access::ReadOnly,
                _ => false,
            };
            if can_wait && !polls_all {
                wake = wake.min(all_due);
                continue;
            }
            polled.push(index);
            let flags = PollFlags::IN | when(peer.wants_to_write(), PollFlags::OUT);
            fds.push(PollFd::new(&peer.socket, flags));
        }
        fds.push(PollFd::new(&self.signals, PollFlags::IN));
        fds.push(PollFd::from_borrowed_fd(self.files.listener.as_fd(), PollFlags::IN));
        let pty = when(!held_back, PollFlags::IN) | when(self.input.is_blocked(), PollFlags::OUT);
        fds.extend(self.program.master().map(|master| PollFd::from_borrowed_fd(master, pty)));
        let pipe = self.program.launcher_pipe();
        fds.extend(pipe.map(|pipe| PollFd::from_borrowed_fd(pipe, PollFlags::IN)));
        fds.extend(self.guard.events().map(|file| PollFd::from_borrowed_fd(file, PollFlags::PRI)));

        let timeout = wake.saturating_duration_since(Instant::now()).try_into().unwrap_or_default();
        match rustix::event::poll(&mut fds, Some(&timeout)) {
            Ok(_) | Err(rustix::io::Errno::INTR | rustix::io::Errno::NOMEM) => {}
            Err(error) => return Err(error.into()),
        }
        let events: Vec<PollFlags> = fds.iter().map(PollFd::revents).collect();
        let (of_peers, others) = events.split_at(polled.len());
        let readable = |events: &PollFlags| !events.difference(PollFlags::OUT).is_empty();

        let now = Instant::now();
        if polls_all {
            self.all_polled_at = now;
        }
        if others.get(2).is_some_and(readable) {
            self.read_output(READS_PER_TURN, false, now);
        }
        if others.last().is_some_and(|events| events.contains(PollFlags::PRI)) {
            self.read_memory_events(now);
        }
        if readable(&others[0]) {
            self.take_signals(now);
        }
        for (index, events) in
            polled.into_iter().zip(of_peers).filter(|(_, events)| readable(events))
        {
            self.receive(index, events.contains(PollFlags::HUP), now);
        }
        if readable(&others[1]) {
            self.accept();
        }
        Ok(())
    }

    fn accept(&mut self) {
        while let Ok((socket, _)) = self.files.listener.accept() {
            self.peers.extend(Peer::new(socket, Role::Opening));
        }
    }

    fn receive(&mut self, index: usize, hung_up: bool, now: Instant) {
        let peer = &mut self.peers[index];
        // Its caller gave up while this worker was stopped, and was told that the call failed.
        if hung_up && matches!(peer.role, Role::Opening) {
            peer.hung_up = true;
            return;
        }
        for message in peer.receive(&mut [0; 2 * READ_BYTES]) {
            match self.peers[index].role {
                Role::Opening | Role::Watch => self.handle_request(index, &message, now),
                Role::Stream(_) => self.handle_frame(index, message, now),
                Role::Waiting(_) | Role::Answered => {}
            }
        }
    }

    fn take_signals(&mut self, now: Instant) {
        while let Some(signal) = self.signals.take() {
            match signal {
                Signal::TERM => {
                    self.program.spare_nothing();
                    self.lifecycle.end(Cause::Lost);
                }
                Signal::USR1 => self.files.restore(&self.report),
                _ => {}
            }
        }
        if let Some(status) = self.program.reap() {
            // The launcher's last words tell a program that failed from one that never ran.
            self.check_start(now);
            self.blame_memory(&status, now);
            self.lifecycle.handle_exit(status);
        }
    }

    /// Reads from the PTY up to `reads` times, and queues the answers to any queries. Stops early
    /// at a short read unless `to_the_end`, which saves an idle echo a system call.
    fn read_output(&mut self, reads: usize, to_the_end: bool, now: Instant) {
        let mut buffer = [0; READ_BYTES];
        let (mut batch, mut replies) = (Vec::new(), Vec::new());
        for left in (0..reads).rev() {
            let length = self.program.read(&mut buffer);
            let read = &buffer[..length];
            batch.extend_from_slice(read);
            let is_last = left == 0 || length == 0 || (length < READ_BYTES / 16 && !to_the_end);
            // The screen takes plain lines faster in one piece, since it does not draw those that
            // scroll off. A search has to see each read, and marks the screen right after a clear.
            let can_wait = !is_last
                && batch.len() < limits::FRAME_DATA_BYTES
                && !self.searches.is_watching()
                && read.is_ascii()
                && !read.contains(&ESC);
            if !can_wait && !batch.is_empty() {
                self.take_output(&batch, &mut replies, now);
                batch.clear();
            }
            if is_last {
                break;
            }
        }
        self.input.handle_reply(replies);
    }

    /// Applies output to the screen, and tells the viewers, the status, the schedule and the
    /// searches. The answers to queries are appended to `replies`.
    pub(super) fn take_output(&mut self, bytes: &[u8], replies: &mut Vec<u8>, now: Instant) {
        let keep_from = self.pinned();
        let fed = self.output.feed(bytes, keep_from, replies);
        if fed.faulted {
            self.streams().for_each(|stream| stream.viewer.invalidate(now));
        }
        if fed.cleared {
            self.schedule.handle_clear(now);
            // An agent clears its screen to draw it anew. Any other clear is meant to hide the past.
            if self.status.agent.is_none() {
                self.conversation.forget_answer();
            }
        }
        self.active_at = now;
        self.note_output(now);
        self.schedule.handle_change(now);
        self.searches.handle_output(&mut self.output, &fed, now);
    }

    /// Whether a lossless viewer is so far behind that the program has to wait.
    fn is_held_back(&self) -> bool {
        let end = self.output.ring().end();
        self.pinned().is_some_and(|offset| end - offset > ring::CAPACITY as u64 / 2)
    }

    fn check_start(&mut self, now: Instant) {
        match self.program.poll_start(self.lifecycle.start_is_overdue(now)) {
            Some(Ok(())) => self.lifecycle.handle_started(),
            // A launcher that was closed before it spoke has not failed.
            Some(Err(_)) if self.report.record.closed_at.is_some() => {}
            Some(Err(error)) => {
                self.report.failure = Some(error);
                self.lifecycle.end(Cause::Closed);
            }
            None => {}
        }
    }

    fn advance_lifecycle(&mut self, now: Instant) -> Option<Instant> {
        self.check_start(now);
        let wake = self.lifecycle.poll(now, &mut self.program);
        let (state, exit) = (self.lifecycle.state(), self.lifecycle.exit());
        let mut survivors = Vec::new();
        if self.lifecycle.is_stuck(now) {
            survivors.extend(self.program.unspared().iter().map(|member| member.pid));
        }
        let record = &self.report.record;
        if (state, &exit, &survivors) == (record.state, &record.exit, &self.report.survivors) {
            return wake;
        }
        if state == State::Ended || !survivors.is_empty() {
            self.read_output(FINAL_READS, true, now);
            self.program.drop_line();
            self.files.restore(&self.report);
            self.checkpoint(now);
        }
        if state == State::Ended {
            let spared = self.program.spared().iter();
            self.report.daemons = spared.map(|daemon| daemon.describe(&self.report)).collect();
        }
        let record = &mut self.report.record;
        record.ended_at = (state == State::Ended).then(Timestamp::now);
        (record.state, record.exit, self.report.survivors) = (state, exit, survivors);
        self.publish();
        wake
    }

    fn continue_suspended(&mut self, now: Instant) -> Option<Instant> {
        self.suspension.poll(self.program.foreground()?, self.program.session, now)
    }

    fn do_chores(&mut self, now: Instant) -> Instant {
        let beat = self.schedule.take_beat(now);
        if beat {
            self.files.restore(&self.report);
            if self.schedule.beat_has_notice() {
                self.notify(&Notice::Beat);
            }
        }
        let (offset, ended) = (self.output.ring().end(), self.lifecycle.state() == State::Ended);
        if self.schedule.take_offset(offset, ended, now) {
            self.notify(&Notice::Printed(offset));
        }
        if self.schedule.checkpoint_is_due(now) {
            self.checkpoint(now);
        }
        let title = self.output.title();
        if self.schedule.take_title(title != self.report.program_title.as_deref(), now) {
            self.report.program_title = title.map(str::to_owned);
            self.notify(&Notice::Report(Box::new(self.report.clone())));
        }
        self.schedule.next()
    }

    /// Copies the screen to tmpfs. The store worker takes it to the disk from there.
    pub(super) fn checkpoint(&mut self, now: Instant) {
        // A restarted terminal that fails to start must not replace the screen that it came from.
        if self.report.failure.is_some() {
            return self.schedule.handle_checkpoint(0, now);
        }
        let screen = self.output.save(self.conversation.answer().cloned());
        if self.schedule.has_unsaved_clear() {
            self.files.remove_checkpoints();
        }
        self.schedule.handle_checkpoint(screen.len(), now);
        match self.files.write_checkpoint(&screen) {
            Ok(()) => self.notify(&Notice::Checkpoint),
            Err(_) => self.schedule.handle_change(now),
        }
        drop(screen);
        sys::release_memory();
    }

    /// Makes the report known: in its file, then to whoever watches.
    pub(super) fn publish(&mut self) {
        // A failed write is tried again at the next beat.
        let _ = self.files.write_report(&self.report);
        self.notify(&Notice::Report(Box::new(self.report.clone())));
    }

    /// Queues a notice for each watching gateway, and drops one that is [`WATCH_BACKLOG`] behind.
    pub(super) fn notify(&mut self, notice: &Notice) {
        for peer in self.peers.iter_mut().filter(|peer| matches!(peer.role, Role::Watch)) {
            peer.outbox.push_json(notice);
            peer.hung_up |= peer.outbox.len() > WATCH_BACKLOG;
        }
    }

    /// The error for a call that needs a running terminal, or that names another incarnation.
    pub(super) fn ended_error(&self) -> Error {
        Error::new(Code::TerminalEnded, format!("terminal {} has ended", self.report.header.id))
    }
}
