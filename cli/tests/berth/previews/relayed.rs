//! Previews and forwards of a port on another host, at the relay's own address.

use super::*;
use crate::command_line::Background;
use crate::hosts::join;
use crate::worktrees::Project;

#[tokio::test]
async fn a_relay_serves_a_hosts_port_for_as_long_as_its_worktree_does() {
    let ((mut relay, near), mut host) = tokio::join!(start_with(with_pool(2)), Project::start());
    join(&relay, "box", &host.server).await;
    let worktree = host.create("site").await;
    let app = App::start_at(&host.client, "far", 0, Some(&worktree)).await;
    let port = app.port.to_string();

    assert_eq!(near.call(opening(app.port)).await.unwrap_err().code, Code::NotListening);
    let opened = cli(&relay, &["preview", "open", &port, "--host", "local/box"]).await;
    let visitor = Visitor::enter(opened["url"].as_str().unwrap()).await;
    assert_eq!(visitor.sees().await, "far");
    visitor.socket().await;
    let listed = previews(&near).await.remove(0);
    assert_eq!(
        (listed.host.as_deref(), listed.terminal),
        (Some("box"), Some(app.terminal.clone()))
    );
    assert_eq!(previews(&host.client).await, []);

    let mut forward = Background::start(
        &relay,
        &["forward", &format!("0:{port}"), "--host", "local/box", "--json"],
    );
    let bound = forward.object().await;
    let address = bound["forwards"][0]["local"]
        .as_str()
        .unwrap_or_else(|| panic!("{bound}"))
        .parse()
        .unwrap();
    assert_eq!(http::get(address, "/", &[]).await.unwrap().json::<Value>().unwrap()["name"], "far");
    drop(forward);

    let near = restart(&mut relay, Signal::KILL).await;
    assert_eq!(visitor.sees().await, "far");
    host.server.kill(Signal::KILL).await.unwrap();
    assert_eq!(visitor.sees().await, "waiting");
    assert!(previews(&near).await[0].problem.as_ref().unwrap().contains("box"));
    host.server.start().await.unwrap();
    host.client = loaded(&host.server).await;
    eventually("the host to be back", async || visitor.sees().await == "far").await;

    // The same port, in a terminal of no worktree, is not this preview's.
    close(&host.client, &app.terminal).await;
    App::start_at(&host.client, "stranger", app.port, None).await;
    assert_eq!(visitor.sees().await, "waiting");
    host.remove(&worktree).await.unwrap();
    eventually("the preview to end", async || previews(&near).await.is_empty()).await;
    tokio::join!(finish(relay), host.finish());
}
