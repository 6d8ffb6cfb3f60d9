//! Every setting: its key, and how a value is checked and stored.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use berth_gateway::config::Config;
use berth_shared::document::Document;
use berth_shared::error::quote;
use berth_shared::hosts::{self, Discovery};
use berth_shared::limits;
use berth_shared::resources::Bytes;
use berth_shared::stats::ContainmentLevel;

use super::agents;
use super::value::{Read, Value};
use crate::tty::control_key::ControlKey;
use crate::tui::Predict;
use berth_shared::address::Address;

pub const STATE_DIR: &str = "stateDir";
pub const RUNTIME_DIR: &str = "runtimeDir";
pub const LISTEN: &str = "listen";
pub const PREFIX: &str = "client.prefix";
pub const PREDICT: &str = "client.predict";
pub const DISCOVER: &str = "hosts.discover";
pub const ENV: &str = "terminal.env";

/// Faster pings drop healthy peers; slower ones notice dead peers too late to matter.
const PING_INTERVALS: RangeInclusive<Duration> =
    Duration::from_millis(50)..=Duration::from_secs(3600);
/// Each sample is a process; with fewer, a fleet can outgrow the host unseen.
const SAMPLE_INTERVALS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(600);
/// Whoever closes a terminal waits this long at worst.
const GRACES: RangeInclusive<Duration> = Duration::ZERO..=Duration::from_secs(60);
const ANY_DURATION: RangeInclusive<Duration> = Duration::ZERO..=Duration::MAX;
/// More lines than this cannot fit in the largest history.
const MOST_HISTORY_LINES: usize = 10_000_000;
/// The gateway holds the record of every kept terminal in memory.
const MOST_KEPT: usize = 1_000_000;
const MOST_KEPT_BYTES: u64 = 1 << 40;
/// Of a hook or a fetch.
const JOB_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(86_400);
/// Each is a browser of its own.
const MOST_PAGES: usize = 64;
/// A watch pins about 1 KiB of the kernel's memory.
const MOST_WATCHES: usize = 1 << 20;

/// Wrong tokens are not throttled, so one that a person chooses has to be too long to guess.
const SHORTEST_TOKEN: usize = 32;

/// A key, and the function that checks its value and stores it in the configuration.
pub struct Setting {
    /// As in the file. The variable's name follows from it.
    pub key: &'static str,
    pub apply: fn(&mut Config, &Value) -> Read<()>,
}

macro_rules! setting {
    ($key:expr, $($field:ident).+ = |$value:ident| $read:expr) => {
        Setting {
            key: $key,
            apply: |config, $value| {
                config.$($field).+ = $read;
                Ok(())
            },
        }
    };
}

macro_rules! limit {
    ($key:expr, $group:ident.$limit:ident) => {
        setting!($key, $group.limits.$limit = |value| value.limit(|limits| &mut limits.$limit)?)
    };
}

