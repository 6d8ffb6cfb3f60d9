//! Finds the server that `--host` names: in the user's file of hosts, or behind a relay.

use std::path::PathBuf;
use std::time::Duration;

use berth_client::{Client, Endpoint};
use berth_shared::error::quote;
use berth_shared::hosts::{self, AUTO, Host, Hosts, LOCAL};
use berth_shared::methods::{self, HostList, Method};
use berth_shared::{Code, Error, Result};

use crate::config;
use crate::context::Context;
use crate::global::Global;

/// What this machine's server gets for an answer, where a command can do without it.
const LOCAL_TIMEOUT: Duration = Duration::from_millis(1500);

/// The file of hosts, which is beside the configuration.
pub fn path(global: &Global) -> Result<PathBuf> {
    let (config, _) = config::file(global)?.ok_or_else(|| {
        Error::new(Code::InvalidConfig, "cannot tell where hosts are kept: there is no home")
            .hint("set XDG_CONFIG_HOME")
    })?;
    Ok(config.with_file_name("hosts.toml"))
}

/// Reads the user's file of hosts.
pub fn load(global: &Global) -> Result<Hosts> {
    Hosts::load(&path(global)?)
}

/// The address of a host's WebSocket, with its token.
pub fn direct(host: &Host) -> Endpoint {
    let url = format!("ws{}/ws", host.url.trim_start_matches("http"));
    Endpoint::Remote { url, token: host.token.clone() }
}

/// How to reach `NAME` or `RELAY/NAME`. A name that is not in the file may be one that this
/// machine's server has discovered. The error for an unknown one lists those there are.
pub async fn endpoint(context: &Context, name: &str) -> Result<Endpoint> {
    if name == LOCAL {
        return context.local_endpoint();
    }
    if let Some((relay, host)) = name.split_once('/') {
        let host = hosts::check_name(host).map_err(Error::invalid)?;
        return Ok(Box::pin(endpoint(context, relay)).await?.relayed(&host));
    }
    let Hosts(own) = load(&context.global)?;
    if let Some(host) = own.get(name) {
        return Ok(direct(host));
    }
    if name == AUTO {
        return Err(Error::invalid("--host auto is for `agent start` alone"));
    }
    if hosts::check_name(name).is_ok() {
        let relayed = context.local_endpoint()?.relayed(name);
        match Client::connect(&relayed).await {
            Ok(_) => return Ok(relayed),
            Err(error) if error.details.contains_key("host") => return Err(error),
            // No server runs here, or it has no such host.
            Err(_) => {}
        }
    }
    let relayed = local_list(context).await.map(|listed| listed.names).unwrap_or_default();
    let relayed = relayed.iter().filter(|name| !own.contains_key(*name));
    let names: Vec<_> = own.keys().chain(relayed).map(String::as_str).chain([LOCAL]).collect();
    Err(Error::new(Code::NotFound, format!("there is no host named {}", quote(name)))
        .hint(format!("use one of {}, or `berth host add`", names.join(", "))))
}

/// The hosts that this machine's server relays to, if one runs. Asking makes it read the file anew.
pub async fn local_list(context: &Context) -> Option<methods::Hosts> {
    call_local(context, HostList::default()).await
}

/// Makes a call to this machine's server, for a command that can do without it.
pub async fn call_local<M: Method>(context: &Context, params: M) -> Option<M::Output> {
    let call = async { Client::connect(&context.local_endpoint()?).await?.call(params).await };
    tokio::time::timeout(LOCAL_TIMEOUT, call).await.ok()?.ok()
}
