//! Messages between the gateway and a terminal worker.
//!
//! A worker outlives upgrades, so a gateway speaks every version from [`OLDEST_PROTOCOL`] on.
//! Each connection opens with one [`Request`]. Most get one `Result` in reply, and hanging up
//! cancels them. `Watch` is followed by [`Notice`]s, and the reply to `Attach` by frames.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::disk::Preflighted;
use super::record::TerminalRecord;
use super::search::Query;
use crate::error::Error;
use crate::ids::{ClientId, MessageId, QuestionId, TerminalId};
use crate::methods::{AgentReport, Resume, TerminalRead, TerminalSend};
use crate::paths::RuntimeDir;
use crate::process::Identity;
use crate::profile::Appearance;
use crate::resources::Bytes;
use crate::status::Status;
use crate::terminal::{Daemon, Size};
use crate::time::{Span, Timestamp};

pub const PROTOCOL: u32 = 1;
pub const OLDEST_PROTOCOL: u32 = 1;

/// How often a worker checks that its files are still there.
pub const BEAT_INTERVAL: std::time::Duration = std::time::Duration::from_secs(5);
/// A worker shows that it is alive at one beat in this many. These notices are a large part of what
/// an idle fleet costs, and any call finds a silent worker sooner.
pub const BEATS_PER_NOTICE: u32 = 2;
/// How long a program may take to start. Only a stalled directory or executable takes longer.
pub const START_DEADLINE: std::time::Duration = std::time::Duration::from_secs(7);

/// The first message to the template of terminal workers: what is the same for all of them. Each
/// byte after it comes with a socket, and asks for a worker that is linked to that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Common {
    /// The agents to know by sight.
    pub appearances: Vec<Appearance>,
}

/// The first message from a new worker's socket: its pid, or the number of the error for which
/// the template could not make it.
pub type Forked = Result<u32, i32>;

/// The first message to a new worker's socket, which then serves as a `Watch`. If
/// `restores` is set, a saved screen follows in a message of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub record: TerminalRecord,
    pub runtime_dir: RuntimeDir,
    /// The record's command, with what its profile adds.
    pub command: Vec<String>,
    /// The first message, which goes into the queue.
    pub prompt: Option<String>,
    /// The id that the command gives to a new conversation. It counts once the agent has worked.
    pub new_session: Option<String>,
    /// Whether the command's profile has given it hooks.
    pub has_hooks: bool,
    /// The whole environment of the program, which `SHELL` is read from.
    pub environment: BTreeMap<String, String>,
    pub preflight: Preflighted,
    pub grace: Span,
    pub history_lines: usize,
    pub history_bytes: usize,
    pub restores: bool,
}

/// The message that opens a connection to a terminal worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub protocol: u32,
    /// The incarnation that the gateway means. A worker of another one refuses.
    pub incarnation: u32,
    /// The call is made for a read-only token, whose share of the worker's time is smaller.
    #[serde(default, rename = "readOnly", skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    pub call: Call,
}

/// What the gateway asks of a terminal worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Call {
    /// The worker sends its report, and then notices. `Close` may follow on the same connection,
    /// and gets no reply but those notices.
    Watch,
    Close {
        closed_at: Timestamp,
    },
    /// Save the screen now if it has changed. The reply says whether it had.
    Checkpoint,
    /// Answered with a [`Report`], as is `Resize`.
    Probe,
    Resize(Size),
    Send(TerminalSend),
    Read(TerminalRead),
    WaitText {
        pattern: String,
        cursor: Option<u64>,
    },
    WaitIdle {
        quiet: Span,
    },
    Attach(Attach),
    /// Answered with a [`Report`]. A worker that tells no status refuses it.
    Claim(AgentReport),
    /// Kill the largest process, since all terminals together hold more than this.
    Shed(Bytes),
    /// Answered with a [`Report`]. The workers of the first release refuse this and all below.
    Hook(Hook),
    /// Answered with the message: at once, or with `wait` when it is no longer queued.
    Tell {
        id: MessageId,
        text: String,
        wait: bool,
    },
    /// Answered with the message.
    Withdraw(MessageId),
    /// Answered with a [`Report`], when the choice has been made.
    Choose {
        question: QuestionId,
        choice: u32,
    },
    /// Answered with the agent's last answer, or null.
    LastAnswer,
    Explain,
    /// Fails with `not_idle` unless the terminal could be ended now without cutting anything short.
    CheckIdle,
    /// Ends the terminal as asleep, if its agent is idle. What that has left running ends with it.
    Sleep,
    /// Answered with the lines that match, the newest first.
    Search(Query),
}

impl Call {
    /// Whether its connection may stay open for long, and so counts as a viewer's.
    pub fn lasts(&self) -> bool {
        matches!(
            self,
            Self::Attach(_)
                | Self::WaitText { .. }
                | Self::WaitIdle { .. }
                | Self::Tell { wait: true, .. }
        )
    }
}

/// An event of one of an agent's conversations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub event: HookEvent,
    pub session: Option<String>,
    /// The answer, the error, or what is asked.
    pub text: Option<String>,
    /// As that of a report.
    pub ttl: Option<Span>,
    /// It comes from a hook that Berth gave to this launch alone. A hook in the user's settings is
    /// also run by any other agent that this one starts.
    pub is_own: bool,
}

/// What has happened in a conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookEvent {
    /// It has begun, and holds nothing to continue yet.
    Began,
    /// An earlier one has been opened.
    Resumed,
    Working,
    NeedsInput,
    Idle,
    Failed,
}

/// Turns a connection into one viewer's stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attach {
    /// The number that the frames carry, so that the gateway can pass them on untouched.
    pub stream: u32,
    pub client_id: Option<ClientId>,
    pub resume: Option<Resume>,
    pub window: u32,
    pub lossless: bool,
    pub history: bool,
    /// Use no more of `window` than the viewer's link carries in a moment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paced: bool,
}

/// What a worker sends to a gateway that watches it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Notice {
    Report(Box<Report>),
    Beat,
    /// Where the output ends. Sent to a new watcher, and when it has moved, at most once a second.
    Printed(u64),
    /// A new checkpoint is in the runtime directory.
    Checkpoint,
}

/// All that a worker knows. It is also its file in the runtime directory, and enough to adopt it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(flatten)]
    pub header: WorkerHeader,
    /// The record as launched, with the state, size, child, close and exit as they are now. The
    /// state is `ended` only when the whole tree is gone, but for `daemons`.
    pub record: TerminalRecord,
    pub program_title: Option<String>,
    /// The profile of the agent that is in the foreground.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Why the program never started.
    pub failure: Option<Error>,
    /// Processes that SIGKILL has not ended yet.
    pub survivors: Vec<u32>,
    /// The daemons that the end has spared. The worker stays to keep them, and from then on files
    /// its report under [`RuntimeDir::custody_report`]. The last one there names none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub daemons: Vec<Spared>,
    /// With a number that each change raises. The file has none, since it would be out of date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<(u64, Status)>,
}

/// A daemon in custody, with what it takes to find it again if its worker is killed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spared {
    pub daemon: Daemon,
    pub start_time: u64,
}

/// The part of a report that no version changes, so that any worker can be named and closed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerHeader {
    pub protocol: u32,
    pub release: String,
    pub id: TerminalId,
    pub incarnation: u32,
    pub worker: Identity,
}

impl WorkerHeader {
    /// Whether this release speaks the worker's version of the protocol.
    pub fn is_understood(&self) -> bool {
        (OLDEST_PROTOCOL..=PROTOCOL).contains(&self.protocol)
    }
}
