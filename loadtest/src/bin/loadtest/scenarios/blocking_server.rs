//! The control of the stall benchmark: a server that saves a file on the thread of its sockets.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use berth_shared::rpc;
use futures_util::{SinkExt, StreamExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

const SAVE_INTERVAL: Duration = Duration::from_millis(250);

/// Serves until it is dropped.
pub struct BlockingServer {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl BlockingServer {
    /// Serves on a free port from one thread, which also writes `file` every [`SAVE_INTERVAL`].
    pub fn start(file: PathBuf) -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || runtime.block_on(serve(listener, file, stopped)));
        Ok(Self { address, _stop: stop })
    }
}

async fn serve(
    listener: std::net::TcpListener,
    file: PathBuf,
    mut stopped: oneshot::Receiver<()>,
) -> Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let mut saves = tokio::time::interval(SAVE_INTERVAL);
    loop {
        tokio::select! {
            _ = &mut stopped => return Ok(()),
            _ = saves.tick() => std::fs::write(&file, "state")?,
            accepted = listener.accept() => drop(tokio::spawn(answer(accepted?.0))),
        }
    }
}

async fn answer(stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let config = WebSocketConfig::default().read_buffer_size(4096);
    let mut socket = tokio_tungstenite::accept_async_with_config(stream, Some(config)).await?;
    while let Some(message) = socket.next().await {
        if let Message::Text(text) = message?
            && let Ok(rpc::Request { id: Some(id), .. }) = rpc::Request::parse(&text)
        {
            socket.send(Message::text(rpc::success(&id, "{}"))).await?;
        }
    }
    Ok(())
}
