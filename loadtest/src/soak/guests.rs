//! The fifth promise among clients: guests who take all that they can never keep the owner out.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use berth_client::{Client, Endpoint};
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    Method, TerminalAttach, TerminalShow, TerminalWait, TokenCreate, TokenList,
};
use berth_shared::terminal::Condition;
use berth_shared::time::Span;
use berth_shared::{Code, limits, rpc};
use futures_util::SinkExt;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::Message;

use super::caller::{Caller, STOPPED_WORKER};
use super::program::Program;
use super::rounds::{self, Round};
use super::world::World;
use crate::wait::{PATIENCE, patiently};
use crate::websocket::{self, WebSocket};

/// The gateway's hard limit on descriptors: low enough for guests to reach in a moment, and above
/// the number of viewers that a terminal takes.
pub const DESCRIPTORS: usize = 2048;
/// Half are read-only, and half are for one terminal.
const TOKENS: usize = 4;
/// Together these sockets may ask for more calls than the server takes.
const CALLING_SOCKETS: usize = limits::CALLS / limits::CALLS_PER_SOCKET + TOKENS;
/// Together they ask for more viewers than a terminal takes.
const VIEWERS_PER_SOCKET: usize = limits::PEERS_PER_TERMINAL / CALLING_SOCKETS + 1;
/// One in this many strangers opens a WebSocket. The others send nothing.
const UPGRADING_STRANGERS: usize = 16;
const TICKER: &str = "while :; do echo tick; read -t 0.5; done";

/// What guests can take.
#[derive(Debug, Clone, Copy)]
enum Greed {
    Calls,
    Viewers,
    TextWaits,
    Sockets,
    /// Connections that never log in.
    Strangers,
}

/// What the guests hold in one round. Dropping it gives all of that back.
struct Guests<'a> {
    world: &'a World,
    address: SocketAddr,
    tokens: &'a [String],
    terminal: &'a TerminalId,
    calling: Vec<WebSocket>,
    idle: Vec<WebSocket>,
    silent: Vec<TcpStream>,
    last_request: u64,
    was_refused: bool,
}

/// In each round, guests take each thing in a random order, and the owner calls after each.
/// They stay away while the last gateway is weighed, and visit it afterwards.
pub async fn crowd_the_owner(world: &World) -> Result<()> {
    let (mut rng, mut order, mut caller) = (world.rng(), world.rng(), Caller::new(world));
    let program = Program::new(world, "shared", TICKER);
    let terminal = caller.call(program.create()).await?.id;
    let mut tokens = Vec::new();
    for number in 0..TOKENS {
        let token = match number % 2 {
            0 => TokenCreate { read_only: Some(true), ..Default::default() },
            _ => TokenCreate { terminal: Some(terminal.clone()), ..Default::default() },
        };
        tokens.push(caller.call(token).await?.token);
    }
    let round = async |address| {
        use Greed::*;
        if Instant::now() > world.last_third() && !world.is_weighed.get() {
            return Ok(Round::CutShort);
        }
        world.has_met_guests.set(true);
        let mut greeds = [Calls, Viewers, TextWaits, Sockets, Strangers];
        order.shuffle(&mut greeds);
        let mut guests = Guests::arrive(world, address, &tokens, &terminal).await?;
        let mut round = Round::Whole;
        for greed in greeds {
            patiently("the guests' answers", guests.take(greed)).await??;
            let served = serve_owner(world, address, &terminal).await;
            if served.with_context(|| format!("guests took {greed:?}"))? == Round::CutShort {
                round = Round::CutShort;
            }
        }
        ensure!(guests.was_refused, "the guests met no limit");
        Ok(round)
    };
    let outcome = rounds::repeat(world, &mut rng, 1_000..6_000, round).await;
    outcome.context("broken promise: a greedy guest hurts only itself")?;
    program.close(&mut caller, &terminal).await
}

