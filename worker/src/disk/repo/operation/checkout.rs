//! A checkout that an operation has to itself, and the questions that every operation asks of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use berth_shared::ids::WorktreeId;
use berth_shared::ipc::operation::Operate;
use berth_shared::methods::{FileChange, Performed};
use berth_shared::worktree::Unfinished;
use berth_shared::{Code, Error, Result, filename};

use super::intent::{Intent, IntentFile};
use super::{naming, recovery};
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::status::Report;
use crate::disk::repo::{layout, unfinished};

/// The worktree of an operation, or the checkout of the branch that it lands in.
pub struct Checkout<'a> {
    pub top: PathBuf,
    pub admin: PathBuf,
    /// The worktree whose operation this is, which names the backups.
    pub owner: &'a WorktreeId,
    /// Runs no hook.
    pub git: Git,
    /// Runs the user's hooks.
    pub user: Git,
    pub intent: IntentFile,
}

impl<'a> Checkout<'a> {
    /// Waits for any other operation there, and takes back what a dead one has left.
    pub fn lock(job: &'a Operate, top: &Path, admin: &Path, done: &mut Performed) -> Result<Self> {
        // The user's git finds its repository by this file, and must not find one further up.
        if layout::git_dir_of(top) != admin.canonicalize().ok() {
            let message = format!("the .git of {top:?} does not lead to its repository");
            return Err(
                Error::new(Code::WorktreeUnavailable, message).hint("run `git worktree repair`")
            );
        }
        let checkout = Self {
            top: top.to_owned(),
            admin: admin.to_owned(),
            owner: &job.id,
            git: Git::checkout(admin, top).online(),
            user: Git::as_user(top),
            intent: IntentFile::lock(admin)?,
        };
        if let Some((intent, since)) = checkout.intent.read() {
            let recovered = recovery::recover(&checkout, &intent, since);
            checkout.unlock(&recovered);
            done.warnings.extend(recovered?);
        }
        checkout.intent.write(&Intent::Locking)?;
        Ok(checkout)
    }

    /// Clears the note, unless git was killed and may have left something.
    pub fn unlock<T>(&self, outcome: &Result<T>) {
        if !outcome.as_ref().is_err_and(|error| error.code == Code::WorkerUnreachable) {
            self.intent.clear();
        }
    }

    /// Runs a step that takes git several writes. If it fails, it is taken back.
    pub fn with_intent(&self, intent: Intent, step: impl FnOnce() -> Result<()>) -> Result<()> {
        self.intent.write(&intent)?;
        let outcome = step();
        match &outcome {
            Err(error) if error.code == Code::WorkerUnreachable => return outcome,
            Err(_) => drop(recovery::roll_back(self, &intent)?),
            Ok(()) => {}
        }
        self.intent.write(&Intent::Locking).and(outcome)
    }

    /// Its changed and untracked files. A rename shows as two.
    pub fn status(&self) -> Result<Report> {
        Report::read(&self.git, &["--no-renames"])
    }

    /// The rebase or merge that is open, and the conflicts.
    pub fn unfinished(&self) -> Result<Option<Unfinished>> {
        Ok(unfinished::find(&self.admin, &self.status()?))
    }

    /// Fails if a rebase or a merge is open, or a file is in conflict.
    pub fn check_finished(&self) -> Result<()> {
        let Some(Unfinished { command, conflicts }) = self.unfinished()? else { return Ok(()) };
        let what = command.map_or("git".to_owned(), |command| format!("the {command}"));
        let why = if conflicts.is_empty() { "half-way" } else { "at conflicts" };
        let error = naming(
            Code::Conflicted,
            &format!("{what} in {:?} has stopped {why}", self.top),
            &conflicts,
        );
        Err(error.hint(match command {
            Some(_) => {
                "fix the files and run `berth worktree sync --continue`, ask the agent with \
                        `berth worktree resolve`, or give up with `berth worktree sync --abort`"
            }
            None => "fix the files, and stage them",
        }))
    }

    /// The full name of its branch. Fails if it has none, or something is unfinished.
    pub fn branch(&self) -> Result<String> {
        self.check_finished()?;
        self.git.head_branch()?.ok_or_else(|| {
            Error::invalid(format!("{:?} is on no branch", self.top))
                .hint("make one with `git switch -c NAME`")
        })
    }

    /// The commit that it is at.
    pub fn head(&self) -> Result<String> {
        let unborn = || Error::new(Code::NothingToDo, format!("{:?} has no commit yet", self.top));
        self.git.commit("HEAD")?.ok_or_else(unborn)
    }

    /// Whether `commit` is `of`, or comes before it.
    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.git.ask(["merge-base", "--is-ancestor", commit, of])?.is_some())
    }

    /// Fails if git has no name and address to commit with.
    pub fn check_identity(&self) -> Result<()> {
        ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].into_iter().try_for_each(|name| {
            self.git.run(["var", name]).map(drop).map_err(|error| match error.code {
                Code::GitFailed => {
                    Error::new(Code::GitFailed, "git has no identity to commit with").hint(
                        "as the server's user, run `git config --global user.name NAME` and \
                     `git config --global user.email ADDRESS`",
                    )
                }
                _ => error,
            })
        })
    }

    /// The paths that differ between two commits.
    pub fn paths_between(&self, from: &str, to: &str) -> Result<BTreeSet<PathBuf>> {
        let listed = self.git.run(["diff-tree", "-r", "-z", "--name-only", from, to])?;
        Ok(git::fields(&listed).map(|path| git::path(path).to_owned()).collect())
    }

    /// The uncommitted and the ignored files that writing `paths` would overwrite.
    pub fn in_the_way(&self, paths: &BTreeSet<PathBuf>) -> Result<Vec<String>> {
        let report = Report::read(&self.git, &["--no-renames", "--ignored=matching"])?;
        let mut found = BTreeSet::new();
        for own in report.files.iter().map(|(path, _)| path).chain(&report.ignored) {
            // An ignored folder is listed as one, and only what exists in it can be overwritten.
            let is_folder = layout::is_folder(&self.top.join(own));
            let inside = paths.range(own.clone()..).take_while(|path| path.starts_with(own));
            if is_folder {
                let kind =
                    |path: &Path| self.top.join(path).symlink_metadata().map(|it| it.is_dir());
                for path in inside {
                    let is_file = |dir: &&Path| kind(dir).is_ok_and(|is_dir| !is_dir);
                    let taken = kind(path).is_ok().then_some(path.as_path());
                    found.extend(taken.or_else(|| path.ancestors().find(is_file)));
                }
            } else if inside.count() > 0 {
                found.insert(own.as_path());
            }
            found.extend(
                own.ancestors().skip(1).any(|dir| paths.contains(dir)).then_some(own.as_path()),
            );
        }
        Ok(found.into_iter().map(filename::encode).collect())
    }

    /// The files of `report` that git tracks.
    pub fn tracked_changes(report: &Report) -> Vec<String> {
        let files = report.files.iter().map(|(_, file)| file);
        files
            .filter(|file| file.unstaged != Some(FileChange::Untracked))
            .map(|it| it.path.clone())
            .collect()
    }
}

/// Runs a git command on exactly these paths, however many they are. With none it does nothing.
pub fn on_paths(git: &Git, args: &[&str], paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let input = git::nul_terminated(paths);
    git.feed(args.iter().chain(&["--pathspec-from-file=-", "--pathspec-file-nul"]), &input)
        .map(drop)
}
