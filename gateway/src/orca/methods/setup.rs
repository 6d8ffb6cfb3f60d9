//! What a client asks for as it opens: the tools of the host, and the settings that clients share.

use berth_shared::Code;
use berth_shared::methods::{AgentProfiles, Profiles};
use berth_shared::time::Timestamp;
use serde_json::{Map, Value, json};

use super::{Failure, NativeClient, Params, Result, views};
use crate::orca::preferences::Document;

/// `None` for a token that may start nothing. Its client asks all the same.
async fn profiles(native: &NativeClient) -> Result<Option<Profiles>> {
    match native.call(AgentProfiles {}).await {
        Err(error) if error.code == Code::Forbidden => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

/// Whether git is there. Orca's own use of `gh` has no counterpart here, so that is never offered.
pub async fn check(native: &NativeClient) -> Result<Value> {
    let has_git = profiles(native).await?.is_none_or(|it| it.has_git);
    Ok(
        json!({ "git": { "installed": has_git }, "gh": { "installed": false, "authenticated": false } }),
    )
}

/// The names of the agents that have a profile and are installed.
pub async fn detect_agents(native: &NativeClient) -> Result<Value> {
    let profiles = profiles(native).await?.into_iter().flat_map(|it| it.profiles);
    Ok(profiles.filter(|it| it.installed).map(|it| it.name).collect())
}

/// As [`detect_agents`], which always looks afresh on the `PATH` of a login.
pub async fn refresh_agents(native: &NativeClient) -> Result<Value> {
    Ok(json!({
        "agents": detect_agents(native).await?,
        "addedPathSegments": [],
        "shellHydrationOk": true,
        "pathSource": "shell_hydrate",
        "pathFailureReason": "none",
    }))
}

fn fields(params: &Params) -> Result<Map<String, Value>> {
    params.0.as_object().cloned().ok_or_else(|| Failure::invalid("the changes are no object"))
}

/// The settings that clients have stored.
pub async fn settings(native: &NativeClient) -> Result<Value> {
    Ok(json!({ "settings": Document::Settings.read(native).await? }))
}

/// Stores the settings that are given. The others stay.
pub async fn update_settings(native: &NativeClient, params: &Params) -> Result<Value> {
    let changes = fields(params)?;
    Ok(json!({ "settings": Document::Settings.edit(native, |all| all.extend(changes)).await? }))
}

/// The state of the interface that clients have stored.
pub async fn interface(native: &NativeClient) -> Result<Value> {
    Ok(json!({ "ui": Document::Interface.read(native).await? }))
}

/// Stores the parts of that state which are given.
pub async fn update_interface(native: &NativeClient, params: &Params) -> Result<Value> {
    let changes = fields(params)?;
    Ok(json!({ "ui": Document::Interface.edit(native, |all| all.extend(changes)).await? }))
}

/// Counts a use of a feature, by which clients stop showing its tips.
pub async fn record_feature(native: &NativeClient, params: &Params) -> Result<Value> {
    let name =
        params.0.as_str().ok_or_else(|| Failure::invalid("the feature's name is missing"))?;
    let count = |all: &mut Map<String, Value>| {
        let old = all.remove("featureInteractions").filter(Value::is_object).unwrap_or(json!({}));
        let first =
            old[name]["firstInteractedAt"].as_u64().unwrap_or(views::millis(Timestamp::now()));
        let count = old[name]["interactionCount"].as_u64().unwrap_or(0).saturating_add(1);
        let new = json!({ name: { "firstInteractedAt": first, "interactionCount": count } });
        all.insert("featureInteractions".to_owned(), views::with(old, new));
    };
    Ok(json!({ "ui": Document::Interface.edit(native, count).await? }))
}
