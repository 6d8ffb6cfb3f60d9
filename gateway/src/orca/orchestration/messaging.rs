//! The methods for mail: sending, checking, asking and replying.

use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::methods::{AgentTell, TerminalShow};
use berth_shared::status::StatusState;
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::model::{Mail, MailKind, NO_RUN, Outcome, Runs, not_found};
use super::planning::{bounded, required};
use super::{Failure, NativeClient, Params, Result, ledger, new_id, rows};
use crate::orca::views;

/// These two are the waits that name no time, as with Orca's own server.
const CHECK_WAIT: Duration = Duration::from_secs(120);
const ASK_WAIT: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86_400);
/// The messages of a history or a peek.
const LISTED: usize = 100;
/// Begins what an agent is told when it has mail.
const NOTICE: &str = "You have orchestration mail.";

fn time_limit(params: &Params, usual: Duration) -> Result<Duration> {
    Ok(params.get("timeoutMs")?.map_or(usual, Duration::from_millis).min(LONGEST_WAIT))
}

/// Sends a message to a run, a worker, a terminal or a group. A worker's own go to its run.
pub async fn send(native: &NativeClient, params: &Params) -> Result<Value> {
    let (from, subject) = (required(params, "from")?, required(params, "subject")?);
    let mail = Mail {
        kind: params.get("type")?.unwrap_or_default(),
        priority: params.get("priority")?.unwrap_or_default(),
        body: bounded(params, "body")?.unwrap_or_default(),
        thread: bounded(params, "threadId")?,
        payload: bounded(params, "payload")?,
        ..Mail::new(&new_id("msg", params)?, &from, "", &subject, Timestamp::now())
    };
    let named_run = params.get::<String>("run")?.map(|id| format!("run:{id}"));
    let to = params.get::<String>("to")?.or(named_run);
    if matches!(mail.kind, MailKind::WorkerDone | MailKind::Heartbeat) {
        let (answer, run) = ledger::edit(native, |runs| take_report(runs, mail.clone())).await?;
        if mail.kind == MailKind::WorkerDone {
            notify(native, &mail.id, &format!("run:{run}")).await;
        }
        return Ok(answer);
    }
    let is_group = to.as_ref().is_some_and(|to| to.starts_with('@'));
    let names = match to {
        Some(group) if is_group => members(native, &group, &from).await?,
        Some(name) if name.contains(':') => vec![name],
        Some(terminal) => vec![open_terminal(native, &terminal).await?.id.to_string()],
        None => {
            let runs = ledger::read(native).await?;
            let own = runs.worked_on_by(&from).map(|(run, _)| run).or(runs.bound_to(&from));
            vec![
                own.ok_or_else(|| Failure::new("run_required", "say with --to whom it is for"))?
                    .address(),
            ]
        }
    };
    let post_all = |runs: &mut Runs| {
        let copies = names.iter().map(|name| {
            let id = if is_group { format!("{}_{name}", mail.id) } else { mail.id.clone() };
            check_reader(runs, name, &id)?;
            post(runs, name, Mail { id, ..mail.clone() })
        });
        copies.collect::<Result<Vec<_>>>()
    };
    let mut messages = Vec::new();
    for (run, mail) in ledger::edit(native, post_all).await? {
        notify(native, &mail.id, &mail.to).await;
        messages.push(rows::mail(&run, &mail));
    }
    Ok(match is_group {
        true => json!({ "recipients": messages.len(), "messages": messages }),
        false => json!({ "message": messages.pop() }),
    })
}

/// Refuses new mail to a dispatch that has ended, since nobody would read it.
fn check_reader(runs: &Runs, address: &str, mail: &str) -> Result<()> {
    match address.strip_prefix("dispatch:").map(|id| runs.dispatch(id)).transpose()? {
        Some((run, dispatch)) if !dispatch.is_active() && run.mailbox.find(mail).is_none() => {
            Err(Failure::new(
                "dispatch_inactive",
                format!("{} has ended: send it to a terminal", dispatch.id),
            ))
        }
        _ => Ok(()),
    }
}

/// Puts a message where `name` gets its mail, and returns it with the id of that run.
fn post(runs: &mut Runs, name: &str, mail: Mail) -> Result<(String, Mail)> {
    if name.contains(':') && !name.starts_with("run:") && !name.starts_with("dispatch:") {
        return Err(Failure::invalid("mail goes to run:ID, dispatch:ID, a terminal or a group"));
    }
    let (id, to) = runs.mailbox_of(name)?;
    let run = runs.edit(&id)?;
    run.make_room()?;
    Ok((id, run.mailbox.post(Mail { to, ..mail })))
}

