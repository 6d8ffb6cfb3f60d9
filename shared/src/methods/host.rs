//! Methods about the other servers that this one relays to, and about taking a server out of use.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{params, results};
use crate::ids::{RepoId, TerminalId, WorktreeId};
use crate::terminal::Terminal;
use crate::time::Timestamp;

/// With a host's name and then `/ws` or `/forward/PORT` after it, that route of that host.
pub const HOSTS_ROUTE: &str = "/hosts/";
/// A relay sends this header to its hosts, which then relay nothing for that socket.
pub const RELAYED_HEADER: &str = "berth-relayed";

params! {
    /// Lists the hosts that this server relays to.
    #[derive(Default)]
    pub struct HostList {
        /// The `version` of an earlier answer. The call then waits for a change, for 45 s at most.
        pub after: Option<String>,
    }

    /// Puts a host into this server's file of hosts, or replaces the one of that name.
    pub struct HostAdd {
        pub name: String,
        pub url: String,
        pub token: String,
    }

    /// Takes a host out of the file, or forgets a discovered one that is gone.
    pub struct HostRm {
        pub name: String,
    }

    /// Stops this server from taking new agents and worktrees, and lists the work that it holds.
    #[derive(Default)]
    pub struct HostDrain {
        /// Take new work again.
        pub undo: Option<bool>,
    }
}

results! {
    pub struct Hosts {
        /// This server's own name: that of its machine or pod.
        pub name: String,
        pub version: String,
        /// Every host, in order.
        pub names: Vec<String>,
        /// With `after`, only those that have changed since.
        pub hosts: Vec<HostSummary>,
        /// False while there is a `problem`, and until the file and the DNS have first been read.
        pub complete: bool,
        /// Why the file of hosts or the discovery has failed. The hosts from before stay listed.
        pub problem: Option<String>,
    }

    /// What a relay has last heard of one host. The figures stay while the host does not answer.
    pub struct HostSummary {
        pub name: String,
        pub url: String,
        /// It was found through DNS, and is in no file.
        pub discovered: bool,
        pub state: HostState,
        /// When `state` began.
        pub since: Timestamp,
        /// What is wrong, unless `state` is `ok` or `connecting`.
        pub problem: Option<String>,
        /// Null if it runs the relay's release or has not answered; else such as `0.3.0`, or
        /// `earlier` if it is too old to say.
        pub other_release: Option<String>,
        /// It takes no new agents or worktrees.
        pub draining: bool,
        /// Those that have not ended. Null until it has listed them.
        pub terminals: Option<usize>,
        /// The terminals that need input, from the one that has waited longest.
        pub asking: Vec<Terminal>,
    }

    pub struct HostAdded {
        pub name: String,
        pub url: String,
        pub replaced: bool,
    }

    pub struct HostRemoved {
        pub name: String,
        pub removed: bool,
    }

    /// The work that would end, or be out of reach, if the server were taken away.
    pub struct Drained {
        pub draining: bool,
        /// It holds nothing of the below, and has looked everywhere.
        pub empty: bool,
        /// Terminals that run, and agents that are not released.
        pub terminals: Vec<HeldTerminal>,
        /// Those with uncommitted or untracked files.
        pub worktrees: Vec<HeldWorktree>,
        /// Those with commits that no remote has.
        pub repos: Vec<HeldRepo>,
        pub rescues: usize,
        /// Creates that wait for memory, and agents that are being started.
        pub starting: usize,
        /// What could not be looked at.
        pub warnings: Vec<String>,
    }

    pub struct HeldTerminal {
        pub id: TerminalId,
        pub title: String,
        pub status: crate::status::StatusState,
    }

    pub struct HeldWorktree {
        pub id: WorktreeId,
        pub name: String,
        pub path: String,
        /// Those in submodules count too, and so does a submodule with commits that were not pushed.
        pub changed_files: usize,
    }

    pub struct HeldRepo {
        pub id: RepoId,
        pub name: String,
        pub path: String,
        /// The branches, the stash and the detached checkouts that have such commits.
        pub unpushed: Vec<String>,
    }

    /// What a server tells its relay with each pong.
    pub struct HostFacts {
        /// Random, and the same for as long as the gateway runs. It tells two names of one server.
        pub id: String,
        /// That of its machine or pod.
        pub name: String,
        pub release: String,
        pub draining: bool,
    }

    /// The first message on a socket through a relay. All that follows is the host's.
    #[derive(Default)]
    pub struct RelayGreeting {
        /// The host has agreed to pacing.
        #[serde(default)]
        pub paced: bool,
        /// Why the host was not reached. The socket then closes.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<crate::Error>,
    }
}

/// How a host answers its relay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum HostState {
    /// The first attempt is under way.
    Connecting,
    Ok,
    /// It is connected, and a ping has waited for over a second.
    Slow,
    /// It answers, and says that its store or its work plane is stalled.
    Degraded,
    /// It does not answer. Its terminals may well be running.
    Gone,
    /// It answers, and does not take the token.
    Refused,
}

impl HostState {
    /// Whether what the relay knows of the host is current.
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Ok | Self::Slow | Self::Degraded)
    }
}

impl std::fmt::Display for HostState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
