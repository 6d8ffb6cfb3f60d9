//! Methods that a terminal's worker answers while it runs, and its saved screen afterwards.

use std::sync::atomic::Ordering;
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::ipc::terminal::{Attach, Call, Report};
use berth_shared::methods::{
    Attached, Lines, Sent, TerminalAttach, TerminalRead, TerminalResize, TerminalSend, TerminalWait,
};
use berth_shared::terminal::{Condition, Size, State, Terminal};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result, limits};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Context;
use crate::bounds::check_range;
use crate::bridge::{Outcome, Source, StreamPermits, Upstream};
use crate::descriptors;
use crate::quota::Permit;
use crate::work::terminals::calls::{self, Asked, WorkerCalls};
use crate::work::terminals::registry::Registry;
use crate::work::workers::blocking;

/// A worker holds a submit or a read that follows for 5 s at most.
const WORKER_TIMEOUT: Duration = Duration::from_secs(8);

impl Context {
    /// Asks the worker, so that `liveness` is as of now.
    pub async fn show(&self, id: &TerminalId) -> Result<Terminal> {
        let record = self.record(id)?;
        let _turn = self.services.health.quotas.worker_call_turn(&self.holder()).await;
        self.services.terminals.calls.probe(&record).await
    }

    /// Has a running terminal's worker change its size, and returns it with that size.
    pub async fn resize(&self, params: TerminalResize) -> Result<Terminal> {
        let TerminalResize { id, cols, rows } = params;
        let size = Size::new(cols, rows)?;
        self.ask_running::<Report>(&id, Call::Resize(size)).await?;
        let terminal = self.fleet().terminal(&id)?;
        Ok(Terminal { cols: size.cols, rows: size.rows, ..terminal })
    }

    /// Passes input to a running terminal's worker.
    pub async fn send(&self, params: TerminalSend) -> Result<Sent> {
        if params.text.is_some() && params.data.is_some() {
            return Err(Error::invalid("give text or data, not both"));
        }
        if params.client_id.is_some() != params.seq.is_some() {
            return Err(Error::invalid("clientId and seq go together"));
        }
        self.ask_running(&params.id.clone(), Call::Send(params)).await
    }

    /// A terminal's lines or screen. With `follow` it first waits for output after the cursor.
    pub async fn read(&self, params: TerminalRead) -> Result<Outcome> {
        let (screen, follows) = (params.screen == Some(true), params.follow == Some(true));
        if screen && (params.lines.is_some() || params.cursor.is_some()) {
            return Err(Error::invalid("screen goes with neither lines nor cursor"));
        }
        if follows && params.cursor.is_none() {
            return Err(Error::invalid("follow needs a cursor"));
        }
        let (services, record) = (&self.services, self.record(&params.id)?);
        if follows {
            let _viewer = self.add_viewer(&record.id).await?;
            // The waiting is done for no lines, so that it takes none of the socket's turns.
            let wait = Call::Read(TerminalRead { lines: Some(0), ..params.clone() });
            self.ask::<Lines>(&record, &wait).await?;
        }
        let params = TerminalRead { follow: None, ..params };
        self.bulky(async {
            let call = Call::Read(params.clone());
            let saved = match self.ask::<Box<RawValue>>(&record, &call).await? {
                Asked::Answered(lines, _) => return Ok(Outcome::of(&lines)),
                Asked::Ended(record) => services.store.saved_screen(&record).await?,
            };
            let lines = saved.text.read(&params, true);
            Ok(Outcome::of(&if screen { Lines { lines: saved.rows, ..lines } } else { lines }))
        })
        .await
    }

    /// Waits until a terminal meets a condition. The call's deadline grows by the timeout.
    pub async fn wait(&self, params: TerminalWait) -> Result<Terminal> {
        let TerminalWait { id, condition, timeout, idle, cursor } = params;
        let record = self.record(&id)?;
        let timeout = timeout.unwrap_or(Span(limits::WAIT_DEFAULT));
        self.deadline.extend(timeout.0);
        let happened = async {
            match &condition {
                Condition::Exit => {
                    descriptors::check_available("wait")?;
                    let runs = |now: &TerminalRecord| now.state != State::Ended;
                    let is_over =
                        |registry: &Registry| !registry.current(&record).is_some_and(runs);
                    self.fleet().until(&id, |registry| is_over(registry).then_some(())).await;
                }
                Condition::Idle => {
                    let _viewer = self.add_viewer(&id).await?;
                    let quiet = idle.unwrap_or(Span(limits::IDLE_DEFAULT));
                    self.calls().ask::<()>(&record, &Call::WaitIdle { quiet }).await?;
                }
                Condition::Text(pattern) => {
                    let _viewer = self.add_viewer(&id).await?;
                    self.check_pattern(pattern, None, None).await?;
                    let call = Call::WaitText { pattern: pattern.clone(), cursor };
                    if let Asked::Ended(record) = self.calls().ask::<()>(&record, &call).await?
                        && !self.saved_screen_matches(&record, pattern, cursor).await?
                    {
                        let message =
                            format!("terminal {id} ended without printing {}", quote(pattern));
                        return Err(Error::new(Code::TerminalEnded, message));
                    }
                }
            }
            self.fleet().terminal(&id)
        };
        // Even with no time to wait, there is time to look.
        const LOOK: Duration = Duration::from_millis(50);
        tokio::time::timeout(timeout.0.max(LOOK), happened).await.unwrap_or_else(|_| {
            let condition = quote(&String::from(condition.clone()));
            let message = format!("waited {timeout} for {condition} in terminal {id}");
            Err(Error::new(Code::Timeout, message))
        })
    }

