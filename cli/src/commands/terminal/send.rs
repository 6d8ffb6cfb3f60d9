//! `terminal send`: input of any length, each byte of which arrives once.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::ClientId;
use berth_shared::methods::TerminalSend;
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result, limits};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::time::Instant;

use crate::context::Context;
use crate::link::Link;
use crate::output::count;
use crate::terminal_name::TerminalName;

/// Small beside a terminal's input queue, so that the queue is topped up before it runs dry.
const CHUNK_BYTES: usize = 256 * 1024;
/// What fits in one message as base64, with room for the rest of the request.
const SUBMIT_BYTES: usize = limits::MESSAGE_BYTES / 4 * 3 - 8 * 1024;
/// How often a full queue is tried again.
const BUSY_PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true).multiple(true))]
pub struct Send {
    id: TerminalName,
    /// Type this, exactly as given
    #[arg(long, group = "input", allow_hyphen_values = true)]
    text: Option<OsString>,
    /// Type all of standard input, whatever its bytes
    #[arg(long, group = "input", conflicts_with = "text")]
    stdin: bool,
    /// Then press these keys, such as ctrl-c, up, escape or shift-tab
    #[arg(long, group = "input", value_name = "KEY", num_args = 1..)]
    keys: Vec<String>,
    /// Then press Enter
    #[arg(long, group = "input")]
    enter: bool,
    /// Paste the text, and press Enter only if the program shows it
    #[arg(long)]
    submit: bool,
    /// Give up when the program has taken no input for this long
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    timeout: Span,
}

impl Send {
    /// Sends the input under a fresh client id, so that a repeated call types nothing twice.
    pub async fn run(self, context: &Context) -> Result<()> {
        let (text, data, keys, enter, submit) = Default::default();
        let (client_id, seq) = (Some(ClientId::generate()), None);
        let id = self.id.find(context).await?;
        let blank = TerminalSend { id, text, data, keys, enter, submit, client_id, seq };
        let link = context.connect().await?;
        let mut sender = Sender { link, time_limit: self.timeout, calls: 0, bytes: 0, first: None };
        let mut last = TerminalSend {
            keys: Some(self.keys).filter(|keys| !keys.is_empty()),
            enter: self.enter.then_some(true),
            submit: self.submit.then_some(true),
            ..blank.clone()
        };
        let mut length = self.text.as_ref().map_or(0, |text| text.len());
        match self.text.map(OsString::into_string) {
            Some(Ok(text)) => last.text = Some(text),
            Some(Err(bytes)) => last.data = Some(BASE64_STANDARD.encode(bytes.into_vec())),
            None if self.stdin && self.submit => {
                let prompt = whole_prompt().await?;
                (length, last.data) = (prompt.len(), Some(BASE64_STANDARD.encode(prompt)));
            }
            None if self.stdin => {
                sender.send_stdin(&blank).await?;
                last.text = Some(String::new());
            }
            None => last.text = Some(String::new()),
        }
        // A program may exit as soon as it has all of its input, so no empty call follows that.
        if sender.calls == 0 || last.keys.is_some() || self.enter {
            sender.send(last, length).await?;
        }
        let mut result = sender.first.unwrap_or_default();
        result["bytes"] = sender.bytes.into();
        context.output.result(&result, || format!("Sent {}.", count(sender.bytes, "byte")));
        Ok(())
    }
}

struct Sender {
    link: Link,
    time_limit: Span,
    calls: u64,
    bytes: usize,
    /// The first result, whose cursor lies before all of the input.
    first: Option<Value>,
}

impl Sender {
    /// Sends input as it comes, so that a pipe that stays open works too.
    async fn send_stdin(&mut self, blank: &TerminalSend) -> Result<()> {
        let (mut stdin, mut chunk) = (tokio::io::stdin(), vec![0; CHUNK_BYTES]);
        loop {
            let length = stdin.read(&mut chunk).await.map_err(unreadable)?;
            if length == 0 {
                return Ok(());
            }
            let data = Some(BASE64_STANDARD.encode(&chunk[..length]));
            self.send(TerminalSend { data, ..blank.clone() }, length).await?;
        }
    }

    async fn send(&mut self, mut params: TerminalSend, length: usize) -> Result<()> {
        self.calls += 1;
        params.seq = Some(self.calls);
        let deadline = Instant::now() + self.time_limit.0;
        let reply = loop {
            match self.link.call(&params).await {
                Ok(reply) => break reply,
                Err(error) if error.code == Code::Busy && Instant::now() < deadline => {
                    tokio::time::sleep(BUSY_PAUSE).await;
                }
                Err(error) if self.bytes == 0 => return Err(error),
                Err(mut error) => {
                    error.message += &format!(" (after {} were sent)", count(self.bytes, "byte"));
                    return Err(error.with("bytes", self.bytes));
                }
            }
        };
        // The repeat of a call that had arrived takes nothing, and its bytes count all the same.
        self.bytes += reply.value.bytes.max(length);
        self.first.get_or_insert(reply.json);
        Ok(())
    }
}

async fn whole_prompt() -> Result<Vec<u8>> {
    let mut prompt = Vec::new();
    let mut stdin = tokio::io::stdin().take(SUBMIT_BYTES as u64 + 1);
    if stdin.read_to_end(&mut prompt).await.map_err(unreadable)? > SUBMIT_BYTES {
        let message = format!("--submit takes at most {SUBMIT_BYTES} bytes; nothing was sent");
        return Err(Error::new(Code::LimitReached, message).hint("--enter takes any length"));
    }
    Ok(prompt)
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::invalid(format!("cannot read standard input: {cause}"))
}
