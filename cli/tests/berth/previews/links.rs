//! `BROWSER` in terminals, and sign-ins that lead back to `localhost`.

use super::*;
use crate::command_line::add_host;
use crate::command_line::pty::Window;

const SIGN_IN: &str =
    "https://id.example/authorize?redirect_uri=http%3A%2F%2Flocalhost%3A1455&a=é b";

/// Opens a link as a program does, with Python's own library.
async fn open_in(client: &Client, shell: &TerminalId, url: &str) {
    send(client, shell, &format!("python3 -c 'import webbrowser; webbrowser.open(\"{url}\")'\r"))
        .await;
}

#[tokio::test]
async fn a_programs_link_is_offered_until_it_is_dismissed_or_its_terminal_is_closed() {
    let (server, client) = start().await;
    let id = shell(&client).await.id;
    let changed = async |after: &Offers| {
        let asked = LinkList { terminal: None, after: Some(after.version.clone()) };
        patiently("another list", client.call(asked)).await.unwrap()
    };
    let none = client.call(LinkList::default()).await.unwrap();
    let (first, ()) = tokio::join!(changed(&none), open_in(&client, &id, "https://a.example/"));
    assert_eq!(
        (&first.offers[0].terminal, first.offers[0].url.as_str()),
        (&id, "https://a.example/")
    );
    open_in(&client, &id, SIGN_IN).await;
    let second = changed(&first).await;
    assert_eq!(second.offers.iter().map(|offer| &offer.url).collect::<Vec<_>>(), [SIGN_IN]);
    client.call(LinkDismiss { id: second.offers[0].id.clone() }).await.unwrap();
    assert_eq!(changed(&second).await, none);

    for url in [
        "javascript:alert(1)",
        "file:///etc/passwd",
        "--help",
        "https://a.example/\x1b[m",
        "http://",
    ] {
        let refused = client.call(LinkOffer { terminal: id.clone(), url: url.into() }).await;
        assert_eq!(refused.unwrap_err().code, Code::InvalidParams, "{url:?}");
    }
    open_in(&client, &id, SIGN_IN).await;
    let third = changed(&none).await;
    close(&client, &id).await;
    assert_eq!(changed(&third).await, none);
    assert!(!server.log().contains("id.example"));
    finish(server).await;
}

#[tokio::test]
async fn an_attached_command_line_shows_the_link_and_makes_a_preview_of_a_local_one() {
    let (server, client) = start_with(with_pool(2)).await;
    add_host(&server, "box", &server.ready().url, &server.token().await.unwrap()).await;
    let (id, app) = (shell(&client).await.id, App::start(&client, "app").await);
    let mut window = Window::open(100, 24);
    window.run(&server, &["attach", id.as_str(), "--host", "box"]);
    window.shows("ready>").await;
    let target = |window: &Window| {
        let drawing = window.drawing();
        let link = drawing.split("\x1b]8;").nth(1).unwrap().split_once(';').unwrap().1;
        link.split(['\x1b', '\x07']).next().unwrap().to_owned()
    };
    open_in(&client, &id, SIGN_IN).await;
    window.shows("Click to open https://id.example/authorize").await;
    assert_eq!(target(&window), SIGN_IN.replace("é ", "%C3%A9%20"));
    open_in(&client, &id, &format!("http://localhost:{}/", app.port)).await;
    window.shows("Click to open http://localhost").await;
    assert_eq!(Visitor::enter(&target(&window)).await.sees().await, "app");
    window.press("x");
    window.until("the link to go", |window| !window.rows().concat().contains("Click")).await;
    finish(server).await;
}

#[tokio::test]
async fn a_pasted_address_reaches_that_terminals_own_port_and_no_other() {
    let (server, client) = start().await;
    let (app, other) = (App::start(&client, "app").await, App::start(&client, "other").await);
    let (id, port) = (app.terminal.as_str(), app.port);
    client.call(LinkOffer { terminal: app.terminal.clone(), url: SIGN_IN.into() }).await.unwrap();
    for (url, code) in [
        (format!("http://localhost:{}/?code=secret", other.port), Code::NotListening),
        (format!("http://{}/?code=secret", server.address()), Code::NotListening),
        (format!("https://id.example:{port}/?code=secret"), Code::InvalidParams),
        ("secret".to_owned(), Code::InvalidParams),
    ] {
        let refused = cli_error(&server, &["link", "deliver", &url, "--terminal", id]).await;
        assert!(refused.code == code && !refused.message.contains("secret"), "{refused:?}");
    }
    let away = format!("localhost:{port}/redirect?Location=http://localhost:{}/", other.port);
    assert_eq!(cli(&server, &["link", "deliver", &away]).await["status"], 302);
    let url = format!(" http://127.0.0.1:{port}/redirect?Location=/success#part\n");
    let delivered = cli(&server, &["link", "deliver", &url, "--terminal", id]).await;
    assert_eq!(delivered, serde_json::json!({ "terminal": id, "status": 200 }));
    wait_for_text(&client, &app.terminal, "asked /success").await;
    assert!(!read(&client, &other.terminal).await.concat().contains("asked"));
    assert_eq!(cli(&server, &["link", "list"]).await["offers"], serde_json::json!([]));
    finish(server).await;
}
