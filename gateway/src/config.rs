//! A server's settings, after flags, environment and file have been merged and checked.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use berth_shared::hosts::Discovery;
use berth_shared::paths::RuntimeDir;
use berth_shared::profile::Profile;
use berth_shared::resources::{Bytes, Limits};
use berth_shared::stats::ContainmentLevel;
use berth_shared::status::StatusState;

/// All the settings of one server.
#[derive(Debug, Clone)]
pub struct Config {
    pub listen: SocketAddr,
    /// Normalised. The gateway itself never touches it.
    pub state_dir: PathBuf,
    pub runtime_dir: RuntimeDir,
    /// Empty, or a path such as `/tools/term`: a leading slash, no trailing one.
    pub base_path: String,
    /// The address that people open, with the base path and without a trailing slash.
    pub public_url: Option<String>,
    /// Origins, besides the server's own and that of `public_url`, whose pages may connect.
    pub allow_origins: Vec<String>,
    /// Peers whose `X-Forwarded-*` headers are believed.
    pub trusted_proxies: Vec<ipnet::IpNet>,
    /// How often the server pings. A peer that is silent for three intervals is dropped.
    pub ping_interval: Duration,
    /// Whether Orca's clients may connect.
    pub orca: bool,
    pub log: LogConfig,
    pub terminal: TerminalConfig,
    pub pages: PageConfig,
    pub previews: PreviewConfig,
    pub fleet: FleetConfig,
    pub retention: Retention,
    pub worktrees: WorktreeConfig,
    pub agents: AgentConfig,
    pub webhook: WebhookConfig,
    pub push: PushConfig,
    pub hosts: HostsConfig,
}

/// The other servers that this one relays to.
#[derive(Debug, Clone, Default)]
pub struct HostsConfig {
    /// The user's named hosts. Only a worker reads it.
    pub file: Option<PathBuf>,
    pub discover: Option<Discovery>,
    /// A full token of this server, and of every host that it discovers.
    pub token: Option<String>,
}

/// The log's format, and the least severe level that it shows.
#[derive(Debug, Clone, Copy)]
pub struct LogConfig {
    pub json: bool,
    pub level: tracing::Level,
    /// Standard error is a file of the server's own, which is emptied when it holds this much.
    pub file_limit: Option<usize>,
}

/// The settings that apply to every terminal.
#[derive(Debug, Clone)]
pub struct TerminalConfig {
    /// In place of the user's login shell.
    pub shell: Option<String>,
    /// Set in every terminal.
    pub env: BTreeMap<String, String>,
    /// Names of the server's own variables that terminals get as well.
    pub pass_env: Vec<String>,
    /// Where each terminal's private TMPDIR is made.
    pub tmp_dir: PathBuf,
    /// From the first signal of a close to SIGKILL.
    pub grace: Duration,
    pub history_lines: usize,
    pub history_bytes: usize,
    /// For a terminal that names none of its own.
    pub limits: Limits,
    /// Likewise.
    pub reserve: Bytes,
}

/// All terminals together.
#[derive(Debug, Clone)]
pub struct FleetConfig {
    /// `None` takes the strongest level that the host offers.
    pub containment: Option<ContainmentLevel>,
    pub cgroup_root: Option<PathBuf>,
    /// Memory and swap that are not set get a share of the host's.
    pub limits: Limits,
    /// How long a new terminal has to grow into its reservation.
    pub reserve_for: Duration,
    pub sample_interval: Duration,
}

/// Which browser runs pages, and how many may be open.
#[derive(Debug, Clone)]
pub struct PageConfig {
    /// A path, or a name on the PATH. If absent, the usual names are tried.
    pub chromium: Option<String>,
    /// More flags for it.
    pub args: Vec<String>,
    /// How many may be open at once.
    pub max: usize,
}

/// Where previews have their origins.
#[derive(Debug, Clone)]
pub struct PreviewConfig {
    /// Each preview gets one of these, unless there is a `domain`.
    pub ports: std::ops::RangeInclusive<u16>,
    /// Serves all previews, and tells them apart by `Host`. The `ports` are then a proxy's.
    pub listen: Option<SocketAddr>,
    /// Each preview gets a subdomain of this. It may end in a port.
    pub domain: Option<String>,
}

