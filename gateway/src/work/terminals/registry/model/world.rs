//! Everything that is simulated, and what a crash or a reboot leaves of it.

use std::collections::BTreeMap;

use berth_shared::ids::{TabId, TerminalId};
use berth_shared::ipc::record::{Key, Record};
use berth_shared::ipc::terminal::Report;
use berth_shared::time::Timestamp;

use super::Step;
use super::client::Client;
use super::promises::{Facts, Promises};
use super::storage::{Pass, Scan, StoreLink};
use super::supervisor::Supervisor;
use super::worker::Worker;
use crate::work::storage::journal::{Queues, Write};
use crate::work::terminals::registry::{Effects, Registry};

/// Far more than the longest chain of steps that follow from each other.
const ROUNDS: usize = 200;

#[derive(Default)]
pub struct World {
    clock: u64,
    /// Every terminal that was ever created.
    pub ids: Vec<TerminalId>,
    /// Every worker that was ever started. Its place is its pid.
    pub workers: Vec<Worker>,
    pub reports: BTreeMap<TerminalId, Report>,
    pub mirror: BTreeMap<Key, Record>,
    pub store: BTreeMap<Key, Record>,
    /// Tab ids are random, so this orders them in a way that a seed repeats.
    pub tab_order: BTreeMap<TabId, (u64, TerminalId)>,
    pub gateway: Gateway,
    pub promises: Promises,
}

/// What a crash takes.
#[derive(Default)]
pub struct Gateway {
    pub registry: Registry,
    pub queues: Queues,
    /// How many writes have been queued, and how many of them the mirror has.
    pub written: usize,
    pub mirrored: usize,
    pub pass: Option<Pass>,
    pub store: StoreLink,
    pub scan: Scan,
    pub supervisors: BTreeMap<TerminalId, Supervisor>,
    pub clients: Vec<Client>,
    /// What this gateway has shown to clients.
    pub facts: Facts,
    /// The runtime directory was emptied, and the gateway has not noticed yet.
    pub robbed: bool,
}

impl World {
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.clock)
    }

    /// As `Fleet::apply`.
    pub fn apply<T>(&mut self, change: impl FnOnce(&mut Registry, Timestamp) -> T) -> T {
        self.clock += 1;
        let (now, gateway) = (self.now(), &mut self.gateway);
        let result = change(&mut gateway.registry, now);
        let Effects { writes, changes, adoptions, .. } = gateway.registry.take_effects();
        for write in writes {
            if let Write::Put(Record::Tab(tab)) = &write {
                let place = (self.clock, tab.root.terminals()[0].clone());
                self.tab_order.entry(tab.id.clone()).or_insert(place);
            }
            gateway.written += 1;
            gateway.queues.push(write);
        }
        gateway.clients.iter_mut().for_each(|client| client.follow(&changes));
        adoptions.into_iter().for_each(|record| self.supervise(Supervisor::adopting(record)));
        self.witness(&changes);
        result
    }

    pub fn take(&mut self, step: Step) {
        let id = |number: u8| -> TerminalId {
            let known = self.ids.get(usize::from(number) % self.ids.len().max(1));
            known.cloned().unwrap_or_else(|| "nobody".parse().unwrap())
        };
        match step {
            Step::Create { key, shell } => self.create(key, shell, None),
            Step::Split(number) => self.create(None, true, Some(id(number))),
            Step::Rename(number) => self.rename(&id(number)),
            Step::MoveTab(number) => self.move_tab(&id(number)),
            Step::Close(number) => self.close(&id(number)),
            Step::Restart(number) => self.restart(&id(number)),
            Step::Expire(count) => self.expire(count.into()),
            Step::Subscribe => self.subscribe(),
            Step::Worker(number) => _ = self.step_workers(&id(number)),
            Step::Supervisor(number) => _ = self.step_supervisor(&id(number)),
            Step::MirrorFile => _ = self.step_mirror(),
            Step::Mirror => while self.step_mirror() {},
            Step::Store => _ = self.step_store(),
            Step::Scan => self.step_scan(),
            Step::Run { mirror, store } => self.run(mirror, store),
            Step::Exit(number, code) => self.exit(&id(number), code),
            Step::KillWorker(number) => self.kill_workers(&id(number)),
            Step::KillStore => self.gateway.store = StoreLink::Shut,
            Step::Crash => self.crash(),
            Step::EmptyRuntimeDir => self.empty_runtime_dir(),
            Step::Renew => self.renew(),
            Step::Reboot => {
                self.workers.iter_mut().for_each(|worker| worker.alive = false);
                self.empty_runtime_dir();
                self.crash();
            }
        }
        self.check();
    }

    /// Lets everything come to rest, closes every terminal, and looks for what is left.
    pub fn finish(&mut self) {
        self.renew();
        self.run(true, true);
        for _ in 0..2 {
            self.scan();
            self.run(true, true);
        }
        self.check_at_rest();
        self.ids.clone().iter().for_each(|id| self.close(id));
        self.run(true, true);
        assert!(self.workers.iter().all(|worker| !worker.alive), "a closed terminal runs on");
        assert_eq!(self.gateway.registry.terminals(false), []);
        assert!(self.gateway.registry.supervised().is_empty());
        assert!(self.reports.is_empty(), "reports are left: {:?}", self.reports);
        assert!(self.mirror.is_empty(), "left in the mirror: {:?}", self.mirror);
        self.expire(0);
        self.run(true, true);
        assert!(self.store.is_empty(), "left in the store: {:?}", self.store);
        assert!(self.mirror.is_empty(), "left in the mirror: {:?}", self.mirror);
    }

    fn run(&mut self, mirror: bool, store: bool) {
        for _ in 0..ROUNDS {
            let mut moved = store && self.step_store();
            while mirror && self.step_mirror() {
                moved = true;
            }
            for id in self.ids.clone() {
                moved |= self.step_workers(&id) | self.step_supervisor(&id);
            }
            if !moved {
                return self.check();
            }
        }
        panic!("the world does not come to rest");
    }

    fn crash(&mut self) {
        self.workers.iter_mut().for_each(Worker::hang_up);
        self.gateway = Gateway::default();
        self.restore();
        self.scan();
        self.subscribe();
    }

    fn empty_runtime_dir(&mut self) {
        self.mirror.clear();
        self.reports.clear();
        self.workers.iter_mut().for_each(|worker| worker.survived_loss = true);
        self.gateway.robbed = true;
        self.forgive_loss();
    }

    fn renew(&mut self) {
        if std::mem::take(&mut self.gateway.robbed) {
            self.apply(|registry, _| registry.write_all());
        }
    }
}
