//! How a running server was set up, which is what `berth doctor` judges.

use super::{params, results};

params! {
    pub struct ServerSetup {}
}

results! {
    pub struct Setup {
        /// The addresses that it listens on.
        pub listen: Vec<String>,
        /// The `listen` setting, which a socket unit overrides.
        pub configured_listen: String,
        pub socket_activated: bool,
        /// Whether a service manager restarts it when the heartbeat plane falls silent.
        pub watchdog: bool,
        pub base_path: String,
        pub public_url: Option<String>,
        pub trusted_proxies: Vec<String>,
        pub ping_interval_ms: u64,
        /// The latest peer that sent `X-Forwarded-*` headers without being a trusted proxy.
        pub untrusted_proxy: Option<String>,
        /// The origin of the latest page that was refused.
        pub refused_origin: Option<String>,
        /// The `PATH` on which it finds git.
        pub path: Option<String>,
        /// Its limit on descriptors.
        pub open_files: u64,
    }
}
