//! `agent hook`, which the hooks of a profile run, and the reading of any hook's event.
//!
//! It talks to the terminal's worker and not to the gateway, so nothing is lost while that restarts.

use std::io::{IsTerminal, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use berth_shared::ipc;
use berth_shared::ipc::terminal::{self, Call, HookEvent, PROTOCOL, Request, WorkerHeader};
use berth_shared::limits::ANSWER_BYTES;
use serde_json::Value;
use tokio::time::timeout;

use crate::config;
use crate::context::Context;

/// An agent waits for its hook, which therefore gives up soon on its input and on the server.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// An event holds a whole answer, or the whole input of a tool.
const EVENT_BYTES: u64 = 16 << 20;
/// The fields of an event that say what it is about, best first.
const TEXT_FIELDS: [&str; 6] = [
    "message",
    "last_assistant_message",
    "last-assistant-message",
    "prompt_response",
    "tool_name",
    "error",
];
const SESSION_FIELDS: [&str; 2] = ["session_id", "thread-id"];

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Kind {
    Session,
    Working,
    NeedsInput,
    Idle,
    Failed,
}

#[derive(clap::Args)]
pub struct Hook {
    /// What has happened
    kind: Kind,
}

/// What Berth uses of a hook's JSON event.
#[derive(Default)]
pub struct Event {
    pub session: Option<String>,
    pub text: Option<String>,
    is_resume: bool,
}

impl Event {
    /// Reads `given`, or else all of standard input: some agents take a closed pipe for a failure.
    pub async fn read(given: Option<String>) -> Self {
        let from_stdin = || {
            let (mut stdin, mut event) = (std::io::stdin().lock(), String::new());
            if !stdin.is_terminal() {
                let _ = stdin.by_ref().take(EVENT_BYTES).read_to_string(&mut event);
                let _ = std::io::copy(&mut stdin, &mut std::io::sink());
            }
            event
        };
        let json = match given {
            Some(json) => Some(json),
            None => timeout(TIMEOUT, tokio::task::spawn_blocking(from_stdin))
                .await
                .ok()
                .and_then(Result::ok),
        };
        let event: Value =
            json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let first = |fields: &[&str]| fields.iter().find_map(|field| event[field].as_str());
        // A little over the limit, so that the worker knows that it was cut.
        let cut = |text: &str| text[..text.ceil_char_boundary(ANSWER_BYTES + 1)].to_owned();
        Self {
            session: first(&SESSION_FIELDS).map(str::to_owned),
            text: first(&TEXT_FIELDS).map(cut),
            is_resume: event["source"] == "resume",
        }
    }
}

impl Hook {
    /// Passes the event on. It prints nothing and never fails, since agents take both for decisions.
    pub async fn run(self, context: &Context) {
        let Event { session, text, is_resume } = Event::read(None).await;
        let event = match self.kind {
            Kind::Session if is_resume => HookEvent::Resumed,
            Kind::Session => HookEvent::Began,
            Kind::Working => HookEvent::Working,
            Kind::NeedsInput => HookEvent::NeedsInput,
            Kind::Idle => HookEvent::Idle,
            Kind::Failed => HookEvent::Failed,
        };
        send(context, terminal::Hook { event, session, text, ttl: None, is_own: true });
    }
}

fn send(context: &Context, hook: terminal::Hook) -> Option<()> {
    let id = berth_shared::paths::variable("BERTH_TERMINAL_ID")?.to_str()?.parse().ok()?;
    let dir = config::runtime_dir(&context.global).ok()?;
    let header: WorkerHeader =
        serde_json::from_slice(&std::fs::read(dir.worker_report(&id)).ok()?).ok()?;
    let mut worker = UnixStream::connect(dir.worker_socket(&id)).ok()?;
    worker.set_read_timeout(Some(TIMEOUT)).and(worker.set_write_timeout(Some(TIMEOUT))).ok()?;
    let call = Call::Hook(hook);
    let request =
        Request { protocol: PROTOCOL, incarnation: header.incarnation, read_only: false, call };
    ipc::write_json(&mut worker, &request).ok()?;
    // A worker drops the request of a caller that has hung up.
    ipc::read(&mut worker).ok().map(drop)
}
