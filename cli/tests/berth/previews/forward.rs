//! `berth forward`, with any TCP client.

use std::io::ErrorKind;
use std::time::Duration;

use super::*;
use crate::command_line::proxy::Proxy;
use crate::command_line::{Background, add_host};

/// Greets, reads slowly to the end, and answers with the count. After `wait` it reads nothing, after `reset`
/// it breaks off, and after `first` it ends its own direction before it reads.
const COUNTER: &str = r#"
import socket, struct, threading, time
def serve(peer):
    peer.sendall(b"hello")
    word = peer.recv(5, socket.MSG_WAITALL)
    if word == b"wait.": threading.Event().wait()
    if word == b"reset": return peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    if word == b"first": peer.shutdown(socket.SHUT_WR)
    count = sum(len(data) for data in iter(lambda: time.sleep(0.002) or peer.recv(1 << 16), b""))
    print("counted", count, flush=True)
    if word != b"first": peer.sendall(b"%d" % count)
listener = socket.create_server(("127.0.0.1", 0))
print("listening on %d." % listener.getsockname()[1], flush=True)
while True: threading.Thread(target=serve, args=(listener.accept()[0],)).start()
"#;

async fn counter(client: &Client) -> App {
    App::of(client, create(client, &["python3", "-c", COUNTER]).await.id).await
}

/// The next list that the command prints, as each port with its local address.
async fn forwards(command: &mut Background) -> Vec<(u16, SocketAddr)> {
    let pair =
        |it: &Value| serde_json::from_value([it["port"].clone(), it["local"].clone()].into());
    command.object().await["forwards"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| pair(it).unwrap())
        .collect()
}

async fn connect(address: SocketAddr, word: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    read_until(&mut stream, "hello").await;
    stream.write_all(word.as_bytes()).await.unwrap();
    stream
}

async fn rest_of(stream: &mut TcpStream) -> Result<String, ErrorKind> {
    let mut text = String::new();
    let read = patiently("the end", stream.read_to_string(&mut text)).await;
    read.map(|_| text).map_err(|cause| cause.kind())
}

async fn assert_carries(server: &Server, client: &Client, host: &str) {
    let app = counter(client).await;
    let mapping = format!("0:{}", app.port);
    let mut command = Background::start(server, &["forward", &mapping, "--host", host, "--json"]);
    let (_, local) = forwards(&mut command).await[0];
    assert!(local.ip().is_loopback());

    let mut stream = connect(local, "count").await;
    stream.write_all(&vec![7; 5_000_000]).await.unwrap();
    stream.shutdown().await.unwrap();
    assert_eq!(rest_of(&mut stream).await.as_deref(), Ok("5000000"));
    let mut stream = connect(local, "first").await;
    assert_eq!(rest_of(&mut stream).await.as_deref(), Ok(""));
    stream.write_all(&vec![7; 23_456_789]).await.unwrap();
    drop(stream);
    wait_for_text(client, &app.terminal, "counted 23456789").await;
    assert_eq!(rest_of(&mut connect(local, "reset").await).await, Err(ErrorKind::ConnectionReset));

    let (mut stuck, mut written) = (connect(local, "wait.").await, 0);
    while let Ok(wrote) =
        tokio::time::timeout(Duration::from_secs(1), stuck.write(&[0; 1 << 16])).await
    {
        written += wrote.unwrap();
        assert!(written < 100 << 20, "nothing holds the writer back");
    }
    let mut beside = connect(local, "count").await;
    beside.shutdown().await.unwrap();
    assert_eq!(rest_of(&mut beside).await.as_deref(), Ok("0"));
}

#[tokio::test]
async fn each_direction_ends_by_itself_and_a_reader_that_stops_holds_only_its_writer() {
    let (mut server, client) = start_with(builder().args(["--base-path", "/tools/term"])).await;
    let (proxy, certificate) = Proxy::tls(server.address()).await;
    let trusted = server.root().join("trusted.pem");
    std::fs::write(&trusted, certificate).unwrap();
    server.set_env("SSL_CERT_FILE", &trusted);
    let url = format!("{}/tools/term", proxy.url);
    add_host(&server, "box", &url, &server.token().await.unwrap()).await;
    tokio::join!(
        assert_carries(&server, &client, "local"),
        assert_carries(&server, &client, "box")
    );
    finish(server).await;
}

#[tokio::test]
async fn a_forward_follows_the_ports_outlasts_the_gateway_and_ends_with_its_token() {
    let (mut server, client) = start().await;
    let token = client.call(TokenCreate::default()).await.unwrap();
    add_host(&server, "box", &server.ready().url.clone(), &token.token).await;
    let mut command = Background::start(&server, &["forward", "--auto", "--host", "box", "--json"]);
    assert_eq!(forwards(&mut command).await, []);
    let (first, second) = (counter(&client).await, counter(&client).await);
    let mut both = forwards(&mut command).await;
    while both.len() < 2 {
        both = forwards(&mut command).await;
    }
    let kept = both.into_iter().find(|(port, _)| *port == second.port).unwrap();
    let mut cut = connect(kept.1, "wait.").await;

    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(rest_of(&mut cut).await, Err(ErrorKind::ConnectionReset));
    close(&client, &first.terminal).await;
    assert_eq!(forwards(&mut command).await, [kept]);
    let mut cut = connect(kept.1, "wait.").await;
    client.call(TokenRevoke { id: token.access.id }).await.unwrap();
    assert_eq!(rest_of(&mut cut).await, Err(ErrorKind::ConnectionReset));
    assert_eq!(command.object().await["error"]["code"], "unauthorized");
    finish(server).await;
}

#[tokio::test]
async fn a_port_that_is_no_terminals_or_is_taken_here_is_refused() {
    let (server, client) = start().await;
    let app = App::start_at(&client, "app", spare_ports(), None).await;
    let (port, own) = (app.port.to_string(), format!("0:{}", server.address().port()));
    for (mapping, code) in [
        (own.as_str(), Code::NotListening),
        (&port, Code::AddressInUse),
        ("0", Code::InvalidParams),
        ("0.0.0.0:1:2", Code::InvalidParams),
        ("70000", Code::InvalidParams),
    ] {
        assert_eq!(cli_error(&server, &["forward", mapping]).await.code, code, "{mapping}");
    }
    // This one leaves its port free on 127.0.0.1, where a forward would be a way to itself.
    let script = COUNTER.replace(r#"("127.0.0.1", 0)"#, r#"("127.0.0.2", 0)"#);
    let aside = App::of(&client, create(&client, &["python3", "-c", &script]).await.id).await;
    let refused = cli_error(&server, &["forward", &aside.port.to_string()]).await;
    assert_eq!(refused.code, Code::AddressInUse);
    let mut command = Background::start(&server, &["forward", &format!("0:{port}"), "--json"]);
    let (_, local) = forwards(&mut command).await[0];
    assert_eq!(http::get(local, "/", &[]).await.unwrap().status, 200);
    close(&client, &app.terminal).await;
    let stranger = std::net::TcpListener::bind(("127.0.0.1", app.port)).unwrap();
    stranger.set_nonblocking(true).unwrap();
    let mut refused = TcpStream::connect(local).await.unwrap();
    assert_eq!(rest_of(&mut refused).await, Err(ErrorKind::ConnectionReset));
    assert!(stranger.accept().is_err(), "a stranger's port was reached");
    finish(server).await;
}
