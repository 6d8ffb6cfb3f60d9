//! A relay and its hosts, all of them real servers.

mod access;
mod drain;
mod list;
mod network;
mod placement;

use berth_client::{Client, Endpoint};
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::*;
use berth_shared::status::StatusState;

use crate::command_line::add_host;
use crate::remains::hasty;
use crate::support::*;

/// Makes `host` a host of `relay`, as a user does.
pub async fn join(relay: &Server, name: &str, host: &Server) {
    add_host(relay, name, &host.ready().url, &host.token().await.unwrap()).await;
}

/// A client of a host, by way of its relay's unix socket.
async fn through(relay: &Server, host: &str) -> berth_shared::Result<Client> {
    Client::connect(&Endpoint::Unix(relay.runtime_dir().socket()).relayed(host)).await
}

async fn hosts(relay: &Client) -> Hosts {
    relay.call(HostList::default()).await.unwrap()
}

/// Follows the list as a page does, until a host is as wanted.
async fn until_host(
    relay: &Client,
    name: &str,
    wanted: impl Fn(&HostSummary) -> bool,
) -> HostSummary {
    let mut after = None;
    let follow = async {
        loop {
            let listed = relay.call(HostList { after: after.take() }).await.unwrap();
            println!(
                "{:?}",
                listed.hosts.iter().map(|it| (&it.name, it.state, &it.problem)).collect::<Vec<_>>()
            );
            match listed.hosts.into_iter().find(|host| host.name == name && wanted(host)) {
                Some(host) => return host,
                None => after = Some(listed.version),
            }
        }
    };
    patiently(&format!("the list to show {name} as wanted"), follow).await
}

async fn until_state(relay: &Client, name: &str, state: HostState) -> HostSummary {
    until_host(relay, name, |host| host.state == state).await
}

/// Starts a terminal that needs input.
async fn asking(client: &Client) -> TerminalId {
    let id = create(client, &["cat"]).await.id;
    let report = AgentReport {
        id: id.clone(),
        state: StatusState::NeedsInput,
        message: None,
        ttl: None,
        session: None,
    };
    client.call(report).await.unwrap();
    id
}
