//! The jobs by which a relay finds its hosts. Each reads a file or asks a name server.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::hosts::{Discovery, Host};

/// Reads the file of hosts.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadHosts {
    pub file: PathBuf,
}

/// Sets or, with no `host`, removes a host in the file. The output says whether it was there.
#[derive(Debug, Serialize, Deserialize)]
pub struct EditHosts {
    pub file: PathBuf,
    pub name: String,
    pub host: Option<Host>,
}

/// Asks the name server which of a StatefulSet's pods exist.
#[derive(Debug, Serialize, Deserialize)]
pub struct DiscoverHosts {
    pub discovery: Discovery,
    /// The last output. It stands if the service has the same addresses.
    pub known: Discovered,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discovered {
    /// The service's, sorted. Empty if some of them belong to no pod that was found.
    pub addresses: Vec<SocketAddr>,
    /// The numbers of the pods, rising.
    pub ordinals: Vec<usize>,
}

/// Finds all that is needed to connect to a host.
#[derive(Debug, Serialize, Deserialize)]
pub struct LocateHost {
    /// A host name or an IP address.
    pub name: String,
    pub port: u16,
    /// Whether the certificates to trust are wanted too.
    pub wants_roots: bool,
    /// A file of certificates in place of the system's.
    pub roots_file: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HostLocation {
    pub addresses: Vec<SocketAddr>,
    /// In DER.
    pub roots: Vec<Vec<u8>>,
}
