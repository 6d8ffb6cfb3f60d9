//! Joins a client's WebSocket to one of a host. It runs on a runtime of its own.
//!
//! After the login and a greeting, bytes are copied without being read. So pings, pacing and credit
//! run from end to end, the relay has no queue, and it carries any release's messages.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::time::Duration;

use berth_shared::methods::{FORWARD_ROUTE, RelayGreeting};
use berth_shared::{Code, Error, Result, limits, rpc};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{Frame, FrameHeader};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocket};
use tokio_util::sync::CancellationToken;

use super::dial::Opened;
use super::{HostService, unreachable, within_reach};
use crate::auth::{Grant, Keyring};
use crate::bridge::RelayRequest;
use crate::descriptors;
use crate::inbound::{Admission, Duplex};

/// One direction's buffer. Only as much of it as has ever been filled takes memory.
const BUFFER_BYTES: usize = 64 * 1024;
/// How long a peer has to take the last bytes, once the other has gone.
const CLOSE_DEADLINE: Duration = Duration::from_secs(2);

/// The first message of a client that sent no token with its upgrade, as a browser cannot.
#[derive(Deserialize)]
struct Login {
    token: String,
}

/// What all relayed sockets share.
struct Relay {
    hosts: Arc<HostService>,
    keyring: Arc<Keyring>,
    permits: Arc<Semaphore>,
}

/// A client that has logged in. Its token counts as connected for as long as this lives.
struct Visit {
    grant: Arc<Grant>,
    _permit: OwnedSemaphorePermit,
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.grant.leave();
    }
}

/// Serves each request in a task of its own.
pub async fn serve(
    hosts: Arc<HostService>,
    keyring: Arc<Keyring>,
    mut requests: mpsc::Receiver<RelayRequest>,
) {
    let permits = Arc::new(Semaphore::new(limits::RELAYED_SOCKETS.min(descriptors::limit() / 8)));
    let relay = Arc::new(Relay { hosts, keyring, permits });
    while let Some(request) = requests.recv().await {
        let relay = relay.clone();
        let admission = request.handover.admission.clone();
        let carry = Box::pin(async move { drop(relay.carry(request).await) });
        match admission {
            Some(admission) => tokio::spawn(admission.run(carry)),
            None => tokio::spawn(carry),
        };
    }
}

impl Relay {
    async fn carry(&self, request: RelayRequest) -> io::Result<()> {
        let RelayRequest { host, route, grant, handover } = request;
        let admission = handover.admission.clone();
        if route.starts_with(FORWARD_ROUTE) {
            handover.allow_pauses()?;
        }
        let mut client = handover.into_stream()?;
        let reach = async {
            let visit = self.admit(&mut client, grant, admission.as_deref()).await?;
            Result::Ok((visit, self.open(&host, &route).await?))
        };
        let (visit, (upstream, removed)) = match Box::pin(reach).await {
            Ok(reached) => reached,
            Err(error) => return refuse(client, error).await,
        };
        let greeting = RelayGreeting { paced: upstream.paced, error: None };
        send(&mut client, [text(&greeting)]).await?;
        tokio::select! {
            _ = visit.grant.lapsed() => {}
            () = removed.cancelled() => {}
            () = join(client, upstream.stream) => {}
        }
        Ok(())
    }

    /// Lets a full token in, which came with the upgrade or comes in the first message.
    async fn admit(
        &self,
        client: &mut Box<dyn Duplex>,
        grant: Option<Arc<Grant>>,
        admission: Option<&Admission>,
    ) -> Result<Visit> {
        let grant = match grant {
            Some(grant) => grant,
            None => {
                let login = timeout(limits::HANDSHAKE_DEADLINE, read_login(client)).await;
                let login = login.ok().flatten().ok_or_else(|| {
                    Error::new(Code::Unauthorized, "this socket has not logged in").hint(
                        r#"send `Authorization: Bearer TOKEN`, or {"token": TOKEN} as the first message"#,
                    )
                })?;
                self.keyring.find(&login.token)?
            }
        };
        grant.permit_full()?;
        admission.map_or(Ok(()), |admission| admission.log_in(&grant))?;
        let full = |_| Error::new(Code::Busy, "the relay has its limit of sockets");
        let _permit = self.permits.clone().try_acquire_owned().map_err(full)?;
        grant.enter();
        Ok(Visit { grant, _permit })
    }

    /// Opens a route of a host. The token is cancelled when the host is removed.
    async fn open(&self, host: &str, route: &str) -> Result<(Opened, CancellationToken)> {
        let open = async {
            let connection = self.hosts.connection(host).await?;
            let opened = connection.route.open(route).await;
            Ok((opened.map_err(|error| unreachable(host, error))?, connection.removed))
        };
        within_reach(host, open).await
    }
}

/// Reads exactly one frame, since all that follows is for the host.
async fn read_login(client: &mut Box<dyn Duplex>) -> Option<Login> {
    let mut frame = Vec::new();
    let length = loop {
        frame.push(client.read_u8().await.ok()?);
        if let Some((_, length)) = FrameHeader::parse(&mut Cursor::new(&frame)).ok()? {
            break Some(length).filter(|length| *length <= limits::LOGIN_MESSAGE_BYTES as u64)?;
        }
    };
    client.take(length).read_to_end(&mut frame).await.ok()?;
    let message = WebSocket::from_partially_read(io::empty(), frame, Role::Server, None).read();
    serde_json::from_str(message.ok()?.to_text().ok()?).ok()
}

fn text(greeting: &RelayGreeting) -> Frame {
    Frame::message(rpc::to_json(greeting), OpCode::Data(Data::Text), true)
}

async fn send<const N: usize>(client: &mut Box<dyn Duplex>, frames: [Frame; N]) -> io::Result<()> {
    let mut bytes = Vec::new();
    frames.into_iter().try_for_each(|frame| frame.format(&mut bytes)).map_err(io::Error::other)?;
    client.write_all(&bytes).await
}

/// Says why, and closes.
async fn refuse(mut client: Box<dyn Duplex>, error: Error) -> io::Result<()> {
    let greeting = RelayGreeting { paced: false, error: Some(error) };
    let close = async {
        send(&mut client, [text(&greeting), Frame::close(None)]).await?;
        // Closing a socket with unread bytes resets it, and the peer would lose the reason.
        client.shutdown().await?;
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
    };
    timeout(CLOSE_DEADLINE, close).await?
}

/// Copies in both directions, until one has ended and the other has had time to.
async fn join(client: Box<dyn Duplex>, host: Box<dyn Duplex>) {
    let (from_client, to_client) = tokio::io::split(client);
    let (from_host, to_host) = tokio::io::split(host);
    let mut up = std::pin::pin!(copy(from_client, to_host));
    let mut down = std::pin::pin!(copy(from_host, to_client));
    let _ = tokio::select! {
        _ = &mut up => timeout(CLOSE_DEADLINE, down).await,
        _ = &mut down => timeout(CLOSE_DEADLINE, up).await,
    };
}

/// Reads only when the last bytes have been passed on, so a slow reader slows its own writer alone.
async fn copy(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await.is_ok_and(|count| count > 0) {
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
    }
    to.shutdown().await
}
