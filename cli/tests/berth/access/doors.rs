//! Origins, base paths, and one server to a state directory.

use berth_loadtest::{http, websocket};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Error;

use crate::support::*;

/// The message of the refusal, if an upgrade with these headers is refused.
async fn refusal(server: &Server, origin: &str, host: &str) -> Option<String> {
    let headers = [("Origin", origin), ("Host", host)];
    let refused = websocket::open(server.address(), "/ws", &headers).await.err()?;
    let Error::Http(response) = refused else { panic!("{refused}") };
    let body: Value = serde_json::from_slice(response.body().as_ref().unwrap()).unwrap();
    assert!(response.status() == 403 && body["error"]["code"] == "origin_refused", "{body}");
    Some(body["error"]["message"].as_str().unwrap().to_owned())
}

#[test]
fn the_default_address_is_loopback() {
    let runtime_dir = berth_shared::paths::RuntimeDir("/run".into());
    assert!(
        berth_gateway::config::Config::new("/state".into(), runtime_dir).listen.ip().is_loopback()
    );
}

#[tokio::test]
async fn a_page_connects_only_from_its_own_origin_or_an_allowed_one() {
    let args = ["--public-url", "https://public.test", "--allow-origin", "https://app.test:8443"];
    let (server, _) = start_with(builder().args(args)).await;
    for (origin, host) in [
        ("https://box.test", "box.test:443"),
        ("https://box.test", "BOX.test"),
        ("http://[::1]:6770", "[::1]:6770"),
        ("https://public.test", "box.test"),
        ("https://app.test:8443", "box.test"),
    ] {
        assert_eq!(refusal(&server, origin, host).await, None);
    }
    for (origin, host) in [
        ("https://box.test:8443", "box.test:443"),
        ("http://box.test", "box.test:443"),
        ("https://box.test.other.test", "box.test"),
        ("https://app.test", "box.test"),
        ("null", "box.test"),
    ] {
        let message = refusal(&server, origin, host).await.expect(origin);
        for named in [origin, host, "--allow-origin"] {
            assert!(message.contains(named), "{message}");
        }
    }
    finish(server).await;
}

#[tokio::test]
async fn a_base_path_works_whether_or_not_a_proxy_strips_it() {
    let (server, _) = start_with(builder().args(["--base-path", "/tools/term"])).await;
    let (address, token) = (server.address(), server.token().await.unwrap());
    assert!(server.ready().login_url.starts_with(&format!("http://{address}/tools/term/#code=")));
    let get = async |path: &str| http::get(address, path, &[]).await.unwrap();
    for prefix in ["/tools/term", ""] {
        for path in ["/", "/healthz", "/readyz"] {
            assert_eq!(get(&format!("{prefix}{path}")).await.status, 200, "{prefix}{path}");
        }
        let mut socket = websocket::open(address, &format!("{prefix}/ws"), &[]).await.unwrap();
        let login = websocket::call(&mut socket, "auth.login", json!({ "token": token })).await;
        assert_eq!(login.unwrap()["result"]["access"]["readOnly"], false);
    }
    assert_eq!(get("/tools/term").await.header("location"), Some("/tools/term/"));
    assert_eq!(get("/tools/terminal/healthz").await.status, 404);
    finish(server).await;
}

#[tokio::test]
async fn a_second_server_is_refused_with_the_pid_of_the_first() {
    let (server, client) = start().await;
    let (id, pid) = (shell(&client).await.id, server.ready().pid);
    let error = cli_error(&server, &["serve", "--listen", "127.0.0.1:0"]).await;
    assert_eq!(error.code, berth_shared::Code::AlreadyRunning);
    assert!(error.message.contains(&format!("pid {pid} ")), "{error}");

    // With another runtime directory only the store can tell, and start-up does not wait for it.
    let second = builder().state_dir(server.state_dir()).prepare().unwrap();
    let printed = second.cli(&["serve", "--listen", "127.0.0.1:0"]).await.unwrap();
    let error: Value = serde_json::from_str(printed.stdout.lines().last().unwrap()).unwrap();
    assert!(
        !printed.status.success() && error["error"]["code"] == "already_running",
        "{printed:?}"
    );
    assert!(error["error"]["message"].as_str().unwrap().contains(&format!("pid {pid} ")));

    assert_responds(&server.client().await.unwrap(), &id).await;
    assert_responds(&server.remote(&server.token().await.unwrap()).await.unwrap(), &id).await;
    finish(server).await;
}
