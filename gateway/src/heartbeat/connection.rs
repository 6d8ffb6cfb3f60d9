//! What the messages of one socket mean. Nothing here waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use berth_shared::frame::Frame;
use berth_shared::methods::{self, AuthLogin, EventsSubscribe, Method, Pong, ServerPing};
use berth_shared::pacing::{PacingFrame, Received};
use berth_shared::rpc::{self, Request};
use berth_shared::{Code, Error, Result, limits};
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::{Semaphore, SetOnce, oneshot};
use tokio_util::sync::CancellationToken;

use super::socket::{CloseReason, SocketHandler};
use super::stream::Streams;
use super::{HeartbeatState, Transport, digest};
use crate::auth::Grant;
use crate::bridge::{Outbox, Outcome, Session, Task, UntilWritten, read_params};

/// One socket of the native protocol: its login, its unanswered calls and its streams.
///
/// It logs in at most once, and until then takes no call but `auth.login`. It answers logins by
/// token and pings itself, and hands every other call to the work plane.
pub struct Connection {
    state: Arc<HeartbeatState>,
    transport: Transport,
    outbox: Arc<Outbox>,
    session: SetOnce<Arc<Session>>,
    logins: AtomicU32,
    messages_before_login: AtomicU32,
    calls: Arc<Semaphore>,
    streams: Arc<Streams>,
    closed: CancellationToken,
}

impl Connection {
    /// A connection that is logged in already if it has a `grant`.
    pub fn new(
        state: Arc<HeartbeatState>,
        transport: Transport,
        outbox: Arc<Outbox>,
        grant: Option<Arc<Grant>>,
        is_relayed: bool,
    ) -> Arc<Self> {
        let closed = CancellationToken::new();
        let session =
            grant.map(|grant| Session::open(grant, outbox.clone(), closed.clone(), is_relayed));
        Arc::new(Self {
            state,
            transport,
            streams: Streams::new(outbox.clone(), closed.clone()),
            outbox,
            session: SetOnce::new_with(session),
            logins: AtomicU32::new(0),
            messages_before_login: AtomicU32::new(0),
            calls: Arc::new(Semaphore::new(limits::CALLS_PER_SOCKET)),
            closed,
        })
    }
}

impl Drop for Connection {
    /// Drops the replies that were never sent. A long call keeps the outbox alive, so the receipts
    /// that they hold would otherwise be released only when that call ends.
    fn drop(&mut self) {
        if let Some(pacer) = self.outbox.pacer() {
            pacer.discard_queued();
        }
    }
}

impl SocketHandler for Connection {
    /// Waits until the deadline for a login has passed without one, or the token has lapsed.
    async fn lapsed(&self) -> CloseReason {
        let session = tokio::time::timeout(limits::HANDSHAKE_DEADLINE, self.session.wait()).await;
        CloseReason::unauthorized(match session {
            Ok(session) => session.grant.lapsed().await,
            Err(_) => Error::new(Code::Unauthorized, "no login came in time"),
        })
    }

    fn closed(&self) -> &CancellationToken {
        &self.closed
    }

    fn parting(&self, CloseReason { code, error }: &CloseReason) -> (u16, String) {
        (*code, error.as_ref().map(|error| rpc::failure(&Value::Null, error)).unwrap_or_default())
    }

    fn handle_text(self: &Arc<Self>, text: &str) -> Result<(), CloseReason> {
        if let Some(pacer) = self.outbox.pacer() {
            pacer.count_received(text.len());
        }
        self.handle_request(text)
    }

    fn handle_binary(self: &Arc<Self>, bytes: Bytes) -> Result<(), CloseReason> {
        let Some(pacer) = self.outbox.pacer() else { return self.handle_frame(bytes) };
        if !self.session.initialized()
            && !matches!(PacingFrame::decode(&bytes), Ok(Some(PacingFrame::Ack { .. })))
        {
            return Err(CloseReason::unauthorized(not_logged_in()));
        }
        match pacer.receive(bytes) {
            Ok(Received::Nothing) => {
                self.outbox.compression.handle_round_trip(pacer.round_trip());
                Ok(())
            }
            Ok(Received::Text(text)) => self.handle_request(&text),
            Ok(Received::Frame(bytes)) => self.handle_frame(bytes),
            Err(error) => {
                let code = match error.code {
                    Code::LimitReached => 1009,
                    Code::ParseError => 1007,
                    _ => 1002,
                };
                Err(CloseReason { code, error: Some(error) })
            }
        }
    }
}

impl Connection {
    fn handle_request(self: &Arc<Self>, text: &str) -> Result<(), CloseReason> {
        let session = self.session.get();
        if session.is_none() {
            if text.len() > limits::LOGIN_MESSAGE_BYTES {
                return Err(CloseReason::too_long(limits::LOGIN_MESSAGE_BYTES));
            }
            let earlier = self.messages_before_login.fetch_add(1, Ordering::Relaxed);
            if earlier >= limits::MESSAGES_BEFORE_LOGIN {
                return Err(CloseReason::unauthorized(not_logged_in()));
            }
        }
        let Request { id, method, params, digest } = match Request::parse(text) {
            Ok(request) => request,
            Err((id, error)) => {
                self.answer(Some(&id), Err(error));
                return Ok(());
            }
        };
        let answered = match (method.as_str(), session) {
            (AuthLogin::NAME, _) => {
                let attempts = self.logins.fetch_add(1, Ordering::Relaxed) + 1;
                let outcome =
                    read_params(params.as_deref()).and_then(|login| self.log_in(&id, login));
                if let (Err(error), None, limits::LOGIN_ATTEMPTS..) = (&outcome, session, attempts)
                {
                    self.answer(id.as_ref(), Err(error.clone()));
                    return Err(CloseReason::unauthorized(too_many_logins()));
                }
                outcome
            }
            (_, None) => Err(not_logged_in()),
            (ServerPing::NAME, Some(session)) => {
                let health = &self.state.health;
                let host = session.is_relayed.then(|| health.facts());
                Ok(Some(rpc::to_json(&Pong { status: health.readiness().status, host })))
            }
            (_, Some(session)) => {
                let task = Task::Call { session: session.clone(), method, params };
                self.submit(&id, digest, task, |_, outcome| Ok(outcome)).map(|()| None)
            }
        };
        if let Some(result) = answered.transpose() {
            self.answer(id.as_ref(), result);
        }
        Ok(())
    }

