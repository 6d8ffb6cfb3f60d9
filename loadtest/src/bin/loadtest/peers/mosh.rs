//! mosh without SSH: its server on loopback, and its client on a PTY.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use berth_loadtest::process;
use berth_shared::process::Identity;

use super::plain;
use super::pty::Pty;

/// One `mosh-server`, which serves one session. Dropping it kills the server and its program.
pub struct Mosh {
    pub address: SocketAddr,
    key: String,
    server: Identity,
}

impl Mosh {
    /// Starts a server that runs `command` once a client has come.
    pub fn serve(command: &[&str]) -> Result<Self> {
        let mut server = plain("mosh-server");
        server.args(["new", "-i", "127.0.0.1", "--"]).args(command);
        let printed = server.output().context("cannot run mosh-server: install mosh")?;
        let printed = String::from_utf8([printed.stdout, printed.stderr].concat())?;
        Self::parse(&printed).with_context(|| format!("mosh-server did not start: {printed}"))
    }

    /// Reads the port, the key and the pid, which the server prints as it leaves for the background.
    fn parse(printed: &str) -> Option<Self> {
        let mut words = printed.split_once("MOSH CONNECT ")?.1.split_whitespace();
        let address = (Ipv4Addr::LOCALHOST, words.next()?.parse().ok()?).into();
        let pid = printed.split_once("pid = ")?.1.split_once(']')?.0.parse().ok()?;
        Some(Self { address, key: words.next()?.to_owned(), server: Identity::of(pid).ok()? })
    }

    /// Runs a client with default settings, which reaches the server at `address`.
    pub fn open(&self, address: SocketAddr) -> Result<Pty> {
        let key = format!("MOSH_KEY={}", self.key);
        let port = address.port().to_string();
        Pty::open(&["env", &key, "mosh-client", &address.ip().to_string(), &port])
    }
}

impl Drop for Mosh {
    fn drop(&mut self) {
        process::kill_trees(std::slice::from_ref(&self.server));
    }
}
