//! Requests and replies, which are the same on both transports.

use berth_shared::limits::LABEL_BYTES;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Sent while a call takes long, so that its client goes on waiting.
pub const KEEPALIVE: &str = r#"{"_keepalive":true}"#;
/// What a request without a usable id is answered under.
pub const UNKNOWN_ID: &str = "unknown";

/// One call from an Orca client, with its parameters still unparsed.
#[derive(Debug)]
pub struct Request {
    pub id: String,
    pub method: String,
    pub params: Option<Box<RawValue>>,
    /// On the unix socket, every request brings one.
    pub auth_token: Option<String>,
    /// Of an orchestration call: the same when its client repeats it.
    pub retry_key: Option<String>,
}

/// An error as Orca's clients receive it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub code: String,
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), hint: None }
    }
}

impl Request {
    /// A failure comes with the id to answer under.
    pub fn parse(bytes: &[u8]) -> Result<Self, (String, Failure)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<'a> {
            #[serde(borrow)]
            id: Option<&'a RawValue>,
            #[serde(borrow)]
            method: Option<&'a RawValue>,
            #[serde(borrow)]
            auth_token: Option<&'a RawValue>,
            #[serde(borrow)]
            orchestration_request_id: Option<&'a RawValue>,
            params: Option<Box<RawValue>>,
        }

        let bad = |id: &str, why: &str| (id.to_owned(), Failure::new("bad_request", why));
        let envelope: Envelope = serde_json::from_slice(bytes)
            .ok()
            .filter(|_| bytes.trim_ascii_start().starts_with(b"{"))
            .ok_or_else(|| bad(UNKNOWN_ID, "a request is one JSON object"))?;
        let id = short(envelope.id).ok_or_else(|| bad(UNKNOWN_ID, "id must be a short string"))?;
        let method =
            short(envelope.method).ok_or_else(|| bad(&id, "method must be a short string"))?;
        let retry_key = short(envelope.orchestration_request_id);
        Ok(Self {
            id,
            method,
            params: envelope.params,
            auth_token: short(envelope.auth_token),
            retry_key,
        })
    }
}

fn short(raw: Option<&RawValue>) -> Option<String> {
    let text: String =
        serde_json::from_str(raw.filter(|raw| raw.get().len() <= LABEL_BYTES)?.get()).ok()?;
    (!text.is_empty()).then_some(text)
}

/// The JSON text that answers request `id`. A failure's hint becomes `nextSteps`.
pub fn reply(runtime: &str, id: &str, outcome: Result<Value, Failure>) -> String {
    let mut reply = json!({ "id": id, "ok": outcome.is_ok(), "_meta": { "runtimeId": runtime } });
    match outcome {
        Ok(result) => reply["result"] = result,
        Err(Failure { code, message, hint }) => {
            reply["error"] = json!({ "code": code, "message": message });
            if let Some(hint) = hint {
                reply["error"]["data"] = json!({ "nextSteps": [hint] });
            }
        }
    }
    reply.to_string()
}

/// One of the many answers to a subscription.
pub fn event(runtime: &str, id: &str, event: &Value) -> String {
    let meta = json!({ "runtimeId": runtime });
    format!(r#"{{"id":{},"ok":true,"streaming":true,"result":{event},"_meta":{meta}}}"#, json!(id))
}
