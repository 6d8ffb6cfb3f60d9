//! Numbers and names, in the words that tables use.

use std::time::Duration;

use berth_shared::resources::Limits;

/// A duration in its one largest fitting unit, such as `3h`.
pub fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A number of bytes with its unit.
pub fn bytes(bytes: u64) -> String {
    berth_shared::resources::Bytes(bytes).to_string()
}

/// Those that are set; empty if none is.
pub fn limits(limits: &Limits) -> String {
    let each = [
        limits.memory_max.map(|bytes| format!("memory {bytes}")),
        limits.swap_max.map(|bytes| format!("swap {bytes}")),
        limits.cpu_max.map(|cores| format!("CPU {}%", cores.percent)),
        limits.pids_max.map(|pids| format!("{pids} processes")),
    ];
    each.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The name that a state or a cause has in JSON, so that people and scripts see the same word.
pub fn name(variant: &impl serde::Serialize) -> String {
    berth_shared::rpc::to_json(variant).trim_matches('"').to_owned()
}
