//! Gives each preview an origin, and finds the preview that a request's `Host` means.
//!
//! What sets one origin apart is its slot: a port of the pool, or the label of a subdomain.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;

use axum::http::Uri;
use axum::http::uri::Authority;
use berth_shared::ids::PreviewId;

use crate::config::Config;

/// Where all previews on subdomains are served, unless `previews.listen` says otherwise.
const SHARED_PORT: u16 = 6779;

/// The rules for the origins of one server's previews.
pub struct Origins {
    scheme: String,
    /// Of the address at which people open Berth.
    host: String,
    pool: RangeInclusive<u16>,
    /// The ports of Berth's own origins, which no preview may have.
    own_ports: Vec<u16>,
    /// With its port, unless that is the scheme's.
    domain: Option<String>,
    /// Those on which Berth itself listens.
    addresses: Vec<IpAddr>,
    /// The one listener for all previews, if they do not each have their own.
    pub shared: Option<SocketAddr>,
}

impl Origins {
    /// `public_url` is where people open Berth, and `listening` is not empty.
    pub fn new(config: &Config, public_url: &str, listening: &[SocketAddr]) -> Self {
        let url: Uri = public_url.parse().unwrap_or_default();
        let scheme = url.scheme_str().unwrap_or("http").to_owned();
        let previews = &config.previews;
        let for_domain = previews.domain.as_ref().map(|_| (listening[0].ip(), SHARED_PORT).into());
        let shared = previews.listen.or(for_domain);
        // Behind a proxy, subdomains come in by the port that Berth itself does.
        let port = if scheme == "https" || url.port_u16() != Some(listening[0].port()) {
            url.port_u16()
        } else {
            shared.map(|address: SocketAddr| address.port())
        };
        let domain = previews.domain.as_ref().map(|domain| match port {
            Some(port) if !domain.contains(':') => format!("{domain}:{port}"),
            _ => domain.clone(),
        });
        let public_port = url.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
        let mut addresses: Vec<_> = listening.iter().map(SocketAddr::ip).collect();
        addresses.sort();
        addresses.dedup();
        Self {
            scheme,
            host: url.host().unwrap_or("localhost").to_owned(),
            pool: previews.ports.clone(),
            own_ports: listening.iter().map(SocketAddr::port).chain([public_port]).collect(),
            domain,
            addresses,
            shared,
        }
    }

    /// The slots that a new preview may have, best first. Ports are given out in turn from after
    /// `last`, so that one is reused as late as possible. A subdomain is never reused.
    pub fn candidates(&self, id: &PreviewId, port: u16, last: u16) -> Vec<String> {
        if self.domain.is_some() {
            return vec![format!("{port}-{}", id.as_str().trim_start_matches("v_"))];
        }
        let mut ports: Vec<_> = self.pool.clone().collect();
        ports.retain(|port| !self.own_ports.contains(port));
        ports.sort_by_key(|port| *port <= last);
        ports.iter().map(u16::to_string).collect()
    }

    /// Whether the present settings allow a slot that an earlier gateway gave out.
    pub fn allows(&self, slot: &str) -> bool {
        match (slot.parse(), &self.domain) {
            (Ok(port), None) => self.pool.contains(&port) && !self.own_ports.contains(&port),
            (port, domain) => port.is_err() && domain.is_some(),
        }
    }

    /// Says what is used up when no slot is left.
    pub fn describe_pool(&self) -> String {
        format!("previews.ports ({}-{})", self.pool.start(), self.pool.end())
    }

    /// The addresses that a preview listens on itself; none if there is a shared listener.
    pub fn addresses_of(&self, slot: &str) -> Vec<SocketAddr> {
        let port = slot.parse::<u16>().ok().filter(|_| self.shared.is_none());
        self.addresses.iter().filter_map(|ip| Some((*ip, port?).into())).collect()
    }

    /// As a browser writes it.
    pub fn origin(&self, slot: &str) -> String {
        match &self.domain {
            Some(domain) => format!("{}://{slot}.{domain}", self.scheme),
            None => format!("{}://{}:{slot}", self.scheme, self.host),
        }
    }

    /// The slot that a request to the shared listener is for.
    pub fn slot_at(&self, host: &str) -> Option<String> {
        let host: Authority = host.parse().ok()?;
        match self.domain {
            Some(_) => Some(host.host().split_once('.')?.0.to_ascii_lowercase()),
            None => Some(host.port()?.to_string()),
        }
    }

    /// Whether a browser reaches `host` over TLS, for a proxy that does not say.
    pub fn is_https(&self, host: &str) -> bool {
        let is_public = |host: Authority| self.domain.is_some() || host.host() == self.host;
        self.scheme == "https" && host.parse().is_ok_and(is_public)
    }
}

#[cfg(test)]
mod tests {
    use berth_shared::paths::RuntimeDir;

    use super::*;

    fn origins(public_url: &str, domain: Option<&str>) -> Origins {
        let mut config = Config::new("/s".into(), RuntimeDir("/r".into()));
        config.previews.domain = domain.map(str::to_owned);
        config.previews.ports = 6769..=6773;
        Origins::new(&config, public_url, &["127.0.0.1:6770".parse().unwrap()])
    }

    #[test]
    fn ports_are_given_in_turn_and_never_berths_own() {
        let origins = origins("https://box.example:6772/tools", None);
        assert_eq!(origins.candidates(&PreviewId::generate(), 80, 6771), ["6773", "6769", "6771"]);
        assert_eq!(origins.origin("6773"), "https://box.example:6773");
        let allowed = ["6769", "6772", "6774", "80-a"].map(|slot| origins.allows(slot));
        assert_eq!(allowed, [true, false, false, false]);
    }

    #[test]
    fn a_subdomain_takes_the_port_by_which_it_is_reached() {
        for (public_url, domain, expected) in [
            ("http://127.0.0.1:6770", "localhost", "http://a.localhost:6779"),
            ("https://box.example", "dev.example", "https://a.dev.example"),
            ("https://box.example:8443/x", "dev.example", "https://a.dev.example:8443"),
            ("https://box.example:8443", "dev.example:9", "https://a.dev.example:9"),
        ] {
            let origins = origins(public_url, Some(domain));
            assert_eq!(origins.origin("a"), expected);
            assert_eq!(origins.slot_at(expected.split_once("//").unwrap().1).unwrap(), "a");
            assert!(origins.allows("80-a") && !origins.allows("6769"));
        }
    }
}
