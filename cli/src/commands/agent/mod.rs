//! `berth agent`: agents in worktrees of their own, and the status of any terminal.

mod describe;
mod hook;
mod list;
mod place;
mod report;
mod start;
mod tell;
mod withdraw;

use berth_shared::ids::{QuestionId, TerminalId};
use berth_shared::methods::{
    AgentAnswer, AgentExplain, AgentProfiles, AgentRelease, AgentResult, AgentResume, AgentSleep,
    AgentWait, TerminalShow,
};
use berth_shared::status::StatusState;
use berth_shared::time::Span;
use berth_shared::{Code, Result};

use crate::context::Context;
use crate::link::Link;
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a worktree, start an agent in it and queue its prompt, and print the agent's id
    Start(Box<start::Start>),
    /// List the agents that are not released, those that need input first
    #[command(visible_alias = "ls")]
    List(list::List),
    /// Wait until agents need input, are idle or have ended
    Wait {
        /// Agents' names, or the titles or the starts of the ids of any terminals
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TerminalName>,
        /// Return when any of them does, and not when all do
        #[arg(long)]
        any: bool,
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
    /// Queue a message, which is delivered when the agent can take it
    Tell(tell::Tell),
    /// Take a message out of the queue, unless its delivery has begun
    Withdraw(withdraw::Withdraw),
    /// Pick a choice of the question that an agent is asking
    Answer {
        /// An agent's name, or the title or the start of the id of any terminal
        id: TerminalName,
        /// The question's id, as `agent wait` and `agent explain` show it
        #[arg(long, value_name = "ID")]
        question: QuestionId,
        /// The number of the choice, from 1
        #[arg(long, value_name = "N")]
        choice: u32,
    },
    /// Print the whole of an agent's last answer
    Result {
        /// An agent's name, or the title or the start of the id of any terminal
        id: TerminalName,
    },
    /// Show the signs behind a status, and any question and messages
    Explain {
        /// An agent's name, or the title or the start of the id of any terminal
        id: TerminalName,
    },
    /// Start an agent that has ended again, in the conversation that it had
    Resume {
        /// An agent's name, its title or the start of its id
        #[arg(required_unless_present = "all")]
        id: Option<TerminalName>,
        /// Every agent that has ended, as after a reboot, but those that sleep
        #[arg(long, conflicts_with = "id")]
        all: bool,
        /// Wait this long for free memory [default: 1h]
        #[arg(long, value_name = "TIME")]
        queue: Option<Span>,
    },
    /// End an idle agent's processes to free their memory; a message wakes it
    Sleep {
        /// An agent's name, its title or the start of its id
        id: TerminalName,
    },
    /// List the kinds of agent that Berth knows, and which are installed
    Profiles,
    /// Close an agent, and remove its worktree and branch if nothing would be lost
    Release {
        /// An agent's name, its title or the start of its id
        id: TerminalName,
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
    /// Pass on an event from standard input; meant for the hooks of a profile
    Hook(hook::Hook),
}

impl Command {
    /// Runs one `berth agent` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Start(start) => start.run(context).await,
            Self::List(list) => list.run(context).await,
            Self::Wait { ids, any, states, timeout, idle } => {
                let subject = ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                let ids = TerminalName::find_agents(&ids, context).await?;
                let mut ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
                let id = if ids.len() == 1 && !any { ids.remove(0) } else { String::new() };
                let ids = Some(ids).filter(|ids| !ids.is_empty());
                let params =
                    AgentWait { id, ids, any: any.then_some(true), states, timeout: None, idle };
                let within = |left| AgentWait { timeout: Some(left), ..params.clone() };
                let reply = context.connect().await?.wait(&subject, timeout, within).await?;
                context.output.result(&reply.json, || describe::waited(context, &reply.value));
                Ok(())
            }
            Self::Release { id, children, force, keep_worktree } => {
                let id = id.find_agent_for_certain(context, children).await?.to_string();
                let [children, force, keep_worktree] = [children, force, keep_worktree].map(Some);
                let params = AgentRelease { id, children, force, keep_worktree };
                context.call(params, |released| describe::released(context, released)).await
            }
            Self::Tell(tell) => tell.run(context).await,
            Self::Withdraw(withdraw) => withdraw.run(context).await,
            Self::Answer { id, question, choice } => {
                let id = id.find_agent(context).await?.to_string();
                let reply = context
                    .connect()
                    .await?
                    .call_once(&AgentAnswer { id, question, choice })
                    .await?;
                context.output.result(&reply.json, || describe::doing_now(context, &reply.value));
                Ok(())
            }
            Self::Result { id } => {
                let id = id.find_agent(context).await?.to_string();
                context.call(AgentResult { id }, describe::answer).await
            }
            Self::Explain { id } => {
                let id = id.find_agent(context).await?.to_string();
                let params = AgentExplain { id: id.clone() };
                context.call(params, |explained| describe::explained(context, &id, explained)).await
            }
            Self::Resume { id, all, queue } => {
                let id =
                    TerminalName::find_agent_if_given(id, context).await?.map(|id| id.to_string());
                let params = AgentResume { id, all: Some(all), queue };
                let reply = context.connect_as_login().await?.call(&params).await?;
                context.output.result(&reply.json, || describe::resumed(&reply.value));
                Ok(())
            }
            Self::Sleep { id } => {
                let id = id.find_agent_for_certain(context, false).await?.to_string();
                context.call(AgentSleep { id }, describe::asleep).await
            }
            Self::Profiles => context.call(AgentProfiles {}, describe::profiles).await,
            Self::Report(report) => report.run(context).await,
            Self::Hook(hook) => {
                hook.run(context).await;
                Ok(())
            }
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
