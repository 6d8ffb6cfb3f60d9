//! The sidebar: who needs the user, and below that the tree of repositories, worktrees and terminals.

use berth_shared::terminal::Terminal;
use berth_shared::worktree::{Worktree, WorktreeState};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};

use super::Targets;
use super::theme::{self, ACCENT, ASKS, BAD, FAINT, PLAIN, SELECTED, STRONG};
use crate::output::name;
use crate::tui::action::Action;
use crate::tui::layout::{cut_columns, cut_rows};
use crate::tui::navigator::Navigator;
use crate::tui::outline::{Outline, Row, worktree_name};

/// How far the tree is scrolled.
#[derive(Default)]
pub struct Sidebar {
    /// The first row of the tree that is shown.
    top: usize,
    /// The row that the user is at, and the tree's height, when it was last brought into view.
    followed: Option<(usize, u16)>,
}

impl Sidebar {
    /// Scrolls to the row that the user is at, if that has moved.
    pub fn follow(&mut self, navigator: &Navigator, area: Rect) {
        let height = parts(&navigator.outline, area).1.height.max(1);
        let current = navigator.outline.rows.iter().position(|row| is_current(navigator, *row));
        let followed = current.map(|row| (row, height));
        if let Some(row) = current.filter(|_| followed != self.followed) {
            self.top = self.top.clamp(row.saturating_sub(usize::from(height) - 1), row);
        }
        self.followed = followed;
        self.top = self.top.min(navigator.outline.rows.len().saturating_sub(height.into()));
    }

    /// Moves the tree down by so many rows, or up. [`Self::follow`] keeps it within its end.
    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// Draws the rows that are in view, and adds each as a target.
    pub fn draw(
        &self,
        navigator: &Navigator,
        area: Rect,
        buffer: &mut Buffer,
        targets: &mut Targets,
    ) {
        let outline = &navigator.outline;
        Block::new().borders(Borders::RIGHT).border_style(FAINT).render(area, buffer);
        let (queue, tree) = parts(outline, area);
        let mut rows = queue.rows();
        if let Some(row) = rows.next() {
            Span::styled(format!("Needs you: {}", outline.asking().len()), ASKS)
                .render(row, buffer);
            targets.push((row, Action::NextAsking));
        }
        for terminal in outline.asking() {
            let (Some(first), Some(second)) = (rows.next(), rows.next()) else { break };
            let message =
                terminal.status.message.clone().unwrap_or_else(|| theme::subtitle(terminal));
            let title = [theme::verdict(terminal).mark, theme::text(&terminal.title, PLAIN)];
            Line::from_iter(title).render(first, buffer);
            theme::text(&format!("  {message}"), FAINT).render(second, buffer);
            targets.push((first.union(second), Action::Show(terminal.id.clone())));
        }

        for (row, area) in outline.rows[self.top..].iter().zip(tree.rows()) {
            let (line, action) = match *row {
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
                    (terminal_line(terminal), Some(Action::Show(terminal.id.clone())))
                }
            };
            match is_current(navigator, *row) {
                true => Line::styled(line.to_string(), SELECTED).render(area, buffer),
                false => line.render(area, buffer),
            }
            targets.extend(action.map(|action| (area, action)));
        }
    }
}

/// The list of who needs the user, which takes up to half of the height, and the tree.
fn parts(outline: &Outline, area: Rect) -> (Rect, Rect) {
    let (inside, _) = cut_columns(area, area.width.saturating_sub(1));
    // A heading, two rows for each, and a blank row.
    let listed = outline.asking().len().min(usize::from(area.height / 2).saturating_sub(2) / 2);
    cut_rows(inside, if listed == 0 { 0 } else { 2 * listed as u16 + 2 })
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

fn terminal_line(terminal: &Terminal) -> Line<'static> {
    let subtitle = theme::text(&format!(" {}", theme::subtitle(terminal)), FAINT);
    let title = theme::text(&terminal.title, PLAIN);
    Line::from_iter([Span::raw("  "), theme::verdict(terminal).mark, title, subtitle])
}
