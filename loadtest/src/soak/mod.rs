//! A chaos soak: clients use a server and check its promises, while faults strike it.
//!
//! Every client and every kind of fault is a loop with its own random numbers, and all run on one
//! thread. A seed therefore repeats what each loop does, but not how they interleave.

mod audit;
mod caller;
mod chaos;
mod deck;
mod guests;
mod heartbeat;
mod landings;
mod link;
mod program;
mod remains;
mod repository;
mod residents;
mod rounds;
mod slow_client;
mod terminals;
mod viewer;
mod worktrees;
mod world;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use self::caller::Caller;
use self::deck::Deck;
use self::link::Link;
pub use self::remains::Footprint;
use self::repository::Repository;
use self::world::World;
use crate::Server;
use crate::fault::{Kind, Sandbox};

const TERMINAL_CLIENTS: usize = 3;
const WORKTREE_CLIENTS: usize = 3;
/// Small, so that the gateway's records reach their limit early and its memory can be flat.
const RETAINED_TERMINALS: &str = "128";

/// What a soak did, if every promise held.
#[derive(Debug)]
pub struct Outcome {
    /// How often each fault struck, each check passed and each error was met.
    pub counts: BTreeMap<String, u64>,
    pub slowest_heartbeat: Duration,
    pub footprint: Footprint,
}

/// Runs for `duration`, and then until every client has done each of its jobs once and finished.
pub async fn run(
    binary: &Path,
    sandbox: &Sandbox,
    seed: u64,
    duration: Duration,
) -> Result<Outcome> {
    let state = sandbox.disk(Kind::ALL[(seed % 2) as usize])?;
    let repositories =
        [Repository::on(sandbox, Kind::Ext4).await?, Repository::on(sandbox, Kind::Fuse).await?];
    let server = Server::builder(binary)
        .state_dir(state.path().join("state"))
        .env("BERTH_TERMINAL_GRACE", "500ms")
        .env("BERTH_TERMINAL_RESERVE", "1M")
        .env("BERTH_RETENTION_COUNT", RETAINED_TERMINALS)
        .descriptor_limit(guests::DESCRIPTORS as u64)
        .start()
        .await?;
    let world = World::new(server, Link::open().await?, seed, duration).await?;
    let outcome = tokio::select! {
        outcome = soak(&world, &state, &repositories) => outcome,
        Err(error) = world.link.carry(&world.address) => Err(error),
    };
    let log = world.server.lock().await.log_tail();
    outcome
        .with_context(|| format!("{log}\n\n{}\nthe soak with --seed {seed} failed", world.diary()))
}

async fn soak(
    world: &World,
    state: &crate::fault::Disk,
    repositories: &[Repository; 2],
) -> Result<Outcome> {
    let at_rest = remains::descriptors_at_rest(world).await?;
    for repository in repositories {
        repository.add(&mut Caller::new(world)).await?;
    }
    let (terminal_jobs, worktree_jobs) =
        (Deck::new(world, terminals::JOBS), Deck::new(world, worktrees::JOBS));
    let clients =
        async {
            tokio::try_join!(
                residents::count(world),
                residents::type_on(world),
                Box::pin(slow_client::read_and_type(world)),
                Box::pin(guests::crowd_the_owner(world)),
                repository::add_and_forget(world),
                Box::pin(landings::work(world)),
                try_join_all((0..TERMINAL_CLIENTS).map(|_| terminals::work(world, &terminal_jobs))),
                try_join_all((0..WORKTREE_CLIENTS).map(|index| {
                    worktrees::work(world, &repositories[index % 2], &worktree_jobs)
                })),
            )
        };
    let busy = async { tokio::try_join!(clients, chaos::strike(world, state, repositories)) };
    let watchers = async { tokio::try_join!(heartbeat::listen(world), audit::watch(world)) };
    let memory = tokio::select! {
        done = async { tokio::try_join!(busy, remains::weigh(world)) } => done?.1,
        Err(error) = watchers => return Err(error),
    };
    for repository in repositories {
        repository.forget(&mut Caller::new(world)).await?;
    }
    let footprint = remains::check(world, at_rest, &memory).await?;
    let slowest_heartbeat = world.slowest_heartbeat.get();
    Ok(Outcome { counts: world.counts(), slowest_heartbeat, footprint })
}
