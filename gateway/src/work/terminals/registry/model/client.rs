//! A client that takes one snapshot and then only follows changes.

use std::collections::BTreeMap;

use berth_shared::ids::{Epoch, TabId, TerminalId};
use berth_shared::terminal::Terminal;
use berth_shared::workspace::{Change, Tab, Workspace};

use super::world::World;
use crate::work::terminals::registry::Registry;

#[derive(Debug, PartialEq)]
pub struct Client {
    loading: bool,
    pub terminals: BTreeMap<TerminalId, Terminal>,
    pub tabs: BTreeMap<TabId, Tab>,
}

impl Client {
    pub fn of(registry: &Registry) -> Self {
        let epoch: Epoch = "epoch".parse().unwrap();
        let Workspace { loading, terminals, tabs, .. } = registry.workspace(epoch, 0);
        Self {
            loading,
            terminals: terminals.into_iter().map(|one| (one.id.clone(), one)).collect(),
            tabs: tabs.into_iter().map(|tab| (tab.id.clone(), tab)).collect(),
        }
    }

    pub fn follow(&mut self, changes: &[Change]) {
        for change in changes.iter().cloned() {
            match change {
                Change::Terminal { terminal } => match terminal.closed_at {
                    Some(_) => _ = self.terminals.remove(&terminal.id),
                    None => _ = self.terminals.insert(terminal.id.clone(), *terminal),
                },
                Change::TerminalRemoved { id } => _ = self.terminals.remove(&id),
                Change::Tab { tab } => _ = self.tabs.insert(tab.id.clone(), tab),
                Change::TabRemoved { id } => _ = self.tabs.remove(&id),
                Change::Loaded => self.loading = false,
                _ => {}
            }
        }
    }
}

impl World {
    pub fn subscribe(&mut self) {
        self.gateway.clients.push(Client::of(&self.gateway.registry));
    }
}
