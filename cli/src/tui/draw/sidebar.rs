//! The sidebar: who needs the user, and below that the tree of repositories, worktrees and terminals.
//! With several hosts, each has a heading, and the tree stands below that of the shown one.

use berth_shared::terminal::Terminal;
use berth_shared::worktree::{Worktree, WorktreeState};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};

use super::theme::{self, ACCENT, ASKS, BAD, FAINT, PLAIN, SELECTED, STRONG};
use super::{Targets, hosts};
use crate::output::name;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hosts::{Asking, HostKey};
use crate::tui::layout::{cut_columns, cut_rows};
use crate::tui::navigator::Navigator;
use crate::tui::outline::{Row, worktree_name};
use crate::tui::{commands, reach};

/// How far the tree is scrolled.
#[derive(Default, Clone, Copy)]
pub struct Sidebar {
    /// The first row of the tree that is shown.
    top: usize,
    /// The row that the user is at, and the tree's height, when it was last brought into view.
    followed: Option<(usize, u16)>,
}

/// One line of the tree.
enum Entry {
    Host(HostKey),
    Row(Row),
}

impl Sidebar {
    /// Scrolled to the row that the user is at, if that has moved.
    pub fn following(self, app: &App) -> Self {
        let height = parts(app.asking().len(), app.layout.sidebar).1.height.max(1);
        let entries = entries(app);
        let is_at =
            |entry: &_| matches!(entry, Entry::Row(row) if is_current(&app.navigator, *row));
        let is_heading = |entry: &_| matches!(entry, Entry::Host(key) if *key == app.host);
        let current = entries.iter().position(is_at).or(entries.iter().position(is_heading));
        let followed = current.map(|row| (row, height));
        let mut top = self.top;
        if let Some(row) = current.filter(|_| followed != self.followed) {
            top = top.clamp(row.saturating_sub(usize::from(height) - 1), row);
        }
        Self { top: top.min(entries.len().saturating_sub(height.into())), followed }
    }

    /// Moves the tree down by so many rows, or up. [`Self::following`] keeps it within its end.
    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// Draws the rows that are in view, and adds each as a target.
    pub fn draw(&self, app: &App, buffer: &mut Buffer, targets: &mut Targets) {
        let area = app.layout.sidebar;
        Block::new().borders(Borders::RIGHT).border_style(FAINT).render(area, buffer);
        let asking = app.asking();
        let (queue, tree) = parts(asking.len(), area);
        let mut rows = queue.rows();
        if let Some(row) = rows.next() {
            Span::styled(format!("Needs you: {}", asking.len()), ASKS).render(row, buffer);
            targets.push((row, Action::NextAsking));
        }
        for asking in &asking {
            let (Some(first), Some(second)) = (rows.next(), rows.next()) else { break };
            let [title, message] = asking_lines(app, asking);
            title.render(first, buffer);
            message.render(second, buffer);
            targets.push((first.union(second), commands::show(app, asking)));
        }

        for (entry, area) in entries(app).into_iter().skip(self.top).zip(tree.rows()) {
            let (line, action) = match entry {
                Entry::Host(key) => (host_line(app, &key), Some(Action::ShowHost(key, None))),
                Entry::Row(row) => row_line(app, row),
            };
            line.render(area, buffer);
            targets.extend(action.map(|action| (area, action)));
        }
    }
}

/// The list of who needs the user, which takes up to half of the height, and the tree.
fn parts(asking: usize, area: Rect) -> (Rect, Rect) {
    let (inside, _) = cut_columns(area, area.width.saturating_sub(1));
    // A heading, two rows for each, and a blank row.
    let listed = asking.min(usize::from(area.height / 2).saturating_sub(2) / 2);
    cut_rows(inside, if listed == 0 { 0 } else { 2 * listed as u16 + 2 })
}

fn entries(app: &App) -> Vec<Entry> {
    let keys = app.hosts.keys(&app.host);
    let below_shown = keys.iter().position(|key| *key == app.host).map_or(0, |index| index + 1);
    let mut entries: Vec<_> = keys.into_iter().map(Entry::Host).collect();
    let rows = app.navigator.outline.rows.iter().copied().map(Entry::Row);
    entries.splice(below_shown..below_shown, rows);
    entries
}