/// Takes a worker's `worker_done` or heartbeat. Returns the answer, and the id of the run.
fn take_report(runs: &mut Runs, mail: Mail) -> Result<(Value, String)> {
    let payload = Params(
        mail.payload.as_deref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default(),
    );
    let (_, dispatch) = match payload.get::<String>("dispatchId")? {
        Some(id) => runs.dispatch(&id)?,
        None => runs.worked_on_by(&mail.from).ok_or_else(no_dispatch)?,
    };
    let id = dispatch.id.clone();
    if !dispatch.is_worked_on_by(&mail.from) {
        return Err(Failure::new(
            "sender_not_assignee",
            format!("{id} belongs to another terminal"),
        ));
    }
    if payload.get::<String>("taskId")?.is_some_and(|task| task != dispatch.task) {
        return Err(Failure::new(
            "task_dispatch_mismatch",
            format!("{id} is for {}", dispatch.task),
        ));
    }
    let from = dispatch.terminal.as_ref().map_or(mail.from.clone(), ToString::to_string);
    let run = runs.edit_run_of(&id)?;
    let mail = Mail { from, to: run.address(), ..mail };
    let mut answer = json!({ "message": rows::mail(&run.id, &mail) });
    if mail.kind == MailKind::Heartbeat {
        let dispatch = run.dispatch_mut(&id)?;
        if dispatch.is_active() {
            dispatch.heartbeat_at = Some(mail.created_at);
            run.mailbox.post(mail);
        }
    } else {
        let Some(outcome @ (Outcome::Succeeded | Outcome::Failed)) = payload.get("outcome")? else {
            return Err(Failure::invalid(
                "worker_done needs --outcome succeeded or --outcome failed",
            ));
        };
        let is_first = run.report(&id, outcome, mail)?;
        answer["lifecycle"] =
            json!({ "action": "settled", "outcome": outcome, "duplicate": !is_first });
    }
    Ok((answer, run.id.clone()))
}

fn no_dispatch() -> Failure {
    Failure::new("dispatch_inactive", "this terminal is not working on a dispatch")
}

async fn open_terminal(native: &NativeClient, handle: &str) -> Result<Terminal> {
    let terminal =
        native.call(TerminalShow { id: handle.parse()? }).await.map_err(Failure::of_terminal)?;
    match terminal.closed_at {
        Some(_) => {
            Err(Failure::named("terminal_handle_stale", format!("{handle} has been closed")))
        }
        None => Ok(terminal),
    }
}

/// The running terminals that a group's name stands for, without the sender.
async fn members(native: &NativeClient, group: &str, sender: &str) -> Result<Vec<String>> {
    let (workspace, runs) = (native.workspace().await?, ledger::read(native).await?);
    let own = runs.worked_on_by(sender).and_then(|(_, dispatch)| dispatch.terminal.as_ref());
    let is_member = |terminal: &&Terminal| match (&group[1..], group.strip_prefix("@worktree:")) {
        _ if terminal.exit.is_some()
            || terminal.id.as_str() == sender
            || Some(&terminal.id) == own =>
        {
            false
        }
        (_, Some(id)) => {
            views::worktree_of(&workspace, terminal).is_some_and(|it| views::worktree_id(it) == id)
        }
        ("all", _) => true,
        ("idle", _) => views::runs_agent(terminal) && terminal.status.state == StatusState::Idle,
        (agent, _) => terminal.profile.as_deref() == Some(agent),
    };
    let members: Vec<_> =
        workspace.terminals.iter().filter(is_member).map(|it| it.id.to_string()).collect();
    match members.is_empty() {
        true => {
            Err(Failure::new("terminal_not_found", format!("no terminal is in {}", quote(group))))
        }
        false => Ok(members),
    }
}

/// Tells the agent that reads an address to check it, through its queue of messages. A worker is
/// told when it is next idle. A coordinator that is at work is about to check by itself.
async fn notify(native: &NativeClient, mail: &str, address: &str) -> Option<()> {
    let runs = ledger::read(native).await.ok()?;
    let run = runs.get(&runs.mailbox_of(address).ok()?.0).ok()?;
    let worker = runs.worked_on_by(address).and_then(|(_, dispatch)| dispatch.terminal.as_ref());
    let coordinator = run.coordinator.as_deref().filter(|_| address == run.address());
    let reader =
        open_terminal(native, worker.map(|id| id.as_str()).or(coordinator).unwrap_or(address))
            .await
            .ok()?;
    let is_told = reader.messages.iter().any(|it| it.is_queued() && it.preview.starts_with(NOTICE));
    let is_due = views::runs_agent(&reader)
        && (worker.is_some() || reader.status.state == StatusState::Idle);
    // A wait may have taken it meanwhile.
    let latest = ledger::read(native).await.ok()?;
    let is_unread = latest.get(&run.id).ok()?.mailbox.unread(address).any(|it| it.id == mail);
    if is_told || !is_due || !is_unread || native.adapter.ledger.is_busy_with(address) {
        return None;
    }
    let text = format!(
        "{NOTICE} Read it with `orca orchestration check --terminal {}`.",
        worker.map_or(reader.id.as_str(), |_| address)
    );
    let tell = AgentTell {
        id: reader.id.to_string(),
        text,
        key: Some(mail.to_owned()),
        ..Default::default()
    };
    native.call(tell).await.ok().map(drop)
}

