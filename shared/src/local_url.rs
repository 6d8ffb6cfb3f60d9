//! Addresses at `localhost`, which mean the server's host when a program in a terminal prints them.

use std::net::IpAddr;
use std::num::NonZeroU16;

use tokio_tungstenite::tungstenite::http::Uri;

/// A plain HTTP address on the host that reads it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalUrl {
    /// The host and the port, as they were written.
    pub authority: String,
    pub port: NonZeroU16,
    /// With its query. It begins with a slash.
    pub path: String,
}

/// Whether a URL's host names the machine on which it is read.
pub fn is_local_host(host: &str) -> bool {
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || ip.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

impl LocalUrl {
    /// `None` for any other address. The scheme may be missing, as in a phone's address bar.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let has_scheme = text.split(['/', '?']).next().is_some_and(|start| start.ends_with(':'));
        let uri = if has_scheme { text.parse() } else { format!("http://{text}").parse() };
        let uri: Uri = uri.ok()?;
        let authority = uri.authority().filter(|it| !it.as_str().contains('@'))?;
        if uri.scheme_str() != Some("http") || !is_local_host(authority.host()) {
            return None;
        }
        let port = if authority == authority.host() { 80 } else { authority.port_u16()? };
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let path = format!("{}{query}", uri.path());
        Some(Self { authority: authority.to_string(), port: NonZeroU16::new(port)?, path })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_http_on_this_host_is_local() {
        for (text, expected) in [
            (" http://localhost:1455/cb?code=a#b\n", Some((1455, "/cb?code=a"))),
            ("localhost:3000?next=http://a.example/", Some((3000, "/?next=http://a.example/"))),
            ("HTTP://127.0.0.1", Some((80, "/"))),
            ("http://[::1]:8080/a", Some((8080, "/a"))),
            ("0.0.0.0:8000", Some((8000, "/"))),
            ("https://localhost:8443/", None),
            ("http://localhost:0/", None),
            ("http://localhost:70000/", None),
            ("http://localhost.example:80/", None),
            ("http://localhost:80@a.example/", None),
            ("http://localhost:80/a b", None),
            ("", None),
        ] {
            let found = LocalUrl::parse(text);
            let found = found.as_ref().map(|url| (url.port.get(), url.path.as_str()));
            assert_eq!(found, expected, "{text:?}");
        }
    }
}
