//! What a terminal is doing, as far as can be told from outside its program.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::{Error, Result, quote};
use crate::ids::QuestionId;
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
#[ts(rename = "TerminalStatus")]
pub struct Status {
    pub state: StatusState,
    pub source: Source,
    /// When `state` began. It gives the age, and tells one call for input from the next.
    pub since: Timestamp,
    /// The text of a notification, a report, a question or an error, on one line.
    pub message: Option<String>,
    /// What the screen asks. Left out if it asks nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub question: Option<Question>,
    /// The agent's turn ended in an error, such as a usage limit. Left out if it did not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub failed: bool,
}

/// A dialog, a menu or a prompt that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Question {
    pub id: QuestionId,
    pub text: String,
    /// `agent.answer` numbers them from 1. Empty if the answer has to be typed.
    pub choices: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StatusState {
    Working,
    NeedsInput,
    Idle,
    Ended,
    Unknown,
}

/// What a status rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "StatusSource")]
pub enum Source {
    /// `agent.report`, or a hook of the agent's profile.
    Report,
    /// What the screen shows: a question, an agent's spinner or its input box.
    Screen,
    /// OSC 9, 99 or 777.
    Notification,
    Bell,
    Title,
    /// OSC 9;4.
    Progress,
    /// The marks of OSC 133 around a shell's prompt.
    Shell,
    /// Output, or the lack of it.
    Output,
    Input,
    /// A prompt or a message has yet to be delivered.
    Prompt,
    /// The program computes in silence, has ended, has given no sign yet, or cannot be asked.
    Process,
}

impl Status {
    /// A status that rests only on the state of the process, and has no message.
    pub const fn of_process(state: StatusState, since: Timestamp) -> Self {
        Self { state, source: Source::Process, since, message: None, question: None, failed: false }
    }

    /// Whether someone who is away may want to hear of it: a call for input, or what an agent says
    /// of itself.
    pub fn is_event(&self, is_agent: bool) -> bool {
        self.state == StatusState::NeedsInput || (is_agent && !self.is_merely_quiet())
    }

    /// Whether it is idle only for lack of output. The program has not said so, and may be
    /// thinking.
    pub fn is_merely_quiet(&self) -> bool {
        self.state == StatusState::Idle && matches!(self.source, Source::Output | Source::Input)
    }
}

/// For a terminal from a server that tells no status.
impl Default for Status {
    fn default() -> Self {
        Self::of_process(StatusState::Unknown, Timestamp::from_millis(0))
    }
}

impl std::fmt::Display for StatusState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for StatusState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "working" => Ok(Self::Working),
            "needs_input" | "needs-input" => Ok(Self::NeedsInput),
            "idle" => Ok(Self::Idle),
            "ended" | "exit" => Ok(Self::Ended),
            "unknown" => Ok(Self::Unknown),
            _ => Err(Error::invalid(format!(
                "{} is not a status: use working, needs_input, idle, ended or unknown",
                quote(text)
            ))),
        }
    }
}
