//! `berth agent`: agents in worktrees of their own, and the status of any terminal.

mod describe;
mod report;
mod start;

use berth_shared::ids::TerminalId;
use berth_shared::methods::{AgentList, AgentRelease, AgentWait, TerminalShow};
use berth_shared::status::StatusState;
use berth_shared::time::Span;
use berth_shared::{Code, Result};

use crate::context::Context;
use crate::link::Link;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a worktree, start a command in it and type a prompt, and print the agent's id
    Start(Box<start::Start>),
    /// List the agents that are not released, those that need input first
    #[command(visible_alias = "ls")]
    List {
        /// Add the released ones that are still on record
        #[arg(long, short)]
        all: bool,
        /// Only the children of this terminal
        #[arg(long, value_name = "ID")]
        parent: Option<TerminalId>,
    },
    /// Wait until an agent needs input, is idle or has ended
    Wait {
        /// An agent's name, or the id of any terminal
        id: String,
        /// Wait for these instead: working, needs_input, idle, ended, unknown
        #[arg(long = "for", value_name = "STATUS,...", value_delimiter = ',')]
        states: Option<Vec<StatusState>>,
        /// Fail after this long
        #[arg(long, value_name = "DURATION", default_value = "1h", allow_hyphen_values = true)]
        timeout: Span,
        /// How long an idleness that rests on silence alone must last [default: 5s]
        #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
        idle: Option<Span>,
    },
    /// Close an agent, and remove its worktree and branch if nothing would be lost
    Release {
        /// An agent's name or id
        id: String,
        /// Release the agents that it started too, and theirs
        #[arg(long)]
        children: bool,
        /// Save what would be lost, and remove the worktree all the same
        #[arg(long, short)]
        force: bool,
        /// Leave the worktree as it is
        #[arg(long, conflicts_with = "force")]
        keep_worktree: bool,
    },
    /// Say what the program in this terminal is doing; meant for an agent's hooks
    Report(report::Report),
}

impl Command {
    /// Runs one `berth agent` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Start(start) => start.run(context).await,
            Self::List { all, parent } => {
                let params = AgentList { all: Some(all), parent };
                context.call(params, |listed| describe::list(context, listed)).await
            }
            Self::Wait { id, states, timeout, idle } => {
                let params = AgentWait { id, states, timeout: None, idle };
                let within = |left| AgentWait { timeout: Some(left), ..params.clone() };
                let reply = context.connect().await?.wait(&params.id, timeout, within).await?;
                context.output.result(&reply.json, || describe::waited(&reply.value));
                Ok(())
            }
            Self::Release { id, children, force, keep_worktree } => {
                let [children, force, keep_worktree] = [children, force, keep_worktree].map(Some);
                let params = AgentRelease { id, children, force, keep_worktree };
                context.call(params, |released| describe::released(context, released)).await
            }
            Self::Report(report) => report.run(context).await,
        }
    }
}

/// The terminal that this command runs in, unless it is another server's.
pub(super) async fn default_parent(context: &Context, link: &mut Link) -> Option<TerminalId> {
    let show = TerminalShow { id: own_terminal(context)? };
    match link.call(&show).await {
        Err(error) if error.code == Code::NotFound => None,
        _ => Some(show.id),
    }
}

/// The terminal that this command runs in, unless the command goes to another host.
fn own_terminal(context: &Context) -> Option<TerminalId> {
    let id = berth_shared::paths::variable("BERTH_TERMINAL_ID").filter(|_| context.host.is_none());
    id?.to_str()?.parse().ok()
}
