//! The modes that a program sets, apart from the choice of buffer.

use crate::put;

/// The depth of kitty's own stack of keyboard flags. A push beyond it drops the oldest entry.
const MAX_KITTY_DEPTH: usize = 8;

pub const APPLICATION_CURSOR: u32 = 1;
pub const ORIGIN: u32 = 6;
pub const AUTOWRAP: u32 = 7;
pub const CURSOR_BLINK: u32 = 12;
pub const CURSOR_VISIBLE: u32 = 25;
pub const REVERSE_WRAP: u32 = 45;
pub const APPLICATION_KEYPAD: u32 = 66;
/// DECLRMM: `CSI s` sets the left and right margins, in place of saving the cursor.
pub const SIDE_MARGINS: u32 = 69;
const FOCUS_EVENTS: u32 = 1004;
const BRACKETED_PASTE: u32 = 2004;
const SYNCHRONIZED_OUTPUT: u32 = 2026;
/// Berth's own mode, in which each part of an emoji sequence takes cells of its own, as it does in
/// a worker of the first release. Viewers set it before a snapshot, and the snapshots of later
/// releases reset it. They also use it to keep apart two cells that would otherwise join.
pub const SEPARATE_EMOJI: u32 = 23785;

/// The private modes that are plain switches. A soft reset clears the first `SOFT_SWITCHES`.
const SWITCHES: [u32; 20] = [
    AUTOWRAP,
    ORIGIN,
    APPLICATION_CURSOR,
    CURSOR_VISIBLE,
    REVERSE_WRAP,
    APPLICATION_KEYPAD,
    SIDE_MARGINS,
    FOCUS_EVENTS,
    BRACKETED_PASTE,
    SYNCHRONIZED_OUTPUT,
    CURSOR_BLINK,
    5,    // Reverse video.
    67,   // Backspace sends BS.
    1005, // UTF-8 mouse reports.
    1007, // The wheel sends arrow keys.
    1015, // urxvt mouse reports.
    1034, // Meta sets the eighth bit.
    1036, // Meta sends ESC.
    1039, // Alt sends ESC.
    SEPARATE_EMOJI,
];
const SOFT_SWITCHES: usize = 10;

/// The modes that decide how keys and pastes are encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputModes {
    pub bracketed_paste: bool,
    pub application_cursor: bool,
    pub kitty_flags: u8,
    /// The level of xterm's modifyOtherKeys.
    pub modify_other_keys: u32,
}

/// The ANSI and private modes of a terminal, shared by both buffers.
#[derive(Default)]
pub struct Modes {
    /// `None` until a program sets it, so that a snapshot leaves the viewer's own default alone.
    switches: [Option<bool>; SWITCHES.len()],
    /// The private modes that chose which mouse events are reported, and in what form.
    mouse_events: Option<u32>,
    mouse_encoding: Option<u32>,
    pub insert: bool,
    /// Whether a line feed also returns the carriage.
    pub newline: bool,
    /// The parameter of DECSCUSR.
    pub cursor_shape: u32,
    pub modify_other_keys: u32,
}

impl Modes {
    /// The state of a private mode, if it is one that the model keeps.
    #[inline]
    pub fn get(&self, mode: u32) -> Option<bool> {
        match mode {
            9 | 1000 | 1002 | 1003 => Some(self.mouse_events == Some(mode)),
            1006 | 1016 => Some(self.mouse_encoding == Some(mode)),
            _ => {
                let state = self.switches[SWITCHES.iter().position(|&switch| switch == mode)?];
                Some(state.unwrap_or(matches!(mode, AUTOWRAP | CURSOR_VISIBLE)))
            }
        }
    }

    /// Whether a private mode is set. False for one that the model does not keep.
    #[inline]
    pub fn is_on(&self, mode: u32) -> bool {
        self.get(mode) == Some(true)
    }

    /// Sets or resets a private mode. One that the model does not keep is ignored.
    pub fn set(&mut self, mode: u32, on: bool) {
        match mode {
            9 | 1000 | 1002 | 1003 => self.mouse_events = on.then_some(mode),
            1006 | 1016 => self.mouse_encoding = on.then_some(mode),
            _ => {
                if let Some(index) = SWITCHES.iter().position(|&switch| switch == mode) {
                    self.switches[index] = Some(on);
                }
            }
        }
    }

