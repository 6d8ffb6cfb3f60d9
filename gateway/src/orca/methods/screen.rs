//! Reading terminals, typing into them and waiting for them.

use std::time::Duration;

use berth_shared::methods::{TerminalRead, TerminalResize, TerminalSend, TerminalWait};
use berth_shared::terminal::{Condition, Size};
use berth_shared::time::Span;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, views};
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
    let wait = native.call(TerminalWait { timeout, idle, ..TerminalWait::new(id, condition) });
    let Some(outcome) = native.session.closed.run_until_cancelled(wait).await else {
        return Err(Failure::named("request_aborted", "the client has gone"));
    };
    let terminal = outcome.map_err(Failure::of_terminal)?;
    let wait = json!({
        "handle": terminal.id,
        "condition": name,
        "satisfied": true,
        "status": views::status(&terminal),
        "exitCode": terminal.exit.as_ref().and_then(|exit| exit.code),
    });
    Ok(json!({ "wait": views::with(wait, views::ending(&terminal)) }))
}

/// Gives a terminal the size in `viewport`.
pub async fn resize(native: &NativeClient, params: &Params) -> Result<Value> {
    let size = frame::size(&params.0["viewport"]);
    let Size { cols, rows } =
        size.ok_or_else(|| Failure::invalid("viewport is no size of a terminal"))?;
    let resize = TerminalResize { id: params.terminal()?, cols: cols.into(), rows: rows.into() };
    native.call(resize).await.map_err(Failure::of_terminal)?;
    Ok(json!({ "updated": true, "applied": true }))
}
