//! Which of the server's and of the login shell's environment variables git gets.
//!
//! Those of the server say where git and its settings are, and how it reaches and logs in to a remote. Any other
//! stays out: `GIT_DIR` or `GIT_INDEX_FILE` would aim git at other files, and `GIT_ASKPASS` or
//! `DISPLAY` would let it prompt. Of the login shell's it gets all but such ones, since the user's
//! git hooks and credential helpers may need any.

use std::ffi::OsString;

/// Belong to one login session, so a service has to get its own. A `*` stands for any ending.
const SESSION: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "GNOME_KEYRING_CONTROL",
    "SSH_AUTH_SOCK",
    "KRB5CCNAME",
];

/// Settings that hold for any session.
const SETTINGS: &[&str] = &[
    "PATH",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
    "GIT_LFS_SKIP_SMUDGE",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    // Transports and certificates.
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_SSH_VARIANT",
    "GIT_HTTP_*",
    "GIT_PROXY_*",
    "GIT_SSL_*",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    // Credential helpers.
    "GH_CONFIG_DIR",
    "GH_HOST",
    "GLAB_CONFIG_DIR",
    "GITLAB_HOST",
    "GCM_*",
    "GNUPGHOME",
    "PASSWORD_STORE_DIR",
    "KRB5_CONFIG",
    "NETRC",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
];

/// What credential helpers log in with.
const SECRETS: &[&str] = &[
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

/// Kept from git even if the login shell sets them: they would aim it at other files, let it
/// prompt, change the words that Berth reads, or make a worker load code from a disk that can stall.
const BARRED: &[&str] = &[
    "GIT_*",
    "SSH_ASKPASS*",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "LANG*",
    "LC_*",
    "LD_*",
    "GCONV_PATH",
    "GLIBC_TUNABLES",
    "LOCPATH",
    "MALLOC_*",
    "RUST_*",
    "TMPDIR",
];

/// What a variable is to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It is only good for the login session that set it.
    Session,
    Setting,
    /// It must not be written to a file, a log or an error.
    Secret,
}

/// One of this process's variables that git gets.
pub struct Variable {
    pub name: String,
    pub value: OsString,
    pub kind: Kind,
}

/// The variables of this process that git gets.
pub fn variables() -> impl Iterator<Item = Variable> {
    std::env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        let kind = kind(&name, &value.to_string_lossy())?;
        Some(Variable { name, value, kind })
    })
}

/// Whether git gets a variable that the login shell exports.
pub fn is_passed_from_login(name: &str) -> bool {
    kind(name, "").is_some() || !BARRED.iter().any(|pattern| fits(name, pattern))
}

fn fits(name: &str, pattern: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    }
}

fn kind(name: &str, value: &str) -> Option<Kind> {
    let fits = |pattern: &&str| fits(name, pattern);
    let is_proxy_login = name.to_ascii_lowercase().ends_with("_proxy") && value.contains('@');
    if SECRETS.iter().any(fits) {
        Some(Kind::Secret)
    } else if SETTINGS.iter().any(fits) {
        let is_secret = is_proxy_login || name.ends_with("_SECRET");
        Some(if is_secret { Kind::Secret } else { Kind::Setting })
    } else {
        SESSION.iter().any(fits).then_some(Kind::Session)
    }
}

/// Takes logins in URLs, and the values of secret variables, out of what git has printed.
pub fn redact(text: &str) -> String {
    /// A shorter value is no real secret, and could be part of any word.
    const SHORTEST_SECRET: usize = 8;
    let mut text = text.split_inclusive(char::is_whitespace).map(without_login).collect::<String>();
    for Variable { value, kind, .. } in variables() {
        if kind == Kind::Secret && value.len() >= SHORTEST_SECRET {
            text = text.replace(&*value.to_string_lossy(), "***");
        }
    }
    text
}

/// A word without the login of the URL in it. A user name goes too, since it may be a token.
pub fn without_login(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    match authority.rfind('@') {
        Some(at) => format!("{scheme}://{}", &rest[at + 1..]),
        None => word.to_owned(),
    }
}
