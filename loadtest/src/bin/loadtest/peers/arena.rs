//! All the peers side by side, each behind the same few calls.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use berth_loadtest::Server;
use tempfile::TempDir;

use super::Viewer;
use super::berth::{self, Berth, Mode};
use super::pty::Pty;
use super::tmux::Tmux;
use super::ttyd::{Ttyd, TtydViewer};
use super::zellij::Zellij;
use crate::report::Report;
use crate::usage;

/// One of the programs that are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    Berth,
    Ttyd,
    Tmux,
    Zellij,
    Pty,
}

impl Peer {
    /// What reports and charts call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Berth => "Berth",
            Self::Ttyd => "ttyd",
            Self::Tmux => "tmux",
            Self::Zellij => "Zellij",
            Self::Pty => "bare PTY",
        }
    }
}

/// One measure's samples, by peer.
#[derive(Default)]
pub struct Samples(std::collections::BTreeMap<Peer, Vec<f64>>);

impl Samples {
    /// Records one round's result for `peer`.
    pub fn add(&mut self, peer: Peer, sample: f64) {
        self.0.entry(peer).or_default().push(sample);
    }

    /// Records a figure for each peer, and returns what gives Berth's median over a peer's.
    pub fn report(
        &self,
        report: &mut Report,
        name: &str,
        unit: &'static str,
    ) -> impl Fn(Peer) -> f64 + use<> {
        let figure = |(peer, samples): (&Peer, &Vec<f64>)| {
            (*peer, report.peer_figure(name, peer.name(), unit, samples))
        };
        let medians: std::collections::BTreeMap<_, _> = self.0.iter().map(figure).collect();
        move |peer| medians[&Peer::Berth] / medians[&peer]
    }
}

/// Owns the running servers of Berth, ttyd and tmux, and opens terminals on any peer. Dropping it
/// kills those servers.
pub struct Arena {
    server: Server,
    token: String,
    ttyd: Ttyd,
    tmux: Tmux,
    peers: Vec<Peer>,
    scripts: TempDir,
    opened: AtomicU32,
}

/// A terminal of one peer, with a client attached.
pub enum Session {
    Berth(Box<Berth>),
    Ttyd(Box<TtydViewer>),
    Tmux(Pty, String),
    Zellij(Zellij, Pty),
    Pty(Pty),
}

impl Arena {
    /// Starts the servers. Zellij is left out if it is not installed.
    pub async fn start(binary: &Path) -> Result<Self> {
        let scripts = tempfile::tempdir()?;
        let (server, token) = berth::serve(binary).await?;
        // ttyd has one command for all its terminals.
        let ttyd = Ttyd::serve(&["sh", &scripts.path().join("ttyd").display().to_string()]).await?;
        let mut peers = vec![Peer::Berth, Peer::Ttyd, Peer::Tmux, Peer::Zellij, Peer::Pty];
        peers.retain(|peer| *peer != Peer::Zellij || Zellij::is_installed());
        let (tmux, opened) = (Tmux::serve().await?, AtomicU32::new(0));
        Ok(Self { server, token, ttyd, tmux, peers, scripts, opened })
    }

    /// Every peer once in each round. Each round starts with another, so that none always follows
    /// the same one.
    pub fn turns(&self, rounds: u32) -> impl Iterator<Item = Peer> {
        let count = self.peers.len();
        let round = move |round| (0..count).map(move |turn| self.peers[(round + turn) % count]);
        (0..rounds as usize).flat_map(round)
    }

    /// Runs a shell script until it has printed `READY`, and returns when it was asked for.
    pub async fn open(&self, peer: Peer, script: &str, mode: Mode) -> Result<(Session, Instant)> {
        let name = format!("s{:05}", self.opened.fetch_add(1, Ordering::Relaxed));
        let path = self.scripts.path().join(&name);
        std::fs::write(&path, script)?;
        if peer == Peer::Ttyd {
            std::fs::rename(&path, self.scripts.path().join("ttyd"))?;
        }
        let command = ["sh", path.to_str().context("TMPDIR is not UTF-8")?];
        let began = Instant::now();
        let mut session = match peer {
            Peer::Berth => Session::Berth(
                Berth::open(self.server.address(), &self.token, &command, mode).await?.into(),
            ),
            Peer::Ttyd => Session::Ttyd(TtydViewer::open(self.ttyd.address).await?.into()),
            Peer::Tmux => Session::Tmux(self.tmux.open(&name, &command)?, name),
            Peer::Zellij => Zellij::start(&path).map(|(it, client)| Session::Zellij(it, client))?,
            Peer::Pty => Session::Pty(Pty::open(&command)?),
        };
        let ready = session.receive_until("READY", &mut Vec::new()).await;
        ready.with_context(|| format!("{} did not start", peer.name()))?;
        Ok((session, began))
    }

    /// The processes of a peer that serve `sessions`, without the programs in them. For tmux and
    /// Zellij the client counts, since it does what the others' sockets do.
    pub fn pids(&self, peer: Peer, sessions: &[Session]) -> Result<Vec<u32>> {
        let mut pids = match peer {
            Peer::Berth => usage::own_pids(&self.server)?,
            Peer::Ttyd => vec![self.ttyd.pid()],
            Peer::Tmux => vec![self.tmux.pid()],
            Peer::Zellij | Peer::Pty => Vec::new(),
        };
        for session in sessions {
            match session {
                Session::Tmux(client, _) => pids.push(client.pid()),
                Session::Zellij(zellij, _) => pids.extend(zellij.pids()),
                _ => {}
            }
        }
        Ok(pids)
    }

    /// The text on a session's screen; `None` for a peer that keeps no screen.
    pub async fn screen(&self, session: &Session) -> Result<Option<String>> {
        Ok(match session {
            Session::Berth(berth) => Some(berth.screen().await?),
            Session::Tmux(_, name) => Some(self.tmux.screen(name)?),
            Session::Zellij(zellij, _) => Some(zellij.screen().await?),
            Session::Ttyd(_) | Session::Pty(_) => None,
        })
    }

    /// Ends a session. Berth and tmux are asked to, and any other is dropped.
    pub async fn close(&self, session: Session) -> Result<()> {
        match session {
            Session::Berth(berth) => berth.close().await,
            Session::Tmux(_, name) => self.tmux.close(&name),
            _ => Ok(()),
        }
    }

    /// Stops Berth's server, and fails if it leaves a process.
    pub async fn finish(self) -> Result<()> {
        self.server.finish().await
    }
}

impl Viewer for Session {
    async fn send(&mut self, input: &[u8]) -> Result<()> {
        match self {
            Self::Berth(berth) => berth.send(input).await,
            Self::Ttyd(ttyd) => ttyd.send(input).await,
            Self::Tmux(pty, _) | Self::Zellij(_, pty) | Self::Pty(pty) => pty.send(input).await,
        }
    }

    async fn receive(&mut self, output: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Berth(berth) => berth.receive(output).await,
            Self::Ttyd(ttyd) => ttyd.receive(output).await,
            Self::Tmux(pty, _) | Self::Zellij(_, pty) | Self::Pty(pty) => pty.receive(output).await,
        }
    }
}
