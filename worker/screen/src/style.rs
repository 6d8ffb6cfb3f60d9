//! Colours and text attributes, read from and written as SGR sequences.

use crate::csi::Csi;
use crate::palette::{Palette, Slot};

/// A kind in the top byte, and an index or an RGB value below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Color(u32);

impl Color {
    pub const DEFAULT: Color = Color(0);
    /// One of the 16 colours with their own SGR codes, which some terminals brighten when bold.
    const NAMED: u8 = 1;
    const INDEXED: u8 = 2;
    const RGB: u8 = 3;

    fn new(kind: u8, [red, green, blue]: [u32; 3]) -> Color {
        Color(u32::from_be_bytes([kind, red as u8, green as u8, blue as u8]))
    }

    fn named(index: u32) -> Color {
        Color::new(Color::NAMED, [0, 0, index])
    }

    /// The value that `palette` has in place of this colour, if any. `default` is the slot of the
    /// default colour.
    fn recolored(self, palette: &Palette, default: Slot) -> Color {
        let slot = match self.0.to_be_bytes() {
            [Color::RGB, ..] => return self,
            [Color::NAMED | Color::INDEXED, .., index] => Slot::Indexed(index),
            _ => default,
        };
        palette.change(slot).map_or(self, |rgb| Color::new(Color::RGB, rgb.map(u32::from)))
    }

    /// Appends the parameters that select this colour. `base` is 30, 40 or 50 (underline).
    fn write(self, base: u8, out: &mut Vec<u8>) {
        let [kind, red, green, blue] = self.0.to_be_bytes();
        let params: &[u8] = match kind {
            Color::NAMED if blue < 8 => &[base + blue],
            Color::NAMED => &[base + 52 + blue],
            Color::INDEXED => &[base + 8, 5, blue],
            Color::RGB => &[base + 8, 2, red, green, blue],
            _ => &[],
        };
        for (index, &param) in params.iter().enumerate() {
            // A terminal without underline colours skips the colon form whole.
            match (base, index, kind) {
                (50, 2, Color::RGB) => out.extend_from_slice(b"::"),
                (50, 1.., _) => out.push(b':'),
                _ => out.push(b';'),
            }
            write_decimal(param, out);
        }
    }
}

const BOLD: u16 = 1 << 3;
const DIM: u16 = 1 << 4;
const ITALIC: u16 = 1 << 5;
const BLINK: u16 = 1 << 6;
const INVERSE: u16 = 1 << 7;
const HIDDEN: u16 = 1 << 8;
const STRUCK: u16 = 1 << 9;
const OVERLINED: u16 = 1 << 10;
const PROTECTED: u16 = 1 << 11;
/// These bits hold the n of `SGR 4:n`.
const UNDERLINE: u16 = 0b111;

/// Each attribute, with the SGR codes that set and clear it.
const ATTRIBUTES: [(u16, u8, u8); 8] = [
    (BOLD, 1, 22),
    (DIM, 2, 22),
    (ITALIC, 3, 23),
    (BLINK, 5, 25),
    (INVERSE, 7, 27),
    (HIDDEN, 8, 28),
    (STRUCK, 9, 29),
    (OVERLINED, 53, 55),
];

/// The colours, attributes and link that a cell is drawn with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    foreground: Color,
    pub background: Color,
    underline_color: Color,
    attributes: u16,
    /// An id in the terminal's table of links, or 0.
    pub link: u16,
}

impl Style {
    /// The style of erased cells.
    pub fn on(background: Color) -> Style {
        Style { background, ..Style::default() }
    }

    /// How the cell looks from afar.
    pub fn look(&self) -> crate::Look {
        // The top bit is free in a colour, so an inverse cell never has the fill of a plain one.
        let is_inverse = self.attributes & INVERSE != 0;
        let fill = if is_inverse { self.foreground.0 | 1 << 31 } else { self.background.0 };
        crate::Look { fill, is_dim: self.attributes & DIM != 0 }
    }

    /// This style in a terminal that knows nothing of the program's changes to `palette`.
    pub fn recolored(self, palette: &Palette) -> Style {
        let foreground = self.foreground.recolored(palette, Slot::Special(10));
        let background = self.background.recolored(palette, Slot::Special(11));
        Style { foreground, background, ..self }
    }

    /// Whether foreground and background are swapped.
    pub fn is_inverse(&self) -> bool {
        self.attributes & INVERSE != 0
    }

    /// This style with inverse video switched over.
    pub fn inverted(self) -> Style {
        Style { attributes: self.attributes ^ INVERSE, ..self }
    }

    /// Whether selective erasing spares the cell.
    pub fn is_protected(&self) -> bool {
        self.attributes & PROTECTED != 0
    }

