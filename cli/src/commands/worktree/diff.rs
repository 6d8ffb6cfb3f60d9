//! `berth worktree diff`: a patch, or the files of one.

use berth_shared::Result;
use berth_shared::limits::DIFF_FILES;
use berth_shared::methods::{ChangeList, Diff, GitChanges, GitDiff};

use super::{Which, describe};
use crate::context::Context;
use crate::output::{count, escape, escape_controls, note};
use crate::selector::selector;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Only this file or folder, from the top of the worktree
    #[arg(long, allow_hyphen_values = true)]
    path: Option<String>,
    /// Only what is staged
    #[arg(long)]
    staged: bool,
    /// Also the commits since the branch forked from its base
    #[arg(long, conflicts_with = "base")]
    branch: bool,
    /// Also the commits since the branch forked from this ref
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// With --branch or --base: leave out what is not committed
    #[arg(long, conflicts_with_all = ["staged", "commit"])]
    committed: bool,
    /// Only what this commit changed
    #[arg(long, value_name = "REF", conflicts_with_all = ["staged", "branch", "base"])]
    commit: Option<String>,
    /// List the files with their added and removed lines, in place of the patch
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { which, path, base, commit, .. } = self;
        let worktree = selector(context, which.worktree)?;
        let staged = Some(self.staged);
        // Left out unless asked for, since the server of another host may be older.
        let branch = self.branch.then_some(true);
        let committed = self.committed.then_some(true);
        if self.stat {
            let limit = Some(DIFF_FILES as u32);
            context
                .call(
                    GitChanges { worktree, path, staged, base, branch, committed, commit, limit },
                    stat,
                )
                .await
        } else {
            context
                .call(GitDiff { worktree, path, staged, base, branch, committed, commit }, patch)
                .await
        }
    }
}

fn patch(diff: &Diff) -> String {
    if diff.truncated {
        note("The patch is cut short; list its files with --stat, and narrow it with --path.");
    }
    // The CR of a CRLF stays, so that the patch still applies. There it hides nothing.
    let lines = diff.patch.split_inclusive('\n').map(|line| {
        let text = line.trim_end_matches(['\r', '\n']);
        escape_controls(text) + &line[text.len()..]
    });
    lines.collect()
}

fn stat(list: &ChangeList) -> String {
    let mut text = String::new();
    for file in &list.files {
        let lines =
            file.added.zip(file.removed).map(|(added, removed)| format!("+{added} -{removed}"));
        let from = file.from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
        let letter = describe::letter(Some(file.change));
        let name = escape(&format!("{from}{}", file.path));
        text += &format!("{letter} {:<13} {name}\n", lines.as_deref().unwrap_or("binary"));
    }
    let files = count(list.total as usize, "file");
    text + &format!("{files} changed, +{} -{}\n", list.added, list.removed)
}
