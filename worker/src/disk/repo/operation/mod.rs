//! The user's own git operations, with their identity, signing, credentials and hooks.
//!
//! Each notes the step that it is about to take (`intent`), so that the next one can take back a
//! step that was killed half-way (`recovery`). What it rewrites or deletes, it saves first (`backup`).

mod backup;
mod checkout;
mod commit;
mod delete;
mod discard;
pub mod forge;
mod intent;
mod land;
mod push;
mod recovery;
mod rewrites;
mod submodules;
mod sync;

use std::ffi::OsStr;
use std::path::Path;

use berth_shared::ipc::operation::{Action, Finished, Operate, Update};
use berth_shared::methods::Performed;
use berth_shared::text::{count, shell_quote};
use berth_shared::{Code, Error, Result, git_env, limits};

pub use self::backup::BACKUP_REFS;
use self::checkout::Checkout;
pub use self::intent::is_interrupted;
use super::base::{self, Base};
use super::git::{self, Git};
use super::layout;

/// One job under way.
struct Operation<'a> {
    job: &'a Operate,
    tree: Checkout<'a>,
    report: &'a dyn Fn(Update),
    done: Performed,
}

/// Does what `job` asks, and tells `report` of each step and each line of output.
pub fn perform(job: &Operate, report: &dyn Fn(Update)) -> Result<Finished> {
    let admin = layout::existing_admin(&job.site)?;
    let mut done = Performed::default();
    let tree = Checkout::lock(job, &job.site.path, &admin, &mut done)?;
    let mut operation = Operation { job, tree, report, done };
    let mut finished = Finished::default();
    let it = &mut operation;
    let outcome = match &job.action {
        Action::Recover => Ok(()),
        Action::Stage { paths, unstage } => commit::stage(it, paths, *unstage),
        Action::Discard { paths, unstaged } => discard::discard(it, paths, *unstaged),
        Action::DeletePath { path } => delete::delete(it, path),
        Action::Fetch => sync::fetch_all(it),
        Action::Commit { message, all, staged, key } => {
            commit::commit(it, message, *all, *staged, key.as_deref())
        }
        Action::Sync { merge, onto } => sync::sync(it, *merge, onto.as_deref()),
        Action::Continue => sync::proceed(it),
        Action::Abort => sync::abort(it),
        Action::Push { force } => push::push(it, *force),
        Action::OpenPullRequest { title, body, draft } => {
            let opened = forge::open(it, title.as_deref(), body.as_deref(), *draft);
            opened.map(|request| finished.pull_request = Some(request))
        }
        Action::PrepareLanding { into, message } => {
            let prepared = land::prepare(it, into.as_deref(), message.as_deref());
            prepared.map(|landing| finished.landing = landing)
        }
        Action::FinishLanding { landing, squash, message } => {
            land::finish(it, landing, *squash, message.as_deref())
        }
    };
    operation.tree.unlock(&outcome);
    outcome.map(|()| Finished { done: operation.done, ..finished })
}

impl Operation<'_> {
    /// Tells the user what happens next.
    fn step(&self, text: impl Into<String>) {
        (self.report)(Update::Step(text.into()));
    }

    /// Runs a git that may take long or start hooks, and shows the user its output.
    fn show(&self, git: &Git, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
        git.with_progress(args, |line| {
            let text = git_env::redact(line.trim_end_matches("\u{1b}[K").trim_end());
            let is_meter = text.contains("% (") || text.starts_with("Rebasing (");
            // Git's own advice is for someone at its command line.
            let is_advice = text.trim().is_empty() || text.starts_with("hint:");
            if is_meter {
                self.step(text);
            } else if !is_advice {
                (self.report)(Update::Line(text));
            }
            is_meter || is_advice
        })
    }

    /// Adds a sentence to the summary.
    fn say(&mut self, sentence: impl AsRef<str>) {
        let gap = if self.done.summary.is_empty() { "" } else { " " };
        self.done.summary += &format!("{gap}{}", sentence.as_ref());
    }

    /// Notes that something was changed, and the arguments with which git in `folder` takes it back.
    fn changed(&mut self, folder: &Path, undo: &str) {
        self.done.changed = true;
        self.done.undo = Some(format!("git -C {} {undo}", shell_word(&folder.to_string_lossy())));
    }

    /// The worktree's base, if it has one.
    fn base(&self, branch: &str) -> Result<Option<Base>> {
        base::choose(&self.tree.git, &self.job.site.repo, &self.job.bases, Some(git::short(branch)))
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    if text.chars().all(is_plain) { text.to_owned() } else { shell_quote(text) }
}

/// Some names as a list in a sentence.
fn first_few(files: &[String]) -> String {
    const NAMED: usize = 10;
    let names = files[..files.len().min(NAMED)].join(", ");
    if files.len() > NAMED { format!("{names} and {} more", files.len() - NAMED) } else { names }
}

/// An error that ends with the first few of `files`, and has more of them in its details.
fn naming(code: Code, message: &str, files: &[String]) -> Error {
    let names = first_few(files);
    let gap = if files.is_empty() { "" } else { ": " };
    let listed = &files[..files.len().min(limits::NAMED_FILES)];
    Error::new(code, format!("{message}{gap}{names}")).with("files", listed)
}

/// The start of a commit's id, as people read it.
fn abbreviated(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}
