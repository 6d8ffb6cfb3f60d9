//! What the client knows of every host without being connected to it, and who needs the user there.

use std::collections::{HashMap, HashSet};

use berth_shared::ids::TerminalId;
use berth_shared::methods::{self, HostState, HostSummary};
use berth_shared::terminal::Terminal;

use super::outline::Outline;

/// One of the servers that the client can show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HostKey {
    /// The server that the client has logged in to.
    Home,
    /// A host that the home server relays to, by its name there.
    Relayed(String),
}

/// A terminal that needs the user, on any host.
pub struct Asking<'a> {
    pub host: HostKey,
    pub terminal: &'a Terminal,
    /// Its host is out of reach, so the question may have been answered.
    pub is_stale: bool,
}

/// The home server's list of hosts, with the same facts about the home server itself.
#[derive(Default)]
pub struct Hosts {
    /// What the user calls the home server.
    home_name: String,
    /// The home server's terminals that need input. Kept up only while another host is shown.
    home_asking: Vec<Terminal>,
    /// How many of the home server's terminals have not ended. Kept up likewise.
    home_terminals: usize,
    /// The home server is out of reach, so nothing is known of the others either.
    pub is_home_lost: bool,
    relayed: Vec<HostSummary>,
}

impl Hosts {
    /// Takes an answer to `host.list`, which may describe only the hosts that have changed.
    /// `home_name` is the one that the user gave with `--host`.
    pub fn apply(&mut self, listed: methods::Hosts, home_name: Option<&str>) {
        self.home_name = home_name.map_or(listed.name, str::to_owned);
        let all = self.relayed.drain(..).chain(listed.hosts);
        let mut latest: HashMap<_, _> = all.map(|host| (host.name.clone(), host)).collect();
        self.relayed = listed.names.iter().filter_map(|name| latest.remove(name)).collect();
    }

    /// Takes the home server's figures from its workspace. Returns whether they have changed.
    pub fn set_home(&mut self, outline: &Outline) -> bool {
        let terminals = outline.running();
        if terminals == self.home_terminals && outline.asking().eq(&self.home_asking) {
            return false;
        }
        self.home_terminals = terminals;
        self.home_asking = outline.asking().cloned().collect();
        true
    }

    /// Every host in order, the home server first; none if that is the only one. The `shown` host
    /// stays among them when it has been taken off the list.
    pub fn keys(&self, shown: &HostKey) -> Vec<HostKey> {
        let relayed = self.relayed.iter().map(|host| HostKey::Relayed(host.name.clone()));
        let mut keys: Vec<_> = [HostKey::Home].into_iter().chain(relayed).collect();
        if !keys.contains(shown) {
            keys.push(shown.clone());
        }
        if keys.len() == 1 { Vec::new() } else { keys }
    }

    /// Whether there is any host but the home server, which is then the `shown` one.
    pub fn has_others(&self, shown: &HostKey) -> bool {
        !self.relayed.is_empty() || *shown != HostKey::Home
    }

    /// What a host is called. It has not been escaped.
    pub fn name<'a>(&'a self, key: &'a HostKey) -> &'a str {
        match key {
            HostKey::Home => &self.home_name,
            HostKey::Relayed(name) => name,
        }
    }

    /// What the home server has last said of a host that it relays to.
    pub fn summary(&self, key: &HostKey) -> Option<&HostSummary> {
        let HostKey::Relayed(name) = key else { return None };
        self.relayed.iter().find(|host| host.name == *name)
    }

    /// How a host answers; `None` if nobody can tell.
    pub fn state(&self, key: &HostKey) -> Option<HostState> {
        match key {
            _ if self.is_home_lost => None,
            HostKey::Home => Some(HostState::Ok),
            HostKey::Relayed(_) => self.summary(key).map(|host| host.state),
        }
    }

    /// Whether what is known of a host is current.
    pub fn is_connected(&self, key: &HostKey) -> bool {
        self.state(key).is_some_and(HostState::is_connected)
    }

    /// How many terminals that have not ended a host has, as last heard.
    pub fn terminals(&self, key: &HostKey) -> Option<usize> {
        match key {
            HostKey::Home => Some(self.home_terminals),
            HostKey::Relayed(_) => self.summary(key)?.terminals,
        }
    }

    /// All that sets a host apart from one that is well, such as `slow, release 0.3.0`.
    pub fn remarks(&self, key: &HostKey) -> String {
        let summary = self.summary(key);
        let state = match self.state(key) {
            Some(HostState::Ok) => None,
            Some(state) => Some(state.to_string()),
            None if *key == HostKey::Home => Some("offline".to_owned()),
            None if self.is_home_lost => Some("unknown".to_owned()),
            None => Some("removed".to_owned()),
        };
        let release = summary.and_then(|host| host.other_release.as_deref()).map(|it| match it {
            "earlier" => "earlier release".to_owned(),
            number => format!("release {number}"),
        });
        let draining = summary.filter(|host| host.draining).map(|_| "draining".to_owned());
        [state, release, draining].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// A terminal that a host was last heard to have waiting.
    pub fn find_asking(&self, key: &HostKey, id: &TerminalId) -> Option<&Terminal> {
        self.summary(key)?.asking.iter().find(|terminal| terminal.id == *id)
    }

    /// Who needs the user on any host: the one that has waited longest first, and those that are
    /// out of reach last. `live` is the shown host's own workspace, which is ahead of any summary.
    pub fn asking<'a>(&'a self, live: Option<(&HostKey, &'a Outline)>) -> Vec<Asking<'a>> {
        let mut all = Vec::new();
        // A server that is listed under two names has its terminals listed once.
        let mut seen = HashSet::new();
        let mut add = |host: &HostKey, terminals: &mut dyn Iterator<Item = &'a Terminal>| {
            let is_stale = self.has_others(host) && !self.is_connected(host);
            let new = terminals.filter(|terminal| seen.insert(&terminal.id));
            all.extend(new.map(|terminal| Asking { host: host.clone(), terminal, is_stale }));
        };
        if let Some((host, outline)) = live {
            add(host, &mut outline.asking());
        }
        let relayed = self.relayed.iter().filter(|host| !host.asking.is_empty());
        let relayed = relayed.map(|host| (HostKey::Relayed(host.name.clone()), &host.asking));
        for (host, asking) in [(HostKey::Home, &self.home_asking)].into_iter().chain(relayed) {
            if live.is_none_or(|(shown, _)| *shown != host) {
                add(&host, &mut asking.iter());
            }
        }
        all.sort_by_key(|asking| (asking.is_stale, asking.terminal.status.since));
        all
    }
}
