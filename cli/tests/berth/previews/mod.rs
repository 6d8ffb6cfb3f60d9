//! Previews, forwards, `[run]` scripts and offered links. The browser tests have Vite and Next.js.

mod access;
mod forward;
mod lifetime;
mod links;
mod relayed;
mod scripts;
mod traffic;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};

use berth_client::Client;
use berth_loadtest::http::{self, Response};
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::*;
use berth_shared::worktree::Worktree;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const APP: &str = include_str!("app.py");

/// The first of eight ports that no other test has, between the worktrees' and the kernel's own.
pub fn spare_ports() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let number = std::process::id() * 37 + TAKEN.fetch_add(1, Ordering::Relaxed);
    30_000 + (number % 340) as u16 * 8
}

/// A server whose pool has `size` ports.
fn with_pool(size: u16) -> Builder {
    let first = spare_ports();
    builder().args(["--preview-ports".to_owned(), format!("{first}-{}", first + size - 1)])
}

/// A server that runs in a terminal.
pub struct App {
    pub terminal: TerminalId,
    pub port: u16,
}

impl App {
    pub async fn start(client: &Client, name: &str) -> Self {
        Self::start_at(client, name, 0, None).await
    }

    async fn start_at(client: &Client, name: &str, port: u16, within: Option<&Worktree>) -> Self {
        let create = running(&["python3", "-c", APP, name, &port.to_string()]);
        let worktree = within.map(|worktree| worktree.id.to_string());
        Self::of(client, client.call(TerminalCreate { worktree, ..create }).await.unwrap().id).await
    }

    /// Waits until a terminal says on which port it listens.
    async fn of(client: &Client, terminal: TerminalId) -> Self {
        wait_for_text(client, &terminal, r"listening on \d+\.").await;
        let text = read(client, &terminal).await.concat();
        let port = text.split("listening on ").nth(1).unwrap().split('.').next().unwrap();
        Self { terminal, port: port.parse().unwrap() }
    }

    pub async fn open(&self, client: &Client) -> PreviewLink {
        client.call(opening(self.port)).await.unwrap()
    }
}

fn opening(port: u16) -> PreviewOpen {
    PreviewOpen { port: port.try_into().unwrap(), path: None, terminal: None, host: None }
}

/// The host and the path of a URL.
pub fn split(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").unwrap().1;
    rest.split_at(rest.find('/').unwrap_or(rest.len()))
}

/// The `name=value` of the last cookie that a response sets.
pub fn cookie_of(response: &Response) -> String {
    let (_, line) = response.headers.iter().rfind(|(name, _)| name == "set-cookie").unwrap();
    line.split(';').next().unwrap().to_owned()
}

async fn follow(url: &str, headers: &[(&str, &str)]) -> Response {
    let (host, path) = split(url);
    http::get(host.parse().unwrap(), path, headers).await.unwrap()
}

/// A browser that has followed a link.
#[derive(Clone)]
struct Visitor {
    address: SocketAddr,
    cookie: String,
}

impl Visitor {
    async fn enter(url: &str) -> Self {
        let response = follow(url, &[]).await;
        assert_eq!(response.status, 303, "{}", response.text());
        Self { address: split(url).0.parse().unwrap(), cookie: cookie_of(&response) }
    }

    async fn get(&self, path: &str, headers: &[(&str, &str)]) -> Response {
        let headers = [&[("cookie", self.cookie.as_str())], headers].concat();
        http::get(self.address, path, &headers).await.unwrap()
    }

    /// The name of the app that answers, or else the name of the refusal.
    async fn sees(&self) -> String {
        let response = self.get("/", &[]).await;
        let name = || response.json::<Value>().unwrap()["name"].as_str().unwrap().to_owned();
        response.header("berth-preview").map_or_else(name, str::to_owned)
    }

    /// The head of a request, with `more` lines in it.
    fn head(&self, start: &str, more: &str) -> String {
        format!(
            "{start} HTTP/1.1\r\nHost: {}\r\nCookie: {}\r\n{more}\r\n",
            self.address, self.cookie
        )
    }

    /// Sends a request, and reads nothing.
    async fn begin(&self, start: &str, more: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(self.head(start, more).as_bytes()).await.unwrap();
        stream
    }

    async fn socket(&self) -> TcpStream {
        let mut stream = self.begin("GET /socket", UPGRADE).await;
        assert_tunnel(&mut stream).await;
        stream
    }
}

pub const UPGRADE: &str =
    "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Protocol: vite-hmr\r\n";

/// Checks the answer to [`UPGRADE`], and that bytes then pass both ways.
pub async fn assert_tunnel(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) {
    let head = read_until(stream, "\r\n\r\n").await;
    assert!(head.starts_with("HTTP/1.1 101") && head.contains("vite-hmr"), "{head}");
    stream.write_all(b"update").await.unwrap();
    read_until(stream, "UPDATE").await;
}

/// Reads up to the end of `text`, and no further.
pub async fn read_until(stream: &mut (impl AsyncRead + Unpin), text: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(text.as_bytes()) {
        let byte = patiently(text, stream.read_u8()).await;
        read.push(
            byte.unwrap_or_else(|_| panic!("no {text:?} in {:?}", read.escape_ascii().to_string())),
        );
    }
    String::from_utf8(read).unwrap()
}

async fn assert_ends(stream: &mut TcpStream) {
    let _ = patiently("the connection to end", stream.read_to_end(&mut Vec::new())).await;
}

async fn previews(client: &Client) -> Vec<Preview> {
    client.call(PreviewList {}).await.unwrap().previews
}

/// The gateway's peak of resident memory, in KiB.
fn peak_memory(server: &Server) -> u64 {
    let gateway = procfs::process::Process::new(server.gateway().pid.cast_signed()).unwrap();
    gateway.status().unwrap().vmhwm.unwrap()
}
