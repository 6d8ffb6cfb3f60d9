//! `terminal.jobs`.

use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::FindJobs;
use berth_shared::methods::RunningJobs;
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};

use super::Context;

/// Shorter than a call's deadline, so that the caller learns what it was that did not answer.
const FIND_TIMEOUT: Duration = Duration::from_secs(5);

impl Context {
    /// What runs in a terminal at this moment. Unlike its usage, this never comes from a sample.
    pub async fn jobs(&self, id: &TerminalId) -> Result<RunningJobs> {
        // A turn, so that one socket's calls cannot take every disk worker.
        let _turn = self.behind_replies(self.session.bulky_replies.acquire()).await;
        let record = self.fleet().record(id)?;
        if record.state > State::Running {
            return Ok(RunningJobs { jobs: Vec::new() });
        }
        if record.worker.is_foreign() {
            return Err(Error::new(Code::WrongHost, format!("terminal {id} runs on another host")));
        }
        let job = FindJobs { worker: record.worker };
        Ok(RunningJobs { jobs: self.services.disk.run(job, FIND_TIMEOUT).await? })
    }
}
