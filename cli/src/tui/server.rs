//! Starts this machine's server, so that it outlives the client and its terminal.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::process::Stdio;

use berth_shared::{Code, Error, Result};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::config;
use crate::global::Global;

/// In the state directory.
const LOG_FILE: &str = "server.log";

/// The one line that `serve --json` prints.
#[derive(Deserialize)]
struct Greeting {
    error: Option<Error>,
}

/// Starts the server that `berth serve` would, and returns when it is ready. Another that has got
/// there first is as good.
pub async fn start(global: &Global) -> Result<()> {
    let state_dir = config::load(global, Vec::new())?.state_dir;
    let mut started = spawn(global, &state_dir, &[]).await;
    // On a shared machine, another account's server may have the usual port.
    if started.as_ref().is_err_and(|error| error.code == Code::AddressInUse)
        && !config::chooses_address(global)?
    {
        started = spawn(global, &state_dir, &["--listen", "127.0.0.1:0"]).await;
    }
    started.or_else(|error| if error.code == Code::AlreadyRunning { Ok(()) } else { Err(error) })
}

async fn spawn(global: &Global, state_dir: &Path, flags: &[&str]) -> Result<()> {
    let log_path = state_dir.join(LOG_FILE);
    let log = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(state_dir)
        .and_then(|()| File::options().create(true).append(true).mode(0o600).open(&log_path))
        .map_err(|cause| Error::storage(format_args!("write to {log_path:?}"), &cause))?;
    let failed =
        |cause| Error::new(Code::FailedToStart, format!("cannot start the server: {cause}"));
    let mut command = Command::new(std::env::current_exe().map_err(failed)?);
    command.args(["serve", "--json", "--detached"]).args(flags);
    let config = global.config.as_ref().map(|path| path.display().to_string());
    let inherited = [
        ("--config", &config),
        ("--state-dir", &global.state_dir),
        ("--runtime-dir", &global.runtime_dir),
    ];
    command.args(
        inherited.iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value.as_ref()?))),
    );
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    let mut server = command.spawn().map_err(failed)?;
    let mut line = String::new();
    let mut output = BufReader::new(server.stdout.take().expect("it was asked for"));
    output.read_line(&mut line).await.map_err(failed)?;
    // If the server ends before the client does, it leaves no zombie.
    tokio::spawn(async move { server.wait().await });
    match serde_json::from_str(&line) {
        Ok(Greeting { error }) => error.map_or(Ok(()), Err),
        Err(_) => Err(Error::new(Code::FailedToStart, "the server ended before it was ready")
            .hint(format!("its log is {}", log_path.display()))),
    }
}
