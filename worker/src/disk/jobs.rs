//! Finds what runs in a terminal, apart from shells that wait for a command.

use std::collections::HashSet;
use std::time::Duration;

use berth_shared::ipc::disk::FindJobs;
use berth_shared::methods::RunningJob;
use berth_shared::process::{self, Verdict};
use procfs::process::{Process, StatFlags};

use crate::tree;

/// The programs that have nothing to lose while they wait at their prompt.
const SHELLS: &[&str] =
    &["ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "zsh"];
/// The options of a shell that take a value, which is then no script.
const OPTIONS_WITH_VALUE: &[&str] = &["--rcfile", "--init-file", "-o", "-O"];
/// The starts of the names of what a shell's profile or prompt leaves running. Nobody thinks of
/// these as jobs, and counting them would make every shell of such a user look busy.
const SHELL_HELPERS: &[&str] = &["ssh-agent", "gpg-agent", "gitstatusd"];
/// The pause between two looks, in which a shell that has been sent a command gets to start it.
const PAUSE: Duration = Duration::from_millis(20);
/// A shell that still computes at this look runs a loop of its own, and is not drawing its prompt.
const LOOKS: usize = 25;
/// More than a question has room for.
const MAX_JOBS: usize = 16;
const MAX_COMMAND_CHARS: usize = 200;

/// What one look at a terminal's processes found.
#[derive(Default)]
struct Look {
    programs: Vec<RunningJob>,
    /// Shells that are not asleep. Each may be about to start a program, or to show its prompt.
    busy_shells: Vec<RunningJob>,
}

/// The jobs of a terminal, foreground and background alike.
pub fn find(job: &FindJobs) -> Vec<RunningJob> {
    // The pid of a worker that has died may be a stranger's by now.
    if matches!(job.worker.verify(), Ok(Verdict::Dead)) {
        return Vec::new();
    }
    let mut was_idle = false;
    let mut jobs = Vec::new();
    for _ in 0..LOOKS {
        let Look { programs, busy_shells } = look(job.worker.pid);
        if !programs.is_empty() {
            return programs;
        }
        // One look can fall between two commands of a loop.
        if busy_shells.is_empty() && was_idle {
            return Vec::new();
        }
        was_idle = busy_shells.is_empty();
        jobs = busy_shells;
        std::thread::sleep(PAUSE);
    }
    jobs
}

fn look(worker_pid: u32) -> Look {
    let mut found = Look::default();
    // What a job has started is a part of that job.
    let mut accounted_for = HashSet::new();
    for member in tree::descendants(worker_pid) {
        if accounted_for.contains(&member.parent) {
            accounted_for.insert(member.pid);
            continue;
        }
        let Ok(stat) = process::stat(member.pid) else { continue };
        let words = Process::new(stat.pid).and_then(|process| process.cmdline());
        let words = words.ok().filter(|words| !words.is_empty()).unwrap_or(vec![stat.comm.clone()]);
        let command = words.join(" ").chars().take(MAX_COMMAND_CHARS).collect();
        let job = RunningJob { pid: member.pid, command };
        // A subshell has its parent's command line. In the foreground it is a job, and no prompt's helper.
        let is_subshell_job =
            stat.pgrp == stat.tpgid && stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0;
        if is_interactive_shell(&words) && !is_subshell_job {
            found.busy_shells.extend((stat.state != 'S').then_some(job));
            continue;
        }
        accounted_for.insert(member.pid);
        if !SHELL_HELPERS.iter().any(|helper| stat.comm.starts_with(helper)) {
            found.programs.push(job);
        }
    }
    found.programs.truncate(MAX_JOBS);
    found.busy_shells.truncate(MAX_JOBS);
    found
}

/// Whether this command line is a shell's that was given neither a script nor a command.
fn is_interactive_shell(words: &[String]) -> bool {
    let mut words = words.iter().map(String::as_str);
    let name = words.next().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
    while let Some(word) = words.next() {
        if OPTIONS_WITH_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with('-') {
            return false;
        }
    }
    // A login shell has a dash before its name.
    SHELLS.contains(&name.trim_start_matches('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_with_a_script_or_a_command_is_a_job() {
        let is_shell = |line: &str| {
            is_interactive_shell(&line.split(' ').map(String::from).collect::<Vec<_>>())
        };
        for line in ["-zsh", "/bin/bash -l", "bash --rcfile /tmp/rc -i", "fish"] {
            assert!(is_shell(line), "{line}");
        }
        for line in ["bash deploy.sh", "sh -c read", "bash -o errexit build", "vim", "ssh"] {
            assert!(!is_shell(line), "{line}");
        }
    }
}
