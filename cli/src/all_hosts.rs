//! Asks every host at once, so that one which is slow or gone delays no other.

use std::time::Duration;

use berth_client::Endpoint;
use berth_shared::hosts::{AUTO, Hosts, LOCAL};
use berth_shared::methods::{HostList, Method};
use berth_shared::{Code, Error, Result};
use tokio::time::timeout;

use crate::context::Context;
use crate::hosts;
use crate::link::{Link, Reply};

/// Enough for a TLS handshake across the world, and short enough to wait for a sleeping laptop.
const HOST_DEADLINE: Duration = Duration::from_secs(4);

/// A server, by the name that `--host` takes for it.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub endpoint: Endpoint,
}

/// The hosts that relays have listed.
pub struct Roster {
    pub members: Vec<Member>,
    /// The relay that `--host` names and why it has not listed its hosts, if it has not.
    pub failure: Option<(String, Error)>,
}

/// With a `relay`, that server and those that it relays to. Without, this machine's server,
/// the hosts in the user's file, and those that the server has discovered.
pub async fn members(context: &Context, relay: Option<&str>) -> Result<Vec<Member>> {
    let member = |name: &str, endpoint| Member { name: name.to_owned(), endpoint };
    if let Some(relay) = relay.filter(|name| *name != LOCAL) {
        let endpoint = hosts::endpoint(context, relay).await?;
        let names = match ask(&endpoint, &HostList::default()).await {
            Ok(listed) => listed.value.names,
            // It is of an earlier release, or this token reaches no other host.
            Err(error) if matches!(error.code, Code::MethodNotFound | Code::Forbidden) => vec![],
            Err(error) => return Err(error),
        };
        let behind = names.iter().map(|it| member(&format!("{relay}/{it}"), endpoint.relayed(it)));
        return Ok([member(relay, endpoint.clone())].into_iter().chain(behind).collect());
    }
    let mut members = named(context)?;
    members.extend(discovered(context, &members).await);
    Ok(members)
}

/// This machine's server and the hosts in the user's file, for which nobody has to be asked.
pub fn named(context: &Context) -> Result<Vec<Member>> {
    let Hosts(own) = hosts::load(&context.global)?;
    let local = Member { name: LOCAL.to_owned(), endpoint: context.local_endpoint()? };
    let own = own.into_iter().map(|(name, host)| Member { name, endpoint: hosts::direct(&host) });
    Ok([local].into_iter().chain(own).collect())
}

/// The hosts besides those that are `named`: the ones that this machine's server has discovered,
/// and the ones behind the relay that `--host` names.
pub async fn behind_relays(context: &Context, named: &[Member]) -> Roster {
    let relay = context.host.as_deref().filter(|name| *name != AUTO);
    let behind = async { Some((relay?, members(context, relay).await)) };
    let (mut members, behind) = tokio::join!(discovered(context, named), behind);
    let mut failure = None;
    match behind {
        Some((_, Ok(mut behind))) => {
            behind.retain(|new| named.iter().chain(&members).all(|known| known.name != new.name));
            members.extend(behind);
        }
        Some((relay, Err(error))) => failure = Some((relay.to_owned(), error)),
        None => {}
    }
    Roster { members, failure }
}

/// What stands in a list of hosts for those of a relay that has not named them.
pub fn all_behind(relay: &str) -> String {
    format!("{relay}/*")
}

/// The hosts that this machine's server relays to, and that are not `named`.
async fn discovered(context: &Context, named: &[Member]) -> Vec<Member> {
    let listed = hosts::local_list(context).await.zip(context.local_endpoint().ok());
    let Some((listed, local)) = listed else { return Vec::new() };
    let new = listed.names.into_iter().filter(|name| named.iter().all(|it| it.name != *name));
    new.map(|name| Member { endpoint: local.relayed(&name), name }).collect()
}

/// Connects to a host and makes one call, with the limits of [`connect`] and [`call`].
pub async fn ask<M: Method>(endpoint: &Endpoint, params: &M) -> Result<Reply<M::Output>> {
    call(&connect(endpoint).await?, params).await
}

/// Connects to a host, and gives it up if that takes long.
pub async fn connect(endpoint: &Endpoint) -> Result<Link> {
    timeout(HOST_DEADLINE, Link::open(endpoint.clone())).await.map_err(|_| silent(endpoint))?
}

/// Gives a host up when nothing has come from it for a while. A long list may take longer.
pub async fn call<M: Method>(link: &Link, params: &M) -> Result<Reply<M::Output>> {
    let mut answer = std::pin::pin!(link.call_once(params));
    loop {
        let before = link.client.progress();
        match timeout(HOST_DEADLINE, &mut answer).await {
            Ok(answer) => return answer,
            Err(_) if link.client.progress() == before => return Err(silent(&link.endpoint)),
            Err(_) => {}
        }
    }
}

fn silent(endpoint: &Endpoint) -> Error {
    let message = format!("{endpoint} did not answer within {} s", HOST_DEADLINE.as_secs());
    Error::new(Code::Unreachable, message)
}
