//! A private server: the real binary, with directories of its own, that leaves nothing behind.

mod builder;
mod census;
mod reach;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use berth_shared::paths::RuntimeDir;
use berth_shared::process::Identity;
use rustix::process::Signal;
use serde::Deserialize;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpSocket;
use tokio::process::{Child, ChildStdout};

pub use self::builder::{Builder, Stderr};
pub use self::reach::Printed;
use crate::wait::patiently;
use crate::{process, sys};

/// Owns a server's temporary directories, and one gateway at a time. Dropping it kills every
/// process of the server. [`Server::finish`] checks that none needs it.
pub struct Server {
    binary: PathBuf,
    env: BTreeMap<OsString, OsString>,
    args: Vec<OsString>,
    stderr: Stderr,
    /// The hard limit that a gateway starts with.
    descriptors: u64,
    state_dir: PathBuf,
    runtime_dir: RuntimeDir,
    gateway: Option<Gateway>,
    /// From the latest start, and kept after a kill so that the next one has the same port.
    ready: Option<(Ready, SocketAddr)>,
    /// Bound and not listening: the next gateway can have the port, and no other server is given it.
    kept_port: Option<TcpSocket>,
    /// The processes found so far: one that has lost its parent and its report is known only here.
    seen: Mutex<Vec<Identity>>,
    root: TempDir,
    _shm: TempDir,
}

struct Gateway {
    child: Child,
    identity: Identity,
    stdout: BufReader<ChildStdout>,
}

/// The line that `berth serve --json` prints.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ready {
    pub url: String,
    pub login_url: String,
    pub pid: u32,
}

impl Server {
    /// Begins the settings of a server that runs `binary`.
    pub fn builder(binary: impl Into<PathBuf>) -> Builder {
        Builder::new(binary.into())
    }

    /// The binary with this server's environment, and no arguments yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.env_clear().envs(&self.env).current_dir(self.root()).stdin(Stdio::null());
        command
    }

    /// What [`Server::start`] runs: on any port at first, and on the same one afterwards.
    pub fn serve_command(&self) -> Command {
        let any = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let listen = self.ready.as_ref().map_or(any, |(_, address)| *address);
        let mut command = self.command();
        command.args(["serve", "--listen", &listen.to_string(), "--json"]).args(&self.args);
        command
    }

    /// Changes a variable for later starts and commands.
    pub fn set_env(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    /// Starts a gateway and waits for its line. An error holds what it printed instead.
    pub async fn start(&mut self) -> Result<()> {
        self.start_with(self.serve_command()).await
    }

    /// Starts an altered [`Server::serve_command`], whose process must become the gateway. It gets
    /// the limits of a stock login, unless it lowers them further itself.
    pub async fn start_with(&mut self, mut command: Command) -> Result<()> {
        ensure!(!self.is_running(), "the gateway is already running");
        let log = || std::fs::File::options().create(true).append(true).open(self.log_path());
        command.stdout(Stdio::piped()).stderr(match self.stderr {
            Stderr::File => log()?.into(),
            Stderr::Unread => Stdio::piped(),
            Stderr::Discarded => Stdio::null(),
        });
        sys::start_with_stock_limits(&mut command, self.descriptors);
        let spawned = tokio::process::Command::from(command).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", self.binary.display()))?;
        let identity = Identity::of(child.id().context("the gateway has no pid")?)?;
        let stdout = BufReader::new(child.stdout.take().context("no stdout")?);
        self.gateway = Some(Gateway { child, identity, stdout });
        let line = self.next_line().await?;
        let Ok(ready) = serde_json::from_str::<Ready>(&line) else {
            let status = self.exited().await?;
            bail!("the gateway did not start ({status}): {line}\n{}", self.log());
        };
        let address = ready.url.split('/').nth(2).and_then(|authority| authority.parse().ok());
        let address = address.with_context(|| format!("{} holds no address", ready.url))?;
        self.ready = Some((ready, address));
        Ok(())
    }

    /// What the gateway prints next. Empty if it exits first.
    pub async fn next_line(&mut self) -> Result<String> {
        let gateway = self.gateway.as_mut().context("no gateway was started")?;
        let mut line = String::new();
        patiently("a line from the gateway", gateway.stdout.read_line(&mut line)).await??;
        Ok(line)
    }

    /// Whether the latest gateway is alive. Its workers do not count.
    pub fn is_running(&self) -> bool {
        self.gateway.as_ref().is_some_and(|gateway| process::is_alive(&gateway.identity))
    }

    /// Signals the gateway alone.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        // Once the gateway is gone, its children can no longer be found through it.
        self.processes();
        ensure!(process::signal(self.gateway(), signal), "the gateway is not running");
        Ok(())
    }

    /// Waits for the gateway to exit.
    pub async fn exited(&mut self) -> Result<ExitStatus> {
        let gateway = self.gateway.as_mut().context("no gateway was started")?;
        let status = patiently("the gateway to exit", gateway.child.wait()).await??;
        if let Some((_, address)) = &self.ready {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true)?;
            self.kept_port = socket.bind(*address).is_ok().then_some(socket);
        }
        Ok(status)
    }

    /// Signals the gateway and waits for it to exit.
    pub async fn kill(&mut self, signal: Signal) -> Result<ExitStatus> {
        self.signal(signal)?;
        self.exited().await
    }

    /// Ends the gateway with `signal`, and starts another on the same port.
    pub async fn restart(&mut self, signal: Signal) -> Result<()> {
        self.kill(signal).await?;
        self.start().await
    }

    /// The latest gateway. Panics if none was started, as do `ready` and `address`.
    pub fn gateway(&self) -> &Identity {
        &self.gateway.as_ref().expect("a gateway was started").identity
    }

    /// The line that the latest gateway printed when it was ready.
    pub fn ready(&self) -> &Ready {
        &self.ready.as_ref().expect("a gateway was started").0
    }

    /// The TCP address of the latest gateway, which stays known after it has exited.
    pub fn address(&self) -> SocketAddr {
        self.ready.as_ref().expect("a gateway was started").1
    }

    /// A directory for the caller's own files too.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The server's private `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// The server's `XDG_CONFIG_HOME`.
    pub fn config_home(&self) -> PathBuf {
        self.root().join("config")
    }

    /// Where the terminals' private TMPDIRs are made.
    pub fn terminal_tmp_dir(&self) -> PathBuf {
        self.root().join("tmp")
    }

    /// The server's state directory, which may be on a disk that stalls.
    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// The server's private runtime directory, in `/dev/shm`.
    pub fn runtime_dir(&self) -> &RuntimeDir {
        &self.runtime_dir
    }

    /// The standard error of all its gateways so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    /// As much of the log as a failure shows.
    pub fn log_tail(&self) -> String {
        const LINES: usize = 40;
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LINES)..].join("\n")
    }

    fn log_path(&self) -> PathBuf {
        self.root().join("gateway.log")
    }
}
