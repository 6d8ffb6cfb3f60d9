//! A terminal as clients see it.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::{Error, Result, quote};
use crate::ids::{RepoId, TerminalId, WorktreeId};
use crate::limits;
use crate::message::Message;
use crate::resources::{Limits, OutOfMemory};
use crate::status::Status;
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Terminal {
    pub id: TerminalId,
    pub state: State,
    pub liveness: Liveness,
    /// 1 at first; each restart raises it.
    pub incarnation: u32,
    /// The title that someone gave it, else the name of its command.
    pub title: String,
    /// The title that its program last set.
    pub program_title: Option<String>,
    /// Empty for the user's login shell.
    pub command: Vec<String>,
    pub cwd: String,
    pub worktree: Option<WorktreeId>,
    pub cols: u16,
    pub rows: u16,
    /// Null once it has ended, as is `workerPid`: the number may be another process's by then.
    pub pid: Option<u32>,
    pub worker_pid: Option<u32>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// When someone dismissed it. Never cleared.
    pub closed_at: Option<Timestamp>,
    /// How it ended. Null until it has.
    pub exit: Option<Exit>,
    /// Why `liveness` is `unverifiable`.
    pub problem: Option<String>,
    #[serde(default)]
    pub status: Status,
    /// Null unless `agent.start` made it.
    #[serde(default)]
    pub agent: Option<Agent>,
    /// The profile of the coding agent that runs in it. Left out for any other program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub profile: Option<String>,
    /// The agent's own id of the conversation that `agent.resume` would continue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub session: Option<String>,
    /// The queued messages and the last few others, oldest first. Left out if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<Message>>", optional)]
    pub messages: Vec<Message>,
    #[serde(default)]
    pub limits: Limits,
    /// Set once one of its processes has been killed for its memory.
    pub out_of_memory: Option<OutOfMemory>,
    /// The daemons that its end has spared, for as long as they run. Left out if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<Daemon>>", optional)]
    pub daemons: Vec<Daemon>,
}

impl Terminal {
    /// Whether it runs, or is an agent that has not been released.
    pub fn holds_work(&self) -> bool {
        self.state != State::Ended || self.agent.as_ref().is_some_and(|it| it.released_at.is_none())
    }
}

/// A process that outlives its terminal, because others are connected to a socket of its.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Daemon {
    /// The terminal that started it.
    pub terminal: TerminalId,
    pub pid: u32,
    pub name: String,
    /// The connections that keep it, as last counted. At 0 it is being ended.
    pub clients: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    /// Also the name of its worktree and its branch, if its start made those.
    pub name: String,
    pub repo: RepoId,
    /// The terminal on whose behalf it was started.
    pub parent: Option<TerminalId>,
    /// It was started in a worktree that existed, which its release leaves alone. Left out if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub borrows_worktree: bool,
    /// When its release ended.
    pub released_at: Option<Timestamp>,
    /// Those of its worktree's create.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub warnings: Vec<String>,
}

/// Within one incarnation the state only moves forward, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "TerminalState")]
pub enum State {
    Starting,
    Running,
    Closing,
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    Alive,
    /// Proven by a dead identity, and final.
    Exited,
    /// The worker does not answer, which proves nothing.
    Unverifiable,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Exit {
    pub cause: Cause,
    pub code: Option<i32>,
    /// By name, as in `SIGKILL`.
    pub signal: Option<String>,
}

impl Exit {
    /// An ending in which nobody saw the program's status.
    pub const fn unseen(cause: Cause) -> Self {
        Self { cause, code: None, signal: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ExitCause")]
pub enum Cause {
    Exited,
    Signaled,
    Closed,
    OutOfMemory,
    /// `agent.sleep` ended it, and a message starts it again.
    Asleep,
    /// Its worker was killed, or the host went down.
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const DEFAULT: Self = Self { cols: 120, rows: 40 };

    /// Checks numbers that came from a client.
    pub fn new(cols: u32, rows: u32) -> Result<Self> {
        let within = |n, range: std::ops::RangeInclusive<u16>| {
            u16::try_from(n).ok().filter(|n| range.contains(n))
        };
        match (within(cols, limits::COLS), within(rows, limits::ROWS)) {
            (Some(cols), Some(rows)) => Ok(Self { cols, rows }),
            _ => Err(Error::invalid(format!(
                "a size of {cols}x{rows} is out of range: cols must be {} to {} and rows {} to {}",
                limits::COLS.start(),
                limits::COLS.end(),
                limits::ROWS.start(),
                limits::ROWS.end(),
            ))),
        }
    }
}

/// What `terminal.wait` waits for: `exit`, `idle` or `text:REGEX`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Condition {
    Exit,
    Idle,
    Text(String),
}

impl Condition {
    /// Compiles the pattern of a `text:` condition. `^` and `$` match at every line.
    pub fn compile(pattern: &str) -> Result<regex::Regex> {
        // Keeps a pattern such as `\w{1000}` from costing a worker more than its screen does.
        const COMPILED_BYTES: usize = 2 << 20;
        regex::RegexBuilder::new(pattern)
            .multi_line(true)
            .size_limit(COMPILED_BYTES)
            .dfa_size_limit(COMPILED_BYTES)
            .build()
            .map_err(|cause| {
                let cause = cause.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Error::invalid(format!("{} is not a regular expression: {cause}", quote(pattern)))
            })
    }
}

impl std::str::FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("text:")) {
            ("exit", _) => Ok(Self::Exit),
            ("idle", _) => Ok(Self::Idle),
            (_, Some(pattern)) if pattern.len() <= limits::PATTERN_BYTES => {
                Ok(Self::Text(pattern.to_owned()))
            }
            (_, Some(_)) => Err(Error::invalid(format!(
                "the pattern is longer than {} bytes",
                limits::PATTERN_BYTES
            ))),
            _ => Err(Error::invalid(format!(
                "cannot wait for {}: use exit, idle or text:REGEX",
                quote(text)
            ))),
        }
    }
}

impl TryFrom<String> for Condition {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        match condition {
            Condition::Exit => "exit".to_owned(),
            Condition::Idle => "idle".to_owned(),
            Condition::Text(pattern) => format!("text:{pattern}"),
        }
    }
}
