//! Methods about terminals.

use std::collections::BTreeMap;

use super::{params, results};
use crate::ids::{ClientId, TerminalId};
use crate::resources::{Bytes, Cores};
use crate::terminal::{Condition, Terminal};
use crate::time::Span;
use crate::workspace::Direction;

params! {
    /// Starts a program in a new terminal, which stays until it is closed.
    #[derive(Default)]
    pub struct TerminalCreate {
        /// A program and its arguments; the user's login shell if absent or empty.
        pub command: Option<Vec<String>>,
        /// A selector. If absent, the terminal belongs to the worktree that holds `cwd`, if any.
        pub worktree: Option<String>,
        /// An absolute path; if absent, the top of the worktree or else the user's home.
        pub cwd: Option<String>,
        pub env: Option<BTreeMap<String, String>>,
        pub title: Option<String>,
        /// A create that repeats a key returns the terminal of the first.
        pub key: Option<String>,
        pub cols: Option<u32>,
        pub rows: Option<u32>,
        /// Past this much memory, its largest process is killed.
        pub memory_max: Option<Bytes>,
        /// 0 if absent while `memoryMax` is set.
        pub swap_max: Option<Bytes>,
        pub cpu_max: Option<Cores>,
        /// Processes and threads.
        pub pids_max: Option<u32>,
        /// The memory that it is expected to grow to, and that has to be free for it to start.
        pub reserve: Option<Bytes>,
        /// Wait this long for that memory, in place of failing with `insufficient_memory`.
        pub queue: Option<Span>,
    }

    /// Creates a terminal beside terminal `id`, with the limits of that one and by default in
    /// its current directory.
    pub struct TerminalSplit {
        pub id: TerminalId,
        pub direction: Option<Direction>,
        /// The share of the pane that terminal `id` keeps.
        pub ratio: Option<f64>,
        pub command: Option<Vec<String>>,
        pub cwd: Option<String>,
        pub env: Option<BTreeMap<String, String>>,
        pub title: Option<String>,
        pub key: Option<String>,
        pub cols: Option<u32>,
        pub rows: Option<u32>,
    }

    /// Lists the terminals that are not closed, ended ones included.
    #[derive(Default)]
    pub struct TerminalList {
        /// Add the closed ones that are still on record.
        pub all: Option<bool>,
    }

    /// Says whether a terminal runs, and how it ended.
    pub struct TerminalShow {
        pub id: TerminalId,
    }

    pub struct TerminalRename {
        pub id: TerminalId,
        /// Empty to go back to the name of the command.
        pub title: String,
    }

    pub struct TerminalResize {
        pub id: TerminalId,
        pub cols: u32,
        pub rows: u32,
    }

    /// Runs the program of an ended terminal again. An agent is not given its task again.
    pub struct TerminalRestart {
        pub id: TerminalId,
        /// The incarnation that ended. With it, a repeated restart starts nothing more.
        pub incarnation: Option<u32>,
    }

    /// Ends every process of a terminal, and answers once they are gone.
    pub struct TerminalClose {
        pub id: TerminalId,
    }

    /// Types `text` or `data`, then `keys`, then Enter. All of it is taken, or none (`busy`).
    pub struct TerminalSend {
        pub id: TerminalId,
        pub text: Option<String>,
        /// Bytes in base64, for input that is not UTF-8.
        pub data: Option<String>,
        /// Named keys, such as `ctrl-c`, `up` or `shift-tab`.
        pub keys: Option<Vec<String>>,
        pub enter: Option<bool>,
        /// Paste the text, and press Enter once the program shows it. Else fail with `not_taken`.
        pub submit: Option<bool>,
        /// With `seq`, makes a repeat harmless: a `seq` no higher than this client's last is skipped.
        pub client_id: Option<ClientId>,
        pub seq: Option<u64>,
    }

    /// Reads plain text: by default all of the history and the screen.
    pub struct TerminalRead {
        pub id: TerminalId,
        /// Only this many, from the end.
        pub lines: Option<u32>,
        /// Only the visible rows.
        pub screen: Option<bool>,
        /// Only the completed lines from this cursor on.
        pub cursor: Option<u64>,
        /// With `cursor`: wait a few seconds for a completed line before answering with none.
        pub follow: Option<bool>,
    }

    /// Waits for a terminal's program to exit, to go quiet or to print some text.
    pub struct TerminalWait {
        pub id: TerminalId,
        /// `exit`, `idle` or `text:REGEX`.
        #[serde(rename = "for")]
        #[ts(type = "string")]
        pub condition: Condition,
        /// 30 s if absent.
        pub timeout: Option<Span>,
        /// The quiet that counts as idle.
        pub idle: Option<Span>,
        /// Look for text only from this cursor on, and not in the whole history.
        pub cursor: Option<u64>,
    }

    /// Opens a stream of binary frames.
    pub struct TerminalAttach {
        pub id: TerminalId,
        /// Needed to type.
        pub client_id: Option<ClientId>,
        /// Where an earlier stream stopped.
        pub resume: Option<Resume>,
        /// How many bytes may be in flight to this viewer.
        pub window: Option<u32>,
        /// Hold the program back rather than skip output. Needs write access.
        pub lossless: Option<bool>,
        /// False for snapshots of the screen alone.
        pub history: Option<bool>,
    }

    #[derive(Copy)]
    pub struct Resume {
        pub incarnation: u32,
        /// The offset of the first byte that the client has not seen.
        pub offset: u64,
    }
}

results! {
    pub struct Terminals {
        pub terminals: Vec<Terminal>,
        /// True until the store has been read: more may come, so an empty list proves nothing.
        pub loading: bool,
    }

    pub struct Sent {
        pub bytes: usize,
        /// The line that the terminal's cursor was on before this input, for `read` and `wait`.
        pub cursor: u64,
    }

    pub struct Lines {
        pub lines: Vec<String>,
        /// Where the next read goes on.
        pub cursor: u64,
        /// In a read from a cursor: the line that is still being written.
        pub partial: Option<String>,
        /// In a read from a cursor: lines that left the history before they were read.
        pub skipped: u64,
        /// True once no more can come.
        pub ended: bool,
    }

    pub struct Attached {
        pub stream: u32,
        pub incarnation: u32,
        /// True if output goes on from `resume`; otherwise a snapshot comes first.
        pub resumed: bool,
        /// How many bytes of this client's input the terminal has taken; the next frame starts here.
        pub input_seq: u64,
    }
}

impl TerminalSend {
    pub fn text(id: TerminalId, text: impl Into<String>) -> Self {
        let text = Some(text.into());
        let (data, keys, enter, submit, client_id, seq) = Default::default();
        Self { id, text, data, keys, enter, submit, client_id, seq }
    }
}

impl TerminalRead {
    pub fn all(id: TerminalId) -> Self {
        Self { id, lines: None, screen: None, cursor: None, follow: None }
    }
}

impl TerminalWait {
    pub fn new(id: TerminalId, condition: Condition) -> Self {
        Self { id, condition, timeout: None, idle: None, cursor: None }
    }
}

impl TerminalAttach {
    pub fn new(id: TerminalId) -> Self {
        Self { id, client_id: None, resume: None, window: None, lossless: None, history: None }
    }
}
