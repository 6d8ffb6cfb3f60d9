//! All that a command prints: one JSON object, or text for people.

mod escape;
mod progress;
mod table;
mod units;

use std::io::{ErrorKind, Write};

use berth_shared::Error;
use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;

pub use self::escape::{escape, escape_controls};
pub use self::progress::{ProgressLine, with_progress};
pub use self::table::{fields, table, table_dropping};
pub use self::units::{bytes, limits, name, roughly};
pub use berth_shared::text::count;

/// Prints results and errors as JSON or as text.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `json`, or else the text of `describe`, which must have escaped what users wrote.
    pub fn result(self, json: &impl Serialize, describe: impl FnOnce() -> String) {
        if self.json {
            return self.object(json);
        }
        let text = describe();
        if !text.is_empty() {
            print(&if text.ends_with('\n') { text } else { text + "\n" });
        }
    }

    /// Prints one line of JSON, whichever format was chosen.
    pub fn object(self, json: &impl Serialize) {
        print(&json_line(json));
    }

    /// Prints an error: as JSON on standard output, or with its hint on standard error.
    pub fn failure(self, error: &Error) {
        if self.json {
            // The status must tell of the failure even if nobody reads the reason.
            let _ = write(&json_line(&serde_json::json!({ "error": error })));
        } else {
            note(&format!("error: {}", error.message));
            error.hint.iter().for_each(|hint| note(&format!("hint: {hint}")));
        }
    }
}

/// One line on standard error, where it stays out of a script's way.
pub fn note(text: &str) {
    let _ = std::io::stderr().write_all((escape(text) + "\n").as_bytes());
}

/// One escaped line of JSON, with its line end.
pub fn json_line(json: &impl Serialize) -> String {
    escape::in_json(&berth_shared::rpc::to_json(json)) + "\n"
}

/// Writes to standard output and flushes, leaving any error to the caller.
pub fn write(text: &str) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// Ends the program if the text cannot be written: quietly when the reader has had enough.
fn print(text: &str) {
    match write(text) {
        Ok(()) => {}
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(cause) => {
            note(&format!("error: cannot write to standard output: {cause}"));
            std::process::exit(1);
        }
    }
}

/// Runs a command that prints for ever until its reader leaves, so that `| head -1` returns
/// without waiting for a second line.
pub async fn while_read(
    printing: impl Future<Output = berth_shared::Result<()>>,
) -> berth_shared::Result<()> {
    // With no event asked for, only an error or a hang-up ends the poll.
    let reader_left = tokio::task::spawn_blocking(|| {
        let stdout = std::io::stdout();
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdout, PollFlags::empty())], None))
    });
    tokio::select! {
        result = printing => result,
        Ok(Ok(_)) = reader_left => Ok(()),
    }
}
