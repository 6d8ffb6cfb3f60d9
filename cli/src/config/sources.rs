//! Turns the file, the environment and flags into one list of entries that know their origin.

use berth_shared::{Code, Error, Result, paths};
use toml::de::{DeTable, DeValue};

use super::settings::{ENV, SETTINGS};
use super::value::{Shape, Value};
use berth_shared::document::Document;

/// One setting's value, and where it was written.
pub struct Entry {
    pub(super) key: &'static str,
    pub(super) value: Value,
    /// A flag, a variable, or a file's line with its key.
    origin: String,
}

impl Entry {
    /// The entry for a flag or a variable; `None` if it was not given.
    pub fn flag(flag: &str, key: &'static str, text: Option<String>) -> Option<Self> {
        let value = Value { shape: Shape::Text(text?), base: None };
        Some(Self { key, value, origin: flag.to_owned() })
    }

    /// The entry of a flag as it is written on a command line: `--flag=value`.
    pub fn argument(&self) -> Option<String> {
        let Shape::Text(text) = &self.value.shape else { return None };
        Some(format!("{}={text}", self.origin))
    }

    /// An `InvalidConfig` error that names where the value was written.
    pub(super) fn refuse(&self, why: &str) -> Error {
        Error::new(Code::InvalidConfig, format!("{}: {why}", self.origin))
    }
}

/// `terminal.tmpDir` is `BERTH_TERMINAL_TMP_DIR`.
pub(super) fn variable_name(key: &str) -> String {
    let mut name = String::from("BERTH_");
    for c in key.chars() {
        name.extend((c == '.' || c.is_ascii_uppercase()).then_some('_'));
        name.extend((c != '.').then_some(c.to_ascii_uppercase()));
    }
    name
}

/// The entries for those of `keys` whose variables are set. The table `ENV` has no variable.
pub(super) fn from_environment(keys: impl IntoIterator<Item = &'static str>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for key in keys.into_iter().filter(|&key| key != ENV) {
        let name = variable_name(key);
        let text = paths::variable(&name).map(|text| text.into_string()).transpose();
        let text =
            text.map_err(|_| Error::new(Code::InvalidConfig, format!("{name} is not UTF-8")));
        entries.extend(Entry::flag(&name, key, text?));
    }
    Ok(entries)
}

/// The entries of a configuration file.
pub(super) fn from_document(document: &Document) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    collect(document, &document.table()?, "", &mut entries)?;
    Ok(entries)
}

fn collect(document: &Document, table: &DeTable, prefix: &str, out: &mut Vec<Entry>) -> Result<()> {
    let keys: Vec<_> = SETTINGS.iter().map(|setting| setting.key).collect();
    let mut pairs: Vec<_> = table.iter().collect();
    pairs.sort_by_key(|(name, _)| name.span().start);
    for (name, value) in pairs {
        let (path, span) = (format!("{prefix}{}", name.get_ref()), name.span());
        let inside = format!("{path}.");
        if let Some(&key) = keys.iter().find(|&&key| key == path) {
            let shape = shape(value.get_ref());
            let value = Value { shape, base: document.path.parent().map(Into::into) };
            out.push(Entry { key, value, origin: format!("{}: {key}", document.place(&span)) });
        } else if keys.iter().any(|key| key.starts_with(&inside)) {
            let Some(table) = value.get_ref().as_table() else {
                return Err(document.error(span, format!("{path} must be a table: write [{path}]")));
            };
            collect(document, table, &inside, out)?;
        } else {
            let tables = keys.iter().filter_map(|key| Some(key.split_once('.')?.0));
            let mut known: Vec<_> = tables.filter(|_| value.get_ref().is_table()).collect();
            known.dedup();
            known.extend(&keys);
            return Err(document.unknown_key(span, &path, &known));
        }
    }
    Ok(())
}

fn shape(value: &DeValue) -> Shape {
    match value {
        DeValue::String(text) => Shape::Text(text.to_string()),
        DeValue::Integer(number) => Shape::Number(
            i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.as_str().to_owned(), |number| number.to_string()),
        ),
        DeValue::Float(number) => Shape::Number(number.as_str().to_owned()),
        DeValue::Array(items) => Shape::List(items.iter().map(|i| shape(i.get_ref())).collect()),
        DeValue::Table(table) => Shape::Table(
            table.iter().map(|(k, v)| (k.get_ref().to_string(), shape(v.get_ref()))).collect(),
        ),
        DeValue::Boolean(on) => Shape::Switch(*on),
        DeValue::Datetime(_) => Shape::Other("a date"),
    }
}
