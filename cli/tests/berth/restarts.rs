//! Terminals outlive the gateway, and start again only when someone asks.

use std::os::unix::process::CommandExt;

use berth_client::Client;
use berth_shared::Code;
use berth_shared::methods::{TerminalCreate, TerminalRestart};
use berth_shared::terminal::{Cause, Exit, Liveness, State, Terminal};
use rustix::process::{Pid, kill_process_group};

use crate::remains::*;
use crate::support::*;

/// Counts, and notes in a file how far it has come. A file ends the count, and not input:
/// `read -t` can drop a line that comes just as it times out.
const COUNTER: &str = r#"n=0
    until test -e "$HOME/stop"; do echo $((++n)); echo >> "$HOME/count"; sleep 0.02; done
    stty size; exec cat"#;

async fn run_again(client: &Client, terminal: &Terminal) -> berth_shared::Result<Terminal> {
    let (id, incarnation) = (terminal.id.clone(), Some(terminal.incarnation));
    client.call(TerminalRestart { id, incarnation }).await
}

#[tokio::test]
async fn terminals_count_and_exit_through_every_end_of_the_gateway() {
    let mut server = hasty().prepare().unwrap();
    // A terminal signals its whole foreground group, and so does this test.
    let start_as_a_job = async |server: &mut Server| {
        // Under `nohup`, the server would inherit that SIGHUP is ignored.
        let mut serve = serve_through(server, "env", &["--default-signal=HUP"]);
        serve.process_group(0);
        server.start_with(serve).await.unwrap();
        loaded(server).await
    };
    let mut client = start_as_a_job(&mut server).await;
    let sized =
        TerminalCreate { cols: Some(91), rows: Some(17), ..running(&["bash", "-c", COUNTER]) };
    let counter = client.call(sized).await.unwrap();
    let count_file = server.home().join("count");
    let count = || std::fs::read(&count_file).unwrap_or_default().len();

    for ending in [Signal::KILL, Signal::INT, Signal::HUP, Signal::TERM] {
        let leaver = sh(&client, "trap 'echo bye; exit 9' USR1; echo armed; read line").await;
        wait_for_text(&client, &leaver.id, "armed").await;
        server.processes();
        let group = Pid::from_raw(server.gateway().pid as i32).unwrap();
        kill_process_group(group, ending).unwrap();
        assert_eq!(server.exited().await.unwrap().success(), ending != Signal::KILL);

        let (before, worker) = (count(), worker_of(&leaver));
        signal(&identity(leaver.pid.unwrap()), Signal::USR1);
        wait_until_gone(&[worker]).await;
        eventually("the count to go on", async || count() > before + 2).await;
        client = start_as_a_job(&mut server).await;
        assert_eq!(lasting(&show(&client, &counter.id).await), lasting(&counter), "{ending:?}");
        let exit = show(&client, &leaver.id).await.exit;
        assert_eq!(exit, Some(Exit { cause: Cause::Exited, code: Some(9), signal: None }));
        assert_eq!(read(&client, &leaver.id).await, ["armed", "bye"]);
    }

    std::fs::write(server.home().join("stop"), "").unwrap();
    wait_for_text(&client, &counter.id, r"^17 91\n").await;
    send(&client, &counter.id, "typed\r").await;
    wait_for_text(&client, &counter.id, "typed\ntyped").await;
    let lines = read(&client, &counter.id).await;
    let numbers: Vec<usize> = lines.iter().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=count()));
    finish(server).await;
}

#[tokio::test]
async fn a_gateway_whose_binary_was_replaced_still_creates_and_hands_over() {
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("berth");
    // By another process: a neighbouring test's fork could hold the copy open, and so keep it busy.
    let install = || {
        let copied = std::process::Command::new("cp").arg(binary()).arg(&installed).status();
        assert!(copied.unwrap().success());
    };
    install();
    let (mut server, client) = start_with(Server::builder(&installed)).await;
    let before = shell(&client).await;

    std::fs::remove_file(&installed).unwrap();
    std::fs::write(&installed, "half of a download").unwrap();
    let between = shell(&client).await;
    close(&client, &shell(&client).await.id).await;
    until_tmp_dirs(&server, 2).await;

    std::fs::remove_file(&installed).unwrap();
    install();
    let client = restart(&mut server, Signal::TERM).await;
    for terminal in [before, between] {
        assert_eq!(lasting(&show(&client, &terminal.id).await), lasting(&terminal));
        assert_responds(&client, &terminal.id).await;
    }
    finish(server).await;
}

