//! Findings about the room that rescues take, since Berth never drops one by itself.

use berth_shared::methods::RescueList;

use super::finding::{Check, Finding};
use crate::context::Context;
use crate::output::{bytes, count};

/// Above this, all rescues together are worth a look.
const LARGE_BYTES: u64 = 1 << 30;

/// Judges the disk space that rescues take; `None` if the server does not list them.
pub async fn check(context: &Context) -> Option<Finding> {
    let listed = context.connect().await.ok()?.call(&RescueList::default()).await.ok()?.value;
    let total = listed.rescues.iter().fold(0_u64, |sum, rescue| sum.saturating_add(rescue.bytes));
    let is_whole = listed.problems.is_empty() && !listed.truncated && !listed.loading;
    let bound = if is_whole { "" } else { "at least " };
    let message = format!("{bound}{} in {}", bytes(total), count(listed.rescues.len(), "rescue"));
    let check = Check("rescues");
    Some(if total > LARGE_BYTES {
        check.warning(
            message,
            "look through `berth rescue list`, and `berth rescue drop` what you do not need",
        )
    } else {
        check.ok(message)
    })
}
