//! Reads a repository's hooks from `berth.toml`, or else from `orca.yaml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Component, Path};

use berth_shared::error::quote;
use berth_shared::time::Span;
use berth_shared::worktree::Hooks;
use berth_shared::{Code, Error, Result, limits, rpc};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::layout;

pub const FILES: [&str; 2] = ["berth.toml", "orca.yaml"];
/// Leaves room for the rest of a terminal's command and environment.
const SCRIPT_BYTES: usize = limits::COMMAND_BYTES / 2;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BerthFile {
    hooks: Scripts,
    files: Files,
    run: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Scripts {
    setup: Option<String>,
    archive: Option<String>,
    check: Option<String>,
    timeout: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Files {
    copy: Vec<String>,
    link: Vec<String>,
    disposable: Vec<String>,
}

/// Orca's file has more keys, which are not Berth's to judge.
#[derive(Default, Deserialize)]
struct OrcaFile {
    scripts: Option<OrcaScripts>,
    worktree: Option<OrcaWorktree>,
}

#[derive(Default, Deserialize)]
struct OrcaScripts {
    setup: Option<String>,
    archive: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OrcaWorktree {
    shared_directories: Option<Vec<String>>,
}

/// The hooks in the first of [`FILES`] that the main checkout has; `None` if it asks for nothing.
pub fn read(main: &Path) -> Result<Option<Hooks>> {
    for name in FILES {
        let path = main.join(name);
        let parsed = match layout::read_start(&path, limits::HOOK_FILE_BYTES + 1) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            Err(cause) => Err(cause.to_string()),
            Ok(bytes) => from_bytes(name, &bytes),
        };
        return parsed.map_err(|why| {
            Error::new(Code::InvalidConfig, format!("cannot use {path:?}: {why}"))
                .hint("correct the file, or pass --no-hooks")
        });
    }
    Ok(None)
}

/// The hooks in the contents of the file `name`, or why they cannot be read.
pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Option<Hooks>, String> {
    if bytes.len() > limits::HOOK_FILE_BYTES {
        return Err(format!("it is longer than {} bytes", limits::HOOK_FILE_BYTES));
    }
    parse(name, &berth_shared::text::decode(bytes).map_err(|why| why + "; save the file as UTF-8")?)
}

fn parse(source: &str, text: &str) -> Result<Option<Hooks>, String> {
    let BerthFile { hooks: scripts, files, run } = if source == FILES[0] {
        toml::from_str(text).map_err(|cause| {
            let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.split('\n').count(), cause.message())
        })?
    } else {
        // To YAML that is part of a key's name, and an unknown key is ignored, hook and all.
        if let Some(index) =
            text.lines().position(|line| line.trim_start_matches(' ').starts_with('\u{a0}'))
        {
            return Err(format!("line {} is indented with a no-break space", index + 1));
        }
        let file: Option<OrcaFile> = serde_norway::from_str(text).map_err(|e| e.to_string())?;
        let OrcaFile { scripts, worktree } = file.unwrap_or_default();
        let OrcaScripts { setup, archive } = scripts.unwrap_or_default();
        let link = worktree.and_then(|worktree| worktree.shared_directories).unwrap_or_default();
        BerthFile {
            hooks: Scripts { setup, archive, ..Scripts::default() },
            files: Files { link, ..Files::default() },
            run: BTreeMap::new(),
        }
    };
    let mut hooks = Hooks {
        source: source.to_owned(),
        setup: script("setup hook", scripts.setup)?,
        archive: script("archive hook", scripts.archive)?,
        check: script("check hook", scripts.check)?,
        copy: files.copy.iter().map(|entry| pattern(entry)).collect::<Result<_, _>>()?,
        link: files.link.iter().map(|entry| inside(entry)).collect::<Result<_, _>>()?,
        disposable: files.disposable.iter().map(|it| pattern(it)).collect::<Result<_, _>>()?,
        run: run_scripts(run)?,
        timeout: scripts.timeout,
        hash: String::new(),
    };
    if hooks.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        return Err("the timeout must be longer than 0".to_owned());
    }
    // Of the meaning and not of the bytes, so that a new comment needs no new trust.
    hooks.hash = format!("{:x}", Sha256::digest(rpc::to_json(&hooks)));
    let scripted = [&hooks.setup, &hooks.archive, &hooks.check].iter().any(|hook| hook.is_some())
        || !hooks.run.is_empty();
    let lists = [&hooks.copy, &hooks.link, &hooks.disposable];
    Ok((scripted || lists.iter().any(|list| !list.is_empty())).then_some(hooks))
}

fn script(what: &str, text: Option<String>) -> Result<Option<String>, String> {
    match text.as_deref().map(str::trim) {
        None | Some("") => Ok(None),
        Some(text) if text.len() > SCRIPT_BYTES => {
            Err(format!("the {what} is longer than {SCRIPT_BYTES} bytes; call a script"))
        }
        Some(text) if text.contains('\0') => Err(format!("the {what} holds a NUL")),
        Some(text) => Ok(Some(text.to_owned())),
    }
}

fn run_scripts(table: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
    const NAME_CHARS: usize = 64;
    if table.len() > limits::RUN_SCRIPTS {
        return Err(format!("[run] has more than {} scripts", limits::RUN_SCRIPTS));
    }
    let scripts = table.into_iter().map(|(name, text)| {
        let is_plain = |c: char| c.is_alphanumeric() || "-_:.".contains(c);
        if !(1..=NAME_CHARS).contains(&name.chars().count()) || !name.chars().all(is_plain) {
            let rule = format!("use up to {NAME_CHARS} letters, digits and -_:.");
            return Err(format!("{} cannot name a script: {rule}", quote(&name)));
        }
        let what = format!("script {name}");
        Ok((name, script(&what, Some(text))?.ok_or(format!("the {what} is empty"))?))
    });
    scripts.collect()
}

fn pattern(entry: &str) -> Result<String, String> {
    glob::Pattern::new(entry).map_err(|cause| format!("{}: {}", quote(entry), cause.msg))?;
    inside(entry)
}

/// One spelling of a path that stays inside the checkout, and out of its `.git`.
fn inside(entry: &str) -> Result<String, String> {
    let parts = Path::new(entry.trim()).components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| match part {
        Component::Normal(name) if name != ".git" => name.to_str(),
        _ => None,
    });
    let path = names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
    path.map(|names| names.join("/"))
        .ok_or_else(|| format!("{} is not a path inside the checkout", quote(entry)))
}
