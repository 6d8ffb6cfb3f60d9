//! Which pages there are and which one makes room, as a state machine with no I/O and no clock.
//!
//! `H` is whatever reaches a page's worker.

use berth_shared::ids::PageId;
use berth_shared::methods::{Page, PageCause, PageDocument, PageState};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, limits};

/// Ended pages that are remembered, so that whoever comes back to one learns what became of it.
const REMEMBERED: usize = 64;

struct Slot<H> {
    page: Page,
    key: Option<String>,
    /// `None` once the page is ending.
    handle: Option<H>,
    /// Calls in progress. A page with none is idle.
    calls: usize,
    /// Orders the uses, which a wall clock that can be set back cannot.
    last_use: u64,
}

/// The pages, each with a handle `H` while it is open.
pub struct Table<H> {
    /// Oldest first.
    slots: Vec<Slot<H>>,
    most: usize,
    uses: u64,
}

impl<H: Clone> Table<H> {
    pub fn new(most: usize) -> Self {
        Self { slots: Vec::new(), most, uses: 0 }
    }

    /// The open pages, and with `with_ended` the others too, the oldest first.
    pub fn list(&self, with_ended: bool) -> Vec<Page> {
        let listed = self.slots.iter().filter(|slot| with_ended || slot.handle.is_some());
        listed.map(|slot| slot.page.clone()).collect()
    }

    /// The page with this id, open or not.
    pub fn page(&self, id: &PageId) -> Option<&Page> {
        self.slots.iter().map(|slot| &slot.page).find(|page| page.id == *id)
    }

    /// The open page that has this key; `None` if no key is given.
    pub fn with_key(&self, key: Option<&str>) -> Option<PageId> {
        let holder = self.open().find(|slot| key.is_some() && slot.key.as_deref() == key);
        holder.map(|slot| slot.page.id.clone())
    }

    /// Takes in a page. Returns the one whose place it takes, which has to be gone before it
    /// starts.
    pub fn insert(&mut self, page: Page, key: Option<String>, handle: H) -> Result<Option<PageId>> {
        let living = self.slots.iter().filter(|slot| slot.page.state != PageState::Ended);
        let mut replaced = None;
        if self.open().count() >= self.most {
            let idle = self.open().filter(|slot| slot.calls == 0);
            let oldest = idle.min_by_key(|slot| slot.last_use).ok_or_else(|| {
                Error::new(Code::Busy, format!("all {} pages are in use", self.most))
                    .hint("try again, or raise the setting pages.max")
            })?;
            replaced = Some(oldest.page.id.clone());
        } else if living.count() >= 2 * self.most {
            return Err(Error::new(Code::Busy, "too many pages are closing").hint("try again"));
        }
        replaced.iter().for_each(|id| _ = self.stop(id, PageCause::Reclaimed));
        self.slots.push(Slot { page, key, handle: Some(handle), calls: 0, last_use: self.uses });
        Ok(replaced)
    }

    /// Counts a call as in progress, until [`Table::finish_call`].
    pub fn begin_call(&mut self, id: &PageId, now: Timestamp) -> Result<H> {
        let handle = self.slot(id).and_then(|slot| slot.handle.clone());
        let handle = handle.ok_or_else(|| self.gone(id))?;
        if self.slot(id).is_some_and(|slot| slot.calls >= limits::CALLS_PER_PAGE) {
            let message = format!("page {id} has {} calls unanswered", limits::CALLS_PER_PAGE);
            return Err(Error::new(Code::Busy, message).hint("try again"));
        }
        self.count_use(id, 1, now);
        Ok(handle)
    }

    /// Notes that one call to a page is over.
    pub fn finish_call(&mut self, id: &PageId, now: Timestamp) {
        self.count_use(id, -1, now);
    }

    /// Records the document that a page now shows.
    pub fn show(&mut self, id: &PageId, document: PageDocument) {
        self.slot(id).into_iter().for_each(|slot| slot.page.document = document.clone());
    }

    /// Says whether the page was open. The first cause stays.
    pub fn stop(&mut self, id: &PageId, cause: PageCause) -> bool {
        let Some(slot) = self.slot(id).filter(|slot| slot.handle.is_some()) else { return false };
        (slot.handle, slot.page.state, slot.page.cause) = (None, PageState::Closing, Some(cause));
        true
    }

