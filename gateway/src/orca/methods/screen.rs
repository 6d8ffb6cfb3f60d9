//! Reading terminals, typing into them and waiting for them.

use std::collections::HashMap;
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    AgentWait, TerminalRead, TerminalResize, TerminalSend, TerminalShow, TerminalWait,
};
use berth_shared::terminal::{Condition, Size, Terminal};
use berth_shared::time::Span;
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, views};
use crate::orca::displays;
use crate::orca::wire::frame;

/// A read that names no limit, as with Orca's own server.
const LINES: usize = 120;
/// Agents take an Enter that comes sooner after a burst of text for part of a paste.
const ENTER_PAUSE: Duration = Duration::from_millis(250);
/// Agents redraw a spinner at least once a second while they work.
const AGENT_IDLE: Duration = Duration::from_secs(2);
/// A wait that names no timeout lasts as long as Orca's CLI does.
const WAIT: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86_400);
/// What the previews of one list may take. A worker answers in under a millisecond.
const PREVIEW_TIMEOUT: Duration = Duration::from_secs(1);
const PREVIEWS_AT_ONCE: usize = 8;
const PREVIEW_BYTES: usize = 200;

/// A terminal's screen, its last lines, or the lines after a cursor.
pub async fn read(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, cursor, limit) =
        (params.terminal()?, params.get::<u64>("cursor")?, params.limit(LINES)?);
    let screen = params.flag("screen")?;
    // One more than the limit tells whether there are more.
    let last = u32::try_from(limit).unwrap_or(u32::MAX).saturating_add(1);
    let lines = (!screen && cursor.is_none()).then_some(last);
    let asked =
        TerminalRead { lines, cursor, screen: Some(screen), ..TerminalRead::all(id.clone()) };
    let mut read = native.call(asked).await.map_err(Failure::of_terminal)?;
    let surplus = if screen { 0 } else { read.lines.len().saturating_sub(limit) };
    let next = match cursor {
        Some(_) => {
            read.lines.truncate(limit);
            read.cursor.saturating_sub(surplus as u64)
        }
        None => {
            read.lines.drain(..surplus);
            read.cursor
        }
    };
    Ok(json!({ "terminal": {
        "handle": id,
        "status": if read.ended { "exited" } else { "running" },
        "returnedLineCount": read.lines.len(),
        "tail": read.lines,
        "truncated": read.skipped > 0,
        "limited": surplus > 0,
        "nextCursor": next.to_string(),
        "latestCursor": read.cursor.to_string(),
        "source": if screen { "screen" } else { "stream" },
    }}))
}

/// Types text into a terminal, followed by Enter or Ctrl-C if asked.
pub async fn send(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, text) = (params.terminal()?, params.get::<String>("text")?.unwrap_or_default());
    let (enter, interrupt) = (params.flag("enter")?, params.flag("interrupt")?);
    let keys = ["\r".repeat(enter.into()), "\x03".repeat(interrupt.into())].concat();
    let bytes = text.len() + keys.len();
    native.adapter.pastes.note_use(native, &id);
    let typing = |text| TerminalSend::text(id.clone(), text);
    let send = async |send: TerminalSend| native.call(send).await.map_err(Failure::of_terminal);
    let is_prompt = params.flag("agentPrompt")? && !text.is_empty() && enter && !interrupt;
    match is_prompt {
        false => send(typing(text + &keys)).await?,
        true if text.contains('\n') => {
            send(TerminalSend { submit: Some(true), ..typing(text) }).await?
        }
        // The CLI calls every line a prompt, also `:wq`, which an editor must not get as a paste.
        true => {
            send(typing(text)).await?;
            tokio::time::sleep(ENTER_PAUSE).await;
            send(typing(keys)).await?
        }
    };
    Ok(json!({ "send": { "handle": id, "accepted": true, "bytesWritten": bytes } }))
}

