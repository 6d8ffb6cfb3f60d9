//! Offscreen browser pages. Each is a page worker, run as a terminal that has no pane.
//!
//! Pages are in memory only: a worker ends when its socket to this gateway does.

mod driver;
mod table;
mod url;

use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::ids::PageId;
use berth_shared::ipc::page::{Call, Launch};
use berth_shared::methods::{
    Page, PageCause, PageClosed, PageDocument, PageList, PageOpen, PageOpened, PageState, Pages,
};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Code, Error, Result, limits};
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot, watch};

use self::driver::Ask;
use self::table::Table;
use crate::bounds::check_range;
use crate::bridge::Deadline;
use crate::config::Config;
use crate::work::terminals::TerminalService;
use crate::work::worktrees::WorktreeService;

/// A laptop's window.
const DEFAULT_SIZE: (u32, u32) = (1280, 800);

type Handle = mpsc::Sender<Ask>;

/// Owns the table of pages. Each open page has one task, and one terminal that runs its worker.
pub struct PageService {
    config: Arc<Config>,
    terminals: Arc<TerminalService>,
    worktrees: Arc<WorktreeService>,
    /// Taken before the registry's lock, never after it.
    table: Mutex<Table<Handle>>,
    changed: watch::Sender<()>,
}

/// A call in progress, which keeps its page from being reclaimed.
pub struct InUse<'a> {
    pages: &'a PageService,
    id: PageId,
    handle: Handle,
}

impl PageService {
    pub fn new(
        config: Arc<Config>,
        terminals: Arc<TerminalService>,
        worktrees: Arc<WorktreeService>,
    ) -> Self {
        let table = Mutex::new(Table::new(config.pages.max));
        Self { config, terminals, worktrees, table, changed: watch::Sender::default() }
    }

    /// Begins a call to an open page.
    pub fn take(&self, id: &PageId) -> Result<InUse<'_>> {
        self.take_from(&mut self.table(), id)
    }

    fn take_from(&self, table: &mut Table<Handle>, id: &PageId) -> Result<InUse<'_>> {
        Ok(InUse { pages: self, id: id.clone(), handle: table.begin_call(id, Timestamp::now())? })
    }

    fn table(&self) -> MutexGuard<'_, Table<Handle>> {
        self.table.lock().expect("no holder panics")
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Table<Handle>) -> T) -> T {
        let result = change(&mut self.table());
        self.changed.send_replace(());
        result
    }

    /// Waits until a page is past `state`, or forgotten.
    async fn past(&self, id: &PageId, state: PageState) {
        let mut changes = self.changed.subscribe();
        while self.table().page(id).is_some_and(|page| page.state <= state) {
            let _ = changes.changed().await;
        }
    }
}

impl InUse<'_> {
    /// Sends the page a call and awaits the answer. `deadline` grows by the timeout.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        call: Call,
        timeout: Option<Span>,
        deadline: &Deadline,
    ) -> Result<T> {
        let timeout = timeout.unwrap_or(Span(limits::WAIT_DEFAULT));
        deadline.extend(timeout.0);
        let (reply, answer) = oneshot::channel();
        let exchange = async {
            self.handle.send(Ask { call, timeout, reply }).await.ok()?;
            answer.await.ok()
        };
        let json = tokio::select! {
            answer = exchange => answer.unwrap_or_else(|| Err(self.pages.table().gone(&self.id))),
            error = deadline.passed() => Err(error),
        };
        serde_json::from_str(&json?).map_err(|cause| {
            Error::new(Code::LimitReached, format!("cannot pass on the page's answer: {cause}"))
        })
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.pages.table().finish_call(&self.id, Timestamp::now());
    }
}

