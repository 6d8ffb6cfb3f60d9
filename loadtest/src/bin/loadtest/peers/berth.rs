//! A Berth terminal, over TCP with the Rust client.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use berth_client::{Client, Endpoint, Stream};
use berth_loadtest::Server;
use berth_shared::frame::Body;
use berth_shared::ids::ClientId;
use berth_shared::limits;
use berth_shared::methods::{
    ServerPing, TerminalAttach, TerminalClose, TerminalCreate, TerminalRead,
};
use berth_shared::terminal::Terminal;

use super::{Pongs, Viewer};

/// A server with the default settings that has read its store, and a token for it.
pub async fn serve(binary: &Path) -> Result<(Server, String)> {
    let server = Server::builder(binary).start().await?;
    let token = server.token().await?;
    Ok((server, token))
}

/// Starts `command` in a terminal with the default settings.
pub async fn create(client: &Client, command: &[&str]) -> Result<Terminal> {
    let command = Some(command.iter().map(|&word| word.to_owned()).collect());
    Ok(client.call(TerminalCreate { command, ..Default::default() }).await?)
}

/// How a Berth client asks to be sent output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// What a person's client asks for: the default window, and skipping when it falls behind.
    Ordinary,
    /// Every byte, with the largest window.
    Lossless,
}

/// One terminal, with a connection of its own that is attached to it.
pub struct Berth {
    client: Client,
    terminal: Terminal,
    stream: Stream,
    /// Credit is given once this many bytes have been consumed.
    credit_step: u64,
    uncredited: u64,
    typed: u64,
    snapshot: Vec<u8>,
    pub pongs: Pongs,
}

impl Berth {
    /// Connects, starts `command` in a new terminal, and attaches to it.
    pub async fn open(
        address: SocketAddr,
        token: &str,
        command: &[&str],
        mode: Mode,
    ) -> Result<Self> {
        let endpoint =
            Endpoint::Remote { url: format!("ws://{address}/ws"), token: token.to_owned() };
        Self::open_at(&endpoint, command, mode).await
    }

    /// As [`Self::open`], for any way to a server.
    pub async fn open_at(endpoint: &Endpoint, command: &[&str], mode: Mode) -> Result<Self> {
        let client = Client::connect(endpoint).await?;
        let terminal = create(&client, command).await?;
        let window = (mode == Mode::Lossless).then_some(*limits::WINDOW.end());
        let attach = TerminalAttach {
            client_id: Some(ClientId::generate()),
            lossless: Some(mode == Mode::Lossless),
            window,
            ..TerminalAttach::new(terminal.id.clone())
        };
        let stream = client.attach(attach).await?;
        // Pacing narrows the default window, but never to less than the smallest one.
        let credit_step = window.map_or(*limits::WINDOW.start(), |window| window / 4).into();
        let (uncredited, typed, snapshot, pongs) = Default::default();
        Ok(Self { client, terminal, stream, credit_step, uncredited, typed, snapshot, pongs })
    }

    /// Sends `server.ping` on the socket of the stream, and notes in `pongs` when the answer comes.
    pub fn ping(&self) {
        let (client, pongs) = (self.client.clone(), self.pongs.clone());
        tokio::spawn(async move {
            if client.call(ServerPing {}).await.is_ok() {
                pongs.lock().expect("no holder panics").push(Instant::now());
            }
        });
    }

    /// The visible rows, as the server has them.
    pub async fn screen(&self) -> Result<String> {
        let read =
            TerminalRead { screen: Some(true), ..TerminalRead::all(self.terminal.id.clone()) };
        Ok(self.client.call(read).await?.lines.join("\n"))
    }

    /// Detaches and closes the terminal, and fails unless that has ended.
    pub async fn close(self) -> Result<()> {
        drop(self.stream);
        let closed = self.client.call(TerminalClose { id: self.terminal.id }).await?;
        ensure!(closed.exit.is_some(), "the terminal did not end");
        Ok(())
    }
}

impl Viewer for Berth {
    async fn send(&mut self, input: &[u8]) -> Result<()> {
        self.stream.send(Body::Input { seq: self.typed, data: input.to_vec().into() }).await?;
        self.typed += input.len() as u64;
        Ok(())
    }

    async fn receive(&mut self, output: &mut Vec<u8>) -> Result<()> {
        let Some(body) = self.stream.next().await else { bail!("the stream ended") };
        self.uncredited += body.credit_cost();
        if self.uncredited >= self.credit_step {
            self.stream.credit().await?;
            self.uncredited = 0;
        }
        match body {
            Body::Output { data, .. } => output.extend_from_slice(&data),
            // A client shows nothing of a snapshot before its end.
            Body::SnapshotBegin { .. } => self.snapshot.clear(),
            Body::SnapshotData(data) => self.snapshot.extend_from_slice(&data),
            Body::SnapshotEnd => output.append(&mut self.snapshot),
            Body::End(end) => bail!("the stream ended: {end:?}"),
            _ => {}
        }
        Ok(())
    }
}
