//! `agent start --host auto`.

use futures_util::future::join_all;
use serde_json::Value;

use super::*;
use crate::worktrees::Project;

/// A server with the repository `app`, whose agents each take a tenth of 1000M.
async fn host_with(memory: &str) -> Project {
    let builder = hasty().env("BERTH_AGENTS_RESERVE", "100M").env("BERTH_FLEET_RESERVE_FOR", "1h");
    Project::with(builder.args(["--fleet-memory-max", memory])).await
}

fn auto<'a>(name: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["agent", "start", "--host", "auto", "--repo", "app", "--name", name], more, &["--", "cat"]]
        .concat()
}

async fn agents(host: &Project) -> usize {
    host.client.call(AgentList { all: Some(true), parent: None }).await.unwrap().agents.len()
}

#[tokio::test]
async fn an_agent_goes_to_the_host_with_the_repository_and_the_most_room() {
    let ((relay, _), small, mut large) =
        tokio::join!(start(), host_with("1000M"), host_with("1150M"));
    join(&relay, "small", &small.server).await;
    join(&relay, "large", &large.server).await;
    let place = async |name, more: &[&str]| -> Value { cli(&relay, &auto(name, more)).await };

    let first = place("one", &["--key", "k"]).await;
    assert_eq!(first["host"], "large");
    assert_eq!(place("two", &[]).await["host"], "large");
    // From here on the other has more room, and neither a key nor a name goes there a second time.
    assert_eq!(place("two", &[]).await["host"], "large");
    assert_eq!(place("other", &["--key", "k"]).await["id"], first["id"]);
    cli(&small.server, &["host", "drain"]).await;
    assert_eq!(place("three", &[]).await["host"], "large");
    cli(&small.server, &["host", "drain", "--undo"]).await;
    assert_eq!(place("four", &[]).await["host"], "small");

    cli(&large.server, &["agent", "release", "one"]).await;
    large.server.kill(Signal::KILL).await.unwrap();
    let refused = cli_error(&relay, &auto("one", &["--key", "k"])).await;
    assert_eq!((refused.code, &refused.details["host"]), (Code::Unreachable, &"large".into()));
    assert_eq!(place("five", &[]).await["host"], "small");
    large.server.start().await.unwrap();
    assert_eq!(place("one", &["--key", "k"]).await["id"], first["id"]);
    assert_eq!(agents(&small).await, 2);

    let nowhere =
        ["agent", "start", "--host", "auto", "--repo", "other", "--name", "a", "--", "cat"];
    assert!(cli_error(&relay, &nowhere).await.message.contains("small has no such repository"));
    tokio::join!(finish(relay), small.finish(), large.finish());
}

#[tokio::test]
async fn clients_that_place_one_key_at_once_get_one_agent() {
    let (a, b) = tokio::join!(host_with("1000M"), host_with("1000M"));
    tokio::join!(join(&a.server, "b", &b.server), join(&b.server, "a", &a.server));
    // With equal room, each client would take its own machine.
    let start = auto("task", &["--key", "same"]);
    let started = join_all([&a, &b, &a, &b].map(|from| cli(&from.server, &start))).await;
    assert!(started.iter().all(|agent| agent["id"] == started[0]["id"]), "{started:?}");
    assert_eq!(agents(&a).await + agents(&b).await, 1);
    tokio::join!(a.finish(), b.finish());
}
