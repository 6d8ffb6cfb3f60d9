//! What a worker does after its terminal has ended, for as long as it has daemons to keep.
//!
//! It is still their subreaper, and still holds them to the terminal's limits. It has no socket and
//! no report any more, since a restart of the terminal takes those names. All that it says is in a
//! file of its own, which the gateway removes once the worker has exited.

use std::ffi::CString;
use std::io;
use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::{Report, Spared};
use berth_shared::paths::RuntimeDir;
use berth_shared::terminal::Daemon;
use berth_shared::{ipc, rpc};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::{KEEPER_NAME, Used, family, in_use, is_among, living, open_clients};
use crate::contain::Guard;
use crate::sys::{self, Signals};
use crate::terminal::lifecycle::Processes;
use crate::terminal::program::Program;
use crate::tree::Member;

/// How often the known clients are checked, which takes one question to the kernel.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// While none of them leaves, the whole host is surveyed again after this many times as long as the
/// last survey took. That finds new clients, and clients that have come into custody themselves.
const SURVEY_DIVISOR: u32 = 200;
const SURVEY_PAUSE: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(2)..=Duration::from_secs(20);

impl Used {
    /// The daemon as the worker of `report` tells the gateway of it.
    pub fn describe(&self, report: &Report) -> Spared {
        let daemon = Daemon {
            terminal: report.header.id.clone(),
            pid: self.process.pid,
            name: self.name.clone(),
            clients: self.clients.len() as u32,
        };
        Spared { daemon, start_time: self.process.start_time }
    }
}

/// The daemons of an ended terminal, and all that it takes to end them.
pub struct Custody {
    report: Report,
    runtime_dir: RuntimeDir,
    grace: Duration,
    used: Vec<Used>,
    /// Daemons whose last client has left, until they and what goes with them are gone.
    unused: Vec<Used>,
    /// The processes that have been told to end, and when they are killed.
    ending: Vec<Member>,
    kill_at: Option<Instant>,
    next_check: Instant,
    /// When the host is next surveyed. `None` once the worker itself has been told to end, after
    /// which nothing is spared.
    next_survey: Option<Instant>,
    file_is_current: bool,
}

impl Custody {
    /// `report` is the terminal's last, and `used` are the daemons that it names.
    pub fn new(report: Report, runtime_dir: RuntimeDir, grace: Duration, used: Vec<Used>) -> Self {
        let now = Instant::now();
        Self {
            report: Report { status: None, ..report },
            runtime_dir,
            grace,
            used,
            unused: Vec::new(),
            ending: Vec::new(),
            kill_at: None,
            next_check: now,
            next_survey: Some(now),
            file_is_current: false,
        }
    }

    /// Renames this process to [`KEEPER_NAME`], by which other workers know it, and writes the file
    /// that lists its daemons for the gateway.
    pub fn announce(&mut self) {
        let _ = CString::new(KEEPER_NAME).map(|name| rustix::thread::set_name(&name));
        self.write_file();
    }

