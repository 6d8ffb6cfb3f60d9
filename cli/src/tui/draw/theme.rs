//! The client's own styles. They use the terminal's basic colours on its own background, so they
//! suit a light and a dark one alike. Each status also has a mark of its own, for eyes without colour.

use berth_shared::status::StatusState;
use berth_shared::terminal::{Cause, Liveness, State, Terminal};
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::commands::terminal::status;
use crate::output::escape;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const SELECTED: Style = Style::new().reversed();
pub const BAD: Style = Style::new().fg(Color::Indexed(1));
pub const GOOD: Style = Style::new().fg(Color::Indexed(2));
pub const WARNING: Style = Style::new().fg(Color::Indexed(3));
pub const ASKS: Style = Style::new().fg(Color::Indexed(5)).bold();
pub const ACCENT: Style = Style::new().fg(Color::Indexed(6));

/// What a terminal is doing, as a mark and in a word or two.
pub struct Verdict {
    /// One character and a space.
    pub mark: Span<'static>,
    pub words: String,
    /// The lowest most deserves a look.
    pub urgency: u8,
}

/// The status of a terminal that runs and answers; of any other, its state.
pub fn verdict(terminal: &Terminal) -> Verdict {
    let is_running = terminal.state == State::Running && terminal.liveness == Liveness::Alive;
    let has_failed = terminal.exit.as_ref().is_some_and(|exit| match exit.cause {
        Cause::Exited => exit.code != Some(0),
        cause => !matches!(cause, Cause::Closed | Cause::Asleep),
    });
    let (urgency, mark, style, words) = match terminal.status.state {
        _ if terminal.liveness == Liveness::Unverifiable => (1, "? ", BAD, "not answering".into()),
        _ if has_failed => (1, "✗ ", BAD, status(terminal)),
        _ if !is_running => (4, "- ", FAINT, status(terminal)),
        StatusState::NeedsInput => (0, "! ", ASKS, "needs input".into()),
        _ if terminal.status.failed => (1, "✗ ", BAD, "turn failed".into()),
        StatusState::Working => (2, "● ", GOOD, "working".into()),
        StatusState::Idle => (3, "○ ", PLAIN, "idle".into()),
        _ => (3, "· ", PLAIN, "running".into()),
    };
    Verdict { mark: Span::styled(mark, style), words: words.replace('_', " "), urgency }
}

/// A terminal's mark, which claims nothing while what is known of its host `is_stale`.
pub fn mark(terminal: &Terminal, is_stale: bool) -> Span<'static> {
    if is_stale { Span::styled("? ", FAINT) } else { verdict(terminal).mark }
}

/// Someone else's text, in a form that only shows.
pub fn text(text: &str, style: Style) -> Span<'static> {
    Span::styled(escape(text), style)
}

/// What tells a terminal from others of its title: its program's title, its command or its folder.
pub fn subtitle(terminal: &Terminal) -> String {
    let said = [terminal.program_title.clone(), Some(terminal.command.join(" "))];
    let said = said.into_iter().flatten().find(|text| !text.is_empty() && *text != terminal.title);
    said.unwrap_or_else(|| format!("{}/", terminal.cwd.rsplit('/').next().unwrap_or_default()))
}
