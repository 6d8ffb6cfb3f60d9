//! How this server was started, and the signs of a proxy that is set up wrongly.

use std::net::{IpAddr, SocketAddr};

use berth_shared::methods::{Executable, PreviewSetup, Setup};
use berth_shared::paths;
use berth_shared::worktree::Ports;
use tokio::sync::watch;

use crate::config::{Config, PreviewConfig};

/// Longer than any real origin.
const ORIGIN_CHARS: usize = 300;

/// The answer to `server.setup`. The heartbeat plane adds what it sees in incoming requests.
pub struct Observed(watch::Sender<Setup>);

impl Observed {
    pub fn new(config: &Config, listen: &[SocketAddr], activated: bool, watchdog: bool) -> Self {
        Self(watch::Sender::new(Setup {
            listen: listen.iter().map(ToString::to_string).collect(),
            socket_activated: activated,
            watchdog,
            ..config.setup()
        }))
    }

    /// A copy of what has been observed so far.
    pub fn get(&self) -> Setup {
        self.0.borrow().clone()
    }

    /// Records which executable the server runs from.
    pub fn set_executable(&self, executable: Executable) {
        self.0.send_modify(|setup| setup.executable = Some(executable));
    }

    /// Records the latest peer that acted as a proxy without being trusted as one.
    pub fn saw_untrusted_proxy(&self, peer: IpAddr) {
        self.0.send_modify(|setup| setup.untrusted_proxy = Some(peer.to_string()));
    }

    /// Records the latest origin that was refused, cut to `ORIGIN_CHARS` characters.
    pub fn refused_origin(&self, origin: &str) {
        let origin = origin.chars().take(ORIGIN_CHARS).collect();
        self.0.send_modify(|setup| setup.refused_origin = Some(origin));
    }
}

impl Config {
    /// What a server with these settings would say, if it were started by hand from this process.
    pub fn setup(&self) -> Setup {
        let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
        let PreviewConfig { ports, listen, domain } = self.previews.clone();
        Setup {
            listen: vec![self.listen.to_string()],
            configured_listen: self.listen.to_string(),
            socket_activated: false,
            watchdog: false,
            base_path: self.base_path.clone(),
            public_url: self.public_url.clone(),
            trusted_proxies: self.trusted_proxies.iter().map(ToString::to_string).collect(),
            ping_interval_ms: self.ping_interval.as_millis() as u64,
            untrusted_proxy: None,
            refused_origin: None,
            path: paths::variable("PATH").map(|path| path.to_string_lossy().into_owned()),
            open_files: open_files.unwrap_or(u64::MAX),
            executable: None,
            previews: Some(PreviewSetup {
                ports: Ports { first: *ports.start(), last: *ports.end() },
                listen: listen.map(|address| address.to_string()),
                domain,
            }),
        }
    }
}
