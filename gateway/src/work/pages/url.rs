//! Turns what people type for a page into a URL. Chromium checks the rest of it.

use berth_shared::error::quote;
use berth_shared::{Error, Result, limits};

use crate::bounds::check_length;

const SCHEMES: &[&str] = &["http://", "https://", "file://", "data:", "about:blank"];

/// Passes a URL of an allowed scheme, and puts `http://` before `localhost` or `host:port`.
pub fn complete(typed: &str) -> Result<String> {
    let typed = typed.trim();
    check_length("URL", typed, limits::URL_BYTES)?;
    let starts_with = |scheme: &&str| {
        typed.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    if SCHEMES.iter().any(starts_with) {
        return Ok(typed.to_owned());
    }
    let authority = typed.split(['/', '?', '#']).next().unwrap_or_default();
    let is_address = match authority.rsplit_once(':') {
        Some((host, port)) => !host.is_empty() && port.parse::<u16>().is_ok(),
        None => authority == "localhost",
    };
    if is_address {
        return Ok(format!("http://{typed}"));
    }
    Err(Error::invalid(format!("{} is not a URL that a page can load", quote(typed)))
        .hint("write localhost:3000, or a whole http, https, file or data URL"))
}

#[cfg(test)]
mod tests {
    use super::complete;

    #[test]
    fn a_host_and_port_mean_http_and_other_schemes_are_refused() {
        for typed in ["localhost", "localhost:3000/a:b", "[::1]:80?x", "app.test:8080#top"] {
            assert_eq!(complete(typed).unwrap(), format!("http://{typed}"));
        }
        assert_eq!(complete(" HTTPS://app.test\n").unwrap(), "HTTPS://app.test");
        for typed in
            ["", "3000", ":3000", "index.html", "javascript:f()", "chrome://kill", "日本語日"]
        {
            assert!(complete(typed).is_err(), "{typed}");
        }
    }
}