pub const SETTINGS: &[Setting] = &[
    // The directories are resolved before the rest, the same way for a server and its clients.
    Setting { key: STATE_DIR, apply: |_, value| value.path().map(drop) },
    Setting { key: RUNTIME_DIR, apply: |_, value| value.path().map(drop) },
    setting!(LISTEN, listen = |value| listen(value.scalar("an address")?)?),
    setting!("basePath", base_path = |value| base_path(value.text()?)?),
    setting!("publicUrl", public_url = |value| public_url(value.text()?)?),
    setting!("allowOrigins", allow_origins = |value| each(value, origin)?),
    setting!("trustedProxies", trusted_proxies = |value| each(value, network)?),
    setting!("pingInterval", ping_interval = |value| value.duration(PING_INTERVALS)?),
    setting!("orca", orca = |value| value.switch()?),
    setting!("log.format", log.json = |value| value.choice(&["text", "json"])? == "json"),
    setting!("log.level", log.level = |value| level(value)?),
    Setting { key: PREFIX, apply: |_, value| control_key(value).map(drop) },
    Setting { key: PREDICT, apply: |_, value| predict(value).map(drop) },
    setting!("terminal.shell", terminal.shell = |value| program(value)?),
    setting!(ENV, terminal.env = |value| environment(value)?),
    setting!("terminal.passEnv", terminal.pass_env = |value| each(value, variable)?),
    setting!("terminal.tmpDir", terminal.tmp_dir = |value| value.path()?),
    setting!("terminal.grace", terminal.grace = |value| value.duration(GRACES)?),
    setting!(
        "terminal.historyLines",
        terminal.history_lines = |value| value.count(0..=MOST_HISTORY_LINES)?
    ),
    setting!(
        "terminal.historyBytes",
        terminal.history_bytes = |value| value.size(limits::HISTORY_BYTES as u64)? as usize
    ),
    setting!("pages.chromium", pages.chromium = |value| program(value)?),
    setting!("pages.args", pages.args = |value| each(value, flag)?),
    setting!("pages.max", pages.max = |value| value.count(1..=MOST_PAGES)?),
    setting!("previews.ports", previews.ports = |value| ports(value.scalar("a range of ports")?)?),
    setting!("previews.listen", previews.listen = |value| Some(shared_listener(value)?)),
    setting!("previews.domain", previews.domain = |value| domain(value.text()?)?),
    limit!("terminal.memoryMax", terminal.memory_max),
    limit!("terminal.swapMax", terminal.swap_max),
    limit!("terminal.cpuMax", terminal.cpu_max),
    limit!("terminal.pidsMax", terminal.pids_max),
    setting!("terminal.reserve", terminal.reserve = |value| Bytes(value.size(u64::MAX)?)),
    setting!("containment", fleet.containment = |value| containment(value)?),
    setting!("cgroupRoot", fleet.cgroup_root = |value| Some(value.path()?)),
    limit!("fleet.memoryMax", fleet.memory_max),
    limit!("fleet.swapMax", fleet.swap_max),
    limit!("fleet.cpuMax", fleet.cpu_max),
    limit!("fleet.pidsMax", fleet.pids_max),
    setting!("fleet.reserveFor", fleet.reserve_for = |value| value.duration(ANY_DURATION)?),
    setting!(
        "fleet.sampleInterval",
        fleet.sample_interval = |value| value.duration(SAMPLE_INTERVALS)?
    ),
    setting!("retention.count", retention.count = |value| value.count(0..=MOST_KEPT)?),
    setting!("retention.age", retention.age = |value| value.duration(ANY_DURATION)?),
    setting!("retention.bytes", retention.bytes = |value| value.size(MOST_KEPT_BYTES)?),
    setting!("worktrees.dir", worktrees.dir = |value| Some(value.path()?)),
    setting!(
        "worktrees.fetchTimeout",
        worktrees.fetch_timeout = |value| value.duration(JOB_TIMEOUTS)?
    ),
    setting!(
        "worktrees.hookTimeout",
        worktrees.hook_timeout = |value| value.duration(JOB_TIMEOUTS)?
    ),
    setting!(
        "worktrees.ports",
        worktrees.ports = |value| ports(value.scalar("a range of ports")?)?
    ),
    setting!("worktrees.watches", worktrees.watches = |value| value.count(0..=MOST_WATCHES)?),
    setting!("agents.reserve", agents.reserve = |value| Some(Bytes(value.size(u64::MAX)?))),
    setting!("agents.releaseAfter", agents.release_after = |value| agents::release_after(value)?),
    setting!(DISCOVER, hosts.discover = |value| Some(Discovery::parse(value.text()?)?)),
    setting!("hosts.tokenFile", hosts.token = |value| Some(shared_token(&value.path()?)?)),
    setting!("push.services", push.services = |value| each(value, origin)?),
    setting!("webhook.url", webhook.url = |value| agents::webhook_url(value.text()?)?),
    setting!("webhook.token", webhook.token = |value| agents::webhook_token(value.text()?)?),
    setting!("webhook.format", webhook.json = |value| value.choice(&["text", "json"])? == "json"),
    setting!("webhook.on", webhook.on = |value| agents::webhook_events(value)?),
    setting!("webhook.delay", webhook.delay = |value| value.duration(agents::WEBHOOK_DELAYS)?),
];

fn each<T>(value: &Value, read: fn(&str) -> Read<T>) -> Read<Vec<T>> {
    value.list()?.into_iter().map(read).collect()
}

/// Reads a key such as `ctrl-a`.
pub fn control_key(value: &Value) -> Read<ControlKey> {
    value.text()?.parse().map_err(str::to_owned)
}

/// Reads when the terminal client is to predict echo.
pub fn predict(value: &Value) -> Read<Predict> {
    Ok(match value.choice(&["auto", "always", "never"])? {
        "always" => Predict::Always,
        "never" => Predict::Never,
        _ => Predict::Auto,
    })
}

/// Reads the token that all discovered hosts share. No error shows it.
fn shared_token(file: &Path) -> Read<String> {
    let document = Document::read(file).map_err(|error| error.message)?;
    let text = document.ok_or_else(|| format!("{} does not exist", file.display()))?.text;
    hosts::check_token(&text).ok().filter(|token| token.len() >= SHORTEST_TOKEN).ok_or_else(|| {
        format!(
            "{} must hold one word of {SHORTEST_TOKEN} or more ASCII characters, as `openssl rand -hex 32` prints",
            file.display()
        )
    })
}

fn level<Level: std::str::FromStr<Err: ToString>>(value: &Value) -> Read<Level> {
    let name = value.choice(&["error", "warn", "info", "debug", "trace"])?;
    name.parse().map_err(|cause: Level::Err| cause.to_string())
}

