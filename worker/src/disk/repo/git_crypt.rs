//! What git-crypt needs in a worktree: its keys, and its filters in commands that only read.
//!
//! Those commands run no program that a repository names. For git-crypt's filters Berth names the
//! program itself: the `git-crypt` on the server's `PATH`, with fixed arguments.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use berth_shared::Result;
use berth_shared::ipc::repo::Location;

use super::{cannot, layout};

/// Its folder in a git directory, and its name as a filter and as a diff driver.
const NAME: &str = "git-crypt";
const KEYS: &str = "git-crypt/keys";
/// How much longer a file is once it is encrypted.
pub const HEADER_BYTES: u64 = 22;

/// Whether content begins as git-crypt's encrypted files do.
pub fn is_encrypted(content: &[u8]) -> bool {
    content.starts_with(b"\0GITCRYPT\0")
}

/// Unlocks a new worktree if the repository is unlocked. git-crypt looks for its keys in the
/// worktree's own git directory.
pub fn share_keys(repo: &Location, admin: &Path) -> Result<()> {
    let own = admin.join(NAME);
    if !key_names(&repo.common).is_empty() {
        // A link, so that `git-crypt lock` leaves no copy of a key behind.
        let shared = Path::new("../..").join(NAME);
        return std::os::unix::fs::symlink(shared, &own).map_err(cannot("link", &own));
    }
    // It may have been unlocked in another worktree, which can be removed before this one is.
    let mut others = layout::linked(repo)?.into_iter().map(|other| other.admin);
    let Some(other) = others.find(|other| !key_names(other).is_empty()) else { return Ok(()) };
    let keys = admin.join(KEYS);
    fs::create_dir_all(&keys).map_err(cannot("create", &keys))?;
    for name in key_names(&other) {
        let key = other.join(KEYS).join(&name);
        fs::copy(&key, keys.join(name)).map_err(cannot("copy", &key))?;
    }
    Ok(())
}

/// The command to run in place of a setting such as `filter.git-crypt.clean`; `None` for any
/// setting that is not one of git-crypt's filters.
pub fn filter_command(setting: &OsStr) -> Option<String> {
    let (driver, action) = setting.to_str()?.strip_prefix("filter.")?.rsplit_once('.')?;
    if !matches!(action, "clean" | "smudge") {
        return None;
    }
    if driver == NAME {
        return Some(format!("{NAME} {action}"));
    }
    let key = driver.strip_prefix("git-crypt-").filter(|key| is_key_name(key))?;
    Some(format!("{NAME} {action} --key-name={key}"))
}

/// The values of the attribute `diff` that mark the files which this git directory can decrypt.
pub fn diff_drivers(git_dir: &Path) -> Vec<String> {
    let driver = |key: String| if key == "default" { NAME.into() } else { format!("{NAME}-{key}") };
    key_names(git_dir).into_iter().map(driver).collect()
}

fn key_names(git_dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(git_dir.join(KEYS)).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| is_key_name(name)).collect()
}

/// git-crypt allows no other names, and these are safe in a shell's command line.
fn is_key_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
