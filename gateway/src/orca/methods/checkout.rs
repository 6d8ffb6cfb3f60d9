//! Making and removing worktrees, and when their hooks run.

use berth_shared::Code;
use berth_shared::methods::{
    RepoHooks, TerminalCreate, WorktreeAnnotate, WorktreeCreate, WorktreeRm,
};
use berth_shared::resources::Bytes;
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::launch::Program;
use super::{
    Failure, NativeClient, Params, Result, launch, repos, select, selector, views, wrong_field,
};

/// The numbers that are tried after a name that the client made up and that is taken.
const SUFFIXES: std::ops::RangeInclusive<u32> = 2..=20;

/// Makes a worktree for an Orca client. A sparse checkout is refused.
pub async fn create(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, repo) = repos::located(native, params).await?;
    let program =
        Program::of(native, params, ["startupCommand", "startupAgent", "startupPrompt"]).await?;
    let notes = views::notes(views::WORKTREE_FIELDS, &params.0).map_err(wrong_field)?;
    if !params.0["sparseCheckout"].is_null() {
        return Err(Failure::invalid("Berth makes no sparse checkouts"));
    }
    let (branch, base) =
        (params.get::<String>("branchNameOverride")?, params.get::<String>("baseBranch")?);
    let existing = branch.is_some() && branch == base;
    let usual_base = || views::repo(&repo)[views::BASE_REF].as_str().map(str::to_owned);
    let runs_hooks = params.flag("runHooks")?;
    let skips_hooks = !runs_hooks && params.0["setupDecision"] == "skip";
    let asked = WorktreeCreate {
        repo: repo.id.to_string(),
        name: branch.map_or_else(|| params.text("name").map(|name| branch_name(&name)), Ok)?,
        base: base.or_else(usual_base).filter(|_| !existing),
        existing: Some(existing),
        no_hooks: Some(skips_hooks),
        trust_once: Some(runs_hooks),
        // Its output is in a tab, as with Orca.
        no_wait: Some(true),
        key: params.key()?,
        ..Default::default()
    };
    let mut warnings = Vec::new();
    let mut worktree = make(native, params, asked, &mut warnings).await?;
    warnings.append(&mut worktree.warnings);

    // The worktree is there now, so what goes wrong from here on must not hide it.
    if notes.values().any(Option::is_some) {
        match native.call(WorktreeAnnotate { id: worktree.id.to_string(), notes }).await {
            Ok(annotated) => worktree = annotated,
            Err(error) => warnings.push(format!("its name and comment were not kept: {error}")),
        }
    }
    if !params.0["parentWorktree"].is_null() {
        warnings.push("Berth keeps no parents of worktrees".to_owned());
    }
    let mut result =
        json!({ "worktree": views::worktree(&worktree), "lineage": null, "warnings": [] });
    if !matches!(program, Program::Shell(None)) {
        let (env, key) = (params.get("startupEnv")?, params.key()?);
        let create = TerminalCreate { env, key, ..Default::default() };
        match launch::start(native, Some(&worktree), create, program).await {
            Ok(terminal) => {
                result["agentTerminalHandle"] = json!(terminal.id);
                result["startupTerminal"] = json!({ "spawned": true, "handle": terminal.id });
            }
            Err(failure) => {
                warnings.push(format!("its command did not start: {}", failure.message))
            }
        }
    }
    Ok(warned(result, &warnings))
}

async fn make(
    native: &NativeClient,
    params: &Params,
    mut asked: WorktreeCreate,
    warnings: &mut Vec<String>,
) -> Result<Worktree> {
    let may_rename = params.flag("nameWasGenerated")?;
    let (name, mut suffixes) = (asked.name.clone(), SUFFIXES.filter(|_| may_rename));
    loop {
        let error = match native.call(asked.clone()).await {
            Ok(worktree) => return Ok(worktree),
            Err(error) => error,
        };
        match (error.code, &asked.no_hooks) {
            (Code::HooksUntrusted, Some(false)) => {
                let why = format!(
                    "{error}; allow them on the server with `berth repo trust {}`",
                    asked.repo
                );
                // Someone who asked for the setup must hear of this, and the page shows no warning.
                if params.0["setupDecision"] == "run" {
                    return Err(Failure::new("hooks_untrusted", why));
                }
                warnings.push(format!("no setup hook ran, since {why}, or pass --run-hooks"));
                asked.no_hooks = Some(true);
            }
            (Code::AlreadyExists, _) => {
                asked.name = format!("{name}-{}", suffixes.next().ok_or(error)?)
            }
            _ => return Err(error.into()),
        }
    }
}

/// Orca's users name a worktree in any words.
fn branch_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Removes a worktree, and asks for its branch to be deleted too.
pub async fn remove(native: &NativeClient, params: &Params) -> Result<Value> {
    let text = params.text("worktree")?;
    // What is gone is in no list, and only the removal itself knows that it was there.
    let found = select(native, &native.workspace().await?, &text).await;
    // A client that says no has asked its user, or has no `--run-hooks`.
    let runs_hooks = params.get::<bool>("runHooks")?;
    let mut asked = WorktreeRm {
        id: found.as_ref().map_or_else(|_| selector(&text), |worktree| worktree.id.to_string()),
        force: params.get("force")?,
        delete_branch: Some(true),
        no_hooks: runs_hooks.map(|runs| !runs),
        trust_once: runs_hooks,
        allow_failed_hook: params.get("allowFailedArchiveHook")?,
        ..Default::default()
    };
    let mut outcome = native.call(asked.clone()).await;
    if outcome.as_ref().is_err_and(|error| error.code == Code::HooksUntrusted) {
        asked.no_hooks = Some(true);
        outcome = native.call(asked.clone()).await;
    }
    let removal = outcome.map_err(|error| match error.code {
        Code::HookFailed => {
            Failure { code: "worktree_archive_hook_failed".to_owned(), ..error.into() }
        }
        _ => error.into(),
    })?;
    let mut warnings = removal.warnings;
    for folder in &removal.kept_folders {
        warnings.push(format!("{:?} ({}) was kept", folder.path, Bytes(folder.bytes)));
    }
    for rescue in &removal.rescues {
        warnings.push(format!("its work was saved; to restore it, run {}", rescue.restore));
    }
    if let (Some(true), Ok(worktree)) = (asked.no_hooks, &found)
        && let Ok(review) = native.call(RepoHooks { id: worktree.repo.to_string() }).await
        && review.hooks.is_some_and(|hooks| hooks.archive.is_some())
    {
        warnings.push("its archive hook did not run; --run-hooks runs it".to_owned());
    }
    let mut result = json!({ "removed": removal.removed });
    // Orca's page shows no warning. This is the one thing that it says after a removal.
    if let Some(rescue) = removal.rescues.last() {
        result["preservedBranch"] =
            json!({ "branchName": rescue.reference.as_ref().unwrap_or(&rescue.folder) });
    }
    Ok(warned(result, &warnings))
}

fn warned(mut result: Value, warnings: &[String]) -> Value {
    if !warnings.is_empty() {
        result["warning"] = warnings.join("; ").into();
    }
    result
}
