//! Workers that are dead, silent, strange or elsewhere, and a runtime directory that vanishes.

use berth_shared::Code;
use berth_shared::methods::{ServerStats, TerminalRead, TerminalRename, TerminalRestart};
use berth_shared::terminal::{Cause, Exit, Liveness, State};
use serde_json::{Value, json};

use crate::remains::*;
use crate::support::*;

#[tokio::test]
async fn a_killed_workers_tree_is_swept_and_its_terminal_is_lost() {
    let (mut server, mut client) = start_with(hasty()).await;
    let neighbour = shell(&client).await;
    for watched in [true, false] {
        let (terminal, processes) = shell_with_stragglers(&server, &client).await;
        let worker = worker_of(&terminal);
        if !watched {
            stop_gateway(&mut server, Signal::TERM).await;
        }
        signal(&worker, Signal::KILL);
        if !watched {
            wait_until_gone(&[worker]).await;
            client = start_gateway(&mut server).await;
        }

        let lost = wait_for_exit(&client, &terminal.id).await;
        assert_gone(&processes);
        assert_eq!((lost.exit, lost.liveness), (Some(Exit::unseen(Cause::Lost)), Liveness::Exited));
        assert!(panes(&client).await.contains(&vec![terminal.id.clone()]));
        assert_eq!(close(&client, &terminal.id).await.exit.unwrap().cause, Cause::Lost);
        assert_eq!(names_in(&server.terminal_tmp_dir()).len(), 1);
    }
    assert_responds(&client, &neighbour.id).await;
    finish(server).await;
}

#[tokio::test]
async fn a_silent_worker_is_unverifiable_until_it_answers_or_is_closed() {
    let (mut server, client) = start_with(hasty()).await;
    let (doomed, processes) = shell_with_stragglers(&server, &client).await;
    let (sleeper, neighbour) = (shell(&client).await, shell(&client).await);
    for terminal in [&doomed, &sleeper] {
        signal(&worker_of(terminal), Signal::STOP);
    }
    let client = restart(&mut server, Signal::KILL).await;

    let silent = tokio::join!(show(&client, &doomed.id), show(&client, &sleeper.id));
    for silent in [silent.0, silent.1] {
        assert_eq!((silent.state, silent.liveness), (State::Running, Liveness::Unverifiable));
        assert!(silent.problem.is_some() && silent.exit.is_none(), "{silent:?}");
    }
    assert!(processes.iter().all(is_alive));
    assert_responds(&client, &neighbour.id).await;
    signal(&worker_of(&sleeper), Signal::CONT);
    assert_responds(&client, &sleeper.id).await;
    assert_eq!(lasting(&show(&client, &sleeper.id).await), lasting(&sleeper));

    assert_eq!(close(&client, &doomed.id).await.exit.unwrap().cause, Cause::Closed);
    assert_gone(&processes);
    finish(server).await;
}

#[tokio::test]
async fn a_stranger_that_has_a_dead_workers_pid_is_never_signalled() {
    let (mut server, client) = start_with(hasty()).await;
    let terminal = shell(&client).await;
    stop_gateway(&mut server, Signal::TERM).await;
    server.kill_all().unwrap();
    std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
    let stranger = Bystander::start();
    edit_stored(&server, &terminal.id, |record| {
        for role in ["worker", "child"] {
            let started = stranger.identity().start_time - 1;
            record[role] = json!(stranger.identity().beside(stranger.identity().pid, started));
        }
    });

    let client = start_gateway(&mut server).await;
    assert_eq!(wait_for_exit(&client, &terminal.id).await.exit, Some(Exit::unseen(Cause::Lost)));
    close(&client, &terminal.id).await;
    finish(server).await;
    stranger.assert_untouched().await;
}

#[tokio::test]
async fn a_terminal_of_another_host_is_neither_restarted_nor_signalled() {
    let (mut server, client) = start_with(hasty()).await;
    let terminal = sh(&client, &counted("echo up; exec cat")).await;
    wait_for_text(&client, &terminal.id, "up").await;
    stop_gateway(&mut server, Signal::TERM).await;
    cut_power(&server);
    // The pid and the start time match a process here, and only the host tells them apart.
    let namesake = Bystander::start();
    let (host, boot) = ("another-host".to_owned(), "another-boot".to_owned());
    let there = berth_shared::process::Identity { host, boot, ..namesake.identity() };
    edit_stored(&server, &terminal.id, |record| {
        (record["worker"], record["child"]) = (json!(there), json!(there));
    });

    let client = start_gateway(&mut server).await;
    let found = show(&client, &terminal.id).await;
    assert_eq!((found.liveness, found.pid), (Liveness::Unverifiable, None));
    assert!(found.problem.unwrap().contains("another host"));
    let again = client.call(TerminalRestart { id: terminal.id.clone(), incarnation: None }).await;
    assert_eq!(again.unwrap_err().code, Code::WrongHost);
    close(&client, &terminal.id).await;
    assert_eq!((list(&client).await, starts(&server)), (vec![], 1));
    assert_eq!(names_in(&server.terminal_tmp_dir()).len(), 1, "that path is the other host's");
    finish(server).await;
    namesake.assert_untouched().await;
}

