//! What a preview outlasts, and what ends it.

use super::*;
use crate::remains::*;
use crate::worktrees::Project;

#[tokio::test]
async fn a_preview_outlasts_the_gateway_and_the_host_and_a_closed_one_stays_closed() {
    let (mut server, client) = start_with(with_pool(4)).await;
    let app = App::start_at(&client, "app", spare_ports(), None).await;
    let (used, unused) = (app.open(&client).await, app.open(&client).await);
    let visitor = Visitor::enter(&used.url).await;
    let closed = App::start(&client, "closed").await.open(&client).await;
    let mut socket = Visitor::enter(&closed.url).await.socket().await;
    for was_open in [true, false] {
        let id = closed.preview.id.as_str();
        assert_eq!(cli(&server, &["preview", "close", id]).await["closed"], was_open);
    }
    assert_ends(&mut socket).await;

    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(visitor.sees().await, "app");
    assert_eq!(follow(&used.url, &[]).await.status, 401);
    assert_eq!(Visitor::enter(&unused.url).await.sees().await, "app");
    assert_eq!(previews(&client).await, std::slice::from_ref(&used.preview));
    assert!(TcpStream::connect(split(&closed.url).0).await.is_err());

    wait_for_commit(&server).await;
    cut_power(&server);
    let client = start_gateway(&mut server).await;
    assert_eq!(visitor.sees().await, "waiting");
    assert_eq!(previews(&client).await, [Preview { terminal: None, ..used.preview }]);
    App::start_at(&client, "again", app.port, None).await;
    assert_eq!(visitor.sees().await, "again");
    finish(server).await;
}

#[tokio::test]
async fn a_preview_waits_for_its_own_worktree_alone_and_ends_with_it() {
    let project = Project::with(with_pool(4)).await;
    let (client, port) = (&project.client, spare_ports());
    let (one, two) = (project.create("one").await, project.create("two").await);
    let app = App::start_at(client, "one", port, Some(&one)).await;
    let opened = app.open(client).await;
    let visitor = Visitor::enter(&opened.url).await;
    assert_eq!(
        (visitor.sees().await.as_str(), &opened.preview.worktree),
        ("one", &Some(one.id.clone()))
    );
    close(client, &app.terminal).await;

    let stranger = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    stranger.set_nonblocking(true).unwrap();
    let waiting = visitor.get("/", &[("accept", "text/html,*/*")]).await;
    assert!(waiting.status == 503 && waiting.text().contains(&format!("Waiting for port {port}")));
    assert!(stranger.accept().is_err(), "a stranger's port was reached");
    drop(stranger);
    eventually("the port to be free", async || {
        TcpStream::connect(("127.0.0.1", port)).await.is_err()
    })
    .await;

    let other = App::start_at(client, "two", port, Some(&two)).await;
    assert_eq!(visitor.sees().await, "waiting");
    let second = other.open(client).await;
    assert_ne!(second.preview.origin, opened.preview.origin);
    assert_eq!(Visitor::enter(&second.url).await.sees().await, "two");
    close(client, &other.terminal).await;
    App::start_at(client, "one again", port, Some(&one)).await;
    assert_eq!(visitor.sees().await, "one again");

    project.remove(&one).await.unwrap();
    let left: Vec<_> = previews(client).await.into_iter().map(|preview| preview.id).collect();
    assert_eq!(left, [second.preview.id]);
    eventually("its port to close", async || TcpStream::connect(visitor.address).await.is_err())
        .await;
    project.finish().await;
}

#[tokio::test]
async fn a_reused_origin_honours_no_old_cookie_and_is_emptied_once() {
    let (server, client) = start_with(with_pool(1)).await;
    let old = App::start(&client, "old").await.open(&client).await;
    let visitor = Visitor::enter(&old.url).await;
    let set = visitor.get("/redirect?Set-Cookie=session%3Dold%3B+HttpOnly", &[]).await;
    let jar = format!("{}; {}", visitor.cookie, cookie_of(&set));
    client.call(PreviewClose { id: old.preview.id }).await.unwrap();

    let app = App::start(&client, "new").await;
    let new = app.open(&client).await;
    assert_eq!(new.preview.origin, old.preview.origin);
    assert_eq!(visitor.sees().await, "unauthorized");
    let entered = follow(&new.url, &[("cookie", &jar)]).await;
    assert_eq!(entered.header("clear-site-data"), Some(r#""cache", "storage""#));
    let swept = entered.header("set-cookie").unwrap();
    assert!(swept.starts_with("session~") && swept.contains("Max-Age=0"), "{swept}");
    let cookie = format!("{}; {}", cookie_of(&entered), cookie_of(&set));
    let seen: Value =
        Visitor { cookie: cookie.clone(), ..visitor }.get("/", &[]).await.json().unwrap();
    assert_eq!(seen["headers"]["cookie"], Value::Null);
    let again = follow(&app.open(&client).await.url, &[("cookie", &cookie)]).await;
    assert_eq!((again.status, again.header("clear-site-data")), (303, None));
    finish(server).await;
}

#[tokio::test]
async fn a_port_of_the_pool_that_another_program_has_taken_is_given_up() {
    let (mut server, client) = start_with(with_pool(2)).await;
    let app = App::start(&client, "app").await;
    let first = app.open(&client).await;
    server.kill(Signal::KILL).await.unwrap();
    let _squatter = std::net::TcpListener::bind(split(&first.url).0).unwrap();
    let client = start_gateway(&mut server).await;
    assert!(previews(&client).await[0].problem.as_ref().unwrap().contains("in use"));
    let second = app.open(&client).await;
    assert_eq!(Visitor::enter(&second.url).await.sees().await, "app");
    assert_eq!(previews(&client).await, [second.preview]);
    finish(server).await;
}

#[tokio::test]
async fn a_preview_that_nobody_enters_ends_with_its_tickets() {
    let (mut server, client) = start_with(with_pool(4)).await;
    let mut opened = Vec::new();
    for name in ["entered", "shared", "forgotten"] {
        opened.push(App::start(&client, name).await.open(&client).await);
    }
    Visitor::enter(&opened[0].url).await;
    cli(&server, &["preview", "share", opened[1].preview.id.as_str()]).await;
    server.kill(Signal::KILL).await.unwrap();
    for PreviewLink { preview, .. } in &opened {
        let path = server.runtime_dir().mirror().join(format!("{}.preview", preview.id));
        let mut record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        for ticket in record["preview"]["tickets"].as_array_mut().unwrap() {
            ticket["expiresAt"] = serde_json::json!(preview.created_at);
        }
        std::fs::write(path, record.to_string()).unwrap();
    }
    let client = start_gateway(&mut server).await;
    assert_eq!(previews(&client).await, [opened[0].preview.clone(), opened[1].preview.clone()]);
    assert_eq!(follow(&opened[1].url, &[]).await.status, 401);
    finish(server).await;
}

#[tokio::test]
async fn a_list_of_previews_keeps_their_origins_whole_in_a_narrow_window() {
    let (server, client) = start_with(with_pool(1)).await;
    let link = App::start(&client, "app").await.open(&client).await;
    let mut window = crate::command_line::pty::Window::open(60, 24);
    window.run(&server, &["preview", "list"]);
    assert!(window.exited().await.success());
    let rows = window.rows();
    assert!(rows[1].ends_with(&link.preview.origin) && !rows[0].contains("AGE"), "{rows:#?}");
    finish(server).await;
}