/// Acknowledges a batch if one is named, and returns the caller's mail, after a wait if asked.
pub async fn check(native: &NativeClient, params: &Params) -> Result<Value> {
    let (terminal, named) = (params.text("terminal")?, params.get::<String>("run")?);
    let kinds = params.get::<String>("types")?.unwrap_or_default();
    let kinds = kinds.split(',').map(str::trim).filter(|kind| !kind.is_empty()).collect::<Value>();
    let kinds: Vec<MailKind> = serde_json::from_value(kinds)
        .map_err(|cause| Failure::invalid(format!("types: {cause}")))?;
    let (is_peek, waits) = (params.flag("peek")?, params.flag("wait")?);
    let is_history = params.flag("all")? || (params.0["unread"] == false && !is_peek);
    let (acknowledged, call) = (params.get::<String>("ack")?, new_id("check", params)?);
    let locate = |runs: &Runs| {
        named.iter().try_for_each(|id| runs.coordinated_by(&terminal, Some(id)).map(drop))?;
        runs.mailbox_of(&terminal)
    };
    let own = ledger::edit(native, |runs| {
        let (run, address) = locate(runs)?;
        acknowledged.iter().try_for_each(|batch| runs.edit(&run)?.mailbox.acknowledge(batch))?;
        Ok((run, address))
    });
    let own @ (run, address) = &own.await?;

    let look = |runs: &mut Runs| {
        if locate(runs)? != *own {
            return Err(Failure::new("consumer_fenced", "this terminal no longer reads that mail"));
        }
        let Ok(mailbox) = runs.get(run).map(|run| &run.mailbox) else { return Ok(None) };
        let mut shown: Vec<_> =
            mailbox.mail.iter().filter(|it| it.to == *address && it.is_one_of(&kinds)).collect();
        let found = if is_history || is_peek {
            shown.retain(|mail| is_history || !mail.is_read);
            let start = if is_history { shown.len().saturating_sub(LISTED) } else { 0 };
            (shown.into_iter().skip(start).take(LISTED).cloned().collect(), json!({}))
        } else if address.starts_with("run:") {
            let wakes = if waits { &kinds[..] } else { &[] };
            let Some(batch) = runs.edit(run)?.mailbox.batch(address, wakes) else {
                return Ok(None);
            };
            (batch.mail, json!({ "deliveryId": batch.id, "replayed": batch.is_replay }))
        } else {
            (runs.edit(run)?.mailbox.take(address, &kinds, &call), json!({}))
        };
        Ok(Some(found).filter(|(mail, _): &(Vec<Mail>, _)| !mail.is_empty()))
    };
    let _reading = (!is_peek && !is_history).then(|| native.adapter.ledger.begin(address));
    let wait = if waits && !is_history { time_limit(params, CHECK_WAIT)? } else { Duration::ZERO };
    let (mail, batch) = ledger::until(native, wait, look).await?.unwrap_or_default();
    let mut answer = json!({
        "runId": (run != NO_RUN).then_some(run),
        "deliveryId": null,
        "acknowledged": acknowledged,
        "messages": mail.iter().map(|mail| rows::mail(run, mail)).collect::<Value>(),
        "count": mail.len(),
        "timedOut": mail.is_empty() && !wait.is_zero(),
        "cancelled": false,
        "connectionLost": false,
    });
    if params.flag("format")? || params.flag("inject")? {
        answer["formatted"] =
            mail.iter().map(rows::formatted).collect::<Vec<_>>().join("\n\n").into();
    }
    Ok(views::with(answer, batch))
}

