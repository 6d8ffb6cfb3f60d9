//! Stopping the server, its tokens, and the key with which Orca's clients pair.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::methods::{
    NewToken, ORCA_ROUTE, OrcaEndpoints, Revoked, ServerStop, Stopped, TokenCreate, TokenRevoke,
    Tokens,
};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use crypto_box::SecretKey;
use tokio::sync::oneshot;

use super::{Context, label};
use crate::bridge::{Outcome, UntilWritten};
use crate::work::workers::link::ANSWER_DEADLINE;

impl Context {
    /// The server stops once the reply has been written, or its socket has closed.
    pub async fn stop(&self, params: ServerStop) -> Result<Outcome> {
        self.deadline.extend(self.services.config.terminal.grace);
        let mut stopped = Stopped { pid: std::process::id(), closed: 0, daemons: Vec::new() };
        if params.all == Some(true) {
            stopped.closed = self.services.terminals.close_all().await?;
            self.deadline.extend(self.services.config.terminal.grace + 2 * ANSWER_DEADLINE);
            stopped.daemons = self.services.terminals.supervision.settle_custody().await;
        }
        let (replied, reply) = oneshot::channel::<()>();
        let health = self.services.health.clone();
        tokio::spawn(async move {
            let _ = tokio::time::timeout(ANSWER_DEADLINE, reply).await;
            health.stop(Ok(()));
        });
        Ok(Outcome { hold: Some(UntilWritten::keep(replied)), ..Outcome::of(&stopped) })
    }

    /// A token that a reboot could take away is not handed out.
    pub async fn create_token(&self, mut params: TokenCreate) -> Result<NewToken> {
        let services = &self.services;
        params.name = label("name", params.name)?;
        if params.expires.is_some_and(|span| span.0.is_zero()) {
            return Err(Error::invalid("expires must be more than zero"));
        }
        if let Some(id) = &params.terminal {
            self.fleet().record(id)?;
        }
        services.journal.check_store()?;
        let (access, token) = services.tokens.create(params, Timestamp::now())?;
        let _ = services.journal.mirrored().await;
        if let Err(error) = services.journal.committed().await {
            services.tokens.revoke(&access.id, Timestamp::now())?;
            return Err(error);
        }
        let login_url = services.login_url(&services.tokens.issue_code(Some(token.clone())));
        tracing::info!(token = %access.id, "created a token");
        Ok(NewToken { access, token, login_url })
    }

    /// A key that a reboot could take away is not handed out.
    pub async fn orca_endpoints(&self) -> Result<OrcaEndpoints> {
        let services = &self.services;
        if !services.config.orca {
            let message = "this server does not take Orca's clients";
            return Err(Error::new(Code::InvalidConfig, message)
                .hint("start it with `berth serve --orca`; its terminals outlive the restart"));
        }
        let secret = services.tokens.server_key()?;
        services.journal.committed().await?;
        Ok(OrcaEndpoints {
            endpoint: format!("{}{ORCA_ROUTE}", services.public_url.replacen("http", "ws", 1)),
            public_key: BASE64_STANDARD.encode(SecretKey::from(secret).public_key()),
            user_data_path: services.config.runtime_dir.orca().display().to_string(),
        })
    }

    /// The tokens that have not expired, the oldest first.
    pub fn list_tokens(&self) -> Tokens {
        Tokens { tokens: self.services.tokens.list(Timestamp::now()) }
    }

    /// Ends a token, waits until that is durable, and says whether it was in force.
    pub async fn revoke_token(&self, TokenRevoke { id }: TokenRevoke) -> Result<Revoked> {
        let revoked = self.services.tokens.revoke(&id, Timestamp::now())?;
        self.services.journal.durable().await?;
        tracing::info!(token = %id, revoked, "revoked a token");
        Ok(Revoked { id, revoked })
    }
}
