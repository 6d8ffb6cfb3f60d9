//! The faults. Each kind has a loop of its own, so they overlap.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use berth_shared::process::{Identity, stat};
use fastrand::Rng;
use futures_util::future::try_join_all;
use rustix::process::Signal;
use tokio::time::{Instant, sleep, timeout};

use super::deck::Deck;
use super::repository::Repository;
use super::world::{POLL_INTERVAL, World};
use crate::fault::{Disk, Kind};
use crate::process;

/// A fault lasts until this many heartbeats were answered. So a heartbeat that waits for the fault
/// to end is never answered, and fails the soak.
const HEARTBEATS_PER_FAULT: u64 = 2;
const BRIEF_MILLIS: Range<u64> = 300..3_000;
/// Longer than the deadline of a call, and of a read of a repository.
const LONG_MILLIS: Range<u64> = 11_000..14_000;
/// A shorter run would spend itself on one long fault.
const LONG_FAULTS_FROM: Duration = Duration::from_secs(60);

const STORE: &str = "berth-store";
const DISK: &str = "berth-disk";
const PREFLIGHT: &str = "berth-preflight";
const TEMPLATE: &str = "berth-template";
const TERMINAL: &str = "berth-terminal";

/// Runs every kind of fault at once, until the soak is over.
pub async fn strike(world: &World, state: &Disk, repositories: &[Repository]) -> Result<()> {
    tokio::try_join!(
        kill_gateways(world),
        hurt_workers(world),
        cut_links(world),
        hurt_state(world, state),
        try_join_all(repositories.iter().map(|repository| hurt_repository(world, repository))),
    )?;
    Ok(())
}

async fn kill_gateways(world: &World) -> Result<()> {
    let mut rng = world.rng();
    loop {
        world.pause(&mut rng, 1_000..5_000).await;
        world.all_served().await;
        // A crash does most harm in the middle of a change, or just after its reply.
        if timeout(Duration::from_secs(1), world.opening.notified()).await.is_ok() {
            let scale = rng.u32(0..8);
            sleep(Duration::from_millis(rng.u64(0..1 << scale))).await;
        }
        let is_fit_to_weigh = world.is_weighed.get() || !world.has_met_guests.get();
        if Instant::now() > world.last_third() && world.gateways_ended.get() > 0 && is_fit_to_weigh
        {
            return Ok(());
        }
        let gently = world.gateways_ended.get() % 5 == 4;
        let mut server = world.server.lock().await;
        world.fault(if gently { "terminate the gateway" } else { "kill the gateway" });
        world.address.set(None);
        world.has_met_guests.set(false);
        world.gateways_ended.update(|count| count + 1);
        server.kill(if gently { Signal::TERM } else { Signal::KILL }).await?;
        world.pause(&mut rng, 0..400).await;
        // On a new port, since another program may have taken the old one.
        let mut serve = server.command();
        serve.args(["serve", "--listen", "127.0.0.1:0", "--json"]);
        server.start_with(serve).await?;
        world.address.set(Some(server.address()));
    }
}

/// Kills or stops the store, the template and disk workers, and stops terminal workers for a while.
/// Terminal workers are killed by the clients that own them, who know what must follow.
async fn hurt_workers(world: &World) -> Result<()> {
    let killed = [STORE, DISK, PREFLIGHT, TEMPLATE].map(|role| (role, true));
    let stopped = [STORE, DISK, PREFLIGHT, TEMPLATE, TERMINAL].map(|role| (role, false));
    let faults = [&killed[..], &stopped].concat();
    let (mut rng, deck) = (world.rng(), Deck::new(world, &faults));
    while let Some((role, kill)) = deck.draw() {
        world.pause(&mut rng, 500..2_500).await;
        world.all_served().await;
        // A child has its parent's name for a moment, but not yet a session of its own.
        let has_role =
            |it: &Identity| stat(it.pid).is_ok_and(|it| it.comm == role && it.session == it.pid);
        let mut workers = world.server.lock().await.processes();
        workers.retain(has_role);
        // The youngest disk worker is the likeliest to be in the middle of a job.
        workers.sort_by_key(|worker| worker.start_time);
        let worker = if role == DISK { workers.pop() } else { rng.choice(workers) };
        let Some(worker) = worker else { continue };
        if kill && process::signal(&worker, Signal::KILL) {
            world.fault(format!("kill {role}"));
        } else if !kill && process::signal(&worker, Signal::STOP) {
            world.fault(format!("stop {role}"));
            endure(world, &mut rng).await;
            process::signal(&worker, Signal::CONT);
        }
    }
    Ok(())
}

async fn cut_links(world: &World) -> Result<()> {
    let (mut rng, deck) = (world.rng(), Deck::new(world, &[0, 50, 300]));
    while let Some(millis) = deck.draw() {
        world.pause(&mut rng, 1_000..5_000).await;
        world.all_served().await;
        world.fault("cut the links");
        world.link.cut(Duration::from_millis(millis)).await;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Trouble {
    Stall,
    Fill,
}

fn troubles(disk: &Disk) -> &'static [Trouble] {
    match disk.kind() {
        Kind::Ext4 => &[Trouble::Stall, Trouble::Fill],
        Kind::Fuse => &[Trouble::Stall],
    }
}

async fn hurt_state(world: &World, disk: &Disk) -> Result<()> {
    let (mut rng, deck) = (world.rng(), Deck::new(world, troubles(disk)));
    while let Some(trouble) = deck.draw() {
        world.pause(&mut rng, 2_000..10_000).await;
        world.all_served().await;
        hurt_disk(world, &mut rng, disk, "the state directory", trouble).await?;
    }
    Ok(())
}

async fn hurt_repository(world: &World, repository: &Repository) -> Result<()> {
    let (mut rng, deck) = (world.rng(), Deck::new(world, troubles(&repository.disk)));
    while let Some(trouble) = deck.draw() {
        world.pause(&mut rng, 3_000..15_000).await;
        world.all_served().await;
        let _hands_off = repository.hands.lock().await;
        hurt_disk(world, &mut rng, &repository.disk, "a repository", trouble).await?;
    }
    Ok(())
}

async fn hurt_disk(
    world: &World,
    rng: &mut Rng,
    disk: &Disk,
    what: &str,
    trouble: Trouble,
) -> Result<()> {
    match trouble {
        Trouble::Stall => {
            world.fault(format!("stall {what} on {}", disk.kind()));
            let stall = disk.stall()?;
            let mut witness = disk.witness().await?;
            endure(world, rng).await;
            ensure!(witness.is_blocked(), "the stall of {what} is not real");
            drop(stall);
            witness.finished().await?;
        }
        Trouble::Fill => {
            world.fault(format!("fill {what}"));
            disk.fill()?;
            endure(world, rng).await;
            disk.make_room()?;
        }
    }
    world.note(format!("{what} on {} is well again", disk.kind()));
    Ok(())
}

async fn endure(world: &World, rng: &mut Rng) {
    let enough = world.heartbeats.get() + HEARTBEATS_PER_FAULT;
    let long = rng.u8(0..12) == 0 && world.duration >= LONG_FAULTS_FROM;
    world.pause(rng, if long { LONG_MILLIS } else { BRIEF_MILLIS }).await;
    while world.heartbeats.get() < enough {
        sleep(POLL_INTERVAL).await;
    }
}
