//! Offscreen pages, in a real Chromium and on loopback.

mod custody;
mod usage;

use std::net::Ipv4Addr;
use std::sync::Arc;

use berth_client::Client;
use berth_loadtest::process;
use berth_shared::ids::PageId;
use berth_shared::methods::*;
use berth_shared::process::Identity;
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::remains::{assert_gone, names_in};
use crate::support::*;

const HOME: &str = r#"<!doctype html><meta charset=utf-8><title>Shop</title>
    <body style="margin: 0; height: 3000px; background: rgb(10, 200, 30)"><h1>Cart</h1>"#;

/// A dev server. `/held` is answered only after [`Site::release`].
struct Site {
    port: u16,
    held: watch::Sender<usize>,
    released: watch::Sender<bool>,
}

impl Site {
    async fn start() -> Arc<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let (held, released) = Default::default();
        let site = Arc::new(Self { port: listener.local_addr().unwrap().port(), held, released });
        let serving = site.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serving.clone().answer(socket));
            }
        });
        site
    }

    async fn answer(self: Arc<Self>, mut socket: TcpStream) -> std::io::Result<()> {
        let mut lines = BufReader::new(&mut socket).lines();
        let request = lines.next_line().await?.unwrap_or_default();
        while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
        let (status, body) = match request.split(' ').nth(1).unwrap_or_default() {
            "/" => (200, HOME),
            "/spin" => (200, "<script>while (true) {}</script>"),
            "/held" => {
                self.held.send_modify(|count| *count += 1);
                let _ = self.released.subscribe().wait_for(|released| *released).await;
                (200, "<title>At last</title>")
            }
            _ => (404, "<title>Nothing here</title>"),
        };
        let head = "Content-Type: text/html\r\nCache-Control: no-store\r\nConnection: close";
        socket.write_all(format!("HTTP/1.1 {status} \r\n{head}\r\n\r\n{body}").as_bytes()).await
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn at(&self, path: &str) -> PageOpen {
        PageOpen { url: self.url(path), timeout: Some(Span(PATIENCE)), ..Default::default() }
    }

    async fn until_held(&self, count: usize) {
        eventually("requests for /held", async || *self.held.borrow() >= count).await;
    }

    fn release(&self) {
        self.released.send_replace(true);
    }
}

fn browsing() -> Builder {
    match std::env::var_os("CHROMIUM") {
        Some(program) => builder().env("BERTH_PAGES_CHROMIUM", program),
        None => builder(),
    }
}

async fn open(client: &Client, site: &Site) -> PageId {
    client.call(site.at("/")).await.unwrap().page.id
}

/// The call starts at once, whenever its result is awaited.
fn eval(client: &Client, id: &PageId, script: &str) -> impl Future<Output = Result<Value>> + use<> {
    let call =
        PageEval { id: id.clone(), expression: script.into(), timeout: Some(Span(PATIENCE)) };
    let client = client.clone();
    let task = tokio::spawn(async move { Ok(client.call(call).await?.value) });
    async { task.await.unwrap() }
}

async fn open_pages(client: &Client) -> Vec<PageId> {
    let pages = client.call(PageList::default()).await.unwrap().pages;
    pages.into_iter().map(|page| page.id).collect()
}

/// Its terminal's worker, its own and the browser's.
async fn processes(client: &Client, id: &PageId) -> Vec<Identity> {
    let worker = identity(show(client, &id.terminal()).await.worker_pid.unwrap());
    let all = process::trees(&[worker]);
    assert!(!renderers(&all).is_empty());
    all
}

fn renderers(processes: &[Identity]) -> Vec<Identity> {
    let is_renderer = |process: &&Identity| {
        let words = std::fs::read(format!("/proc/{}/cmdline", process.pid)).unwrap_or_default();
        String::from_utf8_lossy(&words).contains("--type=renderer")
    };
    processes.iter().filter(is_renderer).cloned().collect()
}

fn assert_ended(error: &Error, cause: &str) {
    let found = (error.code, error.details.get("cause"));
    assert_eq!(found, (Code::PageEnded, Some(&json!(cause))), "{error:?}");
}