/// How much is kept of terminals that have ended.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub count: usize,
    /// Does not apply to a terminal that still has a pane.
    pub age: Duration,
    /// Of all saved screens together.
    pub bytes: u64,
}

/// Where worktrees are made, and the limits on work in them.
#[derive(Debug, Clone)]
pub struct WorktreeConfig {
    /// Holds a folder for each repository's worktrees; if absent, that folder is beside it.
    pub dir: Option<PathBuf>,
    /// For the fetch before a create.
    pub fetch_timeout: Duration,
    /// For hooks whose file sets no limit.
    pub hook_timeout: Duration,
    /// Shared out among the worktrees.
    pub ports: std::ops::RangeInclusive<u16>,
    /// The most inotify watches for one repository.
    pub watches: usize,
}

/// The kinds of agent, the memory reserved for them, and when they are released unasked.
#[derive(Debug, Clone, Default)]
pub struct AgentConfig {
    /// For an agent whose start names no reservation.
    pub reserve: Option<Bytes>,
    /// Agents that have been idle or ended for this long are released.
    pub release_after: Option<Duration>,
    /// The first whose `programs` has a command's program applies to it.
    pub profiles: Vec<Profile>,
}

/// Where changes of status are posted, which ones, and in what form.
#[derive(Debug, Clone)]
pub struct WebhookConfig {
    pub url: Option<String>,
    /// Sent as a bearer token.
    pub token: Option<String>,
    /// The body is an object, and not the line of text that ntfy takes.
    pub json: bool,
    pub on: Vec<StatusState>,
    /// How long a status must last, so that someone at the keyboard can answer first.
    pub delay: Duration,
}

/// Where Web Push messages may go.
#[derive(Debug, Clone, Default)]
pub struct PushConfig {
    /// The origins of push services other than the browsers' own.
    pub services: Vec<String>,
}

impl Config {
    /// The defaults.
    pub fn new(state_dir: PathBuf, runtime_dir: RuntimeDir) -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 6770).into(),
            state_dir,
            runtime_dir,
            base_path: String::new(),
            public_url: None,
            allow_origins: Vec::new(),
            trusted_proxies: Vec::new(),
            // Well under the 60 s after which nginx drops a quiet socket.
            ping_interval: Duration::from_secs(15),
            orca: false,
            log: LogConfig { json: false, level: tracing::Level::INFO, file_limit: None },
            terminal: TerminalConfig {
                shell: None,
                env: BTreeMap::new(),
                pass_env: Vec::new(),
                tmp_dir: "/tmp".into(),
                grace: Duration::from_secs(5),
                history_lines: 10_000,
                history_bytes: 4 << 20,
                limits: Limits::default(),
                // A login shell and its worker.
                reserve: Bytes(4 << 20),
            },
            fleet: FleetConfig {
                containment: None,
                cgroup_root: None,
                limits: Limits::default(),
                reserve_for: Duration::from_secs(60),
                sample_interval: Duration::from_secs(10),
            },
            pages: PageConfig { chromium: None, args: Vec::new(), max: 4 },
            previews: PreviewConfig { ports: 6780..=6799, listen: None, domain: None },
            retention: Retention {
                count: 1000,
                age: Duration::from_secs(7 * 86_400),
                bytes: 256 << 20,
            },
            worktrees: WorktreeConfig {
                dir: None,
                fetch_timeout: Duration::from_secs(60),
                hook_timeout: Duration::from_secs(600),
                // Above what dev servers take by default, below the kernel's ephemeral ports.
                ports: 10_000..=29_999,
                watches: 8192,
            },
            agents: AgentConfig::default(),
            push: PushConfig::default(),
            hosts: HostsConfig::default(),
            webhook: WebhookConfig {
                url: None,
                token: None,
                json: false,
                on: vec![StatusState::NeedsInput, StatusState::Idle, StatusState::Ended],
                delay: Duration::from_secs(3),
            },
        }
    }
}