    /// Ends each daemon when its last client leaves, and returns once no process is left.
    pub fn keep(
        mut self,
        program: &mut Program,
        guard: &mut Guard,
        signals: &Signals,
    ) -> io::Result<()> {
        loop {
            let now = Instant::now();
            while let Some(signal) = signals.take() {
                match signal {
                    Signal::TERM => {
                        self.next_survey = None;
                        self.replace_used(Vec::new());
                    }
                    Signal::USR1 => self.next_survey = self.next_survey.map(|_| now),
                    _ => continue,
                }
                self.next_check = now;
            }
            program.reap();
            if program.is_childless() {
                // The empty list tells the gateway that there is nothing to sweep.
                self.report.daemons.clear();
                self.write_file();
                return Ok(());
            }
            guard.sample(now);
            if now >= self.next_check {
                self.next_check = now + CHECK_INTERVAL;
                self.check_clients(now);
                self.end_unused(program, now);
                self.update_file();
            }
            let wake = guard.next_sample().into_iter().fold(self.next_check, Instant::min);
            let timeout =
                wake.saturating_duration_since(Instant::now()).try_into().unwrap_or_default();
            match rustix::event::poll(&mut [PollFd::new(signals, PollFlags::IN)], Some(&timeout)) {
                Ok(_) | Err(rustix::io::Errno::INTR | rustix::io::Errno::NOMEM) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Finds out which daemons are still in use. A look that fails proves nothing, and changes
    /// nothing.
    fn check_clients(&mut self, now: Instant) {
        let Some(next_survey) = self.next_survey else { return };
        let mut clients = self.used.iter().flat_map(|daemon| &daemon.clients);
        let has_left = open_clients().is_ok_and(|open| clients.any(|it| !open.contains(it)));
        if (has_left || now >= next_survey)
            && let Ok(mut used) = in_use(None)
        {
            // A daemon that a kept job starts for itself must not end with its first connection.
            let known: Vec<Member> = self.used.iter().map(|daemon| daemon.process).collect();
            used.retain(|daemon| daemon.has_outside_client || is_among(&daemon.process, &known));
            self.replace_used(used);
            let pause =
                (now.elapsed() * SURVEY_DIVISOR).clamp(*SURVEY_PAUSE.start(), *SURVEY_PAUSE.end());
            self.next_survey = Some(now + pause);
            sys::release_memory();
        }
    }

    fn replace_used(&mut self, used: Vec<Used>) {
        let earlier = std::mem::replace(&mut self.used, used);
        self.unused
            .extend(earlier.into_iter().map(|daemon| Used { clients: Vec::new(), ..daemon }));
        let used: Vec<_> = self.used.iter().map(|daemon| daemon.process).collect();
        self.unused.retain(|daemon| !is_among(&daemon.process, &used));
    }

    /// Ends each unused daemon with its family, and once none is in use, everything else too.
    fn end_unused(&mut self, program: &mut Program, now: Instant) {
        if self.used.is_empty() || !self.unused.is_empty() {
            let mut members = program.members();
            let kept = family(living(&self.used, &members), &members, None);
            let told = self.ending.iter().filter(|it| is_among(it, &members)).map(|it| it.pid);
            let unused = family(living(&self.unused, &members).chain(told), &members, None);
            self.unused.retain(|it| self.used.is_empty() || !kept.contains(&it.process.pid));
            members.retain(|it| {
                kept.is_empty() || (unused.contains(&it.pid) && !kept.contains(&it.pid))
            });
            if members.is_empty() && !self.used.is_empty() {
                self.unused.clear();
            }
            let kill_at = self.kill_at.unwrap_or(now + self.grace);
            self.kill_at = (!members.is_empty()).then_some(kill_at);
            for member in members.iter().filter(|member| !is_among(member, &self.ending)) {
                member.signal(&[Signal::HUP, Signal::TERM, Signal::CONT]);
            }
            match now >= kill_at {
                true if kept.is_empty() => program.kill(),
                true => members.iter().for_each(|member| member.signal(&[Signal::KILL])),
                false => {}
            }
            self.ending = members;
        } else {
            self.ending.clear();
            self.kill_at = None;
        }
    }

    /// Rewrites the file if the daemons have changed, or if it has vanished.
    fn update_file(&mut self) {
        let daemons = self.used.iter().chain(&self.unused);
        let daemons: Vec<_> = daemons.map(|daemon| daemon.describe(&self.report)).collect();
        if daemons != self.report.daemons || !self.file_is_current || !self.path().exists() {
            self.report.daemons = daemons;
            self.write_file();
        }
    }

    fn write_file(&mut self) {
        let text = rpc::to_json(&self.report);
        self.file_is_current = self.runtime_dir.prepare().is_ok()
            && ipc::replace_file(&self.path(), text.as_bytes()).is_ok();
    }

    fn path(&self) -> std::path::PathBuf {
        self.runtime_dir.custody_report(&self.report.header.id, self.report.header.incarnation)
    }
}
