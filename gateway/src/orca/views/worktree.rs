//! Repositories and worktrees. What only Orca knows of one is kept in its notes.

use std::collections::BTreeMap;

use berth_shared::worktree::{Hooks, Notes, Repo, Worktree};
use serde_json::{Value, json};

use super::{millis, with};

/// Orca's name for the server's own machine.
pub const HOST: &str = "local";
pub const BASE_REF: &str = "worktreeBaseRef";

const NOTE_PREFIX: &str = "orca.";
/// A field that clients may set, and what its value has to be unless it is null.
pub type Field = (&'static str, fn(&Value) -> bool);

pub const REPO_FIELDS: &[Field] = &[
    ("displayName", Value::is_string),
    ("badgeColor", Value::is_string),
    (BASE_REF, Value::is_string),
];
pub const WORKTREE_FIELDS: &[Field] = &[
    ("displayName", Value::is_string),
    ("comment", Value::is_string),
    ("workspaceStatus", Value::is_string),
    ("linkedLinearIssue", Value::is_string),
    ("linkedIssue", Value::is_number),
    ("linkedPR", Value::is_number),
    ("sortOrder", Value::is_number),
    ("manualOrder", Value::is_number),
    ("lastActivityAt", Value::is_number),
    ("isArchived", Value::is_boolean),
    ("isUnread", Value::is_boolean),
    ("isPinned", Value::is_boolean),
];

/// The changes of notes for those of `fields` that `params` sets, or the name of a wrong one.
pub fn notes(
    fields: &[Field],
    params: &Value,
) -> Result<BTreeMap<String, Option<String>>, &'static str> {
    let notes = fields.iter().filter_map(|(name, fits)| {
        let note = match params.get(name)? {
            value if value.is_null() || value == "" => None,
            value if fits(value) => Some(value.to_string()),
            _ => return Some(Err(*name)),
        };
        Some(Ok((format!("{NOTE_PREFIX}{name}"), note)))
    });
    notes.collect()
}

fn noted(fields: &[Field], notes: &Notes) -> Value {
    let values = fields.iter().filter_map(|(name, fits)| {
        let value = serde_json::from_str(notes.get(&format!("{NOTE_PREFIX}{name}"))?).ok();
        Some((*name, value.filter(fits)?))
    });
    values.collect()
}

/// A repository as Orca lists it, with the fields that are kept in its notes.
pub fn repo(repo: &Repo) -> Value {
    let view = json!({
        "id": repo.id,
        "path": repo.path,
        "displayName": repo.name,
        "badgeColor": "#737373",
        "addedAt": millis(repo.added_at),
        "kind": "git",
        "externalWorktreeVisibility": "show",
    });
    with(view, noted(REPO_FIELDS, &repo.notes))
}

/// Clients take the repository and the path out of it.
pub fn worktree_id(worktree: &Worktree) -> String {
    format!("{}::{}", worktree.repo, worktree.path)
}

/// The full ref of a branch; empty if there is none.
pub fn branch(branch: Option<&String>) -> String {
    branch.map(|name| format!("refs/heads/{name}")).unwrap_or_default()
}

/// A worktree as Orca lists it, with defaults for the fields that Berth lacks.
pub fn worktree(worktree: &Worktree) -> Value {
    let git = json!({
        "path": worktree.path,
        "head": worktree.head.as_deref().unwrap_or_default(),
        "branch": branch(worktree.branch.as_ref()),
        "isBare": false,
        "isMainWorktree": worktree.main,
    });
    let view = json!({
        "id": worktree_id(worktree),
        "instanceId": worktree.id,
        "repoId": worktree.repo,
        "hostId": HOST,
        "displayName": worktree.branch.as_ref().filter(|_| worktree.main).unwrap_or(&worktree.name),
        "comment": "",
        "linkedIssue": null,
        "linkedPR": null,
        "linkedLinearIssue": null,
        "isArchived": false,
        "isUnread": false,
        "isPinned": false,
        "sortOrder": 0,
        "createdAt": millis(worktree.created_at),
        "lastActivityAt": millis(worktree.created_at),
        "parentWorktreeId": null,
        "childWorktreeIds": [],
        "lineage": null,
        "git": git,
    });
    with(with(view, git), noted(WORKTREE_FIELDS, &worktree.notes))
}

/// Clients show these scripts before they ask for them to be run.
pub fn hooks(hooks: &Hooks) -> Value {
    let scripts = [("setup", &hooks.setup), ("archive", &hooks.archive)];
    let scripts = scripts.into_iter().filter_map(|(name, script)| Some((name, script.as_deref()?)));
    json!({ "scripts": scripts.collect::<Value>() })
}
