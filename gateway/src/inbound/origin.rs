//! Decides which pages may connect.

use axum::http::Uri;
use axum::http::uri::Authority;
use berth_shared::error::quote;
use berth_shared::{Code, Error, Result};

use super::forwarded::Caller;
use crate::config::Config;

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: u16,
}

impl Origin {
    fn parse(url: &str) -> Option<Self> {
        let url: Uri = url.parse().ok()?;
        let scheme = url.scheme_str()?.to_ascii_lowercase();
        let port = url.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
        Some(Self { scheme, host: url.host()?.to_ascii_lowercase(), port })
    }

    /// Whether this origin is the one that the request was sent to. Unless a trusted proxy names
    /// the scheme, a `Host` without a port takes the origin's default.
    fn is_at(&self, Caller { host, scheme, .. }: &Caller) -> bool {
        matches!(self.scheme.as_str(), "http" | "https")
            && scheme.is_none_or(|scheme| scheme == self.scheme)
            && host.parse::<Authority>().is_ok()
            && Self::parse(&format!("{}://{host}", self.scheme)).as_ref() == Some(self)
    }
}

/// Whether `origin` is the one that the request was sent to.
pub fn is_own(origin: &str, caller: &Caller) -> bool {
    Origin::parse(origin).is_some_and(|origin| origin.is_at(caller))
}

/// Fails with `origin_refused` unless `origin` is the request's own host, the public URL or an
/// allowed origin.
pub fn check(origin: &str, caller: &Caller, config: &Config) -> Result<()> {
    let parsed = Origin::parse(origin);
    let mut allowed = config.allow_origins.iter().chain(&config.public_url);
    if is_own(origin, caller)
        || allowed
            .any(|other| other == origin || (parsed.is_some() && Origin::parse(other) == parsed))
    {
        return Ok(());
    }
    let (origin, host) = (quote(origin), quote(&caller.host));
    let over = caller.scheme.map(|scheme| format!(" over {scheme}")).unwrap_or_default();
    let message = format!(
        "Origin {origin} does not match Host {host}{over}; to allow it, serve with --allow-origin \
         {origin} (allowOrigins in the configuration file) or set --public-url"
    );
    Err(Error::new(Code::OriginRefused, message))
}
