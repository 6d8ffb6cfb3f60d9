//! Prints the page's console, its uncaught errors and its failed requests to the terminal.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::cdp::text;

/// More would only keep the answers to calls waiting behind them.
const MESSAGES_PER_SECOND: u32 = 500;
/// Enough for a stack trace.
const MESSAGE_CHARS: usize = 4000;

/// Prints a page's messages, [`MESSAGES_PER_SECOND`] at most.
#[derive(Default)]
pub struct Console {
    second: Option<Instant>,
    messages: u32,
}

impl Console {
    /// Prints a DevTools event if it is a console call, an exception or a log entry.
    pub fn handle_event(&mut self, method: &str, params: &str) {
        let read: fn(&Value) -> (&str, String) = match method {
            "Runtime.consoleAPICalled" => |call| {
                let arguments = call["args"].as_array().into_iter().flatten().map(shown);
                (text(&call["type"]), arguments.collect::<Vec<_>>().join(" "))
            },
            "Runtime.exceptionThrown" => |thrown| {
                let details = &thrown["exceptionDetails"];
                ("error", format!("{} {}", text(&details["text"]), shown(&details["exception"])))
            },
            "Log.entryAdded" => |added| {
                let entry = &added["entry"];
                (text(&entry["level"]), format!("{} {}", text(&entry["text"]), text(&entry["url"])))
            },
            _ => return,
        };
        if self.has_room() {
            let params = serde_json::from_str(params).unwrap_or_default();
            let (kind, message) = read(&params);
            write_line(kind, &message);
        }
    }

    /// Prints `kind: message`, unless this second has had too many messages.
    pub fn print(&mut self, kind: &str, message: &str) {
        if self.has_room() {
            write_line(kind, message);
        }
    }

    fn has_room(&mut self) -> bool {
        if self.second.is_none_or(|start| start.elapsed() > Duration::from_secs(1)) {
            *self = Self { second: Some(Instant::now()), messages: 0 };
        }
        self.messages += 1;
        if self.messages == MESSAGES_PER_SECOND + 1 {
            write_line("berth", "too many messages: the rest of this second's are left out");
        }
        self.messages <= MESSAGES_PER_SECOND
    }
}

/// One argument, roughly as a browser's console shows it.
fn shown(object: &Value) -> String {
    let properties = object["preview"]["properties"].as_array().into_iter().flatten();
    match (&object["value"], text(&object["className"])) {
        (Value::String(string), _) => string.clone(),
        (_, "Array") => {
            let items: Vec<_> = properties.map(|item| text(&item["value"])).collect();
            format!("[{}]", items.join(", "))
        }
        (_, "Object") => {
            let pair = |it: &Value| format!("{}: {}", text(&it["name"]), text(&it["value"]));
            format!("{{{}}}", properties.map(pair).collect::<Vec<_>>().join(", "))
        }
        (value, _) => match (object["description"].as_str(), object.get("value")) {
            (Some(description), _) => description.to_owned(),
            (None, Some(_)) => value.to_string(),
            (None, None) => text(&object["type"]).to_owned(),
        },
    }
}

/// Prints one message with its control characters escaped, so that a page can send the terminal no
/// sequence.
fn write_line(kind: &str, message: &str) {
    let mut line = format!("{kind}: ");
    for character in message.trim_end().chars().take(MESSAGE_CHARS) {
        match character {
            '\n' => line.push_str("\n  "),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    let _ = writeln!(std::io::stdout(), "{line}");
}
