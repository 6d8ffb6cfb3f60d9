//! Waiting for a condition, with a deadline.

use std::time::Duration;

use anyhow::{Result, anyhow};

/// How long anything may take that has no deadline of its own. Only a failure waits this long, so
/// it is set for a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Gives `future` [`PATIENCE`] to finish. `what` completes "waiting for ...".
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> Result<T> {
    let outcome = tokio::time::timeout(PATIENCE, future).await;
    outcome.map_err(|_| anyhow!("gave up waiting for {what} after {PATIENCE:?}"))
}

/// Asks `probe` again and again until it has an answer.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    patiently(what, async {
        loop {
            if let Some(answer) = probe().await {
                return answer;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    })
    .await
}
