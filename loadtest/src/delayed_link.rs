//! A distant link: a relay on loopback, for TCP or UDP, that passes everything on after a delay.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

/// No datagram is larger.
const PACKET_BYTES: usize = 1 << 16;
/// Packets on their way in one direction. With more, the sender has to wait.
const PACKETS: usize = 1024;

/// Carries traffic until it is dropped. It does not limit the rate.
pub struct DelayedLink {
    /// Where clients connect in place of the server.
    pub address: SocketAddr,
    is_held: watch::Sender<bool>,
    _task: JoinSet<io::Result<()>>,
}

/// What happens to the packets of either direction.
#[derive(Clone)]
struct Delay {
    one_way: Duration,
    is_held: watch::Receiver<bool>,
}

impl DelayedLink {
    /// Starts a TCP relay to `server` on a free port.
    pub async fn tcp(server: SocketAddr, round_trip: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self::start(listener.local_addr()?, round_trip, |delay| accept(listener, server, delay)))
    }

    /// Starts a UDP relay to `server` on a free port. Answers go to whoever sent last.
    pub async fn udp(server: SocketAddr, round_trip: Duration) -> io::Result<Self> {
        let near = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let far = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        far.connect(server).await?;
        Ok(Self::start(near.local_addr()?, round_trip, |delay| carry_datagrams(near, far, delay)))
    }

    fn start<F>(address: SocketAddr, round_trip: Duration, relay: impl FnOnce(Delay) -> F) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let is_held = watch::Sender::new(false);
        let delay = Delay { one_way: round_trip / 2, is_held: is_held.subscribe() };
        Self { address, is_held, _task: JoinSet::from_iter([relay(delay)]) }
    }

    /// Keeps back all traffic until [`Self::release`].
    pub fn hold(&self) {
        self.is_held.send_replace(true);
    }

    /// Passes on what was kept back, and all that follows.
    pub fn release(&self) {
        self.is_held.send_replace(false);
    }

    /// The URL of an HTTP server through this link.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

/// Packets on their way, each with the time at which it arrives.
struct InFlight {
    packets: mpsc::Receiver<(Instant, Vec<u8>)>,
    is_held: watch::Receiver<bool>,
}

impl InFlight {
    /// Waits for the next packet to arrive; `None` once the sender has gone.
    async fn next(&mut self) -> Option<Vec<u8>> {
        let (due, packet) = self.packets.recv().await?;
        if due > Instant::now() {
            sleep_until(due).await;
        }
        self.is_held.wait_for(|is_held| !is_held).await.ok()?;
        Some(packet)
    }
}

/// The end of one direction at which packets enter.
struct Entrance {
    packets: mpsc::Sender<(Instant, Vec<u8>)>,
    one_way: Duration,
}

impl Entrance {
    async fn send(&self, packet: &[u8]) {
        let _ = self.packets.send((Instant::now() + self.one_way, packet.to_vec())).await;
    }
}

impl Delay {
    fn direction(&self) -> (Entrance, InFlight) {
        let (sender, packets) = mpsc::channel(PACKETS);
        let entrance = Entrance { packets: sender, one_way: self.one_way };
        (entrance, InFlight { packets, is_held: self.is_held.clone() })
    }
}

async fn accept(listener: TcpListener, server: SocketAddr, delay: Delay) -> io::Result<()> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                connections.spawn(carry_connection(accepted?.0, server, delay.clone()));
            }
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn carry_connection(
    mut client: TcpStream,
    server: SocketAddr,
    delay: Delay,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let up = carry_bytes(from_client, to_server, &delay);
    tokio::try_join!(up, carry_bytes(from_server, to_client, &delay)).map(drop)
}

async fn carry_bytes(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    delay: &Delay,
) -> io::Result<()> {
    let (entrance, mut in_flight) = delay.direction();
    let take = async move {
        let mut packet = vec![0; PACKET_BYTES];
        while let Ok(length @ 1..) = from.read(&mut packet).await {
            entrance.send(&packet[..length]).await;
        }
        Ok(())
    };
    let give = async {
        while let Some(packet) = in_flight.next().await {
            to.write_all(&packet).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(take, give).map(drop)
}

async fn carry_datagrams(near: UdpSocket, far: UdpSocket, delay: Delay) -> io::Result<()> {
    let (up_entrance, mut up) = delay.direction();
    let (down_entrance, mut down) = delay.direction();
    let client = watch::Sender::new(near.local_addr()?);
    let take_up = async {
        let mut packet = vec![0; PACKET_BYTES];
        while let Ok((length, sender)) = near.recv_from(&mut packet).await {
            client.send_replace(sender);
            up_entrance.send(&packet[..length]).await;
        }
    };
    let take_down = async {
        let mut packet = vec![0; PACKET_BYTES];
        while let Ok(length) = far.recv(&mut packet).await {
            down_entrance.send(&packet[..length]).await;
        }
    };
    let give_up = async {
        while let Some(packet) = up.next().await {
            let _ = far.send(&packet).await;
        }
    };
    let give_down = async {
        while let Some(packet) = down.next().await {
            let address = *client.borrow();
            let _ = near.send_to(&packet, address).await;
        }
    };
    tokio::join!(take_up, take_down, give_up, give_down);
    Ok(())
}
