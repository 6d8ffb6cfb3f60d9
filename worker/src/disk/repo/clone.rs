//! Clones into a hidden folder, and gives that its real name only once it is whole.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_shared::git_url::{GitUrl, PROTOCOLS};
use berth_shared::ipc::clone::{CloneRepo, Draft};
use berth_shared::methods::CloneStep;
use berth_shared::{Code, Error, Result};

use super::git::Git;
use super::{cannot, layout, rename_new, yield_to_others};

/// The phases of `git clone --progress`. No other line is passed on, since a remote writes some.
const PHASES: [&str; 7] = [
    "Enumerating objects",
    "Counting objects",
    "Compressing objects",
    "Receiving objects",
    "Resolving deltas",
    "Updating files",
    "Filtering content",
];

/// Clones, and calls `report` at each sign of progress. A failure leaves its traces for [`discard`].
pub fn clone(job: &CloneRepo, mut report: impl FnMut(CloneStep)) -> Result<()> {
    let url = GitUrl::parse(&job.url)?;
    let path = &job.draft.path;
    if path.symlink_metadata().is_ok() {
        return check_is_clone(path, &url);
    }
    let above = path.ancestors().find(|dir| dir.exists()).unwrap_or(path);
    if !above.is_dir() {
        return Err(Error::invalid(format!("cannot clone into {path:?}: {above:?} is no folder")));
    }
    yield_to_others();
    let hidden = hidden_folder(&job.draft, above);
    fs::create_dir(&hidden)
        .map_err(|cause| cannot("create", path)(cause).hint("name another folder"))?;
    let mode = hidden.metadata().map_err(cannot("look at", &hidden))?.permissions();
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, mode).map_err(cannot("chmod", path));
    // Git keeps the URL in the clone's settings, for later fetches.
    if url.has_secret() {
        set_mode(&hidden, Permissions::from_mode(0o700))?;
    }
    let git = Git::discover(above).variable("GIT_ALLOW_PROTOCOL", PROTOCOLS);
    let args = ["clone", "--progress", "--", url.expose()].map(OsStr::new);
    git.with_progress(args.into_iter().chain([hidden.as_os_str()]), |line| {
        step(line).map(&mut report).is_some()
    })
    .map_err(|error| Error {
        message: format!("cannot clone {url}: {}", error.message),
        ..error
    })?;
    if url.has_secret() {
        set_mode(&hidden.join(".git/config"), Permissions::from_mode(0o600))?;
        set_mode(&hidden, mode)?;
    }
    publish(&hidden, path)
}

/// Deletes the hidden folder of an unfinished clone, if there is one.
pub fn discard(draft: &Draft) -> Result<()> {
    let is_absent = |cause: &std::io::Error| {
        matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    };
    for above in draft.path.ancestors().skip(1) {
        let hidden = hidden_folder(draft, above);
        // Renamed first, so that a clone that is just finishing cannot publish half a folder.
        let doomed = hidden.with_added_extension("discarded");
        if layout::is_folder(&hidden) {
            let renamed = fs::rename(&hidden, &doomed).err().filter(|cause| !is_absent(cause));
            renamed.map_or(Ok(()), |cause| Err(cannot("remove", &hidden)(cause)))?;
        }
        if layout::is_folder(&doomed) {
            let removed = fs::remove_dir_all(&doomed).err().filter(|cause| !is_absent(cause));
            removed.map_or(Ok(()), |cause| Err(cannot("remove", &doomed)(cause)))?;
        }
    }
    Ok(())
}

fn hidden_folder(draft: &Draft, above: &Path) -> PathBuf {
    above.join(format!(".berth-clone-{}", draft.id))
}

/// Passes a folder that an earlier clone of `url` has made, and refuses any other.
fn check_is_clone(path: &Path, url: &GitUrl) -> Result<()> {
    let Some(git_dir) = layout::git_dir_of(path) else { return Err(taken(path)) };
    let remotes = Git::refs(&git_dir).ask(["config", "--get-regexp", r"^remote\..*\.url$"])?;
    let remotes = String::from_utf8_lossy(remotes.as_deref().unwrap_or_default()).into_owned();
    let mut urls = remotes.lines().filter_map(|line| GitUrl::parse(line.split_once(' ')?.1).ok());
    if urls.any(|known| known.address() == url.address()) { Ok(()) } else { Err(taken(path)) }
}

fn publish(hidden: &Path, path: &Path) -> Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).map_err(cannot("create", parent))?;
    }
    rename_new(hidden, path)
        .map_err(|cause| if path.exists() { taken(path) } else { cannot("create", path)(cause) })
}

fn taken(path: &Path) -> Error {
    Error::new(Code::AlreadyExists, format!("{path:?} exists, and is no clone of this URL"))
        .hint("name a folder that does not exist yet")
}

/// Reads a line such as "remote: Counting objects:  16% (2/12)".
fn step(line: &str) -> Option<CloneStep> {
    let (phase, rest) = line.strip_prefix("remote: ").unwrap_or(line).split_once(':')?;
    let percent = rest.split_once('%').and_then(|(number, _)| number.trim().parse().ok());
    PHASES.contains(&phase).then(|| CloneStep { phase: phase.to_owned(), percent })
}
