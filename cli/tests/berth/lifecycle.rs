//! Closed means gone: creates, closes and exits, and what each leaves behind.

use berth_shared::Code;
use berth_shared::methods::TerminalCreate;
use berth_shared::terminal::{Cause, Exit, Liveness, State};
use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt, stream};
use serde_json::json;

use crate::remains::*;
use crate::support::*;

#[tokio::test]
async fn nothing_is_left_when_close_reports_success() {
    let (server, client) = start_with(hasty()).await;
    let (terminal, processes) = shell_with_stragglers(&server, &client).await;
    let neighbour = shell(&client).await;

    let closed = close(&client, &terminal.id).await;
    assert_gone(&processes);
    assert_eq!((closed.state, closed.liveness), (State::Ended, Liveness::Exited));
    assert_eq!(closed.exit.unwrap().cause, Cause::Closed);
    assert_responds(&client, &neighbour.id).await;
    finish(server).await;
}

#[tokio::test]
async fn nothing_is_left_after_a_typed_exit_and_a_close_keeps_the_cause() {
    let (server, client) = start_with(hasty()).await;
    let (terminal, processes) = shell_with_stragglers(&server, &client).await;

    send(&client, &terminal.id, "exit 3\r").await;
    let ended = wait_for_exit(&client, &terminal.id).await;
    assert_gone(&processes);
    until_tmp_dirs(&server, 0).await;
    assert_eq!(ended.exit, Some(Exit { cause: Cause::Exited, code: Some(3), signal: None }));
    assert_eq!(ended.closed_at, None);
    assert_eq!(close(&client, &terminal.id).await.exit, ended.exit);
    finish(server).await;
}

#[tokio::test]
async fn fifty_closes_at_once_leave_no_process_file_or_descriptor() {
    let (server, client) = start_with(hasty()).await;
    let descriptors = || names_in(format!("/proc/{}/fd", server.gateway().pid).as_ref()).len();
    let baseline = descriptors();
    let crowd = stream::iter(0..50).map(|_| shell_with_stragglers(&server, &client));
    let crowd: Vec<_> = crowd.buffered(4).collect().await;
    assert_eq!(names_in(&server.terminal_tmp_dir()).len(), 50);

    join_all(crowd.iter().map(async |(terminal, processes)| {
        close(&client, &terminal.id).await;
        assert_gone(processes);
    }))
    .await;
    let runtime = server.runtime_dir();
    for dir in [server.terminal_tmp_dir(), runtime.workers(), runtime.mirror()] {
        eventually(&format!("{dir:?} to be empty"), async || names_in(&dir).is_empty()).await;
    }
    eventually("the descriptors to be released", async || descriptors() <= baseline).await;
    assert_eq!((list(&client).await, tabs(&client).await), (vec![], vec![]));
    finish(server).await;
}

#[tokio::test]
async fn close_succeeds_twice_and_with_its_row_and_its_folder_gone() {
    let (mut server, client) = start_with(hasty()).await;
    let folder = server.root().join("project");
    std::fs::create_dir(&folder).unwrap();
    let cwd = Some(folder.to_str().unwrap().to_owned());
    let terminal = client.call(TerminalCreate { cwd, ..running(&["cat"]) }).await.unwrap();
    let processes = [identity(terminal.pid.unwrap()), worker_of(&terminal)];
    stop_gateway(&mut server, Signal::TERM).await;
    std::fs::remove_dir(&folder).unwrap();
    std::fs::remove_dir_all(server.runtime_dir().mirror()).unwrap();
    assert_eq!(database(&server).execute("DELETE FROM records", []).unwrap(), 2);

    let client = start_gateway(&mut server).await;
    let (first, second) = tokio::join!(close(&client, &terminal.id), close(&client, &terminal.id));
    assert_gone(&processes);
    assert_eq!(first, second);
    assert_eq!(close(&client, &terminal.id).await, first);
    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(list(&client).await, []);
    assert_eq!(close(&client, &terminal.id).await, first);
    finish(server).await;
}

