//! Every method, defined once: its name, its types, who may call it, what it does, how long it may
//! take, and whether MCP offers it.

mod activity;
mod agent;
mod browse;
mod clone;
mod copy;
mod editing;
mod files;
mod host;
mod link;
mod notes;
mod operation;
mod orca;
mod page;
mod preview;
mod push;
mod rescue;
mod review;
mod search;
mod server;
mod setup;
mod terminal;
mod traits;
mod upload;
mod workspace;
mod worktree;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::activity::*;
pub use self::agent::*;
pub use self::browse::*;
pub use self::clone::*;
pub use self::copy::*;
pub use self::editing::*;
pub use self::files::*;
pub use self::host::*;
pub use self::link::*;
pub use self::notes::*;
pub use self::operation::*;
pub use self::orca::*;
pub use self::page::*;
pub use self::preview::*;
pub use self::push::*;
pub use self::rescue::*;
pub use self::review::*;
pub use self::search::*;
pub use self::server::*;
pub use self::setup::*;
pub use self::terminal::*;
pub use self::traits::*;
pub use self::upload::*;
pub use self::workspace::*;
pub use self::worktree::*;
use crate::message::Message;
use crate::review::Comment;
use crate::stats::Stats;
use crate::terminal::Terminal;
use crate::workspace::{Tab, Workspace};
use crate::worktree::{Repo, Worktree};

/// The parameters of a method, which also stand for the method itself.
pub trait Method: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    const TRAITS: Traits;
    type Output: Serialize + DeserializeOwned + Send + 'static;
}

/// Does something for the types of every method, such as writing them out as TypeScript.
pub trait Visitor {
    fn method<M: Method<Output: TS> + TS + schemars::JsonSchema>(&mut self);
}

/// The result of a method that has nothing to say.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Done {}

macro_rules! methods {
    ($($name:literal $params:ident -> $output:ident:
        $access:ident $(($terminal:ident))?, $effect:ident, $timing:ident $(, $tool:ident)?;)*) => {
        $(impl Method for $params {
            const NAME: &'static str = $name;
            const TRAITS: Traits = Traits {
                effect: Effect::$effect,
                timing: Timing::$timing,
                is_tool: !stringify!($($tool)?).is_empty(),
            };
            type Output = $output;
        })*

        /// A request whose parameters have been read.
        #[derive(Debug)]
        pub enum Call {
            $($params($params),)*
        }

        impl Call {
            pub const NAMES: &[&str] = &[$($name),*];

            /// The row of its method in the table.
            pub fn traits(&self) -> Traits {
                match self {
                    $(Self::$params(_) => $params::TRAITS,)*
                }
            }

            /// What a token needs to make this call.
            pub fn permission(&self) -> Permission<'_> {
                match self {
                    $(Self::$params(_params) => Permission::$access $((&_params.$terminal))?,)*
                }
            }

            /// Reads the parameters of `method`; `None` if there is no such method.
            pub fn read<'de, D: serde::Deserializer<'de>>(
                method: &str,
                params: D,
            ) -> Option<Result<Self, D::Error>> {
                match method {
                    $($name => Some($params::deserialize(params).map(Self::$params)),)*
                    _ => None,
                }
            }
        }

        /// Shows `visitor` every method, in the order of the table.
        pub fn visit_all(visitor: &mut impl Visitor) {
            $(visitor.method::<$params>();)*
        }
    };
}

