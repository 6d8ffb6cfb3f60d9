//! Disks that stall or fill up under a running server.

use std::time::{Duration, Instant};

use berth_client::Client;
use berth_loadtest::fault::{Disk, Kind, Sandbox, isolated};
use berth_loadtest::websocket;
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalClose, TerminalCreate, TokenCreate};
use berth_shared::stats::{PlaneState, Status};
use berth_shared::terminal::{Cause, State};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

/// Three times the deadline of a call, so that whatever waits for the disk shows.
const STALL: Duration = Duration::from_secs(30);

async fn start_on(disk: &Disk) -> (Server, Client) {
    let builder = builder().state_dir(disk.path().join("state"));
    start_with(builder.env("BERTH_TERMINAL_GRACE", "1s")).await
}

async fn listed(client: &Client) -> Vec<TerminalId> {
    list(client).await.into_iter().map(|terminal| terminal.id).collect()
}

async fn token_refusal(client: &Client) -> Code {
    client.call(TokenCreate::default()).await.expect_err("the store cannot commit").code
}

/// A new client logs in, types into an old terminal, and creates and closes a new one.
async fn assert_serves(server: &Server, token: &str, old: &TerminalId) {
    let client = server.remote(token).await.unwrap();
    assert_responds(&client, old).await;
    let new = shell(&client).await;
    let program = identity(new.pid.unwrap());
    assert_responds(&client, &new.id).await;
    assert_eq!(close(&client, &new.id).await.state, State::Ended);
    assert!(!is_alive(&program));
}

/// Redeems the code that the gateway printed at its start, and returns the token.
async fn log_in_by_code(server: &Server) -> String {
    let mut socket = server.websocket(None).await.unwrap();
    let login = json!({ "code": server.login_code() });
    let reply = websocket::call(&mut socket, "auth.login", login).await.unwrap();
    reply["result"]["token"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
}

async fn ride_out_a_stall(sandbox: &Sandbox, kind: Kind, killed: bool) {
    let step = |step| println!("{kind}, gateway killed: {killed}: {step}");
    let disk = sandbox.disk(kind).unwrap();
    let (mut server, mut client) = start_on(&disk).await;
    let token = server.token().await.unwrap();
    let old = shell(&client).await;
    let mut pulse = take_pulse(&server, &token).await;

    step("stalling");
    let stall = disk.stall().unwrap();
    let began = Instant::now();
    let mut witness = disk.witness().await.unwrap();
    let serving = assert_serves(&server, &token, &old.id);
    assert_eq!(tokio::join!(token_refusal(&client), serving).0, Code::StorageStalled);
    if killed {
        step("restarting");
        wait_for_status(&server, 200, Status::Degraded).await;
        assert_steady(pulse).await;
        server.restart(Signal::KILL).await.unwrap();
        client = server.client().await.unwrap();
        pulse = take_pulse(&server, &token).await;
    }
    let redeemed = log_in_by_code(&server).await;
    let serving = async {
        loop {
            let readiness = wait_for_status(&server, 200, Status::Degraded).await;
            assert_eq!(readiness.planes.store.state, PlaneState::Stalled);
            assert_serves(&server, &token, &old.id).await;
            server.remote(&redeemed).await.unwrap();
            if began.elapsed() > STALL {
                break;
            }
            tokio::time::sleep(STALL / 10).await;
        }
    };
    assert_eq!(tokio::join!(token_refusal(&client), serving).0, Code::StorageStalled);
    assert!(witness.is_blocked(), "the stall is not real");

    step("recovering");
    drop(stall);
    witness.finished().await.unwrap();
    wait_for_status(&server, 200, Status::Ok).await;
    let later = server.token().await.unwrap();
    assert_steady(pulse).await;

    step("checking what was kept");
    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(listed(&client).await, std::slice::from_ref(&old.id));
    assert_eq!(show(&client, &old.id).await.pid, old.pid);
    for token in [token, redeemed, later] {
        server.remote(&token).await.unwrap();
    }
    finish(server).await;
}

/// The four runs share one test so that they share one half minute.
#[tokio::test]
async fn a_stalled_state_directory_holds_up_nothing_even_across_a_restart() {
    isolated(async |sandbox| {
        let runs = Kind::ALL.into_iter().flat_map(|kind| [(kind, false), (kind, true)]);
        join_all(runs.map(|(kind, killed)| ride_out_a_stall(sandbox, kind, killed))).await;
    })
    .await;
}

#[tokio::test]
async fn a_full_disk_refuses_tokens_and_still_serves_terminals() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let (mut server, client) = start_on(&disk).await;
        let old = shell(&client).await;
        let mut tokens = vec![server.token().await.unwrap()];
        let pulse = take_pulse(&server, &tokens[0]).await;

        disk.fill().unwrap();
        // The store may have room left in the blocks that it holds.
        let refusal = until("the store to run out of room", async || {
            server.token().await.map(|token| tokens.push(token)).err()
        });
        assert_eq!(refusal.await.code, Code::StorageFull);
        let readiness = wait_for_status(&server, 200, Status::Degraded).await;
        assert_eq!(readiness.planes.store.state, PlaneState::Full);
        assert_serves(&server, &tokens[0], &old.id).await;

        disk.make_room().unwrap();
        wait_for_status(&server, 200, Status::Ok).await;
        tokens.push(server.token().await.unwrap());
        assert_steady(pulse).await;
        let client = restart(&mut server, Signal::KILL).await;
        assert_eq!(listed(&client).await, [old.id]);
        for token in tokens {
            server.remote(&token).await.unwrap();
        }
        finish(server).await;
    })
    .await;
}

