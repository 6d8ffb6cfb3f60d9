//! The task that owns one page: it starts the worker, passes calls to it, and waits for its end.

use std::collections::HashMap;
use std::sync::Arc;

use berth_shared::ids::{PageId, TerminalId, WorktreeId};
use berth_shared::ipc::page::{Call, Launch, Notice, Request};
use berth_shared::ipc::record::{Spec, TerminalKind, TerminalRecord};
use berth_shared::ipc::{Role, WORKER_COMMAND};
use berth_shared::methods::{PageCause, PageState};
use berth_shared::resources::Bytes;
use berth_shared::terminal::{State, Terminal};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result};
use tokio::net::UnixListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::PageService;
use crate::runtime_dir;
use crate::work::terminals::NewTerminal;
use crate::work::workers::blocking;
use crate::work::workers::link::{ANSWER_DEADLINE, Link};

/// A call for a page's worker, and where its answer goes.
pub struct Ask {
    pub call: Call,
    pub timeout: Span,
    /// Dropped if the page ends first.
    pub reply: Reply,
}

type Reply = oneshot::Sender<Result<String>>;

/// About what a browser with a small document takes.
const RESERVE: Bytes = Bytes(128 << 20);

impl PageService {
    /// The terminal of a page's worker. It runs in `/`, so that it holds no worktree's folder.
    pub(super) fn page_spec(&self, id: &PageId, worktree: Option<WorktreeId>) -> Spec {
        let socket = self.config.runtime_dir.page_socket(&id.terminal()).display().to_string();
        let command = ["/proc/self/exe", WORKER_COMMAND, Role::Page.name(), &socket];
        let command = command.map(str::to_owned).to_vec();
        let most = self.terminals.resources.containment().defaults.memory_max;
        let reserve = Some(most.map_or(RESERVE, |most| most.min(RESERVE)));
        Spec {
            kind: TerminalKind::Page,
            command,
            cwd: "/".to_owned(),
            worktree,
            reserve,
            ..Spec::default()
        }
    }

    /// Runs one page from start to end. It first waits a while for the `replaced` page to go.
    pub(super) async fn run_page(
        self: Arc<Self>,
        id: PageId,
        spec: Spec,
        launch: Launch,
        replaced: Option<PageId>,
        mut asks: mpsc::Receiver<Ask>,
    ) {
        if let Some(replaced) = &replaced {
            // One that cannot die must not take a place for good.
            let gone = self.past(replaced, PageState::Closing);
            let _ = timeout(self.config.terminal.grace + ANSWER_DEADLINE, gone).await;
        }
        let (terminal, mut waiting) = (id.terminal(), HashMap::new());
        let ending = match self.start_page_worker(&terminal, spec).await {
            Ok(listener) => tokio::select! {
                ending = self.relay(&id, listener, &launch, &mut asks, &mut waiting) => ending,
                () = self.past(&id, PageState::Open) => Ok(PageCause::Closed),
            },
            Err(error) => Err(error),
        };
        let cause = ending.clone().unwrap_or(PageCause::Closed);
        if self.edit(|table| table.stop(&id, cause)) && cause != PageCause::Closed {
            tracing::warn!(page = %id, ?cause, "a page has ended");
        }
        let _ = self.terminals.close(&terminal).await;

        asks.close();
        let unsent = std::iter::from_fn(|| asks.try_recv().ok()).map(|ask| ask.reply);
        let error = ending.err().unwrap_or_else(|| self.table().gone(&id));
        for reply in waiting.into_values().chain(unsent) {
            let _ = reply.send(Err(error.clone()));
        }
        self.page_terminal_end(&terminal).await;
        self.remove_page_socket(terminal).await;
        self.edit(|table| table.handle_end(&id, cause));
    }

    /// The worker connects to the gateway, so one that starts after a gateway has died exits.
    async fn start_page_worker(
        self: &Arc<Self>,
        id: &TerminalId,
        spec: Spec,
    ) -> Result<UnixListener> {
        let path = self.config.runtime_dir.page_socket(id);
        let listener = blocking(move || UnixListener::bind(path)).await.map_err(|cause| {
            Error::new(Code::FailedToStart, format!("cannot make a socket for a page: {cause}"))
        })?;
        let new = NewTerminal::titled(id.clone(), spec, "page".to_owned());
        self.terminals.create(new, |spec| self.worktrees.lease(spec)).await?;
        Ok(listener)
    }

    /// Returns why the page ended, or why it never started.
    async fn relay(
        &self,
        id: &PageId,
        listener: UnixListener,
        launch: &Launch,
        asks: &mut mpsc::Receiver<Ask>,
        waiting: &mut HashMap<u64, Reply>,
    ) -> Result<PageCause> {
        let terminal = id.terminal();
        let talk = async {
            let socket = tokio::select! {
                accepted = listener.accept() => accepted?.0,
                () = self.page_terminal_end(&terminal) => return Ok(Ok(PageCause::Crashed)),
            };
            drop(listener);
            self.remove_page_socket(terminal.clone()).await;
            let (mut link, mut number) = (Link::new(socket.into_std()?)?, 0);
            link.send(launch).await?;
            loop {
                tokio::select! {
                    Some(Ask { call, timeout, reply }) = asks.recv() => {
                        number += 1;
                        waiting.retain(|_, reply| !reply.is_closed());
                        waiting.insert(number, reply);
                        // A worker that has hung up may have left a last notice to read.
                        let _ = link.send(&Request { number, timeout, call }).await;
                    }
                    notice = link.receive() => match notice? {
                        Notice::Answer { number, result } => {
                            waiting.remove(&number).map(|reply| reply.send(result));
                        }
                        Notice::Shows(document) => self.table().show(id, document),
                        Notice::Failed(error) => return std::io::Result::Ok(Err(error)),
                        Notice::Ended(cause) => return Ok(Ok(cause)),
                    },
                }
            }
        };
        let told = talk.await.unwrap_or(Ok(PageCause::Crashed));
        if told == Ok(PageCause::Hung) {
            return told;
        }
        // Only its terminal knows of an ending from outside.
        let _ = timeout(ANSWER_DEADLINE, self.page_terminal_end(&terminal)).await;
        match self.terminals.fleet.terminal(&terminal) {
            Ok(Terminal { closed_at: Some(_), .. }) => Ok(PageCause::Closed),
            Ok(Terminal { out_of_memory: Some(_), .. }) => Ok(PageCause::OutOfMemory),
            _ => told,
        }
    }

    async fn page_terminal_end(&self, id: &TerminalId) {
        let lives = |record: &TerminalRecord| record.state != State::Ended;
        let fleet = &self.terminals.fleet;
        fleet.until(id, |registry| (!registry.record(id).is_ok_and(lives)).then_some(())).await;
    }

    async fn remove_page_socket(&self, id: TerminalId) {
        let dir = self.config.runtime_dir.clone();
        blocking(move || runtime_dir::remove_page_socket(&dir, &id)).await;
    }
}
