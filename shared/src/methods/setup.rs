//! How a running server was set up, which is what `berth doctor` judges.

use std::os::unix::fs::MetadataExt;

use sha2::{Digest, Sha256};

use super::{params, results};
use crate::worktree::Ports;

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
        /// The file that it was started from.
        pub executable: Option<Executable>,
        /// Null for a release that has no previews.
        pub previews: Option<PreviewSetup>,
    }

    /// The `previews` settings.
    pub struct PreviewSetup {
        pub ports: Ports,
        /// The one address to which a proxy passes all previews, if there is one.
        pub listen: Option<String>,
        pub domain: Option<String>,
    }

    pub struct Executable {
        pub path: String,
        /// What [`Executable::stamp_of`] gave for that file at the start.
        pub stamp: String,
        /// Why some of the server's code is read from a disk after all, which a stall could stop.
        pub on_disk: Option<String>,
    }
}

impl Executable {
    /// A text that differs once a file has been replaced or written to.
    pub fn stamp_of(file: &std::fs::Metadata) -> String {
        let (modified, changed) =
            ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        let facts = format!("{:?}", (file.dev(), file.ino(), file.size(), modified, changed));
        format!("{:.16x}", Sha256::digest(facts))
    }
}
