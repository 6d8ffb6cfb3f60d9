//! Connections from outside, to the heartbeat plane and to previews: who makes them, from which page,
//! and how many may wait without a login.

mod forwarded;
mod lobby;
pub mod origin;

use std::io;
use std::net::SocketAddr;

use axum::http::{HeaderMap, header};
use socket2::{Domain, Socket, Type};

pub use self::forwarded::Caller;
pub use self::lobby::{Admission, Lobby};
use crate::sys::LISTEN_BACKLOG;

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
