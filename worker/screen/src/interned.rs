//! A bounded table of the strings that cells refer to: links, and characters with combining marks.

use std::collections::HashMap;
use std::sync::Arc;

/// More different links or clusters than a screenful of real text has.
const MAX_ENTRIES: usize = 8192;
/// Room for 4,000 links of a usual length.
const MAX_BYTES: usize = 512 * 1024;
/// Sweeping reads the whole screen, so it waits for at least this many new strings.
const MIN_SWEEP_INTERVAL: usize = 256;

/// Strings by id, each held once until a sweep finds it unused. Ids start at 1.
#[derive(Default)]
pub struct Interned {
    strings: Vec<Option<Arc<str>>>,
    ids: HashMap<Arc<str>, u16>,
    free: Vec<u16>,
    bytes: usize,
    /// New strings offered since the last sweep, and the number that it kept.
    offered: usize,
    kept: usize,
}

impl Interned {
    /// The string with this id; empty if there is none.
    pub fn get(&self, id: u16) -> &str {
        let entry = usize::from(id).checked_sub(1).and_then(|index| self.strings.get(index));
        entry.and_then(Option::as_deref).unwrap_or("")
    }

    /// The id of `string`, unless it is new and the table is full.
    pub fn intern(&mut self, string: &str) -> Option<u16> {
        if let Some(&id) = self.ids.get(string) {
            return Some(id);
        }
        self.offered += 1;
        if self.ids.len() == MAX_ENTRIES || self.bytes + string.len() > MAX_BYTES {
            return None;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.strings.push(None);
            self.strings.len() as u16
        });
        let string = Arc::<str>::from(string);
        self.bytes += string.len();
        self.strings[usize::from(id) - 1] = Some(string.clone());
        self.ids.insert(string, id);
        Some(id)
    }

    /// Whether enough new strings have come since the last sweep to make another worth its cost.
    pub fn wants_sweep(&self) -> bool {
        self.offered >= MIN_SWEEP_INTERVAL.max(self.kept / 4)
    }

    /// Drops every string whose id is not in `used`.
    pub fn sweep(&mut self, used: impl Iterator<Item = u16>) {
        let mut is_used = vec![false; self.strings.len() + 1];
        used.for_each(|id| is_used[usize::from(id)] = true);
        for (entry, id) in self.strings.iter_mut().zip(1..) {
            if let Some(string) = entry.take_if(|_| !is_used[usize::from(id)]) {
                self.bytes -= string.len();
                self.ids.remove(&string);
                self.free.push(id);
            }
        }
        (self.offered, self.kept) = (0, self.ids.len());
    }
}
