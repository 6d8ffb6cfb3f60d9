//! What a grant allows. Every call and every frame passes through here.

use berth_shared::frame::Body;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::methods::{Call, Permission};
use berth_shared::{Code, Error, Result};

use super::Grant;

impl Grant {
    /// Fails unless this token is in force, and may make the call.
    pub fn permit(&self, call: &Call) -> Result<()> {
        self.check()?;
        let is_covered = |name| self.token.terminal.as_ref().is_none_or(|id| id.as_str() == name);
        let (writes, in_scope) = match call.permission() {
            // A lossless viewer holds the program back.
            Permission::View(id) if matches!(call, Call::TerminalAttach(it) if it.lossless == Some(true)) => {
                (true, self.covers(id))
            }
            Permission::Overview => (false, true),
            Permission::Lists => (false, self.token.terminal.is_none()),
            Permission::View(id) => (false, self.covers(id)),
            Permission::Control(id) => (true, self.covers(id)),
            Permission::ViewNamed(name) => (false, is_covered(name)),
            Permission::ControlNamed(name) => (true, is_covered(name)),
            Permission::Full => (true, self.token.terminal.is_none()),
        };
        match &self.token.terminal {
            Some(only) if !in_scope => {
                Err(Error::new(Code::Forbidden, format!("this token is for terminal {only} alone")))
            }
            _ if writes => self.may_write(),
            _ => Ok(()),
        }
    }

    /// Fails unless this token is in force, and may do everything.
    pub fn permit_full(&self) -> Result<()> {
        self.check()?;
        let message = "this needs a token that is neither read-only nor for one terminal";
        self.token.is_full().then_some(()).ok_or_else(|| Error::new(Code::Forbidden, message))
    }

    /// For a call that has passed [`Self::permit`], once the record of its terminal is at hand.
    pub fn permit_record(&self, record: &TerminalRecord) -> Result<()> {
        if record.is_page() { self.may_write() } else { Ok(()) }
    }

    /// For a frame on a stream, whose terminal was permitted at the attach.
    pub fn permit_frame(&self, body: &Body) -> Result<()> {
        self.check()?;
        match body {
            Body::Credit { .. } | Body::Detach => Ok(()),
            _ => self.may_write(),
        }
    }

    /// Fails if this token is read-only.
    pub fn may_write(&self) -> Result<()> {
        match self.token.read_only {
            true => Err(Error::new(Code::Forbidden, "this token is read-only")),
            false => Ok(()),
        }
    }
}
