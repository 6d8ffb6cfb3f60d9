//! Turns the client's state into bytes for the user's terminal.

mod bars;
pub mod canvas;
pub mod display;
pub mod hosts;
mod modes;
pub mod sidebar;
pub mod theme;

use berth_shared::workspace::Direction;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};
use tokio::time::Instant;

use self::canvas::Cell;
use self::display::{Chrome, Display};
pub use self::modes::Modes;
use self::theme::{ACCENT, FAINT, PLAIN, STRONG};
use super::action::Action;
use super::app::{App, Mode};
use super::layout::{Placed, cut_rows};
use super::reach;
use crate::output::escape;

/// The places on which a click does something.
pub type Targets = Vec<(Rect, Action)>;

/// Brings the display up to date. Output alone costs only the rows that it has changed.
pub fn frame(app: &mut App, display: &mut Display, now: Instant) {
    for placed in &app.layout.panes {
        let changed = app.panes.get_mut(&placed.id).map(|pane| pane.take_changed_rows(now));
        changed.into_iter().flatten().for_each(|y| display.mark_row(placed.body.y + y));
    }
    if std::mem::take(&mut app.is_chrome_stale) {
        let (chrome, targets) = chrome(app);
        display.set_chrome(chrome);
        app.targets = targets;
    }
    display.send(&std::mem::take(&mut app.passed_on));

    let fill = |y: u16, cells: &mut [Cell]| {
        for Placed { id, body, .. } in &app.layout.panes {
            if let Some(pane) = app.panes.get(id).filter(|_| (body.y..body.bottom()).contains(&y)) {
                let cells = &mut cells[body.x.into()..body.right().into()];
                pane.fill_row(y - body.y, cells);
                canvas::blank_cut_characters(cells);
            }
        }
    };
    let pane = app.focused_pane().filter(|_| !matches!(app.mode, Mode::Dialog(_)));
    let cursor = pane.and_then(|pane| {
        let body = app.layout.find(app.navigator.focus.as_ref()?)?.body;
        let cursor = pane.cursor()?;
        Some((Position::new(body.x + cursor.x, body.y + cursor.y), cursor.is_visible))
    });
    // The client's own keys are read in their plainest spelling.
    let typed_into =
        pane.filter(|pane| matches!(app.mode, Mode::Typing) && pane.scrollback().is_none());
    let modes = typed_into.and_then(|pane| pane.screen()).map(Modes::of).unwrap_or_default();
    display.draw(fill, cursor, modes);
}

fn chrome(app: &App) -> (Chrome, Targets) {
    let mut chrome = Chrome::new(app.layout.window);
    let mut targets = Targets::new();
    app.sidebar.draw(app, &mut chrome.buffer, &mut targets);
    bars::tab_bar(app, &mut chrome.buffer, &mut targets);
    bars::status_line(app, &mut chrome, &mut targets);
    for divider in app.layout.dividers.iter().filter(|it| it.direction == Direction::Right) {
        Block::new()
            .borders(Borders::LEFT)
            .border_style(FAINT)
            .render(divider.line, &mut chrome.buffer);
    }
    app.layout.panes.iter().for_each(|placed| pane_frame(app, placed, &mut chrome));
    if let Some(text) = trouble_in_full(app).filter(|_| app.layout.panes.is_empty()) {
        centered(&text, app.layout.stage, &mut chrome);
    } else if app.layout.panes.is_empty() && !app.navigator.outline.workspace.loading {
        let prefix = app.options.prefix;
        let text = format!(
            "No terminal here.\n\n{prefix} c starts one, {prefix} A starts an agent, and {prefix} ? lists the keys."
        );
        centered(&text, app.layout.stage, &mut chrome);
    }
    if let Mode::Dialog(dialog) = &app.mode {
        dialog.draw(&mut chrome);
    }
    if let Some(terminal) = app.navigator.terminal() {
        chrome.title = escape(&format!("{} - berth", terminal.title));
    }
    (chrome, targets)
}

/// Draws a pane's title, and either leaves its body open or says why there is nothing to show.
fn pane_frame(app: &App, Placed { id, title, body }: &Placed, chrome: &mut Chrome) {
    if let Some(terminal) = app.navigator.outline.terminal(id) {
        let is_focused = app.navigator.focus.as_ref() == Some(id);
        let style = if is_focused { ACCENT } else { FAINT };
        let line = if is_focused { "━" } else { "─" };
        let spans = [
            Span::styled(format!("{line} "), style),
            theme::mark(terminal, reach::is_lost(app)),
            theme::text(&terminal.title, if is_focused { STRONG } else { PLAIN }),
            Span::styled(format!(" {}", line.repeat(title.width.into())), style),
        ];
        Line::from_iter(spans).render(*title, &mut chrome.buffer);
    }
    match app.panes.get(id) {
        None => centered("This client runs in this terminal, so it cannot show it.", *body, chrome),
        Some(pane) => match trouble_in_full(app).or_else(|| pane.problem.clone()) {
            Some(problem) if pane.screen().is_none() => centered(&problem, *body, chrome),
            _ => chrome.leave_open(*body),
        },
    }
}

/// What is wrong with the shown host, for where a screen would be.
fn trouble_in_full(app: &App) -> Option<String> {
    let (text, cause) = reach::trouble(app)?;
    let cause = cause.map(|cause| format!("{cause}\n\n")).unwrap_or_default();
    Some(format!("{text}\n\n{cause}{} h goes to another host.", app.options.prefix))
}

fn centered(text: &str, area: Rect, chrome: &mut Chrome) {
    let lines = wrap(text, area.width.saturating_sub(2));
    let (_, below) = cut_rows(area, area.height.saturating_sub(lines.len() as u16) / 2);
    for (line, row) in lines.into_iter().zip(below.rows()) {
        Line::from(line).centered().render(row, &mut chrome.buffer);
    }
}

/// Someone else's text in lines of at most `cols` columns, with nothing in it that acts.
pub fn wrap(text: &str, cols: u16) -> Vec<String> {
    let text = text.lines().map(escape).collect::<Vec<_>>().join("\n");
    textwrap::wrap(&text, usize::from(cols).max(2)).into_iter().map(String::from).collect()
}
