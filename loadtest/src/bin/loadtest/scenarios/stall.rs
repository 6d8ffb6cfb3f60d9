//! Pings on many connections, before and while a disk of the server stalls.

use std::net::SocketAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use berth_client::Client;
use berth_loadtest::fault::{self, Disk, Kind, Sandbox};
use berth_loadtest::pulse::{Pulse, Summary};
use berth_loadtest::{Server, websocket};
use berth_shared::methods::{TerminalClose, TerminalCreate, TerminalSend, TerminalWait};
use berth_shared::stats::PlaneState;
use berth_shared::terminal::Condition;
use clap::value_parser;

use super::blocking_server::BlockingServer;
use crate::report::{Report, Target, millis};

const PING_INTERVAL: Duration = Duration::from_secs(1);
const UNREAD_MS: f64 = 1000.0;
/// Long enough to miss the targets by far.
const CONTROL_STALL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// How many sockets are pinged, each once a second
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(2..=10_000))]
    connections: u32,
    /// How long the stall lasts, and the time without one before it
    #[arg(long, default_value = "30s", value_parser = crate::span)]
    duration: Duration,
    /// The kinds of stall
    #[arg(long, value_delimiter = ',', default_values_t = Kind::ALL)]
    kind: Vec<Kind>,
    /// What is on the disk that stalls
    #[arg(long, value_enum, value_delimiter = ',', default_values_t = [Holds::State, Holds::Everything])]
    holds: Vec<Holds>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Holds {
    /// The state directory
    State,
    /// Also the home directory, the temporary files and the binary
    Everything,
}

/// A server, and the disk under it.
struct Setup {
    /// What the report calls this case.
    name: String,
    server: Server,
    disk: Disk,
    /// The binary, if it is on the disk.
    program: Option<PathBuf>,
}

/// What a user got done beside the pings.
#[derive(Default)]
struct Work {
    /// For each terminal, the time from its create to the end of its close.
    terminals: Vec<Range<Instant>>,
    failures: u32,
    stalled_probes: u32,
}

struct Outcome {
    calm: Summary,
    stalled: Summary,
    dropped: usize,
    calm_span: Range<Instant>,
    stalled_span: Range<Instant>,
}

impl Outcome {
    fn allowed_p99(&self) -> f64 {
        let calm = millis(self.calm.p99);
        f64::max(2.0 * calm, calm + 2.0)
    }
}

/// Measures Berth under each chosen stall, and then a blocking server, which has to miss the
/// targets.
pub async fn run(binary: &Path, sandbox: &Sandbox, options: &Options) -> Result<Report> {
    let mut report = Report::new("stall");
    let cases =
        options.holds.iter().flat_map(|holds| options.kind.iter().map(|kind| (*holds, *kind)));
    for (holds, kind) in cases {
        let Setup { name: case, server, disk, program } =
            set_up(binary, sandbox, kind, holds).await?;
        let token = server.token().await?;
        let mut work = Work::default();
        let ours = tokio::select! {
            outcome = measure(server.address(), &token, &disk, program.as_deref(), options.connections, options.duration) => outcome?,
            Err(error) = keep_busy(&server, &mut work) => return Err(error),
        };
        server.finish().await?;

        let control = BlockingServer::start(disk.path().join("control"))?;
        let duration = options.duration.min(CONTROL_STALL);
        let control =
            measure(control.address, "none", &disk, None, options.connections, duration).await?;

        for (phase, summary) in [("calm", &ours.calm), ("stalled", &ours.stalled)] {
            let Summary { pings, p50, p99, slowest, .. } = *summary;
            report.figure(format!("{case}, {phase}: pings"), "", &[pings as f64]);
            for (name, took) in [("p50", p50), ("p99", p99), ("slowest", slowest)] {
                report.figure(format!("{case}, {phase}: ping {name}"), "ms", &[millis(took)]);
            }
        }
        let mut check =
            |name, value, target| report.check(format!("{case}: {name}"), value, target);
        let (p99, unread) = (millis(ours.stalled.p99), millis(ours.stalled.longest_unread));
        check("connections dropped", ours.dropped as f64, Target::AtMost(0.0));
        check("ping p99, ms", p99, Target::AtMost(ours.allowed_p99()));
        check("longest unread Recv-Q, ms", unread, Target::Below(UNREAD_MS));
        let [calm, stalled] = [&ours.calm_span, &ours.stalled_span].map(|it| work.terminals_in(it));
        check("terminals used in the stall", stalled, Target::AtLeast(f64::max(calm / 2.0, 1.0)));
        check("terminals that failed", work.failures.into(), Target::AtMost(0.0));
        check(
            "probes that saw the store stalled",
            work.stalled_probes.into(),
            Target::AtLeast(1.0),
        );
        let (p99, unread) = (millis(control.stalled.p99), millis(control.stalled.longest_unread));
        check("control's ping p99, ms", p99, Target::AtLeast(control.allowed_p99()));
        check("control's unread Recv-Q, ms", unread, Target::AtLeast(UNREAD_MS));
    }
    Ok(report)
}