    /// Opens a stream of a terminal's output, which counts against the socket's limit of streams.
    pub async fn attach(&self, params: TerminalAttach) -> Result<Outcome> {
        let TerminalAttach { id, client_id, resume, window, lossless, history } = params;
        // A client that names a window, or wants every byte, has chosen throughput over echoes.
        let paced = self.session.outbox.is_paced() && window.is_none() && lossless != Some(true);
        let window = window.unwrap_or(limits::WINDOW_DEFAULT);
        check_range(format_args!("a window of {window} bytes"), window, limits::WINDOW)?;
        let _of_socket = self.session.streams.clone().try_acquire_owned().map_err(|_| {
            let message = format!("this socket has {} streams already", limits::STREAMS_PER_SOCKET);
            Error::new(Code::LimitReached, message)
        })?;
        let record = self.record(&id)?;
        let _of_token = self.add_viewer(&id).await?;
        let mut permit = StreamPermits { _of_socket, _of_token, _large_reply: None };
        let stream = self.session.last_stream.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        // A viewer that cannot type must not push those who can out of the worker's memory.
        let client_id = client_id.filter(|_| !self.session.grant.token.read_only);
        let (lossless, history) = (lossless == Some(true), history != Some(false));
        let call =
            Call::Attach(Attach { stream, client_id, resume, window, lossless, history, paced });
        let (attached, source) = match self.ask(&record, &call).await? {
            Asked::Answered(attached, link) => {
                (attached, Source::Worker(link.into_socket().map_err(Error::internal)?))
            }
            Asked::Ended(record) => {
                let quotas = &self.services.health.quotas;
                permit._large_reply = quotas.large_reply_turn(&self.holder()).await;
                let (screen, incarnation) =
                    (self.services.store.saved_screen(&record).await?, record.incarnation);
                let resumed = resume.is_some_and(|at| {
                    at.incarnation == incarnation && at.offset == screen.offset && at.offset > 0
                });
                let screen = (!resumed).then_some(screen);
                let attached = Attached { stream, incarnation, resumed, input_seq: 0 };
                (attached, Source::Saved { screen, window })
            }
        };
        let upstream = Upstream { stream, incarnation: attached.incarnation, source, permit };
        Ok(Outcome { stream: Some(upstream), ..Outcome::of(&attached) })
    }

    /// Makes a call that a worker answers promptly, or finds that its terminal has ended.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        run: &TerminalRecord,
        call: &Call,
    ) -> Result<Asked<T>> {
        self.calls().ask_within(run, call, WORKER_TIMEOUT).await
    }

    /// Lets a worker count each call against the share of its time that the caller has.
    pub(super) fn calls(&self) -> WorkerCalls {
        self.services.terminals.calls.for_token(&self.session.grant.token)
    }

    pub(super) async fn add_viewer(&self, id: &TerminalId) -> Result<[Permit; 2]> {
        self.services.health.quotas.add_viewer(&self.holder(), id).await
    }

    /// Compiles a pattern, and says whether `saved` matches it. Either can take tens of
    /// milliseconds, so both are done on a thread of their own.
    async fn check_pattern(
        &self,
        pattern: &str,
        saved: Option<SavedScreen>,
        cursor: Option<u64>,
    ) -> Result<bool> {
        let turn = self.services.health.quotas.compilation_turn(&self.holder()).await;
        let pattern = pattern.to_owned();
        blocking(move || {
            let _turn = turn;
            let compiled = Condition::compile(&pattern)?;
            Ok(saved.is_some_and(|saved| saved.contains(&compiled, cursor)))
        })
        .await
    }

    async fn saved_screen_matches(
        &self,
        record: &TerminalRecord,
        pattern: &str,
        cursor: Option<u64>,
    ) -> Result<bool> {
        let _turn = self.services.health.quotas.large_reply_turn(&self.holder()).await;
        let saved = self.services.store.saved_screen(record).await?;
        self.check_pattern(pattern, Some(saved), cursor).await
    }

    /// The record of the terminal that the call is about, unless it is hidden from the caller.
    pub(super) fn record(&self, id: &TerminalId) -> Result<TerminalRecord> {
        let record = self.fleet().record(id)?;
        self.session.grant.permit_record(&record).map(|()| record)
    }

    /// Asks a terminal's worker, in the token's turn. Fails if the terminal has ended.
    pub async fn ask_running<T: DeserializeOwned>(&self, id: &TerminalId, call: Call) -> Result<T> {
        let _turn = self.services.health.quotas.worker_call_turn(&self.holder()).await;
        match self.ask(&self.record(id)?, &call).await? {
            Asked::Answered(answer, _) => Ok(answer),
            Asked::Ended(record) => Err(calls::ended(&record)),
        }
    }
}
