//! Text: from the files that people write, from output that comes in pieces, and for messages.

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, with `\n` for every line end.
/// The error names the first line that is neither.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let Some(at) = text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER))
    else {
        return Ok(text);
    };
    let line = text[..at].split('\n').count();
    Err(format!("line {line} is not {} text", encoding.name()))
}

/// The words of `text` on one line, cut to `most_bytes`.
pub fn one_line(text: &str, most_bytes: usize) -> String {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace());
    let mut line = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if line.len() >= most_bytes {
            break;
        }
        line.extend((!line.is_empty()).then_some(' '));
        line.push_str(word);
    }
    line.truncate(line.floor_char_boundary(most_bytes));
    line
}

/// Such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` in single quotes, which a POSIX shell reads as one word.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Decodes UTF-8 that comes in pieces. What is malformed becomes U+FFFD, as in a browser.
pub struct Decoder(encoding_rs::Decoder);

impl Default for Decoder {
    fn default() -> Self {
        Self(encoding_rs::UTF_8.new_decoder_without_bom_handling())
    }
}

impl Decoder {
    /// The text of `bytes`. A character cut off at the end waits for the next call.
    pub fn decode(&mut self, bytes: &[u8]) -> String {
        let room = self.0.max_utf8_buffer_length(bytes.len()).expect("a piece is small");
        let mut text = String::with_capacity(room);
        // With that much room it takes every byte.
        let _ = self.0.decode_to_string(bytes, &mut text, false);
        text
    }
}
