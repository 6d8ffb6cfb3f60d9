//! Operating system commands: titles, links, colours, and those that only pass through.

use super::{Forward, Output, Terminal};
use crate::palette::{Slot, parse_color};
use crate::{Cue, put};

/// Longer than any tab or title bar shows.
const MAX_TITLE_BYTES: usize = 1024;
/// The depth of the title stack in xterm.js.
const MAX_TITLE_DEPTH: usize = 10;
/// Above the 2,083 bytes that other terminals allow an address, with room for its id.
const MAX_LINK_BYTES: usize = 2400;

/// The window's title, and the stack of earlier ones that a program has pushed.
#[derive(Default)]
pub struct Titles {
    /// `None` until a program sets one, so that a snapshot leaves the viewer's own title alone.
    current: Option<String>,
    pushed: Vec<Option<String>>,
}

impl Titles {
    /// The present title; empty if none was set.
    pub fn current(&self) -> &str {
        self.current.as_deref().unwrap_or("")
    }

    /// `CSI operation ; target t`, where 22 pushes and 23 pops. Target 1 is the icon's name.
    pub fn stack(&mut self, operation: u32, target: u32) {
        if !matches!(target, 0 | 2) {
            return;
        }
        if operation == 22 {
            if self.pushed.len() == MAX_TITLE_DEPTH {
                self.pushed.remove(0);
            }
            self.pushed.push(self.current.clone());
        } else if let Some(title) = self.pushed.pop() {
            self.current = title;
        }
    }

    /// Appends the sequences that rebuild the stack and the present title.
    pub fn write(&self, out: &mut Vec<u8>) {
        for (depth, title) in self.pushed.iter().chain([&self.current]).enumerate() {
            if depth > 0 {
                out.extend(b"\x1b[22;2t");
            }
            if let Some(title) = title {
                put!(out, "\x1b]2;{title}\x1b\\");
            }
        }
    }
}

impl Terminal {
    /// Applies or answers an OSC. `end` is its terminator, which an answer repeats.
    pub(super) fn osc(&mut self, body: &[u8], end: &str, output: &mut Output) -> Forward {
        let body = str::from_utf8(body).unwrap_or("");
        let (number, text) = body.split_once(';').unwrap_or((body, ""));
        let Some(number) = parse_number(number) else { return Forward::Withhold };
        Cue::of_osc(number, text).into_iter().for_each(|cue| self.cues.push(cue));
        match number {
            0 | 2 => {
                let title = &text[..text.floor_char_boundary(MAX_TITLE_BYTES)];
                self.titles.current = Some(title.to_owned());
                if title.len() < text.len() {
                    put!(output.viewers, "\x1b]{number};{title}{end}");
                    return Forward::Withhold;
                }
            }
            4 => {
                let mut fields = text.split(';');
                let pairs = std::iter::from_fn(|| Some((fields.next()?, fields.next()?)));
                let colors = pairs.filter_map(|(index, spec)| Some((indexed(index)?, spec)));
                self.set_colors(colors, text, end, output);
                return pass_unless(text.contains('?'));
            }
            10..=12 => {
                let colors = (number..=12).map(Slot::Special).zip(text.split(';'));
                self.set_colors(colors, text, end, output);
                return pass_unless(text.contains('?'));
            }
            104 if text.is_empty() => self.palette.reset_indexed(),
            104 => text.split(';').filter_map(indexed).for_each(|slot| self.palette.reset(slot)),
            110..=112 => self.palette.reset(Slot::Special(number - 100)),
            8 => return self.set_link(text, end, output.viewers),
            // The icon's name, the folder, notifications, and a shell's marks around its prompt.
            1 | 7 | 9 | 133 | 633 | 777 => {}
            // The pointer's shape and the clipboard, which can also be asked for.
            22 | 52 => return pass_unless(text.contains('?')),
            // A kitty notification, unless it asks for an answer or for reports.
            99 => {
                let mut keys = text.split(';').next().unwrap_or("").split(':');
                let asks = |key: &str| matches!(key, "p=?" | "p=alive" | "c=1");
                return pass_unless(keys.any(|key| asks(key) || key.contains("report")));
            }
            _ => return Forward::Withhold,
        }
        Forward::Pass
    }

    /// Sets or reports each colour. If `text` holds a query, viewers get the changes one by one.
    fn set_colors<'a>(
        &mut self,
        colors: impl Iterator<Item = (Slot, &'a str)>,
        text: &str,
        end: &str,
        output: &mut Output,
    ) {
        let has_query = text.contains('?');
        for (slot, spec) in colors {
            if spec == "?" {
                slot.write(self.palette.get(slot, output.theme), end, output.replies);
            } else if let Some(color) = parse_color(spec) {
                self.palette.set(slot, color);
                if has_query {
                    slot.write(color, end, output.viewers);
                }
            }
        }
    }

    /// OSC 8. The text of a link that does not fit is shown without it.
    fn set_link(&mut self, text: &str, end: &str, viewers: &mut Vec<u8>) -> Forward {
        match text.split_once(';') {
            Some((params, "")) if params.trim().is_empty() => self.pen.link = 0,
            Some((_, "")) | None => return Forward::Withhold,
            Some(_) => {
                self.sweep_tables();
                let id = (text.len() <= MAX_LINK_BYTES).then(|| self.tables.links.intern(text));
                self.pen.link = id.flatten().unwrap_or(0);
                if self.pen.link == 0 {
                    put!(viewers, "\x1b]8;;{end}");
                    return Forward::Withhold;
                }
            }
        }
        Forward::Pass
    }
}

fn pass_unless(is_query: bool) -> Forward {
    if is_query { Forward::Withhold } else { Forward::Pass }
}

fn parse_number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn indexed(digits: &str) -> Option<Slot> {
    Some(Slot::Indexed(parse_number(digits)?.try_into().ok()?))
}
