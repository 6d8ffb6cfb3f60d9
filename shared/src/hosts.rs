//! Named servers and their tokens, in a private file beside the configuration.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use crate::error::quote;
use crate::{Error, Result, limits};
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeString, DeValue};
use toml_edit::{DocumentMut, Item, RawString};

use crate::address::Address;
use crate::document::Document;

/// The name of this machine's server, which no other can take.
pub const LOCAL: &str = "local";
/// In place of a host's name: whichever host has the most room.
pub const AUTO: &str = "auto";
const NAME_BYTES: usize = 64;

/// Another server, and the token for it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// The address of its page: `http` or `https`, with any base path.
    pub url: String,
    pub token: String,
}

impl Host {
    /// Checks what a user has given, and brings the address into its one form.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let url = check_url(url).map_err(Error::invalid)?.to_string();
        Ok(Self { url, token: check_token(token).map_err(Error::invalid)? })
    }
}

/// Leaves the token out.
impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url)
    }
}

/// The pods of a StatefulSet, as its headless service names them: `http://berth-*.berth:6770`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discovery {
    scheme: String,
    /// What a pod's name has before its number.
    prefix: String,
    /// The service's own name, which has the addresses of all its pods.
    pub service: String,
    /// The port, with its colon, and the base path. Either may be absent.
    rest: String,
}

impl Discovery {
    /// Reads an address whose first label ends in `*`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = || format!("{} is not like http://berth-*.berth:6770", quote(text));
        let Address { scheme, authority, path, .. } = check_url(text)?;
        let (prefix, after) = authority.split_once("*.").ok_or_else(malformed)?;
        let (service, port) = after.split_at(after.find(':').unwrap_or(after.len()));
        if prefix.contains('.') || service.is_empty() || service.contains('*') {
            return Err(malformed());
        }
        check_name(&format!("{prefix}{}", limits::HOSTS))?;
        Ok(Self {
            scheme,
            prefix: prefix.into(),
            service: service.into(),
            rest: [port, &path].concat(),
        })
    }

    /// The name of a pod, and so of its host.
    pub fn name(&self, ordinal: usize) -> String {
        format!("{}{ordinal}", self.prefix)
    }

    /// Whether a name is that of one of the pods.
    pub fn has_name(&self, name: &str) -> bool {
        name.strip_prefix(&self.prefix).is_some_and(|ordinal| ordinal.parse::<usize>().is_ok())
    }

    /// A pod's name in the DNS.
    pub fn domain(&self, ordinal: usize) -> String {
        format!("{}.{}", self.name(ordinal), self.service)
    }

    /// The address of a pod's server.
    pub fn url(&self, ordinal: usize) -> String {
        format!("{}://{}{}", self.scheme, self.domain(ordinal), self.rest)
    }
}

/// The user's other servers, by name.
pub struct Hosts(pub BTreeMap<String, Host>);

impl Hosts {
    /// Reads the file of hosts. A missing file is an empty list.
    pub fn load(path: &Path) -> Result<Self> {
        Document::read(path)?.as_ref().map_or(Ok(Self(BTreeMap::new())), Self::read)
    }

    fn read(document: &Document) -> Result<Self> {
        let table = document.table()?;
        if let Some(name) = table.keys().nth(limits::HOSTS) {
            let why = format!("there are more than {} hosts", limits::HOSTS);
            return Err(document.error(name.span(), why));
        }
        let hosts = table.iter().map(|(name, fields)| read_host(document, name, fields.get_ref()));
        hosts.collect::<Result<_>>().map(Self)
    }

    /// Changes the file in one step, under a lock, so that commands run at once lose nothing.
    pub fn update<T>(path: &Path, change: impl FnOnce(&mut HostsFile) -> T) -> Result<T> {
        let failed = |cause| Error::storage(format_args!("write {}", path.display()), &cause);
        let folder = path.parent().unwrap_or(Path::new("/"));
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        let lock = File::open(folder).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let document = Document::read(path)?;
        // A file with a mistake is reported with its line, and left as it is.
        document.as_ref().map(Self::read).transpose()?;
        let text = document.map(|document| document.text).unwrap_or_default();
        let mut file = HostsFile(text.parse().map_err(Error::internal)?);
        let outcome = change(&mut file);
        replace(path, &file.0.to_string()).and_then(|()| lock.sync_all()).map_err(failed)?;
        Ok(outcome)
    }
}

