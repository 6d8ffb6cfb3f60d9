//! Draws a terminal in a window of another size, where its own output would land in wrong places.

use std::fmt::Write;

use berth_screen::Screen;

/// As much as fits in `rows` rows of `cols` columns, as plain text, keeping the cursor in view.
pub fn draw(screen: &Screen, cols: u16, rows: usize) -> String {
    let lines = screen.screen_lines();
    let cursor = screen.cursor();
    let row = usize::from(cursor.y);
    let end = used_rows(&lines).max(row + 1);
    let top = end.saturating_sub(rows).min(row);
    let mut out = String::new();
    for y in 0..rows {
        let line = lines.get(top + y).map_or("", String::as_str);
        _ = write!(out, "\x1b[{}H\x1b[K{}", y + 1, cut(line, cols));
    }
    // The first key takes the size back, and must already be spelt as the program expects.
    let modes = screen.input_modes();
    out += if modes.bracketed_paste { "\x1b[?2004h" } else { "" };
    out += if modes.application_cursor { "\x1b[?1h" } else { "" };
    _ = write!(out, "\x1b[{};{}H", row - top + 1, cursor.x + 1);
    out
}

/// The number of rows down to the last one with text.
pub fn used_rows(lines: &[String]) -> usize {
    lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1)
}

/// The longest start of `line` that fits in `cols` columns.
pub fn cut(line: &str, cols: u16) -> &str {
    let mut width = 0;
    let fitting = berth_screen::glyphs(line).take_while(|(_, cells)| {
        width += cells;
        width <= usize::from(cols)
    });
    &line[..fitting.map(|(text, _)| text.len()).sum()]
}