#[tokio::test]
async fn a_close_survives_the_gateways_death_at_each_step() {
    let (mut server, mut client) = start_with(builder().env("BERTH_TERMINAL_GRACE", "1s")).await;
    let script = "for step in INT HUP; do trap \": > $BERTH_TERMINAL_ID.$step\" $step; done
        trap '' TERM; echo armed; while :; do read line; done";
    for step in ["sent", "INT", "HUP", "acknowledged"] {
        let terminal = sh(&client, &counted(script)).await;
        let (id, processes) =
            (&terminal.id, [identity(terminal.pid.unwrap()), worker_of(&terminal)]);
        wait_for_text(&client, id, "armed").await;
        let mark = server.home().join(format!("{id}.{step}"));
        let reached = eventually(step, async || step == "sent" || mark.exists());
        let closing = client.call(berth_shared::methods::TerminalClose { id: id.clone() });
        tokio::select! {
            biased;
            closed = closing => drop(closed.unwrap()),
            () = reached => {}
        }
        server.kill(Signal::KILL).await.unwrap();

        // From its first signal on, a close needs no gateway and cannot be forgotten.
        let begun = step != "sent";
        if begun {
            wait_until_gone(&processes).await;
        }
        client = start_gateway(&mut server).await;
        assert!(!begun || list(&client).await.is_empty(), "it came back after {step}");
        assert_eq!(close(&client, id).await.exit.unwrap().cause, Cause::Closed, "{step}");
        assert_gone(&processes);
    }
    assert_eq!((tabs(&client).await, starts(&server)), (vec![], 4));
    finish(server).await;
}

#[tokio::test]
async fn a_terminal_can_close_itself() {
    let (server, client) = start_with(hasty()).await;
    let (terminal, processes) = shell_with_stragglers(&server, &client).await;
    send(&client, &terminal.id, &format!("'{}' terminal close $BERTH_TERMINAL_ID\r", binary()))
        .await;
    assert!(wait_for_exit(&client, &terminal.id).await.closed_at.is_some());
    assert_gone(&processes);
    finish(server).await;
}

#[tokio::test]
async fn a_create_whose_reply_was_lost_starts_one_terminal() {
    let (mut server, client) = start_with(hasty()).await;
    let script = counted("echo up; exec cat");
    let create = TerminalCreate { key: Some("once".into()), ..running(&["sh", "-c", &script]) };
    let mut socket = server.websocket(Some(&server.token().await.unwrap())).await.unwrap();
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "terminal.create", "params": create});
    socket.send(call.to_string().into()).await.unwrap();
    drop(socket);

    let retries = join_all((0..8).map(|_| client.call(create.clone()))).await;
    let first = retries[0].clone().unwrap();
    assert!(
        retries.iter().all(|retry| retry.as_ref().map(lasting) == Ok(lasting(&first))),
        "{retries:?}"
    );
    wait_for_text(&client, &first.id, "up").await;
    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(lasting(&client.call(create.clone()).await.unwrap()), lasting(&first));
    let closed = close(&client, &first.id).await;
    assert_eq!(client.call(create).await.unwrap(), closed);
    assert_eq!((list_all(&client).await.len(), starts(&server)), (1, 1));
    finish(server).await;
}

#[tokio::test]
async fn a_create_that_failed_leaves_nothing_even_if_the_store_never_hears() {
    let (mut server, client) = start_with(hasty()).await;
    let store = store_worker(&server).await;
    signal(&store, Signal::STOP);
    let keyed = |command| TerminalCreate { key: Some("job".into()), ..running(&[command]) };
    assert_eq!(client.call(keyed("no-such-program")).await.unwrap_err().code, Code::FailedToStart);
    eventually("its files to go", async || names_in(&server.runtime_dir().workers()).is_empty())
        .await;
    server.kill(Signal::KILL).await.unwrap();
    signal(&store, Signal::KILL);

    let client = start_gateway(&mut server).await;
    assert_eq!((list_all(&client).await, tabs(&client).await), (vec![], vec![]));
    assert_eq!(client.call(keyed("cat")).await.unwrap().state, State::Running);
    finish(server).await;
}

