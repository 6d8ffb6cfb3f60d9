//! Finds a relay's hosts: in their file, in the DNS, and each one's addresses.

use std::collections::BTreeSet;
use std::net::{SocketAddr, ToSocketAddrs};

use berth_shared::hosts::Hosts;
use berth_shared::ipc::hosts::{DiscoverHosts, Discovered, EditHosts, HostLocation, LocateHost};
use berth_shared::{Code, Error, Result, limits};

use super::post::trusted_certificates;

/// The search for an address that no pod's name has yet, or has any more, ends after so many numbers
/// in a row that have no pod.
const LONGEST_GAP: usize = 32;

/// Changes one host in the file, and says whether it was there before.
pub fn edit(EditHosts { file, name, host }: EditHosts) -> Result<bool> {
    match host {
        Some(host) => Hosts::update(&file, |hosts| hosts.set(&name, host)),
        None if Hosts::load(&file)?.0.contains_key(&name) => {
            Hosts::update(&file, |hosts| hosts.remove(&name))
        }
        None => Ok(false),
    }
}

/// Looks the pods up by number, until every address of their service is accounted for.
pub fn discover(DiscoverHosts { discovery, known }: DiscoverHosts) -> Result<Discovered> {
    let addresses = look_up(&discovery.service, 0)?.into_iter().collect::<BTreeSet<_>>();
    if addresses.iter().eq(&known.addresses) {
        return Ok(known);
    }
    let mut unexplained = addresses.clone();
    let mut ordinals = Vec::new();
    for ordinal in 0..limits::HOSTS {
        if unexplained.is_empty() || ordinal > ordinals.last().unwrap_or(&0) + LONGEST_GAP {
            break;
        }
        if let Ok(of_pod) = look_up(&discovery.domain(ordinal), 0) {
            unexplained.retain(|address| !of_pod.contains(address));
            ordinals.push(ordinal);
        }
    }
    let addresses = addresses.into_iter().filter(|_| unexplained.is_empty()).collect();
    Ok(Discovered { addresses, ordinals })
}

/// A host's addresses, and if they are wanted the certificates by which to check it.
pub fn locate(job: LocateHost) -> Result<HostLocation> {
    let addresses = look_up(&job.name, job.port)?;
    let roots = job.wants_roots.then(|| trusted_certificates(job.roots_file.as_deref()));
    let roots = roots.iter().flatten().map(|certificate| certificate.to_vec()).collect();
    Ok(HostLocation { addresses, roots })
}

fn look_up(name: &str, port: u16) -> Result<Vec<SocketAddr>> {
    let failed = |cause| Error::new(Code::Unreachable, format!("cannot find {name}: {cause}"));
    (name, port).to_socket_addrs().map(Iterator::collect).map_err(failed)
}
