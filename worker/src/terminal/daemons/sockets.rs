//! The unix sockets that are listened on, with their clients, as `NETLINK_SOCK_DIAG` lists them.
//!
//! Any account may ask, and the answer waits for no disk. It covers this network namespace.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

// From `linux/sock_diag.h` and `linux/unix_diag.h`, which the `libc` crate does not cover.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SHOW_NAME: u32 = 0x01;
const SHOW_VFS: u32 = 0x02;
const SHOW_PEER: u32 = 0x04;
const SHOW_ICONS: u32 = 0x08;
const SHOW_UID: u32 = 0x40;
const ATTRIBUTE_NAME: u16 = 0;
const ATTRIBUTE_VFS: u16 = 1;
const ATTRIBUTE_PEER: u16 = 2;
const ATTRIBUTE_ICONS: u16 = 3;
const ATTRIBUTE_UID: u16 = 7;
const STATE_ESTABLISHED: u8 = 1;
const STATE_LISTEN: u8 = 10;
/// The size of `nlmsghdr`, and of `unix_diag_msg` after it.
const HEADER_BYTES: usize = 16;
/// The kernel puts no more than this in one datagram of a dump.
const DATAGRAM_BYTES: usize = 32 * 1024;

/// A socket, by the inode that `/proc/PID/fd` names it with, and the user who made it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Socket {
    pub inode: u32,
    pub uid: u32,
}

/// A listening unix socket that has clients.
#[derive(Debug, Clone)]
pub struct Listener {
    pub socket: Socket,
    /// `None` for an abstract address.
    pub path: Option<PathBuf>,
    /// The far ends of its connections, whether they have been accepted or not. Never empty.
    pub clients: Vec<Socket>,
}

/// One socket of the dump.
#[derive(Default)]
struct Entry {
    socket: Socket,
    state: u8,
    /// Its type, its name and the file of that name. An accepted socket has its listener's.
    address: (u8, Vec<u8>, Vec<u8>),
    /// The far end, or for a listener those of the connections that wait to be accepted.
    peers: Vec<u32>,
}

/// Every listening socket that has a client.
pub fn listeners() -> io::Result<Vec<Listener>> {
    let entries = dump()?;
    let open: HashMap<u32, Socket> =
        entries.iter().map(|it| (it.socket.inode, it.socket)).collect();
    let mut peers_by_address: HashMap<_, Vec<u32>> = HashMap::new();
    for entry in entries.iter().filter(|entry| !entry.address.1.is_empty()) {
        peers_by_address.entry(&entry.address).or_default().extend(&entry.peers);
    }
    let listening = entries.iter().filter(|entry| entry.state == STATE_LISTEN);
    let listeners = listening.filter_map(|entry| {
        // A far end that has been closed has the inode 0.
        let peers = peers_by_address.get(&entry.address)?.iter().filter(|inode| **inode != 0);
        let clients: Vec<_> = peers.filter_map(|inode| open.get(inode).copied()).collect();
        let name = entry.address.1.split(|byte| *byte == 0).next().filter(|it| !it.is_empty());
        let path = name.map(|name| OsStr::from_bytes(name).into());
        (!clients.is_empty()).then_some(Listener { socket: entry.socket, path, clients })
    });
    Ok(listeners.collect())
}

fn dump() -> io::Result<Vec<Entry>> {
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let socket =
        rustix::net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?;
    rustix::net::send(&socket, &request(), SendFlags::empty())?;
    let mut buffer = vec![0; DATAGRAM_BYTES];
    let mut entries = Vec::new();
    loop {
        let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty())?;
        let mut rest = &buffer[..length];
        while let Some(length) = word(rest, 0) {
            let message = rest.get(..length as usize).filter(|it| it.len() >= HEADER_BYTES);
            let message = message.ok_or(io::ErrorKind::InvalidData)?;
            match i32::from(u16::from_ne_bytes([message[4], message[5]])) {
                libc::NLMSG_DONE | libc::NLMSG_ERROR => {
                    return match word(message, HEADER_BYTES).unwrap_or(0).cast_signed() {
                        0 => Ok(entries),
                        errno => Err(io::Error::from_raw_os_error(-errno)),
                    };
                }
                _ => entries.extend(parse(&message[HEADER_BYTES..])),
            }
            rest = rest.get(message.len().next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

/// An `nlmsghdr` and a `unix_diag_req`, with zeroes for the fields that a dump does not use.
fn request() -> [u8; 40] {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let states: u32 = 1 << STATE_ESTABLISHED | 1 << STATE_LISTEN;
    let shown = SHOW_NAME | SHOW_VFS | SHOW_PEER | SHOW_ICONS | SHOW_UID;
    let mut request = [0; 40];
    request[..4].copy_from_slice(&40u32.to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&flags.to_ne_bytes());
    request[16] = libc::AF_UNIX as u8;
    request[20..24].copy_from_slice(&states.to_ne_bytes());
    request[28..32].copy_from_slice(&shown.to_ne_bytes());
    request
}

/// A `unix_diag_msg` and its attributes.
fn parse(message: &[u8]) -> Option<Entry> {
    let mut entry = Entry { state: *message.get(2)?, ..Entry::default() };
    entry.address.0 = message[1];
    entry.socket.inode = word(message, 4)?;
    let mut rest = message.get(HEADER_BYTES..)?;
    while let Some(&[a, b, c, d]) = rest.first_chunk() {
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = rest.get(4..length)?;
        match u16::from_ne_bytes([c, d]) {
            ATTRIBUTE_NAME => entry.address.1 = value.to_vec(),
            ATTRIBUTE_VFS => entry.address.2 = value.to_vec(),
            ATTRIBUTE_PEER | ATTRIBUTE_ICONS => {
                entry.peers.extend(value.chunks(4).filter_map(|inode| word(inode, 0)));
            }
            ATTRIBUTE_UID => entry.socket.uid = word(value, 0)?,
            _ => {}
        }
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Some(entry)
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}
