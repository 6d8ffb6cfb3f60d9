//! Reads a command line that ends at the cursor, and quotes what is added to it.

/// The words of an unfinished line, without their quoting. Nothing in them is expanded.
#[derive(Default)]
pub struct Line {
    pub words: Vec<String>,
    /// The word at the cursor, which may be empty.
    pub current: String,
    /// The quote that is open at the cursor.
    quote: Option<char>,
}

impl Line {
    /// Splits `text` by the quoting that bash, zsh and fish have in common.
    pub fn parse(text: &str) -> Self {
        let mut line = Self::default();
        let mut is_in_word = false;
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match (line.quote, c) {
                (None, '\\') if chars.next_if_eq(&'\n').is_some() => continue,
                (None, ' ' | '\t' | '\n') => {
                    if std::mem::take(&mut is_in_word) {
                        line.words.push(std::mem::take(&mut line.current));
                    }
                    continue;
                }
                (None, '\\') => line.current.extend(chars.next()),
                (None, '"' | '\'') => line.quote = Some(c),
                (Some('"'), '\\') => {
                    line.current.push(chars.next_if(|next| "\"$`\\".contains(*next)).unwrap_or(c));
                }
                (Some(quote), _) if c == quote => line.quote = None,
                _ => line.current.push(c),
            }
            is_in_word = true;
        }
        line
    }

    /// What bash must add to this line for its last word to become `word`, if that can be written.
    pub fn rest_for_bash(&self, word: &str) -> Option<String> {
        let rest = word.strip_prefix(&self.current)?;
        let escaped = |c: char| (!is_plain(c)).then_some('\\').into_iter().chain([c]);
        match self.quote {
            // Backslashes, unlike quotes, keep the start as the user has typed it.
            None => Some(rest.chars().flat_map(escaped).collect()),
            Some('"') if rest.contains(['"', '$', '`', '\\', '!']) => None,
            Some('\'') if rest.contains('\'') => None,
            Some(_) => Some(rest.to_owned()),
        }
    }
}

/// Whether no shell gives the character a meaning.
pub fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "-_./+".contains(c)
}
