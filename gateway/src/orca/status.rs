//! `status.get`. Clients use it as their heartbeat, so it is answered from memory.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use berth_shared::terminal::State;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Adapter;
use super::feed::Feed;
use super::native::NativeClient;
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
];
/// After the work plane has refused a subscription, or not answered.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The numbers of tabs and of running terminals that `status.get` reports.
#[derive(Default)]
pub(super) struct Counts {
    tabs: AtomicUsize,
    running: AtomicUsize,
}

/// Keeps the counts up to date.
pub(super) async fn count(adapter: Arc<Adapter>) {
    let native = NativeClient::new(adapter.clone(), Grant::owner(), CancellationToken::new());
    loop {
        if let Ok(mut feed) = Feed::open(&native).await {
            loop {
                let running = feed.workspace.terminals.iter().filter(|it| it.state != State::Ended);
                adapter.counts.running.store(running.count(), Relaxed);
                adapter.counts.tabs.store(feed.workspace.tabs.len(), Relaxed);
                if feed.next().await.is_none() {
                    break;
                }
            }
        }
        tokio::time::sleep(RETRY_PAUSE).await;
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
        "deviceScope": "runtime",
        "floatingWorkspaceEnabled": false,
    })
}