impl PageService {
    /// Loads a URL in the page that the id or the key names, or else in a new one.
    pub async fn open(
        self: &Arc<Self>,
        asked: PageOpen,
        deadline: &Deadline,
    ) -> Result<PageOpened> {
        let url = url::complete(&asked.url)?;
        deadline.extend(limits::BROWSER_START + self.terminals.resources.containment().delay());
        let (page, is_new, reclaimed) = match &asked.id {
            Some(_) if asked.width.or(asked.height).is_some() || asked.worktree.is_some() => {
                return Err(Error::invalid("an open page keeps its size and its worktree"));
            }
            Some(id) => (self.take(id)?, false, None),
            None => self.find_or_start_page(&asked, &url).await?,
        };
        match page.ask(Call::Load { url }, asked.timeout, deadline).await {
            Ok(document) => {
                let mut table = self.table();
                table.show(&page.id, document);
                let page = table.page(&page.id).cloned().ok_or_else(|| table.gone(&page.id))?;
                Ok(PageOpened { page, reclaimed })
            }
            Err(error) if is_new && error.code != Code::PageEnded => {
                // Its caller never learns its id, so nothing of it stays.
                if self.close(page.id.clone()).await.is_ok() {
                    self.edit(|table| table.forget(&page.id));
                }
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Also says whether the page is new, and which one made room for it.
    async fn find_or_start_page(
        self: &Arc<Self>,
        asked: &PageOpen,
        url: &str,
    ) -> Result<(InUse<'_>, bool, Option<PageId>)> {
        let width = pixels("width", asked.width.unwrap_or(DEFAULT_SIZE.0))?;
        let height = pixels("height", asked.height.unwrap_or(DEFAULT_SIZE.1))?;
        let worktree = match &asked.worktree {
            Some(selector) => Some(self.worktrees.select_worktree(selector).await?),
            None => asked.cwd.as_deref().and_then(|cwd| self.worktrees.holder(cwd)),
        };
        let (id, now) = (PageId::generate(), Timestamp::now());
        let spec = self.page_spec(&id, worktree.clone());
        // A worktree that takes no page must not cost another page its place.
        self.worktrees.lease(&spec)?;
        let url = url[..url.floor_char_boundary(limits::PATH_BYTES)].to_owned();
        let page = Page {
            id: id.clone(),
            state: PageState::Open,
            cause: None,
            document: PageDocument { url, ..PageDocument::default() },
            worktree,
            width,
            height,
            created_at: now,
            used_at: now,
        };
        self.follow_closed_terminals();
        self.edit(|table| {
            if let Some(first) = table.with_key(asked.key.as_deref()) {
                return Ok((self.take_from(table, &first)?, false, None));
            }
            let (handle, asks) = mpsc::channel(limits::CALLS_PER_PAGE);
            let replaced = table.insert(page, asked.key.clone(), handle)?;
            let (chromium, args) =
                (self.config.pages.chromium.clone(), self.config.pages.args.clone());
            let launch = Launch { chromium, args, width, height };
            tokio::spawn(self.clone().run_page(id.clone(), spec, launch, replaced.clone(), asks));
            Ok((self.take_from(table, &id)?, true, replaced))
        })
    }

    /// The open pages, and with `all` the others too, the oldest first.
    pub fn list(&self, PageList { all }: PageList) -> Pages {
        self.follow_closed_terminals();
        Pages { pages: self.table().list(all == Some(true)) }
    }

    /// Closes a page and waits until it has ended. An unknown id is no error.
    pub async fn close(self: &Arc<Self>, id: PageId) -> Result<PageClosed> {
        let (closed, is_known) =
            self.edit(|table| (table.stop(&id, PageCause::Closed), table.page(&id).is_some()));
        if is_known {
            self.terminals.close(&id.terminal()).await?;
            self.past(&id, PageState::Closing).await;
        }
        Ok(PageClosed { id, closed })
    }

    /// Closes the terminals of an earlier gateway's pages.
    pub fn close_strays(self: &Arc<Self>) {
        let table = self.table();
        let known: Vec<_> = table.list(true).iter().map(|page| page.id.terminal()).collect();
        self.terminals.fleet.apply(|registry| {
            let open = registry.entries().filter(|entry| entry.record.closed_at.is_none());
            let pages = open.filter(|entry| entry.record.is_page()).map(|entry| &entry.record.id);
            let strays: Vec<_> = pages.filter(|id| !known.contains(id)).cloned().collect();
            strays.iter().for_each(|id| registry.close(id, Timestamp::now()));
        });
    }

    /// The removal of a worktree closes a page's terminal a moment before its task hears.
    fn follow_closed_terminals(&self) {
        self.edit(|table| {
            for Page { id, .. } in table.list(false) {
                let terminal = self.terminals.fleet.terminal(&id.terminal());
                if terminal.is_ok_and(|terminal| terminal.closed_at.is_some()) {
                    table.stop(&id, PageCause::Closed);
                }
            }
        });
    }
}

fn pixels(name: &str, number: u32) -> Result<u32> {
    check_range(format_args!("a {name} of {number}"), number, limits::PAGE_PIXELS).map(|()| number)
}
