//! Previews, through each of the shipped proxy configurations and as `berth doctor` sees them.

use berth_loadtest::http;
use tokio::io::AsyncWriteExt;

use super::doctor::doctor;
use super::proxy::{Kind, Proxy};
use super::*;
use crate::previews::{App, UPGRADE, assert_tunnel, cookie_of, read_until, spare_ports, split};

async fn assert_serves(kind: Kind, site: &str) {
    let shared = format!("127.0.0.1:{}", spare_ports());
    let flags =
        [kind.flags("host"), kind.flags(site), vec!["--preview-listen".into(), shared.clone()]];
    let (server, client) = start_with(builder().args(flags.concat())).await;
    let proxy = Proxy::start(kind, site, shared.parse().unwrap(), 60).await;
    let get = async |host: &str, path: &str, more: &[(&str, &str)]| {
        let headers = [&[("host", host)], more].concat();
        http::get_over(proxy.connect_to(host).await, path, &headers).await.unwrap()
    };
    let mut earlier = String::new();
    for name in ["one", "two"] {
        let opened = App::start(&client, name).await.open(&client).await;
        let ((host, path), origin) = (split(&opened.url), opened.preview.origin.as_str());
        let expected =
            if site == "previews" { "https://box.example:678" } else { ".preview.box.example" };
        assert!(origin.starts_with("https://") && origin.contains(expected), "{origin}");
        assert_eq!(get(host, "/", &[("cookie", &earlier)]).await.status, 401);
        let entered = get(host, path, &[]).await;
        assert!(entered.header("set-cookie").unwrap().contains("Secure"), "{entered:?}");
        let cookie = format!("{}; big={}", cookie_of(&entered), "x".repeat(20_000));
        let page = get(host, "/", &[("cookie", &cookie), ("origin", origin)]).await;
        assert!(page.text().contains(&format!(r#""name": "{name}""#)), "{page:?}");
        assert!(!page.text().contains("box.example"), "{}", page.text());
        let foreign = [("cookie", cookie.as_str()), ("origin", "https://box.example")];
        assert_eq!(get(host, "/", &foreign).await.status, 403);

        let begin = async |start: &str, more: &str| {
            let head = format!(
                "{start} HTTP/1.1\r\nHost: {host}\r\nCookie: {cookie}\r\nOrigin: {origin}\r\n{more}\r\n"
            );
            let mut stream = proxy.connect_to(host).await;
            stream.write_all(head.as_bytes()).await.unwrap();
            stream
        };
        assert_tunnel(&mut begin("GET /socket", UPGRADE).await).await;
        read_until(&mut begin("GET /events", "").await, "first").await;
        let mut upload = begin("POST /", "Content-Length: 3000000\r\n").await;
        upload.write_all(&vec![0; 3_000_000]).await.unwrap();
        upload.flush().await.unwrap();
        read_until(&mut upload, r#""received": 3000000"#).await;
        earlier = cookie;
    }
    let unused = if site == "previews" { "box.example:6799" } else { "a.preview.box.example" };
    assert_eq!(get(unused, "/", &[("cookie", &earlier)]).await.status, 404);
    finish(server).await;
}

#[tokio::test]
async fn nginx_serves_previews_on_ports_and_on_subdomains() {
    tokio::join!(assert_serves(Kind::Nginx, "previews"), assert_serves(Kind::Nginx, "subdomains"));
}

#[tokio::test]
async fn caddy_serves_previews_on_ports_and_on_subdomains() {
    tokio::join!(assert_serves(Kind::Caddy, "previews"), assert_serves(Kind::Caddy, "subdomains"));
}

#[tokio::test]
async fn doctor_names_the_ports_that_no_proxy_passes_on() {
    let first = spare_ports();
    let pool = format!("{first}-{}", first + 1);
    let mut server =
        builder().env("BERTH_LISTEN", "0").env("BERTH_PREVIEWS_PORTS", &pool).prepare().unwrap();
    doctor(&server).await.assert("previews", "ok", &pool);
    server.set_env("BERTH_PUBLIC_URL", "https://box.example");
    doctor(&server).await.assert("previews", "warning", "tailscale serve");
    let _one = std::net::TcpListener::bind(("127.0.0.2", first)).unwrap();
    doctor(&server).await.assert("previews", "warning", "1 of the ports");
    let _two = std::net::TcpListener::bind(("127.0.0.2", first + 1)).unwrap();
    doctor(&server).await.assert("previews", "ok", &pool);
    server.set_env("BERTH_PREVIEWS_DOMAIN", "*.LocalHost");
    doctor(&server).await.assert("previews", "ok", "subdomain of localhost");
    for (name, value) in [("DOMAIN", "https://a.example"), ("DOMAIN", "10.0.0.1"), ("LISTEN", "0")]
    {
        let variable = format!("BERTH_PREVIEWS_{name}");
        server.set_env(&variable, value);
        doctor(&server).await.assert("configuration", "problem", &variable);
        server.set_env(&variable, "");
    }
}
