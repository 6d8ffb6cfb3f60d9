//! Who gets into a preview, and what is refused.

use berth_shared::time::Span;

use super::*;

#[tokio::test]
async fn a_ticket_works_once_for_its_preview_and_the_app_sees_no_cookie_of_berths() {
    let (server, client) = start().await;
    let (one, two) = (App::start(&client, "one").await, App::start(&client, "two").await);
    let port = one.port.to_string();
    let opened = cli(&server, &["preview", "open", &port, "--path", "/a?b=c"]).await;
    let (url, other) = (opened["url"].as_str().unwrap(), two.open(&client).await);
    assert!(![&server.address().to_string(), split(&other.url).0].contains(&split(url).0));
    assert_eq!(follow(&format!("{}{}", other.preview.origin, split(url).1), &[]).await.status, 401);

    let entered = follow(url, &[]).await;
    assert_eq!((entered.status, entered.header("location")), (303, Some("/a?b=c")));
    assert!(entered.header("set-cookie").unwrap().contains("HttpOnly"));
    let again = follow(url, &[]).await;
    assert!(again.status == 401 && again.text().contains("has been used"), "{again:?}");

    let first = Visitor { address: split(url).0.parse().unwrap(), cookie: cookie_of(&entered) };
    let second = Visitor::enter(&other.url).await;
    let (name, _) = second.cookie.split_once('=').unwrap();
    let renamed = format!("{name}={}", first.cookie.split_once('=').unwrap().1);
    for cookie in [String::new(), first.cookie.clone(), renamed, format!("{}x", second.cookie)] {
        assert_eq!(Visitor { cookie, ..second.clone() }.sees().await, "unauthorized");
    }
    let cookie = format!("a=1; {}; {}; b=2", second.cookie, first.cookie);
    let seen: Value = Visitor { cookie, ..first }.get("/", &[]).await.json().unwrap();
    assert_eq!((&seen["name"], &seen["headers"]["cookie"]), (&"one".into(), &"a=1; b=2".into()));
    assert_eq!(cli(&server, &["preview", "open", &port]).await["id"], opened["id"]);
    assert!(!server.log().contains(split(url).1.split('/').nth(3).unwrap()));
    finish(server).await;
}

#[tokio::test]
async fn cookies_tickets_links_and_sockets_end_with_their_token() {
    let (server, owner) = start_with(with_pool(2)).await;
    let app = App::start(&owner, "app").await;
    let token = owner
        .call(TokenCreate { expires: "10m".parse().ok(), ..Default::default() })
        .await
        .unwrap();
    let remote = server.remote(&token.token).await.unwrap();
    let (used, unused) = (app.open(&remote).await, app.open(&remote).await);
    let sharing = PreviewShare { id: used.preview.id.clone(), expires: None, path: None };
    let shared = remote.call(sharing).await.unwrap();
    assert_eq!(Some(shared.expires_at), token.access.expires_at);
    let (visitor, guest) = (Visitor::enter(&used.url).await, Visitor::enter(&shared.url).await);
    let own = Visitor::enter(&app.open(&owner).await.url).await;
    let mut socket = visitor.socket().await;

    owner.call(TokenRevoke { id: token.access.id }).await.unwrap();
    assert_ends(&mut socket).await;
    assert_eq!([visitor.sees().await, guest.sees().await], ["unauthorized"; 2]);
    for url in [unused.url, shared.url] {
        assert_eq!(follow(&url, &[]).await.status, 401);
    }
    assert_eq!(own.sees().await, "app");
    finish(server).await;
}

#[tokio::test]
async fn a_shared_link_opens_one_preview_for_many_until_it_expires() {
    let (server, client) = start_with(with_pool(2)).await;
    let opened = App::start(&client, "app").await.open(&client).await;
    let id = opened.preview.id.as_str();
    let shared = cli(&server, &["preview", "share", id, "--expires", "5s"]).await;
    let url = shared["url"].as_str().unwrap();
    let (guest, second) = (Visitor::enter(url).await, Visitor::enter(url).await);
    let mut socket = guest.socket().await;
    assert_eq!(second.sees().await, "app");
    // Its owner keeps their own cookie when they try it.
    let mut own = Visitor::enter(&opened.url).await;
    own.cookie = cookie_of(&follow(url, &[("cookie", &own.cookie)]).await);
    let secret = guest.cookie.split_once('=').unwrap().1;
    assert_eq!(server.remote(secret).await.err().unwrap().code, Code::Unauthorized);

    assert_ends(&mut socket).await;
    eventually("the link to expire", async || guest.sees().await == "unauthorized").await;
    assert_eq!((follow(url, &[]).await.status, own.sees().await.as_str()), (401, "app"));
    for expires in ["0s", "31d"].map(|text| text.parse::<Span>().ok()) {
        let asked = PreviewShare { id: opened.preview.id.clone(), expires, path: None };
        assert_eq!(client.call(asked).await.unwrap_err().code, Code::InvalidParams);
    }
    finish(server).await;
}

