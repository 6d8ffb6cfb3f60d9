//! Every method, defined once: its name, its parameters and its result.

mod activity;
mod agent;
mod browse;
mod clone;
mod files;
mod notes;
mod orca;
mod page;
mod rescue;
mod server;
mod setup;
mod terminal;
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
pub use self::files::*;
pub use self::notes::*;
pub use self::orca::*;
pub use self::page::*;
pub use self::rescue::*;
pub use self::server::*;
pub use self::setup::*;
pub use self::terminal::*;
pub use self::upload::*;
pub use self::workspace::*;
pub use self::worktree::*;
use crate::stats::Stats;
use crate::terminal::Terminal;
use crate::workspace::{Tab, Workspace};
use crate::worktree::{Repo, Worktree};

/// The parameters of a method, which also stand for the method itself.
pub trait Method: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Send + 'static;
}

/// Does something for the types of every method, such as writing them out as TypeScript.
pub trait Visitor {
    fn method<M: Method<Output: TS> + TS>(&mut self);
}

/// The result of a method that has nothing to say.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Done {}

macro_rules! methods {
    ($($name:literal $params:ident -> $output:ty,)*) => {
        $(impl Method for $params {
            const NAME: &'static str = $name;
            type Output = $output;
        })*

        /// A request whose parameters have been read.
        #[derive(Debug)]
        pub enum Call {
            $($params($params),)*
        }

        impl Call {
            pub const NAMES: &[&str] = &[$($name),*];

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

        pub fn visit_all(visitor: &mut impl Visitor) {
            $(visitor.method::<$params>();)*
        }
    };
}

methods! {
    "auth.login" AuthLogin -> Session,
    "server.ping" ServerPing -> Pong,
    "server.stats" ServerStats -> Stats,
    "server.setup" ServerSetup -> Setup,
    "server.stop" ServerStop -> Stopped,
    "token.create" TokenCreate -> NewToken,
    "token.list" TokenList -> Tokens,
    "token.revoke" TokenRevoke -> Revoked,
    "orca.address" OrcaAddress -> OrcaEndpoints,
    "terminal.create" TerminalCreate -> Terminal,
    "terminal.split" TerminalSplit -> Terminal,
    "terminal.list" TerminalList -> Terminals,
    "terminal.show" TerminalShow -> Terminal,
    "terminal.rename" TerminalRename -> Terminal,
    "terminal.resize" TerminalResize -> Terminal,
    "terminal.restart" TerminalRestart -> Terminal,
    "terminal.close" TerminalClose -> Terminal,
    "terminal.send" TerminalSend -> Sent,
    "terminal.read" TerminalRead -> Lines,
    "terminal.wait" TerminalWait -> Terminal,
    "terminal.attach" TerminalAttach -> Attached,
    "terminal.activity" TerminalActivity -> Activity,
    "terminal.usage" TerminalUsage -> Usage,
    "terminal.jobs" TerminalJobs -> RunningJobs,
    "terminal.upload" TerminalUpload -> Uploaded,
    "workspace.get" WorkspaceGet -> Workspace,
    "events.subscribe" EventsSubscribe -> Subscribed,
    "tab.rename" TabRename -> Tab,
    "tab.move" TabMove -> Tab,
    "tab.resize" TabResize -> Tab,
    "page.open" PageOpen -> PageOpened,
    "page.list" PageList -> Pages,
    "page.screenshot" PageScreenshot -> Screenshot,
    "page.eval" PageEval -> Evaluated,
    "page.close" PageClose -> PageClosed,
    "repo.add" RepoAdd -> Repo,
    "repo.clone" RepoClone -> Repo,
    "repo.cloneProgress" RepoCloneProgress -> CloneProgress,
    "repo.cloneCancel" RepoCloneCancel -> Done,
    "repo.list" RepoList -> Repos,
    "repo.rm" RepoRm -> RepoRemoved,
    "repo.hooks" RepoHooks -> HookReview,
    "repo.trust" RepoTrust -> HookReview,
    "worktree.create" WorktreeCreate -> Worktree,
    "worktree.list" WorktreeList -> Worktrees,
    "worktree.show" WorktreeShow -> Worktree,
    "worktree.rm" WorktreeRm -> Removal,
    "rescue.list" RescueList -> Rescues,
    "rescue.restore" RescueRestore -> Worktree,
    "rescue.drop" RescueDrop -> Dropped,
    "agent.start" AgentStart -> Terminal,
    "agent.list" AgentList -> Agents,
    "agent.wait" AgentWait -> Terminal,
    "agent.release" AgentRelease -> Released,
    "agent.report" AgentReport -> Terminal,
    "repo.annotate" RepoAnnotate -> Repo,
    "worktree.annotate" WorktreeAnnotate -> Worktree,
    "git.status" GitStatus -> Changes,
    "git.diff" GitDiff -> Diff,
    "git.refs" GitRefs -> Names,
    "git.files" GitFiles -> Names,
    "git.show" GitShow -> FileContent,
    "files.browse" FilesBrowse -> Folder,
    "files.list" FilesList -> Listing,
    "files.read" FilesRead -> FileContent,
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

use {params, results};
