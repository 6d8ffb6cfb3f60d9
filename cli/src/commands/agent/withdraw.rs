//! `agent withdraw`.

use berth_shared::ids::MessageId;
use berth_shared::message::MessageState;
use berth_shared::methods::AgentWithdraw;
use berth_shared::{Code, Error, Result};

use crate::context::Context;
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Withdraw {
    /// An agent's name, or the title or the start of the id of any terminal
    id: TerminalName,
    /// The message's id, as `agent tell` and `agent explain` show it
    message: MessageId,
}

impl Withdraw {
    /// Takes the message out of the queue. Fails if the agent gets it all the same.
    pub async fn run(self, context: &Context) -> Result<()> {
        let id = self.id.find_agent_for_certain(context, false).await?.to_string();
        let params = AgentWithdraw { id, message: self.message };
        let reply = context.connect().await?.call(&params).await?;
        let message = &reply.value;
        let too_late = match message.state {
            MessageState::Queued => "is being delivered",
            MessageState::Delivered => "has been delivered",
            MessageState::Failed => {
                let withdrawn = || format!("Message {} will not be delivered.", message.id);
                context.output.result(&reply.json, withdrawn);
                return Ok(());
            }
        };
        let error = Error::new(Code::NothingToDo, format!("message {} {too_late}", message.id));
        Err(error.with("id", &message.id).with("state", message.state))
    }
}
