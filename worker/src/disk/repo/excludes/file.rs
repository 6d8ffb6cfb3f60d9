//! The ignore rules of one checkout, which no other checkout of the repository sees.
//!
//! `info/exclude` is shared by all worktrees, so a rule there would hide files of the same name in
//! each of them. Instead the repository's settings get an `includeIf` for this one git directory,
//! which points `core.excludesFile` at a file in it. That setting takes a single file, so the file
//! also carries a copy of the user's own rules, which every [`Excludes::update`] renews.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use berth_shared::{Code, Result};

use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{cannot, config, layout, replace_file};

/// In the checkout's git directory, so that it goes with the worktree. It holds the files below.
const FOLDER: &str = "berth-excludes";
/// The hidden paths, each ended by a NUL. That of a worktree ends with a slash.
const PATHS: &str = "paths";
/// What git reads as `core.excludesFile`.
const RULES: &str = "rules";
/// What the repository's settings include.
const SETTINGS: &str = "config";
/// A link to the user's own rules, by which a watcher sees them change without asking git.
const USER_RULES: &str = "user-rules";
/// Git itself reads no longer file of rules.
const LONGEST_FILE: usize = 100 << 20;

/// The paths that Berth hides from git in one checkout.
pub struct Excludes {
    /// The top of the checkout.
    pub top: PathBuf,
    /// Its own git directory.
    pub git_dir: PathBuf,
}

impl Excludes {
    /// Those of the checkout at `top`, whose own git directory is `git_dir`.
    pub fn new(top: &Path, git_dir: &Path) -> Self {
        Self { top: top.to_owned(), git_dir: git_dir.to_owned() }
    }

    /// Those of the innermost checkout above `path`, of any repository that this user owns.
    pub fn around(path: &Path) -> Option<Self> {
        let mut above = path.ancestors().skip(1);
        let outer = above.find_map(|top| Some(Self::new(top, &layout::git_dir_of(top)?)))?;
        let owner = outer.git_dir.metadata().ok()?.uid();
        (owner == rustix::process::geteuid().as_raw()).then_some(outer)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.git_dir.join(FOLDER).join(name)
    }

    /// What is hidden now, from the top of the checkout.
    pub fn paths(&self) -> Result<BTreeSet<PathBuf>> {
        let file = self.file(PATHS);
        let listed = match layout::read_start(&file, LONGEST_FILE) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            listed => listed.map_err(cannot("read", &file))?,
        };
        Ok(git::fields(&listed).map(|path| git::path(path).to_owned()).collect())
    }

    /// Changes what is hidden, drops the worktrees that are gone, and renews the copy of the user's
    /// rules. True if git now ignores other files than before.
    pub fn update(&self, change: impl FnOnce(&mut BTreeSet<PathBuf>)) -> Result<bool> {
        // A scan and a create may be at the same checkout. Some network disks have no such lock.
        let _lock = File::open(&self.git_dir).inspect(|dir| drop(dir.lock()));
        let mut paths = self.paths()?;
        let had_paths = !paths.is_empty();
        change(&mut paths);
        paths.retain(|path| !is_worktree(path) || self.top.join(path).join(".git").exists());
        let folder = self.git_dir.join(FOLDER);
        if paths.is_empty() {
            if had_paths {
                // First, so that git goes back to the user's rules before their copy is gone.
                let _ = fs::remove_file(self.file(SETTINGS));
                fs::remove_dir_all(&folder).map_err(cannot("remove", &folder))?;
                drop_dead_includes(&layout::common_dir_of(&self.git_dir))?;
            }
            return Ok(had_paths);
        }
        match fs::create_dir(&folder) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            made => made.map_err(cannot("create", &folder))?,
        }
        let listed = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
        replace_file(&self.file(PATHS), &listed.collect::<Vec<_>>().concat())?;

        let git = Git::refs(&self.git_dir);
        let named = git.ask(["config", "-z", "--path", "--get-all", "core.excludesFile"])?;
        let named = named.unwrap_or_default();
        let rules = self.file(RULES);
        let users = git::fields(&named).map(git::path).filter(|file| *file != rules).last();
        let users = users.map_or_else(|| user_folder().join("ignore"), |file| self.top.join(file));
        let changed = replace_file(&rules, &rules_text(&paths, &users))?;
        let link = self.file(USER_RULES);
        if link.read_link().ok().as_ref() != Some(&users) {
            let _ = fs::remove_file(&link);
            std::os::unix::fs::symlink(&users, &link).map_err(cannot("link", &link))?;
        }
        let is_included = git::fields(&named).any(|file| git::path(file) == rules);
        if !is_included {
            self.include(&git)?;
        }
        Ok(changed || !is_included)
    }

    /// Has git read the rules in this checkout, and in no other.
    fn include(&self, git: &Git) -> Result<()> {
        let rules = self.file(RULES).display().to_string();
        let quoted = rules.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let settings = self.file(SETTINGS);
        replace_file(&settings, format!("[core]\n\texcludesFile = \"{quoted}\"\n").as_bytes())?;
        let condition = git::line(&literal(&self.git_dir));
        let name = format!("includeIf.gitdir:{condition}.path");
        config::edit(git, &[&name, &settings.display().to_string()])
    }

    /// Those of `paths` that git does not ignore. Every other source of rules outranks ours.
    pub fn exposed(&self, paths: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // This command refuses literal pathspecs, so "./" keeps a name from being read as magic.
        let git = Git::checkout(&self.git_dir, &self.top).variable("GIT_LITERAL_PATHSPECS", "0");
        let spell = |path: &Path| [b"./", path.as_os_str().as_bytes()].concat();
        let input: Vec<_> = paths.iter().flat_map(|path| [spell(path), vec![0]]).collect();
        let ignored =
            match git.feed(["check-ignore", "--no-index", "-z", "--stdin"], &input.concat()) {
                // That is also how it says that it ignores none.
                Err(error) if error.code == Code::GitFailed => Vec::new(),
                ignored => ignored?,
            };
        let ignored: BTreeSet<_> = git::fields(&ignored).collect();
        Ok(paths.iter().filter(|path| !ignored.contains(&*spell(path))).cloned().collect())
    }

    /// The files whose change outdates the copy of the user's rules.
    pub fn sources(&self) -> Vec<PathBuf> {
        if !self.git_dir.join(FOLDER).exists() {
            return Vec::new();
        }
        let global = variable("GIT_CONFIG_GLOBAL").unwrap_or_else(|| home().join(".gitconfig"));
        vec![self.file(USER_RULES), global, user_folder().join("config")]
    }
}

