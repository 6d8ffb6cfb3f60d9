//! `agent list`, of one host or of all.

use berth_shared::Result;
use berth_shared::methods::{AgentList, Agents};

use super::describe;
use crate::context::Context;
use crate::host_lists;
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct List {
    /// Add the released ones that are still on record
    #[arg(long, short)]
    all: bool,
    /// Ask this machine's server and every other host
    #[arg(long)]
    all_hosts: bool,
    /// Only the children of this terminal
    #[arg(long, value_name = "ID", conflicts_with = "all_hosts")]
    parent: Option<TerminalName>,
}

impl List {
    /// Prints the agents of the chosen host, or of every host.
    pub async fn run(self, context: &Context) -> Result<()> {
        let parent = TerminalName::find_agent_if_given(self.parent, context).await?;
        let params = AgentList { all: Some(self.all), parent };
        if self.all_hosts {
            let unpack = |Agents { agents, loading }| (agents, loading);
            return host_lists::print(context, &params, "agents", unpack, describe::by_host).await;
        }
        context.call(params, |listed| describe::list(context, listed)).await
    }
}
