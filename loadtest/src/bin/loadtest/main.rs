//! Berth's benchmarks. Each runs the real binary, and exits with 1 if it misses a target.

mod chart;
mod corpus;
mod peers;
mod report;
mod scenarios;
mod simulated;
mod usage;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use berth_loadtest::account::{as_root, leave_root};
use berth_loadtest::fault::{self, Sandbox, Side};
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use self::report::Report;
use self::scenarios::{
    adopt, agents, client, compare, interrupt, memory, previews, relay, soak, stall, throughput,
    waits, worktrees,
};

const MISSED: u8 = 1;
const FAILED: u8 = 2;

/// Berth's benchmarks. Exits with 1 if a target is missed, and with 2 if the run fails.
#[derive(Parser)]
#[command(name = "loadtest", version)]
struct Arguments {
    #[command(subcommand)]
    scenario: Scenario,
    /// The binary to measure [default: `berth` beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    berth: Option<PathBuf>,
    /// Print one JSON object in place of the tables
    #[arg(long, global = true)]
    json: bool,
    /// Give up after this long
    #[arg(long, global = true, default_value = "15m", value_parser = span)]
    limit: Duration,
}

#[derive(Subcommand)]
enum Scenario {
    /// Run Berth, ttyd, tmux, Zellij, mosh and a bare PTY in turns, and write a table, JSON and a chart
    Compare(compare::Options),
    /// Ping many connections while a disk of the server stalls (needs root)
    Stall(stall::Options),
    /// The part of `compare` that times `cat` of large files
    Throughput(throughput::Options),
    /// Time Ctrl-C under `yes` on a slow link, beside ttyd
    Interrupt(interrupt::Options),
    /// Time the terminal client's echo, Ctrl-C and first screen, and its CPU at rest, beside tmux
    Client(client::Options),
    /// Time a flood under waits for text and a greedy guest, beside the same flood alone
    Waits(waits::Options),
    /// Measure what the statuses of many agents at rest cost
    Agents(agents::Options),
    /// Weigh an idle worker, and a terminal with a full history beside tmux
    Memory(memory::Options),
    /// Load one app through a preview and through nginx, and ping meanwhile
    Previews(previews::Options),
    /// Time a terminal through a relay beside a direct one, and weigh a relay of many hosts
    Relay(relay::Options),
    /// Print the hosts.toml of many simulated hosts, and serve them until standard input ends
    #[command(hide = true)]
    HostsServe(relay::Fleet),
    /// Time a restarted gateway's adoption of many terminals
    Adopt(adopt::Options),
    /// Time the lists of many worktrees and of a large diff beside git, and weigh conflict checks
    Worktrees(worktrees::Options),
    /// Check every promise while processes are killed, disks fail and links are cut (needs root)
    Soak(soak::Options),
    /// Run a command as the account that the scenarios use, with this checkout within its reach
    #[command(hide = true)]
    Unprivileged {
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

fn span(text: &str) -> Result<Duration> {
    let span = humantime::parse_duration(text)?;
    let allowed = Duration::from_secs(1)..=Duration::from_secs(86_400);
    ensure!(allowed.contains(&span), "it must be from 1s to 24h");
    Ok(span)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    run(&arguments).await.unwrap_or_else(|error| {
        if arguments.json {
            println!("{}", serde_json::json!({ "error": { "message": format!("{error:#}") } }));
        } else {
            eprintln!("loadtest: {error:#}");
        }
        FAILED.into()
    })
}

async fn run(arguments: &Arguments) -> Result<ExitCode> {
    berth_loadtest::process::raise_descriptor_limit()?;
    let berth = find_berth(arguments)?;
    let limit = arguments.limit;
    leave_root_for(&arguments.scenario, &berth)?;
    let report = match &arguments.scenario {
        Scenario::Unprivileged { program, args } => {
            let error = Command::new(program).args(args).exec();
            bail!("cannot run {}: {error}", program.display());
        }
        Scenario::HostsServe(fleet) => {
            return relay::serve_fleet(fleet).await.map(|()| ExitCode::SUCCESS);
        }
        Scenario::Stall(options) => match enter_sandbox(limit)? {
            Side::Outside(command) => return run_sandbox(command),
            Side::Inside(sandbox) => bounded(limit, stall::run(&berth, &sandbox, options)).await,
        },
        Scenario::Soak(options) => match enter_sandbox(limit + options.duration)? {
            Side::Outside(command) => return run_sandbox(command),
            Side::Inside(sandbox) => {
                bounded(limit + options.duration, soak::run(&berth, &sandbox, options)).await
            }
        },
        Scenario::Compare(options) => bounded(limit, compare::run(&berth, options)).await,
        Scenario::Throughput(options) => bounded(limit, throughput::run(&berth, options)).await,
        Scenario::Interrupt(options) => bounded(limit, interrupt::run(&berth, options)).await,
        Scenario::Client(options) => bounded(limit, client::run(&berth, options)).await,
        Scenario::Agents(options) => bounded(limit, agents::run(&berth, options)).await,
        Scenario::Waits(options) => bounded(limit, waits::run(&berth, options)).await,
        Scenario::Memory(options) => bounded(limit, memory::run(&berth, options)).await,
        Scenario::Previews(options) => bounded(limit, previews::run(&berth, options)).await,
        Scenario::Relay(options) => bounded(limit, relay::run(&berth, options)).await,
        Scenario::Worktrees(options) => bounded(limit, worktrees::run(&berth, options)).await,
        Scenario::Adopt(options) => bounded(limit, adopt::run(&berth, options)).await,
    }?;
    if arguments.json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        print!("{report}");
    }
    Ok(if report.met { ExitCode::SUCCESS } else { MISSED.into() })
}

fn find_berth(arguments: &Arguments) -> Result<PathBuf> {
    let beside = std::env::current_exe()?.with_file_name("berth");
    let path = arguments.berth.as_ref().unwrap_or(&beside);
    path.canonicalize().with_context(|| {
        let path = path.display();
        format!("cannot find {path}: run `cargo build --release --workspace`, or give --berth")
    })
}

/// Becomes an ordinary account, which can still reach the programs that `scenario` runs.
fn leave_root_for(scenario: &Scenario, berth: &Path) -> Result<()> {
    let mut needed = vec![berth.to_owned(), std::env::current_exe()?];
    if let Scenario::Unprivileged { program, .. } = scenario {
        needed.push(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
        needed.extend(find_on_path(program));
    } else {
        // These two have no Debian package, and so are often in a home directory.
        needed.extend(["ttyd", "zellij"].into_iter().filter_map(find_on_path));
    }
    leave_root(&needed.iter().map(PathBuf::as_path).collect::<Vec<_>>())
}

fn find_on_path(program: impl AsRef<Path>) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(&program)).find(|file| file.is_file())
}

/// Enters a sandbox whose watchdog waits 30 s longer than `limit`. So the run gives up first and
/// says why, and the watchdog ends only a run that cannot.
fn enter_sandbox(limit: Duration) -> Result<Side> {
    Sandbox::enter(std::env::args_os().skip(1), limit + Duration::from_secs(30))
}

fn run_sandbox(mut command: Command) -> Result<ExitCode> {
    if let Some(reason) = fault::unavailable() {
        bail!("cannot stall a disk here: {reason}");
    }
    let mut child = as_root(|| command.spawn())?;
    let _lifeline = child.stdin.take();
    Ok(child.wait()?.code().map_or(FAILED, |code| code as u8).into())
}

/// Drops the scenario at the limit or on a signal, which ends every process that it started.
async fn bounded(
    limit: Duration,
    scenario: impl Future<Output = Result<Report>>,
) -> Result<Report> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        report = scenario => report,
        () = tokio::time::sleep(limit) => bail!("the run took longer than {limit:?}: raise --limit"),
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        _ = hangup.recv() => bail!("hung up"),
    }
}
