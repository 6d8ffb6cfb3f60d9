//! JSON-RPC 2.0 envelopes.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::error::{Code, Error, Result};
use crate::limits;

/// The method of the notifications that carry workspace events.
pub const EVENT: &str = "event";

/// A request whose parameters are still unread.
#[derive(Debug)]
pub struct Request {
    /// Absent for a notification, which gets no reply.
    pub id: Option<Value>,
    pub method: String,
    pub params: Option<Box<RawValue>>,
    /// Makes the call conditional: the digest of the result that the caller holds, or empty.
    pub digest: Option<String>,
}

impl Request {
    /// Reads an envelope. A failure comes with the id to answer under, null if there is none.
    pub fn parse(text: &str) -> Result<Self, (Value, Error)> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            jsonrpc: Option<&'a RawValue>,
            #[serde(borrow, default, deserialize_with = "present")]
            id: Option<&'a RawValue>,
            #[serde(borrow)]
            method: Option<&'a RawValue>,
            params: Option<Box<RawValue>>,
            #[serde(borrow)]
            digest: Option<&'a RawValue>,
        }

        /// Tells `"id": null` from no id.
        fn present<'de, D: serde::Deserializer<'de>>(
            value: D,
        ) -> Result<Option<&'de RawValue>, D::Error> {
            Deserialize::deserialize(value).map(Some)
        }

        let invalid = |id, why: &str| (id, Error::new(Code::InvalidRequest, why));
        let malformed =
            |cause| (Value::Null, Error::new(Code::ParseError, format!("malformed JSON: {cause}")));
        if !text.trim_start().starts_with('{') {
            check_depth(text).map_err(|error| (Value::Null, error))?;
            serde_json::from_str::<&RawValue>(text).map_err(malformed)?;
            return Err(invalid(
                Value::Null,
                "a request is one JSON object; batches are not taken",
            ));
        }
        let envelope: Envelope = serde_json::from_str(text).map_err(malformed)?;
        let id = match envelope.id.map(short::<Value>) {
            None => None,
            Some(Some(id)) if id.is_string() || id.is_number() || id.is_null() => Some(id),
            Some(_) => {
                return Err(invalid(Value::Null, "\"id\" must be a number or a short string"));
            }
        };
        let reply_id = || id.clone().unwrap_or_default();
        check_depth(text).map_err(|error| (reply_id(), error))?;
        if envelope.jsonrpc.and_then(short::<String>).as_deref() != Some("2.0") {
            return Err(invalid(reply_id(), "\"jsonrpc\" must be \"2.0\""));
        }
        let Some(method) = envelope.method.and_then(short) else {
            return Err(invalid(reply_id(), "\"method\" must be a short string"));
        };
        let digest = match envelope.digest.map(short) {
            Some(None) => return Err(invalid(reply_id(), "\"digest\" must be a short string")),
            digest => digest.flatten(),
        };
        Ok(Self { id, method, params: envelope.params, digest })
    }
}

/// Reads a value that gets echoed in replies, and so must be small.
fn short<T: serde::de::DeserializeOwned>(raw: &RawValue) -> Option<T> {
    (raw.get().len() <= limits::LABEL_BYTES).then(|| serde_json::from_str(raw.get()).ok())?
}

fn check_depth(text: &str) -> Result<()> {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::JSON_DEPTH {
            let message = format!("JSON is nested deeper than {} levels", limits::JSON_DEPTH);
            return Err(Error::new(Code::InvalidRequest, message));
        }
    }
    Ok(())
}

/// Serialises a type of ours, all of which have string keys and so cannot fail.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("wire types serialise")
}

/// The text of a call that expects a reply under `id`.
pub fn request(id: u64, method: &str, params: &Value) -> String {
    to_json(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
}

/// A reply around a result that is already JSON.
pub fn success(id: &Value, result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

/// The reply to a conditional call. `digest` needs no escaping.
pub fn success_with_digest(id: &Value, result: &str, digest: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"digest":"{digest}","result":{result}}}"#)
}

/// The reply for an error. Its code's name, its hint and its details go in `data`.
pub fn failure(id: &Value, error: &Error) -> String {
    let mut data = error.details.clone();
    data.insert("code".to_owned(), json!(error.code));
    data.extend(error.hint.iter().map(|hint| ("hint".to_owned(), json!(hint))));
    let error = json!({ "code": error.code.number(), "message": error.message, "data": data });
    to_json(&json!({ "jsonrpc": "2.0", "id": id, "error": error }))
}

/// The text of a message that gets no reply. `method` must need no escaping.
pub fn notification(method: &str, params: &impl Serialize) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{}}}"#, to_json(params))
}

/// A reply or a notification, as a client reads it.
#[derive(Debug, Deserialize)]
pub struct Incoming {
    pub id: Option<u64>,
    pub method: Option<String>,
    pub params: Option<Box<RawValue>>,
    pub result: Option<Box<RawValue>>,
    pub error: Option<ErrorObject>,
}

/// The `error` of a reply, which converts back into an [`Error`].
#[derive(Debug, Deserialize)]
pub struct ErrorObject {
    message: String,
    #[serde(default)]
    data: Map<String, Value>,
}

impl From<ErrorObject> for Error {
    fn from(ErrorObject { message, mut data }: ErrorObject) -> Self {
        data.insert("message".to_owned(), json!(message));
        serde_json::from_value(data.into()).unwrap_or_else(|_| Self::internal(message))
    }
}
