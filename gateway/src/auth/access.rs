//! What a grant allows. Every call and every frame passes through here.

use berth_shared::frame::Body;
use berth_shared::ids::TerminalId;
use berth_shared::methods::Call;
use berth_shared::{Code, Error, Result};

use super::Grant;

enum Need<'a> {
    /// Any token. The answer is narrowed to what the token sees.
    Overview,
    /// Any token that is not for one terminal.
    Lists,
    View(&'a TerminalId),
    Control(&'a TerminalId),
    Everything,
}

/// A method that is not named here needs a full token.
fn need(call: &Call) -> Need<'_> {
    match call {
        Call::AuthLogin(_)
        | Call::ServerPing(_)
        | Call::ServerStats(_)
        | Call::TerminalList(_)
        | Call::TerminalActivity(_)
        | Call::TerminalUsage(_)
        | Call::WorkspaceGet(_)
        | Call::EventsSubscribe(_) => Need::Overview,
        Call::RepoList(_) | Call::WorktreeList(_) | Call::WorktreeShow(_) => Need::Lists,
        Call::AgentList(_) | Call::AgentWait(_) => Need::Lists,
        Call::AgentReport(call) => Need::Control(&call.id),
        Call::TerminalShow(call) => Need::View(&call.id),
        Call::TerminalRead(call) => Need::View(&call.id),
        Call::TerminalWait(call) => Need::View(&call.id),
        Call::TerminalAttach(call) if call.lossless != Some(true) => Need::View(&call.id),
        Call::TerminalAttach(call) => Need::Control(&call.id),
        Call::TerminalSend(call) => Need::Control(&call.id),
        Call::TerminalUpload(call) => Need::Control(&call.id),
        Call::TerminalResize(call) => Need::Control(&call.id),
        Call::TerminalRename(call) => Need::Control(&call.id),
        Call::TerminalRestart(call) => Need::Control(&call.id),
        Call::TerminalClose(call) => Need::Control(&call.id),
        // A command line may hold a secret that the screen does not show.
        Call::TerminalJobs(call) => Need::Control(&call.id),
        _ => Need::Everything,
    }
}

impl Grant {
    pub fn permit(&self, call: &Call) -> Result<()> {
        self.check()?;
        let (writes, in_scope) = match need(call) {
            Need::Overview => (false, true),
            Need::Lists => (false, self.token.terminal.is_none()),
            Need::View(id) => (false, self.sees(id)),
            Need::Control(id) => (true, self.sees(id)),
            Need::Everything => (true, self.token.terminal.is_none()),
        };
        match &self.token.terminal {
            Some(only) if !in_scope => {
                Err(Error::new(Code::Forbidden, format!("this token is for terminal {only} alone")))
            }
            _ if writes || !in_scope => self.may_write(),
            _ => Ok(()),
        }
    }

    /// For a frame on a stream, whose terminal was permitted at the attach.
    pub fn permit_frame(&self, body: &Body) -> Result<()> {
        self.check()?;
        match body {
            Body::Credit { .. } | Body::Detach => Ok(()),
            _ => self.may_write(),
        }
    }

    fn may_write(&self) -> Result<()> {
        match self.token.read_only {
            true => Err(Error::new(Code::Forbidden, "this token is read-only")),
            false => Ok(()),
        }
    }
}
