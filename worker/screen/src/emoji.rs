//! The rules that make one glyph of an emoji sequence. `web-client/src/terminal/emoji.ts` has the
//! same.
//!
//! They look only at the text of the cell before the cursor, so a snapshot may fall anywhere in a
//! sequence.

use unicode_width::UnicodeWidthStr;

use crate::width;

const JOINER: char = '\u{200d}';
/// Asks for the emoji form of a character that is text by default.
const EMOJI_SELECTOR: char = '\u{fe0f}';

fn is_skin_tone(character: char) -> bool {
    matches!(character, '\u{1f3fb}'..='\u{1f3ff}')
}

/// Two regional indicators spell a country's flag.
fn is_flag_letter(character: char) -> bool {
    matches!(character, '\u{1f1e6}'..='\u{1f1ff}')
}

/// Whether `character` is narrow, and wide with [`EMOJI_SELECTOR`] after it.
fn has_emoji_form(character: char) -> bool {
    let mut pair = [0; 8];
    let length = character.encode_utf8(&mut pair).len();
    let length = length + EMOJI_SELECTOR.encode_utf8(&mut pair[length..]).len();
    width(character) == 1 && str::from_utf8(&pair[..length]).is_ok_and(|pair| pair.width() == 2)
}

/// The blocks of symbols and of emoji. They leave out the line drawing that full-screen programs
/// print so much of.
#[inline]
fn is_in_emoji_block(character: char) -> bool {
    matches!(character, '\u{2190}'..'\u{2500}' | '\u{25a0}'..'\u{2c00}' | '\u{1f000}'..'\u{1fb00}')
}

fn is_pictograph(character: char) -> bool {
    is_in_emoji_block(character) && (width(character) == 2 || has_emoji_form(character))
}

/// A quick test: [`joins`] is false for every other character.
#[inline]
pub fn may_join(character: char) -> bool {
    character == EMOJI_SELECTOR || is_in_emoji_block(character)
}

/// Whether `next` continues the emoji in a cell that holds `text`. That cell is then wide.
pub fn joins(text: &str, next: char) -> bool {
    let mut characters = text.chars();
    let Some(first) = characters.next() else { return false };
    match characters.next_back() {
        None if next == EMOJI_SELECTOR => has_emoji_form(first),
        None if is_flag_letter(next) => is_flag_letter(first),
        last if is_skin_tone(next) => is_pictograph(first) && !is_skin_tone(last.unwrap_or(first)),
        last => last == Some(JOINER) && is_pictograph(first) && is_pictograph(next),
    }
}

/// Cuts `text` into what each cell would hold, with its width: a character with its combining
/// marks, or an emoji sequence.
pub fn glyphs(mut text: &str) -> impl Iterator<Item = (&str, usize)> {
    std::iter::from_fn(move || {
        let mut cells = width(text.chars().next()?);
        let end = text.char_indices().skip(1).find(|&(at, next)| {
            let is_joined = joins(&text[..at], next);
            cells = if is_joined { 2 } else { cells };
            !is_joined && width(next) > 0
        });
        let glyph;
        (glyph, text) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        Some((glyph, cells))
    })
}

/// How many bytes at the start of a cell's `text` have to be printed with joining turned off, for
/// the cell to come out as it is. `before` is the text of the cell before, if that is known.
pub fn separate_prefix(before: Option<&str>, text: &str, is_wide: bool) -> usize {
    let mut characters = text.chars();
    let Some(first) = characters.next() else { return 0 };
    if !is_wide && characters.next() == Some(EMOJI_SELECTOR) && has_emoji_form(first) {
        return text.len();
    }
    let would_join = may_join(first)
        && match before {
            Some(before) => joins(before, first),
            None => is_flag_letter(first) || is_pictograph(first),
        };
    if would_join { first.len_utf8() } else { 0 }
}