#[tokio::test]
async fn the_last_output_and_the_code_of_a_quick_program_are_always_kept() {
    let (mut server, client) = start_with(hasty().env("BERTH_TERMINAL_HISTORY_LINES", "100")).await;
    let seven = Some(Exit { cause: Cause::Exited, code: Some(7), signal: None });
    let runs = stream::iter(0..200).map(async |_| {
        let id = sh(&client, "seq 20000; printf END; exit 7").await.id;
        assert_eq!(wait_for_exit(&client, &id).await.exit, seven);
        assert!(read(&client, &id).await.ends_with(&["20000".into(), "END".into()]));
        id
    });
    let ids: Vec<_> = runs.buffer_unordered(4).collect().await;

    let client = restart(&mut server, Signal::KILL).await;
    for id in &ids {
        assert_eq!(show(&client, id).await.exit, seven);
        assert!(read(&client, id).await.ends_with(&["20000".into(), "END".into()]));
    }
    finish(server).await;
}

#[tokio::test]
async fn children_start_as_from_a_login_whatever_started_the_server() {
    let inherited =
        [("CLAUDECODE", "1"), ("TMUX", "/tmp/tmux-0/default,1,0"), ("API_KEY", "secret")];
    let odd = [&inherited[..], &[("TERM", "dumb"), ("LC_ALL", "C")]].concat();
    for environment in [vec![], odd] {
        let mut server = hasty().prepare().unwrap();
        let serve = server.serve_command();
        let ours = serve.get_envs().filter_map(|(name, value)| {
            Some((name.to_str().filter(|name| name.starts_with("BERTH_"))?, value?))
        });
        let mut parent = std::process::Command::new("/bin/sh");
        let script = "trap '' INT QUIT HUP PIPE; umask 077; exec 7< /dev/null; exec \"$@\"";
        parent.args(["-c", script, "sh", binary()]).args(serve.get_args()).env_clear().envs(ours);
        parent.env("XDG_CONFIG_HOME", server.config_home()).envs(environment);
        server.start_with(parent).await.unwrap();
        let client = loaded(&server).await;

        let cat = TerminalCreate { cwd: Some("/".into()), ..running(&["cat"]) };
        let terminal = client.call(cat).await.unwrap();
        send(&client, &terminal.id, "hello\r").await;
        wait_for_text(&client, &terminal.id, "hello\nhello").await;
        let child = procfs::process::Process::new(terminal.pid.unwrap() as i32).unwrap();
        let (variables, status) = (child.environ().unwrap(), child.status().unwrap());
        let variable = |name: &str| variables.get(std::ffi::OsStr::new(name))?.to_str();
        assert_eq!(variable("TERM"), Some("xterm-256color"));
        assert_eq!((variable("LANG"), variable("LC_ALL")), (Some("C.UTF-8"), None));
        assert_eq!(variable("BERTH_TERMINAL_ID"), Some(terminal.id.as_str()));
        assert!(variable("PATH").is_some() && variable("HOME").is_some());
        assert_eq!(inherited.map(|(name, _)| variable(name)), [None; 3]);
        assert_eq!(variable("BERTH_TERMINAL_GRACE"), None);
        assert_eq!((status.sigign, status.sigblk, status.umask), (0, 0, Some(0o077)));
        assert_eq!(names_in(format!("/proc/{}/fd", child.pid).as_ref()), ["0", "1", "2"]);
        assert_eq!(child.stat().unwrap().session, child.pid);
        finish(server).await;
    }
}

#[tokio::test]
async fn a_call_that_comes_the_moment_a_terminal_is_listed_does_not_end_its_start() {
    use berth_shared::methods::TerminalRead;
    use berth_shared::terminal::State;
    use berth_shared::workspace::{Change, Event};

    let (server, client) = start().await;
    let eager = server.client().await.unwrap();
    let mut events = eager.subscribe().await.unwrap();
    let reader = tokio::spawn(async move {
        while let Some(event) = events.recv().await {
            let Event::Changes { changes, .. } = event else { continue };
            for change in changes {
                if let Change::Terminal { terminal } = change
                    && terminal.state == State::Starting
                {
                    let _ = eager.call(TerminalRead::all(terminal.id)).await;
                }
            }
        }
    });
    for _ in 0..60 {
        create(&client, &["cat"]).await;
    }
    reader.abort();
    finish(server).await;
}
