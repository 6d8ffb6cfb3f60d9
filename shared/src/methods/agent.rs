//! Methods about agents: terminals that were started in a worktree of their own.
//!
//! An agent is named by its terminal's id, or by its name.

use std::collections::BTreeMap;

use super::{params, results};
use crate::ids::TerminalId;
use crate::resources::{Bytes, Cores};
use crate::status::StatusState;
use crate::terminal::Terminal;
use crate::time::Span;

params! {
    /// Makes a worktree, runs its setup hook, starts `command` there and types `prompt`; a failure
    /// takes all of it back. Until the agent is released, the same start returns it.
    #[derive(Default)]
    pub struct AgentStart {
        /// A selector.
        pub repo: String,
        /// Of the agent, its worktree and its branch.
        pub name: String,
        pub command: Vec<String>,
        /// Typed and submitted once the program reads its terminal.
        pub prompt: Option<String>,
        /// The terminal on whose behalf it is started.
        pub parent: Option<TerminalId>,
        /// Where the branch starts. If absent: a remote's branch of this name, which it then
        /// tracks, or else the HEAD of the main checkout.
        pub base: Option<String>,
        /// Check out the branch that already has this name, here or on a remote. A release keeps it.
        pub existing: Option<bool>,
        /// Fetch from the repository's remotes first.
        pub fetch: Option<bool>,
        /// Copy nothing and run no setup hook.
        pub no_hooks: Option<bool>,
        pub env: Option<BTreeMap<String, String>>,
        /// A start that repeats a key returns the agent of the first, even after its release.
        pub key: Option<String>,
        pub cols: Option<u32>,
        pub rows: Option<u32>,
        /// Past this much memory, its largest process is killed.
        pub memory_max: Option<Bytes>,
        pub swap_max: Option<Bytes>,
        pub cpu_max: Option<Cores>,
        pub pids_max: Option<u32>,
        /// The memory that it is expected to grow to, and that has to be free for it to start.
        pub reserve: Option<Bytes>,
        /// How long to wait for that memory; an hour if absent.
        pub queue: Option<Span>,
        /// Release it once it has been idle or ended for this long, whatever the server's policy.
        pub release_after: Option<Span>,
    }

    /// Lists the agents that are not released, each with its status.
    #[derive(Default)]
    pub struct AgentList {
        /// Add the released ones that are still on record.
        pub all: Option<bool>,
        /// Only the children of this terminal.
        pub parent: Option<TerminalId>,
    }

    /// Waits for a status. It takes the id of any terminal.
    #[derive(Default)]
    pub struct AgentWait {
        pub id: String,
        /// If absent: `needs_input`, `idle` or `ended`.
        #[serde(rename = "for")]
        pub states: Option<Vec<StatusState>>,
        pub timeout: Option<Span>,
        /// How long an `idle` that rests on silence alone must have lasted.
        pub idle: Option<Span>,
    }

    /// Closes an agent, and removes its worktree and branch where nothing would be lost.
    #[derive(Default)]
    pub struct AgentRelease {
        pub id: String,
        /// Release its children too, and theirs.
        pub children: Option<bool>,
        /// Save what would be lost, and remove the worktree all the same.
        pub force: Option<bool>,
        pub keep_worktree: Option<bool>,
    }

    /// Says what the program of any terminal is doing: `working`, `needs_input` or `idle`.
    pub struct AgentReport {
        pub id: TerminalId,
        pub state: StatusState,
        pub message: Option<String>,
        /// The report lapses after this long, and not by the terminal's output or silence.
        pub ttl: Option<Span>,
    }
}

results! {
    pub struct Agents {
        /// Oldest first.
        pub agents: Vec<Terminal>,
        /// True until the store has been read: more may come, so an empty list proves nothing.
        pub loading: bool,
    }

    pub struct Released {
        #[serde(flatten)]
        pub terminal: Terminal,
        /// Whether the worktree is gone.
        pub removed: bool,
        /// Why it is not, as `would_lose_work`; null if it is gone or was to be kept.
        pub kept: Option<crate::Error>,
        /// Ignored folders that were moved into a rescue, the largest first.
        pub kept_folders: Vec<crate::worktree::KeptFolder>,
        /// Where those, and the work of a forced release, were saved.
        pub rescues: Vec<crate::worktree::Rescue>,
        /// Such as that the branch is kept, because it is not merged.
        pub warnings: Vec<String>,
        /// The descendants that were released with it.
        pub children: Vec<Released>,
    }
}
