//! One written value, read as the type that its setting wants. An error says what to write.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::paths;
use berth_shared::resources::{Bytes, Limits};
use berth_shared::time::Span;

pub type Read<T> = Result<T, String>;

/// A setting's value from a file, a variable or a flag, not yet given a type.
pub struct Value {
    pub shape: Shape,
    /// What a relative path starts from: the file's folder, so that every command agrees on it.
    pub base: Option<PathBuf>,
}

/// The form in which a value was written.
pub enum Shape {
    Text(String),
    Number(String),
    Switch(bool),
    List(Vec<Shape>),
    Table(Vec<(String, Shape)>),
    Other(&'static str),
}

impl Shape {
    fn unlike(&self, wanted: &str) -> String {
        let found = match self {
            Self::Text(_) => "text",
            Self::Number(_) => "a number",
            Self::Switch(_) => "true or false",
            Self::List(_) => "a list",
            Self::Table(_) => "a table",
            Self::Other(found) => found,
        };
        format!("expected {wanted}, found {found}")
    }

    fn text(&self) -> Read<&str> {
        match self {
            Self::Text(text) if text.contains('\0') => Err("it holds a zero byte".to_owned()),
            Self::Text(text) => Ok(text),
            _ => Err(self.unlike("text in quotes")),
        }
    }

    /// Text or a number, for settings in which either is natural.
    fn scalar(&self, wanted: &str) -> Read<&str> {
        match self {
            Self::Number(digits) => Ok(digits),
            Self::Text(_) => self.text(),
            _ => Err(self.unlike(wanted)),
        }
    }
}

impl Value {
    /// The value as a string, without blanks around it.
    pub fn text(&self) -> Read<&str> {
        self.shape.text().map(str::trim)
    }

    /// A single value as trimmed text. `wanted` tells the error what was expected.
    pub fn scalar(&self, wanted: &str) -> Read<&str> {
        self.shape.scalar(wanted).map(str::trim)
    }

    /// A list, or text with commas between the items.
    pub fn list(&self) -> Read<Vec<&str>> {
        match &self.shape {
            Shape::List(items) => items.iter().map(|item| item.text().map(str::trim)).collect(),
            Shape::Text(_) => {
                Ok(self.text()?.split(',').map(str::trim).filter(|i| !i.is_empty()).collect())
            }
            other => Err(other.unlike("a list")),
        }
    }

    /// The names and values of a table, each of whose values must be a single one.
    pub fn table(&self) -> Read<Vec<(&str, &str)>> {
        let Shape::Table(pairs) = &self.shape else { return Err(self.shape.unlike("a table")) };
        let pairs = pairs.iter().map(|(name, value)| match value.scalar("text in quotes") {
            Ok(text) => Ok((name.as_str(), text)),
            Err(why) => Err(format!("{name}: {why}")),
        });
        pairs.collect()
    }

    /// The one of `choices` that the value spells, in any case.
    pub fn choice(&self, choices: &[&'static str]) -> Read<&'static str> {
        let text = self.text()?;
        let chosen = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
        chosen
            .copied()
            .ok_or_else(|| format!("{} is not one of {}", quote(text), choices.join(", ")))
    }

    /// A boolean, which may also be written as the text `true`, `false`, `1` or `0`.
    pub fn switch(&self) -> Read<bool> {
        if let Shape::Switch(on) = self.shape {
            return Ok(on);
        }
        match self.scalar("true or false")?.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            other => Err(format!("expected true or false, found {}", quote(other))),
        }
    }

    /// A normalised path, with `~` expanded. A relative one starts from the file's folder.
    pub fn path(&self) -> Read<PathBuf> {
        let path = match self.shape.text()? {
            "" => return Err("the path is empty".to_owned()),
            text => expand_home(text.as_ref())?,
        };
        let path = self.base.as_deref().unwrap_or(Path::new("")).join(path);
        paths::normalize(&path).map_err(|error| error.message)
    }

    /// A whole number within `range`.
    pub fn count(&self, range: RangeInclusive<usize>) -> Read<usize> {
        let text = self.scalar("a number")?;
        text.parse().ok().filter(|count| range.contains(count)).ok_or_else(|| {
            format!(
                "{} is not a whole number from {} to {}",
                quote(text),
                range.start(),
                range.end()
            )
        })
    }

    /// A duration such as `5s`, within `range`.
    pub fn duration(&self, range: RangeInclusive<Duration>) -> Read<Duration> {
        let text = self.scalar("a duration such as \"5s\"")?;
        let Span(duration) = text.parse().map_err(|error: berth_shared::Error| error.message)?;
        let (least, most) = (Span(*range.start()), Span(*range.end()));
        let within = range.contains(&duration).then_some(duration);
        within.ok_or_else(|| format!("{} is out of range: {least} to {most}", quote(text)))
    }

    /// A number of bytes such as `4M`, up to `most`.
    pub fn size(&self, most: u64) -> Read<u64> {
        let text = self.scalar("a size such as \"4M\"")?;
        let Bytes(size) = text.parse().map_err(|error: berth_shared::Error| error.message)?;
        let within = (size <= most).then_some(size);
        within.ok_or_else(|| format!("{} is more than {}", quote(text), Bytes(most)))
    }

    /// One of `limits`, which `set` puts in its place for the check.
    pub fn limit<T: std::str::FromStr<Err: ToString> + Copy>(
        &self,
        set: fn(&mut Limits) -> &mut Option<T>,
    ) -> Read<Option<T>> {
        let text = self.scalar("a limit")?;
        let (limit, mut limits) =
            (text.parse().map_err(|cause: T::Err| cause.to_string())?, Limits::default());
        *set(&mut limits) = Some(limit);
        limits.check().map(|_| Some(limit)).map_err(|error| error.message)
    }
}

/// No shell expands `~` in a file, in a unit's environment, or after `--flag=`.
pub fn expand_home(path: &Path) -> Read<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.to_owned()) };
    let home = std::env::home_dir().ok_or("cannot expand ~: there is no home directory")?;
    Ok(home.join(rest))
}
