//! What read-only and one-terminal tokens may call, send and see.

use berth_shared::Code;
use berth_shared::frame::{Body, End, View};
use berth_shared::ids::ClientId;
use berth_shared::methods::{Call, ServerStats, TerminalAttach, TerminalRename, WorkspaceGet};
use serde_json::{Value, json};

use super::*;
use crate::support::*;

const VIEWING: &[&str] = &[
    "terminal.show",
    "terminal.read",
    "terminal.wait",
    "terminal.attach",
    "push.seen",
    "agent.result",
    "agent.explain",
];
const OVERVIEW: &[&str] = &[
    "auth.login",
    "auth.logout",
    "push.key",
    "push.subscribe",
    "push.unsubscribe",
    "push.test",
    "server.ping",
    "server.stats",
    "terminal.list",
    "terminal.search",
    "terminal.activity",
    "terminal.usage",
    "workspace.get",
    "workspace.latest",
    "events.subscribe",
];
const LISTS: &[&str] = &["repo.list", "worktree.list", "worktree.show", "agent.list", "agent.wait"];
const CONTROL: &[&str] = &[
    "workspace.focus",
    "terminal.rename",
    "terminal.resize",
    "terminal.restart",
    "terminal.close",
    "terminal.send",
    "terminal.upload",
    "terminal.jobs",
    "agent.report",
    "agent.tell",
    "agent.withdraw",
    "agent.answer",
    "agent.sleep",
];

/// Well-formed parameters, so that a refusal is about the token. A new method has to be added.
fn params(method: &str, id: &TerminalId) -> Value {
    match method {
        "terminal.split" | "terminal.show" | "terminal.restart" | "terminal.close"
        | "terminal.read" | "terminal.attach" | "terminal.jobs" => json!({ "id": id }),
        "terminal.rename" => json!({ "id": id, "title": "renamed" }),
        "terminal.resize" => json!({ "id": id, "cols": 50, "rows": 10 }),
        "terminal.send" => json!({ "id": id, "text": "typed" }),
        "terminal.wait" => json!({ "id": id, "for": "text:" }),
        "terminal.search" => json!({ "pattern": "x" }),
        "token.revoke" => json!({ "id": "k_none" }),
        "tab.rename" => json!({ "id": "b_none", "title": "renamed" }),
        "workspace.focus" => json!({ "id": id }),
        "push.subscribe" => json!({
            "endpoint": "", "p256dh": "", "auth": "", "page": "", "questions": true, "finished": true,
        }),
        "push.unsubscribe" | "push.test" => json!({ "endpoint": "" }),
        "push.seen" => json!({ "id": id, "since": berth_shared::time::Timestamp::now() }),
        "tab.move" => json!({ "id": "b_none", "index": 0 }),
        "tab.resize" => json!({ "id": "b_none", "split": "s_none", "ratio": 0.5 }),
        "terminal.upload" => {
            json!({ "id": id, "key": "u_one", "name": "note", "size": 1, "offset": 0, "data": "eA==" })
        }
        "agent.start" => json!({ "repo": "none", "name": "none", "command": ["cat"] }),
        "agent.placement" => json!({ "repo": "none", "name": "none" }),
        "host.add" => json!({ "name": "", "url": "", "token": "" }),
        "host.rm" => json!({ "name": "none" }),
        "host.drain" => json!({ "undo": true }),
        "agent.wait" | "agent.release" | "rescue.restore" => json!({ "id": "none" }),
        "agent.report" => json!({ "id": id, "state": "idle" }),
        "agent.withdraw" => {
            json!({ "id": id, "message": berth_shared::ids::MessageId::generate() })
        }
        "agent.tell" => json!({ "id": id, "text": "told" }),
        "agent.answer" => json!({ "id": id, "question": "q_none", "choice": 1 }),
        "agent.result" | "agent.explain" | "agent.sleep" | "agent.resume" => json!({ "id": id }),
        "page.open" => json!({ "url": "about:blank" }),
        "page.screenshot" | "page.close" => json!({ "id": "p_none" }),
        "page.eval" => json!({ "id": "p_none", "expression": "1" }),
        "preview.open" | "forward" => json!({ "port": 1 }),
        "preview.share" | "preview.close" | "link.dismiss" => json!({ "id": "none" }),
        "link.offer" => json!({ "terminal": id, "url": "https://example.test/" }),
        "link.deliver" => json!({ "url": "http://localhost:1/" }),
        "repo.add" => json!({ "path": "/none" }),
        "repo.clone" | "repo.cloneProgress" | "repo.cloneCancel" => json!({ "url": "none" }),
        "repo.rm" | "repo.hooks" | "repo.trust" | "worktree.show" | "worktree.rm" => {
            json!({ "id": "none" })
        }
        "worktree.create" => json!({ "repo": "none", "name": "none" }),
        "git.status" | "git.diff" | "files.list" => json!({ "worktree": "none" }),
        "repo.annotate" | "worktree.annotate" => json!({ "id": "none", "notes": {} }),
        "git.stage" | "git.discard" => json!({ "worktree": "none", "paths": [] }),
        "worktree.commit" => json!({ "worktree": "none", "message": "none" }),
        "review.add" => json!({ "worktree": "none", "path": "none", "line": 1, "text": "none" }),
        "review.rm" => json!({ "worktree": "none", "ids": [] }),
        "git.changes" | "worktree.sync" | "worktree.push" | "worktree.pr" | "worktree.land"
        | "worktree.resolve" | "worktree.progress" | "worktree.cancel" | "review.list"
        | "review.send" => json!({ "worktree": "none" }),
        "git.refs" => json!({ "repo": "none" }),
        "git.files" | "worktree.run" => json!({ "worktree": "none" }),
        "files.browse" => json!({ "path": "/none" }),
        "git.fetch" | "git.log" | "files.watch" => json!({ "worktree": "none" }),
        "cp" => json!({ "key": "u_one", "path": "/none", "step": { "type": "stat" } }),
        "server.annotate" => json!({ "notes": {} }),
        "files.search" => json!({ "worktree": "none", "pattern": "x" }),
        "files.write" => json!({ "worktree": "none", "path": "none", "data": "" }),
        "files.move" => json!({ "worktree": "none", "from": "a", "to": "b" }),
        "files.read" | "files.stat" | "files.mkdir" | "files.rm" | "git.show" => {
            json!({ "worktree": "none", "path": "none" })
        }
        _ => json!({}),
    }
}

