//! What a program says about itself in its output, apart from what it draws.

/// Cues held between two looks. Later ones say more about the present, so the oldest go.
const HELD: usize = 16;
/// More than a notification shows.
const MAX_TEXT_BYTES: usize = 1024;

/// A sign from a program of what it is doing, or that it wants attention.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cue {
    Bell,
    /// OSC 9, 99 or 777, with its text.
    Notification(String),
    /// OSC 9;4: whether a progress bar is shown.
    Progress(bool),
    /// OSC 133: the shell shows its prompt.
    Prompt,
    /// OSC 133: the shell runs a command.
    Command,
}

impl Cue {
    /// The cue that an OSC stands for, if any. `text` is what follows the number and its semicolon.
    pub(crate) fn of_osc(number: u32, text: &str) -> Option<Cue> {
        if !matches!(number, 9 | 99 | 133 | 633 | 777) {
            return None;
        }
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let (first, rest) = text.split_once(';').unwrap_or((text, ""));
        let notification = |text: &str| Some(Cue::Notification(text.to_owned()));
        match (number, first) {
            (133 | 633, "A" | "B" | "D") => Some(Cue::Prompt),
            (133 | 633, "C") => Some(Cue::Command),
            (9, "4") => Some(Cue::Progress(matches!(rest.split(';').next(), Some("1" | "3")))),
            // ConEmu's other commands are numbered from 1 to 12.
            (9, _) if matches!(first.parse(), Ok(1..=12_u8)) => None,
            (9, _) => notification(text),
            (777, "notify") => notification(rest.replacen(';', ": ", 1).trim_matches([':', ' '])),
            (99, _) => {
                let mut keys = first.split(':');
                let is_text =
                    |key: &str| matches!(key.strip_prefix("p="), None | Some("title" | "body"));
                let encoded = keys.clone().any(|key| key == "e=1");
                notification(if encoded { "" } else { rest }).filter(|_| keys.all(is_text))
            }
            _ => None,
        }
    }
}

/// The latest cues that nobody has taken yet, [`HELD`] at most.
#[derive(Default)]
pub struct Cues(Vec<Cue>);

impl Cues {
    /// Adds a cue unless it repeats the last one, and drops the oldest if there is no room.
    pub fn push(&mut self, cue: Cue) {
        if self.0.last() != Some(&cue) {
            self.0.drain(..self.0.len().saturating_sub(HELD - 1));
            self.0.push(cue);
        }
    }

    /// Removes and returns all cues, oldest first.
    pub fn take(&mut self) -> Vec<Cue> {
        std::mem::take(&mut self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{HistoryLimit, Screen, Size};

    fn cues(output: &str) -> Vec<Cue> {
        let mut screen = Screen::new(Size { cols: 10, rows: 2 }, HistoryLimit::default());
        screen.feed(output.as_bytes(), &mut Vec::new(), &mut Vec::new());
        screen.take_cues()
    }

    #[test]
    fn each_kind_of_cue_is_read_and_its_lookalikes_are_not() {
        let said = |text: &str| [Cue::Notification(text.to_owned())];
        assert_eq!(cues("\x1b]9;42 tests; 1 failed\x07"), said("42 tests; 1 failed"));
        assert_eq!(cues("\x1b]777;notify;Agent;Allow it?\x1b\\"), said("Agent: Allow it?"));
        assert_eq!(cues("\x1b]99;i=1:p=body;Allow it?\x1b\\"), said("Allow it?"));
        assert_eq!(cues("\x1b]9;4;3\x07\x1b]9;4;0;0\x07"), [true, false].map(Cue::Progress));
        assert_eq!(
            cues("\x1b]133;C\x07\x1b]133;D;0\x07\x1b]133;A\x07"),
            [Cue::Command, Cue::Prompt]
        );
        assert_eq!(cues("a\x07\x07"), [Cue::Bell]);
        assert_eq!(
            cues("\x1b]0;title\x07\x1b]9;9;/home\x07\x1b]777;precmd\x07\x1b]99;p=?;\x07"),
            []
        );
        assert_eq!(cues(&"\x07\x1b]133;C\x07".repeat(1000)).len(), HELD);
    }
}
