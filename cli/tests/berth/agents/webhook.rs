//! The webhook, against a receiver on loopback that answers as each test says.

use std::net::SocketAddr;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::command_line::proxy::Proxy;

struct Receiver(TcpListener);

struct Request {
    socket: BufReader<TcpStream>,
    head: String,
    body: String,
}

impl Receiver {
    async fn start() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    fn server(&self) -> Builder {
        let url = format!("http://{}/topic?x=1", self.address());
        with_berth().env("BERTH_WEBHOOK_URL", url).env("BERTH_WEBHOOK_DELAY", "0")
    }

    async fn next(&self) -> Request {
        loop {
            let socket = patiently("a request", self.0.accept()).await.unwrap().0;
            let (mut socket, mut head) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut head).await.unwrap_or(0) > 2 {}
            // A proxy may connect and then have nothing to pass on.
            let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
            let Some(length) = length else { continue };
            let mut body = vec![0; length.parse().unwrap()];
            socket.read_exact(&mut body).await.unwrap();
            return Request { socket, head, body: String::from_utf8(body).unwrap() };
        }
    }
}

impl Request {
    async fn answer(mut self, status: u16) -> String {
        let answer = format!("HTTP/1.1 {status} Status\r\nContent-Length: 0\r\n\r\n");
        self.socket.write_all(answer.as_bytes()).await.unwrap();
        self.body
    }
}

/// Events are sent oldest first, so one that is repeated would come in place of the next.
#[tokio::test]
async fn an_event_is_tried_until_it_is_taken_and_never_sent_twice() {
    let receiver = Receiver::start().await;
    let (mut server, mut client) =
        start_with(receiver.server().env("BERTH_WEBHOOK_TOKEN", "tk_1")).await;
    let ask = async |client: &Client, message| {
        report(client, &create(client, &["cat"]).await.id, StatusState::NeedsInput, message).await
    };
    ask(&client, "refused\r\nX-Evil: café").await;
    let first = receiver.next().await;
    for line in ["POST /topic?x=1 HTTP/1.1", "Authorization: Bearer tk_1", "X-Priority: high"] {
        assert!(first.head.lines().any(|one| one == line), "{}", first.head);
    }
    assert_eq!(first.answer(503).await, "cat needs input: refused X-Evil: café");
    eventually("the failure", async || server.log().contains("tried again")).await;
    assert_eq!(receiver.next().await.answer(200).await, "cat needs input: refused X-Evil: café");

    ask(&client, "unanswered").await;
    assert_eq!(receiver.next().await.body, "cat needs input: unanswered");
    ask(&client, "forbidden").await;
    assert_eq!(receiver.next().await.answer(403).await, "cat needs input: forbidden");
    ask(&client, "cut short").await;
    let held = receiver.next().await;
    assert_eq!(held.body, "cat needs input: cut short");
    client = restart(&mut server, Signal::KILL).await;

    // The same question again is a new event.
    let id = list(&client).await.remove(0).id;
    for terminal in list(&client).await {
        assert_eq!(show(&client, &terminal.id).await.status.state, StatusState::NeedsInput);
    }
    report(&client, &id, StatusState::Working, "").await;
    report(&client, &id, StatusState::NeedsInput, "again").await;
    assert_eq!(receiver.next().await.answer(200).await, "cat needs input: again");
    assert!(!server.log().contains("topic"), "the URL is a secret");
    finish(server).await;
}

#[tokio::test]
async fn the_end_of_an_agent_is_posted_as_json_to_a_receiver_whose_certificate_is_trusted() {
    let receiver = Receiver::start().await;
    let (proxy, certificate) = Proxy::tls(receiver.address()).await;
    let builder = receiver.server().env("BERTH_WEBHOOK_URL", &proxy.url);
    let mut project = Project::with(builder.env("BERTH_WEBHOOK_FORMAT", "json")).await;
    // Neither of these is an event.
    wait_for_exit(&project.client, &sh(&project.client, "exit 1").await.id).await;
    project.client.call(agent("released", "cat")).await.unwrap();
    project.client.call(release_of("released")).await.unwrap();
    let id = project.client.call(agent("one", "exit 7")).await.unwrap().id;
    eventually("the refusal", async || project.server.log().contains("certificate")).await;

    let roots = project.file("roots.pem");
    std::fs::write(&roots, certificate).unwrap();
    project.server.set_env("SSL_CERT_FILE", roots);
    project.client = restart(&mut project.server, Signal::TERM).await;
    let event: Value = serde_json::from_str(&receiver.next().await.answer(204).await).unwrap();
    assert_eq!(event["text"], "one exited with code 7");
    assert_eq!(
        (&event["terminal"]["id"], &event["status"]["state"]),
        (&id.as_str().into(), &"ended".into())
    );
    project.finish().await;
}

/// Answers a request for a tunnel, and returns the address that it named.
async fn open_tunnel(client: &mut TcpStream, scheme: &str) -> String {
    if scheme == "http" {
        let mut head = String::new();
        let mut reader = BufReader::new(&mut *client);
        while reader.read_line(&mut head).await.unwrap() > 2 {}
        assert!(head.contains("Basic dXNlcjpwYXNz"), "{head}");
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        return head.split(' ').nth(1).unwrap().to_owned();
    }
    client.read_exact(&mut [0; 3]).await.unwrap();
    client.write_all(&[5, 0]).await.unwrap();
    let mut start = [0; 5];
    client.read_exact(&mut start).await.unwrap();
    let mut name = vec![0; start[4].into()];
    client.read_exact(&mut name).await.unwrap();
    let port = client.read_u16().await.unwrap();
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
    format!("{}:{port}", String::from_utf8(name).unwrap())
}

#[tokio::test]
async fn a_proxy_carries_every_request_but_those_for_loopback() {
    let ask = async |builder: Builder| {
        let (server, client) = start_with(builder).await;
        report(&client, &create(&client, &["cat"]).await.id, StatusState::NeedsInput, "").await;
        server
    };
    for (url, line) in [
        (Some("http://hooks.invalid/topic?x=1"), "POST http://hooks.invalid/topic?x=1 HTTP/1.1"),
        (None, "POST /topic?x=1 HTTP/1.1"),
    ] {
        let receiver = Receiver::start().await;
        let builder = receiver.server().env("http_proxy", format!("http://{}", receiver.address()));
        let server =
            ask(url.into_iter().fold(builder, |it, url| it.env("BERTH_WEBHOOK_URL", url))).await;
        assert_eq!(receiver.next().await.head.lines().next(), Some(line));
        finish(server).await;
    }
    for (variable, scheme, login) in
        [("https_proxy", "http", "user:pass@"), ("ALL_PROXY", "socks5h", "")]
    {
        let proxy = Receiver::start().await;
        let builder = proxy.server().env("BERTH_WEBHOOK_URL", "https://hooks.invalid/topic");
        let server =
            ask(builder.env(variable, format!("{scheme}://{login}{}", proxy.address()))).await;
        let mut client = patiently("a connection", proxy.0.accept()).await.unwrap().0;
        assert_eq!(open_tunnel(&mut client, scheme).await, "hooks.invalid:443");
        const TLS_HANDSHAKE: u8 = 22;
        assert_eq!(client.read_u8().await.unwrap(), TLS_HANDSHAKE);
        finish(server).await;
    }
}
