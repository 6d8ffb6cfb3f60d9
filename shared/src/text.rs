//! Reads the files that people write.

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
