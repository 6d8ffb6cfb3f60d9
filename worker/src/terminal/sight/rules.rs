//! Reads a coding agent's screen by the patterns of its profile.

use berth_screen::Screen;
use berth_shared::limits::STATUS_MESSAGE_BYTES;
use berth_shared::profile::ScreenRules;
use berth_shared::terminal::Condition;
use berth_shared::text::one_line;
use regex::Regex;

use super::page::{Page, is_drawing};
use super::{Control, Dialog, InputBox, Sight, digest, menu};

/// How far back in the history the start of an answer is looked for.
const ANSWER_LINES: u64 = 5000;
/// Agents indent all rows of an entry but the first by this much.
const INDENT: &str = "  ";

/// A profile's [`ScreenRules`], compiled.
pub struct Rules {
    input: Pattern,
    input_shows_cursor: bool,
    empty: Pattern,
    working: Pattern,
    working_title: Pattern,
    asking: Pattern,
    asking_title: Pattern,
    answered: Pattern,
    resuming: Pattern,
    dialog: Pattern,
    buttons: Vec<String>,
    entry: Pattern,
    answer: Pattern,
    after_answer: Pattern,
    error: Pattern,
    not_error: Pattern,
}

/// One that the profile leaves out matches nothing.
struct Pattern(Option<Regex>);

impl Pattern {
    /// The server has checked every pattern at its start.
    fn new(text: &Option<String>) -> Self {
        Self(text.as_deref().and_then(|text| Condition::compile(text).ok()))
    }

    fn find<'a>(&self, text: &'a str) -> Option<regex::Match<'a>> {
        self.0.as_ref()?.find(text)
    }

    fn is_in(&self, text: &str) -> bool {
        self.find(text).is_some()
    }
}

impl Rules {
    pub fn new(rules: &ScreenRules) -> Self {
        Self {
            input: Pattern::new(&rules.input),
            input_shows_cursor: rules.input_shows_cursor,
            empty: Pattern::new(&rules.empty),
            working: Pattern::new(&rules.working),
            working_title: Pattern::new(&rules.working_title),
            asking: Pattern::new(&rules.asking),
            asking_title: Pattern::new(&rules.asking_title),
            answered: Pattern::new(&rules.answered),
            resuming: Pattern::new(&rules.resuming),
            dialog: Pattern::new(&rules.dialog),
            buttons: rules.buttons.clone(),
            entry: Pattern::new(&rules.entry),
            answer: Pattern::new(&rules.answer),
            after_answer: Pattern::new(&rules.after_answer),
            error: Pattern::new(&rules.error),
            not_error: Pattern::new(&rules.not_error),
        }
    }

    pub fn buttons(&self) -> &[String] {
        &self.buttons
    }

    pub fn begins_dialog(&self, row: &str) -> bool {
        self.dialog.is_in(row)
    }

    pub fn is_working_title(&self, title: &str) -> bool {
        self.working_title.is_in(title)
    }

    /// Whether an agent that began to print at line `first` has yet to load its conversation.
    pub fn is_resuming(&self, screen: &Screen, first: u64) -> bool {
        // It clears the screen when the width changes, and its first line is then the top one.
        let printed = || screen.text(first.max(screen.top_line())).lines.join("\n");
        self.resuming.0.is_some() && self.resuming.is_in(&printed())
    }

    /// An agent's dialogs take the place of its input box. So while the box shows, nothing that
    /// the model or a command has printed can pass for a question.
    pub(super) fn read(&self, page: &Page, title: &str) -> Sight {
        let marked = page.marked();
        let shows_spinner = self.working.is_in(&marked);
        let is_working = shows_spinner || self.is_working_title(title);
        let is_plausible =
            (page.shows_cursor || !self.input_shows_cursor) && !self.asking_title.is_in(title);
        let Some(found) = self.input.find(&marked).filter(|_| is_plausible) else {
            // The title lags behind the screen, so it may still ask while the spinner is back.
            let title = if shows_spinner { "" } else { title };
            let dialog = menu::find(page, Some(self)).or_else(|| self.other_dialog(page, title));
            let dialog = dialog.filter(|_| !self.answered.is_in(&marked));
            return Sight { dialog, is_working, ..Sight::default() };
        };
        let is_empty = self.empty.is_in(&marked);
        let input =
            if is_empty { InputBox::Empty } else { InputBox::Draft(digest(found.as_str())) };
        let above: Vec<_> = marked[..found.start()].lines().collect();
        Sight { dialog: None, input: Some(input), is_working, error: self.error_in(&above) }
    }

    /// A dialog that its hint or the title gives away, and whose choices cannot be read.
    fn other_dialog(&self, page: &Page, title: &str) -> Option<Dialog> {
        /// A hint stands at the foot of its dialog.
        const LAST_ROWS: usize = 4;
        let used = page.rows.iter().enumerate().rev().filter(|(_, row)| !row.is_blank());
        let hint = used.clone().take(LAST_ROWS).find(|(_, row)| self.asking.is_in(row.text()));
        let (end, row) = hint.or_else(|| used.take(1).find(|_| self.asking_title.is_in(title)))?;
        let text = format!("{}\n{}", menu::text_above(page, end, Some(self)), row.content().1);
        Some(Dialog {
            text: text.trim().to_owned(),
            choices: Vec::new(),
            control: Control::Unknown,
        })
    }

    fn error_in(&self, rows: &[&str]) -> Option<String> {
        let start = rows.iter().rposition(|row| self.entry.is_in(row))?;
        let mark = self.error.find(rows[start])?;
        let lines: Vec<_> = rows[start..].iter().copied().take_while(|it| !it.is_empty()).collect();
        let entry = one_line(&lines.join(" "), STATUS_MESSAGE_BYTES);
        let message = entry.strip_prefix(mark.as_str().trim()).unwrap_or(&entry).trim();
        (!self.not_error.is_in(&entry)).then(|| message.to_owned())
    }

    /// The answer that the conversation ends with, as the agent has drawn it, and whether its
    /// start has scrolled out of reach.
    pub fn last_answer(&self, screen: &Screen) -> Option<(String, bool)> {
        self.answer.0.as_ref()?;
        let text = screen.text(screen.top_line().saturating_sub(ANSWER_LINES));
        let is_rule = |line: &String| line.starts_with(is_drawing) && line.chars().all(is_drawing);
        let before_cursor = text.cursor_line.saturating_sub(text.first) as usize;
        let lines = &text.lines[..before_cursor.min(text.lines.len())];
        let lines = &lines[..lines.iter().rposition(is_rule).unwrap_or(lines.len())];
        let start = lines.iter().rposition(|line| self.entry.is_in(line));
        let mut answer = Vec::new();
        if let Some(start) = start {
            answer.push(&lines[start][self.answer.find(&lines[start])?.end()..]);
        }
        let rest = lines[start.map_or(0, |start| start + 1)..].iter();
        let rest = rest.take_while(|line| !self.after_answer.is_in(line));
        answer.extend(
            rest.map_while(|line| line.strip_prefix(INDENT).or(line.is_empty().then_some(""))),
        );
        let answer = answer.join("\n").trim().to_owned();
        (!answer.is_empty()).then_some((answer, start.is_none()))
    }
}
