//! The URL of a repository to clone.

use crate::git_env::without_login;
use crate::{Error, Result, limits};

/// The transports that a clone may use, as `GIT_ALLOW_PROTOCOL` lists them. None runs a command
/// that the URL names, as `ext::` does.
pub const PROTOCOLS: &str = "file:git:http:https:ssh";

/// A URL that git can only read as the address of a repository. It is displayed without its login.
#[derive(Clone, PartialEq, Eq)]
pub struct GitUrl(String);

impl GitUrl {
    /// Whether a text is meant as a URL and not as a path. As for git, that is when a colon comes
    /// before any slash.
    pub fn is_meant(text: &str) -> bool {
        !text.starts_with(['.', '~']) && text.split('/').next().is_some_and(|it| it.contains(':'))
    }

    /// Checks a user's text. No error quotes it, since it may hold a password in any place.
    pub fn parse(text: &str) -> Result<Self> {
        match fault(text) {
            None => Ok(Self(text.to_owned())),
            Some(fault) => Err(Error::invalid(format!("the URL {fault}"))
                .hint("write it like https://HOST/PATH, USER@HOST:PATH or file:///PATH")),
        }
    }

    /// The whole URL, with any password: for git alone.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether it holds a password or a token.
    pub fn has_secret(&self) -> bool {
        self.0.starts_with("http") && without_login(&self.0) != self.0
    }

    /// The folder that `git clone` would make, unless the URL ends in nothing usable.
    pub fn folder_name(&self) -> Option<String> {
        let address = self.address();
        let name = address.rsplit(['/', ':']).next()?;
        (!matches!(name, "" | "." | "..")).then(|| name.to_owned())
    }

    /// The same for all spellings of one URL: without a login, a final slash or `.git`.
    pub fn address(&self) -> String {
        let plain = without_login(&self.0);
        let plain = plain.trim_end_matches('/');
        plain.strip_suffix(".git").unwrap_or(plain).trim_end_matches('/').to_owned()
    }
}

impl std::fmt::Display for GitUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&without_login(&self.0))
    }
}

/// What is wrong with a URL, in words that complete "the URL ...".
fn fault(text: &str) -> Option<&'static str> {
    if text.len() > limits::PATH_BYTES || text.contains(char::is_control) {
        return Some("is too long, or holds a control character");
    }
    let Some((scheme, rest)) = text.split_once("://") else { return fault_of_scp(text) };
    if !PROTOCOLS.split(':').any(|allowed| allowed == scheme) {
        return Some("must start with https://, http://, ssh://, git:// or file://");
    }
    if scheme == "file" {
        return (!rest.starts_with('/')).then_some("must have an absolute path after file://");
    }
    let authority = rest.split('/').next().unwrap_or(rest);
    let (login, host) = authority.split_once('@').unwrap_or(("", authority));
    let port = host.rsplit(']').next().and_then(|end| end.split_once(':')).map(|(_, port)| port);
    // Git would take part of such a password for the host, and print it.
    let is_garbled = host.contains('@')
        || port.is_some_and(|port| port.parse::<u16>().is_err())
        || rest.contains(['?', '#', ' ']);
    if is_garbled {
        Some("has a bad port, or one of @ / ? # and space that is not percent-encoded")
    } else if host.is_empty() || host.starts_with('-') || login.starts_with('-') {
        Some("has no valid host")
    } else if login.contains(':') && !scheme.starts_with("http") {
        Some("has a password, which only https:// and http:// can use")
    } else {
        None
    }
}

/// As [`fault`], for `user@host:path`.
fn fault_of_scp(text: &str) -> Option<&'static str> {
    let parts = text.split_once("]:").or_else(|| text.split_once(':'));
    let Some((host, path)) = parts.filter(|_| GitUrl::is_meant(text)) else {
        return Some("names no host");
    };
    let is_plain = |c: char| c.is_alphanumeric() || "@.-_+[:".contains(c);
    if path.starts_with(':') || text.split('[').next().is_some_and(|start| start.contains("::")) {
        Some("names a remote helper, which Berth does not run")
    } else if path.split('/').next().is_some_and(|start| start.contains('@')) {
        Some("has a password, which only https:// and http:// can use")
    } else if host.is_empty()
        || !host.chars().all(is_plain)
        || host.split(['@', '[']).any(|part| part.starts_with('-'))
    {
        Some("has no valid host")
    } else {
        (path.is_empty() || path.starts_with('-')).then_some("has no valid path")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_names_its_folder_and_is_shown_without_its_login() {
        for (text, shown) in [
            ("https://me:s3cret@host:8443/org/app.git/", "https://host:8443/org/app.git/"),
            ("https://s3cret@host/app", "https://host/app"),
            ("ssh://git@[::1]:22/~me/app.git", "ssh://[::1]:22/~me/app.git"),
            ("git@host:org/app.git", "git@host:org/app.git"),
            ("git@[::1]:app", "git@[::1]:app"),
            ("host:app", "host:app"),
            ("file:///my repos/app/.git", "file:///my repos/app/.git"),
        ] {
            let url = GitUrl::parse(text).unwrap();
            assert_eq!(url.to_string(), shown);
            assert_eq!(url.folder_name().as_deref(), Some("app"), "{text}");
        }
    }
}
