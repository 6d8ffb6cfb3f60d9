//! The columns of the table of methods.

use std::time::Duration;

use crate::ids::TerminalId;
use crate::limits;

/// What is true of every call of one method.
#[derive(Debug, Clone, Copy)]
pub struct Traits {
    pub effect: Effect,
    pub timing: Timing,
    /// Whether MCP offers it.
    pub is_tool: bool,
}

/// What a token needs to make a call.
#[derive(Debug, Clone, Copy)]
pub enum Permission<'a> {
    /// Any token. The answer is narrowed to what the token sees.
    Overview,
    /// Any token that is not for one terminal.
    Lists,
    /// A token that sees this terminal.
    View(&'a TerminalId),
    /// A token that sees this terminal, and is not read-only.
    Control(&'a TerminalId),
    /// As `View`, for an id or an agent's name. A token for one terminal has to give the id.
    ViewNamed(&'a str),
    /// As `Control`, in the same way.
    ControlNamed(&'a str),
    /// A token that is neither read-only nor for one terminal.
    Full,
}

/// What a call does, and so whether it may be cancelled or repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It changes nothing, and ends when its caller stops waiting. All others run to their end.
    Reads,
    /// It makes or sets something, and a repeat changes nothing more.
    Adds,
    /// It ends or deletes something, and a repeat changes nothing more.
    Removes,
    /// It starts a program, which may do anything. With a key, a repeat starts no second one.
    Starts,
    /// It acts again each time, so a client must not repeat it when a reply is lost.
    Acts,
}

/// How long a call may take, besides any wait that its parameters ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// It needs memory, or a terminal's worker.
    Quick,
    /// It may resolve a path and then read. Those are two jobs, each with an error that names the path.
    Disk,
    /// Each of its steps has a deadline of its own, and a hook's is the user's.
    Steps,
}

impl Timing {
    /// What is added to the deadline that every call has.
    pub fn extension(self) -> Duration {
        match self {
            Self::Quick => Duration::ZERO,
            Self::Disk => limits::CALL_DEADLINE,
            Self::Steps => Duration::from_secs(7 * 86_400),
        }
    }
}
