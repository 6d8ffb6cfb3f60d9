//! Settings from the file, the environment and flags, each of which beats the one before.

mod agents;
mod profiles;
mod settings;
mod sources;
mod value;

use std::collections::BTreeMap;
use std::path::PathBuf;

use berth_gateway::config::Config;
use berth_shared::document::Document;
use berth_shared::paths::{self, RuntimeDir};
use berth_shared::{Code, Error, Result};

use self::settings::{DISCOVER, LISTEN, PREDICT, PREFIX, RUNTIME_DIR, SETTINGS, STATE_DIR};
pub use self::sources::Entry;
pub use self::value::expand_home;
use crate::global::Global;
use crate::tty::control_key::ControlKey;
use crate::tui::Predict;

const CONFIG_VAR: &str = "BERTH_CONFIG";

/// `$XDG_CONFIG_HOME`, else `~/.config`.
pub fn home() -> Option<PathBuf> {
    let chosen = paths::variable("XDG_CONFIG_HOME").map(PathBuf::from);
    chosen.or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// The configuration file, and whether it was asked for by name and so must exist.
pub fn file(global: &Global) -> Result<Option<(PathBuf, bool)>> {
    if let Some(named) = global.config.clone().or(paths::variable(CONFIG_VAR).map(PathBuf::from)) {
        let path = expand_home(&named).map_err(|why| Error::new(Code::InvalidConfig, why))?;
        return Ok(Some((paths::normalize(&path)?, true)));
    }
    Ok(home().map(|base| (base.join("berth/config.toml"), false)))
}

/// A server's settings. `flags` are those of `serve` itself.
pub fn load(global: &Global, flags: Vec<Entry>) -> Result<Config> {
    let mut entries = from_file(global)?;
    entries.extend(sources::from_environment(SETTINGS.iter().map(|setting| setting.key))?);
    entries.extend(directory_flags(global).chain(flags));

    let (state_dir, runtime_dir) = directories(&entries)?;
    let mut config = Config::new(state_dir, runtime_dir);
    if let Some(tmp_dir) = paths::variable("TMPDIR") {
        config.terminal.tmp_dir = paths::normalize(tmp_dir.as_ref())?;
    }
    for entry in &entries {
        if let Some(setting) = SETTINGS.iter().find(|setting| setting.key == entry.key) {
            (setting.apply)(&mut config, &entry.value).map_err(|why| entry.refuse(&why))?;
        }
    }
    if let Some(url) = &mut config.public_url {
        let path = url.splitn(4, '/').nth(3).unwrap_or_default();
        if !format!("/{path}").ends_with(&config.base_path) {
            url.push_str(&config.base_path);
        }
    }
    if config.hosts.discover.is_some() && config.hosts.token.is_none() {
        let message =
            format!("{DISCOVER} needs hosts.tokenFile, with the token that the hosts share");
        return Err(Error::new(Code::InvalidConfig, message));
    }
    config.hosts.file = crate::hosts::path(global).ok();
    let folder = file(global)?.map(|(path, _)| path.with_file_name("agents"));
    config.agents.profiles = profiles::load(folder.as_deref())?;
    Ok(config)
}

/// The variables that give another process the settings which this one has outside the file.
pub fn as_variables(global: &Global, flags: &[Entry]) -> Result<BTreeMap<String, String>> {
    let inherited = sources::from_environment(SETTINGS.iter().map(|setting| setting.key))?;
    let mut variables = BTreeMap::new();
    for entry in inherited.iter().chain(flags) {
        // The other process has another current directory.
        let text = match [".dir", "Dir", "File", "Root"].iter().any(|end| entry.key.ends_with(end))
        {
            true => entry.value.path().map(|path| path.display().to_string()),
            false => entry.value.text().map(str::to_owned),
        };
        let text = text.map_err(|why| entry.refuse(&why))?;
        variables.insert(sources::variable_name(entry.key), text);
    }
    if let Some((path, true)) = file(global)? {
        variables.insert(CONFIG_VAR.to_owned(), path.display().to_string());
    }
    Ok(variables)
}

/// Where a client finds the server that `serve` would start with the same settings.
pub fn runtime_dir(global: &Global) -> Result<RuntimeDir> {
    let mut given = sources::from_environment([STATE_DIR, RUNTIME_DIR])?;
    given.extend(directory_flags(global));
    // Inside a terminal the directory is always given, and the file may be on a stalled disk.
    let settled = given.iter().any(|entry| entry.key == RUNTIME_DIR) && global.config.is_none();
    let mut entries = if settled { Vec::new() } else { from_file(global)? };
    entries.extend(given);
    Ok(directories(&entries)?.1)
}

/// The state directory of the server that `serve` would start.
pub fn state_dir(global: &Global) -> Result<PathBuf> {
    let mut entries = from_file(global)?;
    entries.extend(sources::from_environment([STATE_DIR])?);
    entries.extend(directory_flags(global));
    Ok(directories(&entries)?.0)
}

/// The terminal client's prefix key.
pub fn prefix(global: &Global) -> Result<ControlKey> {
    given(global, PREFIX)?.map_or(Ok(ControlKey::DEFAULT_PREFIX), |entry| {
        settings::control_key(&entry.value).map_err(|why| entry.refuse(&why))
    })
}

/// When the terminal client predicts echo.
pub fn predict(global: &Global) -> Result<Predict> {
    given(global, PREDICT)?.map_or(Ok(Predict::default()), |entry| {
        settings::predict(&entry.value).map_err(|why| entry.refuse(&why))
    })
}

/// Whether the file or the environment says where the server is to listen.
pub fn chooses_address(global: &Global) -> Result<bool> {
    Ok(given(global, LISTEN)?.is_some())
}

/// One setting from the environment, or else from the file.
fn given(global: &Global, key: &'static str) -> Result<Option<Entry>> {
    match sources::from_environment([key])?.pop() {
        Some(entry) => Ok(Some(entry)),
        None => Ok(from_file(global)?.into_iter().rfind(|entry| entry.key == key)),
    }
}

fn from_file(global: &Global) -> Result<Vec<Entry>> {
    let Some((path, named)) = file(global)? else { return Ok(Vec::new()) };
    match Document::read(&path)? {
        Some(document) => sources::from_document(&document),
        None if named => Err(Error::new(
            Code::InvalidConfig,
            format!("the configuration file {} does not exist", path.display()),
        )
        .hint(format!("check --config and {CONFIG_VAR}"))),
        None => Ok(Vec::new()),
    }
}

fn directory_flags(global: &Global) -> impl Iterator<Item = Entry> {
    let state = Entry::flag("--state-dir", STATE_DIR, global.state_dir.clone());
    state.into_iter().chain(Entry::flag("--runtime-dir", RUNTIME_DIR, global.runtime_dir.clone()))
}

fn directories(entries: &[Entry]) -> Result<(PathBuf, RuntimeDir)> {
    let last = |key| {
        let entry = entries.iter().rfind(|entry| entry.key == key);
        entry.map(|entry| entry.value.path().map_err(|why| entry.refuse(&why))).transpose()
    };
    let state_dir = match last(STATE_DIR)? {
        Some(path) => path,
        None => paths::normalize(&paths::default_state_dir()?)?,
    };
    let runtime_dir = last(RUNTIME_DIR)?.map_or_else(|| RuntimeDir::find(&state_dir), RuntimeDir);
    Ok((state_dir, runtime_dir))
}