/// Connects anew as the owner, locally and with a full token, and does all that the guests do.
async fn serve_owner(world: &World, address: SocketAddr, terminal: &TerminalId) -> Result<Round> {
    let socket = world.server.lock().await.runtime_dir().socket();
    let remote = Endpoint::Remote { url: format!("ws://{address}/ws"), token: world.token.clone() };
    for endpoint in [Endpoint::Unix(socket), remote] {
        let calls = async {
            let client = Box::pin(Client::connect(&endpoint)).await?;
            client.call(TerminalShow { id: terminal.clone() }).await?;
            let _viewer = client.attach(TerminalAttach::new(terminal.clone())).await?;
            client
                .call(TerminalWait::new(terminal.clone(), Condition::Text("tick".into())))
                .await?;
            client.call(TokenList {}).await
        };
        match calls.await {
            Ok(_) => world.count("check: the owner is served beside greedy guests"),
            Err(error) if STOPPED_WORKER.contains(&error.code) => return Ok(Round::CutShort),
            Err(error) if error.code == Code::StorageStalled => return Ok(Round::CutShort),
            Err(error) => bail!("the owner got {} on {endpoint}: {error}", error.code),
        }
    }
    Ok(Round::Whole)
}

impl<'a> Guests<'a> {
    async fn arrive(
        world: &'a World,
        address: SocketAddr,
        tokens: &'a [String],
        terminal: &'a TerminalId,
    ) -> Result<Self> {
        let mut calling = Vec::new();
        for token in tokens.iter().cycle().take(CALLING_SOCKETS) {
            calling.push(log_in(address, token).await.context("a guest cannot log in")?);
        }
        Ok(Self {
            world,
            address,
            tokens,
            terminal,
            calling,
            idle: Vec::new(),
            silent: Vec::new(),
            last_request: 0,
            was_refused: false,
        })
    }

    async fn take(&mut self, greed: Greed) -> Result<()> {
        let id = self.terminal.clone();
        let wait = |condition| TerminalWait {
            timeout: Some(Span(PATIENCE * 10)),
            ..TerminalWait::new(id.clone(), condition)
        };
        match greed {
            Greed::Calls => self.ask(wait(Condition::Exit), limits::CALLS_PER_SOCKET).await?,
            Greed::Viewers => self.ask(TerminalAttach::new(id.clone()), VIEWERS_PER_SOCKET).await?,
            Greed::TextWaits => {
                self.ask(wait(Condition::Text("never".to_owned())), VIEWERS_PER_SOCKET).await?;
            }
            Greed::Sockets => self.open_sockets().await?,
            Greed::Strangers => self.bring_strangers().await?,
        }
        self.world.fault(format!("guests take {greed:?}"));
        Ok(())
    }

    /// Sends a call `times` on each socket, and reads replies until the server has seen them all.
    async fn ask<M: Method>(&mut self, params: M, times: usize) -> Result<()> {
        let params = serde_json::to_value(params)?;
        let show = serde_json::to_value(TerminalShow { id: self.terminal.clone() })?;
        for socket in &mut self.calling {
            for _ in 0..times {
                self.last_request += 1;
                socket
                    .feed(Message::text(rpc::request(self.last_request, M::NAME, &params)))
                    .await?;
            }
            self.last_request += 1;
            let last = rpc::request(self.last_request, TerminalShow::NAME, &show);
            socket.send(Message::text(last)).await?;
            loop {
                let reply = websocket::next_json(socket).await?.context("a guest was cut off")?;
                let reply: rpc::Incoming = serde_json::from_str(&reply.to_string())?;
                if let Some(error) = reply.error.map(berth_shared::Error::from) {
                    let is_limit = matches!(error.code, Code::Busy | Code::LimitReached);
                    ensure!(
                        is_limit || STOPPED_WORKER.contains(&error.code),
                        "a guest got {error}"
                    );
                    self.was_refused |= is_limit;
                }
                if reply.id == Some(self.last_request) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Logs in with each token until it is refused.
    async fn open_sockets(&mut self) -> Result<()> {
        for token in self.tokens {
            while self.idle.len() < DESCRIPTORS {
                let Ok(socket) = log_in(self.address, token).await else { break };
                socket.get_ref().set_zero_linger()?;
                self.idle.push(socket);
            }
        }
        Ok(())
    }

    async fn bring_strangers(&mut self) -> Result<()> {
        for number in 0..DESCRIPTORS {
            if number % UPGRADING_STRANGERS == 0 {
                self.idle.extend(websocket::open(self.address, "/ws", &[]).await);
            } else {
                let stream = TcpStream::connect(self.address).await?;
                // Without TIME_WAIT, or round after round would use up the host's ports.
                stream.set_zero_linger()?;
                self.silent.push(stream);
            }
        }
        Ok(())
    }
}

async fn log_in(address: SocketAddr, token: &str) -> Result<WebSocket> {
    let bearer = format!("Bearer {token}");
    let headers = [("Authorization", bearer.as_str())];
    Ok(patiently("a guest's login", websocket::open(address, "/ws", &headers)).await??)
}