/// A terminal's title, and below it what it asks, after its host if there are several.
fn asking_lines(app: &App, Asking { host, terminal, is_stale }: &Asking) -> [Line<'static>; 2] {
    let title = [theme::mark(terminal, *is_stale), theme::text(&terminal.title, PLAIN)];
    let message = terminal.status.message.clone().unwrap_or_else(|| theme::subtitle(terminal));
    let room = usize::from(app.layout.sidebar.width / 2);
    let host = app.hosts.has_others(&app.host).then(|| shorten(app.hosts.name(host), room) + ": ");
    let host = theme::text(&format!("  {}", host.unwrap_or_default()), PLAIN);
    [Line::from_iter(title), Line::from_iter([host, theme::text(&message, FAINT)])]
}

/// A host's heading. A long name gives way to the first word of what is wrong with the host.
fn host_line(app: &App, key: &HostKey) -> Line<'static> {
    let is_shown = *key == app.host;
    let [mut name, remarks] = hosts::label(&app.hosts, key);
    let first_word = remarks.content.split(',').next().unwrap_or_default().len();
    // The arrow and its space, and the border.
    let room = usize::from(app.layout.sidebar.width).saturating_sub(3);
    let room = room.saturating_sub(first_word).max(room / 2);
    name.content = shorten(&name.content, room).into();
    let terminals = app.hosts.terminals(key).filter(|_| !is_shown && app.hosts.is_connected(key));
    let terminals = terminals.map(|terminals| Span::styled(format!(" ({terminals})"), FAINT));
    let arrow = Span::styled(if is_shown { "▾ " } else { "▸ " }, ACCENT);
    Line::from_iter([arrow, name, remarks, terminals.unwrap_or_default()])
}

/// Cuts the start off a long name, since it is the ends that differ, as in `berth-0` and `berth-1`.
fn shorten(name: &str, room: usize) -> String {
    match name.chars().count().checked_sub(room) {
        Some(excess @ 1..) => ['…'].into_iter().chain(name.chars().skip(excess + 1)).collect(),
        _ => name.to_owned(),
    }
}

fn row_line(app: &App, row: Row) -> (Line<'static>, Option<Action>) {
    let outline = &app.navigator.outline;
    let (line, action) = match row {
        Row::Repo(index) => {
            let name = outline.repo_name(&outline.workspace.repos[index]);
            (theme::text(&name, STRONG).into(), None)
        }
        Row::Loose => (Line::styled("Terminals", STRONG), None),
        Row::Worktree(index) => {
            let worktree = &outline.workspace.worktrees[index];
            (worktree_line(worktree), Some(Action::ShowWorktree(worktree.id.clone())))
        }
        Row::Terminal(index) => {
            let terminal = &outline.workspace.terminals[index];
            (terminal_line(terminal, reach::is_lost(app)), Some(Action::Show(terminal.id.clone())))
        }
    };
    match is_current(&app.navigator, row) {
        true => (Line::styled(line.to_string(), SELECTED), action),
        false => (line, action),
    }
}

fn is_current(navigator: &Navigator, row: Row) -> bool {
    let workspace = &navigator.outline.workspace;
    match (row, &navigator.focus) {
        (Row::Terminal(index), Some(focus)) => workspace.terminals[index].id == *focus,
        (Row::Worktree(index), None) => {
            Some(&workspace.worktrees[index].id) == navigator.place.as_ref()
        }
        _ => false,
    }
}

fn worktree_line(worktree: &Worktree) -> Line<'static> {
    let changed = worktree.scan.as_ref().map_or(0, |scan| scan.changed_files);
    let state = format!(" {}", name(&worktree.state).replace('_', " "));
    let standing = match worktree.state {
        WorktreeState::Ready if changed == 0 => Span::default(),
        WorktreeState::Ready => Span::styled(format!(" ±{changed}"), FAINT),
        WorktreeState::Creating | WorktreeState::Removing => Span::styled(state, FAINT),
        WorktreeState::Missing | WorktreeState::RemovalFailed => Span::styled(state, BAD),
    };
    Line::from_iter([Span::raw(" "), theme::text(worktree_name(worktree), ACCENT), standing])
}

fn terminal_line(terminal: &Terminal, is_stale: bool) -> Line<'static> {
    let subtitle = theme::text(&format!(" {}", theme::subtitle(terminal)), FAINT);
    let title = theme::text(&terminal.title, PLAIN);
    Line::from_iter([Span::raw("  "), theme::mark(terminal, is_stale), title, subtitle])
}
