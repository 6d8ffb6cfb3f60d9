//! Tells a page that has hung from one that waits for its server or for a crowded host.
//!
//! The page is asked what it shows twice a second. While it does not answer, its processes are
//! looked at, and [`Silence`] judges what they do.

use std::collections::HashMap;
use std::time::Duration;

use berth_shared::ipc::page::Notice;
use berth_shared::process;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::script;
use super::tab::Tab;
use crate::tree;

const ASK_PAUSE: Duration = Duration::from_millis(500);
const LOOK_PAUSE: Duration = Duration::from_millis(250);
/// With both pauses and the kill, this stays under 5 s.
const HUNG_AFTER: Duration = Duration::from_millis(3500);
/// A renderer that has computed this long without an answer is no victim of the scheduler.
const SPINNING: Duration = Duration::from_millis(700);
/// The same during a screenshot, for which it may have a long document to paint.
const SPINNING_WHILE_DRAWING: Duration = Duration::from_secs(3);
/// Nor is a browser that for this long has had nothing to run.
const BLOCKED: Duration = Duration::from_secs(2);
/// No host is crowded enough to excuse more.
const LONGEST: Duration = Duration::from_secs(30);

/// Returns once the page has hung. Until then it sends a notice whenever the document's address,
/// title or state changes.
pub async fn until_hung(tab: &Tab, notices: &mpsc::Sender<Notice>) {
    let mut told = None;
    loop {
        sleep(ASK_PAUSE).await;
        let document = tokio::select! {
            biased;
            document = script::describe(tab) => document.ok(),
            () = judge(tab) => return,
        };
        // The blank page before the first load is not worth telling of.
        if let Some(document) = document.filter(|it| told.is_some() || it.url != "about:blank")
            && told.as_ref() != Some(&document)
            && notices.try_send(Notice::Shows(document.clone())).is_ok()
        {
            told = Some(document);
        }
    }
}

async fn judge(tab: &Tab) {
    let mut silence = Silence::default();
    while !silence.is_hung() {
        let start = Instant::now();
        sleep(LOOK_PAUSE).await;
        let members = tree::descendants(std::process::id());
        let stats: Vec<_> = members.iter().filter_map(|it| process::stat(it.pid).ok()).collect();
        let look = Look {
            navigating: tab.is_navigating(),
            wants_to_run: stats.iter().any(|stat| matches!(stat.state, 'R' | 'D')),
            drawing: tab.is_drawing(),
            cpu: stats.iter().filter_map(|stat| Some((stat.pid, script_time(stat.pid)?))).collect(),
        };
        // Time in which this process did not run, as on a suspended host, proves nothing.
        silence.handle_look(start.elapsed().min(2 * LOOK_PAUSE), look);
    }
}

/// The CPU time of the thread that runs scripts, if the process is a renderer.
fn script_time(pid: i32) -> Option<Duration> {
    let process = procfs::process::Process::new(pid).ok()?;
    process.cmdline().ok()?.iter().find(|words| words.contains("--type=renderer"))?;
    let thread = process.task_main_thread().ok()?.stat().ok()?;
    Some(Duration::from_millis((thread.utime + thread.stime) * 1000 / procfs::ticks_per_second()))
}

struct Look {
    navigating: bool,
    drawing: bool,
    /// Some process is running, waits for a CPU, or waits for a disk.
    wants_to_run: bool,
    /// What each renderer has used since it started.
    cpu: Vec<(i32, Duration)>,
}

/// The time since a question that has had no answer.
#[derive(Default)]
struct Silence {
    length: Duration,
    blocked: Duration,
    cpu_at_first: HashMap<i32, Duration>,
    most_cpu: Duration,
    has_drawn: bool,
}

impl Silence {
    fn handle_look(&mut self, since_last: Duration, look: Look) {
        if look.navigating && !look.wants_to_run {
            *self = Self::default();
            return;
        }
        self.length += since_last;
        self.has_drawn |= look.drawing;
        if !look.wants_to_run {
            self.blocked += since_last;
        }
        for (pid, cpu) in look.cpu {
            let used = cpu.saturating_sub(*self.cpu_at_first.entry(pid).or_insert(cpu));
            self.most_cpu = self.most_cpu.max(used);
        }
    }

    fn is_hung(&self) -> bool {
        let spinning = if self.has_drawn { SPINNING_WHILE_DRAWING } else { SPINNING };
        let is_its_own_fault = self.most_cpu >= spinning || self.blocked >= BLOCKED;
        self.length >= if is_its_own_fault { HUNG_AFTER } else { LONGEST }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Clone, Copy, PartialEq)]
    enum Task {
        Nothing,
        Navigating,
        Drawing,
    }
    use Task::{Drawing, Navigating, Nothing};

    /// How long a silence lasts, if under a minute. `doing` gives for each moment the page's task,
    /// and the renderer's share of a CPU if any process wants one.
    fn verdict(doing: impl Fn(Duration) -> (Task, Option<f64>)) -> Option<Duration> {
        let (mut silence, mut cpu) = (Silence::default(), Duration::from_secs(100));
        (1..240).map(|step| LOOK_PAUSE * step).find(|now| {
            let (task, share) = doing(*now);
            cpu += LOOK_PAUSE.mul_f64(share.unwrap_or(0.0));
            let look = Look {
                navigating: task == Navigating,
                drawing: task == Drawing,
                wants_to_run: share.is_some(),
                cpu: vec![(7, cpu)],
            };
            silence.handle_look(LOOK_PAUSE, look);
            silence.is_hung()
        })
    }

    #[test]
    fn a_page_that_spins_or_blocks_is_found_in_time_for_a_kill_within_five_seconds() {
        let promised = Duration::from_secs(5) - ASK_PAUSE - Duration::from_millis(500);
        for doing in [
            (Nothing, Some(1.0)),
            (Nothing, Some(0.25)),
            (Nothing, None),
            (Navigating, Some(1.0)),
            (Drawing, Some(1.0)),
            (Drawing, None),
        ] {
            assert!(verdict(|_| doing).is_some_and(|after| after <= promised), "{doing:?}");
        }
    }

    #[test]
    fn a_slow_server_is_no_hang_and_does_not_hide_one_that_follows() {
        assert_eq!(verdict(|_| (Navigating, None)), None);
        let arrival = Duration::from_secs(20);
        let doing = |now| if now <= arrival { (Navigating, None) } else { (Nothing, Some(1.0)) };
        assert_eq!(verdict(doing), Some(arrival + HUNG_AFTER));
    }

    #[test]
    fn a_page_that_gets_no_cpu_or_is_being_photographed_is_given_longer_but_not_for_ever() {
        assert_eq!(verdict(|_| (Nothing, Some(0.001))), Some(LONGEST));
        let painting = |now| (Drawing, Some(if now <= Duration::from_secs(2) { 1.0 } else { 0.0 }));
        assert_eq!(verdict(painting), Some(LONGEST));
    }
}
