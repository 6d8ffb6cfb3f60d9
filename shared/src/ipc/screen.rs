//! A terminal's text and saved screen, read the same way whether it runs or has ended.

use serde::{Deserialize, Serialize};

use super::mark::Mark;
use crate::error::{Error, Result};
use crate::methods::{Answer, Lines, TerminalRead};
use crate::terminal::Size;

const FORMAT: u32 = 1;
/// No terminal prints so many lines, and counting on from here cannot overflow.
const LAST_LINE: u64 = u64::MAX / 2;

/// Numbered lines of plain text, up to the terminal's last.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Text {
    /// The number of `lines[0]`.
    pub first: u64,
    pub lines: Vec<String>,
    /// The number of the line that holds the terminal's cursor.
    pub cursor_line: u64,
    /// Blanks between the end of that line and the cursor.
    pub cursor_padding: usize,
}

impl Text {
    /// The answer to a read that is not of the screen.
    pub fn read(mut self, request: &TerminalRead, ended: bool) -> Lines {
        let end = self.first + self.lines.len() as u64;
        if end == self.cursor_line + 1 && self.lines.last().is_some_and(String::is_empty) {
            self.lines.pop();
        }
        // Once nothing more can be written, the cursor's line is complete too.
        let cursor = if ended { self.first + self.lines.len() as u64 } else { self.cursor_line };
        let (mut partial, mut skipped) = (None, 0);
        if let Some(from) = request.cursor {
            partial = self.lines.drain(self.index(cursor)..).next();
            self.lines.drain(..self.index(from));
            skipped = self.first.saturating_sub(from);
        }
        let surplus =
            request.lines.map_or(0, |last| self.lines.len().saturating_sub(last as usize));
        self.lines.drain(..surplus);
        Lines { lines: self.lines, cursor, partial, skipped, ended }
    }

    /// Whether `pattern` occurs from line `from` on. A prompt such as `Password: ` matches with or
    /// without the blanks before the cursor.
    pub fn contains(&self, pattern: &regex::Regex, from: u64) -> bool {
        let lines = &self.lines[self.index(from)..];
        let padded = || {
            let line = self.lines.get(self.index(self.cursor_line)).map_or("", String::as_str);
            pattern.is_match(&format!("{line}{}", " ".repeat(self.cursor_padding)))
        };
        pattern.is_match(&lines.join("\n"))
            || (self.cursor_padding > 0 && self.cursor_line >= from && padded())
    }

    fn index(&self, number: u64) -> usize {
        number.saturating_sub(self.first).min(self.lines.len() as u64) as usize
    }
}

/// The screen that a full-screen program covers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hidden {
    /// The number that `lines[0]` has once the program has left its screen.
    pub first: u64,
    pub lines: Vec<String>,
    /// The number of the program's top line. It is above `first` if that began in the history.
    pub top: u64,
}

/// A checkpoint of a terminal, or its last screen.
///
/// Stored as three messages: a JSON header, the snapshot, and the lines, each ended by a newline.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SavedScreen {
    pub size: Size,
    /// The stream offset at which it was taken.
    pub offset: u64,
    pub snapshot: Vec<u8>,
    pub text: Text,
    pub hidden: Option<Box<Hidden>>,
    /// The visible rows.
    pub rows: Vec<String>,
    /// Of the last few sends.
    pub marks: Vec<Mark>,
    /// The last answer of the terminal's agent.
    pub answer: Option<Answer>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format: u32,
    size: Size,
    offset: u64,
    first_line: u64,
    cursor_line: u64,
    rows: Vec<String>,
    #[serde(default)]
    marks: Vec<Mark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    answer: Option<Answer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hidden: Option<Box<Hidden>>,
}

impl SavedScreen {
    /// What a terminal that left no screen shows.
    pub fn blank(size: Size) -> Self {
        let rows = vec![String::new(); size.rows.into()];
        Self {
            size,
            offset: 0,
            snapshot: Vec::new(),
            text: Text::default(),
            hidden: None,
            rows,
            marks: vec![],
            answer: None,
        }
    }

    /// The answer to a wait for text.
    pub fn contains(&self, pattern: &regex::Regex, cursor: Option<u64>) -> bool {
        match self.marks.iter().find(|mark| Some(mark.cursor) == cursor) {
            Some(mark) => mark.is_followed_by(pattern, &self.text),
            None => self.text.contains(pattern, cursor.unwrap_or(0)),
        }
    }

    /// The stored form. It leaves out the text's `cursor_padding`.
    pub fn encode(self) -> Vec<u8> {
        let Self { size, offset, snapshot, text, hidden, rows, marks, answer } = self;
        let (first_line, cursor_line) = (text.first, text.cursor_line);
        let header = Header {
            format: FORMAT,
            size,
            offset,
            first_line,
            cursor_line,
            rows,
            marks,
            answer,
            hidden,
        };
        let mut out = Vec::with_capacity(2 * snapshot.len());
        super::append_json(&mut out, &header);
        super::append(&mut out, |out| out.extend(snapshot));
        super::append(&mut out, |out| {
            for line in &text.lines {
                out.extend(line.as_bytes());
                out.push(b'\n');
            }
        });
        out
    }

    /// Reads the stored form. Fails if it is damaged or of another format.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let decoded = || {
            let (header, rest) = super::split(bytes)?;
            let (snapshot, rest) = super::split(rest)?;
            let (lines, _) = super::split(rest)?;
            let header: Header = serde_json::from_slice(header).ok()?;
            let Header {
                format: FORMAT,
                size,
                offset,
                first_line: first,
                cursor_line,
                rows,
                marks,
                answer,
                hidden,
            } = header
            else {
                return None;
            };
            if first.max(cursor_line).max(hidden.as_ref().map_or(0, |it| it.first)) > LAST_LINE {
                return None;
            }
            let lines = str::from_utf8(lines).ok()?.lines().map(str::to_owned).collect();
            let text = Text { first, lines, cursor_line, cursor_padding: 0 };
            Some(Self {
                size,
                offset,
                snapshot: snapshot.to_vec(),
                text,
                hidden,
                rows,
                marks,
                answer,
            })
        };
        decoded()
            .ok_or_else(|| Error::internal("the saved screen is damaged or from a later release"))
    }
}
