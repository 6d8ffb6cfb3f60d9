//! The methods of the native protocol, each a thin call to the services below.

mod agents;
mod dispatch;
mod events;
mod jobs;
mod pages;
mod pairing;
mod screen;
mod server;
mod starting;
mod stats;
mod upload;
mod usage;
mod worktrees;

use std::sync::Arc;
use std::time::Duration;

use berth_shared::methods::{Activity, Call, Done, TabMove, TabRename, TabResize, Terminals};
use berth_shared::workspace::Tab;
use berth_shared::{Error, Result, limits};

use crate::bridge::{Deadline, Outcome, Session, UntilWritten};
use crate::config::Config;
use crate::health::Health;
use crate::quota::Holder;
use crate::setup::Observed;
use crate::work::agents::AgentService;
use crate::work::events::Events;
use crate::work::pages::PageService;
use crate::work::storage::journal::Journal;
use crate::work::storage::store::Store;
use crate::work::terminals::TerminalService;
use crate::work::terminals::registry::Layout;
use crate::work::tokens::Tokens;
use crate::work::workers::disk::DiskPool;
use crate::work::worktrees::WorktreeService;

/// All that a method may use. Each service holds the ones below it, and none holds this.
pub struct Services {
    pub config: Arc<Config>,
    pub health: Arc<Health>,
    pub setup: Arc<Observed>,
    /// Where users reach the server.
    pub public_url: String,
    pub disk: Arc<DiskPool>,
    pub journal: Arc<Journal>,
    pub store: Arc<Store>,
    pub events: Arc<Events>,
    pub tokens: Tokens,
    pub terminals: Arc<TerminalService>,
    pub worktrees: Arc<WorktreeService>,
    pub pages: Arc<PageService>,
    pub agents: Arc<AgentService>,
}

impl Services {
    /// The link that logs a browser in with a one-use code.
    pub fn login_url(&self, code: &str) -> String {
        format!("{}/#code={code}", self.public_url)
    }
}

/// One call, which has been permitted.
pub struct Context {
    pub services: Arc<Services>,
    pub session: Arc<Session>,
    pub deadline: Deadline,
}