#[tokio::test]
async fn other_pages_and_oversized_heads_are_refused() {
    let (server, client) = start_with(with_pool(2)).await;
    let app = App::start(&client, "app").await;
    let opened = app.open(&client).await;
    let visitor = Visitor::enter(&opened.url).await;
    let (own, berths) = (opened.preview.origin.as_str(), server.ready().url.as_str());
    let (same_site, same_origin) =
        (("sec-fetch-site", "same-site"), ("sec-fetch-site", "same-origin"));
    for (headers, status) in [
        (vec![("origin", own)], 200),
        (vec![("origin", berths)], 403),
        (vec![("origin", "https://other.example")], 403),
        (vec![("origin", "null")], 403),
        (vec![("origin", "null"), same_origin], 200),
        (vec![same_site, ("sec-fetch-mode", "no-cors")], 403),
        (vec![same_site, ("sec-fetch-mode", "navigate")], 200),
    ] {
        assert_eq!(visitor.get("/", &headers).await.status, status, "{headers:?}");
    }
    let mut foreign = visitor.begin("GET /socket", &format!("{UPGRADE}Origin: {berths}\r\n")).await;
    read_until(&mut foreign, "HTTP/1.1 403").await;
    let token = format!("Bearer {}", server.token().await.unwrap());
    for route in ["/ws".to_owned(), format!("/forward/{}", app.port)] {
        let headers = [("origin", own), ("authorization", &token)];
        assert_eq!(http::get(server.address(), &route, &headers).await.unwrap().status, 403);
    }

    let filler = |bytes| format!("X-Filler: {}\r\n", "x".repeat(bytes));
    for (more, status) in
        [(filler(60_000), "200"), (filler(300_000), "431"), ("A: b\r\n".repeat(200), "431")]
    {
        read_until(&mut visitor.begin("GET /", &more).await, &format!("HTTP/1.1 {status}")).await;
    }
    read_until(&mut visitor.begin("CONNECT localhost:22", "").await, "HTTP/1.1 400").await;
    // Berth's own page gets the cookies of all previews too.
    let cookies = format!("a={}", "x".repeat(40_000));
    assert_eq!(
        http::get(server.address(), "/", &[("cookie", &cookies)]).await.unwrap().status,
        200
    );
    finish(server).await;
}

#[tokio::test]
async fn only_a_terminals_port_opens_only_for_a_full_token_and_only_while_the_pool_lasts() {
    let (server, client) = start_with(with_pool(1)).await;
    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for port in [stranger.local_addr().unwrap().port(), server.address().port(), 1] {
        let refused = cli_error(&server, &["preview", "open", &port.to_string()]).await;
        assert_eq!(refused.code, Code::NotListening, "{refused:?}");
    }
    let (one, two) = (App::start(&client, "one").await, App::start(&client, "two").await);
    for path in
        ["a", "//other.example", "/\\other.example", "/a b", "/a\r\nb: c", &"/a".repeat(5000)]
    {
        let asked = PreviewOpen { path: Some(path.into()), ..opening(one.port) };
        assert_eq!(client.call(asked).await.unwrap_err().code, Code::InvalidParams, "{path:?}");
    }
    for (read_only, terminal) in [(Some(true), None), (None, Some(one.terminal.clone()))] {
        let token = client.call(TokenCreate { read_only, terminal, ..Default::default() }).await;
        let token = token.unwrap().token;
        let guest = server.remote(&token).await.unwrap();
        assert_eq!(guest.call(opening(one.port)).await.unwrap_err().code, Code::Forbidden);
        assert_eq!(guest.call(LinkList::default()).await.unwrap_err().code, Code::Forbidden);
        let (route, bearer) = (format!("/forward/{}", one.port), format!("Bearer {token}"));
        let refused = http::get(server.address(), &route, &[("authorization", &bearer)]).await;
        assert_eq!(refused.unwrap().status, 403);
    }
    assert_eq!(server.get(&format!("/forward/{}", one.port)).await.unwrap().status, 401);

    let first = one.open(&client).await;
    let refused = client.call(opening(two.port)).await.unwrap_err();
    assert!(refused.code == Code::LimitReached && refused.message.contains("previews.ports"));
    assert_eq!(previews(&client).await, [first.preview]);
    finish(server).await;
}

#[tokio::test]
async fn a_port_that_a_terminal_shares_with_another_program_is_not_its_own() {
    const REUSE_PORT: &str = "def server_bind(self): self.socket.setsockopt(SOL_SOCKET, SO_REUSEPORT, 1); super().server_bind()";
    let (server, client) = start_with(with_pool(1)).await;
    let script =
        format!("from socket import *\n{}", APP.replace("request_queue_size = 256", REUSE_PORT));
    let app =
        App::of(&client, create(&client, &["python3", "-c", &script, "app", "0"]).await.id).await;
    let stranger = tokio::net::TcpSocket::new_v4().unwrap();
    stranger.set_reuseport(true).unwrap();
    stranger.bind(([127, 0, 0, 1], app.port).into()).unwrap();
    let _listening = stranger.listen(1).unwrap();
    assert_eq!(client.call(opening(app.port)).await.unwrap_err().code, Code::NotListening);
    finish(server).await;
}
