//! A search of one terminal's lines, done the same way whether it runs or has ended.

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::screen::{Hidden, Text};
use crate::limits;

/// Asks a worker for the newest lines that match.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    pub pattern: String,
    pub limit: usize,
}

/// A line that matches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FoundLine {
    pub number: u64,
    pub text: String,
    /// Whether `text` is only the part of a long line around its first match.
    pub is_cut: bool,
    /// Whether it is one of the [`Hidden`] lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
}

/// The last `limit` lines of `text` that match, the newest first, with those that are `hidden`
/// between the history and the screen. It stops early, with what it has found, once
/// `is_wanted` returns false.
pub fn find_lines(
    text: &Text,
    hidden: Option<&Hidden>,
    pattern: &Regex,
    limit: usize,
    is_wanted: impl Fn() -> bool,
) -> Vec<FoundLine> {
    let none = Hidden::default();
    let hidden = hidden.unwrap_or(&none);
    let shown = numbered(text.first, &text.lines, false);
    let history = shown.clone().filter(|(number, ..)| *number < hidden.first);
    let screen = shown.filter(|(number, ..)| *number >= hidden.top);
    let lines = screen.chain(numbered(hidden.first, &hidden.lines, true)).chain(history);
    let found = lines.take_while(|_| is_wanted()).filter_map(|(number, line, is_hidden)| {
        let part = around(line, pattern.find(line)?.start());
        let is_cut = part.len() < line.len();
        Some(FoundLine { number, text: part.to_owned(), is_cut, is_hidden })
    });
    found.take(limit).collect()
}

/// Each line with its number and `is_hidden`, the newest first.
fn numbered(
    first: u64,
    lines: &[String],
    is_hidden: bool,
) -> impl Iterator<Item = (u64, &str, bool)> + Clone {
    let lines = lines.iter().enumerate().rev();
    lines.map(move |(index, line)| (first + index as u64, line.as_str(), is_hidden))
}

/// At most [`limits::MATCH_LINE_BYTES`] of a line, most of them from byte `at` on.
fn around(line: &str, at: usize) -> &str {
    const LENGTH: usize = limits::MATCH_LINE_BYTES;
    let start = at.saturating_sub(LENGTH / 4).min(line.len().saturating_sub(LENGTH));
    &line[line.ceil_char_boundary(start)..line.floor_char_boundary(start + LENGTH)]
}
