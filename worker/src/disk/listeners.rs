//! Finds which terminals listen on a TCP port.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::unix::process::parent_id;

use berth_shared::ipc::disk::{FindListeners, Listener};
use berth_shared::process::Verdict;
use berth_shared::{Error, Result};
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process};

use crate::tree;

/// The sockets on the port that terminals hold, IPv4 first.
pub fn find(job: FindListeners) -> Result<Vec<Listener>> {
    let mut sockets = procfs::net::tcp().map_err(Error::internal)?;
    sockets.extend(procfs::net::tcp6().unwrap_or_default());
    sockets.retain(|it| it.state == TcpState::Listen && it.local_address.port() == job.port);
    let mut found = Vec::<Listener>::new();
    for (terminal, worker) in &job.workers {
        if found.len() == sockets.len() {
            break;
        }
        // A gateway that was started inside its own terminal must not lead to itself.
        let members = tree::descendants(worker.pid).into_iter().filter(|it| it.pid != parent_id());
        for pid in members.map(|member| member.pid) {
            let descriptors = Process::new(pid.cast_signed()).and_then(|process| process.fd());
            for descriptor in descriptors.into_iter().flatten().flatten() {
                if let FDTarget::Socket(inode) = descriptor.target
                    && let Some(socket) = sockets.iter().find(|socket| socket.inode == inode)
                    && found.iter().all(|known| known.inode != inode)
                    && matches!(worker.verify(), Ok(Verdict::Alive(_)))
                {
                    let address = SocketAddr::new(way_to(socket, &sockets), job.port);
                    let (terminal, fd) = (terminal.clone(), descriptor.fd);
                    found.push(Listener { terminal, address, pid, fd, inode });
                }
            }
        }
    }
    // With `SO_REUSEPORT`, the kernel shares the connections out among all sockets of one address.
    let holder = |socket: &TcpNetEntry| {
        found.iter().find(|it| it.inode == socket.inode).map(|it| it.terminal.clone())
    };
    let is_contested = |socket: &&TcpNetEntry| {
        let mut peers = sockets.iter().filter(|other| other.local_address == socket.local_address);
        peers.any(|peer| holder(peer) != holder(socket))
    };
    let contested: Vec<_> = sockets.iter().filter(is_contested).map(|it| it.inode).collect();
    found.retain(|listener| !contested.contains(&listener.inode));
    found.sort_by_key(|listener| listener.address);
    Ok(found)
}

/// The address at which `socket` is reached, and no other of those on its port.
fn way_to(socket: &TcpNetEntry, on_port: &[TcpNetEntry]) -> IpAddr {
    // A container may have IPv6 sockets, which take IPv4 too, and no IPv6 loopback address.
    let has_ipv6_loopback = || UdpSocket::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
    match socket.local_address.ip().to_canonical() {
        ip if !ip.is_unspecified() => ip,
        IpAddr::V6(_) if on_port.len() > 1 || has_ipv6_loopback() => Ipv6Addr::LOCALHOST.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    }
}
