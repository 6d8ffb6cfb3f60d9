//! Runs JavaScript in the page, and brings its value back as JSON.

use berth_shared::methods::PageDocument;
use berth_shared::{Code, Error, Result, limits, rpc};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallFunctionOnParams, EvaluateParams, ExceptionDetails, ReleaseObjectParams, RemoteObject,
};
use serde_json::Value;

use super::cdp::well_formed;
use super::tab::Tab;

/// Enough of an exception for its message and the top of its stack.
const EXCEPTION_CHARS: usize = 2000;

const DESCRIBE: &str = "({
    url: location.href,
    title: String(document.title),
    status: performance.getEntriesByType('navigation')[0]?.responseStatus || null,
    loaded: document.readyState === 'complete',
})";

/// `JSON.stringify`, with a use for the values that it would refuse or turn into `{}`.
const TO_JSON: &str = "async function () {
    'use strict';
    return JSON.stringify(await this, (_, value) =>
        value instanceof Node ? value.outerHTML ?? value.textContent
        : value instanceof Error || typeof value === 'bigint' ? String(value)
        : value instanceof Map ? Object.fromEntries(value)
        : value instanceof Set || value instanceof NodeList || value instanceof HTMLCollection
            ? [...value]
        : value) ?? 'null';
}";

pub async fn describe(tab: &Tab) -> Result<PageDocument> {
    let look = EvaluateParams {
        return_by_value: Some(true),
        silent: Some(true),
        ..EvaluateParams::new(DESCRIBE)
    };
    let value = tab.call(look).await?.result.value.unwrap_or_default();
    let mut document: PageDocument = serde_json::from_value(value).map_err(Error::internal)?;
    document.url.truncate(document.url.floor_char_boundary(limits::PATH_BYTES));
    document.title.truncate(document.title.floor_char_boundary(limits::LABEL_BYTES));
    Ok(document)
}

pub async fn evaluate(tab: &Tab, expression: String) -> Result<String> {
    // The console's mode allows `await` at the top, and the same `let` in two calls.
    let script = EvaluateParams {
        repl_mode: Some(true),
        await_promise: Some(true),
        user_gesture: Some(true),
        ..EvaluateParams::new(expression)
    };
    let ran = tab.call(script).await.map_err(interrupted)?;
    let result = checked(tab, ran.result, ran.exception_details)?;
    let json = match result.object_id {
        // NaN, the infinities and big integers have only a spelling.
        None => match result.unserializable_value {
            Some(spelling) => rpc::to_json(&spelling),
            None => result.value.unwrap_or_default().to_string(),
        },
        Some(object) => {
            let convert = CallFunctionOnParams {
                object_id: Some(object.clone()),
                await_promise: Some(true),
                ..CallFunctionOnParams::new(TO_JSON)
            };
            let converted = tab.call(convert).await;
            tab.post(ReleaseObjectParams::new(object));
            let converted = converted.map_err(interrupted)?;
            let text = checked(tab, converted.result, converted.exception_details)?.value;
            well_formed(text.as_ref().and_then(Value::as_str).unwrap_or("null"))
        }
    };
    if json.len() > limits::EVALUATED_BYTES {
        let (length, most) = (json.len(), limits::EVALUATED_BYTES);
        let message = format!("the value has {length} bytes as JSON, and may have {most}");
        return Err(Error::new(Code::LimitReached, message).hint("ask for a part of it"));
    }
    Ok(json)
}

fn checked(
    tab: &Tab,
    result: RemoteObject,
    exception: Option<ExceptionDetails>,
) -> Result<RemoteObject> {
    let Some(details) = exception else { return Ok(result) };
    let thrown = details.exception.unwrap_or(result);
    thrown.object_id.into_iter().for_each(|object| tab.post(ReleaseObjectParams::new(object)));
    let text = thrown.description.or(thrown.value.map(|value| value.to_string()));
    let text: String = text.unwrap_or(details.text).chars().take(EXCEPTION_CHARS).collect();
    let message = format!("the script threw {}", text.lines().next().unwrap_or_default());
    Err(Error::new(Code::ScriptFailed, message).with("stack", text))
}

/// Chromium gives up on a script whose document is replaced under it.
fn interrupted(error: Error) -> Error {
    match error.code {
        Code::Internal => {
            Error::new(Code::ScriptFailed, format!("the script has no result: {}", error.message))
        }
        _ => error,
    }
}