// "name" Parameters -> Result: Permission, Effect, Timing[, tool];
// Tokens, sharing, stopping the server, trusting hooks and dropping rescues are left to people: they are no tools.
methods! {
    "auth.login" AuthLogin -> Session: Overview, Adds, Quick;
    "auth.logout" AuthLogout -> Revoked: Overview, Removes, Quick;
    "server.ping" ServerPing -> Pong: Overview, Reads, Quick;
    "server.stats" ServerStats -> Stats: Overview, Reads, Quick;
    "server.setup" ServerSetup -> Setup: Full, Reads, Quick;
    "server.stop" ServerStop -> Stopped: Full, Removes, Quick;
    "server.notes" ServerNotes -> NoteList: Full, Reads, Quick;
    "server.annotate" ServerAnnotate -> Done: Full, Adds, Quick;
    "host.list" HostList -> Hosts: Full, Reads, Disk;
    "host.add" HostAdd -> HostAdded: Full, Adds, Disk;
    "host.rm" HostRm -> HostRemoved: Full, Removes, Disk;
    "host.drain" HostDrain -> Drained: Full, Adds, Steps;
    "token.create" TokenCreate -> NewToken: Full, Acts, Quick;
    "token.invite" TokenInvite -> Invitation: Full, Acts, Quick;
    "token.list" TokenList -> Tokens: Full, Reads, Quick;
    "token.revoke" TokenRevoke -> Revoked: Full, Removes, Quick;
    "push.key" PushKey -> PushPublicKey: Overview, Adds, Quick;
    "push.subscribe" PushSubscribe -> Done: Overview, Adds, Quick;
    "push.unsubscribe" PushUnsubscribe -> Done: Overview, Removes, Quick;
    "push.test" PushTest -> PushAnswer: Overview, Acts, Disk;
    "push.seen" PushSeen -> Done: View(id), Adds, Quick;
    "orca.address" OrcaAddress -> OrcaEndpoints: Full, Adds, Quick;
    "terminal.create" TerminalCreate -> Terminal: Full, Starts, Quick, tool;
    "terminal.split" TerminalSplit -> Terminal: Full, Starts, Quick;
    "terminal.list" TerminalList -> Terminals: Overview, Reads, Quick, tool;
    "terminal.show" TerminalShow -> Terminal: View(id), Reads, Quick, tool;
    "terminal.rename" TerminalRename -> Terminal: Control(id), Adds, Quick;
    "terminal.resize" TerminalResize -> Terminal: Control(id), Adds, Quick;
    "terminal.restart" TerminalRestart -> Terminal: Control(id), Acts, Quick, tool;
    "terminal.close" TerminalClose -> Terminal: Control(id), Removes, Quick, tool;
    "terminal.send" TerminalSend -> Sent: Control(id), Acts, Quick, tool;
    "terminal.read" TerminalRead -> Lines: View(id), Reads, Quick, tool;
    "terminal.search" TerminalSearch -> TerminalMatches: Overview, Reads, Disk, tool;
    "terminal.wait" TerminalWait -> Terminal: View(id), Reads, Quick, tool;
    "terminal.attach" TerminalAttach -> Attached: View(id), Reads, Quick;
    "terminal.activity" TerminalActivity -> Activity: Overview, Reads, Quick;
    "terminal.usage" TerminalUsage -> Usage: Overview, Reads, Quick;
    // A command line may hold a secret that the screen does not show.
    "terminal.jobs" TerminalJobs -> RunningJobs: Control(id), Reads, Quick;
    "terminal.upload" TerminalUpload -> Uploaded: Control(id), Adds, Quick;
    "workspace.get" WorkspaceGet -> Workspace: Overview, Reads, Quick;
    "workspace.latest" WorkspaceLatest -> LatestTab: Overview, Reads, Quick;
    "workspace.focus" WorkspaceFocus -> Done: Control(id), Adds, Quick;
    "events.subscribe" EventsSubscribe -> Subscribed: Overview, Reads, Quick;
    "tab.rename" TabRename -> Tab: Full, Adds, Quick;
    "tab.move" TabMove -> Tab: Full, Adds, Quick;
    "tab.resize" TabResize -> Tab: Full, Adds, Quick;
    "page.open" PageOpen -> PageOpened: Full, Starts, Quick, tool;
    "page.list" PageList -> Pages: Full, Reads, Quick, tool;
    "page.screenshot" PageScreenshot -> Screenshot: Full, Reads, Quick, tool;
    "page.eval" PageEval -> Evaluated: Full, Acts, Quick, tool;
    "page.close" PageClose -> PageClosed: Full, Removes, Quick, tool;
    "preview.open" PreviewOpen -> PreviewLink: Full, Adds, Quick, tool;
    "preview.list" PreviewList -> Previews: Full, Reads, Quick, tool;
    "preview.share" PreviewShare -> PreviewLink: Full, Adds, Quick;
    "preview.close" PreviewClose -> PreviewClosed: Full, Removes, Quick, tool;
    "forward" Forward -> ForwardRoute: Full, Reads, Quick;
    // A link may hold a sign-in's secret, and what it leads to is for the user alone to open.
    "link.offer" LinkOffer -> Offer: Full, Adds, Quick;
    "link.list" LinkList -> Offers: Full, Reads, Quick;
    "link.dismiss" LinkDismiss -> Done: Full, Removes, Quick;
    "link.deliver" LinkDeliver -> Delivered: Full, Acts, Quick;
    "repo.add" RepoAdd -> Repo: Full, Adds, Disk, tool;
    "repo.clone" RepoClone -> Repo: Full, Adds, Steps;
    "repo.cloneProgress" RepoCloneProgress -> CloneProgress: Full, Reads, Disk;
    "repo.cloneCancel" RepoCloneCancel -> Done: Full, Removes, Disk;
    "repo.list" RepoList -> Repos: Lists, Reads, Disk, tool;
    "repo.rm" RepoRm -> RepoRemoved: Full, Removes, Disk;
    "repo.hooks" RepoHooks -> HookReview: Full, Reads, Disk;
    "repo.trust" RepoTrust -> HookReview: Full, Adds, Disk;
    "worktree.create" WorktreeCreate -> Worktree: Full, Adds, Steps, tool;
    "worktree.list" WorktreeList -> Worktrees: Lists, Reads, Disk, tool;
    "worktree.show" WorktreeShow -> Worktree: Lists, Reads, Disk, tool;
    "worktree.run" WorktreeRun -> Terminal: Full, Starts, Disk, tool;
    "worktree.rm" WorktreeRm -> Removal: Full, Removes, Steps, tool;
    "worktree.commit" WorktreeCommit -> Operated: Full, Starts, Steps, tool;
    "worktree.sync" WorktreeSync -> Operated: Full, Starts, Steps, tool;
    "worktree.push" WorktreePush -> Operated: Full, Starts, Steps, tool;
    "worktree.pr" WorktreePr -> Operated: Full, Starts, Steps, tool;
    "worktree.land" WorktreeLand -> Operated: Full, Starts, Steps, tool;
    "worktree.resolve" WorktreeResolve -> Message: Full, Starts, Disk, tool;
    "worktree.progress" WorktreeProgress -> OperationProgress: Full, Reads, Disk, tool;
    "worktree.cancel" WorktreeCancel -> Done: Full, Removes, Disk, tool;
    "worktree.conflicts" WorktreeConflicts -> Conflicts: Full, Reads, Steps, tool;
    "review.add" ReviewAdd -> Comment: Full, Adds, Disk, tool;
    "review.list" ReviewList -> Comments: Full, Reads, Disk, tool;
    "review.rm" ReviewRm -> Done: Full, Removes, Disk, tool;
    "review.send" ReviewSend -> Message: Full, Starts, Disk, tool;
    "rescue.list" RescueList -> Rescues: Full, Reads, Disk, tool;
    "rescue.restore" RescueRestore -> Worktree: Full, Adds, Steps, tool;
    "rescue.drop" RescueDrop -> Dropped: Full, Removes, Steps;
    "agent.start" AgentStart -> Terminal: Full, Starts, Steps, tool;
    "agent.placement" AgentPlacement -> Suitability: Full, Adds, Quick;
    "agent.list" AgentList -> Agents: Lists, Reads, Quick, tool;
    "agent.wait" AgentWait -> Waited: Lists, Reads, Quick, tool;
    "agent.release" AgentRelease -> Released: Full, Removes, Steps, tool;
    "agent.report" AgentReport -> Terminal: Control(id), Adds, Quick;
    "agent.tell" AgentTell -> Message: ControlNamed(id), Starts, Quick, tool;
    "agent.withdraw" AgentWithdraw -> Message: ControlNamed(id), Removes, Quick;
    "agent.answer" AgentAnswer -> Terminal: ControlNamed(id), Acts, Quick, tool;
    "agent.result" AgentResult -> Answer: ViewNamed(id), Reads, Quick, tool;
    "agent.explain" AgentExplain -> Explanation: ViewNamed(id), Reads, Quick, tool;
    "agent.resume" AgentResume -> Resumed: Full, Starts, Steps, tool;
    "agent.sleep" AgentSleep -> Terminal: ControlNamed(id), Removes, Quick, tool;
    "agent.profiles" AgentProfiles -> Profiles: Full, Reads, Disk, tool;
    "repo.annotate" RepoAnnotate -> Repo: Full, Adds, Disk;
    "worktree.annotate" WorktreeAnnotate -> Worktree: Full, Adds, Disk;
    "git.status" GitStatus -> Changes: Full, Reads, Disk, tool;
    "git.diff" GitDiff -> Diff: Full, Reads, Disk, tool;
    "git.changes" GitChanges -> ChangeList: Full, Reads, Disk, tool;
    "git.stage" GitStage -> Operated: Full, Adds, Steps, tool;
    "git.discard" GitDiscard -> Operated: Full, Removes, Steps, tool;
    "git.fetch" GitFetch -> Operated: Full, Starts, Steps;
    "git.log" GitLog -> Log: Full, Reads, Disk;
    "git.refs" GitRefs -> Names: Full, Reads, Disk;
    "git.files" GitFiles -> Names: Full, Reads, Disk;
    "git.show" GitShow -> FileContent: Full, Reads, Disk;
    "files.browse" FilesBrowse -> Folder: Full, Reads, Disk;
    "files.list" FilesList -> Listing: Full, Reads, Disk;
    "files.read" FilesRead -> FileContent: Full, Reads, Disk;
    "files.stat" FilesStat -> FileStatus: Full, Reads, Disk;
    "files.search" FilesSearch -> FileMatches: Full, Reads, Disk;
    "files.watch" FilesWatch -> FilesVersion: Full, Reads, Disk;
    "files.write" FilesWrite -> Done: Full, Acts, Disk;
    "files.mkdir" FilesMkdir -> Done: Full, Acts, Disk;
    "files.move" FilesMove -> Done: Full, Acts, Disk;
    "files.rm" FilesRm -> Operated: Full, Removes, Steps;
    "cp" Cp -> Copied: Full, Adds, Disk;
}

/// Defines parameters. Unknown names are refused, so that a misspelt one cannot pass unnoticed.
///
/// The comments on them are also what an MCP client is told about a tool and its arguments.
macro_rules! params {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
        #[derive(schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[ts(optional_fields)]
        $item
    )*};
}

/// Defines results. Unknown names are ignored, so that a later server can add to them.
macro_rules! results {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

use params;
pub(crate) use results;
