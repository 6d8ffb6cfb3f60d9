//! Keeps other people's text from acting on the terminal that shows it.

use std::fmt::Write;

/// Controls, line breaks, and the marks that reorder the text around them.
fn acts(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

fn replace(text: &str, chosen: fn(char) -> bool, spell: fn(&mut String, char)) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| if chosen(c) { spell(&mut out, c) } else { out.push(c) });
    out
}

/// A title, a path or a message, as one line that only shows.
pub fn escape(text: &str) -> String {
    replace(text, acts, |out, c| out.extend(c.escape_default()))
}

/// A line of a terminal's own text, in which tabs and the marks of right-to-left scripts belong.
pub fn escape_controls(text: &str) -> String {
    replace(text, |c| c.is_control() && c != '\t', |out, c| out.extend(c.escape_default()))
}

/// The same JSON value. JSON itself requires escapes only below U+0020.
pub(super) fn in_json(json: &str) -> String {
    replace(json, acts, |out, c| _ = write!(out, "\\u{:04x}", u32::from(c)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_what_acts_is_escaped() {
        assert_eq!(
            escape("é 漢 \\ \"\x1b[2J\n\u{9b}\u{202e}"),
            r#"é 漢 \ "\u{1b}[2J\n\u{9b}\u{202e}"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn escaped_json_keeps_its_value(text in "[\\x00-\\xa0\u{2020}-\u{2070}😀]*") {
            let json = in_json(&serde_json::to_string(&text).unwrap());
            prop_assert_eq!(json.find(|c: char| c.is_control() || c == '\u{202e}'), None);
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
