//! The methods that take a review's comments, or a conflict, to a worktree's agent.

use berth_shared::ids::{MessageId, WorktreeId};
use berth_shared::message::Message;
use berth_shared::methods::{
    AgentTell, Comments, GitStatus, ReviewList, ReviewSend, WorktreeResolve,
};
use berth_shared::review::Comment;
use berth_shared::terminal::{Cause, State, Terminal};
use berth_shared::worktree::Unfinished;
use berth_shared::{Code, Error, Result, ids};

use super::{Context, label};

impl Context {
    pub(super) async fn list_comments(&self, asked: ReviewList) -> Result<Comments> {
        let worktrees = &self.services.worktrees;
        let id = worktrees.select_worktree(&asked.worktree).await?;
        Ok(Comments { comments: worktrees.comments(&id).await? })
    }

    /// Queues a worktree's comments as one message.
    pub(super) async fn send_comments(&self, asked: ReviewSend) -> Result<Message> {
        let worktrees = &self.services.worktrees;
        let id = worktrees.select_worktree(&asked.worktree).await?;
        let key = label("key", asked.key)?.unwrap_or_else(ids::random_key);
        let own = MessageId::of_key(&key);
        let mut comments = worktrees.comments(&id).await?;
        if comments.iter().any(|it| it.sent.as_ref() == Some(&own)) {
            // A repeat, whose message cannot have the comments that were added since.
            comments.retain(|it| it.sent.as_ref() == Some(&own));
        } else if asked.all != Some(true) {
            comments.retain(|it| it.sent.is_none());
        }
        if comments.is_empty() {
            return Err(Error::new(Code::NothingToDo, "there is no comment to send")
                .hint("add one with `berth review add`, or pass --all to send them again"));
        }
        let message =
            self.tell_agent_of(&id, asked.agent, review_text(&comments), Some(key)).await?;
        worktrees.mark_sent(&id, &comments, &message.id).await.map(|()| message)
    }

    /// Asks a worktree's agent to resolve the conflicts that are open there.
    pub(super) async fn ask_to_resolve(&self, asked: WorktreeResolve) -> Result<Message> {
        let worktrees = &self.services.worktrees;
        let id = worktrees.select_worktree(&asked.worktree).await?;
        let changes = worktrees.changes(&GitStatus { worktree: id.to_string() }).await?;
        let unfinished = changes.unfinished.ok_or_else(|| {
            Error::new(Code::NothingToDo, "no rebase or merge is open, and no file is in conflict")
        })?;
        self.tell_agent_of(&id, asked.agent, conflict_text(&unfinished), asked.key).await
    }

    async fn tell_agent_of(
        &self,
        worktree: &WorktreeId,
        agent: Option<String>,
        text: String,
        key: Option<String>,
    ) -> Result<Message> {
        let id = agent.map_or_else(|| self.only_agent(worktree), Ok)?;
        self.tell(AgentTell { id, text, key, wait: None, timeout: None }).await
    }

    /// The id of the one agent that runs or sleeps in a worktree.
    fn only_agent(&self, worktree: &WorktreeId) -> Result<String> {
        let is_agent = |it: &Terminal| {
            let is_asleep = it.exit.as_ref().is_some_and(|exit| exit.cause == Cause::Asleep);
            (it.agent.is_some() || it.profile.is_some())
                && it.worktree.as_ref().is_none_or(|own| own == worktree)
                && it.closed_at.is_none()
                && (it.state != State::Ended || is_asleep)
        };
        let agents = self.services.worktrees.terminals_of(worktree).into_iter().filter(is_agent);
        match &agents.map(|terminal| terminal.id.to_string()).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::new(Code::NotFound, "no agent runs in this worktree")
                .hint("start one there, or name a terminal with --agent")),
            several => Err(Error::new(Code::Ambiguous, "several agents run in this worktree")
                .hint(format!("name one with --agent: {}", several.join(", ")))
                .with("candidates", several)),
        }
    }
}

fn review_text(comments: &[Comment]) -> String {
    let mut text = "Please address these review comments on your changes.".to_owned();
    for Comment { path, line, end_line, text: said, code, commit, outdated, .. } in comments {
        let lines = if end_line > line { format!("{line}-{end_line}") } else { line.to_string() };
        let note = match commit {
            Some(commit) => format!(" (as of commit {})", commit.get(..10).unwrap_or(commit)),
            None if *outdated => " (changed since)".to_owned(),
            None => String::new(),
        };
        text += &format!("\n\n{}:{lines}{note}\n> {code}\n{}", printable(path), said.trim());
    }
    text
}

fn conflict_text(Unfinished { command, conflicts }: &Unfinished) -> String {
    let files: String = conflicts.iter().map(|path| format!("\n- {}", printable(path))).collect();
    let (what, end) = match command {
        Some(command) => (
            format!("A git {command} has stopped in this worktree."),
            format!(
                ", and run `GIT_EDITOR=true git {command} --continue` until it is finished. Do not abort it"
            ),
        ),
        None => ("Files are in conflict in this worktree.".to_owned(), String::new()),
    };
    format!(
        "{what} Resolve the conflicts so that the intent of both sides is kept, stage the files{end}.{files}"
    )
}

/// A path on one line, so that a file's name cannot pass for the user's words.
fn printable(path: &str) -> String {
    if path.contains(char::is_control) { format!("{path:?}") } else { path.to_owned() }
}