impl Context {
    /// Runs a call. It has no arm for "any other", so a method without a handler does not compile.
    ///
    /// Every call in flight takes as much memory as the largest arm, so the large ones are boxed.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub async fn answer(&self, call: Call) -> Result<Outcome> {
        let services = &self.services;
        let worktrees = services.worktrees.clone();
        self.deadline.extend(call.traits().timing.extension());
        match call {
            Call::AuthLogin(_) | Call::ServerPing(_) => {
                Err(Error::internal("the heartbeat plane answers this"))
            }
            Call::ServerSetup(_) => Ok(Outcome::of(&services.setup.get())),
            Call::ServerStats(_) => {
                self.bulky(async { Ok(Outcome::of(&self.stats().await)) }).await
            }
            Call::ServerStop(params) => self.stop(params).await,
            Call::TokenCreate(params) => Ok(Outcome::of(&self.create_token(params).await?)),
            Call::TokenList(_) => self.bulky(async { Ok(Outcome::of(&self.list_tokens())) }).await,
            Call::TokenRevoke(params) => Ok(Outcome::of(&self.revoke_token(params).await?)),
            Call::OrcaAddress(_) => Ok(Outcome::of(&self.orca_endpoints().await?)),
            Call::TerminalCreate(params) => Ok(Outcome::of(&self.create_in_tab(params).await?)),
            Call::TerminalSplit(params) => Ok(Outcome::of(&self.split(params).await?)),
            Call::TerminalRestart(params) => Ok(Outcome::of(&self.restart(params).await?)),
            Call::TerminalClose(params) => {
                self.deadline.extend(services.config.terminal.grace);
                Ok(Outcome::of(&services.terminals.close(&params.id).await?))
            }
            Call::TerminalList(params) => {
                self.bulky(async { Ok(Outcome::of(&self.list(params.all == Some(true)))) }).await
            }
            Call::TerminalShow(params) => Ok(Outcome::of(&self.show(&params.id).await?)),
            Call::TerminalRename(params) => {
                let title = label("title", Some(params.title))?;
                let terminal = services
                    .terminals
                    .fleet
                    .apply(|registry| registry.rename(&params.id, title))?;
                services.journal.durable().await.map(|()| Outcome::of(&terminal))
            }
            Call::TerminalResize(params) => Ok(Outcome::of(&self.resize(params).await?)),
            Call::TerminalSend(params) => Ok(Outcome::of(&self.send(params).await?)),
            Call::TerminalRead(params) => self.read(params).await,
            Call::TerminalWait(params) => Ok(Outcome::of(&self.wait(params).await?)),
            Call::TerminalAttach(params) => self.attach(params).await,
            Call::TerminalActivity(_) => {
                self.bulky(async { Ok(Outcome::of(&self.activity())) }).await
            }
            Call::TerminalUsage(_) => {
                self.bulky(async { Ok(Outcome::of(&self.usage().await?)) }).await
            }
            Call::TerminalJobs(params) => Ok(Outcome::of(&self.jobs(&params.id).await?)),
            Call::TerminalUpload(params) => Ok(Outcome::of(&self.upload(params).await?)),
            Call::AgentStart(params) => Ok(Outcome::of(&Box::pin(self.start_agent(params)).await?)),
            Call::AgentList(params) => {
                self.bulky(async { Ok(Outcome::of(&services.agents.list(&params))) }).await
            }
            Call::AgentWait(params) => Ok(Outcome::of(&self.wait_for_status(params).await?)),
            Call::AgentRelease(params) => {
                Ok(Outcome::of(&Box::pin(self.release_agent(params)).await?))
            }
            Call::AgentReport(params) => Ok(Outcome::of(&self.report_status(params).await?)),
            Call::PageOpen(params) => self.open_page(params).await,
            Call::PageList(params) => self.list_pages(params).await,
            Call::PageScreenshot(params) => self.screenshot(params).await,
            Call::PageEval(params) => self.evaluate(params).await,
            Call::PageClose(params) => self.close_page(params).await,
            Call::WorkspaceGet(_) => self.bulky(async { Ok(Outcome::of(&self.workspace())) }).await,
            Call::EventsSubscribe(params) => Ok(self.subscribe(params)),
            Call::TabRename(TabRename { id, title }) => {
                let title = label("title", Some(title))?;
                self.change_tab(|layout| layout.rename(&id, title)).await
            }
            Call::TabMove(TabMove { id, index }) => {
                self.change_tab(|layout| layout.move_to(&id, index as usize)).await
            }
            Call::TabResize(TabResize { id, split, ratio }) => {
                check_ratio(ratio)?;
                self.change_tab(|layout| layout.resize(&id, &split, ratio)).await
            }
            Call::RepoAdd(params) => self.add_repo(params).await,
            Call::RepoClone(params) => {
                Ok(Outcome::of(&Box::pin(worktrees.clone_repo(params)).await?))
            }
            Call::RepoCloneProgress(params) => {
                Ok(Outcome::of(&worktrees.clone_progress(&params.url, params.path.as_deref())?))
            }
            Call::RepoCloneCancel(params) => {
                worktrees.cancel_clone(&params.url, params.path.as_deref()).await?;
                Ok(Outcome::of(&Done {}))
            }
            Call::RepoList(_) => Ok(Outcome::of(&worktrees.list_repos())),
            Call::RepoRm(params) => {
                Ok(Outcome::of(&Box::pin(worktrees.remove_repo(params)).await?))
            }
            Call::RepoHooks(params) => Ok(Outcome::of(&worktrees.review(&params.id).await?)),
            Call::RepoTrust(params) => Ok(Outcome::of(&worktrees.trust(params).await?)),
            Call::WorktreeCreate(params) => {
                Ok(Outcome::of(&Box::pin(worktrees.create(params, None)).await?))
            }
            Call::WorktreeShow(params) => Ok(Outcome::of(&worktrees.show(&params.id).await?)),
            Call::WorktreeRm(params) => Ok(Outcome::of(&Box::pin(worktrees.remove(params)).await?)),
            Call::WorktreeList(params) => self.large(worktrees.list(params.repo.as_deref())).await,
            Call::RescueList(params) => self.large(worktrees.list_rescues(params)).await,
            Call::RescueRestore(params) => {
                Ok(Outcome::of(&Box::pin(worktrees.restore_rescue(params)).await?))
            }
            Call::RescueDrop(params) => {
                Ok(Outcome::of(&Box::pin(worktrees.drop_rescues(params)).await?))
            }
            Call::GitStatus(ref params) => self.fetching(&call, || worktrees.changes(params)).await,
            Call::GitDiff(ref params) => self.fetching(&call, || worktrees.diff(params)).await,
            Call::RepoAnnotate(params) => Ok(Outcome::of(&worktrees.annotate_repo(params).await?)),
            Call::WorktreeAnnotate(params) => {
                Ok(Outcome::of(&worktrees.annotate_worktree(params).await?))
            }
            Call::GitRefs(params) => self.large(worktrees.list_refs(params)).await,
            Call::GitFiles(ref params) => {
                self.fetching(&call, || worktrees.list_paths(params)).await
            }
            Call::GitShow(ref params) => self.fetching(&call, || worktrees.read_blob(params)).await,
            Call::FilesBrowse(params) => self.large(worktrees.browse(params)).await,
            Call::FilesList(params) => self.large(worktrees.list_files(params)).await,
            Call::FilesRead(params) => self.large(worktrees.read_file(params)).await,
        }
    }

    /// As [`Self::bulky`], for a result that has yet to be serialised.
    async fn large(
        &self,
        make: impl Future<Output = Result<impl serde::Serialize>>,
    ) -> Result<Outcome> {
        self.bulky(async { Ok(Outcome::of(&make.await?)) }).await
    }

    /// For a reply that may be large: it is made only once the socket has read the earlier ones.
    async fn bulky(&self, make: impl Future<Output = Result<Outcome>>) -> Result<Outcome> {
        let turn = self.session.bulky_replies.clone().acquire_owned();
        let turn = self.behind_replies(turn).await.map_err(Error::internal)?;
        let holder = self.holder();
        let tokens_turn =
            self.behind_replies(self.services.health.quotas.large_reply_turn(&holder)).await;
        Ok(Outcome { hold: Some(UntilWritten::keep((turn, tokens_turn))), ..make.await? })
    }

    /// Awaits a turn that the socket's earlier replies hold. While the client is taking those, the
    /// wait does not count against the call's deadline.
    async fn behind_replies<T>(&self, turn: impl Future<Output = T>) -> T {
        const STEP: Duration = Duration::from_secs(2);
        let mut turn = std::pin::pin!(turn);
        loop {
            let before = self.session.outbox.long_bytes_written();
            match tokio::time::timeout(STEP, &mut turn).await {
                Ok(turn) => return turn,
                Err(_) if self.session.outbox.long_bytes_written() > before => {
                    self.deadline.extend(STEP)
                }
                Err(_) => {}
            }
        }
    }

    /// Whose quotas this call counts against.
    fn holder(&self) -> Holder {
        Holder::from(&*self.session.grant)
    }

    fn list(&self, with_closed: bool) -> Terminals {
        let (mut terminals, loaded) = self
            .services
            .terminals
            .fleet
            .read(|registry| (registry.terminals(with_closed), registry.is_loaded()));
        terminals.retain(|terminal| self.session.grant.covers(&terminal.id));
        Terminals { terminals, loading: !loaded }
    }

    fn activity(&self) -> Activity {
        let terminals = self.services.terminals.fleet.read(|registry| {
            let open = registry.entries().filter(|entry| entry.record.closed_at.is_none());
            let seen = open.filter(|entry| self.session.grant.sees(&entry.record));
            seen.filter_map(|entry| entry.printed.clone()).collect()
        });
        Activity { terminals }
    }

    async fn change_tab(&self, change: impl FnOnce(&mut Layout) -> Result<Tab>) -> Result<Outcome> {
        let tab = self.services.terminals.fleet.apply(|registry| change(&mut registry.layout))?;
        self.services.journal.durable().await.map(|()| Outcome::of(&tab))
    }
}

/// Checks a title, a name or a key. An empty one is none.
fn label(what: &str, text: Option<String>) -> Result<Option<String>> {
    match text {
        Some(text) if text.len() > limits::LABEL_BYTES => {
            Err(Error::invalid(format!("the {what} is longer than {} bytes", limits::LABEL_BYTES)))
        }
        text => Ok(text.filter(|text| !text.is_empty())),
    }
}

fn check_ratio(ratio: f64) -> Result<()> {
    let (least, most) = limits::RATIO.into_inner();
    match limits::RATIO.contains(&ratio) {
        true => Ok(()),
        false => {
            Err(Error::invalid(format!("a ratio of {ratio} is not between {least} and {most}")))
        }
    }
}
