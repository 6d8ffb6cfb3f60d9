//! A slow link: a TCP relay on loopback that passes a server's bytes on at a fixed rate.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::Instant;

/// A real link holds little itself, so what waits does so in the server's socket.
const BUFFER_BYTES: u32 = 32 * 1024;
const PIECE_BYTES: usize = 4096;
/// Timers fire late, and the link may make up this much, so that it reaches its rate.
const CATCH_UP: Duration = Duration::from_millis(4);

/// Carries connections until it is dropped. Each has the whole rate, and what clients send is not
/// slowed.
pub struct SlowLink {
    /// Where clients connect in place of the server.
    pub address: SocketAddr,
    carried: Arc<AtomicU64>,
    _task: JoinSet<io::Result<()>>,
}

impl SlowLink {
    /// Starts a relay to `server` on a free port.
    pub async fn to(server: SocketAddr, bytes_per_second: f64) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let carried = Arc::<AtomicU64>::default();
        let task =
            JoinSet::from_iter([accept(listener, server, bytes_per_second, carried.clone())]);
        Ok(Self { address, carried, _task: task })
    }

    /// How many of the server's bytes have been passed on so far, on all connections.
    pub fn carried_bytes(&self) -> u64 {
        self.carried.load(Ordering::Relaxed)
    }

    /// The URL of the native protocol through this link.
    pub fn ws_url(&self) -> String {
        format!("ws://{}/ws", self.address)
    }
}

async fn accept(
    listener: TcpListener,
    server: SocketAddr,
    bytes_per_second: f64,
    carried: Arc<AtomicU64>,
) -> io::Result<()> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                connections.spawn(carry(accepted?.0, server, bytes_per_second, carried.clone()));
            }
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn carry(
    mut client: TcpStream,
    server: SocketAddr,
    bytes_per_second: f64,
    carried: Arc<AtomicU64>,
) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(BUFFER_BYTES)?;
    let mut server = socket.connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let down = async {
        let mut piece = [0; PIECE_BYTES];
        let mut free = Instant::now();
        while let length @ 1.. = from_server.read(&mut piece).await? {
            free = free.max(Instant::now() - CATCH_UP);
            free += Duration::from_secs_f64(length as f64 / bytes_per_second);
            tokio::time::sleep_until(free).await;
            to_client.write_all(&piece[..length]).await?;
            carried.fetch_add(length as u64, Ordering::Relaxed);
        }
        Ok(())
    };
    tokio::select! {
        ended = down => ended,
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
    }
}
