//! What the health probes say.

use berth_shared::stats::{Readiness, Status};

use super::{Server, until};

/// Waits for `/readyz` to say `status` with that HTTP code. `/healthz` must be 200 all the while.
pub async fn wait_for_status(server: &Server, code: u16, status: Status) -> Readiness {
    let (actual, readiness) = until(&format!("/readyz to say {status:?}"), async || {
        assert_eq!(server.get("/healthz").await.unwrap().status, 200);
        Some(server.readiness().await.unwrap()).filter(|(_, body)| body.status == status)
    })
    .await;
    assert_eq!(actual, code, "{readiness:?}");
    readiness
}
