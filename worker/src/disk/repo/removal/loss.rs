//! Finds all that exists only in a worktree.
//!
//! `git status` hides too much to be a safety check: files marked assume-unchanged or
//! skip-worktree, the insides of submodules and nested repositories, and whatever lies in the
//! folder of a submodule that was never set up. So the folder itself is walked, and every file
//! counts unless git, or an equal copy, vouches for it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Copies, Inspect, Location, Site};
use berth_shared::methods::FileChange;
use berth_shared::worktree::LossKind;
use berth_shared::{Code, Error, Result, filename};

use super::caches::Caches;
use super::commits::{self, Keeper};
use super::filtered;
use super::findings::{Findings, Nested, is_within};
use super::ignored::{self, Sorter};
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::status::Report;
use crate::disk::repo::walk::{Entry, Walker};
use crate::disk::repo::{layout, seed};

/// Where the history of a submodule that has no folder is shown, and restored.
const SHELVED: &str = ".git-modules";

/// Searches a worktree whose deletion has not begun.
pub fn search(job: &Inspect, walker: &Walker) -> Result<Findings> {
    let site = &job.site;
    let admin = layout::admin(site)?;
    let mut search = Search {
        site,
        walker,
        copies: &job.copies,
        sorter: Sorter::new(job, walker),
        admin: admin.clone(),
        clones: Vec::new(),
        found: Findings::default(),
    };
    let top = Path::new("");
    let present = layout::folder_exists(&site.path)?;
    let replaced = layout::git_dir_of(&site.path).is_some_and(|dir| Some(&dir) != admin.as_ref());
    let read = match admin.as_ref().filter(|_| !replaced) {
        Some(admin) => search.own(admin, present).and_then(|()| sole_keys(site, admin)),
        None => Err(Error::new(Code::GitFailed, "git no longer knows this folder as a worktree")),
    };
    match read {
        Ok(()) => search.found.admin.clone_from(&admin),
        Err(error) if present || admin.is_some() => search.found.failed(top, error),
        Err(_) => {}
    }
    if let Some(admin) = &admin {
        search.shelved_modules(admin, Path::new(SHELVED));
    }
    let clones = search.found.nested.iter().filter(|nested| nested.git_dir.ends_with(".git"));
    for git_dir in clones.map(|nested| nested.git_dir.clone()).collect::<Vec<_>>() {
        if let Ok(inside) = git_dir.strip_prefix(&site.path) {
            search.shelved_modules(&git_dir, &inside.join("modules"));
        }
    }
    search.edited_copies();
    search.clean_clones();
    Ok(search.found)
}

struct Search<'a> {
    site: &'a Site,
    walker: &'a Walker,
    copies: &'a Copies,
    sorter: Sorter<'a>,
    admin: Option<PathBuf>,
    /// The nested repositories that are neither submodules nor ignored.
    clones: Vec<PathBuf>,
    found: Findings,
}

