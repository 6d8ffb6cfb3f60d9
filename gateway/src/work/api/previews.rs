//! The calls that lead to dev servers: scripts, and the addresses of sign-ins.

use berth_shared::Result;
use berth_shared::methods::{Delivered, LinkDeliver, WorktreeRun};
use berth_shared::terminal::Terminal;

use super::Context;
use super::starting::first_size;
use crate::work::links::sign_in;

impl Context {
    /// Starts a `[run]` script, and offers its server once that listens.
    pub async fn run_script(&self, params: WorktreeRun) -> Result<Terminal> {
        let size = first_size(params.cols, params.rows)?;
        self.deadline.extend(self.containment().delay());
        let terminal = self.services.worktrees.run_script(params, size).await?;
        self.services.links.offer_when_listening(terminal.id.clone());
        Ok(terminal)
    }

    /// Delivers the last step of a sign-in, after which its link is no longer offered.
    pub async fn deliver(&self, params: LinkDeliver) -> Result<Delivered> {
        self.deadline.extend(sign_in::TIMEOUT);
        let delivered = sign_in::deliver(self.services.previews.ports(), params).await?;
        let links = &self.services.links;
        links.withdraw(|offer| offer.terminal == delivered.terminal && delivered.status < 400);
        Ok(delivered)
    }
}
