//! The state of a terminal, and the loop that applies tokens to it.

mod dispatch;
mod editing;
mod glyphs;
mod margins;
mod movement;
mod osc;
mod passages;
mod printing;
mod queries;
mod resize;
mod snapshot;
mod text;

use crate::buffer::{Buffer, SavedCursor};
use crate::cell::Cell;
use crate::charset::Charsets;
use crate::cue::Cues;
use crate::history::History;
use crate::modes::{KittyKeyboard, Modes};
use crate::palette::Palette;
use crate::row::Tables;
use crate::scanner::{Scanner, Token};
use crate::style::Style;
use crate::{HistoryLimit, InputModes, Size, Theme};
pub use glyphs::Seen;
use margins::Margins;
use osc::Titles;
use printing::Repeat;

/// Where the results of feeding go.
pub struct Output<'a> {
    pub viewers: &'a mut Vec<u8>,
    pub replies: &'a mut Vec<u8>,
    pub theme: &'a Theme,
}

/// Whether viewers get a sequence as it came. A handler that withholds one may write another.
#[derive(PartialEq, Eq)]
enum Forward {
    Pass,
    Withhold,
}

/// The emulator's state: both buffers, the cursor, the modes and the history.
///
/// It applies tokens as xterm.js does. The cursor's row is always on the screen, and the alternate
/// buffer adds nothing to the history. [`Screen`](crate::Screen) wraps it to recover from panics.
pub struct Terminal {
    cols: usize,
    rows: usize,
    /// The active buffer.
    buffer: Buffer,
    /// The normal buffer, while the alternate one is active. The alternate exists only then.
    normal: Option<Buffer>,
    /// The alternate buffer's saved cursor, which outlasts the buffer.
    alternate_saved: SavedCursor,
    /// Equal to `cols` when a wrap is pending.
    x: usize,
    y: usize,
    /// The lowest row of the normal buffer that a line feed has reached since it was cleared.
    reached: usize,
    /// Shared by both buffers.
    margins: Option<Margins>,
    pen: Style,
    charsets: Charsets,
    repeat: Repeat,
    modes: Modes,
    /// For the normal and the alternate buffer.
    kitty: [KittyKeyboard; 2],
    tables: Tables,
    history: History,
    titles: Titles,
    palette: Palette,
    pub cues: Cues,
    /// Set from a `CSI 3 J` until something other than a control sequence comes. Some versions of
    /// `clear` erase the screen after the history, and its rows must not become a new history.
    is_clearing: bool,
    /// Set by the token that is being applied, if it drops text for good.
    has_cleared: bool,
    /// How long the viewers' bytes were after the last such token.
    pub cleared_at: Option<usize>,
    /// Whether the alternate buffer has been left since [`Terminal::take_alternate_use`].
    has_left_alternate: bool,
}

impl Terminal {
    /// A blank terminal whose top line has the number `first_line`.
    pub fn new(size: Size, limit: HistoryLimit, first_line: u64) -> Terminal {
        let (cols, rows) = (size.cols.into(), size.rows.into());
        Terminal {
            cols,
            rows,
            buffer: Buffer::new(cols, rows),
            normal: None,
            alternate_saved: SavedCursor::default(),
            x: 0,
            y: 0,
            reached: 0,
            margins: None,
            pen: Style::default(),
            charsets: Charsets::default(),
            repeat: Repeat::Nothing,
            modes: Modes::default(),
            kitty: Default::default(),
            tables: Tables::default(),
            history: History::new(limit, first_line),
            titles: Titles::default(),
            palette: Palette::default(),
            cues: Cues::default(),
            is_clearing: false,
            has_cleared: false,
            cleared_at: None,
            has_left_alternate: false,
        }
    }

    /// Applies every whole token of `input`. An unfinished one stays in `scanner` for the next
    /// call.
    pub fn feed(&mut self, scanner: &mut Scanner, mut input: &[u8], output: &mut Output) {
        if self.repeat == Repeat::Sent {
            self.repeat = Repeat::SentEarlier;
        }
        // The input has been searched for plain lines down to this many bytes from its end.
        let mut unsearched = input.len();
        while let Some(token) = scanner.next(&mut input) {
            let was_line_feed = matches!(token, Token::Control(b'\n'));
            self.apply(token, output);
            if was_line_feed && input.len() <= unsearched && scanner.is_idle() {
                let searched = self.skip_plain_lines(&mut input, output.viewers);
                unsearched = input.len() - searched;
            }
        }
        scanner.shrink();
    }

