//! Methods about the server itself, and about who may use it.

use super::{params, results};
use crate::ids::{TerminalId, TokenId};
use crate::stats::Status;
use crate::terminal::Daemon;
use crate::time::Span;
use crate::token::Token;

params! {
    /// Takes a token, or a one-time code: that of a login link, or its short form.
    #[derive(Default)]
    pub struct AuthLogin {
        pub token: Option<String>,
        pub code: Option<String>,
    }

    /// Revokes the caller's own token, if that was got by a code. Any other may be shared.
    pub struct AuthLogout {}

    pub struct ServerPing {}

    pub struct ServerStats {}

    #[derive(Default)]
    pub struct ServerStop {
        /// Close every terminal first.
        pub all: Option<bool>,
    }

    #[derive(Default)]
    pub struct TokenCreate {
        pub name: Option<String>,
        pub read_only: Option<bool>,
        pub terminal: Option<TerminalId>,
        pub expires: Option<Span>,
        /// For Orca's phone app: it works only on `/orca`, for the methods that the app uses.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub mobile: Option<bool>,
    }

    /// Makes a token that can only be got by its codes, and that goes with them if nobody does.
    #[derive(Default)]
    pub struct TokenInvite {
        pub name: Option<String>,
        pub read_only: Option<bool>,
    }

    pub struct TokenList {}

    pub struct TokenRevoke {
        pub id: TokenId,
    }
}

results! {
    pub struct Session {
        /// What the socket may do from now on.
        pub access: Token,
        /// The secret to keep for the next login, when a code was redeemed.
        pub token: Option<String>,
    }

    pub struct Pong {
        pub status: Status,
        /// Only on a socket from a relay.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[ts(optional)]
        pub host: Option<super::HostFacts>,
    }

    pub struct Stopped {
        pub pid: u32,
        /// How many terminals were closed.
        pub closed: usize,
        /// With `all`: the daemons that stay, because programs outside the server are using them.
        #[serde(default)]
        pub daemons: Vec<Daemon>,
    }

    pub struct NewToken {
        #[serde(flatten)]
        pub access: Token,
        /// The secret. The server keeps only its hash.
        pub token: String,
        pub login_url: String,
        /// Stands for the link's code, and is short enough to type.
        #[serde(default)]
        pub short_code: String,
    }

    pub struct Invitation {
        #[serde(flatten)]
        pub access: Token,
        pub login_url: String,
        pub short_code: String,
    }

    pub struct Tokens {
        pub tokens: Vec<Token>,
    }

    pub struct Revoked {
        pub id: TokenId,
        /// False if no such token was in force.
        pub revoked: bool,
    }
}
