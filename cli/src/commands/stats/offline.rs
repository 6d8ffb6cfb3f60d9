//! `berth stats --offline`: what the fleet was doing when the server last looked.

use std::path::Path;

use berth_shared::stats::FleetSample;
use berth_shared::{Code, Error, Result, paths};
use serde_json::json;

use super::{size, trees};
use crate::config;
use crate::context::Context;
use crate::output::{bytes, table};

/// The samples that are shown of the time before the last.
const RECENT: usize = 30;

/// Prints the last saved samples from this machine's state directory. It needs no server.
pub fn run(context: &Context) -> Result<()> {
    if context.host.is_some() {
        return Err(Error::invalid("--offline reads this machine's files, and no other host's"));
    }
    let state_dir = config::load(&context.global, Vec::new())?.state_dir;
    let samples = read(&state_dir)?;
    let Some(last) = samples.last() else {
        let message = format!("{state_dir:?} has no sample of the fleet");
        return Err(Error::new(Code::NotFound, message)
            .hint("a server takes one every 10 s while it has terminals"));
    };
    // A service starts again after a crash of the host, and what led to the crash lies before that.
    let before_reboot = samples.iter().rfind(|sample| sample.boot != last.boot);
    let recent = &samples[samples.len().saturating_sub(RECENT)..];
    let json = json!({ "last": last, "beforeReboot": before_reboot, "recent": recent });
    context.output.result(&json, || {
        let earlier = before_reboot.map(|sample| {
            format!("\nBefore the last reboot, at {}:{}", sample.at, trees(&sample.trees))
        });
        let last_trees = match last.trees.is_empty() {
            true => String::new(),
            false => format!("\nAt {}:{}", last.at, trees(&last.trees)),
        };
        format!("{}{last_trees}{}", timeline(recent), earlier.unwrap_or_default())
    });
    Ok(())
}

/// A line that a crash has torn is passed over.
fn read(state_dir: &Path) -> Result<Vec<FleetSample>> {
    let mut samples = Vec::new();
    for path in paths::fleet_history(state_dir) {
        let file = match std::fs::read(&path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => continue,
            file => file.map_err(|cause| Error::storage(format_args!("read {path:?}"), &cause))?,
        };
        let lines = file.split(|byte| matches!(byte, b'\n' | 0));
        samples.extend(lines.filter_map(|line| serde_json::from_slice::<FleetSample>(line).ok()));
    }
    Ok(samples)
}

fn timeline(samples: &[FleetSample]) -> String {
    let rows = samples.iter().map(|sample| {
        vec![
            sample.at.to_string(),
            sample.terminals.to_string(),
            sample.processes.to_string(),
            bytes(sample.memory_bytes),
            size(sample.host_available_bytes),
            sample.queued.to_string(),
        ]
    });
    table(&["TIME", "TERMINALS", "PROCESSES", "MEMORY", "HOST AVAILABLE", "QUEUED"], rows)
}
