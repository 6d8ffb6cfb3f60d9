//! Checks a subscription's addresses. They come from a client, and the server sends requests to one.

use axum::http::Uri;
use berth_shared::error::quote;
use berth_shared::{Error, Result};

/// Twice the longest that any push service is known to give.
const ADDRESS_BYTES: usize = 2048;
/// The services of Chrome and its relatives, Safari, Firefox and Edge. A leading dot stands for any
/// subdomain.
const KNOWN_SERVICES: [&str; 5] = [
    "fcm.googleapis.com",
    "jmt17.google.com",
    ".push.apple.com",
    ".push.services.mozilla.com",
    ".notify.windows.com",
];

/// An `http` or `https` address, taken apart.
pub struct Address {
    /// The scheme, the host and any port.
    pub origin: String,
    pub host: String,
}

impl Address {
    /// Refuses a login or a fragment in the address. `what` names it in the error.
    pub fn parse(what: &str, text: &str) -> Result<Self> {
        let read = || {
            let uri: Uri = text.parse().ok()?;
            let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
            let authority = uri.authority()?.as_str().to_ascii_lowercase();
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.:[]".contains(c);
            let host = uri.host()?.to_ascii_lowercase();
            (text.len() <= ADDRESS_BYTES && !text.contains('#') && authority.chars().all(is_plain))
                .then(|| Self { origin: format!("{scheme}://{authority}"), host })
        };
        read()
            .ok_or_else(|| Error::invalid(format!("{what} is not a web address: {}", quote(text))))
    }

    /// An endpoint at one of the browsers' push services, or at one of the origins in `more`. Any
    /// other could make the server send requests into its own network.
    pub fn of_endpoint(text: &str, more: &[String]) -> Result<Self> {
        let address = Self::parse("endpoint", text)?;
        let Self { origin, host } = &address;
        let is_of = |service: &&str| {
            host == service || (service.starts_with('.') && host.ends_with(service))
        };
        if more.contains(origin)
            || (*origin == format!("https://{host}") && KNOWN_SERVICES.iter().any(is_of))
        {
            return Ok(address);
        }
        Err(Error::invalid(format!("{origin} is not a known push service"))
            .hint("to allow it, add it to the server's setting push.services"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_push_services_are_endpoints() {
        let more = ["http://127.0.0.1:9000".to_owned()];
        let is_taken = |text: &str| Address::of_endpoint(text, &more).is_ok();
        let taken = [
            "https://fcm.googleapis.com/fcm/send/a:b",
            "https://web.push.apple.com/Q",
            "https://Updates.push.services.mozilla.com/wpush/v2/x",
            "https://wns2-par02p.notify.windows.com/w/?token=a%2b",
            "http://127.0.0.1:9000/x",
        ];
        let long = format!("https://fcm.googleapis.com/{}", "a".repeat(ADDRESS_BYTES));
        let refused = [
            "",
            "/path",
            "http://fcm.googleapis.com/x",
            "https://fcm.googleapis.com:8443/x",
            "https://fcm.googleapis.com.example.test/x",
            "https://notfcm.googleapis.com/x",
            "https://notpush.apple.com/x",
            "https://fcm.googleapis.com@example.test/x",
            "https://example.test@fcm.googleapis.com/x",
            "https://example.test#.push.apple.com",
            "https://example.test/.push.apple.com",
            "https://fcm.googleapis.com/x\r\nHost: a",
            "http://127.0.0.1:9001/x",
            "https://127.0.0.1:9000/x",
            "file:///etc/passwd",
            &long,
        ];
        assert_eq!(taken.iter().find(|text| !is_taken(text)), None);
        assert_eq!(refused.iter().find(|text| is_taken(text)), None);
    }
}
