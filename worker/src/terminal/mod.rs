//! The terminal worker: one loop around `poll` that owns a PTY, its screen and its processes.
//!
//! `lifecycle`, `viewer`, `echo`, `input`, `handover`, `status` and `schedule` are state machines,
//! given the time.
//! `driver` polls the descriptors and feeds them; `calls` and `streams` serve the gateway, each
//! within its `share` of the time. `search` runs the waits for text beside the loop, and
//! `line_search` the searches of the history.
//!
//! `sight` reads the screen and `foreground` the processes, from which `status` is worked out.
//! `send` types what it is given; `submit`, `messages` and `choose` type only into
//! what that shows.

mod calls;
mod choose;
mod conversation;
mod daemons;
mod driver;
mod echo;
mod files;
mod foreground;
mod handover;
mod input;
mod keys;
mod keystrokes;
mod lifecycle;
mod line_search;
mod long_lines;
mod memory;
mod messages;
mod output;
mod peer;
mod program;
mod ring;
mod schedule;
mod search;
mod send;
mod share;
mod sight;
mod status;
mod streams;
mod submit;
mod suspension;
mod viewer;

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use berth_screen::HistoryLimit;
use berth_shared::ids::{ClientId, MessageId};
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::ipc::terminal::{Common, Launch, Notice, PROTOCOL, Report, WorkerHeader};
use berth_shared::terminal::State;
use berth_shared::{RELEASE, ipc};
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};

use self::conversation::Conversation;
use self::daemons::Custody;
pub use self::daemons::KEEPER_NAME;
use self::files::Files;
use self::handover::Handover;
use self::input::Input;
use self::lifecycle::Lifecycle;
use self::line_search::LineSearches;
use self::messages::{Delivery, Inbox};
use self::output::Output;
use self::peer::{Peer, Role};
use self::program::{Program, Pty};
use self::schedule::Schedule;
use self::search::Searches;
use self::share::Shares;
use self::status::Monitor;
use self::submit::Submits;
use self::suspension::Suspension;
use crate::contain::Guard;
use crate::siblings;
use crate::sys::{self, Signals};

/// The longest pause between two looks at a program that waits in silence, for an agent and for any
/// other. A look reads every process of the terminal, which a thousand terminals cannot do often.
const LONGEST_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(300)];

/// Owns one terminal: its processes, its screen, its input and the gateway's connections.
///
/// Only the loop's thread touches it, and that never waits for a peer or for the program. It
/// outlives any gateway, which finds it again by its [`Files`].
struct Worker {
    report: Report,
    files: Files,
    signals: Signals,
    program: Program,
    guard: Guard,
    lifecycle: Lifecycle,
    schedule: Schedule,
    output: Output,
    input: Input,
    submits: Submits,
    status: Monitor,
    told: status::Told,
    conversation: Conversation,
    inbox: Inbox,
    delivery: Delivery,
    suspension: Suspension,
    peers: Vec<Peer>,
    /// When every peer was last polled. Under steady output, some are left out.
    all_polled_at: Instant,
    searches: Searches,
    line_searches: LineSearches,
    shares: Shares,
    /// The client whose size and colours the terminal follows.
    typist: Option<ClientId>,
    handover: Handover,
    /// The last output or input, from which idleness is counted.
    active_at: Instant,
}

