//! Keeps the runs in memory and in the server's notes, and in step with the terminals.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_shared::ids::NoteName;
use berth_shared::methods::{Call, ServerAnnotate, ServerNotes, TerminalList};
use berth_shared::terminal::{Cause, Terminal};
use berth_shared::time::Timestamp;
use berth_shared::{Error, rpc};
use tokio::sync::watch;
use tokio::time::Instant;

use super::model::{Custody, Dispatch, Outcome, Run, Runs};
use super::{Failure, NativeClient, Result};

/// Begins the name of each run's note. One note holds a whole run, so a crash tears no change.
const NOTE_PREFIX: &str = "orca-run_";
/// How often a wait looks whether a worker's terminal has ended.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

/// The runs, and what this gateway is doing for them.
#[derive(Default)]
pub struct Ledger {
    /// `None` until they are first needed, and after a write whose outcome is not known.
    runs: tokio::sync::Mutex<Option<Runs>>,
    changed: watch::Sender<()>,
    /// How many calls are starting each dispatch, or are waiting at each address or question.
    activities: Arc<Mutex<HashMap<String, usize>>>,
}

/// Counts as one call that is busy with a dispatch, an address or a question, until it is dropped.
pub struct Activity {
    name: String,
    all: Arc<Mutex<HashMap<String, usize>>>,
}

impl Drop for Activity {
    fn drop(&mut self) {
        let mut all = self.all.lock().expect("no holder panics");
        if let Some(count @ 2..) = all.remove(&self.name) {
            all.insert(self.name.clone(), count - 1);
        }
    }
}

impl Ledger {
    /// Notes that a call is starting the dispatch with this id, or waits at this address or question.
    pub(super) fn begin(&self, name: &str) -> Activity {
        *self.activities.lock().expect("no holder panics").entry(name.to_owned()).or_default() += 1;
        Activity { name: name.to_owned(), all: self.activities.clone() }
    }

    /// Whether an [`Activity`] of this name is alive.
    pub(super) fn is_busy_with(&self, name: &str) -> bool {
        self.activities.lock().expect("no holder panics").contains_key(name)
    }
}

/// The runs as they are now.
pub async fn read(native: &NativeClient) -> Result<Runs> {
    edit(native, |runs| Ok(runs.clone())).await
}

/// Makes a change and stores it. If either fails, nothing has changed.
pub async fn edit<T>(
    native: &NativeClient,
    change: impl FnOnce(&mut Runs) -> Result<T>,
) -> Result<T> {
    // What is in memory was read with another caller's token.
    native.session.grant.permit(&Call::ServerNotes(ServerNotes::default()))?;
    let ledger = &native.adapter.ledger;
    let mut held = ledger.runs.lock().await;
    let before = match &*held {
        Some(runs) => runs.clone(),
        None => held.insert(load(native).await?).clone(),
    };
    let mut after = before.clone();
    let output = change(&mut after)?;
    let mut notes = BTreeMap::<NoteName, _>::new();
    for id in before.0.keys().chain(after.0.keys().filter(|id| !before.0.contains_key(*id))) {
        let (old, new) = (before.0.get(id), after.0.get(id));
        if !old.zip(new).is_some_and(|(old, new)| Arc::ptr_eq(old, new) || old == new) {
            notes.insert(format!("orca-{id}").parse()?, new.map(|run| rpc::to_json(&**run)));
        }
    }
    if !notes.is_empty() {
        *held = None;
        native.call(ServerAnnotate { notes }).await?;
        *held = Some(after);
        ledger.changed.send_replace(());
    }
    Ok(output)
}

async fn load(native: &NativeClient) -> Result<Runs> {
    let notes =
        native.apart().call(ServerNotes { prefix: Some(NOTE_PREFIX.to_owned()) }).await?.notes;
    let runs = notes.iter().map(|(name, text)| {
        let unreadable = |cause| Error::internal(format!("the note {name} holds no run: {cause}"));
        let run: Run = serde_json::from_str(text).map_err(unreadable)?;
        Ok((run.id.clone(), Arc::new(run)))
    });
    runs.collect::<Result<_>>().map(Runs)
}

