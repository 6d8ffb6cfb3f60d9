//! Findings about how the server is reached: its addresses, and the proxy in front.

use std::net::{IpAddr, SocketAddr, TcpListener};

use berth_shared::error::quote;
use berth_shared::methods::Setup;

use super::finding::{Check, Finding};
use berth_shared::address::Address;

const LISTEN: Check = Check("listen");
const PROXY: Check = Check("proxy");
const DEFAULT_LISTEN: &str = "127.0.0.1:6770";
/// After this long in silence nginx, and most load balancers, drop a socket.
const PROXY_IDLE_MS: u64 = 60_000;

/// Whether a server could start on this address.
pub fn port(address: SocketAddr) -> Option<Finding> {
    let cause = TcpListener::bind(address).err()?;
    let fix = "stop what holds it (`ss -ltnp`), or set `listen` to another address";
    Some(LISTEN.problem(format!("a server could not listen on {address}: {cause}"), fix))
}

/// Judges each address that the server listens on, and the signs of a faulty proxy.
pub fn check(setup: &Setup) -> Vec<Finding> {
    let mut findings: Vec<_> = setup.listen.iter().map(|address| exposure(address)).collect();
    let wanted = &setup.configured_listen;
    if setup.socket_activated && wanted != DEFAULT_LISTEN && !setup.listen.contains(wanted) {
        let message = format!("`listen` is {wanted}, but the socket unit has another address");
        let fix = "run `berth service install` again, or set ListenStream= in the system's unit";
        findings.push(LISTEN.warning(message, fix));
    }
    let faults = proxy_faults(setup);
    if faults.is_empty() {
        findings.push(PROXY.ok(match &setup.public_url {
            Some(url) => format!("people open {url}/"),
            None => "none is set up".to_owned(),
        }));
    }
    findings.extend(faults);
    findings
}

fn exposure(address: &str) -> Finding {
    let fix = "listen on 127.0.0.1 behind a proxy with TLS, or on the address of a tunnel";
    match address.parse().map(|address: SocketAddr| address.ip().to_canonical()) {
        Ok(ip) if ip.is_loopback() => LISTEN.ok(format!("{address}, for this host alone")),
        Ok(ip) if is_private(ip) => {
            LISTEN.ok(format!("{address}, without TLS: safe if that address is a tunnel's"))
        }
        _ => LISTEN.warning(format!("{address} lets tokens cross any network unencrypted"), fix),
    }
}

fn is_private(ip: IpAddr) -> bool {
    match ip {
        // Tailscale takes its addresses from 100.64.0.0/10.
        IpAddr::V4(ip) => ip.is_private() || matches!(ip.octets(), [100, 64..=127, ..]),
        IpAddr::V6(ip) => ip.is_unique_local(),
    }
}

fn proxy_faults(setup: &Setup) -> Vec<Finding> {
    let mut faults = Vec::new();
    let mut warn = |message: String, fix: String| faults.push(PROXY.warning(message, fix));
    if let Some(origin) = &setup.refused_origin {
        warn(
            format!("a page at {} was refused", quote(origin)),
            "if it is yours, set `publicUrl` to its address; if not, do nothing".to_owned(),
        );
    }
    if let Some(peer) = &setup.untrusted_proxy {
        warn(
            format!("{peer} sends X-Forwarded-* headers, which are ignored"),
            format!("if it is your proxy, add {peer} to `trustedProxies`"),
        );
    }
    if let Some(all) = setup.trusted_proxies.iter().find(|network| network.ends_with("/0")) {
        warn(
            format!("{all} is trusted, so any client can choose its address in the log"),
            "name only the proxy in `trustedProxies`".to_owned(),
        );
    }
    let proxied = setup.untrusted_proxy.is_some() || !setup.trusted_proxies.is_empty();
    match setup.public_url.as_deref().and_then(|url| Address::parse(url).ok()) {
        None if proxied || !setup.base_path.is_empty() => warn(
            "login links name the listening address, and not the proxy's".to_owned(),
            "set `publicUrl` to the address that people open".to_owned(),
        ),
        Some(url) if url.scheme == "http" && !is_local(&url.authority) => warn(
            format!("{url} is not https, so browsers withhold the clipboard and notifications"),
            "put a proxy with TLS in front, and name it in `publicUrl`".to_owned(),
        ),
        _ => {}
    }
    if setup.ping_interval_ms >= PROXY_IDLE_MS {
        warn(
            "pings are so far apart that most proxies drop an idle socket".to_owned(),
            "set `pingInterval` to 30s or less".to_owned(),
        );
    }
    faults
}

/// Browsers treat these as secure without TLS.
fn is_local(authority: &str) -> bool {
    let Ok(authority) = authority.parse::<http::uri::Authority>() else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
