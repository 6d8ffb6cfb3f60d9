//! What must hold of the server's list at every moment, even while it is still loading.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use berth_shared::methods::WorkspaceGet;
use berth_shared::terminal::Cause;
use berth_shared::workspace::Workspace;
use tokio::time::{Instant, sleep};

use super::caller::Caller;
use super::terminals::{HOG, VICTIM};
use super::world::{POLL_INTERVAL, World};

/// Checks again and again that nothing closed is listed, and that no terminal is lost or out of
/// memory without cause. It returns only a failure.
pub async fn watch(world: &World) -> Result<Infallible> {
    let mut caller = Caller::new(world);
    loop {
        let asked = Instant::now();
        check(world, &caller.call(WorkspaceGet {}).await?, asked)?;
        world.count("check: nothing that is gone is listed");
        sleep(POLL_INTERVAL * 2).await;
    }
}

fn check(world: &World, workspace: &Workspace, asked: Instant) -> Result<()> {
    let Workspace { terminals, tabs, repos, worktrees, .. } = workspace;
    let panes = tabs.iter().flat_map(|tab| tab.root.terminals());
    let ids = terminals.iter().map(|it| it.id.as_str()).chain(panes.map(|id| id.as_str()));
    let ids = ids.chain(repos.iter().map(|it| it.id.as_str()));
    for id in ids.chain(worktrees.iter().map(|it| it.id.as_str())) {
        let returned = world.gone.borrow().get(id).is_some_and(|since| *since < asked);
        ensure!(!returned, "broken promise: closed means gone, but {id} is listed again");
    }
    for terminal in terminals {
        let lost = terminal.exit.as_ref().is_some_and(|exit| exit.cause == Cause::Lost);
        ensure!(
            !lost || terminal.title.starts_with(VICTIM),
            "broken promise: terminals outlive the gateway, but this one is lost: {terminal:?}"
        );
        ensure!(
            terminal.out_of_memory.is_none() || terminal.title.starts_with(HOG),
            "broken promise: one hog hurts only itself, but this is no hog: {terminal:?}"
        );
    }
    Ok(())
}
