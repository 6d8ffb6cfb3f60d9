//! Berth's records in the shapes that Orca's clients read. All of it is pure.

mod agent;
mod file_tabs;
mod tabs;
mod terminal;
mod worktree;

use berth_shared::time::Timestamp;
use serde_json::Value;

pub(super) use self::agent::*;
pub(super) use self::file_tabs::*;
pub(super) use self::tabs::*;
pub(super) use self::terminal::*;
pub(super) use self::worktree::*;

/// A time as milliseconds since the Unix epoch.
pub(super) fn millis(time: Timestamp) -> u64 {
    time.since(Timestamp::from_millis(0)).as_millis() as u64
}

/// An object with the fields of another, which win.
pub(super) fn with(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
