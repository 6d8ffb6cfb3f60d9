//! Review comments and pull requests, as clients see them.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::{CommentId, MessageId};
use crate::methods::results;
use crate::time::Timestamp;

results! {
    #[ts(rename = "ReviewComment")]
    pub struct Comment {
        pub id: CommentId,
        pub path: String,
        /// From 1. With `endLine`, where the code is now.
        pub line: u32,
        pub end_line: u32,
        pub text: String,
        /// The first of the lines as they were, cut to 200 bytes.
        pub code: String,
        /// Set if the lines are those of this commit's version of the file, which never move.
        pub commit: Option<String>,
        /// The lines have been changed or deleted since, so `line` is where they were.
        pub outdated: bool,
        /// The last message that has taken it to an agent.
        pub sent: Option<MessageId>,
        pub created_at: Timestamp,
    }

    /// On GitHub, or a merge request on GitLab.
    pub struct PullRequest {
        pub forge: Forge,
        pub url: String,
        pub number: u64,
        pub state: PullRequestState,
        /// Of its last commit; null if it has none, or none is known yet.
        pub checks: Option<Checks>,
        /// Why its state could not be read the last time.
        pub problem: Option<String>,
    }
}

/// A service that hosts repositories.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Forge {
    GitHub,
    GitLab,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestState {
    Draft,
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Checks {
    Pending,
    Passed,
    Failed,
}

impl PullRequest {
    /// Whether it is neither merged nor closed, and so worth asking about.
    pub fn is_open(&self) -> bool {
        matches!(self.state, PullRequestState::Draft | PullRequestState::Open)
    }

    /// The host in its address.
    pub fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }
}
