//! Mail, questions and answers.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test]
async fn a_batch_comes_again_until_it_is_acknowledged() {
    let mut team = Team::start().await;
    let worker = team.worker("Work").await;
    let from_worker = |kind: &str, subject: &str| json!({ "from": worker.address(), "type": kind, "subject": subject });
    for (kind, subject) in [("status", "\x1b[2Jone"), ("heartbeat", "old"), ("heartbeat", "alive")]
    {
        team.ok("send", from_worker(kind, subject)).await;
    }
    let wait = |time: u32| json!({ "wait": true, "types": "escalation", "timeoutMs": time, "format": true });
    assert_eq!(team.ok("check", wait(50)).await["timedOut"], true);
    assert_eq!(team.ok("check", json!({ "peek": true })).await["count"], 2);
    let (batch, _) = tokio::join!(
        team.ok("check", wait(60_000)),
        team.ok("send", from_worker("escalation", "stuck"))
    );
    assert_eq!(each(&batch["messages"], "subject"), ["\x1b[2Jone", "alive", "stuck"]);
    assert!(!batch["formatted"].as_str().unwrap().contains('\x1b'));

    team.ok("send", from_worker("status", "later")).await;
    team.setup.crash().await;
    let again = team.ok("check", json!({})).await;
    assert!(again["messages"] == batch["messages"] && again["replayed"] == true, "{again}");
    for _ in 0..2 {
        let next = team.ok("check", json!({ "ack": batch["deliveryId"] })).await;
        assert_eq!(each(&next["messages"], "subject"), ["later"]);
    }
    assert_eq!(
        code(team.call("check", json!({ "ack": "delivery_none" })).await),
        "delivery_not_found"
    );
    assert_eq!(code(team.call("check", json!({ "types": "typo" })).await), "invalid_argument");
    assert_eq!(team.ok("check", json!({ "all": true })).await["count"], 4);
    assert_eq!(
        each(&team.ok("inbox", json!({ "limit": 1 })).await["messages"], "subject"),
        ["later"]
    );
    team.ok("reset", json!({ "messages": true })).await;
    assert_eq!(team.ok("inbox", json!({})).await["count"], 0);
    team.finish().await;
}

#[tokio::test]
async fn a_question_outlives_its_wait_and_takes_one_answer() {
    let mut team = Team::start().await;
    let worker = team.worker("Work").await;
    let asked = team
        .ok("ask", json!({ "from": worker.terminal, "question": "Red or blue?", "timeoutMs": 50 }))
        .await;
    assert_eq!(asked["timedOut"], true);
    team.setup.crash().await;
    assert_eq!(
        each(&team.ok("check", json!({ "wait": true })).await["messages"], "body"),
        ["Red or blue?"]
    );
    let answer = |body: &str| json!({ "id": asked["messageId"], "body": body });
    let resume = json!({ "from": worker.address(), "resume": asked["messageId"] });
    let (answered, first) = tokio::join!(team.ok("ask", resume), team.ok("reply", answer("Blue")));
    assert_eq!(answered["answer"], "Blue");
    assert_eq!(team.ok("reply", answer("Blue")).await["message"]["id"], first["message"]["id"]);
    assert_eq!(code(team.call("reply", answer("Red")).await), "answer_conflict");

    let unanswered = team.call("ask", json!({ "from": worker.terminal, "question": "And now?" }));
    let (unanswered, _) = tokio::join!(unanswered, team.ok("workerAbandon", worker.named()));
    assert_eq!(code(unanswered), "dispatch_inactive");
    team.finish().await;
}

#[tokio::test]
async fn a_worker_is_told_of_its_mail_and_a_shell_never_is() {
    let mut team = Team::start().await;
    let (worker, shell) = (team.worker("Work").await, team.setup.terminal("").await);
    team.ok("send", json!({ "to": worker.address(), "subject": "Also the tests" })).await;
    eventually("the notice", async || {
        team.setup.agent_log().contains("You have orchestration mail")
    })
    .await;
    assert_eq!(
        team.ok("send", json!({ "to": "@all", "subject": "Everyone" })).await["recipients"],
        2
    );
    assert_eq!(
        team.ok("send", json!({ "to": "@acme", "subject": "Agents" })).await["recipients"],
        1
    );
    let subjects = async |terminal: &Value, key| {
        each(
            &team.keyed("check", json!({ "terminal": terminal }), Some(key)).await.unwrap()["messages"],
            "subject",
        )
    };
    for _ in 0..2 {
        assert_eq!(
            subjects(&worker.terminal, "lost reply").await,
            ["Also the tests", "Everyone", "Agents"]
        );
    }
    assert!(subjects(&worker.terminal, "next").await.is_empty());
    assert_eq!(subjects(&shell, "first").await, ["Everyone"]);
    assert_eq!(show(&team.setup.owner, &id(&shell)).await.messages, []);
    for (to, error) in [
        ("@codex", "terminal_not_found"),
        ("t_none", "terminal_handle_stale"),
        ("task:1", "invalid_argument"),
    ] {
        assert_eq!(code(team.call("send", json!({ "to": to, "subject": "x" })).await), error);
    }
    team.finish().await;
}

#[tokio::test]
async fn a_wait_whose_client_has_gone_takes_no_mail() {
    let team = Team::start().await;
    let worker = team.worker("Work").await;
    let metadata = metadata(&team.setup.server).unwrap();
    let path = metadata["transports"][0]["endpoint"].as_str().unwrap();
    let mut socket = tokio::net::UnixStream::connect(path).await.unwrap();
    let request = json!({
        "id": "one", "authToken": metadata["authToken"], "method": "orchestration.check",
        "params": { "terminal": worker.terminal, "wait": true },
    });
    socket.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    socket.shutdown().await.unwrap();
    let mut answer = String::new();
    patiently("the end of the wait", socket.read_to_string(&mut answer)).await.unwrap();
    assert!(answer.contains("the client has gone"), "{answer}");

    team.ok("send", json!({ "to": worker.address(), "subject": "news" })).await;
    assert_eq!(team.ok("check", json!({ "terminal": worker.terminal })).await["count"], 1);
    team.finish().await;
}

#[tokio::test]
async fn mail_follows_a_terminal_into_a_run_and_none_goes_to_an_ended_dispatch() {
    let mut team = Team::start().await;
    let (helper, leader) = (team.setup.terminal("").await, team.setup.terminal("").await);
    for terminal in [&helper, &leader] {
        team.ok("send", json!({ "to": terminal, "subject": "early" })).await;
    }
    let given = json!({ "task": team.task("By hand").await, "to": helper });
    let dispatch = team.ok("dispatch", given).await["dispatch"]["id"].take();
    team.ok("runCreate", json!({ "from": leader, "objective": "Lead" })).await;
    for terminal in [&helper, &leader] {
        let mail = team.ok("check", json!({ "terminal": terminal })).await;
        assert_eq!(each(&mail["messages"], "subject"), ["early"]);
    }
    team.ok("workerAbandon", json!({ "dispatch": dispatch })).await;
    let late =
        json!({ "to": format!("dispatch:{}", dispatch.as_str().unwrap()), "subject": "late" });
    assert_eq!(code(team.call("send", late).await), "dispatch_inactive");
    team.finish().await;
}
