//! A terminal through a relay beside the same one reached directly, and a relay of many hosts.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use berth_client::Endpoint;
use berth_loadtest::Server;
use berth_loadtest::wait::until;
use berth_shared::methods::{HostAdd, HostList, HostState};
use clap::value_parser;
use tokio::io::AsyncReadExt;
use tokio::time::sleep;

use super::latency::{ECHO, percentile, time_keys};
use crate::peers::Viewer;
use crate::peers::berth::{self, Berth, Mode};
use crate::report::{Report, Target};
use crate::simulated::SimulatedHosts;
use crate::{corpus, usage};

const FILE_BYTES: usize = 64_000_000;
/// The smaller fleet, with which the full one is compared, has a quarter of its hosts.
const SMALLER: u32 = 4;
/// Five of the relay's pings to each host, and one reading of their file.
const IDLE_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// How many times each way is timed
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    #[command(flatten)]
    fleet: Fleet,
}

#[derive(clap::Args)]
pub struct Fleet {
    /// The simulated hosts
    #[arg(default_value_t = 100, value_parser = value_parser!(u32).range(4..=1024))]
    hosts: u32,
    /// The terminals of each
    #[arg(default_value_t = 100, value_parser = value_parser!(u32).range(1..=1000))]
    terminals: u32,
}

/// Times both ways to one host by turns, and then weighs relays of two fleets.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let mut report = Report::new("relay");
    race(binary, options.rounds, &mut report).await?;

    let Fleet { hosts, terminals } = options.fleet;
    let few = hosts / SMALLER;
    let small = weigh(binary, few, terminals, &mut report).await?;
    let large = weigh(binary, hosts, terminals, &mut report).await?;
    for (name, small, large) in [("memory", small.0, large.0), ("list", small.1, large.1)] {
        let each = (large / f64::from(hosts)) / (small / f64::from(few));
        // Names get longer with their numbers, which adds a fraction of a percent.
        report.check(
            format!("The {name} for each host: {hosts} hosts / {few}"),
            each,
            Target::AtMost(1.01),
        );
    }
    Ok(report)
}

/// Prints the `hosts.toml` of a simulated fleet, and serves that until standard input ends.
pub async fn serve_fleet(&Fleet { hosts, terminals }: &Fleet) -> Result<()> {
    let fleet = SimulatedHosts::start(hosts as usize, terminals as usize).await?;
    println!("{}", fleet.file);
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}

async fn race(binary: &Path, rounds: u32, report: &mut Report) -> Result<()> {
    let ((host, token), (relay, own_token)) =
        (berth::serve(binary).await?, berth::serve(binary).await?);
    let added = HostAdd { name: "far".into(), url: host.ready().url.clone(), token: token.clone() };
    relay.client().await?.call(added).await?;
    let direct = Endpoint::Remote { url: host.ws_url(), token };
    let relayed = Endpoint::Remote { url: relay.ws_url(), token: own_token }.relayed("far");

    let text = corpus::plain(FILE_BYTES).text;
    let file = host.root().join("text");
    std::fs::write(&file, &text)?;
    let flood =
        format!("stty -echo; printf READY; read go; cat {file:?}; printf FINISHED; read stay");
    let expected = text.replace('\n', "\r\n") + "FINISHED";
    let mut output = expected.clone().into_bytes();
    let (mut echoes, mut rates) = ([vec![], vec![]], [vec![], vec![]]);
    for turn in 0..rounds as usize * 2 {
        // Direct, relayed, relayed, direct: neither always follows the other.
        let way = turn.div_ceil(2) % 2;
        let open = async |script: &str, mode| {
            let mut terminal =
                Berth::open_at([&direct, &relayed][way], &["sh", "-c", script], mode).await?;
            terminal.receive_until("READY", &mut Vec::new()).await.map(|()| terminal)
        };
        let mut terminal = open(ECHO, Mode::Ordinary).await?;
        echoes[way].push(percentile(&time_keys(&mut terminal).await?, 0.5));
        terminal.close().await?;

        let mut terminal = open(&flood, Mode::Lossless).await?;
        output.clear();
        let began = Instant::now();
        terminal.send(b"\r").await?;
        terminal.receive_until("FINISHED", &mut output).await?;
        rates[way].push(text.len() as f64 / 1e6 / began.elapsed().as_secs_f64());
        ensure!(output == expected.as_bytes(), "the bytes that came are not those sent");
        terminal.close().await?;
    }
    relay.finish().await?;
    host.finish().await?;

    let mut ratio = |name, unit, [direct, relayed]: &[Vec<f64>; 2]| {
        let direct = report.peer_figure(name, "direct", unit, direct);
        report.peer_figure(name, "relayed", unit, relayed) / direct
    };
    let (echo, rate) = (ratio("Echo p50", "ms", &echoes), ratio("Plain text", "MB/s", &rates));
    report.check("Echo p50: relayed / direct", echo, Target::AtMost(2.0));
    report.check("Plain text: relayed / direct", rate, Target::AtLeast(0.8));
    Ok(())
}

/// Returns what the hosts add to a relay's memory, and the size of its list of them, both in KiB.
async fn weigh(
    binary: &Path,
    hosts: u32,
    terminals: u32,
    report: &mut Report,
) -> Result<(f64, f64)> {
    let fleet = SimulatedHosts::start(hosts as usize, terminals as usize).await?;
    let relay = Server::builder(binary).start().await?;
    let (client, gateway) = (relay.client().await?, [relay.gateway().pid]);
    client.call(HostList::default()).await?;
    let before = usage::anonymous_kib(&gateway)?;

    let folder = relay.config_home().join("berth");
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("hosts.toml"), &fleet.file)?;
    let listed = until("every host to be listed", async || {
        let listed = client.call(HostList::default()).await.ok()?;
        let whole = listed.hosts.iter().filter(|host| {
            host.state == HostState::Ok
                && host.terminals == Some(terminals as usize)
                && !host.asking.is_empty()
        });
        (whole.count() == hosts as usize).then_some(listed)
    });
    let list = serde_json::to_string(&listed.await?)?.len() as f64 / 1024.0;
    let busy = usage::spent(&relay)?;
    sleep(IDLE_TIME).await;
    let share = (usage::spent(&relay)? - busy).as_secs_f64() / IDLE_TIME.as_secs_f64();
    let added = usage::anonymous_kib(&gateway)? - before;
    relay.finish().await?;

    report.figure(format!("The relay's added memory, {hosts} hosts"), "KiB", &[added]);
    report.figure(format!("The list, {hosts} hosts"), "KiB", &[list]);
    report.figure(
        format!("The relay's CPU at rest, {hosts} hosts"),
        "% of a core",
        &[share * 100.0],
    );
    Ok((added, list))
}
