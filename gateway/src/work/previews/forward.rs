//! The server's end of `berth forward`: joins each WebSocket to a port of a terminal.

use std::sync::Arc;

use berth_client::tunnel::{self, Greeting};
use berth_shared::{Code, Error, limits, rpc};
use futures_util::SinkExt;
use tokio::sync::{Semaphore, mpsc};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::ports::{Ports, not_listening};
use crate::bridge::ForwardRequest;
use crate::descriptors;

const READ_BUFFER_BYTES: usize = 32 * 1024;

/// Serves each request in a task of its own, until its token ends at the latest.
pub async fn serve(ports: Arc<Ports>, mut requests: mpsc::Receiver<ForwardRequest>) {
    let permits = Arc::new(Semaphore::new(limits::FORWARDS.min(descriptors::limit() / 32)));
    while let Some(request) = requests.recv().await {
        let (ports, permit) = (ports.clone(), permits.clone().try_acquire_owned());
        let grant = request.grant.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = Box::pin(carry(&ports, request, permit.is_ok())) => {}
                _ = grant.lapsed() => {}
            }
        });
    }
}

async fn carry(ports: &Ports, request: ForwardRequest, has_room: bool) -> std::io::Result<()> {
    let ForwardRequest { port, worktree, handover, .. } = request;
    let _admission = handover.admission.clone();
    handover.allow_pauses()?;
    let socket = handover.into_stream()?;
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0)
        .max_write_buffer_size(limits::MESSAGE_BYTES)
        .max_message_size(Some(limits::MESSAGE_BYTES))
        .max_frame_size(Some(limits::MESSAGE_BYTES));
    let mut socket = WebSocketStream::from_raw_socket(socket, Role::Server, Some(config)).await;
    let connected = match has_room {
        true => {
            ports
                .connect(port, |owner| worktree.as_ref().is_none_or(|only| *only == owner.worktree))
                .await
        }
        false => Err(Error::new(Code::Busy, "the server has its limit of forwarded connections")),
    };
    let connected = connected.and_then(|found| found.ok_or_else(|| not_listening(port, None)));
    let greeting = Greeting { error: connected.as_ref().err().cloned() };
    socket.send(Message::text(rpc::to_json(&greeting))).await.map_err(std::io::Error::other)?;
    if let Ok((stream, _)) = connected {
        tunnel::carry(stream, socket).await;
    }
    Ok(())
}
