//! Terminal streams: exact screens, flow control, input, and the calls that scripts use.

mod cleared;
mod echo_acks;
mod exact;
mod flow;
mod handover;
mod input;
mod memory;
mod resume;
mod scripts;
mod sharing;
pub mod viewer;
mod waits;

use berth_client::Client;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalCreate, TokenCreate};

use crate::support::*;

/// Runs a bash script in the server's home, without echo, and stays. It has printed `ready` by the
/// time this returns, and each `step` in it waits for a call of [`step`]. Output that could push
/// `ready` out of the history must come after a `step`.
async fn scripted(client: &Client, script: &str) -> TerminalId {
    scripted_at(client, (80, 24), script).await
}

async fn scripted_at(client: &Client, (cols, rows): (u32, u32), script: &str) -> TerminalId {
    let script = format!("step() {{ read -r _; }}; stty -echo; echo ready\n{script}\nexec cat");
    let (cols, rows) = (Some(cols), Some(rows));
    let create = TerminalCreate { cols, rows, ..running(&["bash", "-c", &script]) };
    let id = client.call(create).await.unwrap().id;
    wait_for_text(client, &id, "ready").await;
    id
}

/// A client with a new read-only token.
async fn guest(server: &Server, client: &Client) -> Client {
    let token = client.call(TokenCreate { read_only: Some(true), ..Default::default() }).await;
    server.remote(&token.unwrap().token).await.unwrap()
}

/// Lets a script pass its next `step`, and waits for it to print `pattern`.
async fn step(client: &Client, id: &TerminalId, pattern: &str) {
    send(client, id, "\n").await;
    wait_for_text(client, id, pattern).await;
}

/// The file that a script writes, once it has at least `length` bytes.
async fn written(server: &Server, name: &str, length: usize) -> Vec<u8> {
    until(&format!("{length} bytes in {name}"), async || {
        std::fs::read(server.home().join(name)).ok().filter(|bytes| bytes.len() >= length)
    })
    .await
}

/// What `seq FROM TO` puts on a terminal.
fn numbered_lines(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("{number}\r\n")).collect()
}