    #[inline]
    fn apply(&mut self, token: Token, output: &mut Output) {
        self.is_clearing &= matches!(token, Token::Csi(_));
        let (forward, bytes) = match token {
            Token::Ascii(run) => return self.print_ascii(run, output.viewers),
            Token::Character(character) => return self.print_other(character, output.viewers),
            Token::Control(byte) => (self.control(byte), &[byte][..]),
            Token::Escape(bytes) => (self.escape(bytes, output), bytes),
            Token::Csi(bytes) => (self.control_sequence(bytes, output), bytes),
            Token::Osc { body, end } => (self.osc(body, end, output), &[][..]),
            Token::Dcs(body) => (self.answer_dcs(body, output.replies), &[][..]),
        };
        self.repeat = Repeat::Nothing;
        if forward == Forward::Pass {
            match token {
                Token::Osc { body, end } => {
                    [b"\x1b]", body, end.as_bytes()].iter().for_each(|p| output.viewers.extend(*p));
                }
                Token::Control(byte) => output.viewers.push(byte),
                _ => output.viewers.extend_from_slice(bytes),
            }
        }
        if std::mem::take(&mut self.has_cleared) {
            self.cleared_at = Some(output.viewers.len());
        }
    }

    pub fn size(&self) -> Size {
        Size { cols: self.cols as u16, rows: self.rows as u16 }
    }

    /// The size of the history, as [`HistoryLimit::bytes`] counts it.
    pub fn history_bytes(&self) -> usize {
        self.history.size()
    }

    /// The title that the program has set; empty if it has set none.
    pub fn title(&self) -> &str {
        self.titles.current()
    }

    /// The modes that affect input, with the keyboard flags of the active buffer.
    pub fn input_modes(&self) -> InputModes {
        self.modes.input(&self.kitty[usize::from(self.is_alternate())])
    }

    /// Puts the model in a state that makes printing and snapshots panic.
    #[cfg(test)]
    pub fn corrupt(&mut self) {
        self.buffer.wrapped.clear();
        self.x = self.cols;
    }

    /// Whether the alternate buffer has been active at any time since the last call.
    pub fn take_alternate_use(&mut self) -> bool {
        std::mem::take(&mut self.has_left_alternate) || self.is_alternate()
    }

    /// Whether a private mode is set. False for one that the model does not keep.
    pub fn has_mode(&self, mode: u32) -> bool {
        self.modes.is_on(mode)
    }

    /// Whether the alternate buffer is the active one.
    pub fn is_alternate(&self) -> bool {
        self.normal.is_some()
    }

    /// What erasing and scrolling leave behind.
    fn erased(&self) -> Cell {
        Cell::erased(self.pen.background)
    }

    /// Frees the links and clusters that no cell uses, once enough new ones have come.
    fn sweep_tables(&mut self) {
        let cells = || self.buffer.cells().chain(self.normal.iter().flat_map(Buffer::cells));
        if self.tables.links.wants_sweep() {
            self.tables.links.sweep(cells().map(|cell| cell.style.link).chain([self.pen.link]));
        }
        if self.tables.clusters.wants_sweep() {
            self.tables.clusters.sweep(cells().filter_map(Cell::cluster));
        }
    }

    fn enter_alternate(&mut self) {
        if self.is_alternate() {
            return;
        }
        let mut alternate = Buffer::new(self.cols, self.rows);
        (0..self.rows).for_each(|y| alternate.clear_row(y, self.erased()));
        alternate.saved = self.alternate_saved;
        self.normal = Some(std::mem::replace(&mut self.buffer, alternate));
    }

    fn leave_alternate(&mut self) {
        if let Some(normal) = self.normal.take() {
            self.alternate_saved = std::mem::replace(&mut self.buffer, normal).saved;
            self.kitty[1] = KittyKeyboard::default();
            self.has_left_alternate = true;
            if self.history.size() == 0 {
                // A wrapped top row would otherwise take the first line's number down by one.
                self.history.close();
            }
        }
    }

    fn soft_reset(&mut self) {
        self.buffer.region = 0..self.rows;
        self.margins = None;
        self.buffer.saved = SavedCursor::default();
        self.pen = Style::default();
        self.charsets = Charsets::default();
        self.modes.soft_reset();
    }

    /// Resets everything but the contents, the cursor's place, the title and the palette.
    fn reset_state(&mut self) {
        self.leave_alternate();
        self.soft_reset();
        self.buffer.reset_tabs();
        self.alternate_saved = SavedCursor::default();
        self.modes.full_reset();
        self.kitty = Default::default();
    }

    fn full_reset(&mut self) {
        self.reset_state();
        self.erase_display(2, false);
        self.clear_history();
        (self.x, self.y) = (0, 0);
    }
}
