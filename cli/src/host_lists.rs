//! `--all-hosts`: the same list from every host, joined into one.

use std::collections::HashSet;

use berth_shared::ids::TerminalId;
use berth_shared::methods::Method;
use berth_shared::terminal::Terminal;
use berth_shared::{Error, Result};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::all_hosts::{self, Member, Roster};
use crate::context::Context;
use crate::link::Reply;
use crate::output::note;

/// What one host has answered, or why it has not.
pub struct Answer<T> {
    pub host: String,
    pub reply: Result<Reply<T>>,
}

/// Makes one call on every host. Those in the user's file are asked while the others are still
/// being found.
pub async fn ask_all<M: Method>(context: &Context, params: &M) -> Result<Vec<Answer<M::Output>>> {
    let ask = async |members: &[Member]| {
        join_all(members.iter().map(async |Member { name, endpoint }| Answer {
            host: name.clone(),
            reply: all_hosts::ask(endpoint, params).await,
        }))
        .await
    };
    let named = all_hosts::named(context)?;
    let (mut answers, (more, failure)) = tokio::join!(ask(&named), async {
        let Roster { members, failure } = all_hosts::behind_relays(context, &named).await;
        (ask(&members).await, failure)
    });
    answers.extend(more);
    if let Some((relay, error)) = failure
        && !answers.iter().any(|answer| answer.host == relay && answer.reply.is_err())
    {
        answers.push(Answer { host: all_hosts::all_behind(&relay), reply: Err(error) });
    }
    Ok(answers)
}

/// Lets each terminal through once, so that a server that is known under two names is listed under
/// the first.
#[derive(Default)]
pub struct Listed(HashSet<TerminalId>);

impl Listed {
    /// Whether this is the first time that the terminal is met.
    pub fn is_new(&mut self, id: &TerminalId) -> bool {
        self.0.insert(id.clone())
    }
}

/// An item of a host's list as the host sent it, with the host's name added.
pub fn with_host(item: &Value, host: &str) -> Value {
    let mut item = item.clone();
    item["host"] = host.into();
    item
}

/// Prints a list of terminals or agents from every host. `field` is its name in JSON, `unpack` gives
/// one host's list and whether that is still loading, and `table` lays out the whole by host's name.
pub async fn print<M: Method>(
    context: &Context,
    params: &M,
    field: &str,
    unpack: impl Fn(M::Output) -> (Vec<Terminal>, bool),
    table: impl FnOnce(&[(String, Terminal)]) -> String,
) -> Result<()> {
    let mut listed = Listed::default();
    let mut terminals = Vec::new();
    let mut items = Vec::new();
    let mut hosts = Vec::new();
    let mut warnings = Vec::new();
    let mut is_any_loading = false;
    for Answer { host, reply } in ask_all(context, params).await? {
        let mut add_host = |loading: bool, error: Option<&Error>| {
            hosts.push(json!({ "name": host, "loading": loading, "error": error }));
            warnings.extend(error.map(|error| format!("{host}: {error}")));
            warnings.extend(loading.then(|| format!("{host}: still loading its records")));
            is_any_loading |= loading;
        };
        match reply {
            Ok(Reply { value, json }) => {
                let (own, loading) = unpack(value);
                add_host(loading, None);
                let both = own.into_iter().zip(json[field].as_array().into_iter().flatten());
                for (terminal, item) in both.filter(|(terminal, _)| listed.is_new(&terminal.id)) {
                    items.push(with_host(item, &host));
                    terminals.push((host.clone(), terminal));
                }
            }
            Err(error) => add_host(false, Some(&error)),
        }
    }
    let result = json!({ field: items, "loading": is_any_loading, "hosts": hosts });
    context.output.result(&result, || {
        if terminals.is_empty() && warnings.is_empty() {
            note(&format!("No {field} on any host."));
        }
        table(&terminals)
    });
    if !context.output.json {
        warnings.iter().for_each(|text| note(&format!("warning: {text}")));
    }
    Ok(())
}
