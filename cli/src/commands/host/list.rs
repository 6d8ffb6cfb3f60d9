//! `host list`: the user's named hosts, with what a relay has last heard of each.

use std::collections::BTreeMap;

use berth_shared::Result;
use berth_shared::methods::{HostList, HostSummary};
use serde_json::json;

use crate::context::Context;
use crate::hosts;
use crate::link::Link;
use crate::output::{note, table, table_dropping};

/// With a `relay`, lists the hosts of that server in place of the user's.
pub async fn run(context: &Context, relay: Option<String>) -> Result<()> {
    let (mut own, relayed) = match relay {
        Some(relay) => {
            let mut relay = Link::open(hosts::endpoint(context, &relay).await?).await?;
            (BTreeMap::new(), Some(relay.call(&HostList::default()).await?.value))
        }
        None => (hosts::load(&context.global)?.0, hosts::local_list(context).await),
    };
    let (heard, problem) = relayed.map(|it| (it.hosts, it.problem)).unwrap_or_default();
    // Those that are left are this server itself, or are not known to a server at all.
    own.retain(|name, _| heard.iter().all(|host| host.name != *name));

    let unheard = own.iter().map(|(name, host)| json!({ "name": name, "url": host.url }));
    let all: Vec<_> = heard.iter().map(|host| json!(host)).chain(unheard).collect();
    context.output.result(&json!({ "hosts": all, "problem": problem }), || {
        problem.iter().for_each(|problem| note(&format!("warning: {problem}")));
        if all.is_empty() {
            note("No hosts. Add one with `berth host add NAME LOGIN-LINK`.");
        }
        let own = own.iter().map(|(name, host)| (name.clone(), host.url.clone()));
        if heard.is_empty() {
            return table(&["NAME", "URL"], own.map(|(name, url)| vec![name, url]));
        }
        let unheard = own.map(|(name, url)| vec![name, "-".into(), "-".into(), "-".into(), url]);
        let header = ["NAME", "STATE", "TERMINALS", "ASKING", "URL"];
        table_dropping(&header, &["URL"], heard.iter().map(row).chain(unheard))
    });
    Ok(())
}

fn row(host: &HostSummary) -> Vec<String> {
    host.problem.iter().for_each(|problem| note(&format!("{}: {problem}", host.name)));
    let mut state = vec![host.state.to_string()];
    state.extend(host.draining.then(|| "draining".to_owned()));
    state.extend(host.other_release.iter().map(|release| format!("release {release}")));
    let count = |count: Option<usize>| count.map_or("-".to_owned(), |count| count.to_string());
    let asking = count(host.terminals.map(|_| host.asking.len()));
    vec![host.name.clone(), state.join(", "), count(host.terminals), asking, host.url.clone()]
}
