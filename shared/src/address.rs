//! URLs as people type them: a public address, an origin, or a host's login link.

use crate::error::quote;

/// A URL, split into its parts.
#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    /// In lower case, as is `authority`.
    pub scheme: String,
    pub authority: String,
    /// Empty, or with a leading slash and no trailing one.
    pub path: String,
    pub fragment: Option<String>,
}

impl Address {
    /// An error never repeats a fragment, a query or a password, since they may be secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (url, fragment) = match text.trim().split_once('#') {
            Some((url, fragment)) => (url, Some(fragment.to_owned())),
            None => (text.trim(), None),
        };
        if url.contains(['@', '?']) {
            return Err("the URL may hold no user name, password or query".to_owned());
        }
        let malformed = || format!("{} is not a URL such as https://box.example", quote(url));
        let uri: http::Uri = url.parse().ok().filter(|_| url.is_ascii()).ok_or_else(malformed)?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).ok_or_else(malformed)?;
        if authority.host().is_empty() {
            return Err(malformed());
        }
        if authority.as_str() != authority.host() && authority.port_u16().is_none() {
            return Err(format!("the port of {} is not a number up to 65535", quote(url)));
        }
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            authority: authority.as_str().to_ascii_lowercase(),
            path: uri.path().trim_end_matches('/').to_owned(),
            fragment,
        })
    }
}

/// Without the fragment.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority, self.path)
    }
}