impl Search<'_> {
    fn own(&mut self, admin: &Path, present: bool) -> Result<()> {
        self.found.commits = commits::unkept(admin, Keeper::Repository(&self.site.repo.common))?;
        if present {
            return self.checkout(Path::new(""), admin);
        }
        // The folder is gone, but what was staged is still in the index.
        let git = Git::refs(admin);
        if admin.join("index").exists() && git.commit("HEAD")?.is_some() {
            let staged = git.run(["diff-index", "--cached", "--name-only", "-z", "HEAD", "--"])?;
            for path in git::fields(&staged) {
                self.changed(git::path(path).to_owned(), "staged");
            }
        }
        Ok(())
    }

    fn changed(&mut self, path: PathBuf, how: &str) {
        self.found.files.insert(path, (LossKind::Changed, Some(how.to_owned())));
    }

    /// Examines the files of the checkout at `root`.
    fn checkout(&mut self, root: &Path, git_dir: &Path) -> Result<()> {
        let top = self.site.path.join(root);
        let git = Git::files(git_dir, &top)?;
        let report = Report::read(&git, &["--ignored=matching", "--no-renames"])?;
        let ignored: HashSet<_> = report.ignored.iter().map(|path| root.join(path)).collect();
        for (path, file) in &report.files {
            let how = match file.unstaged {
                Some(FileChange::Untracked) => continue,
                Some(FileChange::Deleted) => "deleted",
                Some(FileChange::Conflicted) => "in conflict",
                Some(_) => "modified",
                None => "staged",
            };
            self.changed(root.join(path), how);
        }
        let (mut tracked, mut tracked_dirs) = (HashSet::new(), HashSet::new());
        for entry in git::fields(&git.run(["ls-files", "-z", "--stage", "-v"])?) {
            // "H 100644 ID 0\tPATH"
            let mut halves = entry.splitn(2, |byte| *byte == b'\t');
            let columns = git::line(halves.next().unwrap_or_default());
            let path = git::path(halves.next().unwrap_or_default());
            let [tag, mode, id, ..] = columns.split(' ').collect::<Vec<_>>()[..] else { continue };
            if !matches!(tag, "H" | "M") && mode != "160000" && differs(&git, &top, path, id)? {
                self.changed(root.join(path), "modified, and hidden from git status");
            }
            let path = root.join(path);
            for dir in path.ancestors().skip(1) {
                if !tracked_dirs.insert(dir.to_owned()) {
                    break;
                }
            }
            tracked.insert(path);
        }
        for path in filtered::find(&git, &top)?.iter().map(|path| root.join(path)) {
            if !self.found.files.contains_key(&path) {
                self.found.keep(&path, ignored::size(self.walker, &path));
            }
        }
        // Git made this file under the same umask as all others.
        let usual_access = access(&top.join(".git"));
        let walker = self.walker;
        let unreadable = walker.visit(root, |entry| {
            let path = &entry.path;
            if *path == root.join(".git") {
                return false;
            }
            // A rule such as `target/*` ignores what is in a cache, and not the cache itself.
            let is_in_cache = |caches: &Caches| {
                let above = path.ancestors().skip(1);
                let mut untracked =
                    above.take_while(|dir| *dir != root && !tracked_dirs.contains(*dir));
                untracked.any(|dir| caches.is_cache(dir, |marker| ignored.contains(marker)))
            };
            let caches = &self.sorter.caches;
            if !entry.kind.is_dir() {
                if !entry.has_content() || tracked.contains(path) {
                    let is_private =
                        entry.kind.is_file() && access(&walker.top.join(path)) < usual_access;
                    self.found.replaceable.extend(is_private.then(|| path.clone()));
                    return false;
                }
                if ignored.contains(path) && (caches.holds_file(path) || is_in_cache(caches)) {
                    self.found.disposable.insert(path.clone());
                } else {
                    self.stray(entry, ignored.contains(path));
                }
                return false;
            }
            let is_ignored = !tracked_dirs.contains(path)
                && (ignored.contains(path) || self.ignores_itself(path, &ignored));
            if is_ignored && is_in_cache(caches) {
                self.found.disposable.insert(path.clone());
            } else if is_ignored {
                self.sorter.sort(path, &mut self.found);
            }
            if self.nested(path) {
                // Its own git has said what may go, whatever its name or its tag.
                self.found.disposable.remove(path);
                self.clones.extend((!is_ignored && !tracked.contains(path)).then(|| path.clone()));
                return false;
            }
            if is_ignored {
                self.repositories_in(path);
            } else if !tracked_dirs.contains(path) && mode(&walker.top.join(path)) & 0o700 == 0o700
            {
                self.found.replaceable.insert(path.clone());
            }
            !is_ignored
        });
        for (dir, cause) in unreadable {
            self.found.unverified(&dir, format!("cannot be read: {cause}"));
        }
        Ok(())
    }

    /// A file that git does not track.
    fn stray(&mut self, entry: &Entry, ignored: bool) {
        let full = self.site.path.join(&entry.path);
        let original = self.site.repo.main.join(&entry.path);
        let kept = if entry.kind.is_symlink() {
            // A link to something shared holds no work, and what it leads to is never touched.
            let outside = |to: &Path| !to.starts_with(&self.site.path);
            let shared = |to: PathBuf| outside(&to) && (to.is_dir() || to == original);
            ignored || full.canonicalize().is_ok_and(shared)
        } else {
            let is_seeded = self.sorter.is_seeded(entry);
            let has_twin = (ignored || is_seeded) && self.sorter.has_twin(&entry.path);
            if is_seeded && !has_twin {
                // Nobody has worked on this copy, but its original has changed or gone.
                return self.found.keep(&entry.path, ignored::size(self.walker, &entry.path));
            }
            has_twin
        };
        if kept {
            self.found.replaceable.insert(entry.path.clone());
        } else {
            let kind = if ignored { LossKind::Ignored } else { LossKind::Untracked };
            self.found.files.entry(entry.path.clone()).or_insert((kind, None));
        }
    }

    /// Files that were copied in count once edited, even in a cache or a wholly ignored folder.
    fn edited_copies(&mut self) {
        for path in self.copies.keys().map(|path| filename::decode(path)) {
            let hidden = is_within(&path, &self.found.disposable)
                || is_within(&path, &self.found.ignored_folders);
            if let Ok(meta) = self.site.path.join(&path).symlink_metadata()
                && hidden
                && meta.is_file()
            {
                self.stray(&Entry { path, kind: meta.file_type() }, true);
            }
        }
    }

    /// A clone without work refuses no removal. It is kept all the same: its settings, hooks and
    /// reflog are nowhere else, and its remote may be gone.
    fn clean_clones(&mut self) {
        for dir in std::mem::take(&mut self.clones) {
            let mut inside = self.found.nested.iter().filter(|it| it.path.starts_with(&dir));
            let is_clean = inside.all(|nested| nested.doomed && nested.commits.is_none())
                && !self.found.files.keys().any(|path| path.starts_with(&dir));
            if is_clean && layout::is_folder(&self.site.path.join(&dir).join(".git")) {
                self.found.keep(&dir, ignored::size(self.walker, &dir));
            }
        }
    }

    /// Tools such as venv and pytest put a `.gitignore` of `*` into their folder.
    fn ignores_itself(&self, dir: &Path, ignored: &HashSet<PathBuf>) -> bool {
        const LONGEST: usize = 1024;
        let rules = dir.join(".gitignore");
        ignored.contains(&rules)
            && layout::read_start(&self.site.path.join(rules), LONGEST).is_ok_and(|text| {
                let text = String::from_utf8_lossy(&text);
                let lines = text.lines().map(str::trim);
                lines.filter(|line| !line.is_empty() && !line.starts_with('#')).eq(["*"])
            })
    }

    /// Examines the repositories at and below an ignored folder. The files of a wholly ignored
    /// folder refuse no removal, but the work in a repository does.
    fn repositories_in(&mut self, dir: &Path) {
        let walker = self.walker;
        if !self.bare(dir) {
            walker.visit(dir, |entry| {
                entry.kind.is_dir() && !self.nested(&entry.path) && !self.bare(&entry.path)
            });
        }
    }

    /// Examines `dir` if it is a checkout of its own.
    fn nested(&mut self, dir: &Path) -> bool {
        let Some(git_dir) = layout::git_dir_of(&self.site.path.join(dir)) else { return false };
        if !git_dir.join("HEAD").exists() {
            return false;
        }
        if let Err(error) = self.history(dir, &git_dir).and_then(|()| self.checkout(dir, &git_dir))
        {
            self.found.failed(dir, error);
        }
        true
    }

    fn bare(&mut self, dir: &Path) -> bool {
        let git_dir = self.site.path.join(dir);
        let is_bare = layout::is_git_dir(&git_dir);
        if is_bare && let Err(error) = self.history(dir, &git_dir) {
            self.found.failed(dir, error);
        }
        is_bare
    }

    fn history(&mut self, path: &Path, git_dir: &Path) -> Result<()> {
        let common = layout::common_dir_of(git_dir);
        let doomed = self.admin.iter().chain([&self.site.path]).any(|dir| common.starts_with(dir));
        let read = match (doomed, common == git_dir) {
            (true, _) => commits::unkept(git_dir, Keeper::Remotes),
            (false, false) => commits::unkept(git_dir, Keeper::Repository(&common)),
            (false, true) => Ok(None),
        };
        let (path, git_dir) = (path.to_owned(), git_dir.to_owned());
        let commits = read.clone().unwrap_or_default();
        self.found.nested.push(Nested { path: path.clone(), git_dir, doomed, commits });
        read?;
        if doomed { self.dependants(&path, common) } else { Ok(()) }
    }

    /// A checkout elsewhere keeps its HEAD, index and history in the repository at `path`.
    fn dependants(&mut self, path: &Path, common: PathBuf) -> Result<()> {
        let linked = layout::linked(&Location::new(self.site.path.join(path), common))?;
        let mut folders = linked.iter().map(|one| &one.path);
        if let Some(outside) = folders.find(|dir| !dir.starts_with(&self.site.path) && dir.exists())
        {
            self.found.unverified(path, format!("holds the history of the checkout {outside:?}"));
        }
        Ok(())
    }

    /// Git keeps a submodule's history in the git directory `outer`, even with its folder gone.
    /// Those are listed below the path `shown`.
    fn shelved_modules(&mut self, outer: &Path, shown: &Path) {
        let modules = Walker::new(&outer.join("modules"));
        let unreadable = modules.visit(Path::new(""), |entry| {
            let git_dir = modules.top.join(&entry.path);
            let in_repository = git_dir.parent().is_some_and(layout::is_git_dir);
            if !entry.kind.is_dir() || (in_repository && !entry.path.ends_with("modules")) {
                return false;
            }
            let seen = self.found.nested.iter().any(|nested| nested.git_dir == git_dir);
            let path = shown.join(&entry.path);
            if !seen
                && layout::is_git_dir(&git_dir)
                && let Err(error) = self.history(&path, &git_dir)
            {
                self.found.failed(&path, error);
            }
            true
        });
        for (dir, cause) in unreadable {
            self.found.unverified(&shown.join(dir), format!("cannot be read: {cause}"));
        }
    }
}