#[tokio::test]
async fn a_worker_of_an_unknown_version_is_reported_counted_and_closed() {
    let (mut server, client) = start_with(hasty()).await;
    let (terminal, processes) = shell_with_stragglers(&server, &client).await;
    let neighbour = shell(&client).await;
    stop_gateway(&mut server, Signal::TERM).await;
    let path = server.runtime_dir().worker_report(&terminal.id);
    let mut report: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    (report["protocol"], report["release"]) = (json!(99), json!("99.0.0"));
    report["record"] = json!("of a shape that is yet to come");
    std::fs::write(&path, report.to_string()).unwrap();

    let client = start_gateway(&mut server).await;
    let strange = show(&client, &terminal.id).await;
    assert_eq!((strange.state, strange.liveness), (State::Running, Liveness::Unverifiable));
    assert!(strange.problem.unwrap().contains("99.0.0"));
    let refused = client.call(TerminalRead::all(terminal.id.clone())).await.unwrap_err();
    assert_eq!(refused.code, Code::WorkerUnreachable);
    let versions = async || {
        let workers = client.call(ServerStats {}).await.unwrap().workers;
        Vec::from_iter(workers.iter().map(|workers| (workers.protocol, workers.count)))
    };
    let current = (berth_shared::ipc::terminal::PROTOCOL, 1);
    assert_eq!(versions().await, [current, (99, 1)]);
    assert!(processes.iter().all(is_alive));

    close(&client, &terminal.id).await;
    assert_gone(&processes);
    assert!(!path.exists());
    assert_eq!(versions().await, [current]);
    assert_responds(&client, &neighbour.id).await;
    finish(server).await;
}

#[tokio::test]
async fn a_runtime_directory_deleted_under_a_gateway_comes_back_whole() {
    let (mut server, client) = start_with(hasty()).await;
    let (kept, doomed) = (shell(&client).await, shell(&client).await);
    let (runtime, processes) = (server.runtime_dir().clone(), [worker_of(&doomed)]);
    server.processes();
    delete_runtime_dir(&server);

    assert_responds(&client, &kept.id).await;
    close(&client, &doomed.id).await;
    assert_gone(&processes);
    let client = until("the socket to come back", async || server.client().await.ok()).await;
    assert_eq!(Vec::from_iter(list(&client).await.iter().map(lasting)), [lasting(&kept)]);
    let second = cli_error(&server, &["serve", "--listen", "127.0.0.1:0"]).await;
    assert_eq!(second.code, Code::AlreadyRunning);
    let mirrored = runtime.mirror().join(format!("{}.terminal", kept.id));
    eventually("the mirror to come back", async || mirrored.exists()).await;

    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(Vec::from_iter(list(&client).await.iter().map(lasting)), [lasting(&kept)]);
    assert_responds(&client, &kept.id).await;
    finish(server).await;
}

#[tokio::test]
async fn a_runtime_directory_deleted_with_no_gateway_loses_no_terminal_or_exit() {
    let (mut server, client) = start_with(hasty()).await;
    let id = shell(&client).await.id;
    let kept = client.call(TerminalRename { id, title: "build".into() }).await.unwrap();
    let leaver = sh(&client, "trap 'echo bye; exit 9' USR1; echo armed; read line").await;
    wait_for_text(&client, &leaver.id, "armed").await;
    let (layout, worker) = (tabs(&client).await, worker_of(&leaver));
    stop_gateway(&mut server, Signal::TERM).await;
    delete_runtime_dir(&server);
    signal(&identity(leaver.pid.unwrap()), Signal::USR1);
    wait_until_gone(&[worker]).await;

    let client = start_gateway(&mut server).await;
    assert_responds(&client, &kept.id).await;
    assert_eq!(lasting(&show(&client, &kept.id).await), lasting(&kept));
    assert_eq!(show(&client, &leaver.id).await.exit.unwrap().code, Some(9));
    assert_eq!(read(&client, &leaver.id).await, ["armed", "bye"]);
    assert_eq!(tabs(&client).await, layout);
    finish(server).await;
}
