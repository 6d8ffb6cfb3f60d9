//! Methods that lead to the ports on which terminals listen.

use std::num::NonZeroU16;

use super::{params, results};
use crate::ids::{PreviewId, TerminalId, WorktreeId};
use crate::time::{Span, Timestamp};

/// With a port's number after it, the WebSocket that carries one TCP connection to that port.
pub const FORWARD_ROUTE: &str = "/forward/";
/// In the query of that route: only this worktree's terminals may answer; if empty, those in none.
pub const FORWARD_WORKTREE: &str = "worktree=";

params! {
    /// Serves a dev server's port to the user's own browser, and answers with a link that works
    /// once. A port that has a preview keeps it, and gets a new link.
    pub struct PreviewOpen {
        /// A process of a terminal must be listening on it.
        pub port: NonZeroU16,
        /// Where the link leads, such as `/admin?tab=2`; `/` if absent.
        pub path: Option<String>,
        /// If several worktrees listen on the port, take that of this terminal.
        pub terminal: Option<TerminalId>,
        /// The port is on this one of the hosts that the server relays to.
        pub host: Option<String>,
    }

    /// Lists the previews.
    pub struct PreviewList {}

    /// Makes a link to one preview that anyone may use until it expires.
    pub struct PreviewShare {
        pub id: PreviewId,
        /// One hour if absent.
        pub expires: Option<Span>,
        pub path: Option<String>,
    }

    /// Ends a preview, with all its links and connections. The dev server runs on.
    pub struct PreviewClose {
        pub id: PreviewId,
    }

    /// Says how to reach a port, or fails if no terminal listens on it.
    pub struct Forward {
        pub port: NonZeroU16,
        /// Choose as `preview.open` does, and fail if several worktrees listen on the port.
        pub unique: Option<bool>,
        /// With `unique`, take the worktree of this terminal.
        pub terminal: Option<TerminalId>,
    }
}

results! {
    pub struct Preview {
        pub id: PreviewId,
        /// The dev server's.
        pub port: u16,
        /// Where a browser finds it, once it has followed a link.
        pub origin: String,
        /// The relayed host that the dev server runs on. Left out for this server's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[ts(optional)]
        pub host: Option<String>,
        /// Only this worktree's terminals may serve it; if null, only terminals in no worktree.
        pub worktree: Option<WorktreeId>,
        /// The terminal that listens on the port, by a recent sample; null while none does.
        pub terminal: Option<TerminalId>,
        /// Why its origin cannot be served just now.
        pub problem: Option<String>,
        pub created_at: Timestamp,
    }

    pub struct PreviewLink {
        #[serde(flatten)]
        pub preview: Preview,
        /// Holds a secret.
        pub url: String,
        pub expires_at: Timestamp,
    }

    pub struct Previews {
        pub previews: Vec<Preview>,
    }

    pub struct PreviewClosed {
        pub id: PreviewId,
        /// False if it had ended already.
        pub closed: bool,
    }

    pub struct ForwardRoute {
        pub port: u16,
        pub terminal: TerminalId,
        #[serde(default)]
        pub worktree: Option<WorktreeId>,
        /// Of the WebSocket, below the server's base path.
        pub path: String,
    }
}
