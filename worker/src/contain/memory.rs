//! The memory of processes, with each page shared out among those that map it.

use std::io::Read;
use std::time::Duration;

use berth_shared::ipc::disk::Weight;

use crate::blocking::Calls;
use crate::sys;
use crate::tree::Member;

/// The kernel makes a reader of a process's memory map wait while that process is stuck in a page
/// fault. A reader that has slept this long is given up on.
const READ_TIMEOUT: Duration = Duration::from_millis(250);

/// By the pids of the process and its parent.
static READS: Calls<(u32, u32)> = Calls::new();

/// The memory that cannot be dropped to make room, with a page counted in full for each process
/// that maps it. It is cheap, and never waits for the process.
pub fn resident(pid: u32) -> u64 {
    let status = read(pid, "status").unwrap_or_default();
    sum(&status, &["RssAnon:", "RssShmem:", "VmSwap:"]).unwrap_or(0)
}

/// Weighs each process, in time that grows with its size. One that is stuck, or whose map is not
/// ours to read, counts as [`resident`] says.
pub fn weigh(members: &[Member]) -> Vec<Weight> {
    let keys = members.iter().map(|member| (member.pid, member.parent)).collect();
    let weights = READS.map(keys, READ_TIMEOUT, |(pid, parent)| proportional(*pid, *parent));
    let or_resident = |(weight, member): (Option<Option<Weight>>, &Member)| {
        weight.flatten().unwrap_or_else(|| {
            let bytes = resident(member.pid);
            Weight { pss_bytes: bytes, held_bytes: bytes }
        })
    };
    weights.into_iter().zip(members).map(or_resident).collect()
}

fn proportional(pid: u32, parent: u32) -> Option<Weight> {
    // Until its exec, a child of `vfork` or `posix_spawn` shows all its parent's memory as its own.
    if sys::share_memory(pid.cast_signed(), parent.cast_signed()) {
        return Some(Weight::default());
    }
    let rollup = read(pid, "smaps_rollup")?;
    Some(Weight {
        pss_bytes: sum(&rollup, &["Pss:", "SwapPss:"])?,
        held_bytes: sum(&rollup, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])?,
    })
}

fn read(pid: u32, file: &str) -> Option<String> {
    // One read takes the lines that matter, unless the user is in over a thousand groups.
    let mut bytes = [0; 16 * 1024];
    let length = std::fs::File::open(format!("/proc/{pid}/{file}")).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// The bytes on the lines with these names. `None` unless `text` has the first.
fn sum(text: &str, names: &[&str]) -> Option<u64> {
    let kibibytes = |name: &&str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name))?;
        value.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    };
    let (first, others) = names.split_first()?;
    Some((kibibytes(first)? + others.iter().filter_map(kibibytes).sum::<u64>()) * 1024)
}
