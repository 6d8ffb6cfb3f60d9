//! Where the parts of the window and the panes of a tab lie.

use berth_screen::Size;
use berth_shared::ids::{SplitId, TerminalId};
use berth_shared::workspace::{Direction, Pane};
use ratatui::layout::{Position, Rect};

/// In a narrower window, the sidebar starts hidden.
pub const SIDEBAR_FROM_COLS: u16 = 80;
/// A split with no room for two panes of this size shows only one side. The height includes the title.
const SMALLEST_PANE: Size = Size { cols: 4, rows: 2 };
/// The server's limits.
const RATIOS: std::ops::RangeInclusive<f64> = 0.05..=0.95;

/// A terminal's place in the window.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placed {
    pub id: TerminalId,
    /// Empty for the only pane of a tab.
    pub title: Rect,
    pub body: Rect,
}

/// The line between the two sides of a split: a column of its own, or the lower side's titles.
#[derive(Debug, Clone, PartialEq)]
pub struct Divider {
    pub split: SplitId,
    pub direction: Direction,
    /// What it divides.
    pub area: Rect,
    pub line: Rect,
}

/// A way to look from a pane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
    Up,
    Down,
}

/// The rectangles of one frame. Any of them may be empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    pub window: Rect,
    /// With its border, which is its last column.
    pub sidebar: Rect,
    pub tab_bar: Rect,
    /// Where the panes are.
    pub stage: Rect,
    pub status_line: Rect,
    pub panes: Vec<Placed>,
    /// Outer ones first.
    pub dividers: Vec<Divider>,
}

impl Layout {
    /// Divides the window. The pane of `focus` is shown even where others have no room.
    pub fn new(
        size: Size,
        shows_sidebar: bool,
        root: Option<&Pane>,
        focus: Option<&TerminalId>,
    ) -> Self {
        let window = Rect::new(0, 0, size.cols, size.rows);
        let bar_rows = u16::from(size.rows >= 3);
        let (upper, status_line) = cut_rows(window, size.rows - bar_rows);
        let sidebar_cols = (size.cols / 4).clamp(20, 34).min(size.cols / 2);
        let (sidebar, main) = cut_columns(upper, if shows_sidebar { sidebar_cols } else { 0 });
        let (tab_bar, stage) = cut_rows(main, bar_rows);
        let mut layout = Self { window, sidebar, tab_bar, stage, status_line, ..Self::default() };
        if let Some(root) = root {
            layout.place(root, stage, focus, matches!(root, Pane::Split { .. }));
        }
        layout
    }

    /// The place of a terminal, if it is shown.
    pub fn find(&self, id: &TerminalId) -> Option<&Placed> {
        self.panes.iter().find(|placed| placed.id == *id)
    }

    /// The pane whose title or body holds a cell.
    pub fn pane_at(&self, at: Position) -> Option<&Placed> {
        self.panes.iter().find(|placed| placed.whole().contains(at))
    }

    /// The pane that touches the pane of `id` on one side.
    pub fn neighbour(&self, id: &TerminalId, side: Side) -> Option<&Placed> {
        let from = self.find(id)?.whole();
        self.pane_at(match side {
            Side::Left => Position::new(from.x.checked_sub(2)?, from.y),
            Side::Right => Position::new(from.right() + 1, from.y),
            Side::Up => Position::new(from.x, from.y.checked_sub(1)?),
            Side::Down => Position::new(from.x, from.bottom()),
        })
    }

    /// The innermost divider of this direction that has the pane of `id` on one of its sides.
    pub fn divider_of(&self, id: &TerminalId, direction: Direction) -> Option<&Divider> {
        let corner = self.find(id)?.body.as_position();
        self.dividers.iter().rfind(|it| it.direction == direction && it.area.contains(corner))
    }

