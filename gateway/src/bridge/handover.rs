//! Sockets that the heartbeat plane gives to another runtime right after their upgrade.

use std::io::{self, Cursor};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use berth_shared::ids::WorktreeId;
use socket2::SockRef;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpStream, UnixStream};

use crate::auth::Grant;
use crate::inbound::{Admission, Duplex, notice_dead_peers};

/// A WebSocket of which the heartbeat plane has let go.
pub struct Handover {
    pub socket: OwnedFd,
    /// What was read from it after the upgrade.
    pub unread: bytes::Bytes,
    /// Its place in the lobby or in its token's quota; `None` on the unix socket.
    pub admission: Option<Arc<Admission>>,
}

impl Handover {
    /// Lets the peer pause its reading for as long as it likes, and the kernel buffer what it can.
    pub fn allow_pauses(&self) -> io::Result<()> {
        if self.admission.is_some() {
            let options = SockRef::from(&self.socket);
            options.set_tcp_user_timeout(None)?;
            options.set_tcp_notsent_lowat(0)?;
        }
        Ok(())
    }

    /// Puts the socket on the current runtime. Reading it begins with what was unread.
    pub fn into_stream(self) -> io::Result<Box<dyn Duplex>> {
        let unread = Cursor::new(self.unread);
        if self.admission.is_none() {
            let (reader, writer) = UnixStream::from_std(self.socket.into())?.into_split();
            return Ok(Box::new(tokio::io::join(unread.chain(reader), writer)));
        }
        notice_dead_peers(self.socket.as_fd());
        let (reader, writer) = TcpStream::from_std(self.socket.into())?.into_split();
        Ok(Box::new(tokio::io::join(unread.chain(reader), writer)))
    }
}

/// A WebSocket that is to carry one TCP connection.
pub struct ForwardRequest {
    pub port: u16,
    /// If set, only the terminals of this worktree, or of none, may answer.
    pub worktree: Option<Option<WorktreeId>>,
    pub grant: Arc<Grant>,
    pub handover: Handover,
}

/// A WebSocket that is to be joined to one of another host.
pub struct RelayRequest {
    pub host: String,
    /// The route at that host, with its query.
    pub route: String,
    /// `None` if the socket has yet to log in.
    pub grant: Option<Arc<Grant>>,
    pub handover: Handover,
}
