//! Drives the store worker: commits what the journal holds, and starts a new one when it fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::Role;
use berth_shared::ipc::record::{Record, TerminalRecord};
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::ipc::store::{Open, Opened, Request};
use berth_shared::process::Identity;
use berth_shared::stats::PlaneState;
use berth_shared::{Code, Error, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use crate::config::Config;
use crate::health::Health;
use crate::runtime_dir;
use crate::work::workers::blocking;
use crate::work::workers::link::{self, Link, Spawned};

/// An idle store is asked to write this often, which is how a stall shows with nothing to save.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const QUEUED_READS: usize = 64;

type Read = (TerminalId, oneshot::Sender<Result<Vec<u8>>>);

/// Owns the store worker. At most one runs, and only it opens the state directory.
pub struct Store {
    config: Arc<Config>,
    health: Arc<Health>,
    journal: Arc<Journal>,
    gateway: Identity,
    reads: mpsc::Sender<Read>,
    /// Taken by the driver.
    inbox: Mutex<Option<mpsc::Receiver<Read>>>,
    closing: CancellationToken,
}

fn lost(cause: std::io::Error) -> Error {
    Error::new(Code::StorageFailed, format!("the store worker has gone: {cause}"))
}

impl Store {
    pub fn new(
        config: Arc<Config>,
        health: Arc<Health>,
        journal: Arc<Journal>,
        gateway: Identity,
    ) -> Self {
        let (reads, inbox) = mpsc::channel(QUEUED_READS);
        let inbox = Mutex::new(Some(inbox));
        Self { config, health, journal, gateway, reads, inbox, closing: CancellationToken::new() }
    }

    /// Lets the worker finish its request and close the database, and waits for that if it can.
    pub async fn close(&self) {
        self.closing.cancel();
        if self.health.store().state != PlaneState::Stalled {
            self.reads.closed().await;
        }
    }

    /// Runs the store until it is closed, and gives `load` all records each time that it opens.
    ///
    /// With `fresh`, there is nothing to serve but what the store holds, so a state directory that
    /// cannot be used at all is a mistake to report, and no fault to ride out.
    pub async fn run<F: Future<Output = ()>>(
        &self,
        mut fresh: bool,
        load: impl Fn(Vec<Record>) -> F,
    ) {
        let Some(mut reads) = self.inbox.lock().expect("no holder panics").take() else {
            return;
        };
        let mut last_error = None;
        while !self.closing.is_cancelled() {
            self.health.store_was_asked();
            let outcome = match link::spawn(Role::Store).await {
                Ok(Spawned { link, process, .. }) => {
                    let outcome =
                        self.use_store(link, &mut reads, &mut fresh, &mut last_error, &load).await;
                    let exited = tokio::spawn(async move { process.exited().await });
                    if outcome.is_ok() {
                        let _ = exited.await;
                    }
                    outcome
                }
                Err(cause) => Err(lost(cause)),
            };
            let Err(error) = outcome else { return };
            if matches!(error.code, Code::AlreadyRunning | Code::StoreTooNew)
                || (fresh && error.code == Code::StorageFailed)
            {
                return self.health.stop(Err(error));
            }
            self.note_store(Err(error), &mut last_error);
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn use_store<F: Future<Output = ()>>(
        &self,
        mut link: Link,
        reads: &mut mpsc::Receiver<Read>,
        fresh: &mut bool,
        last_error: &mut Option<Error>,
        load: &impl Fn(Vec<Record>) -> F,
    ) -> Result<()> {
        let open = Open {
            state_dir: self.config.state_dir.clone(),
            runtime_dir: self.config.runtime_dir.clone(),
            gateway: self.gateway.clone(),
            screen_bytes: self.config.retention.bytes,
        };
        let opened = self.exchange::<Opened>(&mut link, &open).await;
        // Only the worker's own refusal says anything about the directory.
        *fresh &= !self.health.is_started() && matches!(opened, Ok(Err(_)));
        let Opened { records, warnings } = opened??;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.note_store(Ok(()), last_error);
        load(records).await;
        loop {
            tokio::select! {
                () = self.closing.cancelled() => return Ok(()),
                Some((id, reply)) = reads.recv() => {
                    let state = self.health.store().state;
                    let screen = match self.exchange::<()>(&mut link, &Request::Screen(id)).await? {
                        Ok(()) => Ok(link.receive_bytes().await.map_err(lost)?),
                        Err(error) => Err(error),
                    };
                    self.health.store_answered(state);
                    let _ = reply.send(screen);
                }
                _ = timeout(PROBE_INTERVAL, self.journal.store_wanted.notified()) => {
                    match self.commit(&mut link).await {
                        Err(error) if error.code != Code::StorageFull => return Err(error),
                        outcome => self.note_store(outcome, last_error),
                    }
                }
            }
        }
    }

    async fn commit(&self, link: &mut Link) -> Result<()> {
        let (batch, ticket) = self.journal.queues().batch();
        let screens = batch.screens.clone();
        let outcome = self.exchange::<()>(link, &Request::Commit(batch)).await.flatten();
        match outcome {
            Ok(()) => self.journal.handle_commit(ticket),
            Err(_) => self.journal.queues().handle_failure(screens),
        }
        outcome
    }

    /// The outer error is the link's, and the inner one the worker's. There is no deadline: a
    /// worker that waits for its disk cannot be replaced, and answers when the disk does.
    async fn exchange<T: serde::de::DeserializeOwned>(
        &self,
        link: &mut Link,
        request: &impl serde::Serialize,
    ) -> Result<Result<T>> {
        self.health.store_was_asked();
        link.send(request).await.map_err(lost)?;
        if let Ok(answer) = timeout(crate::health::STALLED_AFTER, link.receive()).await {
            return answer.map_err(lost);
        }
        let path = &self.config.state_dir;
        tracing::warn!(
            ?path,
            "the state directory does not answer; terminals are served without it"
        );
        let answer = link.receive().await.map_err(lost)?;
        tracing::info!(?path, "the state directory answers again");
        Ok(answer)
    }

    /// Sets the store's health, and logs each change once.
    fn note_store(&self, outcome: Result<()>, last_error: &mut Option<Error>) {
        let error = outcome.err();
        self.health.store_answered(match error.as_ref().map(|error| error.code) {
            None => PlaneState::Ok,
            Some(Code::StorageFull) => PlaneState::Full,
            Some(_) => PlaneState::Failed,
        });
        match &error {
            _ if error == *last_error => {}
            Some(error) => {
                tracing::warn!(%error, "the store has failed; terminals are served without it")
            }
            None => tracing::info!("the store works again"),
        }
        *last_error = error;
    }

    /// The last screen of a terminal that has ended; a blank one if it left none.
    pub async fn saved_screen(&self, record: &TerminalRecord) -> Result<SavedScreen> {
        let (dir, id) = (self.config.runtime_dir.clone(), record.id.clone());
        let bytes = match blocking(move || runtime_dir::read_checkpoint(&dir, &id)).await {
            Some(bytes) => bytes,
            None => self.stored_screen(&record.id).await?,
        };
        match bytes.is_empty() {
            true => Ok(SavedScreen::blank(record.size)),
            false => SavedScreen::decode(&bytes),
        }
    }

    async fn stored_screen(&self, id: &TerminalId) -> Result<Vec<u8>> {
        let read = async {
            let (reply, screen) = oneshot::channel();
            self.reads.send((id.clone(), reply)).await.ok()?;
            screen.await.ok()
        };
        let mut read = std::pin::pin!(read);
        loop {
            match timeout(PROBE_INTERVAL, &mut read).await {
                Ok(Some(screen)) => return screen,
                Ok(None) => {
                    return Err(Error::new(Code::StorageFailed, "the store worker has gone"));
                }
                Err(_) => self.journal.check_store()?,
            }
        }
    }
}