/// How far a close has come when the gateway is killed.
#[derive(Debug, Clone, Copy)]
enum Step {
    Sent,
    Signalled,
    Acknowledged,
}

async fn close_across_kills(sandbox: &Sandbox, kind: Kind) {
    const STUBBORN: &str = "trap '' INT TERM; trap ': > \"$0\"' HUP; echo up
        while :; do sleep 1 & wait; done";
    let disk = sandbox.disk(kind).unwrap();
    let (mut server, mut client) = start_on(&disk).await;
    let mut victims = Vec::new();
    for step in [Step::Sent, Step::Signalled, Step::Acknowledged] {
        let mark = server.root().join(format!("{step:?}"));
        let terminal = create(&client, &["sh", "-c", STUBBORN, mark.to_str().unwrap()]).await;
        wait_for_text(&client, &terminal.id, "up").await;
        victims.push((step, identity(terminal.pid.unwrap()), terminal.id));
    }
    let ended = sh(&client, "exit 3").await.id;
    wait_for_exit(&client, &ended).await;
    let bystander = shell(&client).await.id;
    // Once this has been committed, the store holds the terminals above as not closed.
    server.token().await.unwrap();

    let stall = disk.stall().unwrap();
    let mut witness = disk.witness().await.unwrap();
    for (step, program, id) in &victims {
        let (caller, request) = (client.clone(), TerminalClose { id: id.clone() });
        let closing = tokio::spawn(async move { caller.call(request).await });
        match step {
            Step::Sent => tokio::time::sleep(Duration::from_millis(1)).await,
            Step::Signalled => {
                let mark = server.root().join("Signalled");
                eventually("the hangup", async || mark.exists() || !is_alive(program)).await;
            }
            Step::Acknowledged => drop(closing.await.unwrap().unwrap()),
        }
        server.restart(Signal::KILL).await.unwrap();
        client = server.client().await.unwrap();
        if !matches!(step, Step::Sent) {
            assert!(!listed(&client).await.contains(id), "{kind}: back after {step:?}");
            eventually("the close to finish unasked", async || !is_alive(program)).await;
        }
        assert_eq!(close(&client, id).await.state, State::Ended, "{kind}: {step:?}");
        assert!(!is_alive(program), "{kind}: {step:?}");
    }
    // By now only the store, which cannot be read, may know of this one.
    close(&client, &ended).await;
    server.restart(Signal::KILL).await.unwrap();
    assert!(witness.is_blocked(), "the stall is not real");

    drop(stall);
    witness.finished().await.unwrap();
    client = loaded(&server).await;
    assert_eq!(listed(&client).await, std::slice::from_ref(&bystander), "{kind}");
    assert_eq!(show(&client, &ended).await.exit.unwrap().code, Some(3), "{kind}");

    // A reboot empties the runtime directory, so the closes must have reached the store.
    wait_for_status(&server, 200, Status::Ok).await;
    server.token().await.unwrap();
    server.kill_all().unwrap();
    std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
    server.start().await.unwrap();
    assert_eq!(listed(&loaded(&server).await).await, [bystander], "{kind}");
    finish(server).await;
}

