//! Mouse reports: read from the user's terminal, and written again as a pane's program wants them.

use berth_screen::Screen;
use ratatui::layout::{Position, Rect};

/// The private modes that ask for presses, for releases too, for drags too, and for all motion.
const PRESSES: u32 = 9;
const CLICKS: u32 = 1000;
const DRAGS: u32 = 1002;
pub const ALL_MOTION: u32 = 1003;

/// The parts of a report's button code.
const BUTTON: u16 = 0b11;
const NO_BUTTON: u16 = 3;
const MODIFIERS: u16 = 4 | 8 | 16;
const MOTION: u16 = 32;
const WHEEL: u16 = 64;
/// The older forms add this to each number, to make it printable.
const OFFSET: u16 = 32;

/// One report, with its button code as the terminal gave it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mouse {
    code: u16,
    is_release: bool,
    pub at: Position,
}

/// What a report means to the client itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MouseAction {
    LeftPress,
    OtherPress,
    Drag,
    Release,
    /// -1 is up.
    Wheel(isize),
    /// Motion with no button, or the wheel sideways.
    Other,
}

impl Mouse {
    /// Reads the SGR form, or the first form from a terminal that lacks it.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (code, x, y, is_release) = match bytes.strip_prefix(b"\x1b[")? {
            [b'<', numbers @ .., last @ (b'M' | b'm')] => {
                let mut numbers = str::from_utf8(numbers).ok()?.split(';');
                // A drag beyond the window's left or top edge has negative coordinates.
                let mut next = || Some(numbers.next()?.parse::<i16>().ok()?.max(0).unsigned_abs());
                (next()?, next()?, next()?, *last == b'm')
            }
            &[b'M', code, x, y] => {
                let [code, x, y] = [code, x, y].map(|byte| u16::from(byte).saturating_sub(OFFSET));
                (code, x, y, code & !MODIFIERS == NO_BUTTON)
            }
            _ => return None,
        };
        Some(Self { code, is_release, at: Position::new(x.saturating_sub(1), y.saturating_sub(1)) })
    }

    /// What it means, whichever modifiers are held.
    pub fn action(self) -> MouseAction {
        match self.code & !MODIFIERS {
            _ if self.is_release => MouseAction::Release,
            0 => MouseAction::LeftPress,
            WHEEL => MouseAction::Wheel(-1),
            code if code == WHEEL + 1 => MouseAction::Wheel(1),
            code if code & WHEEL != 0 || code == MOTION | NO_BUTTON => MouseAction::Other,
            code if code & MOTION != 0 => MouseAction::Drag,
            _ => MouseAction::OtherPress,
        }
    }

    /// The cell of `area` that is nearest, counted from the area's corner.
    pub fn within(self, area: Rect) -> Position {
        let x = self.at.x.saturating_sub(area.x).min(area.width.saturating_sub(1));
        Position::new(x, self.at.y.saturating_sub(area.y).min(area.height.saturating_sub(1)))
    }

    /// The report for cell `at` of `screen`; empty if its program does not ask for this kind.
    pub fn encode(self, at: Position, screen: &Screen) -> Vec<u8> {
        let is_wanted = match self.code & MOTION != 0 {
            true if self.code & BUTTON == NO_BUTTON => screen.has_mode(ALL_MOTION),
            true => screen.has_mode(ALL_MOTION) || screen.has_mode(DRAGS),
            false => wants_mouse(screen) && !(self.is_release && screen.has_mode(PRESSES)),
        };
        let size = screen.size();
        let [x, y] = [at.x.min(size.cols - 1) + 1, at.y.min(size.rows - 1) + 1];
        // Only the SGR form says which button was released.
        let old_code = OFFSET + if self.is_release { self.code | NO_BUTTON } else { self.code };
        let numbers = [old_code, x + OFFSET, y + OFFSET];
        if !is_wanted {
            Vec::new()
        } else if screen.has_mode(1006) || screen.has_mode(1016) {
            let last = if self.is_release { 'm' } else { 'M' };
            format!("\x1b[<{};{x};{y}{last}", self.code).into_bytes()
        } else if screen.has_mode(1015) {
            format!("\x1b[{old_code};{x};{y}M").into_bytes()
        } else if screen.has_mode(1005) {
            let characters = numbers.into_iter().filter_map(|number| char::from_u32(number.into()));
            "\x1b[M".chars().chain(characters).collect::<String>().into_bytes()
        } else {
            [*b"\x1b[M", numbers.map(|number| number.min(255) as u8)].concat()
        }
    }
}

/// Whether the program on `screen` has asked for mouse reports.
pub fn wants_mouse(screen: &Screen) -> bool {
    [PRESSES, CLICKS, DRAGS, ALL_MOTION].into_iter().any(|mode| screen.has_mode(mode))
}

#[cfg(test)]
mod tests {
    use berth_screen::Size;

    use super::*;

    fn encoded(modes: &str, report: &str) -> String {
        let mut screen = Screen::new(Size { cols: 200, rows: 9 }, Default::default());
        screen.feed(format!("\x1b[?{modes}h").as_bytes(), &mut Vec::new(), &mut Vec::new());
        let mouse = Mouse::parse(report.as_bytes()).unwrap();
        String::from_utf8(mouse.encode(mouse.within(Rect::new(10, 2, 200, 9)), &screen)).unwrap()
    }

    #[test]
    fn a_report_is_moved_to_the_pane_and_spelt_as_its_program_asked() {
        let release = "\x1b[<18;13;4m";
        assert_eq!(encoded("1000;1006", release), "\x1b[<18;3;2m");
        assert_eq!(encoded("1000", release), "\x1b[M3#\"");
        assert_eq!(encoded("1000;1015", release), "\x1b[51;3;2M");
        assert_eq!(encoded("1000;1005", "\x1b[<0;210;3M"), "\x1b[M \u{e8}!");
        assert_eq!(encoded("1000;1006", "\x1b[M -$"), "\x1b[<0;3;2M");
    }

    #[test]
    fn a_program_gets_only_the_kinds_that_it_asked_for() {
        let kinds = ["\x1b[<0;11;3M", "\x1b[<0;11;3m", "\x1b[<32;11;3M", "\x1b[<35;11;3M"];
        for (count, mode) in ["25", "9", "1000", "1002", "1003"].into_iter().enumerate() {
            let got = kinds.map(|report| !encoded(mode, report).is_empty());
            assert_eq!(got, [0, 1, 2, 3].map(|kind| kind < count), "mode {mode}");
        }
    }
}
