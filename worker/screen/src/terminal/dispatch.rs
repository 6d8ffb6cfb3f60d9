//! What each control and sequence does, and whether viewers get it.
//!
//! Viewers get only sequences that are listed here. An unknown one may be a query, or may change
//! a viewer's screen in a way that no snapshot repeats.

use super::margins::PENDING_WRAP;
use super::{Forward, Output, Terminal};
use crate::cell;
use crate::csi::Csi;
use crate::modes::{APPLICATION_KEYPAD, KittyKeyboard, ORIGIN, SIDE_MARGINS};
use crate::{Cue, Size, put};

const ENQ: u8 = 0x05;

/// Private modes that viewers never get: VT52 (2), 132 columns (3) and other widths
/// (2027) change the layout, and the rest make a terminal send reports of its own accord.
const WITHHELD_MODES: [u32; 7] = [2, 3, 2027, 2031, 2048, 5522, 9001];

impl Terminal {
    /// Applies a C0 control character. Viewers get all but ENQ, which is a query.
    #[inline]
    pub(super) fn control(&mut self, byte: u8) -> Forward {
        match byte {
            b'\r' => self.carriage_return(),
            b'\n' | 0x0b | 0x0c => self.line_feed(),
            0x07 => self.cues.push(Cue::Bell),
            0x08 => self.stop_at_margins(Terminal::backspace),
            b'\t' => self.stop_at_margins(|terminal| terminal.tab_forward(1)),
            0x0e => self.charsets.active = 1,
            0x0f => self.charsets.active = 0,
            ENQ => return Forward::Withhold,
            _ => {}
        }
        Forward::Pass
    }

    /// Applies an `ESC` sequence. An unknown one is withheld from viewers.
    pub(super) fn escape(&mut self, bytes: &[u8], output: &mut Output) -> Forward {
        match *bytes.get(1..).unwrap_or_default() {
            [b'7'] => self.save_cursor(),
            [b'8'] => self.restore_cursor(),
            [b'D'] => self.index(),
            [b'E'] => {
                self.index();
                self.carriage_return();
            }
            [b'H'] => self.set_tab(true),
            [b'M'] => self.reverse_index(),
            [b'Z'] => return self.identify(output.replies),
            [b'c'] => self.full_reset(),
            [key @ (b'=' | b'>')] => self.modes.set(APPLICATION_KEYPAD, key == b'='),
            [b'~'] => self.charsets.active = 1,
            [b'n' | b'}'] => self.charsets.active = 2,
            [b'o' | b'|'] => self.charsets.active = 3,
            [b'#', b'8'] => self.fill_with_test_pattern(),
            [b'%', b'G'] => (self.charsets.active, self.charsets.sets[0]) = (0, b'B'),
            [slot @ b'('..=b'+', set @ (b'0' | b'A' | b'B')] => {
                self.charsets.sets[usize::from(slot - b'(')] = set;
            }
            _ => return Forward::Withhold,
        }
        Forward::Pass
    }

    /// Applies or answers a CSI sequence. Queries and unknown ones are withheld from viewers.
    pub(super) fn control_sequence(&mut self, bytes: &[u8], output: &mut Output) -> Forward {
        let mut csi = Csi::default();
        let Some(csi) = csi.parse(bytes) else { return Forward::Withhold };
        let (first, count) = (csi.param(0), csi.amount(0));
        let kitty = usize::from(self.is_alternate());
        match (csi.prefix, csi.intermediate, csi.action) {
            (0, 0, b'm') => self.pen.apply_sgr(csi),
            (0, 0, b'A') => self.move_up(count),
            (0, 0, b'B') => self.move_down(count),
            (0, 0, b'C' | b'a') => self.stop_at_margins(|it| it.move_by(count as isize, 0)),
            (0, 0, b'D') => self.stop_at_margins(|it| it.move_by(-(count as isize), 0)),
            (0, 0, b'E') => {
                self.move_down(count);
                self.carriage_return();
            }
            (0, 0, b'F') => {
                self.move_up(count);
                self.carriage_return();
            }
            (0, 0, b'G' | b'`') => self.move_to_column(count - 1),
            (0, 0, b'H' | b'f') => self.move_to(csi.amount(1) - 1, count - 1),
            (0, 0, b'd') => self.move_to_row(count - 1),
            (0, 0, b'e') => self.move_by(0, count as isize),
            (0, 0, b'I' | b'Z' | b'L' | b'M' | b'S' | b'T') => return self.counted(csi, output),
            (0 | b'?', 0, b'J') => self.erase_display(first, csi.prefix == b'?'),
            (0 | b'?', 0, b'K') => self.erase_line(first, csi.prefix == b'?'),
            (0, 0, b'X') => self.erase_characters(count),
            (0, 0, b'@') => self.shift_characters(cell::insert, count),
            (0, 0, b'P') => self.shift_characters(cell::delete, count),
            (0, b' ', b'@') => self.shift_columns(cell::delete, self.columns().start, count),
            (0, b' ', b'A') => self.shift_columns(cell::insert, self.columns().start, count),
            (0, b'\'', b'}') => self.shift_columns(cell::insert, self.x, count),
            (0, b'\'', b'~') => self.shift_columns(cell::delete, self.x, count),
            (0, 0, b'b') => return self.repeat_last(count, output.viewers),
            (0, 0, b'g') if first == 0 => self.set_tab(false),
            (0, 0, b'g') if first == 3 => self.buffer.tabs.fill(false),
            (0, 0, b'r') => self.set_region(count, csi.param(1) as usize),
            (0, 0, b's') if self.modes.is_on(SIDE_MARGINS) => {
                self.set_margins(count, csi.param(1) as usize)
            }
            (0, 0, b's') => self.save_cursor(),
            (0, 0, b'u') => self.restore_cursor(),
            (0 | b'?', 0, b'h' | b'l') => return self.set_modes(csi, output.viewers),
            (0, b'!', b'p') => self.soft_reset(),
            (0, b' ', b'q') if first <= 6 => self.modes.cursor_shape = first,
            (0, b'"', b'q') if first <= 2 => self.pen.protect(first == 1),
            (0, 0, b't') if matches!(first, 22 | 23) => self.titles.stack(first, csi.param(1)),
            (b'>', 0, b'm') if first == 4 => self.modes.modify_other_keys = csi.param(1),
            (b'>', 0, b'm') if csi.params() == [0] => self.modes.modify_other_keys = 0,
            (b'>', 0, b'n') if first == 4 => self.modes.modify_other_keys = 0,
            (b'>' | b'=', 0, b'u') => return self.set_keyboard_flags(csi, output.viewers),
            (b'<', 0, b'u') => self.kitty[kitty].pop(count),
            _ => return self.answer_csi(csi, output.replies),
        }
        Forward::Pass
    }

