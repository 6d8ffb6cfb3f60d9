//! Methods about web links that programs in terminals want their user to open.

use super::{params, results};
use crate::ids::{OfferId, TerminalId};
use crate::time::Timestamp;

params! {
    /// Shows a link to the user, in place of the terminal's earlier one. Nothing opens it unasked.
    pub struct LinkOffer {
        pub terminal: TerminalId,
        /// An http or https address.
        pub url: String,
    }

    #[derive(Default)]
    pub struct LinkList {
        /// Only this terminal's.
        pub terminal: Option<TerminalId>,
        /// The `version` of an earlier answer. The call then waits for a change, for 45 s at most.
        pub after: Option<String>,
    }

    pub struct LinkDismiss {
        pub id: OfferId,
    }

    /// Requests an address at `localhost` on the server, as the last step of a program's sign-in.
    pub struct LinkDeliver {
        /// The address that the user's browser failed to load.
        pub url: String,
        /// The terminal that must be listening on its port; any, if absent.
        pub terminal: Option<TerminalId>,
    }
}

results! {
    #[ts(rename = "OfferedLink")]
    pub struct Offer {
        pub id: OfferId,
        pub terminal: TerminalId,
        pub url: String,
        pub offered_at: Timestamp,
    }

    #[ts(rename = "OfferedLinks")]
    pub struct Offers {
        /// Oldest first.
        pub offers: Vec<Offer>,
        /// Differs whenever `offers` does.
        pub version: String,
    }

    pub struct Delivered {
        pub terminal: TerminalId,
        /// The HTTP status of the program's last answer.
        pub status: u16,
    }
}
