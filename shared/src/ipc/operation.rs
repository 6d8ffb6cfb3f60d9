//! The disk jobs that run the user's own git, `gh` and `glab`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::repo::{Site, messages};
use crate::ids::WorktreeId;
use crate::methods::Performed;
use crate::review::PullRequest;

messages! {
    /// Does one thing in a worktree. It answers with any number of [`Update`]s, and last with `Done`.
    pub struct Operate {
        pub site: Site,
        /// Names its backups.
        pub id: WorktreeId,
        /// The refs that may be its base, best first.
        pub bases: Vec<String>,
        pub action: Action,
    }

    pub enum Action {
        /// Only what every action begins with: takes back a step that was interrupted.
        Recover,
        Stage { paths: Vec<String>, unstage: bool },
        Discard { paths: Vec<String>, unstaged: bool },
        DeletePath { path: String },
        Fetch,
        Commit { message: String, all: bool, staged: bool, key: Option<String> },
        Sync { merge: bool, onto: Option<String> },
        Continue,
        Abort,
        Push { force: bool },
        OpenPullRequest { title: Option<String>, body: Option<String>, draft: bool },
        /// All of a landing that comes before its check.
        PrepareLanding { into: Option<String>, message: Option<String> },
        FinishLanding { landing: Landing, squash: bool, message: Option<String> },
    }

    /// The commits that a landing was prepared with. It fails if one of them has moved since.
    pub struct Landing {
        /// The full name of the branch to move.
        pub into: String,
        /// Where that branch was.
        pub tip: String,
        /// What the work sits on: `tip`, or its upstream if that is further on.
        pub onto: String,
        pub head: String,
    }

    pub enum Update {
        Step(String),
        /// Printed by git, or by one of its hooks.
        Line(String),
        Done(Box<Finished>),
    }

    #[derive(Default)]
    pub struct Finished {
        pub done: Performed,
        /// From `PrepareLanding`, unless there is nothing to land.
        pub landing: Option<Landing>,
        pub pull_request: Option<PullRequest>,
    }

    /// Reads the state of pull requests of one forge and host, in one request.
    pub struct PollPullRequests {
        pub requests: Vec<PullRequest>,
    }

    pub struct Polled {
        /// In the order of the job.
        pub requests: Vec<PullRequest>,
        /// Set if the user's quota at this host is low: the time until it is renewed.
        pub pause: Option<Duration>,
    }
}
