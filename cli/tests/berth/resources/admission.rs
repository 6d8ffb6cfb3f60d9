//! Terminals start only when the host has room for them.

use std::time::Duration;

use berth_loadtest::fault::isolated;
use berth_shared::Code;
use berth_shared::methods::TerminalRestart;
use berth_shared::time::Span;
use futures_util::future::join_all;
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::*;

/// Room for this many reservations of 64 MiB, and for no more.
fn fitting(agents: u64) -> Builder {
    let budget = format!("{}M", agents * 64 + 32);
    builder().args(["--fleet-memory-max", &budget]).env("BERTH_FLEET_RESERVE_FOR", "1h")
}

fn agent(title: &str, queue: Option<Duration>) -> TerminalCreate {
    let (title, queue) = (Some(title.to_owned()), queue.map(Span));
    TerminalCreate { title, queue, reserve: mib(64), ..running(&["sleep", "600"]) }
}

async fn until_queued(client: &Client, titles: &[&str]) {
    eventually(&format!("the queue to be {titles:?}"), async || {
        stats(client).await.queued.iter().map(|queued| &queued.title).eq(titles)
    })
    .await;
}

#[tokio::test]
async fn memory_bounds_a_burst_of_agents_also_after_a_restart_and_the_refusal_has_the_figures() {
    let (mut server, client) = start_with(fitting(8)).await;
    let outcomes = join_all((0..20).map(|_| client.call(agent("agent", None)))).await;
    assert_eq!(outcomes.iter().flatten().count(), 8);
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert_eq!(error.code, Code::InsufficientMemory);
        assert_eq!(error.details["neededBytes"], 64 * MIB);
        assert_eq!(error.details["fleetMaxBytes"], 544 * MIB);
        assert_eq!(error.details["roomBytes"], 32 * MIB);
    }

    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(client.call(agent("late", None)).await.unwrap_err().code, Code::InsufficientMemory);
    let shell = shell(&client).await;
    assert_responds(&client, &shell.id).await;

    // A restart asks for room as a create does.
    let first = outcomes.into_iter().flatten().next().unwrap();
    signal(&identity(first.pid.unwrap()), Signal::KILL);
    wait_for_exit(&client, &first.id).await;
    client.call(agent("in its place", None)).await.unwrap();
    let again = client.call(TerminalRestart { id: first.id, incarnation: None }).await;
    assert_eq!(again.unwrap_err().code, Code::InsufficientMemory);
    finish(server).await;
}

#[tokio::test]
async fn creates_wait_in_a_visible_queue_and_start_in_turn_unless_their_caller_has_gone() {
    let (server, client) = start_with(fitting(1)).await;
    let first = client.call(agent("first", None)).await.unwrap();
    let (mut waiting, mut titles) = (Vec::new(), Vec::new());
    for title in ["second", "given up", "third"] {
        let caller = server.client().await.unwrap();
        waiting.push(tokio::spawn(
            async move { caller.call(agent(title, Some(10 * PATIENCE))).await },
        ));
        titles.push(title);
        until_queued(&client, &titles).await;
    }
    assert!(server.run(&["stats"], b"").await.unwrap().stdout.contains("64.0 MiB  given up"));
    waiting.remove(1).abort();
    until_queued(&client, &["second", "third"]).await;

    let hasty = client.call(agent("hasty", Some(Duration::from_millis(50)))).await;
    assert_eq!(hasty.unwrap_err().code, Code::InsufficientMemory);
    let giant = TerminalCreate { reserve: mib(4096), ..agent("giant", Some(10 * PATIENCE)) };
    let never = patiently("a refusal", client.call(giant)).await.unwrap_err();
    assert!(never.hint.unwrap().contains("can never fit"));

    close(&client, &first.id).await;
    let second = patiently("the second", waiting.remove(0)).await.unwrap().unwrap();
    until_queued(&client, &["third"]).await;
    close(&client, &second.id).await;
    patiently("the third", waiting.remove(0)).await.unwrap().unwrap();
    assert_eq!(list(&client).await.iter().map(|it| &*it.title).collect::<Vec<_>>(), ["third"]);
    finish(server).await;
}

#[tokio::test]
async fn a_repeated_create_needs_no_room_and_an_unused_reservation_lapses() {
    let (mut server, client) = start_with(fitting(1)).await;
    let keyed = || TerminalCreate { key: Some("once".into()), ..agent("a", Some(PATIENCE)) };
    let both = join_all([client.call(keyed()), client.call(keyed())]).await;
    assert_eq!(both[0].as_ref().unwrap().id, both[1].as_ref().unwrap().id);
    server.set_env("BERTH_FLEET_RESERVE_FOR", "500ms");
    let client = restart(&mut server, Signal::TERM).await;
    client.call(agent("b", Some(PATIENCE))).await.unwrap();
    finish(server).await;
}

#[tokio::test]
async fn running_out_of_descriptors_is_named_and_passes() {
    let (server, client) = start().await;
    let gateway = Pid::from_raw(server.gateway().pid as i32);
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let usual = prlimit(gateway, Resource::Nofile, Rlimit { current: Some(3), maximum }).unwrap();
    let error = client.call(running(&["cat"])).await.unwrap_err();
    prlimit(gateway, Resource::Nofile, usual).unwrap();
    assert_eq!(error.code, Code::LimitReached);
    assert!(error.message.contains("no file descriptors left"), "{error}");
    create(&client, &["cat"]).await;
    finish(server).await;
}

#[tokio::test]
async fn running_out_of_ptys_or_processes_is_named_and_leaves_no_terminal() {
    isolated(async |_| {
        // The sandbox has its own mounts, so this set of PTYs is the test's alone.
        let mounts = "mount -t devpts -o newinstance,max=1,ptmxmode=666 devpts /dev/pts \
                      && mount --bind /dev/pts/ptmx /dev/ptmx";
        let mounted = as_root(|| std::process::Command::new("sh").args(["-c", mounts]).status());
        assert!(mounted.unwrap().success());
        let (server, client) = start().await;
        let first = create(&client, &["cat"]).await;
        let error = client.call(running(&["cat"])).await.unwrap_err();
        assert_eq!(error.code, Code::LimitReached);
        assert!(error.hint.as_ref().unwrap().contains("kernel.pty.max"), "{error:?}");
        eventually("one terminal", async || list(&client).await.len() == 1).await;
        close(&client, &first.id).await;
        create(&client, &["cat"]).await;
        finish(server).await;
    })
    .await;
    let no_pids = std::io::Error::from(rustix::io::Errno::AGAIN);
    let error = berth_shared::Error::not_started("start a worker", &no_pids);
    assert_eq!(error.message, "cannot start a worker: there are no processes left");
}
