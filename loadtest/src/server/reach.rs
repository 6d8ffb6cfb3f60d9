//! The ways to talk to a server: its sockets, HTTP and the command line.

use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use berth_client::{Client, Endpoint};
use berth_shared::methods::TokenCreate;
use berth_shared::stats::Readiness;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::Server;
use crate::http::{self, Response};
use crate::wait::patiently;
use crate::websocket::{self, WebSocket};

/// What a command printed.
#[derive(Debug)]
pub struct Printed {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// The one object that a command prints with `--json`, whether it failed or not.
    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("no JSON object in {self:?}"))
    }
}

impl Server {
    /// A client on the unix socket.
    pub async fn client(&self) -> berth_shared::Result<Client> {
        Client::connect(&Endpoint::Unix(self.runtime_dir.socket())).await
    }

    /// A client over TCP.
    pub async fn remote(&self, token: &str) -> berth_shared::Result<Client> {
        Client::connect(&Endpoint::Remote { url: self.ws_url(), token: token.to_owned() }).await
    }

    /// The secret of a new token with full access.
    pub async fn token(&self) -> berth_shared::Result<String> {
        Ok(self.client().await?.call(TokenCreate::default()).await?.token)
    }

    /// The one-time code in the latest gateway's login link.
    pub fn login_code(&self) -> &str {
        self.ready().login_url.rsplit(['#', '=']).next().unwrap_or_default()
    }

    /// The URL of the native protocol, with the base path.
    pub fn ws_url(&self) -> String {
        format!("ws://{}{}", self.address(), self.path("/ws"))
    }

    /// A bare WebSocket, logged in if there is a token.
    pub async fn websocket(&self, token: Option<&str>) -> Result<WebSocket> {
        let bearer = token.map(|token| format!("Bearer {token}"));
        let header = bearer.as_deref().map(|bearer| ("Authorization", bearer));
        let path = self.path("/ws");
        let opening = websocket::open(self.address(), &path, header.as_slice());
        Ok(patiently("a WebSocket to open", opening).await??)
    }

    /// GET of a path below the base path.
    pub async fn get(&self, path: &str) -> Result<Response> {
        http::get(self.address(), &self.path(path), &[]).await
    }

    /// The HTTP status and the body of `/readyz`.
    pub async fn readiness(&self) -> Result<(u16, Readiness)> {
        let response = self.get("/readyz").await?;
        Ok((response.status, response.json()?))
    }

    fn path(&self, below: &str) -> String {
        let url = self.ready().url.trim_end_matches('/');
        let base = url.splitn(4, '/').nth(3);
        base.map_or_else(|| below.to_owned(), |base| format!("/{base}{below}"))
    }

    /// Runs a command with `--json`.
    pub async fn cli(&self, args: &[&str]) -> Result<Printed> {
        let (own, rest) = args.split_at(args.iter().take_while(|arg| **arg != "--").count());
        self.run(&[own, &["--json"], rest].concat(), b"").await
    }

    /// Runs a command exactly as given.
    pub async fn run(&self, args: &[&str], input: &[u8]) -> Result<Printed> {
        let mut command = tokio::process::Command::from(self.command());
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let mut stdin = child.stdin.take().context("no stdin")?;
        // A command need not read its input, so a broken pipe is no failure.
        let feed = async move { drop(stdin.write_all(input).await) };
        let running = async { tokio::join!(feed, child.wait_with_output()).1 };
        let output = patiently(&format!("berth {}", args.join(" ")), running).await??;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Ok(Printed { status: output.status, stdout, stderr })
    }
}
