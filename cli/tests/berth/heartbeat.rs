//! Pongs and probes go on, whatever else in the server is stuck.

use berth_loadtest::fault::StoppedThreads;
use berth_shared::frame::Body;
use berth_shared::ids::ClientId;
use berth_shared::methods::{ServerPing, ServerStats, TerminalAttach, TerminalList, TerminalRead};
use berth_shared::stats::Status;
use berth_shared::{Code, limits};
use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_blocked_work_plane_is_reported_and_its_calls_fail_in_time() {
    let (server, client) = start().await;
    let (token, terminal) = (server.token().await.unwrap(), shell(&client).await);
    let pulse = take_pulse(&server, &token).await;

    let blocked = StoppedThreads::stop(server.gateway(), "work").unwrap();
    let calls = (0..2 * limits::CALLS_PER_SOCKET).map(|_| client.call(TerminalList::default()));
    let probes = async {
        wait_for_status(&server, 503, Status::Stuck).await;
        let newcomer = server.remote(&token).await.unwrap();
        assert_eq!(newcomer.call(ServerPing {}).await.unwrap().status, Status::Stuck);
        // Also on the socket whose calls are waiting.
        client.call(ServerPing {}).await.unwrap();
    };
    let (outcomes, ()) = tokio::join!(patiently("the calls to fail", join_all(calls)), probes);
    let codes: Vec<_> = outcomes.into_iter().map(|outcome| outcome.unwrap_err().code).collect();
    assert!(codes.iter().all(|code| [Code::Timeout, Code::Busy].contains(code)), "{codes:?}");
    assert!(codes.contains(&Code::Timeout) && codes.contains(&Code::Busy), "{codes:?}");

    drop(blocked);
    wait_for_status(&server, 200, Status::Ok).await;
    assert_responds(&client, &terminal.id).await;
    assert_steady(pulse).await;
    finish(server).await;
}

#[tokio::test]
async fn a_stopped_worker_holds_up_only_its_own_terminal() {
    let (server, client) = start().await;
    let (stopped, neighbour) = (shell(&client).await, shell(&client).await);
    let pulse = take_pulse(&server, &server.token().await.unwrap()).await;
    let attach = TerminalAttach::new(stopped.id.clone());
    let attach = TerminalAttach { client_id: Some(ClientId::generate()), ..attach };
    let stream = client.attach(attach).await.unwrap();

    let worker = identity(stopped.worker_pid.unwrap());
    assert!(signal(&worker, Signal::STOP));
    let state = || berth_shared::process::stat(worker.pid).unwrap().state;
    eventually("the worker to stop", async || state() == 'T').await;
    // A byte a frame, so that the worker's socket fills up and a write to it would block.
    let typed = format!("# {}\recho typed-$((6 * 7))\r", "x".repeat(2000));
    for (seq, byte) in (0..).zip(typed.bytes()) {
        stream.send(Body::Input { seq, data: vec![byte].into() }).await.unwrap();
    }
    let others = async {
        client.call(ServerPing {}).await.unwrap();
        assert_responds(&client, &neighbour.id).await;
        assert_eq!(list(&client).await.len(), 2);
    };
    let (read, ()) = tokio::join!(client.call(TerminalRead::all(stopped.id.clone())), others);
    let error = read.unwrap_err();
    assert!([Code::Timeout, Code::WorkerUnreachable].contains(&error.code), "{error:?}");
    wait_for_status(&server, 200, Status::Ok).await;

    assert!(signal(&worker, Signal::CONT));
    let answers = async || client.call(TerminalRead::all(stopped.id.clone())).await.is_ok();
    eventually("the worker to answer", answers).await;
    wait_for_text(&client, &stopped.id, "typed-42").await;
    assert_steady(pulse).await;
    finish(server).await;
}

#[tokio::test]
async fn a_log_that_nobody_reads_is_dropped_and_counted() {
    let unread = builder().stderr(Stderr::Unread).env("BERTH_LOG_LEVEL", "debug");
    let (server, client) = start_with(unread).await;
    let pulse = take_pulse(&server, &server.token().await.unwrap()).await;

    eventually("the pipe and the log's queue to fill", async || {
        join_all((0..200).map(|_| list(&client))).await;
        client.call(ServerStats {}).await.unwrap().dropped_log_lines > 0
    })
    .await;
    wait_for_status(&server, 200, Status::Ok).await;
    let terminal = shell(&client).await;
    assert_responds(&client, &terminal.id).await;
    assert_steady(pulse).await;
    // Nor does the full pipe keep the gateway from exiting.
    finish(server).await;
}

/// Only a debug build has a way to cause a panic.
#[cfg(debug_assertions)]
#[tokio::test]
async fn a_panic_under_the_registrys_lock_ends_the_gateway_and_no_terminal() {
    let (mut server, client) = start().await;
    let terminal = shell(&client).await;
    let rename = serde_json::json!({ "id": terminal.id, "title": "\0panic" });
    assert_eq!(
        client.call_json("terminal.rename", rename).await.unwrap_err().code,
        Code::Disconnected
    );
    assert_eq!(server.exited().await.unwrap().code(), Some(101));
    assert!(server.log().contains("a fault in Berth"), "{}", server.log());

    server.start().await.unwrap();
    let client = loaded(&server).await;
    assert_eq!(show(&client, &terminal.id).await.pid, terminal.pid);
    assert_responds(&client, &terminal.id).await;
    finish(server).await;
}
