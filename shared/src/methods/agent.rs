//! Methods about agents: terminals that were started for a task, in a worktree.
//!
//! An agent is named by its terminal's id, or by its name.

use std::collections::BTreeMap;

use super::{params, results};
use crate::ids::{QuestionId, TerminalId};
use crate::resources::{Bytes, Cores};
use crate::status::{Source, Status, StatusState};
use crate::terminal::Terminal;
use crate::time::{Span, Timestamp};

params! {
    /// Makes a worktree, runs its setup hook, starts `command` there and queues `prompt`; a failure
    /// takes all of it back. Until the agent is released, the same start returns it.
    #[derive(Default)]
    pub struct AgentStart {
        /// A selector. Needed unless `worktree` is given.
        #[serde(default)]
        #[ts(as = "Option<String>", optional)]
        pub repo: String,
        /// Of the agent, its worktree and its branch. With `worktree`, that one's name if absent.
        #[serde(default)]
        #[ts(as = "Option<String>", optional)]
        pub name: String,
        /// A selector: start in this worktree, which the agent's release then leaves alone.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub worktree: Option<String>,
        /// A program and its arguments. If absent, the program of `profile`.
        #[serde(default)]
        #[ts(as = "Option<Vec<String>>", optional)]
        pub command: Vec<String>,
        /// One of `agent.profiles`. If absent, the command's program picks it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub profile: Option<String>,
        /// The first message, delivered once the agent can take it.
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
        /// That of `agent.placement`. The start fails with `busy` if its key has had a later one.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(skip)]
        pub ballot: Option<String>,
    }

    /// Says how well this server suits a new agent, for a client that chooses among several.
    pub struct AgentPlacement {
        /// A selector.
        pub repo: String,
        pub name: String,
        pub key: Option<String>,
        /// Claims `key` for one attempt to place it. It fails with `busy`, and the `ballot` to beat,
        /// if the key has had one that sorts later.
        pub ballot: Option<String>,
    }

    /// Lists the agents that are not released, each with its status.
    #[derive(Default)]
    pub struct AgentList {
        /// Add the released ones that are still on record.
        pub all: Option<bool>,
        /// Only the children of this terminal.
        pub parent: Option<TerminalId>,
    }

    /// Waits until agents have a status. The result is the first of them that has it.
    #[derive(Default)]
    pub struct AgentWait {
        /// An agent's name, or the id of any terminal.
        #[serde(default)]
        #[ts(as = "Option<String>", optional)]
        pub id: String,
        /// Several of them, in place of `id`. The result then lists in `agents` those that have it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ids: Option<Vec<String>>,
        /// Return when any of them has it, and not when all do.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub any: Option<bool>,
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
        /// The agent's id of the conversation that this is about. It counts for no other.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub session: Option<String>,
    }

    /// Queues a message. It is delivered once, when the agent is idle, never into a dialog or over
    /// a draft. It wakes an agent that sleeps.
    #[derive(Default)]
    pub struct AgentTell {
        /// An agent's name, or the id of any terminal.
        pub id: String,
        pub text: String,
        /// A repeat with the same key returns the first message, and queues nothing.
        pub key: Option<String>,
        /// Answer only when it has been delivered or has failed.
        pub wait: Option<bool>,
        /// How long to wait for that, or for the memory to wake the agent; 30 s if absent.
        pub timeout: Option<Span>,
    }

    /// Takes a message out of the queue, so that it fails. One whose delivery has begun stays as it is.
    pub struct AgentWithdraw {
        /// An agent's name, or the id of any terminal.
        pub id: String,
        pub message: crate::ids::MessageId,
    }

    /// Picks a choice of the question in a terminal's status. Fails if the question has changed.
    pub struct AgentAnswer {
        /// An agent's name, or the id of any terminal.
        pub id: String,
        /// `status.question.id`.
        pub question: QuestionId,
        /// The place in `status.question.choices`, from 1.
        pub choice: u32,
    }

    /// Returns the whole of an agent's last answer.
    pub struct AgentResult {
        /// An agent's name, or the id of any terminal.
        pub id: String,
    }

    /// Lists the signs from which a terminal's status is worked out.
    pub struct AgentExplain {
        /// An agent's name, or the id of any terminal.
        pub id: String,
    }

    /// Starts an agent that has ended again, in the conversation that it had.
    #[derive(Default)]
    pub struct AgentResume {
        /// An agent's name, or the id of any terminal that ran one.
        pub id: Option<String>,
        /// In place of `id`: every agent that has ended, and is neither closed nor asleep.
        pub all: Option<bool>,
        /// How long to wait for memory; an hour if absent.
        pub queue: Option<Span>,
    }

    /// Ends an idle agent's processes to free their memory. A message or a resume wakes it.
    pub struct AgentSleep {
        /// An agent's name, or the id of any terminal that was started with one.
        pub id: String,
    }

    /// Lists the kinds of agent that Berth knows, and which of them are installed.
    #[derive(Default)]
    pub struct AgentProfiles {}
}

results! {
    pub struct Suitability {
        /// An agent or a terminal with the key is on record here, or is being started.
        pub has_key: bool,
        /// The repository has an agent of that name here.
        pub has_name: bool,
        /// The repository is here, and answers.
        pub has_repo: bool,
        pub draining: bool,
        /// What a new agent may reserve, less what those that are being started will.
        pub room_bytes: Option<u64>,
        /// Those that have not ended, and agents that are being started.
        pub terminals: usize,
    }

    pub struct Agents {
        /// Oldest first.
        pub agents: Vec<Terminal>,
        /// True until the store has been read: more may come, so an empty list proves nothing.
        pub loading: bool,
    }

    pub struct Waited {
        #[serde(flatten)]
        pub terminal: Terminal,
        /// Of a wait with `ids`: all that have the status, in the order given.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[ts(as = "Option<Vec<Terminal>>", optional)]
        pub agents: Vec<Terminal>,
    }

    #[serde(untagged)]
    pub enum Resumed {
        All { agents: Vec<Terminal>, failures: Vec<NotResumed> },
        One(Box<Terminal>),
    }

    pub struct NotResumed {
        pub id: TerminalId,
        pub title: String,
        pub error: crate::Error,
    }

    #[derive(Eq)]
    pub struct Answer {
        pub text: String,
        pub answered_at: Timestamp,
        /// A part is missing: it was too long, or had scrolled out of the agent's screen.
        pub partial: bool,
    }

    pub struct Explanation {
        pub status: Status,
        pub profile: Option<String>,
        pub signs: Vec<Sign>,
    }

    /// One thing that was observed, in words.
    pub struct Sign {
        pub source: Source,
        pub text: String,
    }

    pub struct Profiles {
        pub profiles: Vec<ProfileSummary>,
        /// Whether git is on the user's PATH too.
        #[serde(default)]
        pub has_git: bool,
    }

    pub struct ProfileSummary {
        pub name: String,
        pub title: String,
        pub program: String,
        pub installed: bool,
        /// Where the program was found on the user's PATH.
        pub path: Option<String>,
        /// The version of the agent that the profile was run against.
        pub tested_with: Option<String>,
        /// The user's file that adds or changes it.
        pub file: Option<String>,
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
