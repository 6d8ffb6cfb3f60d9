//! What a trusted proxy says of the client behind it, in `X-Forwarded-*` headers.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, header};
use ipnet::IpNet;

use super::header_items;

const FOR: &str = "x-forwarded-for";
const HOST: &str = "x-forwarded-host";
const PROTO: &str = "x-forwarded-proto";

/// A request as its client made it, as far as that can be known.
#[derive(Debug, PartialEq)]
pub struct Caller {
    pub address: IpAddr,
    pub host: String,
    /// `http` or `https`; only a trusted proxy can tell.
    pub scheme: Option<&'static str>,
    /// The peer sent forwarding headers, and they were not believed.
    pub disbelieved: bool,
}

impl Caller {
    /// The caller of a request from `peer`. Forwarding headers count only if `peer` is `trusted`.
    pub fn of(peer: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> Self {
        let trusts = |address: &IpAddr| trusted.iter().any(|network| network.contains(address));
        let host = headers.get(header::HOST).map(|host| String::from_utf8_lossy(host.as_bytes()));
        let mut caller = Self {
            address: peer.to_canonical(),
            host: host.unwrap_or_default().into_owned(),
            scheme: None,
            disbelieved: false,
        };
        if !trusts(&caller.address) {
            caller.disbelieved = [FOR, HOST, PROTO].iter().any(|name| headers.contains_key(*name));
            return caller;
        }
        // Each proxy appends the address of its own peer. So the list is read from its end, and
        // only up to the first untrusted address, which could have forged all that comes before it.
        for hop in header_items(headers, FOR).rev().map_while(address) {
            caller.address = hop;
            if !trusts(&hop) {
                break;
            }
        }
        // These come first from the proxy that faces the client. They only decide which pages may
        // connect, and a page cannot set them.
        if let Some(host) = header_items(headers, HOST).next().filter(|host| !host.is_empty()) {
            host.clone_into(&mut caller.host);
        }
        caller.scheme =
            match header_items(headers, PROTO).next().map(str::to_ascii_lowercase).as_deref() {
                Some("https" | "wss") => Some("https"),
                Some("http" | "ws") => Some("http"),
                _ => None,
            };
        caller
    }
}

/// Parses one address of `X-Forwarded-For`, to which some proxies add the port.
fn address(text: &str) -> Option<IpAddr> {
    let with_port = || text.parse::<SocketAddr>().ok().map(|address| address.ip());
    text.parse().ok().or_else(with_port).map(|address| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, lines: &[&str]) -> String {
        let mut headers = HeaderMap::new();
        for line in lines {
            headers.append(FOR, line.parse().unwrap());
        }
        let trusted = ["127.0.0.1/32".parse().unwrap(), "10.0.0.0/24".parse().unwrap()];
        Caller::of(peer.parse().unwrap(), &headers, &trusted).address.to_string()
    }

    #[test]
    fn the_client_is_the_nearest_hop_that_is_not_a_trusted_proxy() {
        assert_eq!(client("192.0.2.1", &["192.0.2.9"]), "192.0.2.1");
        assert_eq!(client("127.0.0.1", &[]), "127.0.0.1");
        assert_eq!(client("::ffff:127.0.0.1", &["192.0.2.9:4711"]), "192.0.2.9");
        assert_eq!(client("127.0.0.1", &["192.0.2.8, 192.0.2.9", "10.0.0.2"]), "192.0.2.9");
        assert_eq!(client("127.0.0.1", &["10.0.0.3, 10.0.0.2"]), "10.0.0.3");
        assert_eq!(client("127.0.0.1", &["192.0.2.9, unknown, 10.0.0.2"]), "10.0.0.2");
        assert_eq!(client("127.0.0.1", &["[2001:db8::1]:443"]), "2001:db8::1");
    }
}
