//! What a soak must not leave behind: processes, PTYs, files, and growth in the gateway.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_shared::methods::{ServerStop, WorkspaceGet};
use berth_shared::process::{Identity, stat};
use procfs::process::Process;
use tokio::time::{sleep, sleep_until};

use super::caller::Caller;
use super::world::{POLL_INTERVAL, World};
use crate::{process, wait};

const MEMORY_SAMPLES: u32 = 100;
/// A fresh gateway's allocator takes about half of this before it settles.
const GROWTH_ALLOWED_KIB: u64 = 4096;

/// Of the gateway that lived through the last third of the run.
#[derive(Debug)]
pub struct Footprint {
    /// Anonymous memory: the medians of the second and the last quarter of that time.
    pub memory_kib: [u64; 2],
    /// Of a gateway that has done nothing, and of this one when all is closed.
    pub descriptors: [usize; 2],
}

/// The paths in a folder; none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// What each descriptor of a process is open on.
fn descriptors(process: &Identity) -> Vec<PathBuf> {
    let links = entries(Path::new(&format!("/proc/{}/fd", process.pid)));
    links.into_iter().filter_map(|link| link.read_link().ok()).collect()
}

/// How many descriptors the gateway has open: the lowest of a few counts, since it opens some files
/// for a moment.
pub async fn descriptors_at_rest(world: &World) -> Result<usize> {
    let (gateway, mut least) = (world.server.lock().await.gateway().clone(), usize::MAX);
    for _ in 0..5 {
        sleep(POLL_INTERVAL).await;
        least = least.min(descriptors(&gateway).len());
    }
    Ok(least)
}

/// Samples the last gateway's anonymous memory, in KiB, while it works.
pub async fn weigh(world: &World) -> Result<Vec<u64>> {
    let (mut samples, mut ended) = (Vec::new(), 0);
    let interval = (world.duration / 3 / MEMORY_SAMPLES).max(Duration::from_millis(10));
    sleep_until(world.last_third()).await;
    while !world.is_over()
        || world.has_met_guests.get()
        || samples.len() < MEMORY_SAMPLES as usize / 4
    {
        let server = world.server.lock().await;
        if ended != world.gateways_ended.get() {
            ended = world.gateways_ended.get();
            samples.clear();
        }
        let status = Process::new(server.gateway().pid as i32)?.status()?;
        samples.push(status.rssanon.context("the gateway is gone")? + status.vmswap.unwrap_or(0));
        drop(server);
        sleep(interval).await;
    }
    world.is_weighed.set(true);
    Ok(samples)
}

/// Checks that nothing is left and that the gateway has not grown, and stops the server. Call it
/// when every client has closed all that it made.
pub async fn check(world: &World, at_rest: usize, memory: &[u64]) -> Result<Footprint> {
    let workspace = Caller::new(world).call(WorkspaceGet {}).await?;
    let listed = workspace.terminals.len() + workspace.tabs.len();
    let listed = listed + workspace.repos.len() + workspace.worktrees.len();
    ensure!(listed == 0, "all was closed and removed, but the server lists {workspace:?}");

    let mut server = world.server.lock().await;
    let gateway = server.gateway().clone();
    none("processes are left", || {
        let mut others = everyone().into_iter().filter(|it| *it != gateway).collect::<Vec<_>>();
        for lasting in ["berth-store", "berth-template", "berth-preflight"] {
            let is_it = |it: &Identity| stat(it.pid).is_ok_and(|stat| stat.comm == lasting);
            others.iter().position(is_it).map(|place| others.remove(place));
        }
        others.iter().map(process::describe).collect()
    })
    .await?;
    none("PTYs are open", || {
        let open = everyone().into_iter().flat_map(|process| descriptors(&process));
        open.filter(|path| path.ends_with("ptmx")).collect()
    })
    .await?;
    none("files are left", || {
        let runtime = server.runtime_dir();
        let folders = [server.terminal_tmp_dir(), runtime.workers(), runtime.mirror()];
        let files = folders.iter().flat_map(|folder| entries(folder));
        let is_token = |file: &PathBuf| file.extension().is_some_and(|it| it == "token");
        files.filter(|file| !is_token(file)).collect()
    })
    .await?;
    let mut open = Vec::new();
    none(&format!("the gateway has more than the {at_rest} descriptors of a fresh one"), || {
        open = descriptors(&gateway);
        if open.len() > at_rest { open.clone() } else { Vec::new() }
    })
    .await?;

    let quarter = memory.len() / 4;
    let [early, late] = [&memory[quarter..quarter * 2], &memory[quarter * 3..]].map(median);
    ensure!(late <= early + GROWTH_ALLOWED_KIB, "the gateway grew from {early} to {late} KiB");

    server.client().await?.call(ServerStop { all: Some(true) }).await?;
    server.exited().await?;
    none("processes outlive the server", || everyone().iter().map(process::describe).collect())
        .await?;
    Ok(Footprint { memory_kib: [early, late], descriptors: [at_rest, open.len()] })
}

/// Every process of the sandbox but its watchdog and this one. All descend from the watchdog.
fn everyone() -> Vec<Identity> {
    let mut all = process::trees(Identity::of(1).ok().as_slice());
    all.retain(|process| ![1, std::process::id()].contains(&process.pid));
    all
}

/// Waits until `find` finds nothing.
async fn none<T: std::fmt::Debug>(complaint: &str, mut find: impl FnMut() -> Vec<T>) -> Result<()> {
    let cleared = wait::until("the server to clear up", async || find().is_empty().then_some(()));
    cleared.await.with_context(|| format!("{complaint}: {:?}", find()))
}

fn median(samples: &[u64]) -> u64 {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    sorted[sorted.len() / 2]
}
