//! How pages end, and that nothing of them stays.

use std::collections::HashSet;

use procfs::net::TcpState;
use procfs::process::{FDTarget, Process};

use super::*;

#[tokio::test]
async fn a_fifth_page_reclaims_the_idle_one_that_was_used_least_recently() {
    let ((server, client), site) = (start_with(browsing()).await, Site::start().await);
    let busy = open(&client, &site).await;
    let fetching = eval(&client, &busy, "fetch('/held').then((reply) => reply.status)");
    site.until_held(1).await;
    let (used, oldest, newest) =
        (open(&client, &site).await, open(&client, &site).await, open(&client, &site).await);
    eval(&client, &used, "1").await.unwrap();
    let doomed = processes(&client, &oldest).await;

    let fifth = client.call(site.at("/")).await.unwrap();
    assert_eq!(fifth.reclaimed.as_ref(), Some(&oldest));
    assert_gone(&doomed);
    assert_ended(&eval(&client, &oldest, "1").await.unwrap_err(), "reclaimed");
    let open_now = open_pages(&client).await;
    assert_eq!(open_now, [busy, used, newest, fifth.page.id]);

    let others = open_now[1..].iter().map(|id| eval(&client, id, "(await fetch('/held')).status"));
    let calls: Vec<_> = others.chain([fetching]).collect();
    site.until_held(4).await;
    assert_eq!(client.call(site.at("/")).await.unwrap_err().code, Code::Busy);
    site.release();
    for call in calls {
        assert_eq!(call.await.unwrap(), 200);
    }
    let tmp_dir = server.terminal_tmp_dir();
    cli(&server, &["stop", "--all"]).await;
    server.none_left().await.unwrap();
    assert_eq!(names_in(&tmp_dir), [""; 0]);
}

#[tokio::test]
async fn hung_pages_are_killed_and_reported_while_a_page_that_waits_for_its_server_lives() {
    let ((server, client), site) = (start_with(browsing()).await, Site::start().await);
    let (patient, spinning, frozen) =
        (open(&client, &site).await, open(&client, &site).await, open(&client, &site).await);
    // It is silent from before the others are until after they have been killed.
    let slow = PageOpen { id: Some(patient.clone()), ..site.at("/held") };
    let caller = client.clone();
    let loading = tokio::spawn(async move { caller.call(slow).await });
    site.until_held(1).await;

    let (spun, stopped) = (processes(&client, &spinning).await, processes(&client, &frozen).await);
    renderers(&stopped).iter().for_each(|renderer| _ = signal(renderer, Signal::STOP));
    let (script, load) =
        tokio::join!(eval(&client, &spinning, "while(true){}"), client.call(site.at("/spin")));
    assert_ended(&script.unwrap_err(), "hung");
    assert_gone(&spun);
    assert_ended(&load.unwrap_err(), "hung");
    // No call is waiting on this one.
    eventually("the frozen page's end", async || !stopped.iter().any(is_alive)).await;
    assert_ended(&eval(&client, &frozen, "1").await.unwrap_err(), "hung");

    site.release();
    assert_eq!(loading.await.unwrap().unwrap().page.document.title, "At last");
    assert_eq!(eval(&client, &patient, "6 * 7").await.unwrap(), 42);
    let listed = cli(&server, &["page", "list", "--all"]).await;
    let causes: Value =
        listed["pages"].as_array().unwrap().iter().map(|it| it["cause"].clone()).collect();
    assert_eq!(causes, json!([null, "hung", "hung", "hung"]));
    eventually("the log", async || server.log().contains(&format!("page={frozen} cause=Hung")))
        .await;

    let crashing = processes(&client, &patient).await;
    renderers(&crashing).iter().for_each(|renderer| _ = signal(renderer, Signal::KILL));
    eventually("the crashed page's end", async || !crashing.iter().any(is_alive)).await;
    assert_ended(&eval(&client, &patient, "1").await.unwrap_err(), "crashed");
    finish(server).await;
}

