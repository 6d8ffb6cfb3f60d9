//! `stats`, `/metrics`, the log's fleet line and the fleet's history.

use std::io::Write;

use berth_loadtest::fault::{Kind, isolated};
use berth_loadtest::http;
use berth_shared::Code;
use berth_shared::methods::TokenCreate;

use super::*;

const SERVER: &str = "import socket, time\na = b'x' * (50 << 20)\n\
    s = socket.create_server(('127.0.0.1', 0))\nprint('port', s.getsockname()[1], 'open')\n\
    end = time.time() + 600\nwhile time.time() < end: sum(range(200000)); time.sleep(0.02)";

async fn scrape(server: &Server, token: &str) -> http::Response {
    let bearer = format!("Bearer {token}");
    http::get(server.address(), "/metrics", &[("Authorization", &bearer)]).await.unwrap()
}

#[tokio::test]
async fn stats_tell_each_trees_processes_memory_cpu_and_ports_and_null_for_the_unmeasured() {
    // Only this test's calls take samples, so none is from before a program has started.
    let (server, client) = start_with(builder().env("BERTH_FLEET_SAMPLE_INTERVAL", "10m")).await;
    let dev = create(&client, &["sh", "-c", "python3 -c \"$0\"; :", SERVER]).await;
    wait_for_text(&client, &dev.id, "open").await;
    let port: u16 = read(&client, &dev.id).await[0].split(' ').nth(1).unwrap().parse().unwrap();
    let idle = create(&client, &["cat"]).await;
    let tree = |stats: &Stats, id| {
        stats.usage.as_ref()?.terminals.iter().find(|tree| tree.id == id).cloned()
    };
    let first = until("a sample", async || tree(&stats(&client).await, idle.id.clone())).await;
    assert_eq!((first.processes, first.cpu_percent, first.ports), (1, None, vec![]));

    let (stats, busy) = until("CPU time", async || {
        let stats = stats(&client).await;
        let busy = tree(&stats, dev.id.clone()).filter(|it| it.cpu_percent > Some(0.0))?;
        // The call before this one gives up its place only after its reply.
        (stats.queues.calls == 1).then_some((stats, busy))
    })
    .await;
    assert_eq!((busy.processes, &*busy.ports, &*busy.title), (2, &[port][..], "sh"));
    assert!((50 * MIB..80 * MIB).contains(&busy.memory_bytes), "{busy:?}");
    assert!(stats.fleet.memory_bytes >= Some(busy.memory_bytes));
    assert_eq!((stats.ptys.open, stats.sockets.unwrap().recv_q_bytes), (2, 0));
    assert!(stats.ptys.host_open >= Some(2));
    assert!(
        stats.fleet.limits.memory_max.unwrap().0 <= stats.memory.host_total_bytes.unwrap() / 4 * 3
    );
    finish(server).await;
}

#[tokio::test]
async fn metrics_need_a_token_show_what_it_may_see_and_hold_no_users_text() {
    let (server, client) = start().await;
    let title = Some("evil\"} 1\nberth_forged 1".to_owned());
    let mine = client.call(TerminalCreate { title, ..running(&["cat"]) }).await.unwrap();
    let other = create(&client, &["cat"]).await;
    assert_eq!(server.get("/metrics").await.unwrap().status, 401);
    assert_eq!(scrape(&server, "wrong").await.status, 401);

    let token = async |terminal| {
        let asked = TokenCreate { read_only: Some(true), terminal, ..Default::default() };
        client.call(asked).await.unwrap().token
    };
    let (all, series) =
        (token(None).await, |id| format!("berth_terminal_processes{{terminal=\"{id}\"}} 1"));
    let text = until("both trees", async || {
        Some(scrape(&server, &all).await.text()).filter(|text| text.contains(&series(&other.id)))
    })
    .await;
    assert!(
        text.contains("berth_terminals{state=\"running\"} 2") && text.ends_with("# EOF\n"),
        "{text}"
    );
    assert!(!text.contains("evil") && !text.contains("berth_terminal_memory_max_bytes{"), "{text}");
    let rules = include_str!("../../../../deploy/prometheus/alerts.yml");
    let words = rules.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    // A kernel need not measure pressure.
    for name in words.filter(|word| word.starts_with("berth_") && !word.contains("pressure")) {
        assert!(text.contains(&format!("# TYPE {name} ")), "the rules use {name}");
    }

    // A scrape that is slow to be answered has no trees.
    let one = token(Some(mine.id.clone())).await;
    let text = until("its own tree", async || {
        Some(scrape(&server, &one).await.text()).filter(|text| text.contains(&series(&mine.id)))
    })
    .await;
    assert!(
        !text.contains(other.id.as_str()) && !text.contains("berth_fleet_memory_bytes"),
        "{text}"
    );
    finish(server).await;
}

#[tokio::test]
async fn a_stalled_state_directory_is_named_while_stats_and_metrics_go_on() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let (server, client) = start_with(sampling_often().state_dir(disk.path().join("s"))).await;
        let token = server.token().await.unwrap();
        let stall = disk.stall().unwrap();
        create(&client, &["cat"]).await;
        let path = server.state_dir().display().to_string();
        eventually("the stall", async || stats(&client).await.stalled_paths == [&*path]).await;
        assert!(stats(&client).await.queues.store > 0);
        assert!(scrape(&server, &token).await.text().contains("berth_plane_ok{plane=\"store\"} 0"));
        drop(stall);
        eventually("its end", async || stats(&client).await.stalled_paths.is_empty()).await;
        finish(server).await;
    })
    .await;
}

#[tokio::test]
async fn after_the_machine_died_the_log_and_the_state_tell_the_fleets_size_and_each_tree() {
    let (mut server, client) = start_with(sampling_often()).await;
    assert_eq!(cli_error(&server, &["stats", "--offline"]).await.code, Code::NotFound);
    let small = create(&client, &["cat"]).await;
    let large = sh(&client, &hog(80)).await;
    eventually("the hog to be written down", async || {
        let printed = server.cli(&["stats", "--offline"]).await.unwrap().json().unwrap();
        printed["last"]["trees"][0]["memoryBytes"].as_u64() > Some(80 * MIB)
    })
    .await;
    eventually("the log's line", async || server.log().contains("terminals=2")).await;
    server.kill(Signal::KILL).await.unwrap();
    server.kill_all().unwrap();
    let [_, history] = berth_shared::paths::fleet_history(server.state_dir());
    let append = |text: &str| {
        let mut file = std::fs::File::options().append(true).open(&history).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    };
    append("\n{\"at\":\"20\0\0\0");

    let mut last = cli(&server, &["stats", "--offline"]).await["last"].take();
    assert_eq!(last["terminals"], 2);
    assert_eq!(
        [&last["trees"][0]["id"], &last["trees"][1]["id"]],
        [large.id.as_str(), small.id.as_str()]
    );
    assert!(last["trees"][0]["memoryBytes"].as_u64() > Some(80 * MIB));
    let log = server.log();
    let line = log.lines().rfind(|line| line.contains(" fleet ")).unwrap();
    assert!(line.contains("terminals=2") && line.contains(large.id.as_str()), "{line}");

    // The service comes back after the reboot, and has its own samples.
    (last["boot"], last["trees"]) = ("the next".into(), serde_json::json!([]));
    append(&format!("\n{last}"));
    let text = server.run(&["stats", "--offline"], b"").await.unwrap().stdout;
    assert!(
        text.split_once("Before the last reboot").unwrap().1.contains(large.id.as_str()),
        "{text}"
    );
}
