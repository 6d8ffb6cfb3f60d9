//! Takes calls off the queue, checks them, and gives each a task.

use std::sync::Arc;

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::methods::Call;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use super::Server;
use super::methods::Context;
use crate::bridge::{Job, Outcome, Session, Task, read_params_with};

impl Server {
    pub async fn dispatch(self: Arc<Self>, mut jobs: mpsc::Receiver<Job>) {
        while let Some(Job { task, deadline, mut reply, permit }) = jobs.recv().await {
            // Its caller has been told `timeout`, and may have done something else since.
            if deadline.has_passed() {
                continue;
            }
            let server = self.clone();
            let (session, method, params) = match task {
                Task::Call { session, method, params } => (session, method, params),
                Task::Redeem { code } => {
                    tokio::spawn(
                        async move { (reply.send(server.redeem(&code).await).ok(), permit) },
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
            let turn = match &call {
                Call::TerminalSend(send) => Some(take_turn(&session, &send.id)),
                _ => None,
            };
            tokio::spawn(async move {
                let (_permit, looks_only) = (permit, looks_only(&call));
                let answer = async {
                    let _done = match turn {
                        Some((before, done)) => {
                            futures_util::future::OptionFuture::from(before).await;
                            if deadline.has_passed() {
                                return Err(deadline.passed().await);
                            }
                            Some(done)
                        }
                        None => None,
                    };
                    Context { server, session, deadline }.answer(call).await
                };
                // A change runs to its end even if its caller goes, which a close may itself cause.
                tokio::select! {
                    outcome = answer => drop(reply.send(outcome)),
                    () = reply.closed(), if looks_only => {}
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
    session.grant.permit(&call).map(|()| call)
}

/// Whether a call changes nothing, and so ends when its caller stops waiting.
fn looks_only(call: &Call) -> bool {
    matches!(
        call,
        Call::TerminalList(_)
            | Call::TerminalRead(_)
            | Call::TerminalWait(_)
            | Call::TerminalAttach(_)
            | Call::AgentList(_)
            | Call::AgentWait(_)
            | Call::WorkspaceGet(_)
            | Call::WorktreeList(_)
            | Call::GitStatus(_)
            | Call::GitDiff(_)
            | Call::GitRefs(_)
            | Call::GitFiles(_)
            | Call::GitShow(_)
            | Call::FilesBrowse(_)
            | Call::FilesList(_)
            | Call::FilesRead(_)
    )
}

/// Returns what ends with the socket's previous send to a terminal, and what to drop after this one.
fn take_turn(
    session: &Session,
    id: &TerminalId,
) -> (Option<oneshot::Receiver<()>>, oneshot::Sender<()>) {
    let (done, finished) = oneshot::channel();
    let mut sends = session.sends.lock().expect("no holder panics");
    sends.retain(|_, earlier| earlier.try_recv() == Err(oneshot::error::TryRecvError::Empty));
    (sends.insert(id.clone(), finished), done)
}