#[tokio::test]
async fn a_page_goes_with_its_worktree_and_with_a_killed_gateway() {
    let ((mut server, client), site) = (start_with(browsing()).await, Site::start().await);
    let init =
        "git init -q app; git -C app -c user.name=T -c user.email=t@t commit -qm a --allow-empty";
    let mut shell = std::process::Command::new("sh");
    assert!(shell.args(["-ec", init]).current_dir(server.root()).status().unwrap().success());
    cli(&server, &["repo", "add", "./app"]).await;
    let tree = cli(&server, &["worktree", "create", "--repo", "app", "--name", "fix"]).await;
    let cwd = tree["path"].as_str().map(str::to_owned);
    let inside = client.call(PageOpen { cwd, ..site.at("/") }).await.unwrap().page;
    assert_eq!(json!(inside.worktree), tree["id"]);
    let outside = open(&client, &site).await;

    let doomed = processes(&client, &inside.id).await;
    cli(&server, &["worktree", "rm", "fix"]).await;
    assert_gone(&doomed);
    assert_eq!(open_pages(&client).await, std::slice::from_ref(&outside));
    assert_ended(&eval(&client, &inside.id, "1").await.unwrap_err(), "closed");

    let doomed = processes(&client, &outside).await;
    server.kill(Signal::KILL).await.unwrap();
    eventually("the page to end by itself", async || !doomed.iter().any(is_alive)).await;
    for folder in names_in(&server.terminal_tmp_dir()) {
        assert_eq!(names_in(&server.terminal_tmp_dir().join(folder)), [""; 0]);
    }
    server.start().await.unwrap();
    let client = loaded(&server).await;
    assert_eq!(eval(&client, &outside, "1").await.unwrap_err().code, Code::NotFound);
    eventually("what it left to be cleared", async || {
        show(&client, &outside.terminal()).await.closed_at.is_some()
            && names_in(&server.terminal_tmp_dir()).is_empty()
            && names_in(&server.runtime_dir().workers()).iter().all(|name| !name.starts_with("p_"))
    })
    .await;
    assert_eq!(names_in(&server.home()).iter().find(|name| *name == ".config"), None);
    finish(server).await;
}

#[tokio::test]
async fn a_page_is_in_no_list_of_terminals_and_out_of_reach_of_viewers_and_other_users() {
    let ((server, client), site) = (start_with(browsing()).await, Site::start().await);
    let viewer = TokenCreate { read_only: Some(true), ..Default::default() };
    let viewer = server.remote(&client.call(viewer).await.unwrap().token).await.unwrap();
    let mut events = client.subscribe_json(None).await.unwrap();
    let id = open(&client, &site).await;

    let marker = create(&client, &["cat"]).await.id;
    let mut seen = String::new();
    while !seen.contains(marker.as_str()) {
        seen += &patiently("an event", events.recv()).await.unwrap().to_string();
    }
    for (caller, method) in [
        (&client, "terminal.list"),
        (&client, "workspace.get"),
        (&viewer, "terminal.activity"),
        (&viewer, "terminal.usage"),
    ] {
        seen += &caller.call_json(method, json!({})).await.unwrap().to_string();
    }
    assert!(!seen.contains(id.as_str()), "{seen}");
    let console = viewer.call(TerminalRead::all(id.terminal())).await;
    assert_eq!(console.unwrap_err().code, Code::Forbidden);
    let status = viewer.call_json("agent.wait", json!({ "id": id, "timeout": "1s" })).await;
    assert_eq!(status.unwrap_err().code, Code::Forbidden);

    let running = processes(&client, &id).await;
    let descriptors = running.iter().filter_map(|it| Process::new(it.pid as i32).ok()?.fd().ok());
    let sockets: HashSet<_> = (descriptors.flatten().flatten())
        .filter_map(|fd| if let FDTarget::Socket(inode) = fd.target { Some(inode) } else { None })
        .collect();
    assert!(!sockets.is_empty());
    let tcp =
        procfs::net::tcp().unwrap().into_iter().chain(procfs::net::tcp6().unwrap_or_default());
    let mut listening = tcp.filter(|entry| entry.state == TcpState::Listen);
    let ours = listening.find(|entry| sockets.contains(&entry.inode));
    assert_eq!(ours.map(|entry| entry.local_address), None);
    finish(server).await;
}

#[tokio::test]
async fn a_page_is_held_to_the_memory_limit_of_a_terminal() {
    let limited = browsing().env("BERTH_TERMINAL_MEMORY_MAX", "500M");
    let ((server, client), site) = (start_with(limited).await, Site::start().await);
    let id = open(&client, &site).await;
    let running = processes(&client, &id).await;
    let hog = "let kept = [];
        while (kept.length < 80) {
            kept.push(new Uint8Array(8 << 20).fill(1));
            await new Promise((done) => setTimeout(done));
        }
        await new Promise(() => {})";
    assert_ended(&eval(&client, &id, hog).await.unwrap_err(), "out_of_memory");
    assert_gone(&running);
    finish(server).await;
}
