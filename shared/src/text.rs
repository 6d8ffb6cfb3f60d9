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
