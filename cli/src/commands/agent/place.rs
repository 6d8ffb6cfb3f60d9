//! `agent start --host auto`: chooses the host, and starts the agent there.
//!
//! Nothing remembers where a key went. Every host is asked whether it has it, so with a key of the
//! user's all of them have to answer.

use std::time::Duration;

use berth_client::Backoff;
use berth_shared::error::quote;
use berth_shared::hosts::{AUTO, LOCAL};
use berth_shared::methods::{AgentPlacement, AgentStart, HostList, Suitability};
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, ids};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use crate::all_hosts::{self, Member};
use crate::context::Context;
use crate::global::Global;
use crate::link::Reply;
use crate::{config, hosts};

/// Without a key, a host that has not answered by now is left out, if another would do.
const STRAGGLER_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a client tries whose ballot another has overtaken.
const ATTEMPTS: usize = 12;
const KEY_HINT: &str = "try again later, name a host with --host, or leave out --key";

type Answers<'a> = Vec<(&'a Member, Result<Suitability>)>;

/// The hosts to choose among, if `--host` is `auto` or `RELAY/auto`.
pub async fn candidates(context: &Context, has_key: bool) -> Result<Option<Vec<Member>>> {
    let relay = match context.host.as_deref().map(|host| (host, host.rsplit_once('/'))) {
        Some((AUTO, _)) if !hosts::load(&context.global)?.0.contains_key(AUTO) => None,
        Some((_, Some((relay, AUTO)))) => Some(relay),
        _ => return Ok(None),
    };
    let mut members = all_hosts::members(context, relay).await?;
    // A machine on which no server has ever run, such as a laptop, is only a client.
    if !config::state_dir(&context.global)?.exists()
        && !config::runtime_dir(&context.global)?.socket().exists()
    {
        members.retain(|member| member.name != LOCAL);
    }
    if has_key && let Some(first) = members.first().filter(|it| relay.is_some() || it.name == LOCAL)
    {
        check_none_is_missing(first, &members).await?;
    }
    Ok(Some(members))
}

/// Fails unless a relay knows all of its hosts, and each is among the `members`.
async fn check_none_is_missing(relay: &Member, members: &[Member]) -> Result<()> {
    let is_member =
        |name: &String| members.iter().any(|it| it.name.rsplit('/').next() == Some(name));
    let cause = match all_hosts::ask(&relay.endpoint, &HostList::default()).await.map(|it| it.value)
    {
        Ok(listed) if listed.complete && listed.names.iter().all(is_member) => return Ok(()),
        Err(error) if error.code == Code::MethodNotFound => return Ok(()),
        Ok(listed) => listed.problem.unwrap_or_else(|| "it is still looking for them".to_owned()),
        Err(error) => error.message,
    };
    let message = format!(
        "any host may have this key, and {} cannot say which there are: {cause}",
        relay.name
    );
    Err(Error::new(Code::Unreachable, message).hint(KEY_HINT).with("host", &relay.name))
}

/// Starts the agent on the host that has it already, or else on the best one. Returns that host's
/// name too.
pub async fn start(
    context: &Context,
    members: &[Member],
    params: &AgentStart,
    wants_parent: bool,
) -> Result<(String, Reply<Terminal>)> {
    let mut backoff = Backoff::default();
    let mut round = Timestamp::now().millis();
    for _ in 0..ATTEMPTS {
        let ballot = params.key.as_ref().map(|_| format!("{round:020}-{}", ids::random_key()));
        let attempt = AgentStart { ballot, ..params.clone() };
        let error = match try_start(context, members, attempt, wants_parent).await {
            Err(error) if error.details.contains_key("ballot") => error,
            outcome => return outcome,
        };
        let to_beat = error.details["ballot"].as_str().and_then(|it| it.get(..20)?.parse().ok());
        round = round.max(to_beat.unwrap_or(0)) + 1;
        backoff.pause().await;
    }
    Err(Error::new(Code::Busy, "other clients keep placing an agent with this key")
        .hint("try again"))
}

async fn try_start(
    context: &Context,
    members: &[Member],
    mut params: AgentStart,
    wants_parent: bool,
) -> Result<(String, Reply<Terminal>)> {
    let AgentStart { repo, name, key, ballot, .. } = params.clone();
    let question = AgentPlacement { repo, name, key, ballot };
    let host = choose(&question, ask_all(members, &question).await)?.name.clone();
    let there = Context::new(Global { host: Some(host.clone()), ..context.global.clone() });
    let mut link = there.connect_as_login().await?;
    if wants_parent {
        params.parent = super::default_parent(&there, &mut link).await;
    }
    params.key.get_or_insert_with(ids::random_key);
    let started = link.call(&params).await.map_err(|error| error.with("host", &host))?;
    Ok((host, started))
}

async fn ask_all<'a>(members: &'a [Member], question: &AgentPlacement) -> Answers<'a> {
    let ask = async |member: &'a Member| {
        (member, all_hosts::ask(&member.endpoint, question).await.map(|reply| reply.value))
    };
    let mut pending: FuturesUnordered<_> = members.iter().map(ask).collect();
    let deadline = Instant::now() + STRAGGLER_TIMEOUT;
    let mut answers = Answers::new();
    loop {
        let can_go_on =
            question.key.is_none() && answers.iter().any(|(_, it)| it.as_ref().is_ok_and(can_take));
        let next = match can_go_on {
            true => timeout_at(deadline, pending.next()).await.ok().flatten(),
            false => pending.next().await,
        };
        let Some(answer) = next else { break };
        answers.push(answer);
    }
    answers.sort_by_key(|(member, _)| members.iter().position(|it| it.name == member.name));
    answers
}

fn can_take(host: &Suitability) -> bool {
    host.has_repo && !host.draining
}

fn choose<'a>(question: &AgentPlacement, answers: Answers<'a>) -> Result<&'a Member> {
    let answered = || answers.iter().filter_map(|(member, it)| Some((*member, it.as_ref().ok()?)));
    if let Some((holder, _)) = answered().find(|(_, host)| host.has_key) {
        return Ok(holder);
    }
    for (Member { name, .. }, answer) in answers.iter().filter(|_| question.key.is_some()) {
        match answer {
            Err(error) if error.details.contains_key("ballot") => return Err(error.clone()),
            // A host of an earlier release is never chosen, so it has no key from a choice.
            Err(error) if error.code != Code::MethodNotFound => {
                let message = format!("{name} may have this key, and cannot be asked: {error}");
                return Err(Error::new(Code::Unreachable, message)
                    .hint(KEY_HINT)
                    .with("host", name));
            }
            _ => {}
        }
    }
    let holder = answered().find(|(_, host)| host.has_name);
    let best = answered().filter(|(_, host)| can_take(host));
    let best = best.min_by_key(|(_, host)| (std::cmp::Reverse(host.room_bytes), host.terminals));
    holder.or(best).map(|(member, _)| member).ok_or_else(|| {
        let reasons = answers.iter().map(|(Member { name, .. }, answer)| match answer {
            Ok(host) if host.has_repo => format!("{name} is draining"),
            Ok(_) => format!("{name} has no such repository that answers"),
            Err(error) => format!("{name}: {error}"),
        });
        let reasons = reasons.collect::<Vec<_>>().join("; ");
        let message = format!("no host can take an agent in {}: {reasons}", quote(&question.repo));
        Error::new(Code::NotFound, message).hint("add it to one with `berth --host NAME repo add`")
    })
}
