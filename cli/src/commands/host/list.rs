//! `host list`: the user's named hosts, with what a relay has last heard of each.

use berth_shared::Result;
use berth_shared::hosts::Hosts;
use berth_shared::methods::{HostList, HostSummary};
use serde_json::json;

use crate::context::Context;
use crate::hosts;
use crate::output::{note, table, table_dropping};

/// With `--host`, lists the hosts that that server relays to.
pub async fn run(context: &Context) -> Result<()> {
    let relayed = match context.global.host.as_ref().and(context.host.as_ref()) {
        Some(_) => Some(context.connect().await?.call(&HostList::default()).await?.value),
        None => None,
    };
    let Hosts(mut own) = hosts::load(&context.global)?;
    let relayed = match relayed {
        Some(relayed) => {
            own.clear();
            Some(relayed)
        }
        None => hosts::local_list(context).await,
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
