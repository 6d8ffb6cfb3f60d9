//! Asks every host at once, so that one which is slow or gone delays no other.

use std::time::Duration;

use berth_client::Endpoint;
use berth_shared::hosts::{Hosts, LOCAL};
use berth_shared::methods::{HostList, Method};
use berth_shared::{Code, Error, Result};
use tokio::time::{Instant, timeout_at};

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

/// With a `relay`, that server and those that it relays to. Without, this machine's server,
/// the hosts in the user's file, and those that the server has discovered.
pub async fn members(context: &Context, relay: Option<&str>) -> Result<Vec<Member>> {
    let member = |name: &str, endpoint| Member { name: name.to_owned(), endpoint };
    if let Some(relay) = relay.filter(|name| *name != LOCAL) {
        let endpoint = hosts::endpoint(context, relay).await?;
        let names = match Link::open(endpoint.clone()).await?.call(&HostList::default()).await {
            Ok(listed) => listed.value.names,
            // It is of an earlier release, or this token reaches no other host.
            Err(error) if matches!(error.code, Code::MethodNotFound | Code::Forbidden) => vec![],
            Err(error) => return Err(error),
        };
        let behind = names.iter().map(|it| member(&format!("{relay}/{it}"), endpoint.relayed(it)));
        return Ok([member(relay, endpoint.clone())].into_iter().chain(behind).collect());
    }
    let Hosts(own) = hosts::load(&context.global)?;
    let local = context.local_endpoint()?;
    let discovered = hosts::local_list(context).await.map(|listed| listed.names);
    let discovered = discovered.iter().flatten().filter(|name| !own.contains_key(*name));
    let mut members = vec![member(LOCAL, local.clone())];
    members.extend(own.iter().map(|(name, host)| member(name, hosts::direct(host))));
    members.extend(discovered.map(|name| member(name, local.relayed(name))));
    Ok(members)
}

/// Gives a host up when nothing has come from it for a while. A long list may take longer.
pub async fn ask<M: Method>(endpoint: &Endpoint, params: &M) -> Result<Reply<M::Output>> {
    let silent = || {
        let message = format!("{endpoint} did not answer within {} s", HOST_DEADLINE.as_secs());
        Error::new(Code::Unreachable, message)
    };
    let mut deadline = Instant::now() + HOST_DEADLINE;
    let link = timeout_at(deadline, Link::open(endpoint.clone())).await.map_err(|_| silent())??;
    let mut answer = std::pin::pin!(link.call_once(params));
    loop {
        let before = link.client.progress();
        match timeout_at(deadline, &mut answer).await {
            Ok(answer) => return answer,
            Err(_) if link.client.progress() == before => return Err(silent()),
            Err(_) => deadline = Instant::now() + HOST_DEADLINE,
        }
    }
}
