//! The gateway's side of socket activation, readiness and the watchdog. The test plays systemd.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;

use berth_loadtest::fault::StoppedThreads;
use berth_loadtest::websocket::Link;
use berth_shared::methods::ServerSetup;
use berth_shared::stats::Status;
use procfs::process::{FDTarget, Process};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixDatagram};

use crate::support::*;

/// Takes descriptors from its standard input, which no other test's child can inherit, and runs
/// its arguments as systemd would.
const LAUNCHER: &str = "
import os, socket, sys
link = socket.socket(fileno=0)
fds = socket.recv_fds(link, 1, 8)[1]
assert fds == list(range(3, 3 + len(fds)))
pid = str(os.getpid())
os.environ.update(LISTEN_FDS=str(len(fds)), LISTEN_PID=pid, LISTEN_FDNAMES='a:b', WATCHDOG_PID=pid)
os.execv(sys.argv[1], sys.argv[1:])
";
const VARIABLES: &str =
    "LISTEN_FDS,LISTEN_PID,LISTEN_FDNAMES,NOTIFY_SOCKET,WATCHDOG_PID,WATCHDOG_USEC";

struct Systemd {
    tcp: TcpListener,
    unix: UnixListener,
    notices: UnixDatagram,
}

impl Systemd {
    fn new(server: &mut Server) -> Self {
        server.runtime_dir().prepare().unwrap();
        let path = server.runtime_dir().0.join("notify");
        server.set_env("NOTIFY_SOCKET", &path);
        server.set_env("WATCHDOG_USEC", "200000");
        Self {
            tcp: TcpListener::bind("127.0.0.1:0").unwrap(),
            unix: UnixListener::bind(server.runtime_dir().socket()).unwrap(),
            notices: UnixDatagram::bind(path).unwrap(),
        }
    }

    async fn start(&self, server: &mut Server) {
        let command = passing(server, &[self.tcp.as_fd(), self.unix.as_fd()]);
        server.start_with(command).await.unwrap();
    }

    async fn until_told(&self, state: &str) {
        let mut notice = [0; 256];
        patiently(state, async {
            loop {
                let length = self.notices.recv(&mut notice).await.unwrap();
                if notice[..length].starts_with(state.as_bytes()) {
                    return;
                }
            }
        })
        .await;
    }

    /// Empties the queue, and says how many notices were in it.
    fn drain(&self) -> usize {
        let next =
            || rustix::net::recv(&self.notices, &mut [0; 256], rustix::net::RecvFlags::DONTWAIT);
        std::iter::from_fn(|| next().ok()).count()
    }
}

fn passing(server: &Server, fds: &[BorrowedFd]) -> Command {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(control.push(SendAncillaryMessage::ScmRights(fds)));
    rustix::net::sendmsg(&ours, &[IoSlice::new(b"x")], &mut control, SendFlags::empty()).unwrap();
    let mut command = serve_through(server, "python3", &["-c", LAUNCHER]);
    command.stdin(OwnedFd::from(theirs));
    command
}

#[tokio::test]
async fn clients_that_come_during_a_restart_are_served_by_the_next_gateway() {
    let mut server = builder().prepare().unwrap();
    let systemd = Systemd::new(&mut server);
    systemd.start(&mut server).await;
    assert_eq!(server.address(), systemd.tcp.local_addr().unwrap());
    let terminal = shell(&loaded(&server).await).await;

    for signal in [Signal::TERM, Signal::KILL] {
        server.kill(signal).await.unwrap();
        let mut early = [
            Box::new(TcpStream::connect(server.address()).await.unwrap()) as Box<dyn Link>,
            Box::new(tokio::net::UnixStream::connect(server.runtime_dir().socket()).await.unwrap()),
        ];
        for link in &mut early {
            link.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.unwrap();
        }
        systemd.start(&mut server).await;
        for link in &mut early {
            let mut reply = String::new();
            patiently("a reply", link.read_to_string(&mut reply)).await.unwrap();
            assert!(reply.contains("200 OK"), "{reply}");
        }
        assert_responds(&loaded(&server).await, &terminal.id).await;
    }

    // The socket was this process's at first, and the command must not wait for that to exit.
    let stopped = server.run(&["stop", "--all"], b"").await.unwrap();
    assert!(stopped.status.success() && stopped.stderr.contains("starts it again"), "{stopped:?}");
    server.none_left().await.unwrap();
}

