//! What clients have been told, and the checks that it stays true.
//!
//! A fact binds the gateway that showed it at once, and later ones from when the mirror has caught
//! up, which is when a call is acknowledged. Losing the runtime directory, as a reboot does, may
//! undo only what the store has not committed.

use std::collections::{BTreeMap, BTreeSet};

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Key, TerminalRecord};
use berth_shared::terminal::{Cause, State};
use berth_shared::workspace::Change;

use super::client::Client;
use super::worker::Worker;
use super::world::World;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// Closed, expired, or never started.
    Gone(TerminalId),
    Ended {
        id: TerminalId,
        incarnation: u32,
        worker: u32,
        exit: Option<(u8, Option<i32>)>,
    },
}

pub type Facts = BTreeSet<Fact>;

fn exit_of(record: &TerminalRecord) -> Option<(u8, Option<i32>)> {
    record.exit.as_ref().map(|exit| (exit.cause as u8, exit.code))
}

#[derive(Default)]
pub struct Promises {
    made: Facts,
    pub committed: Facts,
    /// Since a loss the mirror lacks records, so only a gateway that has read the store is bound.
    mirror_has_gaps: bool,
    /// The terminal that was last launched for each key, while it is on record.
    holders: BTreeMap<String, TerminalId>,
    launches: BTreeSet<(TerminalId, u32)>,
    /// Terminals that some gateway has closed, acknowledged or not.
    closed: BTreeSet<TerminalId>,
}

impl Promises {
    pub fn make(&mut self, facts: Facts, is_whole: bool) {
        self.made.extend(facts);
        self.mirror_has_gaps &= !is_whole;
    }
}

impl World {
    pub fn witness(&mut self, changes: &[Change]) {
        for change in changes {
            if let Change::TerminalRemoved { id } = change {
                self.gateway.facts.insert(Fact::Gone(id.clone()));
                self.promises.holders.retain(|_, holder| holder != id);
            }
        }
        let changed = changes.iter().filter_map(|change| match change {
            Change::Terminal { terminal } => self.gateway.registry.record(&terminal.id).ok(),
            _ => None,
        });
        for record in changed {
            let (id, incarnation) = (record.id.clone(), record.incarnation);
            if record.closed_at.is_some() {
                self.promises.closed.insert(id.clone());
                self.gateway.facts.insert(Fact::Gone(id.clone()));
            }
            if record.state == State::Ended {
                let (worker, exit) = (record.worker.pid, exit_of(record));
                self.gateway.facts.insert(Fact::Ended { id, incarnation, worker, exit });
            } else if record.state > State::Starting && record.closed_at.is_none() {
                // A create that waits for its key's holder returns on this.
                let launched = self.workers[record.worker.pid as usize].launched;
                assert!(launched, "{id} is past starting, and was never launched");
            }
        }
    }

    pub fn witness_close(&mut self, id: &TerminalId) {
        let is_stored = self.store.contains_key(&Key::Terminal(id.clone()));
        let is_known = is_stored || self.gateway.registry.record(id).is_ok();
        let has_trace =
            self.reports.contains_key(id) || self.workers.iter().any(|one| one.runs(id));
        if is_known || !has_trace {
            self.gateway.facts.insert(Fact::Gone(id.clone()));
        }
    }

    pub fn witness_launch(&mut self, run: &TerminalRecord) {
        let (id, promises) = (&run.id, &mut self.promises);
        assert!(!self.workers.iter().any(|worker| worker.runs(id)), "{id} runs twice at once");
        if self.workers[run.worker.pid as usize].survived_loss {
            return;
        }
        assert!(promises.launches.insert((id.clone(), run.incarnation)), "{id} starts twice");
        if let Some(key) = run.spec.key.clone().filter(|_| run.incarnation == 1) {
            promises.holders.insert(key, id.clone());
        }
    }

    pub fn forgive_loss(&mut self) {
        let promises = &mut self.promises;
        promises.made.retain(|fact| promises.committed.contains(fact));
        // What is still on record is written again once the gateway has noticed.
        let registry = &self.gateway.registry;
        self.gateway.facts.retain(|fact| {
            let (Fact::Gone(id) | Fact::Ended { id, .. }) = fact;
            promises.committed.contains(fact) || registry.record(id).is_ok()
        });
        self.gateway.pass.iter_mut().for_each(|pass| pass.facts = None);
        promises.mirror_has_gaps = true;
        promises.holders.clear();
        promises.launches.clear();
    }

    /// Whether a worker runs that the gateway cannot know of yet: its record was lost with the
    /// runtime directory, and it has not been found by its report.
    pub fn is_hidden(&self, id: &TerminalId) -> bool {
        let known = self.gateway.registry.record(id).map(|record| &record.worker);
        let unknown = |worker: &Worker| {
            worker.runs(id) && worker.survived_loss && known != Ok(&worker.report.header.worker)
        };
        self.workers.iter().any(unknown)
    }

    pub fn check_retry(&self, key: &str, answer: &TerminalId) {
        let Some(first) = self.promises.holders.get(key) else { return };
        // Only the store keeps the key of a closed terminal, and a create does not wait for it.
        let registry = &self.gateway.registry;
        let is_excused = self.promises.closed.contains(first)
            && (!registry.is_loaded() || answer > first && self.ids.contains(answer));
        assert!(answer == first || is_excused, "the key of {first} gave {answer}");
    }

    pub fn check(&self) {
        let (gateway, registry) = (&self.gateway, &self.gateway.registry);
        let is_bound = registry.is_loaded() || !self.promises.mirror_has_gaps;
        for fact in gateway.facts.iter().chain(self.promises.made.iter().filter(|_| is_bound)) {
            let (Fact::Gone(id) | Fact::Ended { id, .. }) = fact;
            let Ok(record) = registry.record(id) else { continue };
            let holds = match fact {
                Fact::Gone(_) => record.closed_at.is_some(),
                Fact::Ended { worker, exit, .. } if record.worker.pid == *worker => {
                    record.state == State::Ended && exit_of(record) == *exit
                }
                Fact::Ended { incarnation, .. } => record.incarnation > *incarnation,
            };
            assert!(holds, "{fact:?} was undone: {record:?}");
        }

        let server = Client::of(registry);
        gateway.clients.iter().for_each(|client| assert_eq!(*client, server));
        let mut panes: Vec<_> = server.tabs.values().flat_map(|tab| tab.root.terminals()).collect();
        panes.sort();
        let shown = server.terminals.values().filter(|terminal| {
            let exit = terminal.exit.as_ref().map(|exit| (exit.cause, exit.code));
            !terminal.command.is_empty() || exit != Some((Cause::Exited, Some(0)))
        });
        assert_eq!(panes, shown.map(|terminal| &terminal.id).collect::<Vec<_>>());

        for record in registry.entries().map(|entry| &entry.record) {
            let is_supervised = gateway.supervisors.contains_key(&record.id);
            assert!(is_supervised || record.state == State::Ended, "nobody supervises {record:?}");
        }
    }

    /// With the disks well and nothing under way, the registry and the workers agree.
    pub fn check_at_rest(&self) {
        let mut listed: Vec<_> =
            self.gateway.registry.live().iter().map(|record| record.worker.pid).collect();
        listed.sort();
        let alive = self.workers.iter().filter(|worker| worker.alive);
        let alive: Vec<_> = alive.map(|worker| worker.report.header.worker.pid).collect();
        assert_eq!(listed, alive, "the workers on record are not those that run");
    }
}
