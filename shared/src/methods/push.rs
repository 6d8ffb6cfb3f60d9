//! Methods about Web Push, by which the server reaches a device whose page is closed.

use super::{params, results};
use crate::ids::TerminalId;
use crate::time::Timestamp;

params! {
    /// Gives the key that a browser needs in order to subscribe.
    pub struct PushKey {}

    /// Adds a browser's subscription to the caller's token, or changes it. It ends with the token.
    pub struct PushSubscribe {
        /// The address at the browser's push service.
        pub endpoint: String,
        /// The subscription's keys, in URL-safe base64.
        pub p256dh: String,
        pub auth: String,
        /// The page's address as this device opens it, to which a notification leads.
        pub page: String,
        /// Whether it is told when a terminal needs input.
        pub questions: bool,
        /// Whether it is told when an agent has finished its turn, or has ended.
        pub finished: bool,
    }

    pub struct PushUnsubscribe {
        pub endpoint: String,
    }

    /// Sends a notification to one of the caller's subscriptions, and waits for the service's answer.
    pub struct PushTest {
        pub endpoint: String,
    }

    /// Says that the user is looking at a terminal's status, which is then not pushed.
    pub struct PushSeen {
        pub id: TerminalId,
        /// `status.since`.
        #[schemars(with = "String")]
        pub since: Timestamp,
        /// The relayed host that the terminal is on.
        pub host: Option<String>,
    }
}

results! {
    pub struct PushPublicKey {
        /// The `applicationServerKey`, in URL-safe base64.
        pub key: String,
    }

    pub struct PushAnswer {
        /// The push service's HTTP status; null if it gave none in time.
        pub status: Option<u16>,
    }
}
