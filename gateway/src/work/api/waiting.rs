//! `agent.wait`: until one agent, any of several or all of them have a status.

use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::methods::{AgentWait, Waited};
use berth_shared::status::{Status, StatusState};
use berth_shared::terminal::Terminal;
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Code, Error, Result, limits};
use futures_util::future::{select_all, try_join_all};
use tokio::time::{Instant, timeout_at};

use super::Context;
use crate::descriptors;

/// What is waited for unless the caller says.
const STATES_DEFAULT: [StatusState; 3] =
    [StatusState::NeedsInput, StatusState::Idle, StatusState::Ended];
/// How long an idleness that rests on silence alone is doubted.
const QUIET_DEFAULT: Duration = Duration::from_secs(5);

/// The statuses that end a wait.
struct Wanted {
    states: Vec<StatusState>,
    quiet: Duration,
}

impl Wanted {
    /// How long `status` must still last; `None` if it is not wanted.
    fn time_left(&self, status: &Status) -> Option<Duration> {
        let quiet = if status.is_merely_quiet() { self.quiet } else { Duration::ZERO };
        self.states
            .contains(&status.state)
            .then(|| quiet.saturating_sub(Timestamp::now().since(status.since)))
    }
}

impl std::fmt::Display for Wanted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            &self.states.iter().map(StatusState::to_string).collect::<Vec<_>>().join(" or "),
        )
    }
}

impl Context {
    /// Waits for one of the given statuses: by default `needs_input`, `idle` or `ended`.
    pub async fn wait_for_status(&self, asked: AgentWait) -> Result<Waited> {
        let AgentWait { id, ids, any, states, timeout, idle } = asked;
        let wanted = Wanted {
            // Each is kept once, or a list of repeats would hold a megabyte for as long as the wait.
            states: distinct(states.unwrap_or(STATES_DEFAULT.into())),
            quiet: idle.map_or(QUIET_DEFAULT, |span| span.0),
        };
        if wanted.states.is_empty() {
            return Err(Error::invalid("name at least one status to wait for"));
        }
        let is_list = ids.is_some();
        let ids = self.select_all(id, ids)?;
        descriptors::check_available("wait")?;
        let time_limit = timeout.unwrap_or(Span(limits::WAIT_DEFAULT));
        self.deadline.extend(time_limit.0);
        // The workers are asked first, since input that was just sent may not have shown here yet.
        try_join_all(ids.iter().map(|id| self.show(id))).await?;
        let deadline = Instant::now() + time_limit.0;
        loop {
            let terminals = self.fleet().read(|registry| {
                ids.iter().map(|id| registry.terminal(id)).collect::<Result<Vec<_>>>()
            })?;
            let (mut ready, others): (Vec<_>, Vec<_>) = terminals
                .into_iter()
                .partition(|it| wanted.time_left(&it.status) == Some(Duration::ZERO));
            if others.is_empty() || (any == Some(true) && !ready.is_empty()) {
                let terminal = ready[0].clone();
                ready.retain(|_| is_list);
                return Ok(Waited { terminal, agents: ready });
            }
            let mut ended = others.iter().filter(|it| it.status.state == StatusState::Ended);
            let is_hopeless = any != Some(true) || ended.clone().count() == others.len();
            if let Some(Terminal { id, .. }) = ended.next().filter(|_| is_hopeless) {
                let message = format!("terminal {id} ended without being {wanted}");
                return Err(Error::new(Code::TerminalEnded, message));
            }
            let Terminal { id, status: Status { state, .. }, .. } = &others[0];
            if Instant::now() >= deadline {
                let message = format!("waited {time_limit} for {id} to be {wanted}; it is {state}");
                return Err(Error::new(Code::Timeout, message));
            }
            let ripe = others.iter().filter_map(|it| wanted.time_left(&it.status)).min();
            let wake = ripe.map_or(deadline, |left| deadline.min(Instant::now() + left));
            let changes =
                others.into_iter().map(|it| Box::pin(self.until_changed(it.id, it.status)));
            let _ = timeout_at(wake, select_all(changes)).await;
        }
    }

    fn select_all(&self, id: String, ids: Option<Vec<String>>) -> Result<Vec<TerminalId>> {
        let names = match ids {
            None => vec![id],
            Some(ids) if id.is_empty() && (1..=limits::WAITED_AGENTS).contains(&ids.len()) => ids,
            Some(_) => {
                return Err(Error::invalid(format!(
                    "give id, or 1 to {} ids",
                    limits::WAITED_AGENTS
                )));
            }
        };
        let ids = names.iter().map(|name| Ok(self.select(name)?.id));
        ids.collect::<Result<_>>().map(distinct)
    }

    async fn until_changed(&self, id: TerminalId, status: Status) {
        let changed = self.fleet().until(&id, |registry| {
            (!registry.entry(&id).is_ok_and(|entry| entry.status() == status)).then_some(())
        });
        changed.await;
    }
}

/// The first of each, in their order.
fn distinct<T: PartialEq>(all: Vec<T>) -> Vec<T> {
    let mut kept = Vec::new();
    for one in all {
        if !kept.contains(&one) {
            kept.push(one);
        }
    }
    kept
}
