//! Which processes belong to a server, and the two ways of ending them.

use std::sync::PoisonError;

use anyhow::{Context, Result};
use berth_shared::ipc::terminal::{Report, WorkerHeader};
use berth_shared::methods::ServerStop;
use berth_shared::process::Identity;

use super::Server;
use crate::process;
use crate::wait::until;

impl Server {
    /// Every living process: the gateway, the workers that have a report, all that an earlier call
    /// found, and their descendants.
    pub fn processes(&self) -> Vec<Identity> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        seen.extend(self.gateway.iter().map(|gateway| gateway.identity.clone()));
        for report in self.report_files() {
            seen.extend(serde_json::from_slice(&report).map(|header: WorkerHeader| header.worker));
            let report = serde_json::from_slice::<Report>(&report);
            seen.extend(report.ok().and_then(|report| report.record.child));
        }
        // A test may write a report of its own that names the test itself.
        seen.retain(|process| process.pid != std::process::id());
        *seen = process::trees(&seen);
        seen.clone()
    }

    /// Counts a process as this server's, such as a program that is about to lose its parent.
    pub fn track(&self, process: Identity) {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).push(process);
    }

    fn report_files(&self) -> impl Iterator<Item = Vec<u8>> {
        let entries = std::fs::read_dir(self.runtime_dir.workers()).into_iter().flatten();
        entries
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .filter_map(|path| std::fs::read(path).ok())
    }

    /// Stops the server as `berth stop --all` does, and fails if any process outlives that.
    pub async fn finish(mut self) -> Result<()> {
        if self.processes().is_empty() {
            return Ok(());
        }
        if !self.is_running() {
            self.start().await?;
        }
        let stop = self.client().await?.call(ServerStop { all: Some(true) }).await;
        stop.context("cannot stop the server")?;
        self.exited().await?;
        self.none_left().await
    }

    /// Waits until no process of this server is alive, and ends none.
    pub async fn none_left(&self) -> Result<()> {
        let gone = async || self.processes().is_empty().then_some(());
        until("the server's processes to end", gone).await.with_context(|| {
            let left: Vec<_> = self.processes().iter().map(process::describe).collect();
            format!("processes are left: {}", left.join(", "))
        })
    }

    /// Kills every process of the server at once, as a power cut does.
    pub fn kill_all(&self) -> Result<()> {
        let left = process::kill_trees(&self.processes());
        let left: Vec<_> = left.iter().map(process::describe).collect();
        anyhow::ensure!(left.is_empty(), "SIGKILL did not end {}", left.join(", "));
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.kill_all() {
            eprintln!("{error}");
        }
        if std::thread::panicking() {
            eprintln!("--- the end of the gateway's log\n{}\n---", self.log_tail());
        }
    }
}
