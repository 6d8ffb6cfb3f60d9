//! Conditional calls: a result that the caller already holds is not sent again.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use berth_shared::rpc;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// What is hashed before other tasks get a turn: about 0.1 ms of work.
const STEP_BYTES: usize = 32 * 1024;

/// The reply to a call. `held` is the request's `digest`, if it had one.
pub async fn success(id: &Value, result: &str, held: Option<&str>) -> String {
    let Some(held) = held else { return rpc::success(id, result) };
    let mut hasher = Sha256::new();
    for step in result.as_bytes().chunks(STEP_BYTES) {
        hasher.update(step);
        tokio::task::yield_now().await;
    }
    let digest = BASE64_URL_SAFE_NO_PAD.encode(hasher.finalize());
    rpc::success_with_digest(id, if digest == held { "null" } else { result }, &digest)
}
