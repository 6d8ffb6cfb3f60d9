//! The script that restores a rescue. Each rescue has a copy, so it needs no Berth to come back.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use berth_shared::filename;

use super::manifest::{Manifest, save_folder};

/// Its name in a rescue's folder.
pub const FILE: &str = "restore.sh";
const TITLE: &str =
    "#!/bin/sh\n# Puts back a worktree that Berth removed: sh restore.sh [FOLDER]\n";
/// Ends the line that has the worktree's path, in every layout.
const AFTER_PATH: &str = "'\nto=${1:-$to}\n";
const QUOTE: &str = r"'\''";

/// The whole script for a rescue.
pub fn text(manifest: &Manifest) -> Vec<u8> {
    let (number, head) = manifest.head().unzip();
    let head = head.cloned().unwrap_or_default();
    let state = save_folder(Path::new("/"), number.unwrap_or(0));
    let held: Vec<_> = manifest.saves.iter().flat_map(|save| save.commits_in.clone()).collect();
    let strays: Vec<_> =
        manifest.saves.iter().flat_map(|save| save.stray_commits.clone()).collect();
    let mut text = TITLE.as_bytes().to_vec();
    text.extend(
        [b"to=", &quoted(filename::decode(&manifest.path))[..], &AFTER_PATH.as_bytes()[1..]]
            .concat(),
    );
    for (name, value) in [
        ("head", head.commit.as_str()),
        ("branch", head.branch.as_deref().unwrap_or_default()),
        ("unborn", if head.is_unborn { "yes" } else { "" }),
        ("ref", head.snapshot.as_deref().unwrap_or_default()),
        ("state", state.to_string_lossy().trim_end_matches('/')),
        ("strays", &strays.join(" ")),
        ("holders", &held.join(", ")),
    ] {
        text.extend([name.as_bytes(), b"=", &quoted(value), b"\n"].concat());
    }
    text.extend(include_bytes!("restore.sh"));
    text
}

/// The command that runs the script of the rescue in `folder`.
pub fn command(folder: &Path) -> String {
    format!("sh {}", String::from_utf8_lossy(&quoted(folder.join(FILE))))
}

/// The worktree that a script restores; `None` for a file that is no such script.
pub fn worktree_path(script: &[u8]) -> Option<PathBuf> {
    let find =
        |text: &[u8], part: &str| text.windows(part.len()).position(|it| it == part.as_bytes());
    let script = script.strip_prefix(TITLE.trim_end().as_bytes())?;
    let rest = &script[find(script, "\nto='")? + "\nto='".len()..];
    let mut rest = &rest[..find(rest, AFTER_PATH)?];
    let mut path = Vec::new();
    while let Some(at) = find(rest, QUOTE) {
        path.extend(&rest[..=at]);
        rest = &rest[at + QUOTE.len()..];
    }
    path.extend(rest);
    Some(OsString::from_vec(path).into())
}

/// One word to a shell, whatever bytes it holds.
fn quoted(word: impl AsRef<OsStr>) -> Vec<u8> {
    let parts: Vec<_> = word.as_ref().as_bytes().split(|byte| *byte == b'\'').collect();
    [b"'", &parts.join(QUOTE.as_bytes())[..], b"'"].concat()
}
