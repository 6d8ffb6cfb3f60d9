//! Stopping the server, and its tokens.

use std::sync::Arc;

use berth_shared::methods::{
    NewToken, Revoked, ServerStop, Stopped, TokenCreate, TokenRevoke, Tokens,
};
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;
use berth_shared::{Error, Result};
use tokio::sync::oneshot;

use super::{Context, label};
use crate::bridge::Outcome;
use crate::work::Server;
use crate::work::link::ANSWER_DEADLINE;

impl Context {
    /// The server stops once the reply has been written, or its socket has closed.
    pub async fn stop(&self, params: ServerStop) -> Result<Outcome> {
        self.deadline.extend(self.server.config.terminal.grace);
        let mut stopped = Stopped { pid: std::process::id(), closed: 0, daemons: Vec::new() };
        if params.all == Some(true) {
            stopped.closed = self.server.close_all().await?;
            self.deadline.extend(self.server.config.terminal.grace + 2 * ANSWER_DEADLINE);
            stopped.daemons = self.server.settle_custody().await;
        }
        let (replied, reply) = oneshot::channel::<()>();
        let health = self.server.health.clone();
        tokio::spawn(async move {
            let _ = tokio::time::timeout(ANSWER_DEADLINE, reply).await;
            health.stop(Ok(()));
        });
        Ok(Outcome { hold: Some(Box::new(replied)), ..Outcome::of(&stopped) })
    }

    /// A token that a reboot could take away is not handed out.
    pub async fn create_token(&self, mut params: TokenCreate) -> Result<NewToken> {
        let server = &self.server;
        params.name = label("name", params.name)?;
        if params.expires.is_some_and(|span| span.0.is_zero()) {
            return Err(Error::invalid("expires must be more than zero"));
        }
        if let Some(id) = &params.terminal {
            server.fleet.read(|registry| registry.record(id).map(drop))?;
        }
        server.journal.check_store()?;
        let (access, token) = server.tokens.create(params, Timestamp::now())?;
        let _ = server.journal.mirrored().await;
        if let Err(error) = server.journal.committed().await {
            server.tokens.revoke(&access.id, Timestamp::now())?;
            return Err(error);
        }
        let login_url = server.login_url(&server.tokens.issue_code(Some(token.clone())));
        tracing::info!(token = %access.id, "created a token");
        Ok(NewToken { access, token, login_url })
    }

    pub fn list_tokens(&self) -> Tokens {
        Tokens { tokens: self.server.tokens.list(Timestamp::now()) }
    }

    pub async fn revoke_token(&self, TokenRevoke { id }: TokenRevoke) -> Result<Revoked> {
        let revoked = self.server.tokens.revoke(&id, Timestamp::now())?;
        self.server.journal.durable().await?;
        tracing::info!(token = %id, revoked, "revoked a token");
        Ok(Revoked { id, revoked })
    }
}

impl Server {
    /// On success no terminal can start any more, since the server is about to stop.
    async fn close_all(self: &Arc<Self>) -> Result<usize> {
        let open: Vec<_> = self.apply(|registry| {
            registry.draining += 1;
            let records = registry.entries().map(|entry| &entry.record);
            let open =
                records.filter(|record| record.closed_at.is_none() || record.state != State::Ended);
            open.map(|record| record.id.clone()).collect()
        });
        let closes = futures_util::future::join_all(open.iter().map(|id| self.close(id))).await;
        let closed = closes.into_iter().collect::<Result<Vec<_>>>();
        closed
            .map(|closed| closed.len())
            .inspect_err(|_| self.apply(|registry| registry.draining -= 1))
    }
}
