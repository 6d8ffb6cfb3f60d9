//! The list of hosts, with the last that each has said. It does no I/O.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use berth_client::Client;
use berth_shared::RELEASE;
use berth_shared::hosts::Host;
use berth_shared::ids::WorktreeId;
use berth_shared::methods::{HostFacts, HostState, HostSummary};
use berth_shared::time::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::dial::Route;
use super::digest::{Digest, Event};

/// The hosts by name. One from the file takes the place of a discovered one of the same name.
#[derive(Default)]
pub struct Table {
    /// Rises with each change that a client can see.
    pub version: u64,
    entries: BTreeMap<String, Entry>,
    file: Reading,
    dns: Reading,
}

/// What the file or the DNS has given.
#[derive(Default)]
pub struct Reading {
    /// If reading fails, `None`, and the hosts from before stay.
    pub hosts: Option<BTreeMap<String, Host>>,
    pub problem: Option<String>,
}

impl Reading {
    fn get(&self, name: &str) -> Option<&Host> {
        self.hosts.as_ref()?.get(name)
    }
}

/// Where a host is known from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    File,
    Dns,
}

/// A way to a host that has answered.
#[derive(Clone)]
pub struct Connection {
    pub route: Arc<Route>,
    pub client: Client,
    /// Cancelled when the host is removed, or gets another address or token.
    pub removed: CancellationToken,
}

/// What a host's watcher works with.
pub struct Assignment {
    pub name: String,
    pub host: Host,
    pub removed: CancellationToken,
    pub try_now: Arc<Notify>,
}

/// One host.
pub struct Entry {
    host: Host,
    summary: HostSummary,
    /// The table's version at the last change of `summary`.
    version: u64,
    /// It is this server, which is not listed.
    pub is_self: bool,
    /// It is listed under another name.
    is_alias: bool,
    /// The gateway that last answered, if that said so.
    id: Option<String>,
    /// Whether `digest` is from the present connection.
    pub is_current: bool,
    /// `None` until it has listed its terminals.
    pub digest: Option<Digest>,
    pub connection: Option<Connection>,
    /// How many attempts to connect have failed, and how many connections have ended.
    pub failures: u64,
    /// Cuts the watcher's pause between attempts short.
    pub try_now: Arc<Notify>,
    removed: CancellationToken,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.removed.cancel();
    }
}

impl Entry {
    fn new(name: &str, host: Host, origin: Origin, version: u64) -> Self {
        let summary = HostSummary {
            name: name.to_owned(),
            url: host.url.clone(),
            discovered: origin == Origin::Dns,
            state: HostState::Connecting,
            since: Timestamp::now(),
            problem: None,
            other_release: None,
            draining: false,
            terminals: None,
            asking: Vec::new(),
        };
        Self {
            host,
            summary,
            version,
            is_self: false,
            is_alias: false,
            is_current: false,
            id: None,
            digest: None,
            connection: None,
            failures: 0,
            try_now: Arc::default(),
            removed: CancellationToken::new(),
        }
    }

    pub fn problem(&self) -> Option<&str> {
        self.summary.problem.as_deref()
    }

    /// Sets the state, and with it what is wrong.
    pub fn set_state(&mut self, state: HostState, problem: Option<String>) {
        if self.summary.state != state {
            self.summary.since = Timestamp::now();
        }
        (self.summary.state, self.summary.problem) = (state, problem);
    }

    /// Takes in what came with a pong. A host of the first release says none of it.
    pub fn set_facts(&mut self, facts: Option<HostFacts>) {
        let release = facts.as_ref().map_or("earlier", |facts| &facts.release);
        self.summary.other_release = (release != RELEASE).then(|| release.to_owned());
        self.summary.draining = facts.as_ref().is_some_and(|facts| facts.draining);
        self.id = facts.map(|facts| facts.id);
        self.is_self = false;
    }

    /// Notes that there is no connection. What the host has said stays.
    pub fn disconnect(&mut self) {
        self.connection = None;
        self.is_current = false;
    }
}

impl Table {
    /// Takes in a reading of one source, and returns the hosts that need a watcher.
    pub fn set_source(&mut self, origin: Origin, reading: Reading) -> Vec<Assignment> {
        let before = (self.problem(), self.entries.len());
        let source = if origin == Origin::File { &mut self.file } else { &mut self.dns };
        *source = Reading { hosts: reading.hosts.or(source.hosts.take()), ..reading };

        let Self { entries, file, dns, .. } = self;
        entries.retain(|name, entry| match (file.get(name), entry.summary.discovered) {
            (Some(host), discovered) => !discovered && *host == entry.host,
            (None, false) => false,
            // A pod leaves the DNS while it is replaced, and its work must not seem to have gone.
            (None, true) => {
                dns.get(name).is_some() || entry.digest.as_ref().is_some_and(Digest::may_hold_work)
            }
        });
        let has_lost_some = entries.len() != before.1;
        let mut assignments = Vec::new();
        for (origin, source) in [(Origin::File, &*file), (Origin::Dns, &*dns)] {
            for (name, host) in source.hosts.iter().flatten() {
                entries.entry(name.clone()).or_insert_with(|| {
                    let entry = Entry::new(name, host.clone(), origin, self.version + 1);
                    assignments.push(Assignment {
                        name: name.clone(),
                        host: host.clone(),
                        removed: entry.removed.clone(),
                        try_now: entry.try_now.clone(),
                    });
                    entry
                });
            }
        }
        self.version +=
            u64::from(has_lost_some || !assignments.is_empty() || self.problem() != before.0);
        self.find_aliases();
        assignments
    }