/// Calls every method about terminal `id`, and checks that all but `allowed` are forbidden.
async fn assert_allows(client: &Client, id: &TerminalId, allowed: &[&[&str]]) {
    let allowed = allowed.concat();
    for method in Call::NAMES {
        let outcome = client.call_json(method, params(method, id)).await;
        let forbidden = outcome.as_ref().is_err_and(|error| error.code == Code::Forbidden);
        assert_eq!(forbidden, !allowed.contains(method), "{method}: {outcome:?}");
    }
    let lossless = TerminalAttach { lossless: Some(true), ..TerminalAttach::new(id.clone()) };
    let forbidden = client.attach(lossless).await.is_err_and(|error| error.code == Code::Forbidden);
    assert_eq!(forbidden, !allowed.contains(&"terminal.send"));
}

#[tokio::test]
async fn each_kind_of_token_may_call_its_own_methods_and_no_other() {
    let (server, owner) = start().await;
    let (own, other) = (create(&owner, &["cat"]).await.id, create(&owner, &["cat"]).await.id);
    let connect = async |read_only, terminal| {
        server.remote(&issue(&owner, read_only, terminal).await.token).await.unwrap()
    };
    let before = owner.call(WorkspaceGet {}).await.unwrap();
    assert_allows(&connect(true, None).await, &other, &[OVERVIEW, LISTS, VIEWING]).await;
    assert_allows(&connect(true, Some(&own)).await, &own, &[OVERVIEW, VIEWING]).await;
    assert_allows(&connect(true, Some(&own)).await, &other, &[OVERVIEW]).await;
    assert_allows(&connect(false, Some(&own)).await, &other, &[OVERVIEW]).await;
    assert_eq!(owner.call(WorkspaceGet {}).await.unwrap(), before);
    assert_allows(&connect(false, Some(&own)).await, &own, &[OVERVIEW, VIEWING, CONTROL]).await;
    assert!(show(&owner, &own).await.closed_at.is_some());
    finish(server).await;
}

#[tokio::test]
async fn a_read_only_stream_is_ended_by_input_or_a_size() {
    let (server, owner) = start().await;
    let id = shell(&owner).await.id;
    let guest = server.remote(&issue(&owner, true, None).await.token).await.unwrap();
    let input = Body::Input { seq: 0, data: "intruding\r".into() };
    let view = |claim| Body::View(View { cols: 50, rows: 10, claim, theme: None, predicts: false });
    for frame in [input, view(true), view(false)] {
        let client_id = Some(ClientId::generate());
        let attach = TerminalAttach { client_id, ..TerminalAttach::new(id.clone()) };
        let mut stream = guest.attach(attach).await.unwrap();
        stream.send(frame).await.unwrap();
        let error = loop {
            match patiently("the refusal", stream.next()).await.unwrap() {
                Body::End(End::Refused { error }) => break error,
                _ => stream.credit().await.unwrap(),
            }
        };
        assert_eq!(error.code, Code::Forbidden);
    }
    assert_responds(&owner, &id).await;
    assert!(!read(&guest, &id).await.concat().contains("intruding"));
    assert_eq!(show(&guest, &id).await.cols, 120);
    finish(server).await;
}

#[tokio::test]
async fn a_token_for_one_terminal_learns_of_no_other() {
    let (server, owner) = start().await;
    let own = create(&owner, &["cat"]).await.id;
    let split = async || {
        let params = json!({ "id": own, "command": ["cat"], "title": "hidden" });
        let terminal = owner.call_json("terminal.split", params).await.unwrap();
        terminal["id"].as_str().unwrap().parse::<TerminalId>().unwrap()
    };
    let mut others = vec![split().await, create(&owner, &["cat"]).await.id];
    let guest = server.remote(&issue(&owner, true, Some(&own)).await.token).await.unwrap();
    let mut events = guest.subscribe_json(None).await.unwrap();
    others.extend([split().await, create(&owner, &["cat"]).await.id]);
    close(&owner, &others[1]).await;
    owner.call(TerminalRename { id: own.clone(), title: "the last change".into() }).await.unwrap();

    let mut seen = Vec::new();
    while !seen.last().is_some_and(|event: &String| event.contains("the last change")) {
        seen.push(patiently("an event", events.recv()).await.unwrap().to_string());
    }
    for (method, params) in
        [("terminal.list", json!({ "all": true })), ("workspace.get", json!({}))]
    {
        seen.push(guest.call_json(method, params).await.unwrap().to_string());
        assert!(seen.last().unwrap().contains(own.as_str()));
    }
    seen.push(guest.call_json("terminal.activity", json!({})).await.unwrap().to_string());
    for text in seen {
        assert!(others.iter().all(|id| !text.contains(id.as_str())), "{text}");
        assert!(!text.contains("hidden"), "{text}");
    }
    for (client, count) in [(&guest, 1), (&owner, 4)] {
        let stats = client.call(ServerStats {}).await.unwrap();
        assert_eq!((stats.terminals.running, stats.workers[0].count), (count, count));
    }
    finish(server).await;
}
