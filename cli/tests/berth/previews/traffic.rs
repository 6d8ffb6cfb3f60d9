//! What passes through a preview, and what an app that hangs or floods costs.

use std::time::Duration;

use serde_json::json;

use super::*;

#[tokio::test]
async fn the_app_sees_a_local_browser_and_its_redirects_stay_in_the_preview() {
    let (server, client) = start_with(with_pool(2)).await;
    let app = App::start(&client, "app").await;
    let opened = app.open(&client).await;
    let (visitor, origin) = (Visitor::enter(&opened.url).await, opened.preview.origin.as_str());
    let (local, referer) = (format!("localhost:{}", app.port), format!("{origin}/from?a"));
    let headers = [
        ("origin", origin),
        ("referer", &referer),
        ("x-forwarded-host", "box.example"),
        ("connection", "x-hop"),
        ("x-hop", "1"),
        ("authorization", "Basic YQ=="),
    ];
    let response = visitor.get("/a%20b/../c?d=%2F", &headers).await;
    let seen: Value = response.json().unwrap();
    assert_eq!(
        (&seen["path"], response.header("cache-control")),
        (&json!("/a%20b/../c?d=%2F"), Some("max-age=60"))
    );
    let expected = json!({
        "host": local,
        "origin": format!("http://{local}"),
        "referer": format!("http://{local}/from?a"),
        "authorization": "Basic YQ==",
    });
    assert_eq!(seen["headers"], expected);
    let over_plain_http = visitor.get("/", &[("host", "box.example:1")]).await;
    assert_eq!(over_plain_http.header("cache-control"), Some("private, no-cache"));
    // There, a browser does not say which page is asking, so it has to keep other pages out itself.
    assert_eq!(over_plain_http.header("cross-origin-resource-policy"), Some("same-origin"));
    let discreet =
        visitor.get("/redirect?Referrer-Policy=no-referrer", &[("host", "box.example:1")]).await;
    assert_eq!(discreet.header("referrer-policy"), Some("same-origin"));

    for (to, expected) in [
        (format!("http://{local}/next%3Fa%23b"), "/next?a#b"),
        (format!("http://127.0.0.1:{}", app.port), "/"),
        (format!("http://{local}//other.example"), "/.//other.example"),
        ("http://localhost:1/".into(), "http://localhost:1/"),
        ("https://other.example/".into(), "https://other.example/"),
    ] {
        let response = visitor.get(&format!("/redirect?Location={to}"), &[]).await;
        assert_eq!(response.header("location"), Some(expected), "{to}");
    }
    finish(server).await;
}

#[tokio::test]
async fn streams_uploads_and_sockets_pass_and_a_dropped_connection_is_replaced() {
    let (server, client) = start_with(with_pool(2)).await;
    let visitor = Visitor::enter(&App::start(&client, "app").await.open(&client).await.url).await;
    read_until(&mut visitor.begin("GET /events", "").await, "first").await;
    let mut socket = visitor.socket().await;
    socket.write_all(b"last").await.unwrap();
    socket.shutdown().await.unwrap();
    read_until(&mut socket, "LAST").await;

    let mut stream =
        visitor.begin("POST /", "Content-Length: 9000000\r\nExpect: 100-continue\r\n").await;
    read_until(&mut stream, "100 Continue").await;
    stream.write_all(&vec![0; 9_000_000]).await.unwrap();
    read_until(&mut stream, r#""received": 9000000"#).await;
    let head = visitor.head("GET /chunks", "Transfer-Encoding: chunked\r\n");
    stream.write_all(format!("{head}3\r\nabc\r\n0\r\n\r\n").as_bytes()).await.unwrap();
    read_until(&mut stream, r#""received": 3"#).await;
    // The app closes its kept connection at this request, as it may at the end of its idle time.
    stream.write_all(visitor.head("GET /drop", "").as_bytes()).await.unwrap();
    read_until(&mut stream, r#""path": "/drop""#).await;
    // Every request is checked, and not only a connection's first.
    let stranger = Visitor { cookie: "a=b".into(), ..visitor };
    stream.write_all(stranger.head("GET /", "").as_bytes()).await.unwrap();
    read_until(&mut stream, "HTTP/1.1 401").await;
    finish(server).await;
}

#[tokio::test]
async fn an_app_that_hangs_or_floods_costs_its_own_share_and_no_more() {
    /// A quarter of a thirty-second of the descriptors.
    const SHARE: usize = 32;
    let (server, client) = start_with(with_pool(4).descriptor_limit(4096)).await;
    let (bad, good) = (App::start(&client, "bad").await, App::start(&client, "good").await);
    let visitor = Visitor::enter(&bad.open(&client).await.url).await;
    let neighbour = Visitor::enter(&good.open(&client).await.url).await;
    let pulse = take_pulse(&server, &server.token().await.unwrap()).await;
    let before = peak_memory(&server);

    let mut held = Vec::new();
    for path in ["GET /hang", "GET /flood"].repeat(SHARE / 2) {
        held.push(visitor.begin(path, "").await);
    }
    let mut reader = held.pop().unwrap().take(200 << 20);
    assert_eq!(tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.unwrap(), 200 << 20);
    eventually("the share to be used up", async || visitor.sees().await == "busy").await;
    // More than the lobby holds, and none ever asks for anything.
    for _ in 0..3 * SHARE {
        held.push(TcpStream::connect(visitor.address).await.unwrap());
    }
    assert_eq!(neighbour.sees().await, "good");
    tokio::time::sleep(Duration::from_secs(1)).await;
    let grown = peak_memory(&server) - before;
    assert!(grown < 32 << 10, "the gateway has grown by {grown} KiB");
    assert_steady(pulse).await;

    drop((held, reader));
    eventually("the share to come back", async || visitor.sees().await == "bad").await;
    finish(server).await;
}
