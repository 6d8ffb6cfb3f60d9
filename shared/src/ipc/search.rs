//! A search of one terminal's lines, done the same way whether it runs or has ended.

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::screen::Text;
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
}

/// The last `limit` lines of `text` that match, the newest first. It stops early, with what it has
/// found, once `is_wanted` returns false.
pub fn find_lines(
    text: &Text,
    pattern: &Regex,
    limit: usize,
    is_wanted: impl Fn() -> bool,
) -> Vec<FoundLine> {
    let lines = text.lines.iter().enumerate().rev().take_while(|_| is_wanted());
    let found = lines.filter_map(|(index, line)| {
        let part = around(line, pattern.find(line)?.start());
        let is_cut = part.len() < line.len();
        Some(FoundLine { number: text.first + index as u64, text: part.to_owned(), is_cut })
    });
    found.take(limit).collect()
}

/// At most [`limits::MATCH_LINE_BYTES`] of a line, most of them from byte `at` on.
fn around(line: &str, at: usize) -> &str {
    const LENGTH: usize = limits::MATCH_LINE_BYTES;
    let start = at.saturating_sub(LENGTH / 4).min(line.len().saturating_sub(LENGTH));
    &line[line.ceil_char_boundary(start)..line.floor_char_boundary(start + LENGTH)]
}