#[tokio::test]
async fn a_close_never_comes_back_though_the_store_stalls_and_the_gateway_is_killed() {
    isolated(async |sandbox| {
        join_all(Kind::ALL.map(|kind| close_across_kills(sandbox, kind))).await;
    })
    .await;
}

#[tokio::test]
async fn a_create_in_a_stalled_directory_fails_and_names_it() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let cwd = disk.path().join("project").to_str().unwrap().to_owned();
        std::fs::create_dir(&cwd).unwrap();
        let (server, client) = start().await;
        let (token, old) = (server.token().await.unwrap(), shell(&client).await);
        let pulse = take_pulse(&server, &token).await;
        let inside = TerminalCreate { cwd: Some(cwd.clone()), ..running(&["touch", "started"]) };

        let stall = disk.stall().unwrap();
        // One of the two gets stuck where it cannot be killed, and the other where it can.
        let creates = join_all([(); 2].map(|()| client.call(inside.clone())));
        for outcome in tokio::join!(creates, assert_serves(&server, &token, &old.id)).0 {
            let error = outcome.unwrap_err();
            assert!(error.message.contains(&cwd), "{error:?}");
            assert!([Code::StorageStalled, Code::FailedToStart].contains(&error.code), "{error:?}");
        }
        assert_eq!(listed(&client).await, std::slice::from_ref(&old.id));
        assert_steady(pulse).await;

        drop(stall);
        assert_serves(&server, &token, &old.id).await;
        assert_eq!(listed(&client).await, [old.id]);
        finish(server).await;
        assert_eq!(std::fs::read_dir(&cwd).unwrap().count(), 0, "a failed create ran after all");
    })
    .await;
}

#[tokio::test]
async fn closing_a_process_blocked_on_a_frozen_disk_is_pending_until_the_thaw() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let (mut server, client) = start_with(builder().env("BERTH_TERMINAL_GRACE", "200ms")).await;
        let stall = disk.stall().unwrap();
        let path = disk.path().to_str().unwrap();
        let terminal = create(&client, &["sh", "-c", "echo writing; : > \"$0/file\"", path]).await;
        let writer = identity(terminal.pid.unwrap());
        wait_for_text(&client, &terminal.id, "writing").await;
        let state = || berth_shared::process::stat(writer.pid).unwrap().state;
        eventually("the writer to block", async || state() == 'D').await;

        let error = client.call(TerminalClose { id: terminal.id.clone() }).await.unwrap_err();
        assert_eq!(error.code, Code::ClosePending, "{error:?}");
        assert_eq!(error.details["pids"], json!([writer.pid]));
        assert_eq!(show(&client, &terminal.id).await.state, State::Closing);
        assert!(is_alive(&writer));

        // The worker finishes the close by itself.
        server.kill(Signal::KILL).await.unwrap();
        drop(stall);
        server.none_left().await.unwrap();
        server.start().await.unwrap();
        let client = loaded(&server).await;
        let closed = close(&client, &terminal.id).await;
        assert_eq!((closed.state, closed.exit.unwrap().cause), (State::Ended, Cause::Closed));
        finish(server).await;
    })
    .await;
}