/// Takes the `includeIf` sections of checkouts that are gone out of a repository's settings.
pub fn drop_dead_includes(common: &Path) -> Result<()> {
    let settings = layout::read_start(&common.join("config"), LONGEST_FILE).unwrap_or_default();
    if !String::from_utf8_lossy(&settings).contains(FOLDER) {
        return Ok(());
    }
    let git = Git::refs(common);
    let listed = git.ask(["config", "--local", "-z", "--get-regexp", r"^includeif\..*\.path$"])?;
    for entry in git::fields(&listed.unwrap_or_default()).map(git::line) {
        let Some((name, file)) = entry.split_once(".path\n") else { continue };
        let file = Path::new(file);
        if file.ends_with(Path::new(FOLDER).join(SETTINGS)) && !file.exists() {
            // Git lists a section in lower case, but removes it only by the spelling in the file.
            let section = name.replacen("includeif", "includeIf", 1);
            config::edit(&git, &["--remove-section", &section])?;
        }
    }
    Ok(())
}

fn is_worktree(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

/// Our rules, and then the user's, which so have the last word about a real folder.
fn rules_text(paths: &BTreeSet<PathBuf>, users: &Path) -> Vec<u8> {
    let mut text = b"# Written by Berth, for what it has put into this checkout.\n".to_vec();
    for path in paths {
        let pattern = literal(path);
        text.extend([b"/", &pattern[..], b"\n"].concat());
        if !is_worktree(path) {
            // A real folder that takes the place of a link or a copy is the user's.
            text.extend([b"!/", &pattern[..], b"/\n"].concat());
        }
    }
    text.extend(format!("\n# A copy of {users:?}. Make your changes there.\n").bytes());
    let own = layout::read_start(users, LONGEST_FILE).unwrap_or_default();
    text.extend(own.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&own));
    text
}

/// A path as one of git's patterns. A line end cannot be written in one, so `?` stands for it.
fn literal(path: &Path) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b'\\' | b'*' | b'?' | b'[' | b' ' => vec![b'\\', byte],
        b'\n' | b'\r' => vec![b'?'],
        _ => vec![byte],
    };
    path.as_os_str().as_bytes().iter().flat_map(escape).collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    berth_shared::paths::variable(name).map(PathBuf::from)
}

fn home() -> PathBuf {
    variable("HOME").unwrap_or_else(|| "/".into())
}

/// Where git looks for the user's `ignore` and `config`.
fn user_folder() -> PathBuf {
    variable("XDG_CONFIG_HOME").unwrap_or_else(|| home().join(".config")).join("git")
}
