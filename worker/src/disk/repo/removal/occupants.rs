//! Finds processes that have their directory, or an open file, inside a folder.
//!
//! Only `stat` and the text of links are read: neither waits for a stalled process.

use std::fs;
use std::path::{Path, PathBuf};

use berth_shared::process;
use berth_shared::worktree::Occupant;

/// More than anyone would stop by hand.
const LISTED: usize = 100;
/// Bounds a walk up the process tree, which a reused pid could send in a circle.
const ANCESTORS: usize = 256;

/// The processes that use `folder`, [`LISTED`] at most. Leaves out the descendants of `workers`,
/// and the git of Berth's own scans.
pub fn find(folder: &Path, workers: &[u32]) -> Vec<Occupant> {
    let inside = |link: PathBuf| link.read_link().is_ok_and(|target| target.starts_with(folder));
    let program = |pid: &dyn std::fmt::Display| fs::read_link(format!("/proc/{pid}/exe")).ok();
    let parent = |pid: &u32| process::stat(*pid).ok().map(|stat| stat.ppid as u32);
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let occupants = entries.filter_map(|entry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let mut open = fs::read_dir(entry.path().join("fd")).into_iter().flatten().flatten();
        if !inside(entry.path().join("cwd")) && !open.any(|fd| inside(fd.path())) {
            return None;
        }
        let stat = process::stat(pid).ok()?;
        // A scan's git has its worker's name until its exec, which may come at any point here.
        let is_git = ["git", "berth-disk"].contains(&stat.comm.as_str());
        let scans =
            stat.tty_nr == 0 && stat.pgrp != stat.pid && program(&stat.pgrp) == program(&"self");
        let mut line = std::iter::successors(Some(pid), parent).take(ANCESTORS);
        let ours = (scans && is_git)
            || program(&pid) == program(&"self")
            || line.any(|pid| workers.contains(&pid));
        (!ours).then_some(Occupant { pid, name: stat.comm })
    });
    occupants.take(LISTED).collect()
}
