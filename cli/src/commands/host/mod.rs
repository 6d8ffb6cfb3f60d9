//! `berth host`: the other servers that this user can name with `--host`.

mod drain;
mod list;

use berth_client::Client;
use berth_shared::hosts::{Host, Hosts, check_name, check_url};
use berth_shared::methods::{AuthLogin, HostAdded, HostRemoved, HostRm};
use berth_shared::{Code, Error, Result, limits};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::context::Context;
use crate::hosts;
use crate::link::Link;
use crate::output::escape;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Remember a server under a name, or replace the one of that name
    Add(Add),
    /// List the hosts, and how each answers this machine's server
    #[command(visible_alias = "ls")]
    List {
        /// List the hosts that this one relays to
        relay: Option<String>,
    },
    /// Forget a server; its token stays valid until it is revoked there
    #[command(visible_alias = "remove")]
    Rm {
        /// A name, or RELAY/NAME for a host of another server
        name: String,
    },
    /// Stop a server from taking new agents and worktrees, and list the work that it still holds
    Drain(drain::Drain),
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// The server's address, or a login link from `berth token create`
    url: String,
    /// The token; other users can see it in the process list, unlike with --token-stdin
    #[arg(long, allow_hyphen_values = true)]
    token: Option<String>,
    /// Read the token from standard input
    #[arg(long, conflicts_with = "token")]
    token_stdin: bool,
}

impl Command {
    /// Runs one `berth host` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => add.run(context).await,
            Self::List { relay } => list::run(context, relay).await,
            Self::Rm { name } => remove(context, name).await,
            Self::Drain(drain) => drain.run(context).await,
        }
    }
}

/// A name that is not in the file may be that of a discovered host which has gone.
async fn remove(context: &Context, name: String) -> Result<()> {
    let removed = if let Some((relay, name)) = name.split_once('/') {
        let mut relay = Link::open(hosts::endpoint(context, relay).await?).await?;
        relay.call(&HostRm { name: name.to_owned() }).await?.value.removed
    } else {
        let path = hosts::path(&context.global)?;
        let was_in_file = Hosts::load(&path)?.0.contains_key(&name)
            && Hosts::update(&path, |file| file.remove(&name))?;
        let forgotten = hosts::call_local(context, HostRm { name: name.clone() }).await;
        was_in_file || forgotten.is_some_and(|it| it.removed)
    };
    context.output.result(&HostRemoved { name: name.clone(), removed }, || {
        escape(&match removed {
            true => format!("Removed {name}."),
            false => format!("There was no host named {name}."),
        })
    });
    Ok(())
}

impl Add {
    async fn run(self, context: &Context) -> Result<()> {
        let name = check_name(&self.name).map_err(Error::invalid)?;
        let address = check_url(&self.url).map_err(Error::invalid)?;
        let url = address.to_string();
        let fields = address.fragment.iter().flat_map(|fragment| fragment.split('&'));
        let code = fields.filter_map(|field| field.strip_prefix("code=")).next();
        let token = match (self.token, code) {
            (Some(token), _) => token,
            _ if self.token_stdin => first_line().await?,
            (None, Some(code)) => {
                // A code works once, so it is not spent on a file that cannot be written.
                Hosts::update(&hosts::path(&context.global)?, |_| ())?;
                redeem(&url, code).await?
            }
            (None, None) => {
                return Err(Error::invalid(format!("{name} needs a token")).hint(
                    "run `berth token create` there, then give its login link as the URL, or its \
                     token with --token-stdin",
                ));
            }
        };
        let host = Host::new(&url, &token)?;
        let replaced = Hosts::update(&hosts::path(&context.global)?, |file| file.set(&name, host))?;
        hosts::local_list(context).await;
        context.output.result(&HostAdded { name: name.clone(), url, replaced }, || {
            let verb = if replaced { "Replaced" } else { "Added" };
            format!("{verb} {name}. Try: berth --host {name} terminal list")
        });
        Ok(())
    }
}

async fn first_line() -> Result<String> {
    let mut line = String::new();
    let mut stdin = BufReader::new(tokio::io::stdin().take(limits::LOGIN_MESSAGE_BYTES as u64));
    let read = stdin.read_line(&mut line).await;
    read.map_err(|cause| Error::invalid(format!("cannot read the token: {cause}")))?;
    Ok(line)
}

async fn redeem(url: &str, code: &str) -> Result<String> {
    let stranger = Host { url: url.to_owned(), token: String::new() };
    let client = Client::connect(&hosts::direct(&stranger)).await?;
    let session = client.call(AuthLogin { token: None, code: Some(code.to_owned()) }).await?;
    session.token.ok_or_else(|| Error::new(Code::Unauthorized, format!("{url} gave no token")))
}
