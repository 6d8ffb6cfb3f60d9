//! Runs JavaScript in the page, and brings its value back as JSON.

use berth_shared::methods::PageDocument;
use berth_shared::{Code, Error, Result, limits};
use serde_json::{Value, json};

use super::cdp::{text, well_formed};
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

/// The address, title and state of the document that is shown.
pub async fn describe(tab: &Tab) -> Result<PageDocument> {
    let look = json!({ "expression": DESCRIBE, "returnByValue": true, "silent": true });
    let value = tab.call("Runtime.evaluate", look).await?["result"]["value"].take();
    let mut document: PageDocument = serde_json::from_value(value).map_err(Error::internal)?;
    document.url.truncate(document.url.floor_char_boundary(limits::PATH_BYTES));
    document.title.truncate(document.title.floor_char_boundary(limits::LABEL_BYTES));
    Ok(document)
}

/// Runs a script, and returns its value as JSON.
pub async fn evaluate(tab: &Tab, expression: String) -> Result<String> {
    // The console's mode allows `await` at the top, and the same `let` in two calls.
    let script = json!({ "expression": expression, "replMode": true, "awaitPromise": true, "userGesture": true });
    let result = result_of(tab, tab.call("Runtime.evaluate", script).await)?;
    let json = match result.get("objectId") {
        // NaN, the infinities and big integers have only a spelling.
        None => result.get("unserializableValue").unwrap_or(&result["value"]).to_string(),
        Some(object) => {
            let convert =
                json!({ "functionDeclaration": TO_JSON, "objectId": object, "awaitPromise": true });
            let converted = tab.call("Runtime.callFunctionOn", convert).await;
            release(tab, &result);
            well_formed(result_of(tab, converted)?["value"].as_str().unwrap_or("null"))
        }
    };
    if json.len() > limits::EVALUATED_BYTES {
        let (length, most) = (json.len(), limits::EVALUATED_BYTES);
        let message = format!("the value has {length} bytes as JSON, and may have {most}");
        return Err(Error::new(Code::LimitReached, message).hint("ask for a part of it"));
    }
    Ok(json)
}

/// Lets the page collect an object that a command has returned.
fn release(tab: &Tab, object: &Value) {
    if let Some(id) = object.get("objectId") {
        tab.post("Runtime.releaseObject", json!({ "objectId": id }));
    }
}

/// The object that a script returned, or what it threw as an error.
fn result_of(tab: &Tab, reply: Result<Value>) -> Result<Value> {
    let mut reply = reply.map_err(interrupted)?;
    let Some(details) = reply.get("exceptionDetails") else { return Ok(reply["result"].take()) };
    let thrown = details.get("exception").unwrap_or(&reply["result"]);
    release(tab, thrown);
    let described = match (thrown["description"].as_str(), &thrown["value"]) {
        (Some(description), _) => description.to_owned(),
        (None, Value::Null) => text(&details["text"]).to_owned(),
        (None, value) => value.to_string(),
    };
    let text: String = described.chars().take(EXCEPTION_CHARS).collect();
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
