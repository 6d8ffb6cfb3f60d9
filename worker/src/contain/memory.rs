//! The memory of one process, as far as it cannot be dropped to make room.

use std::io::Read;

use berth_shared::process;

use crate::sys;

/// Counts a page in full for each process that maps it. It never waits for the process.
pub fn resident(pid: u32) -> u64 {
    sum(pid, "status", &["RssAnon:", "RssShmem:", "VmSwap:"]).unwrap_or(0)
}

/// As [`resident`] at a third of the cost, for a process too small to have much shared or swapped.
pub fn anonymous(pid: u32) -> u64 {
    let mut line = [0; 128];
    let file = std::fs::File::open(format!("/proc/{pid}/statm"));
    let length = file.and_then(|mut file| file.read(&mut line)).unwrap_or(0);
    let pages = <procfs::process::StatM as procfs::FromRead>::from_read(&line[..length]);
    pages.map_or(0, |pages| pages.resident.saturating_sub(pages.shared) * procfs::page_size())
}

/// Shares a page out among the processes that map it, as after a fork. It is slower, and waits for
/// a process that is stuck in a page fault.
pub fn proportional(pid: u32) -> u64 {
    // Until its exec, a child of `vfork` or `posix_spawn` shows all its parent's memory as its own.
    if process::stat(pid).is_ok_and(|stat| sys::share_memory(stat.pid, stat.ppid)) {
        return 0;
    }
    let shares = sum(pid, "smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
    shares.unwrap_or_else(|| resident(pid))
}

/// `None` unless the file has the first of `names`.
fn sum(pid: u32, file: &str, names: &[&str]) -> Option<u64> {
    // One read takes the lines that matter, unless the user is in over a thousand groups.
    let mut bytes = [0; 16 * 1024];
    let length = std::fs::File::open(format!("/proc/{pid}/{file}")).ok()?.read(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes[..length]);
    let kibibytes = |name: &&str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name))?;
        value.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    };
    let (first, others) = names.split_first()?;
    Some((kibibytes(first)? + others.iter().filter_map(kibibytes).sum::<u64>()) * 1024)
}
