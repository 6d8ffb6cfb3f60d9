//! The Orca adapter: lets the clients of stablyai/orca drive this server.
//!
//! It is a client of the work plane like any other, so each of its calls is permitted or refused
//! by the caller's own token. The heartbeat plane owns its sockets, shakes hands and answers
//! `status.get`. The translating is done on a runtime of its own, which neither plane waits for.

mod displays;
mod failure;
mod feed;
mod line;
mod local;
mod methods;
mod native;
mod notifications;
mod numbering;
mod observer;
mod orchestration;
mod params;
mod peer;
mod preferences;
mod status;
mod stream;
mod subscriptions;
mod views;
mod websocket;
pub mod wire;

use std::sync::Arc;

use axum::routing::get;
use axum::{Extension, Router};
use berth_shared::ids::Epoch;
use berth_shared::methods::ORCA_ROUTE;
use tokio::runtime::{Handle, Runtime};

use self::wire::envelope::Failure;
use crate::heartbeat::{self, HeartbeatState};

type Result<T, E = Failure> = std::result::Result<T, E>;

struct Adapter {
    heartbeat_state: Arc<HeartbeatState>,
    /// New at each start, by which clients know of a restart.
    runtime_id: String,
    translator: Handle,
    counts: status::Counts,
    displays: displays::Displays,
    notifications: notifications::Log,
    preferences: preferences::Preferences,
    ledger: orchestration::Ledger,
    pastes: methods::Pastes,
    last_usage: methods::LastUsage,
}

/// Opens the unix socket, and returns the route of the WebSocket.
pub(crate) fn start(
    heartbeat_state: &Arc<HeartbeatState>,
    heartbeat: &Runtime,
    translator: &Runtime,
) -> berth_shared::Result<Router> {
    let adapter = Arc::new(Adapter {
        heartbeat_state: heartbeat_state.clone(),
        runtime_id: Epoch::generate().to_string(),
        translator: translator.handle().clone(),
        counts: Default::default(),
        displays: Default::default(),
        notifications: Default::default(),
        preferences: Default::default(),
        ledger: Default::default(),
        pastes: Default::default(),
        last_usage: Default::default(),
    });
    heartbeat.spawn(local::open(adapter.clone())?);
    translator.spawn(observer::run(adapter.clone()));
    // No origin is checked. Orca's page always comes from elsewhere, and the only credential is
    // the token inside the channel, which no browser adds by itself.
    let upgrade = async move |Extension(native), request| {
        let heartbeat_state = adapter.heartbeat_state.clone();
        heartbeat::upgrade(heartbeat_state, request, |outbox| {
            websocket::Socket::new(adapter, native, outbox)
        })
    };
    Ok(Router::new().route(ORCA_ROUTE, get(upgrade)))
}
