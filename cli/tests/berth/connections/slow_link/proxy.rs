//! A proxy in front of a slow link: it takes all that either side writes at once, and passes it on
//! at the link's rate.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use berth_client::{Client, Endpoint};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::support::*;

/// In each direction. The tests count bytes, so this many stand for one second.
pub const BYTES_PER_SECOND: u64 = 50_000;
const PACKET_BYTES: usize = 1400;

pub struct SlowProxy {
    pub address: SocketAddr,
    state: Arc<State>,
    _accepting: JoinSet<()>,
}

#[derive(Default)]
struct State {
    fast: AtomicBool,
    down: AtomicU64,
    up: AtomicU64,
}

impl SlowProxy {
    pub async fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::<State>::default();
        let accepting = accept(listener, server.address(), state.clone());
        Self { address, state, _accepting: JoinSet::from_iter([accepting]) }
    }

    pub fn ws_url(&self) -> String {
        format!("ws://{}/ws", self.address)
    }

    /// A client that takes nothing compressed, so that a test's long texts stay long.
    pub async fn client(&self, server: &Server) -> Client {
        let url = format!("{}?deflate=0", self.ws_url());
        let token = server.token().await.unwrap();
        Client::connect(&Endpoint::Remote { url, token }).await.unwrap()
    }

    /// Lifts the limit, so that a test need not wait for the rest of a long message.
    pub fn speed_up(&self) {
        self.state.fast.store(true, Ordering::Relaxed);
    }

    /// The bytes that have reached clients.
    pub fn down(&self) -> u64 {
        self.state.down.load(Ordering::Relaxed)
    }

    /// The bytes that have reached the server.
    pub fn up(&self) -> u64 {
        self.state.up.load(Ordering::Relaxed)
    }

    /// Waits until this many more bytes have crossed the link, either way.
    pub async fn carry(&self, bytes: u64) {
        let goal = self.down() + self.up() + bytes;
        eventually("the link to carry more", async || self.down() + self.up() >= goal).await;
    }

    /// Fails if the link carries a second's worth of bytes before `exchange` is over.
    pub async fn assert_quick<T>(&self, what: &str, exchange: impl Future<Output = T>) -> T {
        let before = self.down() + self.up();
        tokio::select! {
            biased;
            result = exchange => {
                eprintln!("{what} waited for {} bytes", self.down() + self.up() - before);
                result
            }
            () = self.carry(BYTES_PER_SECOND) => panic!("{what} waited for over a second's bytes"),
        }
    }
}

async fn accept(listener: TcpListener, server: SocketAddr, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        connections.spawn(relay(client, server, state.clone()));
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, state: Arc<State>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    tokio::select! {
        ended = pass_on(from_server, to_client, &state.down, &state.fast) => ended,
        ended = pass_on(from_client, to_server, &state.up, &state.fast) => ended,
    }
}

async fn pass_on(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    carried: &AtomicU64,
    fast: &AtomicBool,
) -> io::Result<()> {
    let (buffer, mut buffered) = mpsc::unbounded_channel();
    let take = async move {
        let mut packet = [0; PACKET_BYTES];
        while let Ok(length @ 1..) = from.read(&mut packet).await {
            let _ = buffer.send(packet[..length].to_vec());
        }
        Ok(())
    };
    let give = async {
        while let Some(packet) = buffered.recv().await {
            if !fast.load(Ordering::Relaxed) {
                let seconds = packet.len() as f64 / BYTES_PER_SECOND as f64;
                tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
            }
            to.write_all(&packet).await?;
            carried.fetch_add(packet.len() as u64, Ordering::Relaxed);
        }
        Ok(())
    };
    tokio::try_join!(take, give).map(drop)
}