/// Reads the launch from `link` and serves that terminal until it ends, then keeps any daemons that
/// others still use. If the gateway goes before it has sent the launch, nothing has started and
/// nothing is left.
pub fn run(mut link: UnixStream, Common { appearances }: Common) -> io::Result<()> {
    // SIGHUP and SIGINT are taken only so that they cannot end the worker.
    let caught =
        [Signal::CHILD, Signal::TERM, Signal::USR1, search::WAKE, Signal::HUP, Signal::INT];
    let signals = Signals::catch(&caught)?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    // While the gateway is still putting the terminal on record.
    let pty = Pty::open();
    let mut launch: Launch = ipc::read_json(&mut link)?;
    siblings::set_server(&launch.runtime_dir);
    let earlier = launch.restores.then(|| ipc::read(&mut link)).transpose()?;
    let mut earlier = earlier.and_then(|bytes| SavedScreen::decode(&bytes).ok());
    let answer = earlier.as_mut().and_then(|screen| screen.answer.take());
    let limit = HistoryLimit { lines: launch.history_lines, bytes: launch.history_bytes };
    let output = Output::new(launch.record.size, limit, earlier);

    let mut record = launch.record.clone();
    // Reports are sent often, and need not carry it.
    record.spec.agent.iter_mut().for_each(|agent| agent.prompt = None);
    let header = WorkerHeader {
        protocol: PROTOCOL,
        release: RELEASE.to_owned(),
        id: record.id.clone(),
        incarnation: record.incarnation,
        worker: record.worker.clone(),
    };
    let mut report = Report {
        header,
        record,
        program_title: None,
        profile: None,
        failure: None,
        survivors: Vec::new(),
        daemons: Vec::new(),
        status: None,
    };
    // The files come before the program, so that no program ever runs that a gateway cannot find.
    let started = Files::create(&launch.runtime_dir, &report)
        .and_then(|files| Ok((files, Program::start(&launch, pty?)?)));
    let (files, program) = match started {
        Ok(parts) => parts,
        Err(error) => {
            report.failure = Some(error);
            report.record.state = State::Ended;
            return ipc::write_json(&mut link, &Notice::Report(Box::new(report)));
        }
    };
    report.record.child = program.identity();

    let now = Instant::now();
    let clock = clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default();
    let record = &report.record;
    let longest_pause = LONGEST_PAUSES[usize::from(record.spec.agent.is_none())];
    let status = Monitor::new(
        appearances,
        record.spec.profile.as_deref(),
        launch.has_hooks,
        longest_pause,
        now,
    );
    let conversation = Conversation::new(record.session.clone(), launch.new_session.take(), answer);
    let inbox = Inbox::new(record.messages.clone());
    let resumed = record.session.as_ref().map(|_| (output.screen().cursor_line(), now));
    let mut worker = Worker {
        guard: Guard::new(program.payload.clone(), report.record.spec.limits.memory_max, now),
        report,
        files,
        signals,
        program,
        lifecycle: Lifecycle::new(launch.grace.0, now),
        schedule: Schedule::new(now, clock, std::process::id()),
        output,
        input: Input::default(),
        submits: Submits::default(),
        status,
        told: status::Told::default(),
        conversation,
        inbox,
        delivery: Delivery::new(resumed),
        suspension: Suspension::default(),
        peers: vec![Peer::new(link, Role::Watch)?],
        all_polled_at: now,
        searches: Searches::new(),
        line_searches: LineSearches::default(),
        shares: Shares::new(now),
        typist: None,
        handover: Handover::default(),
        active_at: now,
    };
    let runtime_dir = launch.runtime_dir.clone();
    let grace = launch.grace.0;
    if let Some(prompt) = launch.prompt.take() {
        // The queue is empty, so it has room.
        let _ = worker.tell(MessageId::generate(), prompt, now);
    }
    drop(launch);
    sys::release_memory();
    worker.refresh_status(now);
    worker.publish();
    worker.notify(&Notice::Printed(0));
    worker.serve()?;

    let spared = worker.program.take_spared();
    if worker.report.daemons.is_empty() {
        return Ok(());
    }
    let mut custody = Custody::new(worker.report, runtime_dir, grace, spared);
    // First, since the gateway looks for the file when its connection closes.
    custody.announce();
    drop((worker.peers, worker.files, worker.output, worker.input, worker.searches));
    sys::release_memory();
    custody.keep(&mut worker.program, &mut worker.guard, &worker.signals)
}
