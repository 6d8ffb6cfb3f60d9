//! Gives each worktree a range of TCP ports of its own.

use std::collections::HashSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use berth_shared::worktree::Ports;
use sha2::{Digest, Sha256};
use socket2::{Domain, Socket, Type};

/// A dev server, an API, a database and a debugger, with room to spare.
const PER_WORKTREE: usize = 10;

/// The search starts at a place that follows from the path, so a worktree that is made again gets
/// the same ports, and two servers on one host seldom pick the same.
pub fn choose(pool: &RangeInclusive<u16>, path: &Path, taken: &[Ports]) -> Option<Ports> {
    let count = pool.len() / PER_WORKTREE;
    let digest = Sha256::digest(path.as_os_str().as_bytes());
    let start = usize::from(u16::from_le_bytes([digest[0], digest[1]]));
    // By their ends, so that ranges from an earlier setting of the pool are still avoided.
    let ends: HashSet<_> = taken.iter().flat_map(|ports| [ports.first, ports.last]).collect();
    let mut ranges = (0..count).map(|step| {
        let first = pool.start() + ((start + step) % count * PER_WORKTREE) as u16;
        Ports { first, last: first + (PER_WORKTREE - 1) as u16 }
    });
    ranges.find(|ports| {
        let mut each = ports.first..=ports.last;
        !each.clone().any(|port| ends.contains(&port)) && each.all(is_free)
    })
}

/// Binds without listening, so nothing is ever accepted.
fn is_free(port: u16) -> bool {
    let addresses: [SocketAddr; 2] =
        [(Ipv4Addr::UNSPECIFIED, port).into(), (Ipv6Addr::UNSPECIFIED, port).into()];
    addresses.into_iter().all(|address| {
        let bound = Socket::new(Domain::for_address(address), Type::STREAM, None)
            .and_then(|socket| socket.bind(&address.into()));
        !bound.is_err_and(|cause| cause.kind() == std::io::ErrorKind::AddrInUse)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_that_is_in_use_or_given_out_is_passed_over() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let busy = listener.local_addr().unwrap().port();
        assert_eq!(choose(&(busy - 9..=busy), Path::new("/a"), &[]), None);

        let pool = 10_000..=29_999;
        let first = choose(&pool, Path::new("/a"), &[]).unwrap();
        let second = choose(&pool, Path::new("/a"), &[first]).unwrap();
        assert!(second.first > first.last || second.last < first.first);
    }
}
