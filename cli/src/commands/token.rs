//! `berth token`: who may use the server.

use berth_shared::ids::TokenId;
use berth_shared::methods::{TokenCreate, TokenList, TokenRevoke, Tokens};
use berth_shared::time::{Span, Timestamp};
use berth_shared::token::Token;
use berth_shared::{Result, limits};

use crate::context::Context;
use crate::output::{fields, note, roughly, table_dropping};
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token and a login link; the secret is shown only this once
    Create {
        /// Allow only listing and watching terminals
        #[arg(long)]
        read_only: bool,
        /// Show only this terminal; without --read-only that is a shell, and so full access
        #[arg(long, value_name = "ID")]
        terminal: Option<TerminalName>,
        /// How long it works, such as 1h or 7d [default: until revoked]
        #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
        expires: Option<Span>,
        /// What to call it in the list
        #[arg(long, allow_hyphen_values = true)]
        name: Option<String>,
    },
    /// List the tokens in force, without their secrets
    #[command(visible_alias = "ls")]
    List,
    /// End a token, and the connections that use it
    Revoke { id: TokenId },
}

impl Command {
    /// Runs one `berth token` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Create { read_only, terminal, expires, name } => {
                let terminal = TerminalName::find_if_given(terminal, context).await?;
                create(
                    context,
                    TokenCreate {
                        name,
                        read_only: Some(read_only),
                        terminal,
                        expires,
                        mobile: None,
                    },
                )
                .await
            }
            Self::List => context.call(TokenList {}, list).await,
            Self::Revoke { id } => {
                let revoked = context.call(TokenRevoke { id }, |token| match token.revoked {
                    true => format!("Revoked {}.", token.id),
                    false => format!("No token {} was in force.", token.id),
                });
                revoked.await
            }
        }
    }
}

async fn create(context: &Context, params: TokenCreate) -> Result<()> {
    // A repeat would leave a token in force that nobody holds.
    let reply = context.connect().await?.call_once(&params).await?;
    let new = &reply.value;
    context.output.result(&reply.json, || {
        let minutes = limits::LOGIN_CODE_LIFETIME.as_secs() / 60;
        fields([
            ("id", new.access.id.to_string()),
            ("access", access(&new.access)),
            ("expires", expiry(&new.access)),
            ("token", new.token.clone()),
            ("login link", format!("{} (works once, for {minutes} minutes)", new.login_url)),
            ("or type the code", new.short_code.clone()),
        ])
    });
    if new.access.terminal.is_some() && !new.access.read_only {
        note(
            "warning: a token that can type into a terminal is a shell, and so full access; \
             add --read-only to let someone only watch",
        );
    }
    Ok(())
}

fn list(Tokens { tokens }: &Tokens) -> String {
    if tokens.is_empty() {
        note("No tokens.");
    }
    let rows = tokens.iter().map(|token| {
        let age = roughly(Timestamp::now().since(token.created_at));
        let name = token.name.clone().unwrap_or_else(|| "-".to_owned());
        vec![token.id.to_string(), access(token), age, seen(token), expiry(token), name]
    });
    table_dropping(&["ID", "ACCESS", "AGE", "SEEN", "EXPIRES", "NAME"], &["AGE"], rows)
}

fn access(token: &Token) -> String {
    match (&token.terminal, token.read_only) {
        (None, false) if token.mobile => "Orca phone".to_owned(),
        (None, false) => "full".to_owned(),
        (None, true) => "read-only".to_owned(),
        (Some(id), false) => format!("shell in {id}"),
        (Some(id), true) => format!("read-only {id}"),
    }
}

fn seen(token: &Token) -> String {
    match token.last_seen_at {
        _ if token.connected => "connected".to_owned(),
        _ if token.waiting_until.is_some() => "waiting".to_owned(),
        Some(at) => format!("{} ago", roughly(Timestamp::now().since(at))),
        None => "-".to_owned(),
    }
}

fn expiry(token: &Token) -> String {
    // Counted from a moment ago, so that a new token of 2h does not read 119m.
    let left = |end: Timestamp| end.since(Timestamp::now()) + std::time::Duration::from_secs(1);
    let end = token.waiting_until.or(token.expires_at);
    end.map_or_else(|| "never".to_owned(), |end| format!("in {}", roughly(left(end))))
}