/// Puts a worker's question to its coordinator, or takes up an earlier one, and waits for the reply.
pub async fn ask(native: &NativeClient, params: &Params) -> Result<Value> {
    let (from, resumed) = (params.text("from")?, params.get::<String>("resume")?);
    let id = resumed.clone().map_or_else(|| new_id("msg", params), Ok)?;
    let asked = ledger::edit(native, |runs| {
        let (run, dispatch) = runs.worked_on_by(&from).ok_or_else(no_dispatch)?;
        let (to, asker, worker) = (run.address(), dispatch.address(), dispatch.id.clone());
        if resumed.is_none() {
            let (question, options) =
                (required(params, "question")?, bounded(params, "options")?.unwrap_or_default());
            let options: Vec<_> =
                options.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
            let payload = json!({ "taskId": dispatch.task, "dispatchId": worker, "question": question, "options": options });
            let mail = Mail {
                kind: MailKind::Question,
                body: question,
                thread: Some(id.clone()),
                payload: Some(payload.to_string()),
                ..Mail::new(&id, &asker, &to, "Question", Timestamp::now())
            };
            post(runs, &to, mail)?;
        }
        Ok((to, worker))
    });
    let (coordinator, worker) = asked.await?;
    notify(native, &id, &coordinator).await;
    let look = |runs: &mut Runs| {
        let (run, dispatch) = runs.dispatch(&worker)?;
        let question = run
            .mailbox
            .find(&id)
            .filter(|it| it.kind == MailKind::Question && it.from == dispatch.address());
        match question.ok_or_else(|| not_found("question", &id))?.answer.clone() {
            None if dispatch.is_active() => Ok(None),
            None => Err(no_dispatch()),
            Some((reply, answer)) => {
                runs.edit_run_of(&worker)?
                    .mailbox
                    .find_mut(&reply)
                    .into_iter()
                    .for_each(|it| it.is_read = true);
                Ok(Some((reply, answer)))
            }
        }
    };
    let _reading = native.adapter.ledger.begin(&id);
    let wait = time_limit(params, ASK_WAIT)?;
    let (reply, answer) = ledger::until(native, wait, look).await?.unzip();
    Ok(json!({
        "answer": answer,
        "answerMessageId": reply,
        "messageId": id,
        "threadId": id,
        "timedOut": answer.is_none(),
        "cancelled": false,
        "connectionLost": false,
        "timeoutMs": wait.as_millis() as u64,
    }))
}

/// Answers a message. A question takes one answer, from the coordinator of its run.
pub async fn reply(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, from, body) =
        (params.text("id")?, required(params, "from")?, required(params, "body")?);
    let reply_id = new_id("msg", params)?;
    let is_awaited = native.adapter.ledger.is_busy_with(&id);
    let replied = ledger::edit(native, |runs| {
        let found =
            runs.all().find_map(|run| Some((run.id.clone(), run.mailbox.find(&id)?.clone())));
        let (run, original) = found.ok_or_else(|| not_found("message", &id))?;
        let mut reply = Mail {
            body: body.clone(),
            thread: original.thread.or(Some(id.clone())),
            ..Mail::new(
                &reply_id,
                &from,
                "",
                &format!("Re: {}", original.subject),
                Timestamp::now(),
            )
        };
        if original.kind == MailKind::Question && original.to.starts_with("run:") {
            runs.coordinated_by(&from, Some(&run))?;
            let question =
                runs.edit(&run)?.mailbox.find_mut(&id).ok_or_else(|| not_found("message", &id))?;
            let (first_id, first) = question.answer.get_or_insert((reply_id.clone(), body.clone()));
            if *first != body {
                return Err(Failure::new(
                    "answer_conflict",
                    format!("{id} has had another answer"),
                ));
            }
            reply.id.clone_from(first_id);
        }
        post(runs, &original.from, reply)
    });
    let (run, reply) = replied.await?;
    // An asker that still waits gets the answer from its wait.
    if !is_awaited {
        notify(native, &reply.id, &reply.to).await;
    }
    Ok(json!({ "message": rows::mail(&run, &reply) }))
}

/// The latest messages of all runs, or those to one terminal, the newest first.
pub async fn inbox(native: &NativeClient, params: &Params) -> Result<Value> {
    let runs = ledger::read(native).await?;
    let only = params.get::<String>("terminal")?.map(|name| runs.mailbox_of(&name)).transpose()?;
    let all = runs.all().flat_map(|run| run.mailbox.mail.iter().map(move |mail| (run, mail)));
    let mut all: Vec<_> =
        all.filter(|(_, mail)| only.as_ref().is_none_or(|(_, to)| mail.to == *to)).collect();
    all.sort_by_key(|(_, mail)| std::cmp::Reverse((mail.created_at, mail.sequence)));
    all.truncate(params.limit(LISTED)?.min(LISTED));
    let messages: Vec<_> = all.iter().map(|(run, mail)| rows::mail(&run.id, mail)).collect();
    Ok(json!({ "count": messages.len(), "messages": messages }))
}
