//! Worktrees and their changes, in words and tables.

use berth_shared::Error;
use berth_shared::methods::{Changes, Conflicts, FileChange, Worktrees};
use berth_shared::review::PullRequest;
use berth_shared::time::Timestamp;
use berth_shared::worktree::{
    Distance, HookRun, HookState, Progress, Step, Unfinished, Worktree, WorktreeState,
};

use crate::commands::terminal::note_loading;
use crate::context::Context;
use crate::output::{bytes, count, escape, fields, name, note, roughly, table, table_dropping};

/// A table of worktrees. With none, it prints a note on how to add a repository.
pub fn list(Worktrees { worktrees, loading, .. }: &Worktrees) -> String {
    note_loading(*loading);
    if worktrees.is_empty() && !loading {
        note("No worktrees. Add a repository with `berth repo add PATH`.");
    }
    let rows = worktrees.iter().map(|worktree| {
        let scan = worktree.scan.as_ref();
        let known = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
        vec![
            worktree.id.to_string(),
            worktree.name.clone(),
            state(worktree),
            known(worktree.branch.clone()),
            known(scan.and_then(|scan| Some(format!("+{} -{}", scan.ahead?, scan.behind?)))),
            known(
                scan.and_then(|it| it.upstream.as_ref())
                    .map(|it| format!("+{} -{}", it.ahead, it.behind)),
            ),
            known(scan.map(|scan| scan.changed_files.to_string())),
            known(scan.and_then(|scan| scan.disk_bytes).map(bytes)),
            known(scan.map(|scan| ago(scan.scanned_at))),
            worktree.path.clone(),
        ]
    });
    table_dropping(
        &[
            "ID", "NAME", "STATE", "BRANCH", "COMMITS", "UPSTREAM", "CHANGED", "DISK", "SCANNED",
            "PATH",
        ],
        &["SCANNED", "DISK", "UPSTREAM", "BRANCH", "PATH"],
        rows,
    )
}

fn ago(moment: Timestamp) -> String {
    format!("{} ago", roughly(Timestamp::now().since(moment)))
}

fn state(worktree: &Worktree) -> String {
    let setup = worktree.setup.as_ref().map(|run| run.state);
    let unfinished = worktree.scan.as_ref().and_then(|scan| scan.unfinished.as_ref());
    let state = match unfinished.filter(|_| worktree.state == WorktreeState::Ready) {
        Some(Unfinished { command: Some(command), conflicts }) if conflicts.is_empty() => {
            format!("in a {command}")
        }
        Some(Unfinished { command: Some(command), .. }) => format!("conflicted {command}"),
        Some(_) => "conflicted".to_owned(),
        None => name(&worktree.state),
    };
    let warning = worktree.would_conflict;
    let marks = [
        (warning.with_base || warning.with_others, "would conflict"),
        (worktree.main, "main"),
        (worktree.locked.is_some(), "locked"),
        (worktree.stale, "stale"),
        (setup == Some(HookState::Running), "setting up"),
        (matches!(setup, Some(HookState::Failed | HookState::TimedOut)), "setup failed"),
    ];
    let marks = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark.to_owned());
    [state].into_iter().chain(marks).collect::<Vec<_>>().join(", ")
}

/// A worktree's details, one field to a line.
pub fn one(context: &Context, worktree: &Worktree) -> String {
    let scan = worktree.scan.as_ref();
    let hook = |run: &Option<HookRun>| {
        let run = run.as_ref()?;
        let read = run.terminal.as_ref().map(|id| context.spell(&format!("terminal read {id}")));
        Some(name(&run.state) + &read.map(|read| format!(" ({read})")).unwrap_or_default())
    };
    let pairs = [
        ("id", Some(worktree.id.to_string())),
        ("name", Some(worktree.name.clone())),
        ("state", Some(state(worktree))),
        ("removal", worktree.removal.as_ref().map(progress)),
        ("problem", worktree.problem.clone()),
        ("when made", Some(worktree.warnings.join("; "))),
        ("path", Some(worktree.path.clone())),
        ("repository", Some(worktree.repo.to_string())),
        ("branch", Some(worktree.branch.clone().unwrap_or_else(|| "(detached)".to_owned()))),
        ("head", worktree.head.clone()),
        ("commits", scan.and_then(|scan| distance(scan.ahead, scan.behind, &scan.compared_to))),
        ("upstream", scan.and_then(|scan| scan.upstream.as_ref()).map(from_upstream)),
        ("conflicts", scan.and_then(|scan| Some(scan.unfinished.as_ref()?.conflicts.join(", ")))),
        (
            "pull request",
            worktree.pull_request.as_ref().map(|it| format!("{} {}", it.url, pull_request(it))),
        ),
        ("changed", scan.map(|scan| count(scan.changed_files as usize, "file"))),
        ("disk", scan.and_then(|scan| scan.disk_bytes).map(bytes)),
        ("scanned", scan.map(|scan| ago(scan.scanned_at))),
        ("ports", worktree.ports.map(|ports| format!("{} to {}", ports.first, ports.last))),
        ("locked", worktree.locked.clone()),
        ("setup hook", hook(&worktree.setup)),
        ("archive hook", hook(&worktree.archive)),
    ];
    fields(pairs.map(|(name, value)| (name, value.unwrap_or_default())))
}

