//! The steps of the mirror's thread, of the store's driver and of `work::reconcile`.

use std::collections::BTreeSet;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Key, Record};
use berth_shared::ipc::store::Batch;
use berth_shared::ipc::terminal::Report;
use berth_shared::process::Identity;
use berth_shared::terminal::State;

use super::promises::Facts;
use super::world::World;
use crate::work::storage::journal::Ticket;
use crate::work::terminals::registry::{Evidence, Found};

/// One pass over the mirror's queue.
pub struct Pass {
    /// The last comes first.
    files: Vec<(Key, Option<Record>)>,
    written: usize,
    /// What holds once it is done, unless the directory is emptied meanwhile.
    pub facts: Option<Facts>,
    /// It began after the store had been read.
    is_whole: bool,
}

#[derive(Default)]
pub enum StoreLink {
    #[default]
    Shut,
    Opened(Vec<Found>),
    Idle,
    Sent(Batch, Ticket, Facts),
    Committed(Ticket),
}

#[derive(Default)]
pub enum Scan {
    #[default]
    Idle,
    Begun(BTreeSet<TerminalId>),
    Gathered(Vec<Evidence>),
}

impl World {
    /// Whether it had something to do.
    pub fn step_mirror(&mut self) -> bool {
        let Some(pass) = &mut self.gateway.pass else { return self.begin_pass() };
        match pass.files.pop() {
            Some((key, Some(record))) => _ = self.mirror.insert(key, record),
            Some((key, None)) => _ = self.mirror.remove(&key),
            None => {}
        }
        if let Some(pass) = self.gateway.pass.take_if(|pass| pass.files.is_empty()) {
            self.gateway.mirrored = pass.written;
            pass.facts.into_iter().for_each(|facts| self.promises.make(facts, pass.is_whole));
        }
        true
    }

    fn begin_pass(&mut self) -> bool {
        let gateway = &mut self.gateway;
        let facts = (!gateway.robbed).then(|| gateway.facts.clone());
        let (written, is_whole) = (gateway.written, gateway.registry.is_loaded());
        if gateway.queues.mirror.is_empty() && gateway.mirrored == written {
            facts.into_iter().for_each(|facts| self.promises.make(facts, is_whole));
            return false;
        }
        let mut files: Vec<_> = std::mem::take(&mut gateway.queues.mirror).into_iter().collect();
        files.sort_by_key(|(key, _)| self.place(key));
        files.reverse();
        self.gateway.pass = Some(Pass { files, written, facts, is_whole });
        true
    }

    /// Whether it had something to do.
    pub fn step_store(&mut self) -> bool {
        self.gateway.store = match std::mem::take(&mut self.gateway.store) {
            StoreLink::Shut => {
                let live = self.gateway.registry.live_workers();
                StoreLink::Opened(self.examine(self.store.values(), &live))
            }
            StoreLink::Opened(mut found) => {
                found.retain(|found| !self.gateway.queues.is_deleting(&found.record.key()));
                self.apply(|registry, now| registry.load(found, now));
                StoreLink::Idle
            }
            StoreLink::Idle => {
                let (batch, ticket) = self.gateway.queues.batch();
                if batch.puts.is_empty() && batch.deletes.is_empty() {
                    self.gateway.store = StoreLink::Idle;
                    return false;
                }
                StoreLink::Sent(batch, ticket, self.gateway.facts.clone())
            }
            StoreLink::Sent(batch, ticket, facts) => {
                self.store.extend(batch.puts.into_iter().map(|record| (record.key(), record)));
                self.store.retain(|key, _| !batch.deletes.contains(key));
                self.promises.committed.extend(facts);
                StoreLink::Committed(ticket)
            }
            StoreLink::Committed(ticket) => {
                self.gateway.queues.handle_commit(ticket);
                StoreLink::Idle
            }
        };
        true
    }

    pub fn restore(&mut self) {
        let found = self.examine(self.mirror.values(), &BTreeSet::new());
        self.apply(|registry, now| registry.restore(found, now));
    }

    pub fn scan(&mut self) {
        self.step_scan();
        while !matches!(self.gateway.scan, Scan::Idle) {
            self.step_scan();
        }
    }

    pub fn step_scan(&mut self) {
        self.gateway.scan = match std::mem::take(&mut self.gateway.scan) {
            Scan::Idle => Scan::Begun(self.gateway.registry.begin_search()),
            Scan::Begun(supervised) => {
                let strays = self.reports.iter().filter(|(id, _)| !supervised.contains(id));
                let gather = |(id, report): (_, &Report)| self.gather(id, &report.header.worker);
                Scan::Gathered(strays.map(gather).collect())
            }
            Scan::Gathered(strays) => {
                self.apply(|registry, now| {
                    strays.into_iter().for_each(|stray| registry.adopt(stray, now));
                });
                Scan::Idle
            }
        };
    }

    fn examine<'a>(
        &self,
        records: impl Iterator<Item = &'a Record>,
        live: &BTreeSet<(TerminalId, u32)>,
    ) -> Vec<Found> {
        let examined = records.map(|record| {
            let evidence = match record {
                Record::Terminal(run)
                    if run.state != State::Ended
                        && !live.contains(&(run.id.clone(), run.incarnation)) =>
                {
                    self.gather(&run.id, &run.worker)
                }
                _ => Evidence::default(),
            };
            Found { record: record.clone(), evidence }
        });
        let mut found: Vec<_> = examined.collect();
        found.sort_by_key(|found| self.place(&found.record.key()));
        found
    }

    fn gather(&self, id: &TerminalId, worker: &Identity) -> Evidence {
        let report = self.reports.get(id).filter(|filed| filed.header.worker == *worker).cloned();
        let header = report.as_ref().map(|report| report.header.clone());
        Evidence { dead: !self.workers[worker.pid as usize].alive, header, report }
    }

    fn place(&self, key: &Key) -> Option<(u64, TerminalId)> {
        let Key::Tab(id) = key else { return None };
        self.tab_order.get(id).cloned()
    }
}