    fn handle_frame(&self, bytes: Bytes) -> Result<(), CloseReason> {
        let session =
            self.session.get().ok_or_else(|| CloseReason::unauthorized(not_logged_in()))?;
        match Frame::decode(bytes) {
            Ok(frame) => match session.grant.permit_frame(&frame.body) {
                Ok(()) => self.streams.pass(&frame),
                Err(error) => self.streams.refuse(frame.stream, error),
            },
            Err(error) => self.answer(Some(&Value::Null), Err(error)),
        }
        Ok(())
    }

    /// Handles `auth.login`. Returns the result, or `None` for a code, which the work plane
    /// redeems.
    fn log_in(self: &Arc<Self>, id: &Option<Value>, login: AuthLogin) -> Result<Option<String>> {
        match (login.token, login.code) {
            (Some(token), None) => Ok(Some(rpc::to_json(&self.log_in_with(&token)?))),
            (None, Some(_)) if self.session.initialized() => Err(logged_in_already()),
            (None, Some(_)) if self.logins.load(Ordering::Relaxed) > limits::LOGIN_ATTEMPTS => {
                Err(too_many_logins())
            }
            (None, Some(code)) => {
                let redeemed = |connection: &Self, Outcome { result: token, .. }| {
                    let session = connection.log_in_with(&token)?;
                    Ok(Outcome::of(&methods::Session { token: Some(token), ..session }))
                };
                self.submit(id, None, Task::Redeem { code }, redeemed).map(|()| None)
            }
            _ => Err(Error::invalid("auth.login takes either a token or a code")),
        }
    }

    fn log_in_with(&self, token: &str) -> Result<methods::Session> {
        let grant = self.state.keyring.find(token)?;
        self.transport.log_in(&grant)?;
        let access = grant.token.clone();
        let _ = self.session.set(Session::new(grant, self.outbox.clone(), self.closed.clone()));
        match self.session.get() {
            Some(session) if session.grant.token.id == access.id => {
                Ok(methods::Session { access, token: None })
            }
            _ => Err(logged_in_already()),
        }
    }

    /// Hands a task to the work plane. Its reply is sent when it comes, after `then` has seen it.
    /// `held` is the digest of a conditional call.
    fn submit(
        self: &Arc<Self>,
        id: &Option<Value>,
        held: Option<String>,
        task: Task,
        then: fn(&Self, Outcome) -> Result<Outcome>,
    ) -> Result<()> {
        let permit = self.calls.clone().try_acquire_owned().map_err(|_| {
            let message = format!("this socket has {} calls unanswered", limits::CALLS_PER_SOCKET);
            Error::new(Code::Busy, message).hint("try again when some have been answered")
        })?;
        // What an earlier subscription has queued must not pass for the new one's first event.
        let subscribes =
            matches!(&task, Task::Call { method, .. } if method == EventsSubscribe::NAME);
        let (outcome, connection, id) = (self.state.calls.submit(task)?, self.clone(), id.clone());
        tokio::spawn(async move {
            let outcome = connection.closed.run_until_cancelled(outcome).await?;
            drop(permit);
            let (id, outbox) = (id?, &connection.outbox);
            match outcome.and_then(|outcome| then(&connection, outcome)) {
                Ok(Outcome { result, hold, stream: None }) => {
                    let text = digest::success(&id, &result, held.as_deref()).await;
                    drop(result);
                    match subscribes {
                        true => outbox.send_event(text, hold).await,
                        false => outbox.send_reply(text, hold).await,
                    }
                }
                Ok(Outcome { result, hold, stream: Some(upstream) }) => {
                    let (written, announced) = oneshot::channel::<()>();
                    connection.streams.open(upstream, announced);
                    outbox.send(
                        rpc::success(&id, &result),
                        Some(UntilWritten::keep((hold, written))),
                    );
                }
                Err(error) => outbox.send(rpc::failure(&id, &error), None),
            }
            Some(())
        });
        Ok(())
    }

    fn answer(&self, id: Option<&Value>, result: Result<String>) {
        let Some(id) = id else { return };
        self.outbox.send_first(match result {
            Ok(result) => rpc::success(id, &result),
            Err(error) => rpc::failure(id, &error),
        });
    }
}

fn not_logged_in() -> Error {
    Error::new(Code::Unauthorized, "this socket has not logged in")
        .hint("send `Authorization: Bearer TOKEN` with the upgrade, or call auth.login first")
}

fn logged_in_already() -> Error {
    Error::new(Code::InvalidRequest, "this socket has logged in already, with another token")
}

fn too_many_logins() -> Error {
    Error::new(
        Code::Unauthorized,
        format!("{} logins have failed on this socket", limits::LOGIN_ATTEMPTS),
    )
}
