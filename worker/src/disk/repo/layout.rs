//! Git's own files about worktrees, read directly.
//!
//! `git worktree list` fails while another worktree is half made, and before git 2.36 it cannot
//! print a path that holds a newline.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Location, Site};
use berth_shared::{Code, Error, Result};

use super::cannot;
use super::git::{self, Git};

/// One entry of the repository's `worktrees` directory.
pub struct Linked {
    /// Its own git directory.
    pub admin: PathBuf,
    pub path: PathBuf,
}

/// Opens a regular file. Reading anything else could wait for ever.
pub fn open_regular(path: &Path) -> io::Result<fs::File> {
    let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Up to `limit` bytes of a regular file.
pub fn read_start(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file of one line, without its line end.
pub fn read_line(path: &Path) -> Option<Vec<u8>> {
    const LONGEST: usize = 8192;
    let mut bytes = read_start(path, LONGEST).ok()?;
    bytes.pop_if(|last| *last == b'\n');
    bytes.pop_if(|last| *last == b'\r');
    Some(bytes)
}

/// Resolves the links in as much of a path as exists.
pub fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// True for a folder, and false for a link to one.
pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}

/// Like [`is_folder`], for decisions in which "cannot tell" must not pass for "gone".
pub fn folder_exists(path: &Path) -> Result<bool> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match path.symlink_metadata() {
        Ok(meta) => Ok(meta.is_dir()),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(false),
        Err(cause) => Err(cannot("look at", path)(cause)),
    }
}

/// The git directory that the `.git` in `top` is, or points to.
pub fn git_dir_of(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    if dot_git.is_dir() {
        return dot_git.canonicalize().ok();
    }
    named_git_dir(top)?.canonicalize().ok()
}

/// The git directory that the file `.git` in `top` names. It need not exist.
pub fn named_git_dir(top: &Path) -> Option<PathBuf> {
    Some(top.join(git::path(read_line(&top.join(".git"))?.strip_prefix(b"gitdir: ")?)))
}

/// Where the objects and the shared refs of a git directory are.
pub fn common_dir_of(git_dir: &Path) -> PathBuf {
    let shared = read_line(&git_dir.join("commondir"));
    shared.map_or_else(|| git_dir.to_owned(), |line| resolve(&git_dir.join(git::path(&line))))
}

/// Whether `dir` has the `HEAD`, `objects` and `refs` of a repository's git directory.
pub fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir() && dir.join("refs").is_dir()
}

/// The worktree that a registration names.
pub fn folder_of(admin: &Path) -> Option<PathBuf> {
    let dot_git = read_line(&admin.join("gitdir")).filter(|line| !line.is_empty())?;
    let written = admin.join(git::path(&dot_git)).parent()?.to_owned();
    // A link in the folder's place is followed only if it leads to this very worktree.
    if git_dir_of(&written).is_some_and(|git_dir| git_dir == admin) {
        return Some(resolve(&written));
    }
    Some(resolve(written.parent()?).join(written.file_name()?))
}

/// The linked worktrees that are registered, sorted by path. Their folders need not exist.
pub fn linked(repo: &Location) -> Result<Vec<Linked>> {
    let dir = repo.common.join("worktrees");
    let entries = match fs::read_dir(&dir) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(cannot("list", &dir))?,
    };
    let mut all = Vec::new();
    for entry in entries {
        let admin = entry.map_err(cannot("list", &dir))?.path();
        all.extend(folder_of(&admin).map(|path| Linked { admin, path }));
    }
    all.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(all)
}

/// The folder and the git directory of each worktree, the repository's own checkout first.
pub fn checkouts(repo: &Location, linked: Vec<Linked>) -> Vec<(PathBuf, PathBuf)> {
    let own = (!repo.is_bare()).then(|| (repo.main.clone(), repo.common.clone()));
    own.into_iter().chain(linked.into_iter().map(|one| (one.path, one.admin))).collect()
}

/// What a worktree's HEAD is on.
pub enum Head {
    /// Its full name.
    Branch(String),
    Commit(String),
    Unreadable,
}

/// Reads the HEAD in a worktree's git directory. It runs git only where refs are kept in a reftable.
pub fn head(admin: &Path) -> Head {
    let line = git::line(&read_line(&admin.join("HEAD")).unwrap_or_default());
    match line.strip_prefix("ref: ") {
        // The placeholder of a repository that keeps its refs in a reftable.
        Some("refs/heads/.invalid") => {
            let git = Git::refs(admin);
            let detached =
                || git.commit("HEAD").ok().flatten().map_or(Head::Unreadable, Head::Commit);
            git.head_branch().ok().flatten().map_or_else(detached, Head::Branch)
        }
        Some(branch) => Head::Branch(branch.to_owned()),
        None if git::is_object_id(&line) => Head::Commit(line),
        None => Head::Unreadable,
    }
}

/// The git directory that the repository keeps for this worktree; `None` if it keeps none.
pub fn admin(site: &Site) -> Result<Option<PathBuf>> {
    if site.path == site.repo.main && !site.repo.is_bare() {
        return Ok(Some(site.repo.common.clone()));
    }
    let ours = |dir: &PathBuf| {
        dir.parent() == Some(&site.repo.common.join("worktrees"))
            && folder_of(dir).as_ref() == Some(&site.path)
    };
    if let Some(admin) = git_dir_of(&site.path).filter(ours) {
        return Ok(Some(admin));
    }
    Ok(linked(&site.repo)?.into_iter().find(|one| one.path == site.path).map(|one| one.admin))
}

/// Git for reading the files of a worktree. It never falls back on a repository further up.
pub fn open(site: &Site) -> Result<Git> {
    Git::files(&existing_admin(site)?, &site.path)
}

/// As [`admin`], with an error for a worktree that is gone, or that git has forgotten.
pub fn existing_admin(site: &Site) -> Result<PathBuf> {
    let unavailable = |why| Error::new(Code::WorktreeUnavailable, format!("{:?} {why}", site.path));
    if !folder_exists(&site.path)? {
        return Err(unavailable("is gone"));
    }
    admin(site)?.ok_or_else(|| unavailable("is no longer a worktree to git"))
}
