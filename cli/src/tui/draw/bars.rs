//! The row of tabs above the panes, and the status line below everything.

use berth_screen::Size;
use berth_shared::terminal::{State, Terminal};
use berth_shared::workspace::Tab;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::display::Chrome;
use super::theme::{self, ACCENT, ASKS, BAD, FAINT, PLAIN, SELECTED, STRONG};
use super::{Targets, hosts};
use crate::tui::action::Action;
use crate::tui::app::{App, Mode};
use crate::tui::layout::cut_columns;
use crate::tui::pane::Pane;
use crate::tui::reach;
use crate::tui::scrollback::Scrollback;

const MOST_TAB_COLS: u16 = 24;

/// Draws the tabs of the present worktree, from as far on as it takes to show the current one.
pub fn tab_bar(app: &App, buffer: &mut Buffer, targets: &mut Targets) {
    let navigator = &app.navigator;
    let mut rest = app.layout.tab_bar;
    let mut put = |line: Line, most_cols: u16, action: Action| {
        let area;
        (area, rest) = cut_columns(rest, width_of(&line).min(most_cols));
        line.render(area, buffer);
        targets.push((area, action));
        rest.width
    };
    let mut room = app.layout.tab_bar.width;
    if let Some(worktree) = navigator.place.as_ref().and_then(|id| navigator.outline.worktree(id)) {
        let name = theme::text(&format!(" {} ", navigator.outline.place_name(worktree)), ACCENT);
        room = put(name.into(), room / 3, Action::Pick);
    }
    let tabs = navigator.outline.tabs_in(navigator.place.as_ref());
    let current = navigator.tab().and_then(|tab| tabs.iter().position(|other| other.id == tab.id));
    let label = |index: usize| tab_label(app, tabs[index], index);
    let mut used = 0;
    let fitting = (0..current.map_or(0, |index| index + 1)).rev().take_while(|&index| {
        used += width_of(&label(index)).min(MOST_TAB_COLS);
        used <= room
    });
    let first = fitting.last().or(current).unwrap_or(0);
    for index in first..tabs.len() {
        let mut line = label(index);
        if Some(index) == current {
            let zoomed = if app.is_zoomed() { "(zoomed) " } else { "" };
            line = Line::styled(format!("{line}{zoomed}"), SELECTED);
        }
        if put(line, MOST_TAB_COLS, Action::Tab(index)) == 0 {
            break;
        }
    }
    if !app.options.is_read_only {
        put(Line::styled(" + ", FAINT), MOST_TAB_COLS, Action::NewTerminal);
    }
}

fn tab_label(app: &App, tab: &Tab, index: usize) -> Line<'static> {
    let outline = &app.navigator.outline;
    let terminals: Vec<_> =
        tab.root.terminals().into_iter().filter_map(|id| outline.terminal(id)).collect();
    let foremost = terminals.iter().min_by_key(|it| theme::verdict(it).urgency);
    let title = tab.title.as_ref().or(terminals.first().map(|terminal| &terminal.title));
    Line::from_iter([
        Span::styled(format!(" {} ", index + 1), FAINT),
        foremost.map(|terminal| theme::mark(terminal, reach::is_lost(app))).unwrap_or_default(),
        theme::text(&format!("{} ", title.map_or("", String::as_str)), PLAIN),
    ])
}

