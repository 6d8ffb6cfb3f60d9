//! `status.get`. Clients use it as their heartbeat, so it is answered from memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use berth_shared::terminal::State;
use berth_shared::workspace::Workspace;
use serde_json::{Value, json};

use super::Adapter;
use crate::auth::Grant;

pub(super) const METHOD: &str = "status.get";

const PROTOCOL: u32 = 3;
const OLDEST_CLIENT: u32 = 2;
/// Clients use a feature only if it is named here, so each has a test.
const CAPABILITIES: &[&str] = &[
    "runtime.status.compat.v1",
    "terminal.binary-stream.v1",
    "terminal.multiplex.v1",
    "remote-runtime.shared-control.v1",
    "session-tabs.close-intent.v1",
    "terminal.create-idempotency.v2",
    "worktree.create-idempotency.v1",
    "files.mutation-ownership.v1",
    "workspace-ports.v1",
    "orchestration.contract.v1",
    "orchestration.worker-launch-preferences.v1",
];

/// The numbers of tabs and of running terminals that `status.get` reports.
#[derive(Default)]
pub(super) struct Counts {
    tabs: AtomicUsize,
    running: AtomicUsize,
}

impl Counts {
    /// Counts the workspace as it is now.
    pub fn update(&self, workspace: &Workspace) {
        let running = workspace.terminals.iter().filter(|it| it.state != State::Ended);
        self.running.store(running.count(), Relaxed);
        self.tabs.store(workspace.tabs.len(), Relaxed);
    }
}

/// The result of `status.get`: protocol versions, capabilities and counts.
pub(super) fn status(adapter: &Adapter, grant: &Grant) -> Value {
    // A token for one terminal learns nothing of the others.
    let count =
        |count: &AtomicUsize| grant.token.terminal.as_ref().map_or(count.load(Relaxed), |_| 1);
    json!({
        "runtimeId": adapter.runtime_id,
        "graphStatus": "ready",
        "rendererGraphEpoch": 0,
        "authoritativeWindowId": null,
        "liveTabCount": count(&adapter.counts.tabs),
        "liveLeafCount": count(&adapter.counts.running),
        "runtimeProtocolVersion": PROTOCOL,
        "protocolVersion": PROTOCOL,
        "minCompatibleRuntimeClientVersion": OLDEST_CLIENT,
        "minCompatibleMobileVersion": OLDEST_CLIENT,
        "capabilities": CAPABILITIES,
        "hostPlatform": "linux",
        "deviceScope": if grant.token.mobile { "mobile" } else { "runtime" },
        "floatingWorkspaceEnabled": false,
    })
}
