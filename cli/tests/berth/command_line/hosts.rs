//! Named hosts, between real servers.

use std::os::unix::fs::PermissionsExt;

use berth_shared::Code;
use serde_json::json;

use super::proxy::Proxy;
use super::*;

#[tokio::test]
async fn a_terminal_is_looked_up_and_closed_on_the_chosen_host_alone() {
    let ((mut here, near), (there, far)) = tokio::join!(start(), start());
    add_host(&here, "box", &there.ws_url(), &there.token().await.unwrap()).await;
    let local = create(&near, &["cat"]).await;
    let remote = cli(&here, &["terminal", "create", "--host", "box", "--", "cat"]).await;
    assert_eq!(remote["cwd"].as_str(), there.home().to_str());
    let id = remote["id"].as_str().unwrap();
    let program = identity(remote["pid"].as_u64().unwrap() as u32);

    assert_eq!(cli_error(&here, &["terminal", "show", id]).await.code, Code::NotFound);
    assert_eq!(cli(&here, &["terminal", "close", id]).await["incarnation"], 0);
    assert!(is_alive(&program));
    let misspelt =
        cli_error(&here, &["terminal", "close", local.id.as_str(), "--host", "bx"]).await;
    assert!(misspelt.hint.unwrap().contains("box"));

    here.set_env("BERTH_HOST", "box");
    cli(&here, &["terminal", "close", id]).await;
    assert!(!is_alive(&program) && list(&far).await.is_empty());
    let shown = cli(&here, &["terminal", "show", local.id.as_str(), "--host", "local"]).await;
    assert_eq!(shown["state"], "running");
    tokio::join!(finish(here), finish(there));
}

#[tokio::test]
async fn hosts_that_fail_do_not_hide_the_terminals_of_the_rest() {
    let ((here, near), (there, far)) = tokio::join!(start(), start());
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    add_host(&here, "asleep", &format!("http://{}", silent.local_addr().unwrap()), "x").await;
    add_host(&here, "box", &there.ready().url, &there.token().await.unwrap()).await;
    add_host(&here, "locked", &there.ready().url, "wrong").await;
    let ids = [create(&near, &["cat"]).await.id, create(&far, &["cat"]).await.id];

    let list = ["terminal", "list", "--all-hosts"];
    let (all, printed) = tokio::join!(cli(&here, &list), here.run(&list, b""));
    let pairs = |list: &str, first, second| -> Value {
        let pair = |item: &Value| json!([item.pointer(first), item.pointer(second)]);
        all[list].as_array().unwrap().iter().map(pair).collect()
    };
    assert_eq!(pairs("terminals", "/host", "/id"), json!([["local", ids[0]], ["box", ids[1]]]));
    assert_eq!(
        pairs("hosts", "/name", "/error/code"),
        json!([
            ["local", null],
            ["asleep", "unreachable"],
            ["box", null],
            ["locked", "unauthorized"]
        ])
    );
    let printed = printed.unwrap();
    assert!(printed.status.success() && printed.stdout.contains(ids[1].as_str()), "{printed:?}");
    assert!(printed.stderr.contains("warning: asleep: "), "{printed:?}");
    tokio::join!(finish(here), finish(there));
}

#[tokio::test]
async fn a_login_link_under_a_base_path_adds_a_host_once() {
    let (server, _) = start_with(builder().args(["--base-path", "/tools/term"])).await;
    let link = &server.ready().login_url;
    let added = cli(&server, &["host", "add", "box", link]).await;
    assert_eq!(added["url"], format!("http://{}/tools/term", server.address()));
    assert_eq!(cli(&server, &["stats", "--host", "box"]).await["pid"], server.ready().pid);
    assert_eq!(cli_error(&server, &["host", "add", "again", link]).await.code, Code::Unauthorized);
    assert_eq!(cli(&server, &["host", "list"]).await["hosts"].as_array().unwrap().len(), 1);
    finish(server).await;
}

#[tokio::test]
async fn tls_works_only_with_a_trusted_certificate() {
    let (mut server, _) = start().await;
    let (proxy, certificate) = Proxy::tls(server.address()).await;
    let (_, stranger) = Proxy::tls(server.address()).await;
    add_host(&server, "box", &proxy.url, &server.token().await.unwrap()).await;
    let trusted = server.root().join("trusted.pem");
    server.set_env("SSL_CERT_FILE", &trusted);

    std::fs::write(&trusted, stranger).unwrap();
    let refused = cli_error(&server, &["stats", "--host", "box"]).await;
    assert!(refused.message.contains("certificate"), "{refused:?}");
    assert_eq!(proxy.requests(), 0);
    std::fs::write(&trusted, certificate).unwrap();
    assert_eq!(cli(&server, &["stats", "--host", "box"]).await["pid"], server.ready().pid);
    finish(server).await;
}

#[tokio::test]
async fn tokens_are_kept_private_and_never_printed() {
    let server = builder().prepare().unwrap();
    let add = async |name: String| {
        let args = ["host", "add", &name, "wss://127.0.0.1:1/a/ws", "--token-stdin"];
        server.run(&args, b"s3cret\r\n").await.unwrap()
    };
    let mut printed = futures_util::future::join_all((0..8).map(|n| add(format!("h{n}")))).await;
    let file = server.config_home().join("berth/hosts.toml");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(cli(&server, &["host", "rm", "h0"]).await["removed"], true);
    assert_eq!(cli(&server, &["host", "rm", "h0"]).await["removed"], false);
    let hosts = (1..8).map(|n| json!({ "name": format!("h{n}"), "url": "https://127.0.0.1:1/a" }));
    assert_eq!(cli(&server, &["host", "list"]).await["hosts"], hosts.collect::<Value>());

    printed.push(server.run(&["host", "list"], b"").await.unwrap());
    std::fs::write(&file, "[box]\nurl = 'http://127.0.0.1:1'\ntoken = s3cret").unwrap();
    let broken = server.run(&["host", "list"], b"").await.unwrap();
    assert!(broken.stderr.contains("hosts.toml:3: "), "{broken:?}");
    assert!(!format!("{printed:?}{broken:?}").contains("s3cret"));
}

#[tokio::test]
async fn adding_and_removing_hosts_keeps_the_comments_in_their_file() {
    let server = builder().prepare().unwrap();
    let file = server.config_home().join("berth/hosts.toml");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    let old = "[old]\nurl = 'http://127.0.0.1:1'\ntoken = 'a'\n";
    let lab = "# In the lab.\n[lab]\nurl = \"http://127.0.0.1:2\"\ntoken = \"b\" # until May\n";
    std::fs::write(&file, format!("# My hosts.\n{old}\n{lab}")).unwrap();

    add_host(&server, "lab", "http://127.0.0.1:2", "c").await;
    add_host(&server, "new", "http://127.0.0.1:3", "d").await;
    assert_eq!(cli(&server, &["host", "rm", "old"]).await["removed"], true);
    let lab = lab.replace("\"b\"", "\"c\"");
    let new = "[new]\nurl = \"http://127.0.0.1:3\"\ntoken = \"d\"\n";
    assert_eq!(std::fs::read_to_string(&file).unwrap(), format!("# My hosts.\n\n{lab}\n{new}"));
}
