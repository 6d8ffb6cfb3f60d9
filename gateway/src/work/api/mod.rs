//! The methods of the native protocol, each a thin call to the services below.

mod agents;
mod conversation;
mod copy;
mod dispatch;
mod drain;
mod events;
mod jobs;
mod operations;
mod pages;
mod previews;
mod resuming;
mod review;
mod screen;
mod search;
mod server;
mod starting;
mod stats;
mod upload;
mod waiting;
mod worktrees;

use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::editing::Edit;
use berth_shared::methods::{
    Activity, Call, Done, FilesMkdir, PreviewClose, PreviewClosed, TabMove, TabRename, TabResize,
    TerminalList, Terminals,
};
use berth_shared::workspace::Tab;
use berth_shared::{Error, Result, limits};

use crate::bounds::{check_length, check_range};
use crate::bridge::{Deadline, Outcome, Session, UntilWritten};
use crate::config::Config;
use crate::health::Health;
use crate::quota::Holder;
use crate::setup::Observed;
use crate::work::agents::AgentService;
use crate::work::copies::Copies;
use crate::work::events::Events;
use crate::work::hosts::{self, HostService};
use crate::work::links::{self, Links};
use crate::work::notes::ServerNotes;
use crate::work::notifications::Push;
use crate::work::pages::PageService;
use crate::work::previews::PreviewService;
use crate::work::storage::journal::Journal;
use crate::work::storage::store::Store;
use crate::work::terminals::TerminalService;
use crate::work::terminals::fleet::Fleet;
use crate::work::terminals::registry::Layout;
use crate::work::terminals::resources::containment::Containment;
use crate::work::tokens::Tokens;
use crate::work::workers::disk::DiskPool;
use crate::work::worktrees::WorktreeService;
use crate::work::worktrees::editing::WATCH_WAIT;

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
    pub tokens: Arc<Tokens>,
    pub push: Arc<Push>,
    pub notes: ServerNotes,
    pub copies: Copies,
    pub terminals: Arc<TerminalService>,
    pub worktrees: Arc<WorktreeService>,
    pub pages: Arc<PageService>,
    pub hosts: Arc<HostService>,
    pub previews: PreviewService,
    pub links: Arc<Links>,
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
        let Services { config, setup, journal, terminals, pages, previews, links, agents, .. } =
            &*self.services;
        let token = &self.session.grant.token;
        let worktrees = self.services.worktrees.clone();
        self.deadline.extend(call.traits().timing.extension());
        // Git is about to reach a remote, or to run the user's filters and hooks.
        if matches!(
            call,
            Call::RepoAdd(_) | Call::RepoClone(_) | Call::WorktreeCreate(_) | Call::AgentStart(_)
        ) {
            terminals.environment.login.check().await;
        }
        match call {
            Call::AuthLogin(_) | Call::ServerPing(_) => {
                Err(Error::internal("the heartbeat plane answers this"))
            }
            Call::ServerSetup(_) => Ok(Outcome::of(&setup.get())),
            Call::ServerStats(_) => {
                self.bulky(async { Ok(Outcome::of(&self.stats().await)) }).await
            }
            Call::ServerStop(params) => self.stop(params).await,
            Call::ServerNotes(params) => {
                self.large(async { self.services.notes.list(params) }).await
            }
            Call::ServerAnnotate(params) => reply(self.services.notes.set(params).await),
            Call::HostList(params) => {
                self.deadline.extend(hosts::LONGEST_WAIT);
                let listed = Box::pin(self.services.hosts.list(params)).await;
                self.large(async { Ok(listed) }).await
            }
            Call::HostAdd(params) => reply(Box::pin(self.services.hosts.add(params)).await),
            Call::HostRm(params) => reply(Box::pin(self.services.hosts.remove(params)).await),
            Call::HostDrain(params) => reply(Box::pin(self.drain(params)).await),
            Call::TokenCreate(params) => reply(self.create_token(params).await),
            Call::TokenInvite(params) => reply(Box::pin(self.invite(params)).await),
            Call::AuthLogout(_) => reply(self.log_out().await),
            Call::PushKey(_) => reply(self.services.push.public_key().await),
            Call::PushSubscribe(params) => reply(self.services.push.subscribe(token, params).await),
            Call::PushUnsubscribe(params) => {
                reply(self.services.push.unsubscribe(token, &params.endpoint).await)
            }
            Call::PushTest(params) => {
                reply(Box::pin(self.services.push.test(token, &params.endpoint)).await)
            }
            Call::PushSeen(params) => reply(self.services.push.seen(token, &params)),
            Call::TokenList(_) => self.large(async { Ok(self.list_tokens()) }).await,
            Call::TokenRevoke(params) => reply(self.revoke_token(params).await),
            Call::OrcaAddress(_) => reply(self.orca_endpoints().await),
            Call::TerminalCreate(params) => reply(self.create_in_tab(params).await),
            Call::TerminalSplit(params) => reply(self.split(params).await),
            Call::TerminalRestart(params) => reply(self.restart(params).await),
            Call::TerminalClose(params) => {
                self.deadline.extend(config.terminal.grace);
                reply(terminals.close(&params.id).await)
            }
            Call::TerminalList(params) => self.large(async { Ok(self.list(params)) }).await,
            Call::TerminalShow(params) => reply(self.show(&params.id).await),
            Call::TerminalRename(params) => {
                let title = label("title", Some(params.title))?;
                let terminal = self.fleet().apply(|registry| registry.rename(&params.id, title))?;
                journal.durable().await.map(|()| Outcome::of(&terminal))
            }
            Call::TerminalResize(params) => reply(self.resize(params).await),
            Call::TerminalSend(params) => reply(self.send(params).await),
            Call::TerminalRead(params) => self.read(params).await,
            Call::TerminalSearch(params) => self.large(Box::pin(self.search(params))).await,
            Call::TerminalWait(params) => reply(self.wait(params).await),
            Call::TerminalAttach(params) => self.attach(params).await,
            Call::TerminalActivity(_) => self.large(async { Ok(self.activity()) }).await,
            Call::TerminalUsage(_) => self.bulky(async { reply(self.usage().await) }).await,
            Call::TerminalJobs(params) => reply(self.jobs(&params.id).await),
            Call::TerminalUpload(params) => reply(self.upload(params).await),
            Call::AgentStart(params) => reply(Box::pin(self.start_agent(params)).await),
            Call::AgentPlacement(params) => reply(Box::pin(self.suitability(params)).await),
            Call::AgentList(params) => self.large(async { Ok(agents.list(&params)) }).await,
            Call::AgentWait(params) => reply(Box::pin(self.wait_for_status(params)).await),
            Call::AgentRelease(params) => reply(Box::pin(self.release_agent(params)).await),
            Call::AgentReport(params) => reply(self.report_status(params).await),
            Call::AgentTell(params) => reply(Box::pin(self.tell(params)).await),
            Call::AgentWithdraw(params) => reply(Box::pin(self.withdraw(params)).await),
            Call::AgentAnswer(params) => reply(Box::pin(self.answer_question(params)).await),
            Call::AgentResult(params) => self.large(Box::pin(self.last_answer(&params.id))).await,
            Call::AgentExplain(params) => reply(Box::pin(self.explain(&params.id)).await),
            Call::AgentResume(params) => reply(Box::pin(self.resume(params)).await),
            Call::AgentSleep(params) => reply(Box::pin(self.sleep(&params.id)).await),
            Call::AgentProfiles(_) => Ok(Outcome::of(&terminals.list_profiles().await)),
            Call::PageOpen(params) => self.open_page(params).await,
            Call::PageList(params) => self.large(async { Ok(pages.list(params)) }).await,
            Call::PageScreenshot(params) => self.screenshot(params).await,
            Call::PageEval(params) => self.evaluate(params).await,
            Call::PageClose(params) => self.close_page(params).await,
            Call::PreviewOpen(params) => {
                reply(Box::pin(previews.open(params, token.id.clone())).await)
            }
            Call::PreviewList(_) => Ok(Outcome::of(&Box::pin(previews.list()).await)),
            Call::PreviewShare(params) => {
                let link = previews.share(params, token)?;
                reply(journal.durable().await.map(|()| link))
            }
            Call::PreviewClose(PreviewClose { id }) => {
                reply(previews.close(&id).await.map(|closed| PreviewClosed { id, closed }))
            }
            Call::Forward(params) => reply(Box::pin(previews.find_owner(params)).await),
            Call::LinkOffer(params) => reply(links.offer(params)),
            Call::LinkList(params) => {
                self.deadline.extend(links::LONGEST_WAIT);
                Ok(Outcome::of(&links.list(params).await))
            }
            Call::LinkDismiss(params) => {
                links.withdraw(|offer| offer.id == params.id);
                Ok(Outcome::of(&Done {}))
            }
            Call::LinkDeliver(params) => reply(Box::pin(self.deliver(params)).await),
            Call::WorkspaceGet(_) => self.large(async { Ok(self.workspace()) }).await,
            Call::WorkspaceLatest(_) => Ok(Outcome::of(&self.latest_tab())),
            Call::WorkspaceFocus(params) => reply(self.focus(params.id)),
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
            Call::RepoClone(params) => reply(Box::pin(worktrees.clone_repo(params)).await),
            Call::RepoCloneProgress(params) => reply(worktrees.clone_progress(&params)),
            Call::RepoCloneCancel(params) => reply(worktrees.cancel_clone(&params).await),
            Call::RepoList(_) => Ok(Outcome::of(&worktrees.list_repos())),
            Call::RepoRm(params) => reply(Box::pin(worktrees.remove_repo(params)).await),
            Call::RepoHooks(params) => reply(worktrees.review(&params.id).await),
            Call::RepoTrust(params) => reply(worktrees.trust(params).await),
            Call::WorktreeCreate(params) => {
                if worktrees.keyed(params.key.as_ref()).is_none() {
                    self.services.health.check_takes_work()?;
                }
                reply(Box::pin(worktrees.create(params, None)).await)
            }
            Call::WorktreeShow(params) => reply(worktrees.show(&params.id).await),
            Call::WorktreeRun(params) => reply(Box::pin(self.run_script(params)).await),
            Call::WorktreeRm(params) => {
                reply(Box::pin(worktrees.remove(params)).await.inspect(|_| previews.tend()))
            }
            Call::WorktreeList(params) => self.large(worktrees.list(params.repo.as_deref())).await,
            Call::RescueList(params) => self.large(worktrees.list_rescues(params)).await,
            Call::RescueRestore(params) => reply(Box::pin(worktrees.restore_rescue(params)).await),
            Call::RescueDrop(params) => reply(Box::pin(worktrees.drop_rescues(params)).await),
            Call::GitStatus(ref params) => self.fetching(&call, || worktrees.changes(params)).await,
            Call::GitDiff(ref params) => self.fetching(&call, || worktrees.diff(params)).await,
            Call::GitChanges(ref params) => {
                self.fetching(&call, || worktrees.list_changes(params)).await
            }
            Call::GitStage(_)
            | Call::GitDiscard(_)
            | Call::GitFetch(_)
            | Call::FilesRm(_)
            | Call::WorktreeCommit(_)
            | Call::WorktreeSync(_)
            | Call::WorktreePush(_)
            | Call::WorktreePr(_)
            | Call::WorktreeLand(_) => reply(Box::pin(self.operate(call)).await),
            Call::WorktreeProgress(params) => self.large(worktrees.progress(params)).await,
            Call::WorktreeCancel(params) => reply(worktrees.cancel(params).await.map(|()| Done {})),
            Call::WorktreeResolve(params) => reply(Box::pin(self.ask_to_resolve(params)).await),
            Call::WorktreeConflicts(params) => {
                // It may take seconds, in which other large replies go on.
                let conflicts = Box::pin(worktrees.conflicts(params)).await;
                self.large(async { conflicts }).await
            }
            Call::ReviewAdd(params) => reply(Box::pin(worktrees.add_comment(params)).await),
            Call::ReviewList(params) => self.large(Box::pin(self.list_comments(params))).await,
            Call::ReviewRm(params) => {
                reply(worktrees.remove_comments(params).await.map(|()| Done {}))
            }
            Call::ReviewSend(params) => reply(Box::pin(self.send_comments(params)).await),
            Call::RepoAnnotate(params) => reply(worktrees.annotate_repo(params).await),
            Call::WorktreeAnnotate(params) => reply(worktrees.annotate_worktree(params).await),
            Call::GitRefs(params) => self.large(worktrees.list_refs(params)).await,
            Call::GitFiles(ref params) => {
                self.fetching(&call, || worktrees.list_paths(params)).await
            }
            Call::GitShow(ref params) => self.fetching(&call, || worktrees.read_blob(params)).await,
            Call::GitLog(params) => self.large(worktrees.read_log(params)).await,
            Call::FilesStat(params) => reply(worktrees.stat_file(params).await),
            Call::FilesSearch(params) => self.large(worktrees.search_files(params)).await,
            Call::FilesWatch(params) => {
                self.deadline.extend(WATCH_WAIT);
                reply(worktrees.watch_files(params).await)
            }
            Call::FilesWrite(params) => reply(Box::pin(worktrees.write_file(params)).await),
            Call::FilesMkdir(FilesMkdir { worktree, path }) => {
                reply(Box::pin(worktrees.edit_file(&worktree, path, Edit::MakeFolder)).await)
            }
            Call::FilesMove(params) => reply(Box::pin(worktrees.move_file(params)).await),
            Call::FilesBrowse(params) => self.large(worktrees.browse(params)).await,
            Call::FilesList(params) => self.large(worktrees.list_files(params)).await,
            Call::FilesRead(params) => self.large(worktrees.read_file(params)).await,
            Call::Cp(params) => self.large(Box::pin(self.copy(params))).await,
        }
    }

    /// As [`Self::bulky`], for a result that has yet to be serialised.
    async fn large(
        &self,
        make: impl Future<Output = Result<impl serde::Serialize>>,
    ) -> Result<Outcome> {
        self.bulky(async { reply(make.await) }).await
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

    fn fleet(&self) -> &Fleet {
        &self.services.terminals.fleet
    }

    fn containment(&self) -> &Containment {
        self.services.terminals.resources.containment()
    }

    /// Whose quotas this call counts against.
    fn holder(&self) -> Holder {
        Holder::from(&*self.session.grant)
    }

    fn list(&self, TerminalList { all }: TerminalList) -> Terminals {
        let with_closed = all == Some(true);
        let (mut terminals, loaded) =
            self.fleet().read(|registry| (registry.terminals(with_closed), registry.is_loaded()));
        terminals.retain(|terminal| self.session.grant.covers(&terminal.id));
        Terminals { terminals, loading: !loaded }
    }

    fn activity(&self) -> Activity {
        let terminals = self.fleet().read(|registry| {
            let open = registry.entries().filter(|entry| entry.record.closed_at.is_none());
            let seen = open.filter(|entry| self.session.grant.sees(&entry.record));
            seen.filter_map(|entry| entry.printed.clone()).collect()
        });
        Activity { terminals }
    }

    async fn change_tab(&self, change: impl FnOnce(&mut Layout) -> Result<Tab>) -> Result<Outcome> {
        let tab = self.fleet().apply(|registry| change(&mut registry.layout))?;
        self.services.journal.durable().await.map(|()| Outcome::of(&tab))
    }
}

/// The outcome of a call that has a plain result.
fn reply(result: Result<impl serde::Serialize>) -> Result<Outcome> {
    result.map(|result| Outcome::of(&result))
}

/// Checks a title, a name or a key. An empty one is none.
fn label(what: &str, text: Option<String>) -> Result<Option<String>> {
    check_length(what, text.as_deref().unwrap_or_default(), limits::LABEL_BYTES)?;
    Ok(text.filter(|text| !text.is_empty()))
}

fn check_ratio(ratio: f64) -> Result<()> {
    check_range(format_args!("a ratio of {ratio}"), ratio, limits::RATIO)
}