    /// The sequences that xterm.js carries out one step at a time, however large the count.
    fn counted(&mut self, csi: &Csi, output: &mut Output) -> Forward {
        let count = csi.amount(0).min(Size::MAX.cols.into());
        let region = self.buffer.region.clone();
        match csi.action {
            b'I' => self.stop_at_margins(|terminal| terminal.tab_forward(count)),
            b'Z' => self.tab_back(count),
            b'L' => self.insert_lines(count),
            b'M' => self.delete_lines(count),
            b'S' => self.scroll_up(count),
            _ => self.insert_rows(region, count),
        }
        // With more parameters, `CSI T` starts xterm's highlight tracking, which sends reports.
        if count == csi.amount(0) && csi.params().len() == 1 {
            return Forward::Pass;
        }
        put!(output.viewers, "\x1b[{count}{}", char::from(csi.action));
        Forward::Withhold
    }

    /// Pushes or changes the kitty keyboard flags. A viewer's own terminal is asked for no more than
    /// the program is told that it has.
    fn set_keyboard_flags(&mut self, csi: &Csi, viewers: &mut Vec<u8>) -> Forward {
        let flags = csi.param(0) & KittyKeyboard::SUPPORTED_FLAGS;
        let keyboard = &mut self.kitty[usize::from(self.is_alternate())];
        if csi.prefix == b'>' {
            keyboard.push(flags);
            put!(viewers, "\x1b[>{flags}u");
        } else {
            keyboard.change(flags, csi.param(1));
            put!(viewers, "\x1b[={flags};{}u", csi.amount(1));
        }
        Forward::Withhold
    }

    fn set_modes(&mut self, csi: &Csi, viewers: &mut Vec<u8>) -> Forward {
        let (private, on) = (csi.prefix == b'?', csi.action == b'h');
        let passes = |mode: &u32| match private {
            true => !WITHHELD_MODES.contains(mode),
            false => matches!(mode, 4 | 20),
        };
        let all_pass = csi.params().iter().all(passes);
        for &mode in csi.params().iter().filter(|mode| passes(mode)) {
            match (private, mode) {
                (true, _) => self.set_private_mode(mode, on),
                (false, 4) => self.modes.insert = on,
                (false, _) => self.modes.newline = on,
            }
            if !all_pass {
                let prefix = if private { "?" } else { "" };
                put!(viewers, "\x1b[{prefix}{mode}{}", char::from(csi.action));
            }
        }
        if all_pass { Forward::Pass } else { Forward::Withhold }
    }

    fn set_private_mode(&mut self, mode: u32, on: bool) {
        self.modes.set(mode, on);
        match (mode, on) {
            (ORIGIN, _) => self.move_to(0, 0),
            (SIDE_MARGINS, false) => self.margins = None,
            (PENDING_WRAP, true) => self.resume_pending_wrap(),
            (47 | 1047, true) => self.enter_alternate(),
            (47 | 1047, false) => self.leave_alternate(),
            (1048, true) => self.save_cursor(),
            (1048, false) => self.restore_cursor(),
            (1049, true) => {
                self.save_cursor();
                self.enter_alternate();
            }
            (1049, false) => {
                self.leave_alternate();
                self.restore_cursor();
            }
            _ => {}
        }
    }
}
