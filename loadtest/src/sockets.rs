//! What the kernel says of a server's TCP sockets, as `ss` shows it.

use std::net::SocketAddr;

use anyhow::Result;
pub use procfs::net::{TcpNetEntry, TcpState};

/// The server's ends of the connections to `address`, accepted or not.
pub fn connections(address: SocketAddr) -> Result<Vec<TcpNetEntry>> {
    let mut sockets = procfs::net::tcp()?;
    sockets.retain(|socket| {
        socket.local_address == address
            && !matches!(socket.state, TcpState::Listen | TcpState::TimeWait)
    });
    Ok(sockets)
}
