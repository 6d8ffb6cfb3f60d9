//! The unix socket of Orca's CLI, and the file by which that finds it. A request is one line.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::time::Timestamp;
use berth_shared::{Error, limits};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::OwnedWriteHalf;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use tokio_util::sync::CancellationToken;

use super::native::NativeClient;
use super::params::Params;
use super::wire::envelope::{self, Failure, Request};
use super::{Adapter, Result, methods, status, views};
use crate::auth::{self, Grant};
use crate::runtime_dir;

/// Several times the calls that may be unanswered, so that `status.get` gets in beside them.
const CONNECTIONS: usize = 4 * limits::CALLS_PER_SOCKET;
/// For a client to send its next request, or to take a reply.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How often the files are looked for, and the pause after a failed accept.
const ROUND: Duration = Duration::from_secs(2);

struct Local {
    adapter: Arc<Adapter>,
    /// Of the token in the file.
    token_hash: String,
    calls: Arc<Semaphore>,
}

/// Writes the files, and returns what serves the socket on the heartbeat plane.
pub(super) fn open(adapter: Arc<Adapter>) -> berth_shared::Result<impl Future<Output = ()>> {
    let folder = adapter.heartbeat_state.config.runtime_dir.orca();
    let (socket, file) = (folder.join("orca.sock"), folder.join("orca-runtime.json"));
    let (token, transport) = (auth::new_secret(), json!({ "kind": "unix", "endpoint": socket }));
    let text = json!({
        "runtimeId": adapter.runtime_id,
        "pid": std::process::id(),
        "transports": [transport],
        // Earlier releases of the CLI read this one.
        "transport": transport,
        "authToken": token,
        "startedAt": views::millis(Timestamp::now()),
    });
    let publish = Arc::new(move || runtime_dir::publish(&socket, &file, &text.to_string()));
    let first =
        publish().map_err(|cause| Error::storage(format_args!("write {folder:?}"), &cause))?;
    let (relisten, listeners) = mpsc::channel(1);
    first.map(|listener| relisten.try_send(listener));
    let stopping = adapter.heartbeat_state.health.stopping.clone();
    adapter.translator.spawn(stopping.run_until_cancelled_owned(async move {
        loop {
            tokio::time::sleep(ROUND).await;
            let publish = publish.clone();
            if let Ok(Ok(Some(listener))) = tokio::task::spawn_blocking(move || publish()).await {
                let _ = relisten.send(listener).await;
            }
        }
    }));
    let calls = Arc::new(Semaphore::new(limits::CALLS_PER_SOCKET));
    Ok(Arc::new(Local { adapter, token_hash: auth::hash(&token), calls }).accept(listeners))
}

impl Local {
    async fn accept(
        self: Arc<Self>,
        mut listeners: mpsc::Receiver<std::os::unix::net::UnixListener>,
    ) {
        let Some(Ok(mut listener)) = listeners.recv().await.map(UnixListener::try_from) else {
            return;
        };
        let (owner, places) =
            (rustix::process::getuid().as_raw(), Arc::new(Semaphore::new(CONNECTIONS)));
        loop {
            tokio::select! {
                Some(new) = listeners.recv() => listener = new.try_into().unwrap_or(listener),
                accepted = listener.accept() => match (accepted, places.clone().try_acquire_owned()) {
                    (Ok((stream, _)), Ok(permit)) if stream.peer_cred().is_ok_and(|peer| peer.uid() == owner) => {
                        let local = self.clone();
                        tokio::spawn(async move { (local.serve(stream).await, permit) });
                    }
                    (Ok(_), _) => {}
                    (Err(_), _) => tokio::time::sleep(ROUND).await,
                },
            }
        }
    }

    async fn serve(&self, stream: UnixStream) -> io::Result<()> {
        let (reader, mut writer) = stream.into_split();
        let codec =
            AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], limits::MESSAGE_BYTES);
        let mut lines = pin!(FramedRead::new(reader, codec).peekable());
        let closed = CancellationToken::new();
        let _closed = closed.clone().drop_guard();
        while let Some(line) = timeout(TIMEOUT, lines.next()).await? {
            let (id, outcome) = match line.map(|line| Request::parse(&line)) {
                Ok(Ok(request)) => {
                    // A wait whose client has gone must not take the mail that the next one needs.
                    let hang_up = async {
                        if let None | Some(Err(AnyDelimiterCodecError::Io(_))) =
                            lines.as_mut().peek().await
                        {
                            closed.cancel();
                        }
                        std::future::pending().await
                    };
                    let id = request.id.clone();
                    tokio::select! {
                        answer = self.answer(request, &closed, &mut writer) => (id, answer?),
                        never = hang_up => never,
                    }
                }
                Ok(Err((id, failure))) => (id, Err(failure)),
                Err(AnyDelimiterCodecError::Io(cause)) => return Err(cause),
                Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                    let message = format!("a request has at most {} bytes", limits::MESSAGE_BYTES);
                    let failure = Failure::new("request_too_large", message);
                    (envelope::UNKNOWN_ID.to_owned(), Err(failure))
                }
            };
            write(&mut writer, &envelope::reply(&self.adapter.runtime_id, &id, outcome)).await?;
        }
        Ok(())
    }

    /// The outer error says that the client has gone.
    async fn answer(
        &self,
        request: Request,
        closed: &CancellationToken,
        writer: &mut OwnedWriteHalf,
    ) -> io::Result<Result<Value>> {
        let grant = match request.auth_token.as_deref().unwrap_or_default() {
            token if auth::hash(token) == self.token_hash => Grant::owner(),
            token => match self.adapter.heartbeat_state.keyring.find_for_orca(token) {
                Ok(grant) => grant,
                Err(error) => return Ok(Err(error.into())),
            },
        };
        if request.method == status::METHOD {
            return Ok(Ok(status::status(&self.adapter, &grant)));
        }
        let Ok(permit) = self.calls.clone().try_acquire_owned() else {
            return Ok(Err(Failure::busy()));
        };
        let native = NativeClient::new(self.adapter.clone(), grant, closed.clone());
        let mut answer = self.adapter.translator.spawn(async move {
            let _permit = permit;
            methods::answer(&native, &request.method, &Params::of(&request)?).await
        });
        loop {
            match timeout(methods::KEEPALIVE_INTERVAL, &mut answer).await {
                Ok(answer) => return Ok(answer?),
                Err(_) => write(writer, envelope::KEEPALIVE).await?,
            }
        }
    }
}

async fn write(writer: &mut OwnedWriteHalf, line: &str) -> io::Result<()> {
    timeout(TIMEOUT, writer.write_all(format!("{line}\n").as_bytes())).await?
}