fn containment(value: &Value) -> Read<Option<ContainmentLevel>> {
    Ok(match value.choice(&["auto", "systemd", "cgroup", "subreaper"])? {
        "systemd" => Some(ContainmentLevel::Systemd),
        "cgroup" => Some(ContainmentLevel::Cgroup),
        "subreaper" => Some(ContainmentLevel::Subreaper),
        _ => None,
    })
}

/// A bare port stays on loopback: listening more widely takes an address that says so.
fn listen(text: &str) -> Read<SocketAddr> {
    let local = text.strip_prefix("localhost:").unwrap_or(text).parse();
    let local = local.map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    local.or_else(|_| text.parse()).map_err(|_| {
        format!(
            "{} is not an IP address and port such as 127.0.0.1:6770 or [::1]:6770",
            quote(text)
        )
    })
}

/// A proxy has to know the port.
fn shared_listener(value: &Value) -> Read<SocketAddr> {
    let address = listen(value.scalar("an address")?)?;
    (address.port() > 0).then_some(address).ok_or_else(|| "the port may not be 0".to_owned())
}

/// A host name with or without a port. DNS and proxies write it with `*.` in front.
fn domain(text: &str) -> Read<Option<String>> {
    let domain = text.trim_start_matches("*.").to_ascii_lowercase();
    let (name, port) = domain.split_once(':').unwrap_or((&domain, "443"));
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let is_name = name.split('.').all(is_label) && name.parse::<IpAddr>().is_err();
    match is_name && port.parse::<std::num::NonZeroU16>().is_ok() {
        _ if text.is_empty() => Ok(None),
        true => Ok(Some(domain)),
        false => Err(format!("{} is not a domain such as preview.box.example", quote(text))),
    }
}

fn ports(text: &str) -> Read<RangeInclusive<u16>> {
    let ends =
        text.split_once('-').and_then(|(a, b)| a.trim().parse().ok().zip(b.trim().parse().ok()));
    let range = ends
        .map(|(first, last)| first..=last)
        .filter(|range| *range.start() > 0 && !range.is_empty());
    range.ok_or_else(|| format!("{} is not a range of ports such as 10000-29999", quote(text)))
}

/// Plain segments read the same in a URL, a page and a proxy's configuration.
fn base_path(text: &str) -> Read<String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
    let segments = text.split('/').filter(|segment| !segment.is_empty());
    let segments = segments.map(|segment| {
        let usable = segment.chars().all(plain) && !matches!(segment, "." | "..");
        usable.then(|| format!("/{segment}"))
    });
    segments.collect::<Option<_>>().ok_or_else(|| {
        format!("{} is not a path such as /tools/term: use letters, digits and -._~", quote(text))
    })
}

fn public_url(text: &str) -> Read<Option<String>> {
    if text.is_empty() {
        return Ok(None);
    }
    let address = Address::parse(text)?;
    if !matches!(address.scheme.as_str(), "http" | "https") || address.fragment.is_some() {
        return Err("the URL must start with http:// or https://, and hold no #".to_owned());
    }
    Ok(Some(address.to_string()))
}

fn origin(text: &str) -> Read<String> {
    if text.contains('*') {
        return Err(format!("{} is a pattern: name each origin in full", quote(text)));
    }
    let address = Address::parse(text)?;
    if !address.path.is_empty() || address.fragment.is_some() {
        let Address { scheme, authority, .. } = address;
        return Err(format!("an origin has no path: write {scheme}://{authority}"));
    }
    Ok(address.to_string())
}

fn network(text: &str) -> Read<ipnet::IpNet> {
    let one = |_| text.parse::<IpAddr>().map(|address| address.to_canonical().into());
    text.parse().or_else(one).map_err(|_| {
        format!(
            "{} is not an IP address or a network, such as 127.0.0.1 or 10.0.0.0/24",
            quote(text)
        )
    })
}

/// A bare name is left for the terminal to find on its PATH.
fn program(value: &Value) -> Read<Option<String>> {
    match value.text()? {
        "" => Ok(None),
        name if !name.contains('/') => Ok(Some(name.to_owned())),
        _ => Ok(Some(value.path()?.display().to_string())),
    }
}

fn flag(text: &str) -> Read<String> {
    match text.starts_with("--") && !text.contains('\0') {
        true => Ok(text.to_owned()),
        false => Err(format!("{} is not a flag such as --lang=de", quote(text))),
    }
}

fn variable(name: &str) -> Read<String> {
    if name.is_empty() || name.contains(['=', '\0']) || name.contains(char::is_whitespace) {
        return Err(format!("{} is not the name of a variable", quote(name)));
    }
    Ok(name.to_owned())
}

fn environment(value: &Value) -> Read<std::collections::BTreeMap<String, String>> {
    value.table()?.into_iter().map(|(name, text)| Ok((variable(name)?, text.to_owned()))).collect()
}
