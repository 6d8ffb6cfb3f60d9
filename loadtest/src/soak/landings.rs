//! The sixth promise: a client that commits and lands, while its gits are killed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_shared::Code;
use berth_shared::methods::{RepoRm, WorktreeCommit, WorktreeCreate, WorktreeLand, WorktreeRm};
use fastrand::Rng;
use rustix::process::Signal;

use super::caller::Caller;
use super::repository::{self, TRACKED, git};
use super::worktrees::DISK_TROUBLE;
use super::world::World;
use crate::process;

const UNCOMMITTED: &str = "the owner's uncommitted work\n";

/// Lands from two worktrees in turn, so that each landing has to rebase over the other's.
pub async fn work(world: &World) -> Result<()> {
    let (mut rng, mut caller) = (world.rng(), Caller::new(world));
    let folder = world.scratch.join("landings");
    let main = folder.join("main");
    std::fs::create_dir(&folder)?;
    repository::init(&main).await?;
    std::fs::write(main.join(TRACKED), UNCOMMITTED)?;
    let repo = repository::add(&mut caller, &main).await?;
    let mut worktrees = Vec::new();
    for name in ["left", "right"] {
        let create = WorktreeCreate {
            repo: format!("id:{repo}"),
            name: name.into(),
            key: Some(name.into()),
            ..Default::default()
        };
        let once = async || match caller.attempt(create.clone(), DISK_TROUBLE).await? {
            Err(error) if error.code == Code::AlreadyExists => Ok(None),
            made => Ok(Some(made?)),
        };
        worktrees.push(world.until("a worktree's name to be free", once).await?);
    }

    for (round, worktree) in (1..).zip(worktrees.iter().cycle()) {
        let (id, top, name) =
            (format!("id:{}", worktree.id), Path::new(&worktree.path), format!("round {round}"));
        let file = format!("{}.txt", worktree.name);
        let land = async {
            std::fs::write(top.join(&file), &name)?;
            let commit = WorktreeCommit {
                worktree: id.clone(),
                message: name.clone(),
                all: None,
                staged: None,
                key: Some(name.clone()),
            };
            world.opening.notify_waiters();
            caller.call(commit).await?;
            let land = WorktreeLand {
                worktree: id.clone(),
                squash: Some(round % 3 == 0),
                message: Some(name.clone()),
                ..Default::default()
            };
            world.opening.notify_waiters();
            caller.call(land).await
        };
        let (landed, ()) = tokio::join!(land, kill_a_git(world, &folder, &mut rng));
        landed.with_context(|| {
            format!("broken promise: a landing can always be finished, in {name}")
        })?;

        let history = git(&main, &["log", "--format=%s"]).await?;
        let found = (
            (history.lines().next(), history.lines().count()),
            [
                std::fs::read_to_string(main.join(&file))?,
                std::fs::read_to_string(main.join(TRACKED))?,
            ],
            [
                git(&main, &["status", "--short"]).await?,
                git(top, &["status", "--short", "--branch"]).await?,
            ],
        );
        let expected = (
            (Some(name.as_str()), round + 1),
            [name.clone(), UNCOMMITTED.to_owned()],
            [format!(" M {TRACKED}\n"), format!("## {}\n", worktree.name)],
        );
        ensure!(found == expected, "broken promise: {name} has left {found:?}, not {expected:?}");
        world.count("check: a landing is whole, and lands once");
        if world.is_over() {
            break;
        }
        world.pause(&mut rng, 500..3_000).await;
    }
    for worktree in worktrees {
        let removal = WorktreeRm { id: format!("id:{}", worktree.id), ..Default::default() };
        caller.attempt(removal, DISK_TROUBLE).await??;
    }
    caller.call(RepoRm { id: format!("id:{repo}") }).await.map(drop)
}

/// After a moment, kills the next git that a disk worker of the server runs below `folder`.
async fn kill_a_git(world: &World, folder: &Path, rng: &mut Rng) {
    const LOOKS: usize = 30;
    tokio::time::sleep(Duration::from_millis(rng.u64(0..600))).await;
    for _ in 0..LOOKS {
        let Ok(gateway) = world.server.try_lock().map(|server| server.gateway().clone()) else {
            return;
        };
        let is_there = |pid: u32| {
            std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|it| it.starts_with(folder))
        };
        let is_git = |pid: u32| {
            std::fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it == "git\n")
        };
        let found =
            process::trees(&[gateway]).into_iter().find(|it| is_git(it.pid) && is_there(it.pid));
        if found.is_some_and(|git| process::signal(&git, Signal::KILL)) {
            return world.fault("kill a git of a landing");
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
