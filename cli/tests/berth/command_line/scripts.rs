//! The commands that scripts lean on, through lost replies and restarts of the gateway.

use berth_shared::Code;
use berth_shared::methods::ServerStats;

use super::proxy::Proxy;
use super::*;

/// A server, and a proxy to it that its commands know as `--host far`.
async fn start_behind_proxy() -> (Server, berth_client::Client, Proxy) {
    let (server, client) = start().await;
    let proxy = Proxy::plain(server.address()).await;
    add_host(&server, "far", &proxy.url, &server.token().await.unwrap()).await;
    (server, client, proxy)
}

#[tokio::test]
async fn binary_input_longer_than_the_queue_reaches_a_program_that_reads_late() {
    const LENGTH: usize = 3 << 20;
    let (server, client) = start().await;
    let script = format!(
        "cd '{}'; stty raw -echo; echo ready; until [ -e go ]; do sleep 0.05; done; \
         head -c {LENGTH} > got",
        server.root().display()
    );
    let id = sh(&client, &script).await.id;
    wait_for_text(&client, &id, "ready").await;
    let input: Vec<_> = (0..LENGTH).map(|n| (n ^ (n >> 8) ^ (n >> 16)) as u8).collect();
    let send = ["terminal", "send", id.as_str(), "--stdin", "--json", "--timeout"];

    let full = server.run(&[&send[..], &["0s"]].concat(), &input).await.unwrap().json().unwrap();
    assert_eq!(full["error"]["code"], "busy", "{full}");
    let taken = full["error"]["bytes"].as_u64().unwrap() as usize;
    let patient = [&send[..], &["60s"]].concat();
    let (rest, ()) = tokio::join!(server.run(&patient, &input[taken..]), async {
        let connected = async || client.call(ServerStats {}).await.unwrap().connections > 1;
        eventually("the command to connect", connected).await;
        std::fs::write(server.root().join("go"), "").unwrap();
    });
    assert_eq!(rest.unwrap().json().unwrap()["bytes"], LENGTH - taken);
    wait_for_exit(&client, &id).await;
    assert!(std::fs::read(server.root().join("got")).unwrap() == input);
    finish(server).await;
}

#[tokio::test]
async fn the_cursor_of_a_send_limits_wait_and_read_to_what_follows() {
    let (server, client) = start().await;
    let id =
        sh(&client, "stty -echo; echo old answer; read -r x; echo \"$x answer\"; cat").await.id;
    wait_for_text(&client, &id, r"old answer\n").await;
    let id = id.as_str();
    let sent = cli(&server, &["terminal", "send", id, "--text", "-x", "--keys", "y"]).await;
    assert_eq!(sent["bytes"], 3);
    let cursor = sent["cursor"].to_string();
    let wait = ["terminal", "wait", id, "--for", "text:answer\n", "--cursor", &cursor, "--timeout"];
    assert_eq!(cli_error(&server, &[&wait[..], &["100ms"]].concat()).await.code, Code::Timeout);
    cli(&server, &["terminal", "send", id, "--enter"]).await;
    cli(&server, &[&wait[..], &["60s"]].concat()).await;
    assert_eq!(
        plain(&server, &["terminal", "read", id, "--cursor", &cursor]).await,
        "-xy answer\n"
    );
    finish(server).await;
}

#[tokio::test]
async fn a_submit_takes_its_prompt_whole_or_not_at_all() {
    let (server, client) = start().await;
    let id = sh(&client, "stty -echo; echo ready; read x; echo \"got $x\"").await.id;
    wait_for_text(&client, &id, "ready").await;
    let submit = ["terminal", "send", id.as_str(), "--stdin", "--submit", "--json"];
    let refused = server.run(&submit, &[b'x'; 1 << 20]).await.unwrap().json().unwrap();
    assert_eq!(refused["error"]["code"], "limit_reached");
    assert!(server.run(&submit, b"a prompt").await.unwrap().status.success());
    wait_for_text(&client, &id, "^got a prompt$").await;
    finish(server).await;
}

#[tokio::test]
async fn a_call_whose_reply_is_lost_is_repeated_and_acts_once() {
    let (server, client, proxy) = start_behind_proxy().await;
    let unlucky = async |args: &[&str]| {
        proxy.lose_replies();
        let mut command =
            Background::start(&server, &[&["--host", "far", "--json"], args].concat());
        eventually("a reply to be lost", async || proxy.has_lost_a_reply()).await;
        proxy.cut();
        let result = command.object().await;
        assert!(command.finish().await.0.success(), "{result}");
        result
    };
    let created = unlucky(&["terminal", "create", "--", "sh", "-c", "read x; echo \"<$x>\""]).await;
    let [terminal] = &list(&client).await[..] else { panic!("there is not exactly one terminal") };
    assert_eq!(created["id"], terminal.id.as_str());
    let sent = unlucky(&["terminal", "send", terminal.id.as_str(), "--text", "once"]).await;
    assert_eq!(sent["bytes"], 4);
    send(&client, &terminal.id, "\r").await;
    wait_for_exit(&client, &terminal.id).await;
    assert_eq!(read(&client, &terminal.id).await, ["once", "<once>"]);
    finish(server).await;
}

