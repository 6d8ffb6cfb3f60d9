//! A load that comes in rounds, each against one gateway, whose end excuses a round that fails.

use std::net::SocketAddr;
use std::ops::Range;

use anyhow::{Result, ensure};
use fastrand::Rng;
use tokio::time::sleep;

use super::world::{POLL_INTERVAL, World};
use crate::wait::PATIENCE;

/// How a round ended that broke no promise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Whole,
    /// It did not check all that it should, for example because a worker was stopped.
    CutShort,
}

/// Repeats `round`, with a pause of some milliseconds, until the soak is over and the present
/// gateway has served a whole one.
pub async fn repeat(
    world: &World,
    rng: &mut Rng,
    pause: Range<u64>,
    mut round: impl AsyncFnMut(SocketAddr) -> Result<Round>,
) -> Result<()> {
    let mut served_by = None;
    while !(world.is_over() && served_by == Some(world.gateways_ended.get())) {
        let is_late = world.began.elapsed() > world.duration + PATIENCE * 3;
        ensure!(!is_late, "the last gateway has served no whole round");
        sleep(POLL_INTERVAL).await;
        let Some(address) = world.address.get() else { continue };
        let gateway = world.gateways_ended.get();
        let outcome = round(address).await;
        if world.gateways_ended.get() == gateway && outcome? == Round::Whole {
            served_by = Some(gateway);
        }
        world.pause(rng, pause.clone()).await;
    }
    Ok(())
}
