//! ttyd on a loopback port, and a client of its WebSocket protocol.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use berth_loadtest::wait::until;
use berth_loadtest::websocket::{self, WebSocket};
use berth_shared::terminal::Size;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::{Pongs, ProcessTree, Viewer, plain};

/// The first byte of a message that holds input, or output.
const DATA: u8 = b'0';

/// Runs its command once for each connection.
pub struct Ttyd {
    pub address: SocketAddr,
    process: ProcessTree,
}

impl Ttyd {
    /// Starts ttyd on a free port, and waits until it listens.
    pub async fn serve(command: &[&str]) -> Result<Self> {
        let log = tempfile::NamedTempFile::new()?;
        let mut ttyd = plain("ttyd");
        ttyd.args(["--interface", "127.0.0.1", "--port", "0", "--writable"]).args(command);
        let process =
            ProcessTree::spawn(ttyd.stdout(std::process::Stdio::null()).stderr(log.reopen()?))?;
        let logged = || std::fs::read_to_string(&log).unwrap_or_default();
        let port = until("ttyd to listen", async || {
            logged().split_once("Listening on port: ")?.1.split_once('\n')?.0.parse::<u16>().ok()
        });
        let port = port.await.with_context(logged)?;
        Ok(Self { address: (Ipv4Addr::LOCALHOST, port).into(), process })
    }

    /// The server's process.
    pub fn pid(&self) -> u32 {
        self.process.identity.pid
    }
}

/// One connection to ttyd, and so one terminal.
pub struct TtydViewer {
    socket: WebSocket,
    pinged: usize,
    pub pongs: Pongs,
}

impl TtydViewer {
    /// Connects and asks for the default size, which starts ttyd's command.
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let mut socket =
            websocket::open(address, "/ws", &[("Sec-WebSocket-Protocol", "tty")]).await?;
        let Size { cols, rows } = Size::DEFAULT;
        let hello = serde_json::json!({ "columns": cols, "rows": rows });
        socket.send(Message::binary(hello.to_string())).await?;
        Ok(Self { socket, pinged: 0, pongs: Pongs::default() })
    }

    /// Sends a WebSocket ping. [`Viewer::receive`] notes its answer in `pongs`.
    pub async fn ping(&mut self) -> Result<()> {
        // Numbered, since a server may answer only the latest of several.
        self.pinged += 1;
        Ok(self.socket.send(Message::Ping(self.pinged.to_be_bytes().to_vec().into())).await?)
    }
}

impl Viewer for TtydViewer {
    async fn send(&mut self, input: &[u8]) -> Result<()> {
        Ok(self.socket.send(Message::binary([&[DATA], input].concat())).await?)
    }

    async fn receive(&mut self, output: &mut Vec<u8>) -> Result<()> {
        let Some(message) = self.socket.next().await else { bail!("ttyd closed the socket") };
        match message? {
            Message::Binary(bytes) if bytes.first() == Some(&DATA) => {
                output.extend_from_slice(&bytes[1..]);
            }
            Message::Pong(number) => {
                let answered = usize::from_be_bytes(number[..].try_into()?);
                self.pongs.lock().expect("no holder panics").resize(answered, Instant::now());
            }
            _ => {}
        }
        Ok(())
    }
}
