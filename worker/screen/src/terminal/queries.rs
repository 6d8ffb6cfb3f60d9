//! The answers to a program's queries. No answer holds text that the program chose, since a reply
//! arrives as if it were typed.

use super::{Forward, Terminal};
use crate::csi::Csi;
use crate::modes::SIDE_MARGINS;
use crate::put;

/// The terminfo capabilities that XTGETTCAP reports.
const CAPABILITIES: [(&str, &str); 6] = [
    ("TN", "xterm-256color"),
    ("Co", "256"),
    ("colors", "256"),
    ("RGB", "8"),
    ("Tc", ""),
    ("Ms", "\x1b]52;%p1%s;%p2%s\x07"),
];

impl Terminal {
    /// DA1 and DECID: a VT100 with advanced video, as xterm.js says, that writes the clipboard
    /// with OSC 52.
    pub(super) fn identify(&self, replies: &mut Vec<u8>) -> Forward {
        replies.extend(b"\x1b[?1;2;52c");
        Forward::Withhold
    }

    /// Appends the answer to a CSI query, if it is a known one. Viewers never get the sequence.
    pub(super) fn answer_csi(&self, csi: &Csi, replies: &mut Vec<u8>) -> Forward {
        let first = csi.param(0);
        let private = if csi.prefix == b'?' { "?" } else { "" };
        match (csi.prefix, csi.intermediate, csi.action, first) {
            (0, 0, b'c', 0) => return self.identify(replies),
            (b'>', 0, b'c', 0) => replies.extend(b"\x1b[>0;276;0c"),
            (b'=', 0, b'c', 0) => replies.extend(b"\x1bP!|00000000\x1b\\"),
            (b'>', 0, b'q', 0) => {
                put!(replies, "\x1bP>|Berth({})\x1b\\", env!("CARGO_PKG_VERSION"))
            }
            (0, 0, b'n', 5) => replies.extend(b"\x1b[0n"),
            (0 | b'?', 0, b'n', 6) => {
                let row = self.y.saturating_sub(self.origin());
                let column = self.x.min(self.cols - 1).saturating_sub(self.origin_column());
                put!(replies, "\x1b[{private}{};{}R", row + 1, column + 1);
            }
            (0 | b'?', b'$', b'p', mode) => {
                let state = match (csi.prefix, mode) {
                    (0, 4) => Some(self.modes.insert),
                    (0, 20) => Some(self.modes.newline),
                    (0, _) => None,
                    (_, 47 | 1047 | 1049) => Some(self.is_alternate()),
                    // A program that asks can do without, and many of the terminals that
                    // `berth attach` passes output to have no side margins.
                    (_, SIDE_MARGINS) => None,
                    _ => self.modes.get(mode),
                };
                let code = state.map_or(0, |on| if on { 1 } else { 2 });
                put!(replies, "\x1b[{private}{mode};{code}$y");
            }
            (0, 0, b't', 18 | 19) => {
                put!(replies, "\x1b[{};{};{}t", first - 10, self.rows, self.cols);
            }
            (b'?', 0, b'u', _) => put!(replies, "\x1b[?{}u", self.input_modes().kitty_flags),
            (b'?', 0, b'm', 4) => put!(replies, "\x1b[>4;{}m", self.modes.modify_other_keys),
            _ => {}
        }
        Forward::Withhold
    }

    /// Appends the answer to DECRQSS or XTGETTCAP. Viewers never get a DCS string.
    pub(super) fn answer_dcs(&self, body: &[u8], replies: &mut Vec<u8>) -> Forward {
        if let Some(setting) = body.strip_prefix(b"$q") {
            self.report_setting(setting, replies);
        } else if let Some(names) = body.strip_prefix(b"+q") {
            for name in names.split(|&byte| byte == b';') {
                let is_asked = |known: &str| hex(known).as_bytes().eq_ignore_ascii_case(name);
                match CAPABILITIES.iter().find(|(known, _)| is_asked(known)) {
                    Some((name, "")) => put!(replies, "\x1bP1+r{}\x1b\\", hex(name)),
                    Some((name, value)) => {
                        put!(replies, "\x1bP1+r{}={}\x1b\\", hex(name), hex(value));
                    }
                    None => {
                        // As in xterm, an unknown name ends the list.
                        replies.extend(b"\x1bP0+r\x1b\\");
                        break;
                    }
                }
            }
        }
        Forward::Withhold
    }

    /// DECRQSS: answers with the sequence that selects the present value of `setting`.
    fn report_setting(&self, setting: &[u8], replies: &mut Vec<u8>) {
        let region = &self.buffer.region;
        let value = match setting {
            b"m" => self.pen.sgr_params(),
            b"r" => format!("{};{}", region.start + 1, region.end),
            b"s" => format!("{};{}", self.columns().start + 1, self.columns().end),
            b" q" => match self.modes.cursor_shape {
                0 => "2".to_owned(),
                shape => shape.to_string(),
            },
            b"\"q" => u8::from(self.pen.is_protected()).to_string(),
            b"\"p" => "61;1".to_owned(),
            _ => return replies.extend(b"\x1bP0$r\x1b\\"),
        };
        put!(replies, "\x1bP1$r{value}{}\x1b\\", String::from_utf8_lossy(setting));
    }
}

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}
