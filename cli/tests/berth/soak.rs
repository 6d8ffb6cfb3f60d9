//! A short chaos soak. `loadtest soak` runs the same for longer.

use std::time::Duration;

use berth_loadtest::fault::isolated;
use berth_loadtest::soak;

use crate::support::binary;

/// Even, so that the state directory is on a disk that can be filled too.
const SEED: u64 = 2;
/// Without optimisation, the soak's many loops in one future overflow a test's usual stack.
const STACK_BYTES: usize = 16 << 20;

#[test]
fn every_promise_holds_through_a_short_soak() {
    // The sandbox finds the test by the name of its thread.
    let name = std::thread::current().name().unwrap().to_owned();
    let thread = std::thread::Builder::new().name(name).stack_size(STACK_BYTES);
    thread.spawn(short_soak).unwrap().join().unwrap();
}

#[tokio::main(flavor = "current_thread")]
async fn short_soak() {
    isolated(async |sandbox| {
        let outcome = soak::run(binary().as_ref(), sandbox, SEED, Duration::from_secs(20)).await;
        let counts = outcome.unwrap_or_else(|error| panic!("{error:#}")).counts;
        for what in [
            "fault: kill the gateway",
            "fault: kill a terminal's worker",
            "fault: stall the state directory on ext4",
            "fault: fill a repository",
            "fault: cut the links",
            "check: a heartbeat is answered",
            "check: the counter has its pids and every number",
            "check: a closed terminal is not started again",
            "check: each key arrived once",
            "check: a ping is prompt on a slow link",
            "check: an echo is prompt on a slow link",
            "check: a long read arrives whole over a slow link",
            "check: the owner is served beside greedy guests",
            "check: a hog dies alone",
            "check: a forced removal saves the work",
            "check: a landing is whole, and lands once",
        ] {
            assert!(counts.contains_key(what), "{what:?} is not among {counts:#?}");
        }
    })
    .await;
}
