//! Running as a service: sockets that systemd listens on for us, readiness, and its watchdog.
//!
//! The protocols are those of sd_listen_fds(3) and sd_notify(3). The usual crate sends on a
//! blocking socket and reads the environment each time, and neither will do here.

use std::io;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::sync::Arc;
use std::time::Duration;

use berth_shared::paths::{self, RuntimeDir};
use berth_shared::{Code, Error, Result};
use socket2::{Socket, Type};

use crate::sys;

/// What a service manager tells this process alone.
const VARIABLES: &[&str] = &[
    "LISTEN_FDNAMES",
    "LISTEN_FDS",
    "LISTEN_PID",
    "LISTEN_PIDFDID",
    "NOTIFY_SOCKET",
    "WATCHDOG_PID",
    "WATCHDOG_USEC",
];
/// Two in a row may be lost or late before the watchdog bites.
const FEEDS_PER_TIMEOUT: u32 = 4;
/// A timeout of microseconds must not keep the heartbeat plane busy.
const FASTEST_FEED: Duration = Duration::from_millis(10);

/// All that a service manager handed over. Without one it is empty.
#[derive(Default)]
pub struct Handover {
    pub tcp: Vec<TcpListener>,
    pub unix: Option<UnixListener>,
    pub notifier: Notifier,
}

impl Handover {
    /// Takes the descriptors and the variables, so that no child can get either. Call it before
    /// this process has a second thread or opens a file.
    pub fn take(runtime_dir: &RuntimeDir) -> Result<Self> {
        let number = |name| paths::variable(name)?.to_str()?.parse::<u64>().ok();
        let me = u64::from(std::process::id());
        // A shell that was itself started by a service passes on variables that are not about us.
        let passed = number("LISTEN_FDS").filter(|_| number("LISTEN_PID") == Some(me));
        let watched = number("WATCHDOG_PID").is_none_or(|pid| pid == me);
        let timeout = number("WATCHDOG_USEC").filter(|micros| watched && *micros > 0);
        let address = paths::variable("NOTIFY_SOCKET").map(|name| match name.as_bytes() {
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
            _ => SocketAddr::from_pathname(&name),
        });
        sys::remove_variables(VARIABLES);

        let mut handover = Self::default();
        for fd in sys::take_passed(passed.unwrap_or(0)).map_err(|cause| unusable(&cause))? {
            handover.add(fd.into(), runtime_dir).map_err(|cause| unusable(&cause))?;
        }
        if let Some(address) = address {
            let notifier = address.and_then(|address| Notifier::open(address, timeout));
            handover.notifier = notifier.map_err(|cause| {
                Error::new(Code::InvalidConfig, format!("cannot use NOTIFY_SOCKET: {cause}"))
            })?;
        }
        Ok(handover)
    }

    fn add(&mut self, socket: Socket, runtime_dir: &RuntimeDir) -> io::Result<()> {
        if socket.r#type()? != Type::STREAM || !socket.is_listener()? {
            return Err(io::Error::other("it is not a stream socket that listens"));
        }
        socket.set_nonblocking(true)?;
        // This also makes the kernel name this process, and not systemd, as a unix client's peer.
        socket.listen(sys::LISTEN_BACKLOG)?;
        let (address, own) = (socket.local_addr()?, runtime_dir.socket());
        if address.as_socket().is_some() {
            self.tcp.push(socket.into());
        } else if address.as_pathname() == Some(&own) {
            self.unix = Some(socket.into());
        } else {
            return Err(io::Error::other(format!("it is neither a TCP port nor {own:?}")));
        }
        Ok(())
    }
}

fn unusable(cause: &io::Error) -> Error {
    Error::new(Code::InvalidConfig, format!("cannot use a socket that systemd passed: {cause}"))
        .hint(
            "the socket unit needs ListenStream= and Accept=no; `berth service install` writes one",
        )
}

/// Tells the service manager how the server is doing, and never waits for it.
#[derive(Clone, Default)]
pub struct Notifier {
    /// Not connected, since systemd makes its socket anew when it is upgraded.
    link: Option<Arc<(UnixDatagram, SocketAddr)>>,
    watchdog: Option<Duration>,
}

impl Notifier {
    fn open(address: SocketAddr, watchdog_micros: Option<u64>) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        let watchdog = watchdog_micros.map(Duration::from_micros);
        Ok(Self { link: Some(Arc::new((socket, address))), watchdog })
    }

    /// Whether systemd's watchdog expects to hear from this process.
    pub fn is_watched(&self) -> bool {
        self.watchdog.is_some()
    }

    fn send(&self, state: &str) -> io::Result<()> {
        let Some((socket, address)) = self.link.as_deref() else { return Ok(()) };
        socket.send_to_addr(state.as_bytes(), address).map(drop)
    }

    /// A start fails unless this arrives, so it waits out a full queue.
    pub async fn ready(self, url: String) {
        const RETRY: Duration = Duration::from_millis(50);
        while let Err(cause) = self.send(&format!("READY=1\nSTATUS=Serving at {url}")) {
            if cause.kind() != io::ErrorKind::WouldBlock {
                return tracing::warn!(%cause, "cannot tell the service manager of the start");
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Tells systemd that the server is shutting down. A failure is ignored.
    pub fn stopping(&self) {
        let _ = self.send("STOPPING=1");
    }

    /// Runs on the heartbeat plane, and asks nothing of the others: a stalled disk is no reason to
    /// drop every client.
    pub async fn feed_watchdog(self) {
        let Some(timeout) = self.watchdog else { return };
        loop {
            let _ = self.send("WATCHDOG=1");
            tokio::time::sleep((timeout / FEEDS_PER_TIMEOUT).max(FASTEST_FEED)).await;
        }
    }
}
