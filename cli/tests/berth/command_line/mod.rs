//! The command line as people and scripts use it.

mod all_hosts;
pub mod attach;
mod completion;
mod configuration;
mod copy;
mod hosts;
mod names;
mod output;
pub mod proxy;
pub mod pty;
mod record;
mod scripts;
mod search;
mod slow_link;
mod tables;
mod top;

use std::process::{ExitStatus, Stdio};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::*;

/// A command that runs while the test does other things.
pub struct Background {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Background {
    pub fn start(server: &Server, args: &[&str]) -> Self {
        let mut command = Command::from(server.command());
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub async fn line(&mut self) -> Option<String> {
        patiently("a line of output", self.lines.next_line()).await.unwrap()
    }

    pub async fn object(&mut self) -> Value {
        serde_json::from_str(&self.line().await.expect("the command prints more")).unwrap()
    }

    /// Stops reading, and gives the command's status and standard error.
    pub async fn finish(self) -> (ExitStatus, String) {
        drop(self.lines);
        let output = patiently("the command to end", self.child.wait_with_output()).await.unwrap();
        (output.status, String::from_utf8(output.stderr).unwrap())
    }
}

/// Runs a command without `--json` that must succeed, and returns its standard output.
async fn plain(server: &Server, args: &[&str]) -> String {
    let printed = server.run(args, b"").await.unwrap();
    assert!(printed.status.success(), "{args:?} failed: {printed:?}");
    printed.stdout
}

/// Makes `name` a host of `server`'s commands.
pub async fn add_host(server: &Server, name: &str, url: &str, token: &str) {
    cli(server, &["host", "add", name, url, "--token", token]).await;
}
