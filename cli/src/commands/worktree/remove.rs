//! `worktree rm`: its progress, its plan, and what it would lose.

use std::time::Duration;

use berth_client::Client;
use berth_shared::methods::{Removal, WorktreeRm, WorktreeShow};
use berth_shared::worktree::{KeptFolder, Loss, Rescue};
use berth_shared::{Code, Error, Result};
use serde::Deserialize;

use super::{Which, describe};
use crate::context::Context;
use crate::output::{bytes, count, escape, name, note};
use crate::selector::selector;

/// A removal that is quicker than this shows no progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// The gravest come first, and more would scroll them out of sight. `--json` has the rest.
const LOSSES_SHOWN: usize = 40;
const GONE: &str = "It was gone already.";

#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    which: Which,
    /// Save what would be lost, then remove; also overrides a lock
    #[arg(long)]
    force: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete the branch too, if it is merged
    #[arg(long)]
    delete_branch: bool,
    /// Do not run the archive hook
    #[arg(long)]
    no_hooks: bool,
    /// Go on if the archive hook fails
    #[arg(long)]
    allow_failed_hook: bool,
}

impl Remove {
    /// Removes a worktree, or with `--dry-run` shows what that would do.
    pub async fn run(self, context: &Context) -> Result<()> {
        let selector = selector(context, self.which.worktree)?;
        let mut link = context.connect().await?;
        // By id from here on: repeated after a lost reply, the selector might fit another worktree.
        let id = match link.call(&WorktreeShow { id: selector.clone() }).await {
            Ok(found) => found.value.id.to_string(),
            Err(error) if error.code == Code::NotFound => selector,
            Err(error) => return Err(error),
        };
        let params = WorktreeRm {
            trust_once: None,
            id: id.clone(),
            force: Some(self.force),
            dry_run: Some(self.dry_run),
            delete_branch: Some(self.delete_branch),
            no_hooks: Some(self.no_hooks),
            allow_failed_hook: Some(self.allow_failed_hook),
        };
        let onlooker = link.client.clone();
        let reply = tokio::select! {
            reply = link.call(&params) => reply,
            never = show_progress(onlooker, id), if !context.output.json => match never {},
        };
        let reply = reply.inspect_err(|error| explain(context, error))?;
        context.output.result(&reply.json, || {
            let lines =
                if self.dry_run { plan(&reply.value) } else { outcome(context, &reply.value) };
            lines.iter().chain(&remarks(&reply.value)).map(|line| escape(line) + "\n").collect()
        });
        Ok(())
    }
}

async fn show_progress(client: Client, id: String) -> std::convert::Infallible {
    let mut shown = None;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let now =
            client.call(WorktreeShow { id: id.clone() }).await.ok().and_then(|found| found.removal);
        if let Some(progress) = now.as_ref().filter(|_| now != shown) {
            note(&format!("{}...", describe::progress(progress)));
        }
        shown = now;
    }
}

fn explain(context: &Context, error: &Error) {
    describe::hook_output(context, error);
    let listed =
        error.details.get("losses").and_then(|losses| Vec::<Loss>::deserialize(losses).ok());
    if let Some(listed) = listed.filter(|_| !context.output.json) {
        let total = error.details.get("lossCount").and_then(|total| total.as_u64());
        losses(&listed, total.unwrap_or_default()).iter().for_each(|line| note(line));
    }
}

fn losses(listed: &[Loss], total: u64) -> Vec<String> {
    let lines = listed.iter().take(LOSSES_SHOWN).map(|loss| {
        let detail = loss.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        format!("  {:<10} {}{detail}", name(&loss.kind), loss.path)
    });
    let more = total.saturating_sub(LOSSES_SHOWN as u64);
    lines.chain((more > 0).then(|| format!("  and {more} more"))).collect()
}

fn plan(removal: &Removal) -> Vec<String> {
    let Some(path) = &removal.path else { return vec![GONE.to_owned()] };
    let mut lines = Vec::new();
    if let Some(hook) = &removal.hook {
        lines.push("Would run the archive hook:".to_owned());
        lines.extend(hook.lines().map(|line| format!("  {line}")));
    }
    if !removal.terminals.is_empty() {
        lines.push(format!("Would close {}.", count(removal.terminals.len(), "terminal")));
    }
    if removal.loss_count > 0 {
        let saved = !removal.blockers.iter().any(|error| error.code == Code::WouldLoseWork);
        lines.push(if saved { "Would save:" } else { "Only this worktree holds:" }.to_owned());
        lines.extend(losses(&removal.losses, removal.loss_count));
    }
    if !removal.kept_folders.is_empty() {
        lines.push("Would move these into a rescue:".to_owned());
        lines.extend(folders(&removal.kept_folders));
    }
    if removal.blockers.is_empty() {
        lines.push(format!("Would delete {path}."));
        let verb = if removal.branch_deleted { "delete" } else { "keep" };
        lines.extend(
            removal.branch.iter().map(|branch| format!("Would {verb} the branch {branch}.")),
        );
    }
    for error in &removal.blockers {
        lines.push(format!("Would be refused: {error}"));
        lines.extend(error.hint.iter().map(|hint| format!("  {hint}")));
    }
    lines
}

fn outcome(context: &Context, removal: &Removal) -> Vec<String> {
    let Some(path) = &removal.path else { return vec![GONE.to_owned()] };
    let verb = if removal.branch_deleted { "Deleted" } else { "Kept" };
    let mut lines = vec![format!("Removed {path}.")];
    lines.extend(removal.branch.iter().map(|branch| format!("{verb} the branch {branch}.")));
    lines.extend(saved(context, &removal.kept_folders, &removal.rescues));
    lines
}

/// What a removal has saved, and how to get it back.
pub fn saved(context: &Context, kept: &[KeptFolder], rescues: &[Rescue]) -> Vec<String> {
    let mut lines = Vec::new();
    if !kept.is_empty() {
        lines.push("Moved these into a rescue:".to_owned());
        lines.extend(folders(kept));
    }
    lines.extend(rescues.iter().map(|rescue| format!("What was saved is in {}.", rescue.folder)));
    let commands =
        rescues.iter().map(|rescue| context.spell(&format!("rescue restore {}", rescue.id)));
    lines.extend(commands.map(|command| format!("Get it back with: {command}")));
    lines
}

fn folders(kept: &[KeptFolder]) -> Vec<String> {
    let shown = kept.iter().take(LOSSES_SHOWN);
    let lines = shown.map(|folder| format!("  {:<10} {}", bytes(folder.bytes), folder.path));
    let more = kept.len().saturating_sub(LOSSES_SHOWN);
    lines.chain((more > 0).then(|| format!("  and {more} more"))).collect()
}

fn remarks(removal: &Removal) -> Vec<String> {
    let inside = removal.processes.iter().map(|process| {
        format!(
            "Process {} ({}) is inside the folder, and is left running.",
            process.pid, process.name
        )
    });
    inside.chain(removal.warnings.iter().map(|warning| format!("Note: {warning}"))).collect()
}
