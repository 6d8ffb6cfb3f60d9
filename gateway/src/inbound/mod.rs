//! Connections from outside, to the heartbeat plane and to previews: who makes them, from which page,
//! and how many may wait without a login.

mod forwarded;
mod lobby;
pub mod origin;

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::forwarded::Caller;
pub use self::lobby::{Admission, Lobby};
use crate::sys::LISTEN_BACKLOG;

/// A connection of any kind.
pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

/// Opens a non-blocking TCP listener, once `prepare` has set any further options.
pub fn listen(
    address: SocketAddr,
    prepare: impl FnOnce(&Socket) -> io::Result<()>,
) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_address(true)?;
    prepare(&socket)?;
    socket.bind(&address.into())?;
    socket.listen(LISTEN_BACKLOG)?;
    Ok(socket.into())
}

/// The items of a header whose value is a list with commas. A value that is not text is one empty
/// item.
pub fn header_items(
    headers: &HeaderMap,
    name: impl header::AsHeaderName,
) -> impl DoubleEndedIterator<Item = &str> {
    let values = headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// Has the kernel end a quiet connection whose peer has vanished, as a phone's does.
pub fn notice_dead_peers(socket: BorrowedFd<'_>) {
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(60));
    let _ =
        SockRef::from(&socket).set_tcp_keepalive(&probes.with_interval(Duration::from_secs(15)));
}