fn distance(ahead: Option<u32>, behind: Option<u32>, from: &Option<String>) -> Option<String> {
    Some(format!("{} ahead of and {} behind {}", ahead?, behind?, from.as_ref()?))
}

fn from_upstream(Distance { name, ahead, behind }: &Distance) -> String {
    format!("{ahead} ahead of and {behind} behind {name}")
}

/// The state of a pull request and of its checks.
pub fn pull_request(request: &PullRequest) -> String {
    let checks =
        request.checks.map(|checks| format!(", checks {}", name(&checks))).unwrap_or_default();
    let problem =
        request.problem.as_ref().map(|why| format!(" (not current: {why})")).unwrap_or_default();
    format!("#{}: {}{checks}{problem}", request.number, name(&request.state))
}

/// A table of the pairs that would conflict.
pub fn conflicts(Conflicts { conflicts, truncated, warnings }: &Conflicts) -> String {
    warnings.iter().for_each(|warning| note(&format!("warning: not checked: {warning}")));
    if *truncated {
        note("There are more; name a worktree to see all of its own.");
    } else if conflicts.is_empty() {
        note("No conflicts.");
    }
    let rows = conflicts.iter().map(|conflict| {
        let base = conflict.base.as_ref().map(|base| format!("its base {base}"));
        let with = base.or_else(|| conflict.other_name.clone()).unwrap_or_default();
        vec![conflict.name.clone(), with, conflict.files.join(", ")]
    });
    table(&["WORKTREE", "CONFLICTS WITH", "FILES"], rows)
}

/// The step that a removal has reached, in words.
pub fn progress(progress: &Progress) -> String {
    match progress.step {
        Step::Hook => "running the archive hook".to_owned(),
        Step::Stopping => "stopping its terminals".to_owned(),
        Step::Checking => "checking for unsaved work".to_owned(),
        Step::Deleting => {
            format!("deleting ({} so far)", count(progress.deleted_files as usize, "file"))
        }
        Step::Forgetting => "telling git".to_owned(),
    }
}

/// The changed files, with the two columns of `git status --short`.
pub fn changes(changes: &Changes) -> String {
    changes.problem.iter().for_each(|problem| note(&format!("warning: {problem}")));
    let branch = changes.branch.as_deref().unwrap_or("(detached)");
    let distance = distance(changes.ahead, changes.behind, &changes.compared_to);
    let mut lines =
        vec![distance.map_or_else(|| branch.to_owned(), |text| format!("{branch}: {text}"))];
    let upstream =
        changes.upstream.as_ref().filter(|it| Some(&it.name) != changes.compared_to.as_ref());
    lines.extend(upstream.map(|upstream| format!("upstream: {}", from_upstream(upstream))));
    let command = changes.unfinished.as_ref().and_then(|it| it.command);
    lines.extend(command.map(|it| {
        format!("a {it} is open: `berth worktree sync --continue` or `--abort` ends it")
    }));
    lines.extend(changes.files.iter().map(|file| {
        let both = matches!(file.unstaged, Some(FileChange::Untracked | FileChange::Conflicted));
        let staged = letter(if both { file.unstaged } else { file.staged });
        let from = file.from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
        format!("{staged}{} {from}{}", letter(file.unstaged), file.path)
    }));
    if changes.truncated {
        lines.push(format!("and {} more", changes.total as usize - changes.files.len()));
    }
    lines.iter().map(|line| escape(line) + "\n").collect()
}

/// The letter of `git status --short`.
pub fn letter(change: Option<FileChange>) -> char {
    match change {
        None => ' ',
        Some(FileChange::Added) => 'A',
        Some(FileChange::Modified) => 'M',
        Some(FileChange::Deleted) => 'D',
        Some(FileChange::Renamed) => 'R',
        Some(FileChange::TypeChanged) => 'T',
        Some(FileChange::Conflicted) => 'U',
        Some(FileChange::Untracked) => '?',
    }
}

/// The last lines of a hook that failed, ahead of the error itself.
pub fn hook_output(context: &Context, error: &Error) {
    let lines = error.details.get("output").and_then(|lines| lines.as_array());
    for line in lines.into_iter().flatten().filter(|_| !context.output.json) {
        note(&format!("  | {}", line.as_str().unwrap_or_default()));
    }
}
