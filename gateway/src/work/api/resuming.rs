//! The methods that end an agent's processes and start them again, in the same conversation.

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Call;
use berth_shared::methods::{AgentResume, NotResumed, Resumed};
use berth_shared::terminal::{State, Terminal};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result};
use futures_util::future::join_all;

use super::Context;
use super::agents::QUEUE_DEFAULT;
use crate::work::terminals::calls::{self, Asked};

impl Context {
    /// Continues one agent that has ended, or all of them.
    pub async fn resume(&self, AgentResume { id, all, queue }: AgentResume) -> Result<Resumed> {
        let queue = queue.or(Some(QUEUE_DEFAULT));
        match (id, all == Some(true)) {
            (Some(id), false) => {
                Ok(Resumed::One(self.resume_one(self.select(&id)?, queue).await?.into()))
            }
            (None, true) => self.resume_all(queue).await,
            _ => Err(Error::invalid("give an agent, or all")),
        }
    }

    async fn resume_all(&self, queue: Option<Span>) -> Result<Resumed> {
        let mut ended: Vec<_> = self.fleet().read(|registry| {
            if !registry.is_loaded() {
                let message = "the store has not been read yet, so not every agent is known";
                return Err(Error::new(Code::StorageStalled, message).hint("try again"));
            }
            let records = registry.entries().map(|entry| &entry.record);
            let is_agent = |it: &&TerminalRecord| it.session.is_some() || it.spec.agent.is_some();
            let is_due = |it: &&TerminalRecord| {
                it.state == State::Ended && it.closed_at.is_none() && !it.is_asleep()
            };
            Ok(records.filter(is_agent).filter(is_due).cloned().collect())
        })?;
        ended.sort_by_key(|record| record.created_at);
        let outcomes = join_all(ended.iter().map(|it| self.resume_one(it.clone(), queue))).await;
        let (mut agents, mut failures) = (Vec::new(), Vec::new());
        for (TerminalRecord { id, title, spec, .. }, outcome) in ended.into_iter().zip(outcomes) {
            match outcome {
                Ok(terminal) => agents.push(terminal),
                Err(error) => {
                    let title = title.unwrap_or_else(|| spec.name().to_owned());
                    failures.push(NotResumed { id, title, error });
                }
            }
        }
        Ok(Resumed::All { agents, failures })
    }

    /// Restarts an agent whose conversation is known. One that runs is returned as it is.
    pub(super) async fn resume_one(
        &self,
        mut record: TerminalRecord,
        queue: Option<Span>,
    ) -> Result<Terminal> {
        if record.state == State::Closing {
            record = self.until_ended(&record).await?;
        }
        if record.state <= State::Running {
            return self.services.terminals.started(&record.id).await;
        }
        if record.closed_at.is_none() {
            self.check_resumable(&record)?;
        }
        // It stays ended for as long as it waits for memory.
        let _spared = self.services.agents.spare(&record.id).await;
        Box::pin(self.restart_run(record.id, Some(record.incarnation), queue)).await
    }

    fn check_resumable(&self, record: &TerminalRecord) -> Result<()> {
        let why = match self.services.terminals.profile_of(&record.spec) {
            None => "was not started with an agent that has a profile",
            Some(profile) if profile.launch.resume.is_empty() => "has a profile that cannot resume",
            Some(_) if record.session.is_none() => "has no conversation on record",
            Some(_) => return Ok(()),
        };
        let hint =
            format!("once it has ended, `berth terminal restart {}` starts it anew", record.id);
        Err(Error::new(Code::NoSession, format!("terminal {} {why}", record.id)).hint(hint))
    }

    /// Ends an idle agent's processes, and returns once they are gone and that would outlast a reboot.
    pub async fn sleep(&self, id: &str) -> Result<Terminal> {
        let record = self.select(id)?;
        if record.state < State::Closing {
            self.check_resumable(&record)?;
        }
        let record = match self.ask::<()>(&record, &Call::Sleep).await? {
            Asked::Answered(..) => self.until_ended(&record).await?,
            Asked::Ended(record) => *record,
        };
        if record.state == State::Ended && !record.is_asleep() {
            return Err(calls::ended(&record));
        }
        self.services.journal.durable().await?;
        self.fleet().terminal(&record.id)
    }
}
