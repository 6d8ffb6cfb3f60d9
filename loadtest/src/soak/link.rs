//! The network between the clients and whichever gateway runs: a TCP proxy that can be cut.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

const PIECE_BYTES: usize = 16 * 1024;

/// A proxy whose `url` stays the same while gateways come and go.
pub struct Link {
    pub url: String,
    listener: TcpListener,
    loses_replies: Cell<bool>,
    cut: Notify,
}

impl Link {
    /// Listens on a free port. Nothing is relayed until [`Link::carry`] runs.
    pub async fn open() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("ws://{}/ws", listener.local_addr()?);
        Ok(Self { url, listener, loses_replies: Cell::new(false), cut: Notify::new() })
    }

    /// Loses what the server sends for `span`, and then ends every connection. The server has
    /// then done things of which its clients have not heard.
    pub async fn cut(&self, span: Duration) {
        self.loses_replies.set(true);
        tokio::time::sleep(span).await;
        self.cut.notify_one();
    }

    /// Relays each connection to the present `gateway`, or drops it if there is none. It returns
    /// only a failure.
    pub async fn carry(&self, gateway: &Cell<Option<SocketAddr>>) -> Result<Infallible> {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (client, _) = accepted?;
                    connections.extend(gateway.get().map(|gateway| self.relay(client, gateway)));
                }
                Some(_) = connections.next() => {}
                () = self.cut.notified() => {
                    connections.clear();
                    self.loses_replies.set(false);
                }
            }
        }
    }

    async fn relay(&self, mut client: TcpStream, gateway: SocketAddr) -> io::Result<()> {
        let mut server = TcpStream::connect(gateway).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = server.split();
        let down = async {
            let mut piece = vec![0; PIECE_BYTES];
            while let length @ 1.. = from_server.read(&mut piece).await? {
                if !self.loses_replies.get() {
                    to_client.write_all(&piece[..length]).await?;
                }
            }
            Ok(())
        };
        tokio::select! {
            ended = down => ended,
            ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
        }
    }
}
