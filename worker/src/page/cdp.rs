//! The DevTools protocol on Chromium's pipe: JSON messages, each ended by a NUL.
//!
//! Commands and results are plain JSON. A page needs a score of them, and the generated types of the
//! whole protocol take minutes to compile.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use berth_shared::{Code, Error, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{mpsc, oneshot};

/// The largest message that is read: a picture of a long page, in base64.
const MESSAGE_BYTES: usize = 24 << 20;
/// Commands on their way to the pipe, which Chromium reads on a thread of its own.
const QUEUED_COMMANDS: usize = 64;

type CallId = usize;
type Waiting = Rc<RefCell<HashMap<CallId, oneshot::Sender<Result<Box<RawValue>>>>>>;

/// The sending end of a DevTools connection. It numbers the calls, and [`Wire`] answers them.
pub struct Cdp {
    commands: mpsc::Sender<Vec<u8>>,
    waiting: Waiting,
    last_id: Cell<usize>,
}

/// The reading end. Calls are answered only while it runs.
pub struct Wire {
    from: BufReader<OwnedReadHalf>,
    waiting: Waiting,
    partial: Vec<u8>,
    /// The rest of a message that is too long is being passed over.
    skipping: bool,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<CallId>,
    error: Option<Failure>,
    method: Option<&'a str>,
    #[serde(borrow, alias = "params")]
    result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

impl Cdp {
    /// Splits the pipe into its two ends, and spawns the task that writes. Call it in a `LocalSet`.
    pub fn new(pipe: UnixStream) -> (Self, Wire) {
        let (from, mut to) = pipe.into_split();
        let (commands, mut queued) = mpsc::channel::<Vec<u8>>(QUEUED_COMMANDS);
        // A call that times out must not leave half a message in the pipe.
        tokio::task::spawn_local(async move {
            while let Some(message) = queued.recv().await {
                let _ = to.write_all(&message).await;
            }
        });
        let (from, waiting) = (BufReader::with_capacity(64 << 10, from), Waiting::default());
        let wire = Wire { from, waiting: waiting.clone(), partial: Vec::new(), skipping: false };
        (Self { commands, waiting, last_id: Cell::new(0) }, wire)
    }

    /// Calls the browser, or with a session one of its pages.
    pub async fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value> {
        let (id, message) = self.encode(session, method, params);
        let (reply, answer) = oneshot::channel();
        self.waiting.borrow_mut().retain(|_, reply| !reply.is_closed());
        self.waiting.borrow_mut().insert(id, reply);
        self.commands.send(message).await.map_err(Error::internal)?;
        let result = answer.await.map_err(Error::internal)??;
        serde_json::from_str(result.get())
            .map_err(|cause| Error::internal(format!("cannot read the reply to {method}: {cause}")))
    }

    /// Sends a command whose result does not matter.
    pub fn post(&self, session: Option<&str>, method: &str, params: Value) {
        let _ = self.commands.try_send(self.encode(session, method, params).1);
    }

    fn encode(&self, session: Option<&str>, method: &str, params: Value) -> (CallId, Vec<u8>) {
        self.last_id.update(|id| id + 1);
        let id = self.last_id.get();
        let mut call = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            call["sessionId"] = session.into();
        }
        (id, format!("{call}\0").into_bytes())
    }
}

impl Wire {
    /// Hands out answers and events until the browser hangs up. Safe to cancel.
    pub async fn run(&mut self, mut handle_event: impl FnMut(&str, &str)) {
        while let Ok(bytes) = self.next().await {
            let text = well_formed(&String::from_utf8_lossy(&bytes));
            let Ok(message) = serde_json::from_str::<Message>(&text) else { continue };
            match message {
                Message { id: Some(id), error: Some(error), .. } => {
                    self.answer(id, Err(Error::internal(error.message)));
                }
                Message { id: Some(id), result: Some(result), .. } => {
                    self.answer(id, Ok(result.to_owned()));
                }
                Message { method: Some(method), result: Some(params), .. } => {
                    handle_event(method, params.get());
                }
                _ => {}
            }
        }
    }

    async fn next(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let room = (MESSAGE_BYTES - self.partial.len()) as u64;
            let read = (&mut self.from).take(room).read_until(0, &mut self.partial).await?;
            if read == 0 && room > 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let mut message = std::mem::take(&mut self.partial);
            let is_whole = message.pop() == Some(0);
            match (std::mem::replace(&mut self.skipping, !is_whole), is_whole) {
                (false, true) => return Ok(message),
                (false, false) => self.refuse(&message),
                (true, _) => {}
            }
        }
    }

    /// Fails the call whose reply starts with `head`.
    fn refuse(&self, head: &[u8]) {
        let digits = head.strip_prefix(br#"{"id":"#).and_then(|id| id.split(|&b| b == b',').next());
        if let Some(id) = digits.and_then(|digits| serde_json::from_slice(digits).ok()) {
            let message = format!("the result is larger than {} MiB", MESSAGE_BYTES >> 20);
            self.answer(id, Err(Error::new(Code::LimitReached, message)));
        }
    }

    fn answer(&self, id: CallId, result: Result<Box<RawValue>>) {
        if let Some(reply) = self.waiting.borrow_mut().remove(&id) {
            let _ = reply.send(result);
        }
    }
}

/// A string of a result or an event; empty if it is absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Replaces escaped halves of surrogate pairs in JSON. JavaScript's strings may hold one, as after
/// a `slice` through an emoji, and Rust's may not.
pub fn well_formed(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        repaired.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
            (Some(0xd800..0xe000), _) => (6, Some("\u{fffd}")),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, None),
        };
        repaired.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    repaired + rest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[tokio::test]
    async fn a_reply_that_is_too_long_fails_its_own_call_alone() {
        let test = async {
            let (ours, mut browser) = UnixStream::pair().unwrap();
            let (cdp, mut wire) = Cdp::new(ours);
            let long = "x".repeat(MESSAGE_BYTES);
            let replies =
                format!("{{\"id\":1,\"result\":\"{long}\"}}\0{{\"id\":2,\"result\":{{}}}}\0");
            let (first, second, (), ()) = tokio::join!(
                biased;
                cdp.call(None, "Runtime.enable", json!({})),
                cdp.call(None, "Runtime.enable", json!({})),
                wire.run(|method, _| panic!("{method} is no event")),
                async move { browser.write_all(replies.as_bytes()).await.unwrap() },
            );
            assert_eq!(first.unwrap_err().code, Code::LimitReached);
            second.unwrap();
        };
        let test = tokio::time::timeout(std::time::Duration::from_secs(60), test);
        tokio::task::LocalSet::new().run_until(test).await.unwrap();
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(9),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_javascript_string_reads_as_its_lossy_conversion(
            units in prop::collection::vec(
                prop_oneof![0xd7feu16..0xe002, Just(b'\\'.into()), Just(b'u'.into()), Just(0xd800)],
                0..12,
            ),
        ) {
            let escaped = units.iter().map(|&unit| match u8::try_from(unit) {
                Ok(b'\\') => "\\\\".to_owned(),
                Ok(_) => "ud800".to_owned(),
                Err(_) => format!("\\u{unit:04x}"),
            });
            let json = format!("\"{}\"", escaped.collect::<String>());
            let read: String = serde_json::from_str(&well_formed(&json)).unwrap();
            prop_assert_eq!(read, String::from_utf16_lossy(&units).replace('u', "ud800"));
        }
    }
}
