//! `berth review`: comments on a worktree's lines, and sending them to its agent.

use berth_shared::ids::{self, CommentId};
use berth_shared::message::Message;
use berth_shared::methods::{Comments, ReviewAdd, ReviewList, ReviewRm, ReviewSend};
use berth_shared::{Error, Result};

use crate::context::Context;
use crate::output::{escape, name, note};
use crate::selector::selector;
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Comment on lines of a file, and print the comment's id
    Add {
        /// An id, a name, a branch or a path [default: the current directory]
        worktree: Option<String>,
        /// The file, from the top of the worktree
        #[arg(long, allow_hyphen_values = true)]
        path: String,
        /// A line, or a range such as 10-14
        #[arg(long, value_parser = parse_lines)]
        line: (u32, u32),
        /// What you have to say
        #[arg(long, allow_hyphen_values = true)]
        text: String,
        /// For removed lines: the commit whose version of the file has them
        #[arg(long, value_name = "REF")]
        commit: Option<String>,
    },
    /// List the comments, at the lines where their code is now
    #[command(visible_alias = "ls")]
    List {
        /// An id, a name, a branch or a path [default: the current directory]
        worktree: Option<String>,
    },
    /// Queue the new comments as one message to the worktree's agent
    Send {
        /// An id, a name, a branch or a path [default: the current directory]
        worktree: Option<String>,
        /// An agent's name, or a terminal's title or id [default: the worktree's only agent]
        #[arg(long)]
        agent: Option<TerminalName>,
        /// Also those that have been sent before
        #[arg(long)]
        all: bool,
    },
    /// Delete comments that are dealt with
    Rm {
        /// Their ids
        #[arg(required = true)]
        ids: Vec<CommentId>,
        /// An id, a name, a branch or a path [default: the current directory]
        #[arg(long)]
        worktree: Option<String>,
    },
}

impl Command {
    /// Runs one `berth review` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        // With a key, a call can be repeated when its reply is lost.
        let key = Some(ids::random_key());
        match self {
            Self::Add { worktree, path, line: (line, end), text, commit } => {
                let worktree = selector(context, worktree)?;
                let params = ReviewAdd {
                    worktree,
                    path,
                    line,
                    end_line: Some(end),
                    text,
                    code: None,
                    commit,
                    key,
                };
                context.call(params, |comment| comment.id.to_string()).await
            }
            Self::List { worktree } => {
                context.call(ReviewList { worktree: selector(context, worktree)? }, list).await
            }
            Self::Send { worktree, agent, all } => {
                let agent = TerminalName::find_agent_if_given(agent, context)
                    .await?
                    .map(|id| id.to_string());
                let worktree = selector(context, worktree)?;
                context.call(ReviewSend { worktree, agent, all: Some(all), key }, queued).await
            }
            Self::Rm { ids, worktree } => {
                let worktree = selector(context, worktree)?;
                context.call(ReviewRm { worktree, ids }, |_| String::new()).await
            }
        }
    }
}

fn parse_lines(text: &str) -> Result<(u32, u32)> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let lines = first.parse().ok().zip(last.parse().ok());
    lines.ok_or_else(|| Error::invalid("give a line such as 10, or a range such as 10-14"))
}

/// What has become of a message to an agent.
pub(super) fn queued(message: &Message) -> String {
    let reason = message.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    escape(&format!("Message {} is {}{reason}.", message.id, name(&message.state)))
}

fn list(Comments { comments }: &Comments) -> String {
    if comments.is_empty() {
        note("No comments. Add one with `berth review add`.");
    }
    let mut lines = Vec::new();
    for comment in comments {
        let end = if comment.end_line > comment.line {
            format!("-{}", comment.end_line)
        } else {
            String::new()
        };
        let marks = [
            (comment.commit.is_some(), " (earlier version)"),
            (comment.outdated, " (outdated)"),
            (comment.sent.is_some(), " (sent)"),
        ];
        let marks: String =
            marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark).collect();
        lines.push(format!("{}  {}:{}{end}{marks}", comment.id, comment.path, comment.line));
        lines.push(format!("  > {}", comment.code));
        lines.extend(comment.text.lines().map(|line| format!("  {line}")));
    }
    lines.iter().map(|line| escape(line) + "\n").collect()
}
