//! What waits and other readers cost a terminal's program, in its worker's CPU time.

use std::time::{Duration, Instant};

use berth_shared::Code;
use berth_shared::methods::{TerminalAttach, TerminalRead, TerminalWait};
use berth_shared::terminal::Condition;
use berth_shared::time::Span;
use futures_util::future::{join_all, select_all};
use tokio::task::JoinHandle;

use super::*;

/// The CPU time of a worker's loop, which is what its program waits for.
fn loop_time(worker: u32) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{worker}/task/{worker}/schedstat")).unwrap();
    Duration::from_nanos(stat.split(' ').next().unwrap().parse().unwrap())
}

fn start_wait(client: &Client, id: &TerminalId, pattern: &str) -> JoinHandle<Result<(), Code>> {
    let wait = TerminalWait::new(id.clone(), Condition::Text(pattern.to_owned()));
    let (client, timeout) = (client.clone(), Some(Span(2 * PATIENCE)));
    tokio::spawn(async move {
        client.call(TerminalWait { timeout, ..wait }).await.map(drop).map_err(|error| error.code)
    })
}

/// Waits until the worker has a connection for each of `count` calls, beside the gateway's own.
async fn until_waiting(worker: u32, count: usize) {
    eventually("the waits to reach the worker", async || {
        let descriptors = std::fs::read_dir(format!("/proc/{worker}/fd")).unwrap().flatten();
        let targets = descriptors.filter_map(|descriptor| descriptor.path().read_link().ok());
        targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
            >= count + 2
    })
    .await;
}

/// A terminal that runs `flood` at each step, and its worker.
async fn flooding(client: &Client, size: (u32, u32), flood: &str) -> (TerminalId, u32) {
    let script = format!("while step; do {flood}; echo >>floods; done");
    let id = scripted_at(client, size, &script).await;
    let worker = show(client, &id).await.worker_pid.unwrap();
    (id, worker)
}

/// Runs the terminal's flood, and gives the time that its worker's loop took for it.
async fn flood_time(server: &Server, client: &Client, id: &TerminalId, worker: u32) -> Duration {
    let _ = std::fs::remove_file(server.home().join("floods"));
    let before = loop_time(worker);
    send(client, id, "\n").await;
    written(server, "floods", 1).await;
    loop_time(worker) - before
}

#[tokio::test]
async fn waits_cost_a_flood_little_however_large_the_screen_and_however_many_they_are() {
    let (server, client) = start().await;
    for (size, count) in [((1000, 500), 1), ((120, 40), 250)] {
        let (id, worker) = flooding(&client, size, "seq -f %070.0f 60000").await;
        let alone = flood_time(&server, &client, &id, worker).await;
        let waiter = server.client().await.unwrap();
        let waits: Vec<_> =
            (0..count).map(|n| start_wait(&waiter, &id, &format!("end {n}$"))).collect();
        until_waiting(worker, count).await;
        let watched = flood_time(&server, &client, &id, worker).await;
        println!("{count} at {size:?}: {watched:?} against {alone:?}");
        assert!(watched < 6 * alone, "{count} waits at {size:?}: {watched:?} against {alone:?}");
        close(&client, &id).await;
        assert!(join_all(waits).await.into_iter().all(|outcome| outcome.unwrap().is_err()));
    }
    finish(server).await;
}

#[tokio::test]
async fn every_wait_finds_its_line_in_a_flood_that_no_history_holds() {
    let (server, client) = start_with(builder().env("BERTH_TERMINAL_HISTORY_LINES", "10")).await;
    let id = scripted(&client, "step; seq 100000; clear; exit").await;
    let worker = show(&client, &id).await.worker_pid.unwrap();
    let patterns = (1..=20).map(|n| format!(r"^{}\n{}$", n * 4999, n * 4999 + 1));
    let waits: Vec<_> = patterns.map(|pattern| start_wait(&client, &id, &pattern)).collect();
    until_waiting(worker, waits.len()).await;
    send(&client, &id, "\n").await;
    for outcome in join_all(waits).await {
        assert_eq!(outcome.unwrap(), Ok(()));
    }
    finish(server).await;
}

#[tokio::test]
async fn a_guests_costly_pattern_holds_up_neither_the_program_nor_the_owners_wait() {
    let (server, client) = start().await;
    let flood = r#"python3 -c 'import random; random.seed(1)
for _ in range(4000): print("é", format(random.getrandbits(1000), "b"))'; echo over"#;
    let (id, worker) = flooding(&client, (120, 40), flood).await;
    let alone = flood_time(&server, &client, &id, worker).await;
    let costly = start_wait(&guest(&server, &client).await, &id, r"\b[01]*1[01]{200}\b\d");
    until_waiting(worker, 1).await;
    let watched = flood_time(&server, &client, &id, worker).await;
    assert!(watched < 6 * alone, "{watched:?} against {alone:?}");
    wait_for_text(&client, &id, r"over\n").await;
    // A search that did not get through the output must not claim that the text was not there.
    close(&client, &id).await;
    assert_eq!(costly.await.unwrap(), Err(Code::LimitReached));
    finish(server).await;
}

#[tokio::test]
async fn a_guest_who_reads_and_attaches_without_pause_gets_a_bounded_share_of_the_worker() {
    const SOCKETS: usize = 8;
    let (server, client) = start().await;
    let id = scripted_at(&client, (1000, 500), "seq -f %0300.0f 10000; echo full").await;
    let worker = wait_for_text(&client, &id, "full").await.worker_pid.unwrap();
    let sockets = join_all((0..SOCKETS).map(|_| guest(&server, &client))).await;
    let (started, before) = (Instant::now(), loop_time(worker));
    let greedy = sockets.iter().cycle().take(5 * SOCKETS).enumerate().map(|(index, guest)| {
        let id = &id;
        Box::pin(async move {
            loop {
                let outcome = if index < SOCKETS {
                    match guest.attach(TerminalAttach::new(id.clone())).await {
                        Ok(mut stream) => {
                            stream.next().await;
                            Ok(())
                        }
                        Err(error) => Err(error),
                    }
                } else {
                    let all = TerminalRead::all(id.clone());
                    guest
                        .call(TerminalRead { cursor: Some(0), lines: Some(1), ..all })
                        .await
                        .map(drop)
                };
                assert!(matches!(outcome.map_err(|error| error.code), Ok(()) | Err(Code::Busy)));
            }
        })
    });
    // The time that the worker waited for a core is left out, so a busy host cannot hide a hog.
    let waited = || {
        let stat = std::fs::read_to_string(format!("/proc/{worker}/task/{worker}/schedstat"));
        Duration::from_nanos(stat.unwrap().split(' ').nth(1).unwrap().parse().unwrap())
    };
    let waited_before = waited();
    let _ = tokio::time::timeout(Duration::from_secs(6), select_all(greedy)).await;
    let available = started.elapsed() - (waited() - waited_before);
    let share = (loop_time(worker) - before).as_secs_f64() / available.as_secs_f64();
    println!("the guest took {share:.2} of the worker");
    assert!(share < 0.5, "the guest took {share:.2} of the worker");
    finish(server).await;
}
