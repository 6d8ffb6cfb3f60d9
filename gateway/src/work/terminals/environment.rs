//! The environment of a terminal's program: that of a fresh login, and nothing else of the
//! server's.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::paths::{RUNTIME_DIR_VAR, STATE_DIR_VAR};

use super::login::Login;
use crate::config::Config;
use crate::sys;
use crate::work::workers::disk::DiskPool;

/// What a login sets, as opposed to what a session has gathered since.
const FROM_LOGIN: &[&str] = &[
    "HOME",
    "PATH",
    "SHELL",
    "TZ",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The variables that every terminal starts with.
pub struct Environment {
    base: BTreeMap<String, String>,
    pub login: Arc<Login>,
    /// The server's settings, which outrank what the login shell exports.
    configured: BTreeMap<String, String>,
    /// Says where the terminal is, and is overridden by nothing.
    place: [(String, String); 2],
    /// Whether the server takes Orca's clients, whose CLI has to know the terminal that it runs in.
    has_orca: bool,
}

/// Whether a terminal runs a command of the user's. A login shell reads its own files.
pub fn needs_login(record: &TerminalRecord) -> bool {
    !record.spec.command.is_empty() && !record.is_page()
}

fn own(name: &str) -> Option<(String, String)> {
    Some((name.to_owned(), std::env::var(name).ok().filter(|value| !value.is_empty())?))
}

impl Environment {
    pub fn new(config: &Config, disk: Arc<DiskPool>) -> Self {
        let account = sys::account();
        let is_utf8 =
            |locale: &String| locale.to_ascii_lowercase().replace('-', "").contains("utf8");
        let locale =
            ["LC_ALL", "LANG"].into_iter().filter_map(own).map(|(_, locale)| locale).find(is_utf8);
        let defaults = [
            ("HOME", account.home.or(Some("/".to_owned()))),
            ("USER", account.name.clone()),
            ("LOGNAME", account.name),
            ("SHELL", account.shell),
            ("PATH", Some(DEFAULT_PATH.to_owned())),
            ("LANG", locale.or(Some("C.UTF-8".to_owned()))),
            ("TERM", Some("xterm-256color".to_owned())),
            ("COLORTERM", Some("truecolor".to_owned())),
        ];
        let mut base: BTreeMap<_, _> = defaults
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        let passed = config.terminal.pass_env.iter().map(String::as_str);
        base.extend(FROM_LOGIN.iter().copied().chain(passed).filter_map(own));
        // The account of a system service has no shell to speak of.
        let refuses = |shell: &String| shell.ends_with("/nologin") || shell.ends_with("/false");
        if base.get("SHELL").is_none_or(refuses) {
            base.insert("SHELL".to_owned(), "/bin/sh".to_owned());
        }
        base.extend(config.terminal.shell.clone().map(|shell| ("SHELL".to_owned(), shell)));
        // `berth` inside a terminal means the server of that terminal.
        base.remove("BERTH_HOST");
        let ssh_agent = config.runtime_dir.ssh_agent().to_string_lossy().into_owned();
        base.insert("SSH_AUTH_SOCK".to_owned(), ssh_agent);
        let browser = config.runtime_dir.browser().to_string_lossy().into_owned();
        base.entry("BROWSER".to_owned()).or_insert(browser);
        if config.orca {
            let folder = config.runtime_dir.orca().to_string_lossy().into_owned();
            base.insert("ORCA_USER_DATA_PATH".to_owned(), folder);
        }
        base.extend(config.terminal.env.clone());
        let place = [(STATE_DIR_VAR, &config.state_dir), (RUNTIME_DIR_VAR, &config.runtime_dir.0)]
            .map(|(name, path)| (name.to_owned(), path.to_string_lossy().into_owned()));
        let login = Login::new(base.clone(), config.runtime_dir.clone(), disk);
        Self { base, login, configured: config.terminal.env.clone(), place, has_orca: config.orca }
    }

    /// Puts the home directory in the place of a leading `~`.
    pub fn expand(&self, path: &str) -> String {
        let home = self.base.get("HOME").map_or("/", String::as_str);
        match path == "~" || path.starts_with("~/") {
            true => path.replacen('~', home, 1),
            false => path.to_owned(),
        }
    }

    /// What a command has that a login shell starts.
    pub fn with_login(&self) -> BTreeMap<String, String> {
        let mut all = self.base.clone();
        all.extend(self.login.variables());
        all.remove("BERTH_HOST");
        all.extend(self.configured.clone());
        all
    }

    /// All the variables of one terminal. Its own override the base, but not Berth's ids.
    pub fn of(&self, record: &TerminalRecord) -> BTreeMap<String, String> {
        let mut all = if needs_login(record) { self.with_login() } else { self.base.clone() };
        all.insert("PWD".to_owned(), record.spec.cwd.clone());
        all.extend(record.spec.env.clone());
        all.extend(self.place.clone());
        all.insert("BERTH_TERMINAL_ID".to_owned(), record.id.to_string());
        all.extend(
            self.has_orca.then(|| ("ORCA_TERMINAL_HANDLE".to_owned(), record.id.to_string())),
        );
        all.extend(
            record.spec.worktree.iter().map(|id| ("BERTH_WORKTREE_ID".to_owned(), id.to_string())),
        );
        all
    }
}
