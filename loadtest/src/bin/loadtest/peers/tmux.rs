//! A tmux server with a socket and a configuration of its own.

use anyhow::{Result, ensure};
use berth_loadtest::wait::until;
use berth_shared::terminal::Size;
use tempfile::TempDir;

use super::pty::Pty;
use super::{ProcessTree, plain};

/// The history of a Berth terminal, and the whole screen for the program.
const CONFIGURATION: &str = "set -g history-limit 10000\nset -g status off\n";

/// A running tmux server, which is killed when this is dropped.
pub struct Tmux {
    process: ProcessTree,
    socket: String,
    _home: TempDir,
}

impl Tmux {
    /// Starts the server, and waits until it answers.
    pub async fn serve() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let (socket, configuration) = (home.path().join("socket"), home.path().join("tmux.conf"));
        std::fs::write(&configuration, CONFIGURATION)?;
        // -D keeps the server in the foreground, and so a child of ours.
        let mut tmux = plain("tmux");
        tmux.arg("-D").arg("-S").arg(&socket).arg("-f").arg(&configuration);
        let process = ProcessTree::spawn(tmux.stdout(std::process::Stdio::null()))?;
        let tmux = Self { process, socket: socket.display().to_string(), _home: home };
        until("tmux to listen", async || tmux.run(&["show-options", "-g"]).ok()).await?;
        Ok(tmux)
    }

    /// The server's process.
    pub fn pid(&self) -> u32 {
        self.process.identity.pid
    }

    /// Starts a session that no client is attached to.
    pub fn create(&self, session: &str, command: &[&str]) -> Result<()> {
        let [cols, rows] = [Size::DEFAULT.cols, Size::DEFAULT.rows].map(|n| n.to_string());
        let new = ["new-session", "-d", "-s", session, "-x", &cols, "-y", &rows];
        self.run(&[&new, command].concat()).map(drop)
    }

    /// Starts a session with tmux's own client attached, on a bare PTY.
    pub fn open(&self, session: &str, command: &[&str]) -> Result<Pty> {
        let new = ["tmux", "-N", "-S", &self.socket, "new-session", "-s", session];
        Pty::open(&[&new, command].concat())
    }

    /// Kills one session, and leaves the server running.
    pub fn close(&self, session: &str) -> Result<()> {
        self.run(&["kill-session", "-t", session]).map(drop)
    }

    /// The history and the screen.
    pub fn read(&self, session: &str) -> Result<String> {
        self.run(&["capture-pane", "-p", "-S", "-", "-t", session])
    }

    /// The visible rows of a session, without its history.
    pub fn screen(&self, session: &str) -> Result<String> {
        self.run(&["capture-pane", "-p", "-t", session])
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        // -N: a command never starts a second server, which nothing would end.
        let output = plain("tmux").args(["-N", "-S", &self.socket]).args(args).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "tmux {} failed: {complaint}", args[0]);
        Ok(String::from_utf8(output.stdout)?)
    }
}
