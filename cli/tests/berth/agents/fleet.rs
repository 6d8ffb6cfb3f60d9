//! Fifty agents at once, on a host with memory for ten.

use std::cell::Cell;
use std::time::{Duration, Instant};

use berth_client::Endpoint;
use berth_shared::resources::Bytes;
use futures_util::future::join_all;

use super::*;

const AGENTS: usize = 50;
const FIT: usize = 10;

/// Notes its prompt and how many agents are alive, leaves a stray process and a file, and rests.
const STAND_IN: &str = r#"
    echo $$ "$PWD" >> ~/agents; alive=0
    # From a copy: the list itself could grow by one that took the place of one already counted.
    cp ~/agents $TMPDIR/seen
    while read pid dir; do
        [ /proc/$pid/cwd -ef "$dir" ] && alive=$((alive + 1))
    done < $TMPDIR/seen
    read prompt; echo "$prompt $alive" >> ~/ran
    setsid sleep 600 & echo $! >> ~/strays
    echo scratch > $TMPDIR/file
    printf '\033]133;A\a'; exec cat"#;

fn fitting(agents: usize) -> Builder {
    let budget = format!("{}M", agents * 16 + 8);
    let builder = hasty().args(["--fleet-memory-max", &budget]);
    builder.env("BERTH_AGENTS_RESERVE", "16M").env("BERTH_FLEET_RESERVE_FOR", "1h")
}

/// Repeats a call with each new gateway, and while the store is slow or has yet to be read.
async fn insist<M: Method + Clone>(socket: &Path, params: M) -> M::Output {
    let mut slow_since = None;
    loop {
        let endpoint = Endpoint::Unix(socket.to_owned());
        let client = until("a gateway", async || Client::connect(&endpoint).await.ok()).await;
        match client.call(params.clone()).await {
            Err(error) if error.code == Code::Disconnected => slow_since = None,
            Err(error) if error.code == Code::StorageStalled => {
                let waited = slow_since.get_or_insert_with(Instant::now).elapsed();
                assert!(waited < PATIENCE, "{}: {error:?}", M::NAME);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            outcome => return outcome.unwrap_or_else(|error| panic!("{}: {error:?}", M::NAME)),
        }
    }
}

fn lines(server: &Server, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(server.home().join(file)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

async fn run_fleet(crashes: bool) {
    let mut project = Project::with(fitting(FIT)).await;
    let (socket, released) = (project.server.runtime_dir().socket(), Cell::new(0));
    let (open, gate) = tokio::sync::watch::channel(false);
    let live = async |number| {
        let (name, prompt) = (format!("a{number}"), Some(format!("task-{number:02}")));
        let terminal = insist(&socket, AgentStart { prompt, ..agent(&name, STAND_IN) }).await;
        let done = AgentWait { idle: Some(Span(PATIENCE)), ..wait_until(&name, StatusState::Idle) };
        insist(&socket, done).await;
        let processes = [terminal.pid, terminal.worker_pid].map(|pid| identity(pid.unwrap()));
        gate.clone().wait_for(|open| *open).await.unwrap();
        let outcome = insist(&socket, release_of(&name)).await;
        assert!(outcome.removed && outcome.warnings.is_empty(), "{outcome:?}");
        // The worker alone held the PTY.
        assert_gone(&processes);
        released.set(released.get() + 1);
    };
    let oversee = async {
        // In steps, each of which takes far less than a test's patience.
        for count in (5..=AGENTS).step_by(5) {
            eventually("worktrees", async || project.list().await.len() > count).await;
            if crashes && [5, 25].contains(&count) {
                project.crash().await;
            }
        }
        eventually("ten to run and forty to queue", async || {
            let stats = project.client.call(ServerStats {}).await.unwrap();
            (stats.terminals.running, stats.queued.len()) == (FIT, AGENTS - FIT)
                && lines(&project.server, "strays").len() == FIT
        })
        .await;
        open.send_replace(true);
        for count in (5..=AGENTS).step_by(5) {
            eventually("releases", async || released.get() >= count).await;
            if crashes && [5, 20, 35].contains(&count) {
                project.server.processes();
                project.crash().await;
            }
        }
    };
    tokio::join!(join_all((0..AGENTS).map(live)), oversee);

    let mut ran = lines(&project.server, "ran");
    ran.sort();
    let (tasks, alive): (Vec<_>, Vec<_>) = ran.iter().filter_map(|one| one.split_once(' ')).unzip();
    assert_eq!(tasks, Vec::from_iter((0..AGENTS).map(|number| format!("task-{number:02}"))));
    assert_eq!(alive.iter().map(|count| count.parse().unwrap()).max(), Some(FIT));
    assert_nothing_is_left(&project).await;
    let strays = lines(&project.server, "strays");
    assert_eq!(strays.len(), AGENTS);
    let home = format!("HOME={}", project.server.home().display());
    for pid in strays {
        // By its environment, since the number may be another process's by now.
        let environment = std::fs::read_to_string(format!("/proc/{pid}/environ"));
        assert!(!environment.is_ok_and(|text| text.contains(&home) && text.contains("WORKTREE")));
    }
    project.finish().await;
}

#[tokio::test]
async fn fifty_agents_run_in_turn_where_ten_fit_and_leave_nothing() {
    run_fleet(false).await;
}

#[tokio::test]
async fn fifty_agents_run_once_each_and_leave_nothing_when_the_gateway_is_killed_five_times() {
    run_fleet(true).await;
}

#[tokio::test]
async fn a_start_that_gets_no_memory_or_whose_caller_leaves_the_queue_is_taken_back() {
    let project = Project::with(fitting(1)).await;
    let client = &project.client;
    let limit = Some(Bytes(100 << 20));
    let first =
        client.call(AgentStart { memory_max: limit, ..agent("first", "cat") }).await.unwrap();
    assert_eq!(first.limits.memory_max, limit);
    let hasty = AgentStart { queue: Some(Span(Duration::ZERO)), ..agent("second", "cat") };
    assert_eq!(client.call(hasty).await.unwrap_err().code, Code::InsufficientMemory);
    assert_eq!(project.list().await.len(), 2);

    let caller = project.server.client().await.unwrap();
    let waiting = tokio::spawn(async move { caller.call(agent("third", "cat")).await });
    let is_queued = async || client.call(ServerStats {}).await.unwrap().queued.len() == 1;
    eventually("it to queue", is_queued).await;
    waiting.abort();
    eventually("its worktree to go", async || project.list().await.len() == 2).await;
    client.call(release_of("first")).await.unwrap();
    assert_nothing_is_left(&project).await;
    project.finish().await;
}
