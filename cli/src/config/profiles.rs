//! The profiles of coding agents: the built-in ones, and the user's files that change or add to them.

use std::io::ErrorKind;
use std::path::{Component, Path};

use berth_shared::profile::{BUILT_IN, Profile};
use berth_shared::terminal::Condition;
use berth_shared::{Code, Error, Result};
use toml::{Table, Value};

use berth_shared::document::Document;

/// Each terminal's worker holds the screen rules of all of them.
const MOST_PROFILES: usize = 64;

/// The built-in profiles, with the files `NAME.toml` of `folder` laid over them.
pub fn load(folder: Option<&Path>) -> Result<Vec<Profile>> {
    let mut profiles = Vec::new();
    for (name, text) in BUILT_IN {
        let profile = read(text.parse().map_err(Error::internal)?).map_err(Error::internal)?;
        profiles.push(Profile { name: name.to_owned(), ..profile });
    }
    for document in folder.map(documents).transpose()?.unwrap_or_default() {
        let profile = from_file(&document)?;
        match profiles.iter().position(|known| known.name == profile.name) {
            Some(index) => profiles[index] = profile,
            // The first that names a program gets it, so the user's go before the built-in ones.
            None => profiles.insert(profiles.len() - BUILT_IN.len(), profile),
        }
    }
    Ok(profiles)
}

fn documents(folder: &Path) -> Result<Vec<Document>> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::new(Code::InvalidConfig, format!("cannot read {}: {cause}", folder.display()))
    };
    let entries = match std::fs::read_dir(folder) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.map_err(|cause| unreadable(&cause))?,
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    // Editors and macOS leave hidden files beside the real ones.
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".toml") && !name.starts_with('.')
    });
    if paths.len() > MOST_PROFILES {
        return Err(unreadable(&format_args!("it holds more than {MOST_PROFILES} profiles")));
    }
    paths.sort();
    paths.iter().filter_map(|path| Document::read(path).transpose()).collect()
}

fn from_file(document: &Document) -> Result<Profile> {
    let name = document.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let refuse = |why: String| {
        Error::new(Code::InvalidConfig, format!("{}: {why}", document.path.display()))
    };
    // For its errors, which name the line.
    document.table()?;
    let own: Table = document.text.parse().map_err(Error::internal)?;
    let built_in = BUILT_IN.iter().find(|(known, _)| *known == name).map_or("", |(_, text)| text);
    let mut table: Table = built_in.parse().map_err(Error::internal)?;
    lay_over(&mut table, own);
    let mut profile = read(table).map_err(refuse)?;
    if profile.programs.is_empty() {
        profile.programs.push(name.clone());
    }
    if profile.title.is_empty() {
        profile.title.clone_from(&name);
    }
    check(&profile).map_err(refuse)?;
    Ok(Profile { name, file: Some(document.path.display().to_string()), ..profile })
}

fn read(table: Table) -> Result<Profile, String> {
    table.try_into().map_err(|cause: toml::de::Error| cause.to_string().trim().replace('\n', " "))
}

/// Tables are merged key by key, and any other value is replaced.
fn lay_over(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => lay_over(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

fn check(Profile { screen, launch, programs, .. }: &Profile) -> Result<(), String> {
    for (key, pattern) in screen.patterns() {
        Condition::compile(pattern).map_err(|error| format!("screen.{key}: {}", error.message))?;
    }
    if screen.input.is_some() != screen.empty.is_some() {
        return Err("screen.input and screen.empty go together".to_owned());
    }
    if programs.iter().any(|program| program.is_empty() || program.contains('/')) {
        return Err("programs holds names, and no paths".to_owned());
    }
    let is_inside =
        |path: &str| Path::new(path).components().all(|it| matches!(it, Component::Normal(_)));
    match launch.files.keys().find(|path| path.is_empty() || !is_inside(path)) {
        Some(path) => Err(format!("launch.files: {path:?} is not a plain relative path")),
        None => Ok(()),
    }
}