    fn place(&mut self, pane: &Pane, area: Rect, focus: Option<&TerminalId>, has_title: bool) {
        match pane {
            Pane::Terminal { id } => {
                let (title, body) = cut_rows(area, u16::from(has_title && area.height > 1));
                self.panes.push(Placed { id: id.clone(), title, body });
            }
            Pane::Split { id, direction, ratio, first, second } => {
                let Some([one, line, other]) = divide(area, *direction, *ratio) else {
                    let is_second = focus.is_some_and(|focus| second.terminals().contains(&focus));
                    return self.place(if is_second { second } else { first }, area, focus, true);
                };
                self.dividers.push(Divider {
                    split: id.clone(),
                    direction: *direction,
                    area,
                    line,
                });
                self.place(first, one, focus, true);
                self.place(second, other, focus, true);
            }
        }
    }
}

impl Placed {
    /// Its title and its body together.
    pub fn whole(&self) -> Rect {
        Rect { y: self.title.y, height: self.title.height + self.body.height, ..self.body }
    }
}

impl Divider {
    /// The ratio that puts its line through a cell.
    pub fn ratio_at(&self, at: Position) -> f64 {
        let (offset, length) = match self.direction {
            Direction::Right => (at.x.saturating_sub(self.area.x), self.area.width - 1),
            Direction::Down => (at.y.saturating_sub(self.area.y), self.area.height),
        };
        (f64::from(offset) / f64::from(length)).clamp(*RATIOS.start(), *RATIOS.end())
    }
}

/// The size that a terminal has when it fills `area`.
pub fn size_of(area: Rect) -> Size {
    Size { cols: area.width.max(Size::MIN.cols), rows: area.height.max(Size::MIN.rows) }
}

/// The first side, the line and the second side; `None` if there is no room for both sides.
pub fn divide(area: Rect, direction: Direction, ratio: f64) -> Option<[Rect; 3]> {
    let share = |length: u16, least: u16| {
        let wanted = (f64::from(length) * ratio).round() as u16;
        (length >= 2 * least).then(|| wanted.clamp(least, length - least))
    };
    Some(match direction {
        Direction::Right => {
            let cols = share(area.width.saturating_sub(1), SMALLEST_PANE.cols)?;
            let (first, rest) = cut_columns(area, cols);
            let (line, second) = cut_columns(rest, 1);
            [first, line, second]
        }
        Direction::Down => {
            let (first, second) = cut_rows(area, share(area.height, SMALLEST_PANE.rows)?);
            [first, Rect { height: 1, ..second }, second]
        }
    })
}

/// The first `rows` of an area, or as many as it has, and the rest.
pub fn cut_rows(area: Rect, rows: u16) -> (Rect, Rect) {
    let height = rows.min(area.height);
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// The first `cols` of an area, or as many as it has, and the rest.
pub fn cut_columns(area: Rect, cols: u16) -> (Rect, Rect) {
    let width = cols.min(area.width);
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn trees() -> impl Strategy<Value = Pane> {
        let leaf = Just(()).prop_map(|()| Pane::Terminal { id: TerminalId::generate() });
        leaf.prop_recursive(5, 16, 2, |inner| {
            (inner.clone(), inner, any::<bool>(), RATIOS).prop_map(|(one, other, down, ratio)| {
                let direction = if down { Direction::Down } else { Direction::Right };
                let id = SplitId::generate();
                Pane::Split { id, direction, ratio, first: one.into(), second: other.into() }
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn panes_fill_the_stage_once_and_the_focused_one_is_among_them(
            root in trees(), cols in 2..120u16, rows in 1..40u16, sidebar: bool, pick: usize,
        ) {
            let terminals = root.terminals();
            let focus = terminals[pick % terminals.len()];
            let layout = Layout::new(Size { cols, rows }, sidebar, Some(&root), Some(focus));
            prop_assert!(!layout.find(focus).unwrap().body.is_empty());
            let lines = layout.dividers.iter().filter(|it| it.direction == Direction::Right);
            let parts: Vec<_> =
                layout.panes.iter().map(Placed::whole).chain(lines.map(|it| it.line)).collect();
            for cell in layout.window.positions() {
                let covers = parts.iter().filter(|part| part.contains(cell)).count();
                prop_assert_eq!(covers, usize::from(layout.stage.contains(cell)));
            }
        }
    }
}
