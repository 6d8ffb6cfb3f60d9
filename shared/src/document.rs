//! A TOML file as editors save it, with errors that name the line.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::error::quote;
use crate::{Code, Error, Result, text};
use toml::de::DeTable;

/// Far more than any settings need, and an end to reading a device that was named by mistake.
const FILE_BYTES: u64 = 1 << 20;

/// A file's decoded text, and its path for error messages.
pub struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    /// Reads and decodes a file of up to `FILE_BYTES`; `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::new(Code::InvalidConfig, format!("cannot read {}: {cause}", path.display()))
        };
        let file = match std::fs::File::open(path) {
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(None),
            file => file.map_err(|cause| unreadable(&cause))?,
        };
        let mut bytes = Vec::new();
        file.take(FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(&cause))?;
        if bytes.len() as u64 > FILE_BYTES {
            return Err(unreadable(&format_args!("it is longer than {FILE_BYTES} bytes")));
        }
        let text = text::decode(&bytes).map_err(|why| unreadable(&why).hint("save it as UTF-8"))?;
        Ok(Some(Self { path: path.to_owned(), text }))
    }

    /// Parses the text. An error names the line, but does not show it.
    pub fn table(&self) -> Result<DeTable<'_>> {
        DeTable::parse(&self.text).map(toml::Spanned::into_inner).map_err(|cause| {
            let span = cause.span().unwrap_or_default();
            let error = self.error(span.clone(), format!("not valid TOML: {}", cause.message()));
            // The line itself is not shown, since it may hold a secret.
            match self.text.lines().nth(self.line(&span) - 1).unwrap_or_default() {
                line if line.contains(['“', '”', '‘', '’']) => {
                    error.hint("use straight quotes (\") in place of curly ones")
                }
                line if line.contains('\u{a0}') => error.hint("the line holds a no-break space"),
                _ => error.hint("a line reads: key = \"value\""),
            }
        })
    }

    /// `FILE:LINE`.
    pub fn place(&self, span: &Range<usize>) -> String {
        format!("{}:{}", self.path.display(), self.line(span))
    }

    /// An `InvalidConfig` error that says where in the file `span` is.
    pub fn error(&self, span: Range<usize>, why: impl std::fmt::Display) -> Error {
        Error::new(Code::InvalidConfig, format!("{}: {why}", self.place(&span)))
    }

    /// Names a key that is none of the `known` ones, and the one that was probably meant.
    pub fn unknown_key(&self, span: Range<usize>, key: &str, known: &[&str]) -> Error {
        let fold = |key: &str| key.to_lowercase().replace(['_', '-', '.'], "");
        let leaf = |key: &str| fold(key.rsplit('.').next().unwrap_or_default());
        let likeness = |other: &&str| {
            let whole = strsim::normalized_damerau_levenshtein(&fold(key), &fold(other));
            // A right name under the wrong table is as likely as a slip of the finger.
            whole.max(0.95 * strsim::normalized_damerau_levenshtein(&leaf(key), &leaf(other)))
        };
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = match nearest.filter(|nearest| likeness(nearest) >= 0.6) {
            Some(nearest) => match nearest.rsplit_once('.') {
                Some((table, leaf)) => format!("did you mean {leaf} under [{table}]?"),
                None if key.contains('.') => format!("did you mean {nearest}, above every table?"),
                None => format!("did you mean {nearest}?"),
            },
            None => format!("the keys are {}", known.join(", ")),
        };
        self.error(span, format!("unknown key {}", quote(key))).hint(hint)
    }

    fn line(&self, span: &Range<usize>) -> usize {
        1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count()
    }
}