/// Waits for a terminal to exit or go idle. The wait ends if the client goes.
pub async fn wait(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, name) = (params.terminal()?, params.text("for")?);
    let condition = match name.as_str() {
        "exit" => Condition::Exit,
        "tui-idle" => Condition::Idle,
        _ => return Err(Failure::invalid("a wait is for exit or tui-idle")),
    };
    let timeout = params.get("timeoutMs")?.map_or(WAIT, Duration::from_millis).min(LONGEST_WAIT);
    let (timeout, idle) = (Some(Span(timeout)), Some(Span(AGENT_IDLE)));
    let wait = async {
        // An agent's status also tells a dialog from its input box, which silence does not.
        if condition == Condition::Idle
            && views::runs_agent(&native.call(TerminalShow { id: id.clone() }).await?)
        {
            let wait = AgentWait { id: id.to_string(), timeout, idle, ..Default::default() };
            return native.call(wait).await.map(|waited| waited.terminal);
        }
        native.call(TerminalWait { timeout, idle, ..TerminalWait::new(id, condition) }).await
    };
    let Some(outcome) = native.session.closed.run_until_cancelled(wait).await else {
        return Err(Failure::named("request_aborted", "the client has gone"));
    };
    let terminal = outcome.map_err(Failure::of_terminal)?;
    let mut wait = json!({
        "handle": terminal.id,
        "condition": name,
        "satisfied": true,
        "status": views::status(&terminal),
        "exitCode": terminal.exit.as_ref().and_then(|exit| exit.code),
    });
    if views::runs_agent(&terminal) && terminal.status.question.is_some() {
        wait["satisfied"] = false.into();
        wait["blockedReason"] = views::human_wait(&terminal)["reason"].take();
    }
    Ok(json!({ "wait": views::with(wait, views::ending(&terminal)) }))
}

/// Gives a terminal the size in `viewport`. A phone in its desktop mode changes nothing.
pub async fn resize(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, size) = (params.terminal()?, viewport(params)?);
    let resized = match params.0["client"]["type"] == "mobile" {
        true if native.adapter.displays.is_desktop(&id) => {
            return Ok(json!({ "updated": true, "applied": false }));
        }
        true => displays::fit(native, &id, Some(size)).await,
        false => native
            .call(TerminalResize { id, cols: size.cols.into(), rows: size.rows.into() })
            .await
            .map(drop),
    };
    resized.map_err(Failure::of_terminal)?;
    Ok(json!({ "updated": true, "applied": true }))
}

/// Fits a terminal to a phone (`auto`), or gives it the size that it had before (`desktop`).
pub async fn set_display_mode(native: &NativeClient, params: &Params) -> Result<Value> {
    let mode = params.text("mode")?;
    let phone = match mode.as_str() {
        "auto" => Some(viewport(params)?),
        "desktop" => None,
        _ => return Err(Failure::invalid("a display mode is auto or desktop")),
    };
    displays::fit(native, &params.terminal()?, phone).await.map_err(Failure::of_terminal)?;
    Ok(json!({ "mode": mode }))
}

fn viewport(params: &Params) -> Result<Size> {
    frame::size(&params.0["viewport"])
        .ok_or_else(|| Failure::invalid("viewport is no size of a terminal"))
}

/// A line that says what a terminal shows: its question or message, or else its last line.
async fn preview(native: &NativeClient, terminal: &Terminal) -> String {
    if let Some(message) = &terminal.status.message {
        return message.clone();
    }
    let read =
        native.call(TerminalRead { lines: Some(1), ..TerminalRead::all(terminal.id.clone()) });
    let line = read.await.ok().and_then(|mut read| read.lines.pop()).unwrap_or_default();
    berth_shared::text::one_line(&line, PREVIEW_BYTES)
}

/// The [`preview`] of each terminal. Those that were not read in time are left out, so that no
/// list waits for a stuck worker.
pub async fn previews(
    native: &NativeClient,
    terminals: &[&Terminal],
) -> HashMap<TerminalId, String> {
    // Large replies of one session take turns, so each read has a session of its own.
    let read =
        async |terminal: &Terminal| (terminal.id.clone(), preview(&native.apart(), terminal).await);
    let reads: Vec<_> = terminals.iter().map(|terminal| read(terminal).boxed()).collect();
    let time_limit = tokio::time::sleep(PREVIEW_TIMEOUT);
    stream::iter(reads).buffer_unordered(PREVIEWS_AT_ONCE).take_until(time_limit).collect().await
}
