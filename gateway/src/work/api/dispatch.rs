//! Takes calls off the queue, checks them, and gives each a task.

use std::sync::Arc;

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{Call, Effect};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use futures_util::future::OptionFuture;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use super::{Context, Services};
use crate::bridge::{Job, Outcome, Session, Task, read_params_with};

impl Services {
    /// Answers calls until the heartbeat plane has gone.
    pub async fn dispatch(self: Arc<Self>, mut jobs: mpsc::Receiver<Job>) {
        while let Some(Job { task, deadline, mut reply, permit }) = jobs.recv().await {
            // Its caller has been told `timeout`, and may have done something else since.
            if deadline.has_passed() {
                continue;
            }
            let services = self.clone();
            let (session, method, params) = match task {
                Task::Call { session, method, params } => (session, method, params),
                Task::Redeem { code } => {
                    tokio::spawn(
                        async move { (reply.send(services.redeem(&code).await).ok(), permit) },
                    );
                    continue;
                }
            };
            let call = match read_call(&method, params.as_deref(), &session) {
                Ok(call) => call,
                Err(error) => {
                    tracing::debug!(method = quote(&method), code = %error.code, "refused a call");
                    let _ = reply.send(Err(error));
                    continue;
                }
            };
            tracing::debug!(method, token = %session.grant.token.id, "call");
            // Taken here, where calls are still in the order in which they came.
            let mut turn = match &call {
                Call::TerminalSend(send) => Some(take_turn(&session, &send.id)),
                _ => None,
            };
            tokio::spawn(async move {
                let _permit = permit;
                let is_read_only = call.traits().effect == Effect::Reads;
                let answer = async {
                    if let Some(turn) = &mut turn {
                        OptionFuture::from(turn.previous.take()).await;
                        if deadline.has_passed() {
                            return Err(deadline.passed().await);
                        }
                    }
                    Context { services, session, deadline }.answer(call).await
                };
                // A change runs to its end even if its caller goes, which a close may itself cause.
                tokio::select! {
                    outcome = answer => drop(reply.send(outcome)),
                    () = reply.closed(), if is_read_only => {}
                }
            });
        }
    }

    async fn redeem(&self, code: &str) -> Result<Outcome> {
        let token = self.tokens.redeem(code, Timestamp::now())?;
        // The code is spent, and the token works from memory whatever becomes of the write.
        let _ = self.journal.durable().await;
        Ok(Outcome { result: token, hold: None, stream: None })
    }
}

fn read_call(method: &str, params: Option<&RawValue>, session: &Session) -> Result<Call> {
    let unknown =
        || Error::new(Code::MethodNotFound, format!("there is no method {}", quote(method)));
    if !Call::NAMES.contains(&method) {
        return Err(unknown());
    }
    let call = read_params_with(params, |params| Call::read(method, params).transpose())?;
    let call = call.ok_or_else(unknown)?;
    if session.is_relayed && belongs_to_relay(&call) {
        let message = format!("{method} is not passed on by a relay");
        return Err(Error::new(Code::Forbidden, message).hint("call it on the relay itself"));
    }
    session.grant.permit(&call).map(|()| call)
}

/// Whether a call through a relay would hand out a token of this host, end or use the relay's own,
/// or reach on to further hosts.
fn belongs_to_relay(call: &Call) -> bool {
    match call {
        Call::PreviewOpen(params) => params.host.is_some(),
        call => matches!(
            call,
            Call::TokenCreate(_)
                | Call::TokenInvite(_)
                | Call::TokenRevoke(_)
                | Call::AuthLogout(_)
                | Call::PushSubscribe(_)
                | Call::HostList(_)
                | Call::HostAdd(_)
                | Call::HostRm(_)
        ),
    }
}

/// Keeps one socket's sends to a terminal in the order in which they came.
struct SendTurn {
    /// Closes when the send before this one is over.
    previous: Option<oneshot::Receiver<()>>,
    /// Dropping it lets the next send go.
    _next: oneshot::Sender<()>,
}

fn take_turn(session: &Session, id: &TerminalId) -> SendTurn {
    let (done, finished) = oneshot::channel();
    let mut sends = session.sends.lock().expect("no holder panics");
    sends.retain(|_, earlier| earlier.try_recv() == Err(oneshot::error::TryRecvError::Empty));
    SendTurn { previous: sends.insert(id.clone(), finished), _next: done }
}