fn mode(path: &Path) -> u32 {
    path.symlink_metadata().map_or(0, |meta| meta.mode())
}

/// The bits of a file's mode that let others read it.
fn access(path: &Path) -> u32 {
    mode(path) & 0o044
}

/// Fails if the worktree's git directory has a key of git-crypt that the repository lacks, as after
/// `git-crypt init` in it. A rescue then saves that directory whole.
fn sole_keys(site: &Site, admin: &Path) -> Result<()> {
    const KEYS: &str = "git-crypt/keys";
    for key in admin.join(KEYS).read_dir().into_iter().flatten().flatten() {
        let shared = site.repo.common.join(KEYS).join(key.file_name());
        if seed::digest(&key.path()).ok() != seed::digest(&shared).ok() {
            let message = format!("the only copy of the git-crypt key {:?}", key.path());
            return Err(Error::new(Code::WouldLoseWork, message));
        }
    }
    Ok(())
}

/// Compares a file that git has been told not to look at. One that is absent holds no work.
fn differs(git: &Git, top: &Path, path: &Path, id: &str) -> Result<bool> {
    let full = top.join(path);
    let hashed = match full.symlink_metadata() {
        Ok(meta) if meta.is_file() => {
            git.run([OsStr::new("hash-object"), OsStr::new("--"), path.as_os_str()])?
        }
        Ok(meta) if meta.is_symlink() => {
            let target = full.read_link().unwrap_or_default();
            git.feed(["hash-object", "--stdin"], target.as_os_str().as_bytes())?
        }
        _ => return Ok(false),
    };
    Ok(git::line(&hashed) != id)
}
