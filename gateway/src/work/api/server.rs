//! Stopping the server, its tokens, and the key with which Orca's clients pair.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::TokenId;
use berth_shared::limits;
use berth_shared::methods::{Invitation, TokenInvite};
use berth_shared::methods::{
    NewToken, ORCA_ROUTE, OrcaEndpoints, Revoked, ServerStop, Stopped, TokenCreate, TokenRevoke,
    Tokens,
};
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result};
use crypto_box::SecretKey;
use tokio::sync::oneshot;

use super::{Context, label};
use crate::bridge::{Outcome, UntilWritten};
use crate::work::tokens::Secrets;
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

    /// Makes a token that lasts whether or not its codes are used.
    pub async fn create_token(&self, params: TokenCreate) -> Result<NewToken> {
        if params.expires.is_some_and(|span| span.0.is_zero()) {
            return Err(Error::invalid("expires must be more than zero"));
        }
        if let Some(id) = &params.terminal {
            self.fleet().record(id)?;
        }
        let now = Timestamp::now();
        let access = Token {
            name: label("name", params.name)?,
            read_only: params.read_only == Some(true),
            terminal: params.terminal,
            mobile: params.mobile == Some(true),
            expires_at: params.expires.map(|span| now + span.0),
            ..Token::full(TokenId::generate(), now)
        };
        let Secrets { token, link_code, short_code } = self.store_token(&access).await?;
        Ok(NewToken { access, token, login_url: self.services.login_url(&link_code), short_code })
    }

    /// Makes a token that goes with its codes, unless one of them is used.
    pub async fn invite(&self, params: TokenInvite) -> Result<Invitation> {
        let now = Timestamp::now();
        let access = Token {
            name: label("name", params.name)?,
            read_only: params.read_only == Some(true),
            waiting_until: Some(now + limits::LOGIN_CODE_LIFETIME),
            ..Token::full(TokenId::generate(), now)
        };
        let Secrets { link_code, short_code, .. } = self.store_token(&access).await?;
        Ok(Invitation { access, login_url: self.services.login_url(&link_code), short_code })
    }

    /// A token that a reboot could take away is not handed out.
    async fn store_token(&self, access: &Token) -> Result<Secrets> {
        let services = &self.services;
        services.journal.check_store()?;
        let secrets = services.tokens.create(access.clone())?;
        let _ = services.journal.mirrored().await;
        if let Err(error) = services.journal.committed().await {
            services.tokens.revoke(&access.id, Timestamp::now())?;
            return Err(error);
        }
        tracing::info!(token = %access.id, "created a token");
        Ok(secrets)
    }

    /// Revokes the caller's token, if a code was redeemed for it.
    pub async fn log_out(&self) -> Result<Revoked> {
        let id = self.session.grant.token.id.clone();
        match self.services.tokens.read(|all| all.get(&id).is_some_and(|it| it.is_redeemed)) {
            true => self.revoke_token(TokenRevoke { id }).await,
            false => Ok(Revoked { id, revoked: false }),
        }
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