/// Draws what most concerns the user now on the left, and on the right the ways to find out more.
pub fn status_line(app: &App, chrome: &mut Chrome, targets: &mut Targets) {
    let prefix = app.options.prefix;
    let mut area = app.layout.status_line;
    let scrollback = app.focused_pane().and_then(Pane::scrollback);
    if let Some(field) = scrollback.and_then(|scrollback| scrollback.typing.as_ref()) {
        let (label, rest) = cut_columns(area, 12);
        Span::styled(" Search up: ", ACCENT).render(label, &mut chrome.buffer);
        chrome.cursor = Some(field.draw(rest, &mut chrome.buffer)).filter(|at| area.contains(*at));
        return;
    }
    let (text, style) = message(app, scrollback);
    let left = theme::text(&format!(" {text} "), style);

    // Among several hosts, the name of the one that gets the keys gives way to nothing.
    let has_hosts = app.hosts.has_others(&app.host);
    if has_hosts {
        let [name, remarks] = hosts::label(&app.hosts, &app.host);
        let line = Line::from_iter([Span::raw(" on "), name, remarks, Span::raw(" ")]);
        let end;
        (area, end) = cut_columns(area, area.width - width_of(&line).min(area.width / 2));
        line.render(end, &mut chrome.buffer);
        targets.push((end, Action::PickHost));
    }
    let only_host = app.options.host.as_ref().filter(|_| !has_hosts);
    let asking = app.asking().len();
    let verb = if asking == 1 { "needs" } else { "need" };
    let right = [
        Some((format!(" {prefix} ? help "), FAINT, Action::Help)),
        only_host.map(|host| (format!(" on {host} "), STRONG, Action::Pick)),
        (asking > 0)
            .then(|| (format!(" {asking} {verb} you: {prefix} a "), ASKS, Action::NextAsking)),
    ];
    for (text, style, action) in right.into_iter().flatten() {
        let span = theme::text(&text, style);
        // What the terminal is doing gives way to these, and they to any other message.
        let kept = if left.style == FAINT { 0 } else { left.width() };
        if let Some(cols) =
            usize::from(area.width).checked_sub(span.width()).filter(|it| *it >= kept)
        {
            let end: Rect;
            (area, end) = cut_columns(area, cols as u16);
            span.render(end, &mut chrome.buffer);
            targets.push((end, action));
        }
    }
    if let Some(offer) = app.offer.as_ref().filter(|offer| offer.text == text) {
        chrome.link = Some((cut_columns(area, left.width() as u16).0, offer.url.clone()));
    }
    left.render(area, &mut chrome.buffer);
}

fn message(app: &App, scrollback: Option<&Scrollback>) -> (String, Style) {
    let prefix = app.options.prefix;
    let pane = app.focused_pane();
    if let Mode::Prefixed(_) = app.mode {
        let keys = "w go to · c new · % \" split · a needs you · [ scroll · d detach · ? all keys";
        (keys.to_owned(), SELECTED)
    } else if let Some(notice) = &app.notice {
        (notice.text.clone(), if notice.is_failure { BAD.bold() } else { STRONG })
    } else if let Some((text, _)) = reach::trouble(app).filter(|_| scrollback.is_none()) {
        (text, hosts::style(&app.hosts, &app.host).bold())
    } else if app.is_offline {
        (format!("Connection lost. Reconnecting; {prefix} d detaches."), BAD.bold())
    } else if let Some(scrollback) = scrollback {
        let (back, most) = scrollback.distance();
        let coming = if pane.is_some_and(Pane::lacks_history) { ", more to come" } else { "" };
        let keys = "/ search · n N next · v select · y copy · q leave";
        (format!("Scrollback {back}/{most}{coming} · {keys}"), SELECTED)
    } else if let Some(offer) = &app.offer {
        (offer.text.clone(), STRONG)
    } else if let Some(problem) = pane.and_then(|pane| pane.problem.clone()) {
        (problem, BAD)
    } else {
        app.navigator.terminal().map_or((String::new(), FAINT), |terminal| standing(app, terminal))
    }
}

/// What the focused terminal is doing, and what the user can do about it.
fn standing(app: &App, terminal: &Terminal) -> (String, Style) {
    let prefix = app.options.prefix;
    let words = theme::verdict(terminal).words;
    let has_choices = terminal.status.question.as_ref().is_some_and(|it| !it.choices.is_empty());
    let foreign_size = app.focused_pane().and_then(Pane::foreign_size);
    if app.options.is_read_only {
        (format!("Watching only · {words}"), FAINT)
    } else if terminal.state == State::Ended {
        let again = if terminal.session.is_some() { "resumes" } else { "restarts" };
        (format!("Ended ({words}) · {prefix} r {again} · {prefix} x closes"), STRONG)
    } else if let Some(Size { cols, rows }) = foreign_size {
        (format!("Its size is {cols}x{rows}; typing fits it to this pane"), PLAIN)
    } else if has_choices {
        (format!("It has a question: answer here, or with {prefix} q"), ASKS)
    } else {
        (format!("{words} · {}", theme::subtitle(terminal)), FAINT)
    }
}

fn width_of(line: &Line) -> u16 {
    line.width().min(u16::MAX.into()) as u16
}
