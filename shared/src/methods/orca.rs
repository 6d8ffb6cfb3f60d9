//! What Orca's clients need in order to reach a server.

use super::{params, results};

/// The route of the encrypted WebSocket.
pub const ORCA_ROUTE: &str = "/orca";

params! {
    /// Makes the server's key if it has none yet. Fails unless the server takes Orca's clients.
    pub struct OrcaAddress {}
}

results! {
    pub struct OrcaEndpoints {
        /// The URL of the WebSocket.
        pub endpoint: String,
        /// The server's X25519 key, in base64.
        pub public_key: String,
        /// The folder of `orca-runtime.json`, for `ORCA_USER_DATA_PATH`.
        pub user_data_path: String,
    }
}
