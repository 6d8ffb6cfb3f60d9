//! The calls that the client makes for its user. Each is safe to repeat after a lost connection.

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    AgentAnswer, AgentProfiles, AgentRelease, AgentResume, AgentStart, ProfileSummary, RepoAdd,
    TabRename, TabResize, TerminalClose, TerminalCreate, TerminalRename, TerminalRestart,
    TerminalSplit, WorktreeCreate,
};

use crate::link::Link;

/// One thing to ask of the server.
#[derive(Debug, Clone)]
pub enum Request {
    Create(TerminalCreate),
    Split(TerminalSplit),
    /// Makes a worktree, and then starts the terminal in it.
    CreateWorktree(WorktreeCreate, TerminalCreate),
    StartAgent(AgentStart),
    AddRepo(RepoAdd),
    ListProfiles,
    Answer(AgentAnswer),
    Close(TerminalClose),
    Release(AgentRelease),
    Restart(TerminalRestart),
    Resume(AgentResume),
    RenameTerminal(TerminalRename),
    RenameTab(TabRename),
    MoveDivider(TabResize),
}

/// What a request has come to.
pub enum Outcome {
    /// The workspace shows it, and there may be something more to say.
    Done(Option<String>),
    /// A terminal to turn to, and what its maker should know.
    Started(TerminalId, Vec<String>),
    Profiles(Vec<ProfileSummary>),
}

impl Request {
    /// Whether the keys that follow are meant for what it opens, and so have to wait for it.
    pub fn takes_the_keys(&self) -> bool {
        matches!(self, Self::Create(_) | Self::Split(_) | Self::ListProfiles)
    }

    /// Makes the calls.
    pub async fn perform(self, mut link: Link) -> Result<Outcome> {
        let started = |id| Outcome::Started(id, Vec::new());
        match self {
            Self::Create(params) => return Ok(started(link.call(&params).await?.value.id)),
            Self::Split(params) => return Ok(started(link.call(&params).await?.value.id)),
            Self::CreateWorktree(params, terminal) => {
                let worktree = link.call(&params).await?.value;
                let terminal =
                    TerminalCreate { worktree: Some(worktree.id.to_string()), ..terminal };
                return Ok(Outcome::Started(
                    link.call(&terminal).await?.value.id,
                    worktree.warnings,
                ));
            }
            Self::StartAgent(params) => {
                let terminal = link.call(&params).await?.value;
                let warnings = terminal.agent.map(|agent| agent.warnings).unwrap_or_default();
                return Ok(Outcome::Started(terminal.id, warnings));
            }
            Self::AddRepo(params) => {
                let name = link.call(&params).await?.value.name;
                return Ok(Outcome::Done(Some(format!("Added {name}."))));
            }
            Self::ListProfiles => {
                return Ok(Outcome::Profiles(link.call(&AgentProfiles {}).await?.value.profiles));
            }
            Self::Release(params) => {
                let released = link.call(&params).await?.value;
                let kept = released.kept.map(|why| format!("Its worktree is kept: {why}"));
                return Ok(Outcome::Done(kept.or(released.warnings.into_iter().next())));
            }
            Self::Answer(params) => _ = link.call(&params).await?,
            Self::Close(params) => _ = link.call(&params).await?,
            Self::Restart(params) => _ = link.call(&params).await?,
            Self::Resume(params) => _ = link.call(&params).await?,
            Self::RenameTerminal(params) => _ = link.call(&params).await?,
            Self::RenameTab(params) => _ = link.call(&params).await?,
            Self::MoveDivider(params) => _ = link.call(&params).await?,
        }
        Ok(Outcome::Done(None))
    }
}
