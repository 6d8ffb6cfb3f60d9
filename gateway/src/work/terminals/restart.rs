//! Runs the command of an ended terminal again, below its old screen.

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Spec, TerminalRecord};
use berth_shared::terminal::{State, Terminal};
use berth_shared::{Code, Error, Result};
use tokio::time::timeout;

use super::TerminalService;
use super::lifecycle::dismiss;
use super::registry::Registry;
use super::resources::admission::QueueWait;
use crate::work::workers::link::ANSWER_DEADLINE;

impl TerminalService {
    /// Restarts a terminal, unless another call has restarted the run `incarnation` already.
    /// `lease` is as for [`Self::create`].
    pub async fn restart<L>(
        &self,
        id: TerminalId,
        incarnation: Option<u32>,
        queue: Option<QueueWait>,
        lease: impl Fn(&Spec) -> Result<L>,
    ) -> Result<Terminal> {
        // The last worker's files go a moment after its terminal has ended.
        let cleared = self.fleet.until(&id, |registry| {
            let ended = registry.record(&id).is_ok_and(|record| record.state == State::Ended);
            (!ended || !registry.supervised().contains(&id)).then_some(())
        });
        let _ = timeout(ANSWER_DEADLINE, cleared).await;
        let is_done = |registry: &Registry| {
            registry.record(&id).is_ok_and(|record| {
                incarnation.is_some_and(|ended| record.incarnation > ended) && !never_ran(record)
            })
        };
        let check = |registry: &Registry| {
            (!is_done(registry)).then(|| registry.check_restart(&id).cloned())
        };
        let Some(ended) = self.fleet.read(check).transpose()? else {
            return self.restarted(&id).await;
        };
        let screen = match self.store.saved_screen(&ended).await {
            Ok(screen) => Some(screen.encode()),
            // A disk may come back, but no wait fixes a damaged screen.
            Err(error) if error.code == Code::Internal => {
                tracing::warn!(terminal = %id, %error, "restarts without its history");
                None
            }
            Err(error) => return Err(error),
        };
        // A record of the first release names no profile.
        let profile = self.profile_of(&ended.spec).map(|profile| profile.name.clone());
        let ticket =
            self.resources.admit(&id, &ended.spec, ended.title.as_deref(), queue.as_ref()).await?;
        let (worker, cgroup) = self.spawn_worker(&id, ended.incarnation + 1).await?;
        let tmp_dir = self.tmp_dir(&id, ended.incarnation + 1);
        let restart = |registry: &mut Registry| match is_done(registry) {
            true => Ok(None),
            false => {
                registry.restart(&id, worker.identity.clone(), tmp_dir, cgroup, profile).map(Some)
            }
        };
        let restarted = lease(&ended.spec).and_then(|_lease| self.fleet.apply(restart));
        drop(ticket);
        match restarted.transpose() {
            Some(Ok(record)) => self.launch(record, worker, screen).await,
            outcome => {
                dismiss(worker);
                outcome.transpose()?;
                self.restarted(&id).await
            }
        }
    }

    /// Waits for the outcome of a restart that another call has made.
    async fn restarted(&self, id: &TerminalId) -> Result<Terminal> {
        let terminal = self.started(id).await?;
        if self.fleet.read(|registry| registry.record(id).is_ok_and(never_ran)) {
            let message = format!("the program of terminal {id} did not start");
            return Err(Error::new(Code::FailedToStart, message).hint("try again to see why"));
        }
        Ok(terminal)
    }
}

/// Whether the latest restart failed, so that trying again starts nothing twice.
fn never_ran(record: &TerminalRecord) -> bool {
    record.state == State::Ended && record.child.is_none()
}
