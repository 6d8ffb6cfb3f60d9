//! ttyd on a loopback port, and a client of its WebSocket protocol.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, bail};
use berth_loadtest::wait::until;
use berth_loadtest::websocket::{self, WebSocket};
use berth_shared::terminal::Size;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::{Tree, Viewer, plain};

/// The first byte of a message that holds input, or output.
const DATA: u8 = b'0';

/// Runs its command once for each connection.
pub struct Ttyd {
    pub address: SocketAddr,
    _process: Tree,
}

impl Ttyd {
    pub async fn serve(command: &[&str]) -> Result<Self> {
        let log = tempfile::NamedTempFile::new()?;
        let mut ttyd = plain("ttyd");
        ttyd.args(["--interface", "127.0.0.1", "--port", "0", "--writable"]).args(command);
        let process = Tree::spawn(ttyd.stdout(std::process::Stdio::null()).stderr(log.reopen()?))?;
        let logged = || std::fs::read_to_string(&log).unwrap_or_default();
        let port = until("ttyd to listen", async || {
            logged().split_once("Listening on port: ")?.1.split_once('\n')?.0.parse::<u16>().ok()
        });
        let port = port.await.with_context(logged)?;
        Ok(Self { address: (Ipv4Addr::LOCALHOST, port).into(), _process: process })
    }
}

pub struct TtydViewer(WebSocket);

impl TtydViewer {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let mut socket =
            websocket::open(address, "/ws", &[("Sec-WebSocket-Protocol", "tty")]).await?;
        let Size { cols, rows } = Size::DEFAULT;
        let hello = serde_json::json!({ "columns": cols, "rows": rows });
        socket.send(Message::binary(hello.to_string())).await?;
        Ok(Self(socket))
    }
}

impl Viewer for TtydViewer {
    async fn send(&mut self, input: &[u8]) -> Result<()> {
        Ok(self.0.send(Message::binary([&[DATA], input].concat())).await?)
    }

    async fn receive(&mut self, output: &mut Vec<u8>) -> Result<()> {
        let Some(message) = self.0.next().await else { bail!("ttyd closed the socket") };
        if let Message::Binary(bytes) = message?
            && let [DATA, data @ ..] = &bytes[..]
        {
            output.extend_from_slice(data);
        }
        Ok(())
    }
}