#[tokio::test]
async fn a_gateway_that_would_end_with_a_terminal_says_so() {
    let (server, _client) = start_with(builder().env("BERTH_TERMINAL_ID", "t_outer")).await;
    let warns = |line: &str| line.contains("stops when that ends") && line.contains("t_outer");
    eventually("the warning", async || server.log().lines().any(warns)).await;
    finish(server).await;
}

#[tokio::test]
async fn what_has_exited_is_not_started_again_by_looking_or_by_a_new_gateway() {
    let (mut server, client) = start_with(hasty().env("SHELL", "/bin/sh")).await;
    let profile = format!("[ \"$BERTH_READING_PROFILE\" ] && return; {}", counted(""));
    std::fs::write(server.home().join(".profile"), profile).unwrap();
    let id = create(&client, &[]).await.id;
    send(&client, &id, "exit 0\r").await;
    let ended = wait_for_exit(&client, &id).await;
    assert_eq!(starts(&server), 1);

    for ending in [Signal::KILL, Signal::TERM] {
        let client = restart(&mut server, ending).await;
        let attach = berth_shared::methods::TerminalAttach::new(id.clone());
        let mut stream = client.attach(attach).await.unwrap();
        patiently("the stream to end", async { while stream.next().await.is_some() {} }).await;
        assert_eq!(list_all(&client).await, std::slice::from_ref(&ended));
        assert_eq!((tabs(&client).await, starts(&server)), (vec![], 1));
    }
    finish(server).await;
}

#[tokio::test]
async fn after_a_reboot_terminals_are_lost_with_their_screens_until_restarted() {
    let (mut server, client) = start_with(hasty()).await;
    let kept = sh(&client, &counted("echo run $(wc -l < starts); exec cat")).await;
    let closed = close(&client, &create(&client, &["cat"]).await.id).await;
    wait_for_text(&client, &kept.id, "run 1").await;
    let layout = tabs(&client).await;
    stop_gateway(&mut server, Signal::TERM).await;
    cut_power(&server);

    let client = start_gateway(&mut server).await;
    let [lost] = list(&client).await.try_into().unwrap();
    assert_eq!((lost.state, lost.liveness, lost.pid), (State::Ended, Liveness::Exited, None));
    assert_eq!(lost.exit, Some(Exit::unseen(Cause::Lost)));
    assert_eq!(read(&client, &kept.id).await, ["run 1"]);
    assert_eq!((tabs(&client).await, starts(&server)), (layout.clone(), 1));
    eventually("its TMPDIR to go", async || names_in(&server.terminal_tmp_dir()).is_empty()).await;
    assert_eq!(run_again(&client, &closed).await.unwrap_err().code, Code::TerminalClosed);

    let again = run_again(&client, &lost).await.unwrap();
    assert_eq!((&again.id, again.incarnation, again.state), (&kept.id, 2, State::Running));
    wait_for_text(&client, &kept.id, "(?s)run 1.*run 2").await;
    assert_eq!(tabs(&client).await, layout);
    finish(server).await;
}

#[tokio::test]
async fn a_repeated_restart_starts_one_process_below_the_old_history() {
    let (mut server, client) = start_with(hasty()).await;
    let script = counted("seq -f \"$(wc -l < starts):%g\" 100; read line; exit 4");
    let first = sh(&client, &script).await;
    assert_eq!(run_again(&client, &first).await.unwrap_err().code, Code::StillRunning);
    wait_for_text(&client, &first.id, "1:100").await;
    send(&client, &first.id, "\r").await;
    wait_for_exit(&client, &first.id).await;

    let (second, twin) = tokio::join!(run_again(&client, &first), run_again(&client, &first));
    let second = second.unwrap();
    assert_eq!((second.incarnation, &second.exit, second.ended_at), (2, &None, None));
    assert_eq!(lasting(&twin.unwrap()), lasting(&second));
    wait_for_text(&client, &first.id, "2:100").await;
    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(lasting(&run_again(&client, &first).await.unwrap()), lasting(&second));

    let mut lines = read(&client, &first.id).await;
    lines.retain(|line| line.contains(':'));
    let expected = (1..=2).flat_map(|run| (1..=100).map(move |line| format!("{run}:{line}")));
    assert_eq!((lines, starts(&server)), (expected.collect(), 2));
    finish(server).await;
}