/// Tries `look` after each change until it has an answer. `None` if the time is up first.
pub async fn until<T>(
    native: &NativeClient,
    time_limit: Duration,
    look: impl Fn(&mut Runs) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let (mut changes, began) = (native.adapter.ledger.changed.subscribe(), Instant::now());
    let mut looks = tokio::time::interval_at(began + LOOK_INTERVAL, LOOK_INTERVAL);
    loop {
        if let Some(answer) = edit(native, &look).await? {
            return Ok(Some(answer));
        }
        tokio::select! {
            biased;
            () = native.session.closed.cancelled() => {
                return Err(Failure::named("request_aborted", "the client has gone"));
            }
            () = tokio::time::sleep_until(began + time_limit) => return Ok(None),
            _ = looks.tick() => observe(native).await?,
            _ = changes.changed() => {}
        }
    }
}

/// Brings the open dispatches in step with their terminals, which may have ended, or may have been
/// made by a gateway that did not live to note it.
pub async fn observe(native: &NativeClient) -> Result<()> {
    // The terminals are listed afterwards, so each that these name is in the list or is closed.
    let open = edit(native, |runs| {
        let open = runs.dispatches().map(|(_, it)| it).filter(|it| it.is_open());
        Ok(open
            .map(|it| (it.clone(), native.adapter.ledger.is_busy_with(&it.id)))
            .collect::<Vec<_>>())
    });
    let open = open.await?;
    if open.is_empty() {
        return Ok(());
    }
    let terminals = native.apart().call(TerminalList::default()).await?.terminals;
    edit(native, |runs| {
        for (seen, is_starting) in &open {
            let has_changed = !runs.dispatch(&seen.id).is_ok_and(|(_, now)| now == seen);
            if let Some(finding) = examine(seen, *is_starting, &terminals).filter(|_| !has_changed)
            {
                apply(runs.edit_run_of(&seen.id)?, &seen.id, finding)?;
            }
        }
        Ok(())
    })
    .await
}

/// How a dispatch differs from its terminal.
enum Finding<'a> {
    /// Its agent is there, and has the task.
    Started(&'a Terminal),
    NeverStarted,
    Ended(String),
    /// It has ended, and someone has closed its terminal.
    Closed,
}

fn examine<'a>(
    dispatch: &Dispatch,
    is_starting: bool,
    terminals: &'a [Terminal],
) -> Option<Finding<'a>> {
    let terminal = terminals.iter().find(|terminal| match &dispatch.terminal {
        Some(id) => terminal.id == *id,
        None => terminal.agent.as_ref().is_some_and(|agent| agent.name == dispatch.id),
    });
    match terminal {
        None if !dispatch.is_active() => {
            (dispatch.custody != Custody::Releasing).then_some(Finding::Closed)
        }
        Some(_) if !dispatch.is_active() => None,
        Some(terminal) if dispatch.terminal.is_none() => Some(Finding::Started(terminal)),
        _ if is_starting => None,
        _ if !dispatch.is_started => Some(Finding::NeverStarted),
        None => Some(Finding::Ended("its terminal was closed".to_owned())),
        Some(terminal) => {
            let exit = terminal.exit.as_ref().filter(|exit| exit.cause != Cause::Asleep)?;
            Some(Finding::Ended(format!("its terminal has ended: {}", rpc::to_json(exit))))
        }
    }
}

fn apply(run: &mut Run, id: &str, finding: Finding<'_>) -> Result<()> {
    let (dispatch, now) = (run.dispatch_mut(id)?, Timestamp::now());
    match finding {
        Finding::Started(terminal) => {
            (dispatch.terminal, dispatch.is_started) = (Some(terminal.id.clone()), true)
        }
        Finding::Closed => dispatch.custody = Custody::Released,
        Finding::Ended(why) => run.lose(id, &why, now)?,
        Finding::NeverStarted => {
            run.settle(
                id,
                Outcome::Interrupted,
                Some("the server restarted during the start".to_owned()),
                now,
            )?;
        }
    }
    Ok(())
}