    /// The page's processes are gone.
    pub fn handle_end(&mut self, id: &PageId, cause: PageCause) {
        self.stop(id, cause);
        self.slot(id).into_iter().for_each(|slot| slot.page.state = PageState::Ended);
        let ended = self.slots.iter().filter(|slot| slot.page.state == PageState::Ended);
        if ended.clone().count() > REMEMBERED {
            let others = ended.filter(|slot| slot.page.id != *id);
            let oldest = others.map(|slot| slot.page.id.clone()).next();
            oldest.iter().for_each(|id| self.forget(id));
        }
    }

    /// Drops a page from the table, leaving no trace of how it ended.
    pub fn forget(&mut self, id: &PageId) {
        self.slots.retain(|slot| slot.page.id != *id);
    }

    /// The error for a page that is not open.
    pub fn gone(&self, id: &PageId) -> Error {
        let Some(cause) = self.page(id).and_then(|page| page.cause) else {
            return Error::new(Code::NotFound, format!("there is no page {id}"))
                .hint("pages end when their server stops");
        };
        let how = match cause {
            PageCause::Closed => "was closed",
            PageCause::Reclaimed => "was closed to make room for another",
            PageCause::Hung => "hung, and its renderer was killed",
            PageCause::Crashed => "crashed",
            PageCause::OutOfMemory => "ran out of memory",
        };
        Error::new(Code::PageEnded, format!("page {id} {how}"))
            .hint("open it again")
            .with("cause", cause)
    }

    fn open(&self) -> impl Iterator<Item = &Slot<H>> {
        self.slots.iter().filter(|slot| slot.handle.is_some())
    }

    fn slot(&mut self, id: &PageId) -> Option<&mut Slot<H>> {
        self.slots.iter_mut().find(|slot| slot.page.id == *id)
    }

    fn count_use(&mut self, id: &PageId, calls: isize, now: Timestamp) {
        self.uses += 1;
        let uses = self.uses;
        if let Some(slot) = self.slot(id) {
            (slot.last_use, slot.page.used_at) = (uses, now);
            slot.calls = slot.calls.saturating_add_signed(calls);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn page(id: &PageId) -> Page {
        let now = Timestamp::now();
        Page {
            id: id.clone(),
            state: PageState::Open,
            cause: None,
            document: PageDocument::default(),
            worktree: None,
            width: 1,
            height: 1,
            created_at: now,
            used_at: now,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(9, 64))]

        /// The model is a list of open pages and their calls, least recently used first.
        #[test]
        fn the_page_that_makes_room_is_the_idle_one_used_least_recently(
            steps in prop::collection::vec((0..6u8, 0..3usize), 0..500),
        ) {
            let (mut table, mut model) = (Table::new(3), Vec::<(PageId, usize)>::new());
            let now = Timestamp::now();
            for (action, index) in steps {
                match (action, model.get(index).cloned()) {
                    (0 | 1, _) => {
                        let (id, idle) = (PageId::generate(), model.iter().position(|it| it.1 == 0));
                        let expected = match model.len() {
                            3 => idle.map(|index| Some(model.remove(index).0)).ok_or(Code::Busy),
                            _ => Ok(None),
                        };
                        let admitted = table.insert(page(&id), None, ());
                        prop_assert_eq!(admitted.map_err(|error| error.code), expected.clone());
                        let Ok(replaced) = expected else { continue };
                        if let Some(replaced) = replaced {
                            table.handle_end(&replaced, PageCause::Closed);
                            prop_assert_eq!(&table.gone(&replaced).details["cause"], "reclaimed");
                        }
                        table.begin_call(&id, now).unwrap();
                        model.push((id, 1));
                    }
                    (2, Some((id, calls))) if calls < limits::CALLS_PER_PAGE => {
                        table.begin_call(&id, now).unwrap();
                        model.remove(index);
                        model.push((id, calls + 1));
                    }
                    (3 | 4, Some((id, calls @ 1..))) => {
                        table.finish_call(&id, now);
                        model.remove(index);
                        model.push((id, calls - 1));
                    }
                    (5, Some((id, _))) => {
                        table.handle_end(&id, PageCause::Hung);
                        prop_assert_eq!(table.begin_call(&id, now).unwrap_err().code, Code::PageEnded);
                        model.remove(index);
                    }
                    _ => {}
                }
                prop_assert_eq!(table.list(false).len(), model.len());
                prop_assert!(table.list(true).len() <= model.len() + REMEMBERED);
            }
        }
    }
}