    /// DECSTR: returns insert mode, the cursor's shape and the first `SOFT_SWITCHES` to their
    /// defaults.
    pub fn soft_reset(&mut self) {
        self.switches[..SOFT_SWITCHES].fill(None);
        (self.insert, self.cursor_shape) = (false, 0);
    }

    /// Returns every mode to its default but cursor blinking, which outlasts a reset in xterm.js,
    /// and [`SEPARATE_EMOJI`], which describes the worker rather than the program.
    pub fn full_reset(&mut self) {
        let old = std::mem::take(self);
        for mode in [CURSOR_BLINK, SEPARATE_EMOJI].into_iter().filter(|&mode| old.is_on(mode)) {
            self.set(mode, true);
        }
    }

    /// The modes that affect input, given the keyboard flags of the active buffer.
    pub fn input(&self, kitty: &KittyKeyboard) -> InputModes {
        InputModes {
            bracketed_paste: self.is_on(BRACKETED_PASTE),
            application_cursor: self.is_on(APPLICATION_CURSOR),
            kitty_flags: kitty.flags,
            modify_other_keys: self.modify_other_keys,
        }
    }

    /// Appends the sequences that set these modes, but for origin mode, which moves the cursor.
    pub fn write(&self, out: &mut Vec<u8>) {
        for (mode, state) in SWITCHES.into_iter().zip(self.switches) {
            match (mode, state) {
                (ORIGIN, _) => {}
                // A snapshot has begun with that.
                (SEPARATE_EMOJI, Some(false)) => {}
                (APPLICATION_KEYPAD, Some(true)) => out.extend(b"\x1b="),
                // `Terminal.reset()` in xterm.js leaves a hidden cursor hidden.
                (CURSOR_VISIBLE, None) | (_, Some(true)) => put!(out, "\x1b[?{mode}h"),
                (_, Some(false)) => put!(out, "\x1b[?{mode}l"),
                (_, None) => {}
            }
        }
        for mode in [self.mouse_events, self.mouse_encoding].into_iter().flatten() {
            put!(out, "\x1b[?{mode}h");
        }
        if self.insert {
            out.extend(b"\x1b[4h");
        }
        out.extend(if self.newline { b"\x1b[20h" } else { b"\x1b[20l" });
        if self.cursor_shape != 0 {
            put!(out, "\x1b[{} q", self.cursor_shape);
        }
        if self.modify_other_keys != 0 {
            put!(out, "\x1b[>4;{}m", self.modify_other_keys);
        }
    }
}

/// The flags of the kitty keyboard protocol. Each buffer has its own.
#[derive(Default)]
pub struct KittyKeyboard {
    pub flags: u8,
    /// The flags that pops return to, oldest first.
    below: Vec<u8>,
}

impl KittyKeyboard {
    /// "Disambiguate escape codes" is the only enhancement that the page and named keys send. A
    /// program learns that from its query, as the protocol provides.
    pub const SUPPORTED_FLAGS: u32 = 0b1;

    /// `CSI > flags u`: saves the present flags, and replaces them.
    pub fn push(&mut self, flags: u32) {
        if self.below.len() == MAX_KITTY_DEPTH {
            self.below.remove(0);
        }
        self.below.push(self.flags);
        self.change(flags, 1);
    }

    /// `CSI < count u`: goes back `count` pushes. Popping an empty stack clears the flags.
    pub fn pop(&mut self, count: usize) {
        for _ in 0..count.min(MAX_KITTY_DEPTH + 1) {
            self.flags = self.below.pop().unwrap_or(0);
        }
    }

    /// `CSI = flags ; how u`: `how` 0 or 1 replaces the flags, 2 adds to them and 3 removes from
    /// them.
    pub fn change(&mut self, flags: u32, how: u32) {
        let flags = (flags & KittyKeyboard::SUPPORTED_FLAGS) as u8;
        match how {
            0 | 1 => self.flags = flags,
            2 => self.flags |= flags,
            3 => self.flags &= !flags,
            _ => {}
        }
    }

    /// Appends the sequences that rebuild the flags and their stack.
    pub fn write(&self, out: &mut Vec<u8>) {
        for (depth, flags) in self.below.iter().chain([&self.flags]).enumerate() {
            match (depth, flags) {
                (0, 0) => {}
                (0, _) => put!(out, "\x1b[={flags}u"),
                _ => put!(out, "\x1b[>{flags}u"),
            }
        }
    }
}
