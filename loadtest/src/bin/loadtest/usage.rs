//! What processes cost, in CPU time and in memory.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_loadtest::Server;
use berth_shared::process::stat;

/// The gateway and its workers of every kind, without the terminals' programs.
pub fn own_pids(server: &Server) -> Result<Vec<u32>> {
    let exe = |pid: u32| std::fs::read_link(format!("/proc/{pid}/exe")).ok();
    let binary = exe(server.gateway().pid).context("the gateway has gone")?;
    let pids = server.processes().into_iter().map(|process| process.pid);
    Ok(pids.filter(|pid| exe(*pid).as_deref() == Some(Path::new(&binary))).collect())
}

/// The CPU time of these processes' threads, in nanoseconds: an idle one uses less than a tick.
pub fn cpu(pids: &[u32]) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for pid in pids {
        for thread in std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten() {
            let Ok(text) = std::fs::read_to_string(thread?.path().join("schedstat")) else {
                continue;
            };
            total += Duration::from_nanos(text.split(' ').next().unwrap_or_default().parse()?);
        }
    }
    ensure!(pids.is_empty() || !total.is_zero(), "this kernel keeps no schedstat");
    Ok(total)
}

/// The CPU time of the server's processes, and of all the jobs that they have waited for.
pub fn spent(server: &Server) -> Result<Duration> {
    let pids: Vec<_> = server.processes().iter().map(|process| process.pid).collect();
    let stats = pids.iter().filter_map(|pid| stat(*pid).ok());
    let ticks = stats.map(|stat| stat.cutime + stat.cstime).sum::<i64>() as f64;
    Ok(cpu(&pids)? + Duration::from_secs_f64(ticks / procfs::ticks_per_second() as f64))
}

/// Anonymous PSS. A disk worker that has ended since it was listed counts for nothing.
pub fn anonymous_kib(pids: &[u32]) -> Result<f64> {
    let rollups = pids
        .iter()
        .filter_map(|pid| std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok());
    let each = |rollup: String| {
        let figure =
            rollup.lines().find_map(|line| line.strip_prefix("Pss_Anon:")?.strip_suffix("kB"));
        Ok(figure.context("this kernel does not report Pss_Anon")?.trim().parse::<f64>()?)
    };
    rollups.filter(|rollup| !rollup.is_empty()).map(each).sum()
}
