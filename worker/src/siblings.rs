//! Recognises the workers of this server's other terminals.
//!
//! A gateway that someone starts inside one of its own terminals, as after an upgrade from the
//! browser, puts every new worker below that terminal's. Those are no part of the terminal, and must
//! not end with it. The workers of another server are.

use std::sync::OnceLock;

use berth_shared::ipc::terminal::WorkerHeader;
use berth_shared::paths::RuntimeDir;

use crate::tree::Member;

/// A worker serves one server for all its life. Until it is known, no process is a sibling.
static SERVER: OnceLock<RuntimeDir> = OnceLock::new();

/// Says which server this worker belongs to.
pub fn set_server(runtime_dir: &RuntimeDir) {
    SERVER.get_or_init(|| runtime_dir.clone());
}

/// Whether `process` is a terminal's worker with a report in this server's runtime directory.
pub fn is_sibling(process: &Member) -> bool {
    let Some(runtime_dir) = SERVER.get().filter(|_| process.is_named_as_worker) else {
        return false;
    };
    let files = std::fs::read_dir(runtime_dir.workers()).into_iter().flatten().flatten();
    files
        .map(|file| file.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .filter_map(|path| serde_json::from_slice::<WorkerHeader>(&std::fs::read(path).ok()?).ok())
        .any(|WorkerHeader { worker, .. }| {
            worker.pid == process.pid && worker.start_time == process.start_time
        })
}
