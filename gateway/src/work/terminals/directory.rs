//! The directory that a terminal is in now, as the kernel remembers it.

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::process;
use berth_shared::terminal::State;

/// The directory of a terminal's foreground job, or else of its first process. `None` if it has
/// ended, or the directory is deleted, hidden from this user or not named in UTF-8.
///
/// It reads only `/proc`, and does not follow the link there, so no stalled disk can hold it up.
pub fn current(record: &TerminalRecord) -> Option<String> {
    let first = record.child.as_ref().filter(|_| record.state == State::Running)?;
    let stat = first.stat()?;
    // The leader of a pipeline may have exited, and that of `sudo` belongs to another user.
    [stat.tpgid, stat.pid].into_iter().find_map(process::directory)
}
