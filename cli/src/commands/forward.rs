//! `berth forward`: ports of a server's terminals, on this machine's loopback address.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::time::Duration;

use berth_client::tunnel::Tunnel;
use berth_client::{Endpoint, is_transient};
use berth_shared::methods::{self, TerminalUsage};
use berth_shared::{Code, Error, Result, paths};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::context::Context;
use crate::link::Link;
use crate::output::note;

/// How often `--auto` asks for the ports. The server samples them no more often.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The ports that `--auto` takes up. Each holds a descriptor here.
const MOST_AUTOMATIC: usize = 256;

#[derive(clap::Args)]
pub struct Forward {
    /// A port of the server, after the local one if that differs; 0:PORT takes any free one
    #[arg(value_name = "[LOCAL:]PORT", required_unless_present = "auto")]
    ports: Vec<Mapping>,
    /// Also forward every port that a terminal listens on, now or later
    #[arg(long)]
    auto: bool,
}

#[derive(Clone, Copy)]
struct Mapping {
    local: u16,
    port: NonZeroU16,
}

impl std::str::FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (local, port) = text.split_once(':').unwrap_or((text, text));
        let mapping = local.parse().ok().zip(port.parse().ok());
        let (local, port) = mapping.ok_or("write a port such as 5173, or two such as 8000:5173")?;
        Ok(Self { local, port })
    }
}

/// A local listener. Dropping it leaves the connections that it has accepted.
struct Bound {
    address: SocketAddr,
    port: NonZeroU16,
    _accepting: DropGuard,
}

impl Forward {
    /// Prints the bound addresses, again whenever they change, and runs until it is interrupted.
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut link = context.connect().await?;
        let mut named = Vec::new();
        for Mapping { local, port } in self.ports {
            link.call(&methods::Forward { port, unique: None, terminal: None }).await?;
            // The number may be free on this address, and the forward would then lead to itself.
            if context.host.is_none() && local == port.get() {
                return Err(Error::new(
                    Code::AddressInUse,
                    format!("port {port} is on this machine already"),
                )
                .hint(format!(
                    "run this where the client is, with --host; or write LOCAL:{port}"
                )));
            }
            named.push(bind(local, port, &link.endpoint).await.map_err(|cause| {
                let in_use = cause.kind() == io::ErrorKind::AddrInUse;
                let code = if in_use { Code::AddressInUse } else { Code::InvalidParams };
                Error::new(code, format!("cannot listen on 127.0.0.1:{local}: {cause}"))
                    .hint(format!("write LOCAL:{port} for another port, or 0:{port} for any"))
            })?);
        }
        if self.auto {
            return follow(context, link, &named).await;
        }
        print(context, named.iter());
        // Each connection stands alone. This one only shows when the token has ended.
        loop {
            link.client.ended().await;
            link.reopen().await?;
        }
    }
}

/// Forwards whatever the terminals listen on, beside the `named` ports.
async fn follow(context: &Context, mut link: Link, named: &[Bound]) -> Result<()> {
    let mut automatic = BTreeMap::<NonZeroU16, Bound>::new();
    let mut printed = None;
    // In a terminal of the same server, this command's own listeners are among the ports.
    let own_terminal = paths::variable("BERTH_TERMINAL_ID").unwrap_or_default();
    loop {
        let usage = match link.call_once(&TerminalUsage {}).await {
            Err(error) if is_transient(&error) => {
                link.reopen().await?;
                continue;
            }
            usage => usage?.value,
        };
        let is_own = |id: &str, port| {
            let mut bound = named.iter().chain(automatic.values());
            own_terminal == id && bound.any(|bound| bound.address.port() == port)
        };
        let wanted: BTreeSet<_> = (usage.terminals.iter())
            .flat_map(|it| it.ports.iter().filter(|port| !is_own(it.id.as_str(), **port)))
            .filter_map(|port| NonZeroU16::new(*port))
            .filter(|port| named.iter().all(|bound| bound.port != *port))
            .collect();
        automatic.retain(|port, _| wanted.contains(port));
        for port in wanted {
            if automatic.contains_key(&port) || automatic.len() >= MOST_AUTOMATIC {
                continue;
            }
            // On the server's own host, the same number would keep the app from starting again.
            let same = if context.host.is_some() { port.get() } else { 0 };
            let bound = match bind(same, port, &link.endpoint).await {
                Err(_) => bind(0, port, &link.endpoint).await,
                bound => bound,
            };
            automatic.extend(bound.ok().map(|bound| (port, bound)));
        }
        let ports = Some(automatic.keys().copied().collect::<Vec<_>>());
        if printed != ports {
            print(context, named.iter().chain(automatic.values()));
            printed = ports;
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn bind(local: u16, port: NonZeroU16, endpoint: &Endpoint) -> io::Result<Bound> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local)).await?;
    let (address, endpoint, stop) =
        (listener.local_addr()?, endpoint.clone(), CancellationToken::new());
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(carry(stream, port, endpoint.clone()))),
                Err(cause) => {
                    note(&format!("cannot accept on {address}: {cause}"));
                    sleep(POLL_INTERVAL).await;
                }
            }
        }
    }));
    Ok(Bound { address, port, _accepting: stop.drop_guard() })
}

async fn carry(stream: TcpStream, port: NonZeroU16, endpoint: Endpoint) {
    match Tunnel::open(&endpoint, port).await {
        Ok(tunnel) => tunnel.join(stream).await,
        Err(error) => {
            // A reset, which no client takes for an empty answer.
            let _ = rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO));
            note(&format!("a connection to port {port} failed: {error}"));
        }
    }
}

fn print<'a>(context: &Context, all: impl Iterator<Item = &'a Bound> + Clone) {
    let forwards = all.clone().map(|bound| json!({ "local": bound.address, "port": bound.port }));
    context.output.result(&json!({ "forwards": forwards.collect::<Vec<_>>() }), || {
        let lines = all.map(|bound| format!("{} leads to port {}\n", bound.address, bound.port));
        let text: String = lines.collect();
        note(if text.is_empty() {
            "No terminal listens yet."
        } else {
            "Forwarding; Ctrl-C stops."
        });
        text
    });
}
