//! Berth and its peers, each as a terminal that one client types into and reads.

pub mod arena;
pub mod berth;
pub mod mosh;
pub mod pty;
pub mod tmux;
pub mod ttyd;
pub mod window;
mod zellij;

use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use berth_loadtest::process;
use berth_shared::process::Identity;

/// When each answer to a ping came, in order.
pub type Pongs = std::sync::Arc<std::sync::Mutex<Vec<std::time::Instant>>>;

/// A client that is attached to one terminal.
pub trait Viewer {
    async fn send(&mut self, input: &[u8]) -> Result<()>;

    /// Appends the next output that the client could show.
    async fn receive(&mut self, output: &mut Vec<u8>) -> Result<()>;

    /// Appends output until `marker` has come.
    async fn receive_until(&mut self, marker: &str, output: &mut Vec<u8>) -> Result<()> {
        // Several times the largest run, for a peer that redraws.
        const MOST_BYTES: usize = 2 << 30;
        let finder = memchr::memmem::Finder::new(marker);
        loop {
            let from = output.len().saturating_sub(marker.len());
            self.receive(output).await.with_context(|| format!("no {marker:?} came"))?;
            if finder.find(&output[from..]).is_some() {
                return Ok(());
            }
            ensure!(output.len() < MOST_BYTES, "no {marker:?} came in {MOST_BYTES} bytes");
        }
    }
}

/// A peer's process, killed with all its descendants when this is dropped.
struct ProcessTree {
    child: Child,
    identity: Identity,
}

impl ProcessTree {
    fn spawn(command: &mut Command) -> Result<Self> {
        let program = command.get_program().to_owned();
        let child =
            command.spawn().with_context(|| format!("cannot run {program:?}: install it"))?;
        Ok(Self { identity: Identity::of(child.id())?, child })
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        process::kill_trees(std::slice::from_ref(&self.identity));
        let _ = self.child.try_wait();
    }
}

/// A command that sees none of the user's settings, and no tmux that this program runs in.
fn plain(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.envs([("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("HISTFILE", "/dev/null")]);
    command.stdin(std::process::Stdio::null());
    command
}