    /// Whether a source has given anything, so that it is worth reading again unasked.
    pub fn has_file(&self) -> bool {
        self.file.problem.is_some() || self.file.hosts.as_ref().is_some_and(|it| !it.is_empty())
    }

    /// Drops a discovered host that the DNS no longer has. Says whether there was one.
    pub fn forget_vanished(&mut self, name: &str) -> bool {
        let has_vanished = self.file.get(name).or(self.dns.get(name)).is_none();
        let was_there = has_vanished && self.entries.remove(name).is_some();
        self.version += u64::from(was_there);
        self.find_aliases();
        was_there
    }

    /// Lets a watcher change its host's entry, unless another has taken its place.
    pub fn update(&mut self, watcher: &Assignment, change: impl FnOnce(&mut Entry)) {
        let entry = self.entries.get_mut(&watcher.name);
        let Some(entry) = entry.filter(|_| !watcher.removed.is_cancelled()) else { return };
        let before = (entry.summary.clone(), entry.is_self, entry.id.clone());
        change(entry);
        if let Some(digest) = &entry.digest {
            entry.summary.terminals = Some(digest.running());
            entry.summary.asking = digest.asking();
        }
        if (&before.0, before.1) != (&entry.summary, entry.is_self) {
            self.version += 1;
            entry.version = self.version;
        }
        if before.2 != entry.id {
            self.find_aliases();
        }
    }

    /// Of the names of one server only the first is listed, and one from the file before any other.
    fn find_aliases(&mut self) {
        let mut entries: Vec<_> = self.entries.values_mut().collect();
        entries.sort_by_key(|entry| entry.summary.discovered);
        let mut ids = HashSet::new();
        for entry in entries {
            let is_alias = entry.id.clone().is_some_and(|id| !ids.insert(id));
            if std::mem::replace(&mut entry.is_alias, is_alias) != is_alias {
                self.version += 1;
                entry.version = self.version;
            }
        }
    }

    fn all_listed(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| !entry.is_self && !entry.is_alias)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// The entry of a host that clients may use.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name).filter(|entry| !entry.is_self)
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.all_listed().map(|entry| entry.summary.name.clone()).collect();
        names.sort_by(|a, b| in_order(a).cmp(&in_order(b)));
        names
    }

    /// The hosts that have changed after this version, in the order of [`Self::names`].
    pub fn changed_since(&self, version: u64) -> Vec<HostSummary> {
        let changed = self.all_listed().filter(|entry| entry.version > version);
        let mut hosts: Vec<_> = changed.map(|entry| entry.summary.clone()).collect();
        hosts.sort_by(|a, b| in_order(&a.name).cmp(&in_order(&b.name)));
        hosts
    }

    pub fn problem(&self) -> Option<String> {
        self.file.problem.clone().or_else(|| self.dns.problem.clone())
    }

    /// Whether both sources have been read, and so no host is missing from the list.
    pub fn is_complete(&self) -> bool {
        self.file.hosts.is_some() && self.dns.hosts.is_some() && self.problem().is_none()
    }

    /// Whether every host has listed its terminals, has failed to, or has had so long for it.
    pub fn is_settled(&self, time: Duration) -> bool {
        let now = Timestamp::now();
        let is_new =
            |it: &HostSummary| it.state == HostState::Connecting && now.since(it.since) < time;
        !self.all_listed().any(|entry| is_new(&entry.summary))
    }

    /// Whether a host is known to have been removed, or to have no such worktree.
    pub fn has_lost(&self, name: &str, worktree: Option<&WorktreeId>) -> bool {
        let Some(entry) = self.entries.get(name) else {
            return self.is_complete();
        };
        let current = entry.digest.as_ref().filter(|_| entry.is_current);
        current.zip(worktree).is_some_and(|(digest, worktree)| digest.lacks(worktree))
    }

    /// What may be news on the hosts that are connected, each with its host's name.
    pub fn events(&self) -> impl Iterator<Item = (&str, &Event)> {
        self.all_listed().filter(|entry| entry.is_current).flat_map(|entry| {
            let events = entry.digest.iter().flat_map(Digest::events);
            events.map(|event| (entry.summary.name.as_str(), event))
        })
    }
}

/// Sorts `berth-2` before `berth-10`.
fn in_order(name: &str) -> (&str, usize, &str) {
    (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), name)
}
