//! Tells a terminal's user, on its screen and in its record, of kills for memory.

use std::time::Instant;

use berth_shared::resources::OutOfMemory;
use berth_shared::terminal::Cause;
use berth_shared::time::Timestamp;

use super::Worker;
use super::lifecycle::Status;
use crate::contain::Kill;

impl Worker {
    /// Takes a memory sample if one is due, reports any kill, and says when the next sample is.
    pub(super) fn guard_memory(&mut self, now: Instant) -> Option<Instant> {
        let kill = self.guard.sample(now);
        self.report_kill(kill, now);
        self.guard.next_sample()
    }

    /// Reports the kills that the kernel has made for memory since the last look.
    pub(super) fn read_memory_events(&mut self, now: Instant) {
        let kill = self.guard.read_events(now);
        self.report_kill(kill, now);
    }

    /// Ends the terminal as out of memory if a kill for memory explains `status`. Call it before
    /// the lifecycle hears of the exit, since the first cause stands.
    pub(super) fn blame_memory(&mut self, status: &Status, now: Instant) {
        // A shell that ran the victim as its last command passes the signal on as a code.
        let killed = match status {
            Status::Signal(signal) => signal == "SIGKILL",
            Status::Code(code) => *code == 128 + libc::SIGKILL,
        };
        self.read_memory_events(now);
        if killed {
            let kill = self.guard.read_oomd_mark(now);
            self.report_kill(kill, now);
            if self.guard.killed_lately(now) {
                self.lifecycle.end(Cause::OutOfMemory);
            }
        }
    }

    /// Prints a line about `kill` on the terminal, adds it to the record, and publishes that.
    pub(super) fn report_kill(&mut self, kill: Option<Kill>, now: Instant) {
        let Some(Kill { count, shortage, message }) = kill else { return };
        // CAN ends any sequence that the program was cut off in.
        let line = format!("\x18\r\nberth: out of memory: {message}\r\n");
        self.take_output(line.as_bytes(), &mut Vec::new(), now);
        let earlier = self.report.record.out_of_memory.take().map_or(0, |earlier| earlier.kills);
        self.report.record.out_of_memory =
            Some(OutOfMemory { kills: earlier + count, at: Timestamp::now(), shortage, message });
        self.publish();
    }
}
