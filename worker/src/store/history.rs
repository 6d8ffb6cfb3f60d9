//! The fleet's history: plain lines, so that they can be read after a crash with no server at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use berth_shared::stats::FleetSample;
use berth_shared::{paths, rpc};

/// Of each of the two files: about four hours of 20 terminals that change all the time.
const FILE_BYTES: u64 = 4 << 20;

/// Adds one line and syncs it. A file over [`FILE_BYTES`] first replaces the older of the two.
pub fn append(state_dir: &Path, sample: &FleetSample) -> io::Result<()> {
    let [older, newer] = paths::fleet_history(state_dir);
    if newer.metadata().is_ok_and(|file| file.len() > FILE_BYTES) {
        std::fs::rename(&newer, older)?;
    }
    let mut file = File::options().create(true).append(true).open(newer)?;
    // The line break comes first, so that a line torn by a crash costs no other.
    file.write_all(format!("\n{}", rpc::to_json(sample)).as_bytes())?;
    file.sync_data()
}