    /// DECSCA: sets whether selective erasing spares cells of this style.
    pub fn protect(&mut self, on: bool) {
        self.attributes = self.attributes & !PROTECTED | if on { PROTECTED } else { 0 };
    }

    /// Applies each parameter of an SGR sequence. The link stays, even through a reset.
    pub fn apply_sgr(&mut self, csi: &Csi) {
        let mut index = 0;
        while let Some(&code) = csi.params().get(index) {
            match code {
                0 => *self = Style { link: self.link, ..Style::default() },
                4 => {
                    let kind = csi.subparams(index).first().copied().flatten();
                    self.underline(kind.filter(|&kind| kind <= 5).unwrap_or(1));
                }
                21 => self.underline(2),
                24 => self.underline(0),
                30..=37 => self.foreground = Color::named(code - 30),
                40..=47 => self.background = Color::named(code - 40),
                90..=97 => self.foreground = Color::named(code - 82),
                100..=107 => self.background = Color::named(code - 92),
                38 => index = read_color(csi, index, &mut self.foreground),
                48 => index = read_color(csi, index, &mut self.background),
                58 => index = read_color(csi, index, &mut self.underline_color),
                39 => self.foreground = Color::DEFAULT,
                49 => self.background = Color::DEFAULT,
                59 => self.underline_color = Color::DEFAULT,
                _ => {
                    for (attribute, set, clear) in ATTRIBUTES {
                        if code == set.into() {
                            self.attributes |= attribute;
                        } else if code == clear.into() {
                            self.attributes &= !attribute;
                        }
                    }
                }
            }
            index += 1;
        }
    }

    fn underline(&mut self, kind: u16) {
        self.attributes = self.attributes & !UNDERLINE | kind;
    }

    /// The parameters of the SGR sequence that selects this style.
    pub fn sgr_params(&self) -> String {
        let mut params = Vec::new();
        self.write_params(&mut params);
        String::from_utf8_lossy(&params).into_owned()
    }

    fn write_params(&self, out: &mut Vec<u8>) {
        out.push(b'0');
        for (attribute, set, _) in ATTRIBUTES {
            if self.attributes & attribute != 0 {
                out.push(b';');
                write_decimal(set, out);
            }
        }
        match self.attributes & UNDERLINE {
            0 => {}
            1 => out.extend_from_slice(b";4"),
            kind => out.extend_from_slice(&[b';', b'4', b':', b'0' + kind as u8]),
        }
        self.foreground.write(30, out);
        self.background.write(40, out);
        self.underline_color.write(50, out);
    }

    /// Appends the sequences that turn `from` into this style, but for the link.
    pub fn write_change(&self, from: &Style, out: &mut Vec<u8>) {
        if *self == (Style { link: self.link, ..*from }) {
            return;
        }
        out.extend_from_slice(b"\x1b[");
        self.write_params(out);
        out.push(b'm');
        // SGR 0 ends protection in xterm.js, but not in other terminals.
        if self.is_protected() {
            out.extend_from_slice(b"\x1b[1\"q");
        } else if from.is_protected() {
            out.extend_from_slice(b"\x1b[0\"q");
        }
    }
}

/// Reads the colour that parameter `start` introduces, in any mix of semicolons and then colons.
/// Returns the index of its last parameter.
fn read_color(csi: &Csi, start: usize, color: &mut Color) -> usize {
    // The kind, a colour space that only the colon form of RGB has, and up to three values.
    let mut fields = [0; 5];
    let (mut filled, mut index) = (0, start);
    let length = |kind| if kind == 5 { 3 } else { 5 };
    loop {
        let subparams = csi.subparams(index);
        for value in subparams {
            filled += usize::from(filled == 1 && fields[0] == 5);
            if let Some(field) = fields.get_mut(filled) {
                *field = value.unwrap_or(0).into();
            }
            filled += 1;
        }
        if !subparams.is_empty() || filled >= length(fields[0]) {
            break;
        }
        let Some(&value) = csi.params().get(index + 1) else { break };
        filled += usize::from(filled == 1);
        fields[filled] = value;
        (filled, index) = (filled + 1, index + 1);
    }
    match fields {
        [2, _, red, green, blue] => *color = Color::new(Color::RGB, [red, green, blue]),
        [5, _, entry, ..] => *color = Color::new(Color::INDEXED, [0, 0, entry]),
        // After a kind that it does not know, xterm.js skips further.
        [kind, ..] if csi.subparams(index).is_empty() => index += if kind == 0 { 2 } else { 1 },
        _ => {}
    }
    index
}

/// Appends `value` in decimal. Much faster than `write!`, and every styled row that scrolls away
/// comes through here.
fn write_decimal(value: u8, out: &mut Vec<u8>) {
    if value >= 100 {
        out.push(b'0' + value / 100);
    }
    if value >= 10 {
        out.push(b'0' + value / 10 % 10);
    }
    out.push(b'0' + value % 10);
}
