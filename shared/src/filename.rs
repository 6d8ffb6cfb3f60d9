//! File names as JSON text. A name that is not UTF-8 survives the round trip.
//!
//! Each byte outside valid UTF-8 is written as U+FFFD and two hex digits, and so are the three
//! bytes of a U+FFFD that is really there.

use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const MARK: char = char::REPLACEMENT_CHARACTER;

/// The path as text, which [`decode`] turns back into the same bytes.
pub fn encode(path: impl AsRef<Path>) -> String {
    let mut text = String::new();
    for chunk in path.as_ref().as_os_str().as_bytes().utf8_chunks() {
        text += &chunk.valid().replace(MARK, "\u{fffd}ef\u{fffd}bf\u{fffd}bd");
        for byte in chunk.invalid() {
            let _ = write!(text, "{MARK}{byte:02x}");
        }
    }
    text
}

/// The path that [`encode`] wrote as `text`. A U+FFFD that begins no valid escape stays as it is.
pub fn decode(text: &str) -> PathBuf {
    let mut parts = text.split(MARK);
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        // Only bytes above ASCII are ever escaped, so an escape cannot spell `/` or `..`.
        let byte = part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        match byte.filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part[2..].bytes())),
            None => bytes.extend(format!("{MARK}{part}").bytes()),
        }
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn every_name_survives_the_round_trip(
            parts in prop::collection::vec(prop_oneof![
                any::<u8>().prop_map(|byte| vec![byte]),
                Just("\u{fffd}".into()),
                Just("ff".into()),
            ], 0..12)
        ) {
            let name = OsString::from_vec(parts.concat());
            prop_assert_eq!(decode(&encode(&name)).into_os_string(), name);
        }
    }
}
