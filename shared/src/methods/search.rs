//! The method that searches the text of all terminals.

use super::{params, results};
use crate::error::Error;
use crate::ids::TerminalId;

params! {
    /// Finds the lines that match a regular expression, in the history and on the screen of every
    /// terminal that is not closed.
    #[derive(Default)]
    pub struct TerminalSearch {
        /// Matched against each line. A line that has wrapped counts as one.
        pub pattern: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ignore_case: Option<bool>,
        /// A selector: only the terminals of this worktree.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub worktree: Option<String>,
        /// Only this terminal.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub terminal: Option<TerminalId>,
        /// The most matches to return. The terminals share it evenly, and each keeps its newest.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub limit: Option<u32>,
    }
}

results! {
    pub struct TerminalMatches {
        /// The oldest terminal first, and the lines of each in their order.
        pub matches: Vec<TerminalMatch>,
        /// More lines match than the limit allows.
        pub truncated: bool,
        /// How many terminals were searched.
        pub searched: usize,
        /// The terminals that could not be searched.
        pub failures: Vec<SearchFailure>,
        /// True until the store has been read: there may be more terminals.
        pub loading: bool,
    }

    pub struct TerminalMatch {
        pub terminal: TerminalId,
        pub title: String,
        /// The number of the line, for `terminal.read`.
        pub cursor: u64,
        /// The line, or of a long one the part around its first match.
        pub line: String,
        /// True if `line` is only a part.
        pub cut: bool,
        /// True if a full-screen program covers the line. `cursor` leads to it once that has left.
        #[serde(default)]
        pub hidden: bool,
    }

    pub struct SearchFailure {
        pub terminal: TerminalId,
        pub title: String,
        pub error: Error,
    }
}
