//! Limits, admission, and what the server shows of its fleet.

mod admission;
mod cgroups;
mod figures;
mod forks;
mod limits;
mod stalls;

use berth_client::Client;
use berth_shared::methods::{ServerStats, TerminalCreate};
use berth_shared::resources::Bytes;
use berth_shared::stats::Stats;

use crate::support::*;

const MIB: u64 = 1 << 20;

fn mib(count: u64) -> Option<Bytes> {
    Some(Bytes(count * MIB))
}

/// A shell line that fills this many MiB, says so, and holds them for ten minutes at most.
fn hog(mib: u64) -> String {
    format!(
        "python3 -c 'import time; a = b\"x\" * ({mib} << 20); print(\"full\"); time.sleep(600)'"
    )
}

fn script(line: &str) -> TerminalCreate {
    running(&["sh", "-c", line])
}

async fn stats(client: &Client) -> Stats {
    client.call(ServerStats {}).await.unwrap()
}

fn sampling_often() -> Builder {
    builder().env("BERTH_FLEET_SAMPLE_INTERVAL", "100ms")
}