#[tokio::test]
async fn a_restart_that_cannot_start_keeps_the_old_screen_and_exit() {
    let (mut server, client) = start_with(hasty()).await;
    let folder = server.root().join("project");
    std::fs::create_dir(&folder).unwrap();
    let cwd = Some(folder.to_str().unwrap().to_owned());
    let create = TerminalCreate { cwd, ..running(&["sh", "-c", "echo last words; exit 5"]) };
    let ended = wait_for_exit(&client, &client.call(create).await.unwrap().id).await;
    std::fs::remove_dir(&folder).unwrap();

    let error = run_again(&client, &ended).await.unwrap_err();
    assert_eq!(error.code, Code::FailedToStart);
    assert!(error.message.contains("enter the directory"), "{error:?}");
    // A caller that missed the error and asks again must not hear of a success.
    assert_eq!(run_again(&client, &ended).await.unwrap_err().code, Code::FailedToStart);
    let client = restart(&mut server, Signal::KILL).await;
    let after = show(&client, &ended.id).await;
    assert_eq!(
        (after.state, &after.exit, after.ended_at),
        (State::Ended, &ended.exit, ended.ended_at)
    );
    assert_eq!(read(&client, &ended.id).await, ["last words"]);

    std::fs::create_dir(&folder).unwrap();
    run_again(&client, &after).await.unwrap();
    wait_for_text(&client, &ended.id, "(?s)last words.*last words").await;
    finish(server).await;
}

#[tokio::test]
async fn terminals_outlive_the_terminal_in_which_their_gateway_was_started() {
    for kills_worker in [false, true] {
        let (mut server, client) = start_with(hasty()).await;
        let berth = binary();
        let script = format!(
            "until [ -e go ]; do sleep 0.02; done
            '{berth}' serve --listen 0 & until [ -e leave ]; do sleep 0.02; done"
        );
        let outer = sh(&client, &script).await;
        server.kill(Signal::TERM).await.unwrap();
        std::fs::write(server.home().join("go"), "").unwrap();
        let client = until("the inner gateway", async || server.client().await.ok()).await;
        let stats = cli(&server, &["stats"]).await;
        let gateway = identity(stats["pid"].as_u64().unwrap() as u32);
        let inner = shell(&client).await;
        let outer_worker = worker_of(&outer);
        server.processes();

        if kills_worker {
            signal(&outer_worker, Signal::KILL);
        } else {
            std::fs::write(server.home().join("leave"), "").unwrap();
        }
        wait_until_gone(&[gateway]).await;
        server.start().await.unwrap();
        let client = loaded(&server).await;
        wait_for_exit(&client, &outer.id).await;
        wait_until_gone(&[outer_worker]).await;
        assert_eq!(lasting(&show(&client, &inner.id).await), lasting(&inner));
        assert_responds(&client, &inner.id).await;
        finish(server).await;
    }
}

#[tokio::test]
async fn another_server_inside_a_terminal_ends_with_it_and_so_do_its_terminals() {
    let (server, client) = start_with(hasty()).await;
    let berth = format!("'{}' --state-dir $PWD/other --runtime-dir $TMPDIR/r", binary());
    let script = format!(
        "{berth} serve --listen 0 &
        until {berth} terminal create --json -- cat >inner.json; do sleep 0.05; done
        echo created; exec cat"
    );
    let outer = sh(&client, &script).await;
    wait_for_text(&client, &outer.id, "created").await;
    let inner = std::fs::read(server.home().join("inner.json")).unwrap();
    let inner: Terminal = serde_json::from_slice(&inner).unwrap();
    let processes = [worker_of(&inner), identity(inner.pid.unwrap())];
    close(&client, &outer.id).await;
    assert_gone(&processes);
    finish(server).await;
}
