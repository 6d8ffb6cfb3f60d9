//! Records that come back from the mirror, the store or a worker, and how copies of one are merged.
//!
//! A terminal's life only moves forward, by incarnation and then by state, and a close is never
//! undone. So of two copies the further one is right, and it is closed if either is.

use std::collections::BTreeSet;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Key, Record, Spec, TerminalRecord};
use berth_shared::ipc::terminal::{Report, WorkerHeader};
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;
use berth_shared::workspace::Change;

use super::{Entry, Registry};
use crate::work::storage::journal::{Write, is_needed_without_store};

/// What the operating system and the runtime directory say of a record's worker.
#[derive(Debug, Default)]
pub struct Evidence {
    /// Proven, as opposed to alive or unknown.
    pub dead: bool,
    pub header: Option<WorkerHeader>,
    pub report: Option<Report>,
}

/// A record from the mirror or the store, with what is known of its worker.
#[derive(Debug)]
pub struct Found {
    pub record: Record,
    pub evidence: Evidence,
}

impl Registry {
    /// The runs that have not ended, for which a stored record needs no evidence.
    pub fn live_workers(&self) -> BTreeSet<(TerminalId, u32)> {
        self.unended().map(|record| (record.id.clone(), record.incarnation)).collect()
    }

    /// Takes in the mirror, at start-up.
    pub fn restore(&mut self, found: Vec<Found>, now: Timestamp) {
        self.take_in(found, false, now);
    }

    /// Takes in what the store holds, and writes what the store or the mirror lacks.
    pub fn load(&mut self, found: Vec<Found>, now: Timestamp) {
        let stored: std::collections::BTreeMap<Key, Record> =
            found.iter().map(|found| (found.record.key(), found.record.clone())).collect();
        self.take_in(found, true, now);
        // One that is in the mirror for no reason is written too: its commit releases the copy.
        let differs = |record: &Record| {
            stored.get(&record.key()) != Some(record) || !is_needed_without_store(record)
        };
        let records: Vec<_> = self.records().filter(differs).collect();
        self.effects.writes.extend(records.into_iter().map(Write::Put));
        for (id, closed_at) in std::mem::take(&mut self.close_intents) {
            self.update(&id, |entry| entry.close(closed_at));
            self.effects.writes.push(Write::Delete(Key::CloseIntent(id)));
        }
        if !std::mem::replace(&mut self.loaded, true) {
            self.effects.changes.push(Change::Loaded);
        }
    }

    /// Comes before reports are read for [`Registry::adopt`]. Returns those that need no reading.
    pub fn begin_search(&mut self) -> BTreeSet<TerminalId> {
        self.left.clear();
        self.supervised.clone()
    }

    /// Takes in a worker by its report alone.
    pub fn adopt(&mut self, evidence: Evidence, now: Timestamp) {
        // A report that a supervisor has seen to since the search began is out of date.
        let is_stray = |id| !self.supervised.contains(id) && !self.left.contains(id);
        let Some(header) = evidence.header.as_ref().filter(|header| is_stray(&header.id)) else {
            return;
        };
        let reported = evidence.report.as_ref().map(|report| report.record.clone());
        let mut record = reported.unwrap_or_else(|| nameless(header, now));
        record.state = record.state.min(State::Closing);
        if self.record(&record.id).is_ok_and(|known| known.incarnation >= record.incarnation) {
            // The terminal has ended, and only the worker's files are left.
            return self.request_supervisor(record);
        }
        let id = record.id.clone();
        let guessed = !self.entries.contains_key(&id);
        self.merge(record, evidence, true, now);
        if guessed && !self.loaded {
            self.update(&id, |entry| entry.title_is_guessed = true);
            self.layout.mark_made_up(&id);
        }
    }

    /// Writes every record again, for a runtime directory that was emptied.
    pub fn write_all(&mut self) {
        let records: Vec<_> = self.records().collect();
        self.effects.writes.extend(records.into_iter().map(Write::Put));
        for (id, closed_at) in self.close_intents.clone() {
            self.close(&id, closed_at);
        }
    }

    fn records(&self) -> impl Iterator<Item = Record> {
        let terminals =
            self.entries().map(|entry| Record::Terminal(Box::new(entry.record.clone())));
        terminals.chain(self.layout.tabs().into_iter().map(Record::Tab))
    }

