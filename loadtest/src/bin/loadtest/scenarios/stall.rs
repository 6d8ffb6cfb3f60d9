//! Pings on many connections, before and while the state directory stalls.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use berth_loadtest::fault::{Disk, Kind, Sandbox};
use berth_loadtest::pulse::{Pulse, Summary};
use berth_loadtest::{Server, websocket};
use berth_shared::methods::TerminalClose;
use berth_shared::stats::PlaneState;
use clap::value_parser;

use super::blocking_server::BlockingServer;
use crate::peers::berth;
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
}

struct Outcome {
    calm: Summary,
    stalled: Summary,
    dropped: usize,
}

impl Outcome {
    fn allowed_p99(&self) -> f64 {
        let calm = millis(self.calm.p99);
        f64::max(2.0 * calm, calm + 2.0)
    }
}

pub async fn run(binary: &Path, sandbox: &Sandbox, options: &Options) -> Result<Report> {
    let mut report = Report::new("stall");
    for &kind in &options.kind {
        let disk = sandbox.disk(kind)?;
        let server = Server::builder(binary).state_dir(disk.path().join("state")).start().await?;
        let token = server.token().await?;
        let mut stalled_probes = 0;
        let ours = tokio::select! {
            outcome = measure(server.address(), &token, &disk, options.connections, options.duration) => outcome?,
            Err(error) = keep_busy(&server, &mut stalled_probes) => return Err(error),
        };
        server.finish().await?;

        let control = BlockingServer::start(disk.path().join("control"))?;
        let duration = options.duration.min(CONTROL_STALL);
        let control =
            measure(control.address, "none", &disk, options.connections, duration).await?;

        for (phase, summary) in [("calm", &ours.calm), ("stalled", &ours.stalled)] {
            let Summary { pings, p50, p99, slowest, .. } = *summary;
            report.figure(format!("{kind}, {phase}: pings"), "", &[pings as f64]);
            for (name, took) in [("p50", p50), ("p99", p99), ("slowest", slowest)] {
                report.figure(format!("{kind}, {phase}: ping {name}"), "ms", &[millis(took)]);
            }
        }
        let mut check =
            |name, value, target| report.check(format!("{kind}: {name}"), value, target);
        let (p99, unread) = (millis(ours.stalled.p99), millis(ours.stalled.longest_unread));
        check("connections dropped", ours.dropped as f64, Target::AtMost(0.0));
        check("ping p99, ms", p99, Target::AtMost(ours.allowed_p99()));
        check("longest unread Recv-Q, ms", unread, Target::Below(UNREAD_MS));
        check("probes that saw the store stalled", stalled_probes.into(), Target::AtLeast(1.0));
        let (p99, unread) = (millis(control.stalled.p99), millis(control.stalled.longest_unread));
        check("control's ping p99, ms", p99, Target::AtLeast(control.allowed_p99()));
        check("control's unread Recv-Q, ms", unread, Target::AtLeast(UNREAD_MS));
    }
    Ok(report)
}

async fn measure(
    address: SocketAddr,
    token: &str,
    disk: &Disk,
    connections: u32,
    duration: Duration,
) -> Result<Outcome> {
    let bearer = format!("Bearer {token}");
    let mut sockets = Vec::new();
    for _ in 0..connections {
        sockets.push(websocket::open(address, "/ws", &[("Authorization", &bearer)]).await?);
    }
    let pulse = Pulse::start(address, sockets, PING_INTERVAL);
    tokio::time::sleep(duration).await;
    // Freezing flushes the disk on this thread, so pings around that moment belong to neither time.
    let calm_until = Instant::now();
    let stall = disk.stall()?;
    let stalled_from = Instant::now();
    tokio::time::sleep(duration).await;
    drop(stall);
    let trace = pulse.stop().await?;
    let (calm, stalled) = (trace.during(..calm_until), trace.during(stalled_from..));
    Ok(Outcome { calm, stalled, dropped: trace.dropped })
}

/// Gives the store something to write every second. It returns only if the server fails.
async fn keep_busy(server: &Server, stalled_probes: &mut u32) -> Result<()> {
    let client = server.client().await?;
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    loop {
        seconds.tick().await;
        let terminal = berth::create(&client, &["cat"]).await?;
        client.call(TerminalClose { id: terminal.id }).await?;
        let (_, readiness) = server.readiness().await?;
        *stalled_probes += u32::from(readiness.planes.store.state == PlaneState::Stalled);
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
                let measuring = measure(control.address, "none", &disk, 10, Duration::from_secs(3));
                let Outcome { calm, stalled, dropped } = measuring.await.unwrap();
                assert_eq!(dropped, 0);
                assert!(calm.pings > 0);
                assert!(stalled.p99 > PING_INTERVAL, "{kind}: {stalled:?}");
                assert!(millis(stalled.longest_unread) >= UNREAD_MS, "{kind}: {stalled:?}");
            }
        })
        .await;
    }
}