#[tokio::test]
async fn the_watchdog_is_fed_by_the_heartbeat_plane_and_by_nothing_else() {
    let mut server = builder().prepare().unwrap();
    let systemd = Systemd::new(&mut server);
    systemd.start(&mut server).await;
    systemd.until_told("READY=1\nSTATUS=Serving at http://127.0.0.1:").await;
    let setup = loaded(&server).await.call(ServerSetup {}).await.unwrap();
    assert!(setup.watchdog && setup.socket_activated, "{setup:?}");

    // Nobody reads the notices meanwhile, so their queue fills up too.
    let blocked = StoppedThreads::stop(server.gateway(), "work").unwrap();
    wait_for_status(&server, 503, Status::Stuck).await;
    systemd.drain();
    systemd.until_told("WATCHDOG=1").await;
    drop(blocked);

    let blocked = StoppedThreads::stop(server.gateway(), "heartbeat").unwrap();
    systemd.drain();
    // Silence has no event: this is five of the watchdog's timeouts.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(systemd.drain(), 0);
    drop(blocked);
    systemd.until_told("WATCHDOG=1").await;
    finish(server).await;
}

#[tokio::test]
async fn nothing_that_systemd_passed_reaches_a_worker_or_a_terminal() {
    let mut server = builder().env("BERTH_TERMINAL_PASS_ENV", VARIABLES).prepare().unwrap();
    let systemd = Systemd::new(&mut server);
    systemd.start(&mut server).await;
    let terminal = shell(&loaded(&server).await).await;
    let passed = [systemd.tcp.as_fd(), systemd.unix.as_fd()];
    let passed = passed.map(|fd| rustix::fs::fstat(fd).unwrap().st_ino);
    let holds_a_socket = |pid: u32| {
        let fds = Process::new(pid as i32).unwrap().fd().unwrap().flatten();
        fds.into_iter()
            .any(|fd| matches!(fd.target, FDTarget::Socket(inode) if passed.contains(&inode)))
    };
    assert!(holds_a_socket(server.gateway().pid));
    for pid in [terminal.worker_pid.unwrap(), terminal.pid.unwrap()] {
        assert!(!holds_a_socket(pid));
        let environment = Process::new(pid as i32).unwrap().environ().unwrap();
        let leaked =
            VARIABLES.split(',').find(|name| environment.contains_key(std::ffi::OsStr::new(name)));
        assert_eq!(leaked, None);
    }
    // So any other child of the gateway loses them as it starts.
    for fd in [3, 4] {
        let info = std::fs::read_to_string(format!("/proc/{}/fdinfo/{fd}", server.gateway().pid));
        let info = info.unwrap();
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
        assert_ne!(i32::from_str_radix(flags.trim(), 8).unwrap() & libc::O_CLOEXEC, 0);
    }
    finish(server).await;
}

#[tokio::test]
async fn a_passed_socket_whose_file_is_gone_is_replaced() {
    let mut server = builder().prepare().unwrap();
    let systemd = Systemd::new(&mut server);
    std::fs::remove_file(server.runtime_dir().socket()).unwrap();
    systemd.start(&mut server).await;
    loaded(&server).await;
    finish(server).await;
}

#[tokio::test]
async fn what_is_no_listener_is_refused_and_what_is_for_another_process_is_ignored() {
    let mut server = builder().prepare().unwrap();
    let datagrams = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let refused = server.start_with(passing(&server, &[datagrams.as_fd()])).await.unwrap_err();
    assert!(refused.to_string().contains("invalid_config"), "{refused}");

    for (name, value) in [("LISTEN_FDS", "1"), ("LISTEN_PID", "1")] {
        server.set_env(name, value);
    }
    server.start().await.unwrap();
    assert!(!loaded(&server).await.call(ServerSetup {}).await.unwrap().socket_activated);
    finish(server).await;
}