async fn set_up(binary: &Path, sandbox: &Sandbox, kind: Kind, holds: Holds) -> Result<Setup> {
    let (name, disk, program) = match holds {
        Holds::State => (format!("state on {kind}"), sandbox.disk(kind)?, None),
        Holds::Everything => {
            let (disk, program) = sandbox.disk_with_program(kind, binary)?;
            (format!("all on {kind}"), disk, Some(program))
        }
    };
    let mut builder = Server::builder(program.as_deref().unwrap_or(binary));
    if let Holds::Everything = holds {
        for variable in ["HOME", "XDG_CONFIG_HOME", "TMPDIR", "BERTH_TERMINAL_TMP_DIR"] {
            let folder = disk.path().join(variable.to_lowercase());
            std::fs::create_dir(&folder)?;
            builder = builder.env(variable, folder);
        }
    }
    let server = builder.state_dir(disk.path().join("state")).start().await?;
    Ok(Setup { name, server, disk, program })
}

/// Pings for `duration`, and as long again in a stall. `program` is evicted just before that.
async fn measure(
    address: SocketAddr,
    token: &str,
    disk: &Disk,
    program: Option<&Path>,
    connections: u32,
    duration: Duration,
) -> Result<Outcome> {
    let bearer = format!("Bearer {token}");
    let mut sockets = Vec::new();
    for _ in 0..connections {
        sockets.push(websocket::open(address, "/ws", &[("Authorization", &bearer)]).await?);
    }
    let pulse = Pulse::start(address, sockets, PING_INTERVAL);
    let calm_from = Instant::now();
    tokio::time::sleep(duration).await;
    // Freezing flushes the disk on this thread, so pings around that moment belong to neither time.
    let calm_span = calm_from..Instant::now();
    program.map(fault::evict).transpose()?;
    let stall = disk.stall()?;
    let stalled_from = Instant::now();
    tokio::time::sleep(duration).await;
    let stalled_span = stalled_from..Instant::now();
    drop(stall);
    let trace = pulse.stop().await?;
    let (calm, stalled) = (trace.during(..calm_span.end), trace.during(stalled_from..));
    Ok(Outcome { calm, stalled, dropped: trace.dropped, calm_span, stalled_span })
}

/// Uses a terminal every second, which also gives the store something to write. It returns only if
/// the server fails.
async fn keep_busy(server: &Server, work: &mut Work) -> Result<()> {
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    loop {
        seconds.tick().await;
        let began = Instant::now();
        match async { use_terminal(&server.client().await?).await }.await {
            Ok(()) => work.terminals.push(began..Instant::now()),
            Err(error) => {
                eprintln!("a terminal failed: {error}");
                work.failures += 1;
            }
        }
        let (_, readiness) = server.readiness().await?;
        work.stalled_probes += u32::from(readiness.planes.store.state == PlaneState::Stalled);
    }
}

/// Creates a terminal, types a line, waits for the program's copy of it, and closes the terminal.
async fn use_terminal(client: &Client) -> berth_shared::Result<()> {
    let create = TerminalCreate {
        command: Some(vec!["cat".to_owned()]),
        cwd: Some("/".to_owned()),
        ..Default::default()
    };
    let id = client.call(create).await?.id;
    client.call(TerminalSend::text(id.clone(), "typed\r")).await?;
    client.call(TerminalWait::new(id.clone(), Condition::Text(r"typed\ntyped".to_owned()))).await?;
    client.call(TerminalClose { id }).await.map(drop)
}

impl Work {
    /// How many terminals were both created and closed within `span`.
    fn terminals_in(&self, span: &Range<Instant>) -> f64 {
        let is_within =
            |life: &&Range<Instant>| span.contains(&life.start) && span.contains(&life.end);
        self.terminals.iter().filter(is_within).count() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_server_that_blocks_on_the_disk_misses_the_targets() {
        berth_loadtest::fault::isolated(async |sandbox| {
            for kind in Kind::ALL {
                let disk = sandbox.disk(kind).unwrap();
                let control = BlockingServer::start(disk.path().join("control")).unwrap();
                let measuring =
                    measure(control.address, "none", &disk, None, 10, Duration::from_secs(3));
                let Outcome { calm, stalled, dropped, .. } = measuring.await.unwrap();
                assert_eq!(dropped, 0);
                assert!(calm.pings > 0);
                assert!(stalled.p99 > PING_INTERVAL, "{kind}: {stalled:?}");
                assert!(millis(stalled.longest_unread) >= UNREAD_MS, "{kind}: {stalled:?}");
            }
        })
        .await;
    }
}
