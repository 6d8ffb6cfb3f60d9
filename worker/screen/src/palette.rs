//! The colours that a viewer shows, and a program's changes to them.

use std::collections::{BTreeMap, BTreeSet};

use crate::put;

type Rgb = [u8; 3];

/// The first 16 colours of xterm.js.
const DEFAULT_PALETTE: [u32; 16] = [
    0x2e3436, 0xcc0000, 0x4e9a06, 0xc4a000, 0x3465a4, 0x75507b, 0x06989a, 0xd3d7cf, 0x555753,
    0xef2929, 0x8ae234, 0xfce94f, 0x729fcf, 0xad7fa8, 0x34e2e2, 0xeeeeec,
];

/// A viewer's colours, for answering queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    pub foreground: [u8; 3],
    pub background: [u8; 3],
    pub cursor: [u8; 3],
    pub palette: Option<[[u8; 3]; 16]>,
}

impl Default for Theme {
    fn default() -> Theme {
        Theme { foreground: [0xff; 3], background: [0; 3], cursor: [0xff; 3], palette: None }
    }
}

/// A colour that a program can set or ask for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Indexed(u8),
    /// The number of its OSC: 10 (foreground), 11 (background) or 12 (cursor).
    Special(u32),
}

impl Slot {
    /// Appends the sequence that sets this colour, which is also the answer to a query for it.
    pub fn write(self, color: Rgb, end: &str, out: &mut Vec<u8>) {
        match self {
            Slot::Indexed(index) => put!(out, "\x1b]4;{index};"),
            Slot::Special(number) => put!(out, "\x1b]{number};"),
        }
        let [red, green, blue] = color.map(|channel| u16::from(channel) * 0x101);
        put!(out, "rgb:{red:04x}/{green:04x}/{blue:04x}{end}");
    }
}

/// The colours that a program has changed from the viewer's [`Theme`].
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Palette {
    changes: BTreeMap<Slot, Rgb>,
    /// A reset of xterm.js keeps changed colours, so a viewer may still show some that are gone.
    /// These are the OSCs that undo them. Others would wipe colours that a viewer's user has set.
    resets: BTreeSet<u32>,
}

impl Palette {
    /// The colour of `slot`: the program's change, or else the theme's, or else the default.
    pub fn get(&self, slot: Slot, theme: &Theme) -> Rgb {
        self.change(slot).unwrap_or_else(|| match slot {
            Slot::Special(10) => theme.foreground,
            Slot::Special(11) => theme.background,
            Slot::Special(_) => theme.cursor,
            Slot::Indexed(index @ 0..16) => {
                let [_, default @ ..] = DEFAULT_PALETTE[usize::from(index)].to_be_bytes();
                theme.palette.map_or(default, |palette| palette[usize::from(index)])
            }
            Slot::Indexed(index @ 16..232) => {
                [36, 6, 1].map(|step| match (index - 16) / step % 6 {
                    0 => 0,
                    level => 55 + 40 * level,
                })
            }
            Slot::Indexed(index) => [8 + 10 * (index - 232); 3],
        })
    }

    /// The program's change to the colour of `slot`, if it has made one.
    pub fn change(&self, slot: Slot) -> Option<Rgb> {
        self.changes.get(&slot).copied()
    }

    /// Records a program's change to one colour.
    pub fn set(&mut self, slot: Slot, color: Rgb) {
        self.changes.insert(slot, color);
        self.resets.insert(match slot {
            Slot::Indexed(_) => 104,
            Slot::Special(number) => number + 100,
        });
    }

    /// Drops the program's change to one colour.
    pub fn reset(&mut self, slot: Slot) {
        self.changes.remove(&slot);
    }

    /// Drops the changes to all 256 indexed colours, and keeps those to the special ones.
    pub fn reset_indexed(&mut self) {
        self.changes.retain(|slot, _| matches!(slot, Slot::Special(_)));
    }

    /// Appends the sequences that undo earlier changes in a viewer, and then make the present ones.
    pub fn write(&self, out: &mut Vec<u8>) {
        self.resets.iter().for_each(|number| out.extend(format!("\x1b]{number}\x1b\\").bytes()));
        self.changes.iter().for_each(|(slot, &color)| slot.write(color, "\x1b\\", out));
    }
}

/// Reads `rgb:r/g/b` or `#rgb`, with one to four hexadecimal digits for each channel.
pub fn parse_color(spec: &str) -> Option<Rgb> {
    let (channels, scaled): (Vec<&[u8]>, bool) = match spec.strip_prefix('#') {
        Some(hex) => (hex.as_bytes().chunks((hex.len() / 3).max(1)).collect(), false),
        None if spec.get(..4)?.eq_ignore_ascii_case("rgb:") => {
            (spec.as_bytes()[4..].split(|&byte| byte == b'/').collect(), true)
        }
        None => return None,
    };
    let [red, green, blue] = channels[..] else { return None };
    let digits = Some(red.len()).filter(|digits| (1..=4).contains(digits))?;
    let channel = |hex: &[u8]| {
        let add_digit = |value, &digit| Some(value * 16 + char::from(digit).to_digit(16)?);
        let value = (hex.len() == digits).then(|| hex.iter().try_fold(0u32, add_digit))??;
        let max = (1 << (4 * digits)) - 1;
        Some(if scaled { (value * 255 + max / 2) / max } else { (value << 8) / (max + 1) } as u8)
    };
    Some([channel(red)?, channel(green)?, channel(blue)?])
}
