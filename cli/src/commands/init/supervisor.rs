//! When `berth init` starts a gateway again, when it gives up, and the order in which it stops.

use std::io;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::children::Children;
use super::gateway::{Gateway, Launch, Report};
use crate::output;

/// The pause before a restart: short enough that clients barely notice one crash.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The pause doubles up to this. A gateway that has run for as long starts the count afresh.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// For each of three steps of a stop: a gateway's start, its saving of the screens, which it gives
/// 3 s, and its death if it has to be killed.
const GATEWAY_TIMEOUT: Duration = Duration::from_secs(5);
/// For the terminals' programs to end, which they get 5 s for by default. With the gateway's three
/// steps, a stop stays within the 30 s that Kubernetes allows by default.
const TERMINALS_TIMEOUT: Duration = Duration::from_secs(12);
/// The status of a `berth serve` that has printed an error, such as a bad setting or a port in
/// use. A panic has another, and a crash has none.
const REFUSED: i32 = 1;

/// Runs one gateway at a time, and collects every other child.
pub struct Supervisor {
    launch: Launch,
    children: Children,
    /// `None` between two runs.
    gateway: Option<Gateway>,
}

/// What has become of the gateway.
enum Event {
    Ready,
    Exited(ExitStatus),
}

impl Supervisor {
    /// Makes this process the parent of all orphans below it. It starts nothing yet.
    pub fn new(launch: Launch) -> io::Result<Self> {
        Ok(Self { launch, children: Children::adopt_orphans()?, gateway: None })
    }

    /// Returns the status to exit with: success after SIGTERM or SIGINT, and else failure.
    pub async fn run(mut self) -> io::Result<ExitCode> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            () = self.keep_serving() => {
                log("giving up: the server cannot start, and there is no terminal to keep");
                return Ok(ExitCode::FAILURE);
            }
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        self.save_terminals().await;
        self.end_terminals().await;
        Ok(ExitCode::SUCCESS)
    }

    /// Starts one gateway after another. It returns if one cannot start, unless that would end a
    /// terminal: then it keeps trying, since someone may yet correct the configuration file.
    async fn keep_serving(&mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let was_refused = !self.start_gateway() || {
                let status = self.gateway_exit().await;
                log(&format!("the server has ended ({status})"));
                status.code() == Some(REFUSED)
            };
            if started.elapsed() >= LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            // With no gateway, this only collects children, such as the last one's store worker.
            let _ = timeout(pause, self.next_event()).await;
            if was_refused && self.children.is_empty() {
                return;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Has a gateway stop in good order, which writes every screen and agent's session to the
    /// store. The runtime directory, where workers keep them, does not outlast a pod.
    async fn save_terminals(&mut self) {
        if self.gateway.is_none() && (self.children.is_empty() || !self.start_gateway()) {
            return;
        }
        self.signal_gateway(Signal::CONT);
        if self.gateway.as_ref().is_some_and(|gateway| !gateway.is_ready) {
            let _ = timeout(GATEWAY_TIMEOUT, self.next_event()).await;
        }
        self.signal_gateway(Signal::TERM);
        if self.gateway.is_some() && timeout(GATEWAY_TIMEOUT, self.gateway_exit()).await.is_err() {
            log("the server does not stop; killing it");
            self.signal_gateway(Signal::KILL);
            // Its workers become children of this process only once it has gone.
            let _ = timeout(GATEWAY_TIMEOUT, self.gateway_exit()).await;
        }
    }

    /// Gives programs the time to save their files and remove their locks. When PID 1 exits, the
    /// kernel kills whatever is left.
    async fn end_terminals(&mut self) {
        self.children.terminate();
        let all_gone = async {
            while !self.children.is_empty() {
                self.children.next_exit().await;
            }
        };
        if timeout(TERMINALS_TIMEOUT, all_gone).await.is_err() {
            log("some programs have not ended in time");
        }
    }

    /// Says whether there is a gateway now.
    fn start_gateway(&mut self) -> bool {
        match Gateway::start(&self.launch) {
            Ok(gateway) => self.gateway = Some(gateway),
            Err(cause) => log(&format!("cannot run {:?}: {cause}", self.launch.program)),
        }
        self.gateway.is_some()
    }

    fn signal_gateway(&self, signal: Signal) {
        self.gateway.iter().for_each(|gateway| gateway.signal(signal));
    }

    async fn gateway_exit(&mut self) -> ExitStatus {
        loop {
            if let Event::Exited(status) = self.next_event().await {
                return status;
            }
        }
    }

    /// Waits for the gateway to be ready or to exit. Meanwhile it collects the other children, and
    /// kills a gateway that has gone silent.
    async fn next_event(&mut self) -> Event {
        loop {
            let Some(gateway) = &mut self.gateway else {
                self.children.next_exit().await;
                continue;
            };
            tokio::select! {
                (pid, status) = self.children.next_exit() => if pid == gateway.pid {
                    self.gateway = None;
                    return Event::Exited(status);
                },
                report = gateway.next_report() => match report {
                    Report::Ready => return Event::Ready,
                    Report::Silent => {
                        gateway.signal(Signal::KILL);
                        log(&format!("killed the server: silent for {:?}", self.launch.watchdog));
                    }
                },
            }
        }
    }
}

/// Writes a line to standard error, or drops it if that is a full pipe: a restart must not wait for
/// whoever reads the log.
fn log(text: &str) {
    let stderr = io::stderr();
    let mut fds = [PollFd::new(&stderr, PollFlags::OUT)];
    if rustix::event::poll(&mut fds, Some(&Timespec::default())) == Ok(1) {
        output::note(&format!("berth init: {text}"));
    }
}
