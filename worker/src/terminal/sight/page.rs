//! The rows of a screen, with the frames and side panels that programs draw around their text.

use berth_screen::{Screen, ViewRow};
use berth_shared::profile::CURSOR;

/// More than any dialog or input box takes, and little enough to look at several times a second.
const MOST_ROWS: usize = 120;
/// The sides of a frame.
const BARS: [char; 4] = ['│', '┃', '║', '▌'];

/// The part of a screen that is read.
pub struct Page {
    pub rows: Vec<Row>,
    pub cols: usize,
    pub cursor_row: usize,
    pub shows_cursor: bool,
    /// The cursor's row up to the cursor, with its blanks.
    pub before_cursor: String,
}

/// One row, without the blanks at its end.
pub struct Row(ViewRow);

/// Whether `c` is a part of a frame or a rule.
pub fn is_drawing(c: char) -> bool {
    matches!(c, '\u{2500}'..='\u{259f}')
}

impl Page {
    pub fn of(screen: &Screen) -> Self {
        let mut view = screen.view(MOST_ROWS);
        let (row, byte) = (&mut view.rows[view.cursor_row], view.cursor_byte);
        let before_cursor = row.text[..byte].to_owned();
        // Dim text after the cursor is a placeholder or a suggestion, and no one's draft. The
        // character under the cursor may be drawn inverse instead.
        let after = row.text[byte..].char_indices().skip(1).filter(|(_, c)| !c.is_whitespace());
        let mut are_dim = after.map(|(at, _)| row.look_at(byte + at).is_dim).peekable();
        if are_dim.peek().is_some() && are_dim.all(|is_dim| is_dim) {
            row.text.truncate(byte);
        }
        let rows = view.rows.into_iter().map(Row::new).collect();
        let (cols, cursor_row, shows_cursor) = (view.cols, view.cursor_row, view.shows_cursor);
        Self { rows, cols, cursor_row, shows_cursor, before_cursor }
    }

    /// What is right of the cursor, in its row.
    pub fn after_cursor(&self) -> &str {
        self.rows[self.cursor_row].text().get(self.before_cursor.len()..).unwrap_or_default()
    }

    /// All rows, each ended by a newline, with [`CURSOR`] where the cursor is and nowhere else.
    pub fn marked(&self) -> String {
        let plain = |text: &str| text.replace(CURSOR, "^");
        let line = |(index, row): (usize, &Row)| match index == self.cursor_row {
            true => {
                format!("{}{CURSOR}{}\n", plain(&self.before_cursor), plain(self.after_cursor()))
            }
            false => plain(row.text()) + "\n",
        };
        self.rows.iter().enumerate().map(line).collect()
    }
}

impl Row {
    /// A panel that has a bar on its left and a colour of its own ends where the colour of the page
    /// returns. What is right of that belongs to a sidebar, and is dropped.
    fn new(row: ViewRow) -> Self {
        let mut row = Self(row);
        if let Some((bar @ 1.., inside)) = row.bar() {
            let page = row.0.look_at(bar - 1).fill;
            let returns = row.0.looks.iter().find(|(at, look)| *at > inside && look.fill == page);
            if let Some(&(end, _)) = returns.filter(|_| row.0.look_at(inside).fill != page) {
                row.0.text.truncate(end);
            }
        }
        row.0.text.truncate(row.0.text.trim_end().len());
        row
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The bytes at which the bar that begins this row starts and ends.
    pub fn bar(&self) -> Option<(usize, usize)> {
        let (at, first) = self.text().char_indices().find(|(_, c)| !c.is_whitespace())?;
        BARS.contains(&first).then_some((at, at + first.len_utf8()))
    }

    /// The text inside any frame, and the byte at which it starts. It is empty for a rule.
    pub fn content(&self) -> (usize, &str) {
        let is_margin = |c: char| c.is_whitespace() || is_drawing(c);
        let rest = self.text().trim_start_matches(is_margin);
        (self.text().len() - rest.len(), rest.trim_end_matches(is_margin))
    }

    pub fn is_blank(&self) -> bool {
        self.content().1.is_empty()
    }

    /// The column of the character at `byte`.
    pub fn column(&self, byte: usize) -> usize {
        self.text()[..byte].chars().count()
    }

    /// Whether the character at `byte` has another colour behind it than the row's margin.
    pub fn is_highlighted(&self, byte: usize) -> bool {
        let margin = self.bar().map_or(0, |(_, inside)| inside);
        self.0.look_at(byte).fill != self.0.look_at(margin).fill
    }
}