/// The file as its user laid it out, with its comments.
pub struct HostsFile(DocumentMut);

impl HostsFile {
    /// Adds a host or replaces its fields, and says whether it was there before.
    pub fn set(&mut self, name: &str, host: Host) -> bool {
        let replaced = self.0.contains_key(name);
        let fields = self.0.entry(name).or_insert_with(toml_edit::table);
        for (key, text) in [("url", host.url), ("token", host.token)] {
            let mut value = toml_edit::Value::from(text);
            if let Some(old) = fields.get(key).and_then(Item::as_value) {
                *value.decor_mut() = old.decor().clone();
            }
            fields[key] = Item::Value(value);
        }
        replaced
    }

    /// Removes a host with the comments inside its table, and says whether it was there. Those
    /// above the table may be about the whole file, so they stay.
    pub fn remove(&mut self, name: &str) -> bool {
        let Some(removed) = self.0.remove(name) else { return false };
        let Some(removed) = removed.as_table() else { return true };
        let text =
            |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or("").to_owned();
        let above = text(removed.decor().prefix());
        if !above.contains('#') {
            return true;
        }
        let mut tables = self.0.iter_mut().filter_map(|(_, item)| item.as_table_mut());
        let next = tables.find(|table| table.position() > removed.position());
        drop(tables);
        if let Some(next) = next {
            let prefix = above + &text(next.decor().prefix());
            next.decor_mut().set_prefix(prefix);
        } else {
            let trailing = above + &text(Some(self.0.trailing()));
            self.0.set_trailing(trailing);
        }
        true
    }
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    // A link, as from a folder of dotfiles, stays a link.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = path.with_added_extension("new");
    // A leftover would keep its old mode.
    let _ = std::fs::remove_file(&draft);
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    std::fs::rename(draft, path)
}

fn read_host(
    document: &Document,
    name: &Spanned<DeString>,
    fields: &DeValue,
) -> Result<(String, Host)> {
    const KEYS: [&str; 2] = ["url", "token"];
    let refuse = |why: String| document.error(name.span(), why);
    let name = check_name(name.get_ref()).map_err(refuse)?;
    let fields = fields.as_table();
    let fields = fields.ok_or_else(|| refuse(format!("{name} must be under a host's [name]")))?;
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.get_ref().as_ref())) {
        return Err(document.unknown_key(key.span(), key.get_ref(), &KEYS));
    }
    let field = |key: &str, check: fn(&str) -> Result<String, String>| {
        let value = fields.get(key).ok_or_else(|| refuse(format!("{name} has no {key}")))?;
        let text = value.get_ref().as_str().ok_or_else(|| "expected text in quotes".to_owned());
        text.and_then(check).map_err(|why| document.error(value.span(), format!("{key}: {why}")))
    };
    let url = field("url", |text| check_url(text).map(|address| address.to_string()))?;
    let token = field("token", check_token)?;
    Ok((name, Host { url, token }))
}

/// Passes a name that a host may have, or says what is wrong with it.
pub fn check_name(name: &str) -> Result<String, String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name == LOCAL {
        return Err(format!("the name {LOCAL} stands for this machine's own server"));
    }
    if name.len() > NAME_BYTES
        || !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(plain)
    {
        return Err(format!(
            "a host's name has up to {NAME_BYTES} letters, digits and -_., and starts with a letter or digit"
        ));
    }
    Ok(name.to_owned())
}

/// Takes the address of the page or of the socket, and gives that of the page.
pub fn check_url(text: &str) -> Result<Address, String> {
    let mut address = Address::parse(text)?;
    match address.scheme.as_str() {
        "http" | "https" => {}
        "ws" | "wss" => {
            address.scheme = address.scheme.replace("ws", "http");
            address.path = address.path.strip_suffix("/ws").unwrap_or(&address.path).to_owned();
        }
        _ => return Err("the URL must start with http://, https://, ws:// or wss://".to_owned()),
    }
    Ok(address)
}

/// Trims blanks and a byte order mark off a token, which must be one word of ASCII.
pub fn check_token(text: &str) -> Result<String, String> {
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("a token is one word, as `berth token create` prints it".to_owned());
    }
    Ok(token.to_owned())
}
