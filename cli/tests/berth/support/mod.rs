//! What the tests share. Everything here panics on failure, so that tests read straight through.

// Each topic uses its own part of this.
#![allow(dead_code, unused_imports)]

mod account;
mod probes;
mod pulse;
mod terminals;

use std::process::Command;
use std::sync::LazyLock;

use berth_client::Client;
pub use berth_loadtest::account::as_root;
pub use berth_loadtest::process::{is_alive, signal};
pub use berth_loadtest::wait::PATIENCE;
pub use berth_loadtest::{Builder, Server, Stderr};
use berth_shared::process::Identity;
pub use rustix::process::Signal;
use serde_json::Value;

pub use self::probes::*;
pub use self::pulse::*;
pub use self::terminals::*;

/// The path of the program under test: this build's, unless `BERTH_TEST_BINARY` names another.
pub fn binary() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        std::env::var("BERTH_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_berth").into())
    });
    &PATH
}

pub fn builder() -> Builder {
    Server::builder(binary())
}

/// A server with the default settings, and a client on its unix socket. End with [`finish`].
pub async fn start() -> (Server, Client) {
    start_with(builder()).await
}

/// Returns once the store has been read, so that lists are whole.
pub async fn start_with(builder: Builder) -> (Server, Client) {
    let server = builder.start().await.unwrap();
    let client = loaded(&server).await;
    (server, client)
}

/// Ends the gateway with `signal`, starts another, and waits until it has read the store.
pub async fn restart(server: &mut Server, signal: Signal) -> Client {
    server.restart(signal).await.unwrap();
    loaded(server).await
}

/// A client of a server that has read its store.
pub async fn loaded(server: &Server) -> Client {
    let client = server.client().await.unwrap();
    eventually("the list to load", async || {
        !client.call(berth_shared::methods::TerminalList::default()).await.unwrap().loading
    })
    .await;
    client
}

/// Another program, with the environment of the server's commands and no other.
pub fn with_env_of(server: &Server, program: &str) -> Command {
    let (berth, mut command) = (server.command(), Command::new(program));
    command.env_clear().envs(berth.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// The server's `serve` command, as the last arguments of a program that becomes it.
pub fn serve_through(server: &Server, program: &str, args: &[&str]) -> Command {
    let (serve, mut command) = (server.serve_command(), with_env_of(server, program));
    command.args(args).arg(serve.get_program()).args(serve.get_args());
    command
}

/// Stops the server with all its terminals, and checks that no process is left.
pub async fn finish(server: Server) {
    server.finish().await.unwrap();
}

/// Runs a command with `--json` that must succeed, and returns its object.
pub async fn cli(server: &Server, args: &[&str]) -> Value {
    let printed = server.cli(args).await.unwrap();
    assert!(printed.status.success(), "{args:?} failed: {printed:?}");
    printed.json().unwrap()
}

/// Runs a command with `--json` that must fail, and returns its error.
pub async fn cli_error(server: &Server, args: &[&str]) -> berth_shared::Error {
    let printed = server.cli(args).await.unwrap();
    assert!(!printed.status.success(), "{args:?} succeeded: {printed:?}");
    serde_json::from_value(printed.json().unwrap()["error"].take()).unwrap()
}

/// Polls until `condition` holds. `what` completes "waiting for ...".
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    until(what, async || condition().await.then_some(())).await;
}

/// Waits until this many terminals have a TMPDIR. On a slow disk a close returns before the removal.
pub async fn until_tmp_dirs(server: &Server, count: usize) {
    let is_left = async || crate::remains::names_in(&server.terminal_tmp_dir()).len() == count;
    eventually(&format!("{count} temporary folders"), is_left).await;
}

/// Polls until `probe` has an answer.
pub async fn until<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    berth_loadtest::wait::until(what, probe).await.unwrap()
}

/// Awaits something that must not take for ever.
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    berth_loadtest::wait::patiently(what, future).await.unwrap()
}

/// The identity of a process that is known to be alive, for [`is_alive`] and [`signal`].
pub fn identity(pid: u32) -> Identity {
    Identity::of(pid).unwrap_or_else(|cause| panic!("process {pid} is gone: {cause}"))
}
