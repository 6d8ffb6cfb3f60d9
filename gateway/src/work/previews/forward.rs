//! The server's end of `berth forward`: joins each WebSocket to a port of a terminal.

use std::os::fd::AsFd;
use std::sync::Arc;

use berth_client::tunnel::{self, Greeting};
use berth_shared::{Code, Error, limits, rpc};
use futures_util::SinkExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{Semaphore, mpsc};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::ports::{Ports, not_listening};
use super::proxy::notice_dead_peers;
use crate::bridge::ForwardRequest;
use crate::descriptors;

const READ_BUFFER_BYTES: usize = 32 * 1024;

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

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
    let ForwardRequest { port, socket, unread, admission, .. } = request;
    let socket: Box<dyn Socket> = if admission.is_some() {
        // A reader may pause for as long as it likes, and the writer then waits.
        let options = SockRef::from(&socket);
        options.set_tcp_user_timeout(None)?;
        options.set_tcp_notsent_lowat(0)?;
        notice_dead_peers(socket.as_fd());
        Box::new(TcpStream::from_std(socket.into())?)
    } else {
        Box::new(UnixStream::from_std(socket.into())?)
    };
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0)
        .max_write_buffer_size(limits::MESSAGE_BYTES)
        .max_message_size(Some(limits::MESSAGE_BYTES))
        .max_frame_size(Some(limits::MESSAGE_BYTES));
    let mut socket =
        WebSocketStream::from_partially_read(socket, unread.into(), Role::Server, Some(config))
            .await;
    let connected = match has_room {
        true => ports.connect(port, |_| true).await,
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