    fn take_in(&mut self, found: Vec<Found>, from_store: bool, now: Timestamp) {
        let (mut tabs, mut terminals) = (Vec::new(), Vec::new());
        for Found { record, evidence } in found {
            match record {
                Record::Terminal(record) => terminals.push((*record, evidence)),
                Record::Tab(tab) => tabs.push(tab),
                Record::CloseIntent(intent) => {
                    _ = self.close_intents.insert(intent.id, intent.closed_at)
                }
                Record::Removed(key) => self.effects.writes.push(Write::Delete(key)),
                _ => {}
            }
        }
        // Tabs come first, so that terminals find their panes; those left empty go afterwards.
        self.layout.restore(tabs, from_store);
        terminals.sort_by_key(|(record, _)| record.created_at);
        for (record, evidence) in terminals {
            self.merge(record, evidence, from_store, now);
        }
        let entries = &self.entries;
        self.layout.retain(|id| entries.get(id).is_some_and(Entry::wants_pane));
    }

    /// With `unmirrored`, the record did not come from the mirror, which may lack it.
    fn merge(
        &mut self,
        as_found: TerminalRecord,
        evidence: Evidence,
        unmirrored: bool,
        now: Timestamp,
    ) {
        let mut record = as_found.clone().migrated();
        let id = record.id.clone();
        let known = self.entries.get(&id);
        record.closed_at = known.and_then(|known| known.record.closed_at).or(record.closed_at);
        record.closed_at = record.closed_at.or(self.close_intents.get(&id).copied());
        if let Some(known) = known.filter(|known| !known.title_is_guessed) {
            record.title = known.record.title.clone();
        }
        let progress = |record: &TerminalRecord| (record.incarnation, record.state == State::Ended);
        // A run is launched only once the mirror has it. One that only the store has never was, and
        // must not take the place of one that goes on.
        let prevails = |known: &TerminalRecord| {
            progress(known) >= progress(&record)
                || (known.state != State::Ended && known.worker != record.worker)
        };
        if known.is_some_and(|known| prevails(&known.record)) {
            return self.update(&id, |entry| {
                (entry.record.title, entry.title_is_guessed) = (record.title, false);
                record.closed_at.into_iter().for_each(|closed_at| entry.close(closed_at));
            });
        }

        let mut entry = Entry::new(record);
        let Evidence { dead, header, report } = evidence;
        entry.header = header;
        let failed = report.as_ref().is_some_and(|report| report.failure.is_some());
        let is_live = entry.record.state != State::Ended;
        let never_started = is_live && (failed || (dead && entry.never_started(report.as_ref())));
        match &report {
            _ if !is_live || never_started => {}
            report if dead => entry.end(report.as_ref(), now),
            Some(report) => entry.take_report(report),
            None => {}
        }
        entry.record.closed_at.into_iter().for_each(|closed_at| entry.close(closed_at));
        let run = entry.record.clone();
        let needed = is_needed_without_store(&Record::Terminal(Box::new(run.clone())));
        self.insert(entry, run != as_found || (unmirrored && needed));
        if never_started {
            self.abandon(&run, now);
        }
        if is_live || run.tmp_dir.is_some() {
            // As it was found, so that the supervisor sweeps unless the worker has.
            self.request_supervisor(TerminalRecord { state: as_found.state, ..run });
        }
    }

    /// Asks for a supervisor for a run: now, or when the terminal's present one has finished.
    pub(super) fn request_supervisor(&mut self, run: TerminalRecord) {
        if self.supervised.insert(run.id.clone()) {
            self.effects.adoptions.push(run);
        } else {
            self.waiting_runs.insert(run.id.clone(), run);
        }
    }
}

/// A record for a worker of which only the header can be read, so that it can be listed and closed.
fn nameless(header: &WorkerHeader, now: Timestamp) -> TerminalRecord {
    let spec = Spec { cwd: "/".to_owned(), ..Spec::default() };
    TerminalRecord {
        incarnation: header.incarnation,
        state: State::Running,
        title: Some("unknown".to_owned()),
        ..TerminalRecord::starting(header.id.clone(), spec, header.worker.clone(), now)
    }
}
