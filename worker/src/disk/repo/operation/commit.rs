//! Stages and commits.

use std::ffi::OsString;

use berth_shared::methods::FileChange;
use berth_shared::worktree::GitCommand;
use berth_shared::{Code, Error, Result, text};
use sha2::{Digest, Sha256};

use super::checkout::on_paths;
use super::discard::changed_within;
use super::{Operation, abbreviated, count, submodules, sync};
use crate::disk::repo::git;
use crate::disk::repo::{layout, replace_file, unfinished};

/// In the worktree's git directory: the key of the last commit, and what HEAD was before it.
const KEY_FILE: &str = "berth-commit";

/// Stages or unstages every change in these files and folders.
pub fn stage(operation: &mut Operation, wanted: &[String], unstage: bool) -> Result<()> {
    let tree = &operation.tree;
    let report = tree.status()?;
    let mut paths = changed_within(&report, wanted)?;
    let applies = report
        .files
        .iter()
        .filter(|(_, file)| if unstage { file.staged } else { file.unstaged }.is_some());
    let applies: std::collections::HashSet<_> = applies.map(|(path, _)| path).collect();
    paths.retain(|path| applies.contains(path));
    let wanted =
        report.files.iter().filter(|(path, _)| !unstage && paths.binary_search(path).is_ok());
    sync::check_markers(tree, wanted)?;
    // Forced, since a tracked file may be in an ignored folder. No ignored file is among these.
    on_paths(
        &tree.git,
        if unstage { &["reset", "--quiet"] } else { &["add", "--all", "--force"] },
        &paths,
    )?;
    operation.done.changed = !paths.is_empty();
    operation.say(format!(
        "{} {}.",
        if unstage { "Unstaged" } else { "Staged" },
        count(paths.len(), "file")
    ));
    Ok(())
}

/// Commits what is staged, or everything if `all` is set, or nothing is staged and `staged` is not set.
pub fn commit(
    operation: &mut Operation,
    message: &str,
    all: bool,
    staged: bool,
    key: Option<&str>,
) -> Result<()> {
    let tree = &operation.tree;
    let report = tree.status()?;
    let open = unfinished::find(&tree.admin, &report);
    // A commit is how a merge is concluded.
    let concludes_merge = open
        .as_ref()
        .is_some_and(|it| it.command == Some(GitCommand::Merge) && it.conflicts.is_empty());
    if open.is_some() && !concludes_merge {
        tree.check_finished()?;
    }
    let before = tree.git.commit("HEAD")?;
    let note =
        |head: &Option<String>| format!("{:x} {head:?}", Sha256::digest(key.unwrap_or_default()));
    let key_file = tree.admin.join(KEY_FILE);
    let last = layout::read_line(&key_file).map(|line| git::line(&line)).unwrap_or_default();
    let has_same_key = key.is_some() && last.split(' ').next() == note(&before).split(' ').next();
    let is_repeat =
        has_same_key && last != note(&before) && last == note(&tree.git.commit("HEAD^")?);
    if is_repeat || (report.files.is_empty() && !concludes_merge) {
        let last_message = || tree.git.line(["log", "-1", "--no-show-signature", "--format=%B"]);
        return match &before {
            Some(head) if is_repeat || last_message()?.trim() == message.trim() => {
                operation.say(format!("That is committed already, as {}.", abbreviated(head)));
                Ok(())
            }
            _ => Err(Error::new(
                Code::NothingToDo,
                format!("there is nothing to commit in {:?}", tree.top),
            )),
        };
    }
    let takes_all =
        all || !concludes_merge && report.files.iter().all(|(_, file)| file.staged.is_none());
    if staged && takes_all && !all {
        return Err(Error::new(Code::NothingToDo, "nothing is staged"));
    }
    tree.check_identity()?;
    replace_file(&key_file, note(&before).as_bytes())?;

    operation.step("committing");
    let index = tree.git.line(["write-tree"])?;
    if takes_all {
        let outdated = submodules::outdated(tree)?;
        let skipped = outdated.iter().map(|path| git::pathspec(",exclude", path));
        let git = tree.git.clone().variable("GIT_LITERAL_PATHSPECS", "0");
        operation.show(
            &git,
            ["add", "--all", "--", "."].map(OsString::from).into_iter().chain(skipped),
        )?;
    }
    if let Err(error) = operation.show(&tree.user, ["commit", "--quiet", "--message", message]) {
        if takes_all && error.code != Code::WorkerUnreachable {
            tree.git.run(["read-tree", "--reset", &index])?;
            let announced =
                report.files.iter().filter(|(_, it)| it.unstaged == Some(FileChange::Added));
            let announced: Vec<_> = announced.map(|(path, _)| path.clone()).collect();
            on_paths(&tree.git, &["add", "--intent-to-add", "--force"], &announced)?;
        }
        return Err(match error.hint {
            None => error
                .hint("nothing was committed; if one of git's hooks refused, fix what it names"),
            Some(_) => error,
        });
    }
    let (head, left) = (tree.head()?, tree.status()?.files.len());
    let undo = before.map_or("update-ref -d HEAD".to_owned(), |id| format!("reset --soft {id}"));
    operation.changed(&operation.job.site.path, &undo);
    let subject = text::one_line(message.trim().lines().next().unwrap_or_default(), 72);
    operation.say(format!("Committed {} ({subject}).", abbreviated(&head)));
    if left > 0 {
        operation.say(format!("Still uncommitted: {}.", count(left, "file")));
    }
    Ok(())
}
