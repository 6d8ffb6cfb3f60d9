//! How much waits for text and a greedy guest slow a program that floods its terminal.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_client::Client;
use berth_loadtest::Server;
use berth_loadtest::wait::until;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    TerminalAttach, TerminalClose, TerminalCreate, TerminalRead, TerminalSend, TerminalWait,
    TokenCreate,
};
use berth_shared::terminal::Condition;
use berth_shared::time::Span;
use clap::value_parser;
use tokio::task::JoinSet;

use crate::peers::berth;
use crate::report::{Report, Target, millis};

/// Fills the history, and at a key times its flood, so that no call is part of the measurement.
const PROGRAM: &str = r#"stty -echo; head -n 10000 "$1"; echo >"$2.ready"; read -r _
    start=$EPOCHREALTIME; cat "$1"; echo "$start $EPOCHREALTIME" >"$2"; echo finished; exec cat"#;
/// Long enough for every reader to have reached the worker.
const SETTLE: Duration = Duration::from_millis(500);
/// No literal to look for, and more states than a regular expression's cache holds.
const COSTLY: &str = r"\b\d*[1-5]\d{40}\b\d";

#[derive(clap::Args)]
pub struct Options {
    /// How many times each flood is timed
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// The lines of a flood, of 80 bytes each
    #[arg(long, default_value_t = 500_000, value_parser = value_parser!(u32).range(10_000..=10_000_000))]
    lines: u32,
}

/// Who reads the terminal during a flood.
#[derive(Clone, Copy)]
enum Readers {
    None,
    /// The owner, with this many waits for different patterns.
    Waits(u32),
    /// A read-only token that waits for a costly pattern, and reads and attaches without pause.
    Guest,
}

const CASES: [(&str, (u32, u32), Readers); 3] = [
    ("one wait at 1000x500", (1000, 500), Readers::Waits(1)),
    ("250 waits at 120x40", (120, 40), Readers::Waits(250)),
    ("a greedy guest at 120x40", (120, 40), Readers::Guest),
];

/// Times each case in turns with the same flood alone.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (server, _) = berth::serve(binary).await?;
    let lines = (0..options.lines).map(|number| format!("{number:079}\n"));
    std::fs::write(server.home().join("flood"), lines.collect::<String>())?;
    let mut report = Report::new("waits");
    for (name, size, readers) in CASES {
        let mut alone = Vec::new();
        let mut read = Vec::new();
        for _ in 0..options.rounds {
            alone.push(time_flood(&server, size, Readers::None).await?);
            read.push(time_flood(&server, size, readers).await.context(name)?);
        }
        let alone = report.figure(format!("{name}: the flood alone"), "ms", &alone);
        let read = report.figure(format!("{name}: the flood"), "ms", &read);
        report.check(format!("{name} / alone"), read / alone, Target::AtMost(2.0));
    }
    server.finish().await?;
    Ok(report)
}

/// The milliseconds that the program took to print its flood.
async fn time_flood(server: &Server, (cols, rows): (u32, u32), readers: Readers) -> Result<f64> {
    let client = server.client().await?;
    let result = format!("{}.times", TerminalId::generate());
    let command = ["bash", "-c", PROGRAM, "bash", "flood", &result].map(str::to_owned).to_vec();
    let create = TerminalCreate {
        command: Some(command),
        cols: Some(cols),
        rows: Some(rows),
        ..Default::default()
    };
    let id = client.call(create).await?.id;
    let read_file = async |name: &str| {
        let text = || std::fs::read_to_string(server.home().join(name)).ok();
        until(name, async || text().filter(|text| text.ends_with('\n'))).await
    };
    read_file(&format!("{result}.ready")).await?;

    let mut waits = JoinSet::new();
    let mut guests = JoinSet::new();
    match readers {
        Readers::None => {}
        Readers::Waits(count) => {
            let owner = server.client().await?;
            for number in 0..count {
                waits.spawn(wait(owner.clone(), id.clone(), format!("finished|error {number}:")));
            }
        }
        Readers::Guest => {
            let token = TokenCreate { read_only: Some(true), ..Default::default() };
            let guest = server.remote(&client.call(token).await?.token).await?;
            guests.spawn(wait(guest.clone(), id.clone(), COSTLY.to_owned()));
            for _ in 0..4 {
                guests.spawn(read_for_ever(guest.clone(), id.clone()));
            }
        }
    }
    tokio::time::sleep(SETTLE).await;
    client.call(TerminalSend::text(id.clone(), "\n")).await?;
    let times = read_file(&result).await?;
    for outcome in waits.join_all().await {
        outcome.context("a wait missed the end of the flood")?;
    }
    guests.shutdown().await;
    client.call(TerminalClose { id }).await?;

    let times: Vec<f64> = times.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    ensure!(times.len() == 2 && times[1] > times[0], "the program noted {times:?}");
    Ok(millis(Duration::from_secs_f64(times[1] - times[0])))
}

async fn wait(client: Client, id: TerminalId, pattern: String) -> Result<()> {
    let wait = TerminalWait::new(id, Condition::Text(pattern));
    client.call(TerminalWait { timeout: Some(Span(Duration::from_secs(600))), ..wait }).await?;
    Ok(())
}

/// Asks for what costs the worker much and the link little. A refusal only leads to the next try.
async fn read_for_ever(guest: Client, id: TerminalId) -> Result<()> {
    loop {
        let last_line =
            TerminalRead { cursor: Some(0), lines: Some(1), ..TerminalRead::all(id.clone()) };
        let _ = guest.call(last_line).await;
        if let Ok(mut stream) = guest.attach(TerminalAttach::new(id.clone())).await {
            stream.next().await;
        }
    }
}
