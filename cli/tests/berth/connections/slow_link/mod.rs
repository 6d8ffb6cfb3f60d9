//! A link of 50 KB/s behind a proxy: nothing keeps a ping or an echo waiting, and what a client
//! holds is not sent again.

mod compression;
mod conditional;
mod pacing;
pub mod proxy;
mod unpaced;

use berth_client::Client;
use berth_shared::ids::TerminalId;

use crate::support::*;

/// A terminal that has printed `lines` lines of 100 characters, and now echoes what is typed.
pub async fn with_history(client: &Client, lines: u32) -> TerminalId {
    let script = format!("seq -f '%0100.0f' {lines}; echo full; exec cat");
    let id = sh(client, &script).await.id;
    wait_for_text(client, &id, "full\n").await;
    id
}