#[tokio::test]
async fn follow_prints_each_line_once_across_restarts_and_ends_with_the_terminal() {
    let (mut server, client) = start().await;
    let script = "stty -echo; seq 3; printf half; read x; echo ' line'; read x; printf end";
    let id = sh(&client, script).await.id;
    wait_for_text(&client, &id, "half").await;
    let mut text = Background::start(&server, &["terminal", "read", id.as_str(), "-fn", "1"]);
    let mut json = Background::start(&server, &["terminal", "read", id.as_str(), "-f", "--json"]);
    assert_eq!(text.line().await.unwrap(), "3");
    assert_eq!(json.object().await["lines"], serde_json::json!(["1", "2", "3"]));
    for (signal, line) in [(Signal::KILL, "half line"), (Signal::TERM, "end")] {
        send(&restart(&mut server, signal).await, &id, "\r").await;
        assert_eq!(text.line().await.unwrap(), line);
        assert_eq!(json.object().await["lines"], serde_json::json!([line]));
    }
    assert_eq!(text.line().await, None);
    assert!(text.finish().await.0.success() && json.finish().await.0.success());
    finish(server).await;
}

#[tokio::test]
async fn lines_that_left_the_history_are_counted_on_standard_error() {
    let (server, client) = start_with(builder().env("BERTH_TERMINAL_HISTORY_LINES", "10")).await;
    let id = create(&client, &["seq", "500"]).await.id;
    wait_for_exit(&client, &id).await;
    let printed = server.run(&["terminal", "read", id.as_str(), "-f", "--cursor", "0"], b"").await;
    let printed = printed.unwrap();
    let skipped = 500 - printed.stdout.lines().count();
    assert!(printed.stderr.contains(&format!("skipped {skipped} lines")), "{printed:?}");
    finish(server).await;
}

#[tokio::test]
async fn wait_rides_out_a_restart_but_not_beyond_its_timeout() {
    let (mut server, client, proxy) = start_behind_proxy().await;
    let id = sh(&client, "read x; exit 5").await.id;
    let waiting = async |server: &Server, timeout| {
        let before = proxy.requests();
        let args = ["terminal", "wait", id.as_str(), "--for", "exit", "--timeout", timeout];
        let command =
            Background::start(server, &[&args[..], &["--json", "--host", "far"]].concat());
        eventually("the wait to begin", async || proxy.requests() >= before + 2).await;
        command
    };
    let (mut patient, mut hasty) = (waiting(&server, "60s").await, waiting(&server, "1s").await);
    server.kill(Signal::TERM).await.unwrap();
    assert_eq!(hasty.object().await["error"]["code"], "timeout");
    server.start().await.unwrap();
    send(&loaded(&server).await, &id, "\r").await;
    assert_eq!(patient.object().await["exit"]["code"], 5);
    assert!(patient.finish().await.0.success() && !hasty.finish().await.0.success());
    finish(server).await;
}

#[tokio::test]
async fn events_go_on_with_a_new_snapshot_after_a_restart() {
    let (mut server, client) = start().await;
    let mut json = Background::start(&server, &["events", "--json"]);
    let mut text = Background::start(&server, &["events"]);
    let first = json.object().await;
    assert_eq!(first["type"], "snapshot");
    assert!(text.line().await.unwrap().ends_with("snapshot: 0 terminals, 0 tabs"));

    let id = create(&client, &["cat"]).await.id;
    while !text.line().await.unwrap().contains(&format!("terminal {id} running \"cat\"")) {}
    let client = restart(&mut server, Signal::KILL).await;
    let second = loop {
        let event = json.object().await;
        if event["type"] == "snapshot" {
            break event;
        }
    };
    assert_ne!(second["epoch"], first["epoch"]);
    close(&client, &id).await;
    while !json.object().await.to_string().contains("tabRemoved") {}
    assert!(json.finish().await.0.success() && text.finish().await.0.success());
    finish(server).await;
}

#[tokio::test]
async fn stop_returns_once_the_server_is_gone_and_all_takes_the_terminals_too() {
    let (mut server, client) = start().await;
    let program = identity(create(&client, &["cat"]).await.pid.unwrap());
    server.processes();
    assert_eq!(cli(&server, &["stop"]).await["closed"], 0);
    assert!(!server.is_running() && is_alive(&program));
    server.exited().await.unwrap();
    assert_eq!(cli(&server, &["stop"]).await["pid"], Value::Null);
    assert!(cli_error(&server, &["stop", "--all"]).await.message.contains("1 terminal"));

    server.start().await.unwrap();
    assert_eq!(cli(&server, &["stop", "--all"]).await["closed"], 1);
    assert!(!server.is_running() && !is_alive(&program));
    server.none_left().await.unwrap();
    assert_eq!(cli(&server, &["stop", "--all"]).await["closed"], 0);
}
