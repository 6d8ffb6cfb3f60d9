//! The gateway: a heartbeat plane that owns the sockets, and a work plane that drives the workers.

pub mod config;

/// What a server says of itself once it takes connections.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ready {
    pub url: String,
    /// Holds a secret, so it belongs in no log.
    pub login_url: String,
    pub pid: u32,
}

/// Serves until a signal or `server.stop`. Call it on the main thread, outside any runtime.
pub fn serve(
    _config: config::Config,
    _on_ready: impl FnOnce(Ready) + Send + 'static,
) -> berth_shared::Result<()> {
    Err(berth_shared::Error::internal("the gateway does not serve yet"))
}
