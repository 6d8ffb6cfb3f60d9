//! Opening, scripting and photographing a page, and what goes wrong on the way.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

#[tokio::test]
async fn an_agent_checks_its_dev_server_from_the_command_line() {
    let ((server, client), site) = (start_with(browsing()).await, Site::start().await);
    let address = format!("127.0.0.1:{}", site.port);
    let opening = ["page", "open", &address, "--width", "390", "--height", "600", "--key", "k"];
    let page = cli(&server, &opening).await;
    let shown = ["url", "title", "status", "loaded"].map(|name| &page[name]);
    assert_eq!(json!(shown), json!([site.url("/"), "Shop", 200, true]));
    assert_eq!(cli(&server, &opening).await["id"], page["id"]);
    let id: PageId = page["id"].as_str().unwrap().parse().unwrap();

    let from_stdin = ["page", "eval", id.as_str(), "-"];
    let printed = server.run(&from_stdin, b"'a\\n\\x1b[2J' + innerWidth");
    assert_eq!(printed.await.unwrap().stdout, "a\n\\u{1b}[2J390\n");

    for (flags, height) in [(&[][..], 600), (&["--full-page"], 3000)] {
        let words = [&["page", "screenshot", id.as_str(), "-o", "shot.png"], flags].concat();
        let saved = cli(&server, &words).await;
        let png = BASE64_STANDARD.encode(std::fs::read(saved["path"].as_str().unwrap()).unwrap());
        let decode = format!(
            "let png = await createImageBitmap(await (await fetch('data:;base64,{png}')).blob());
            let canvas = new OffscreenCanvas(png.width, png.height).getContext('2d');
            canvas.drawImage(png, 0, 0);
            [png.width, png.height, ...canvas.getImageData(300, 590, 1, 1).data]"
        );
        let decoded = eval(&client, &id, &decode).await.unwrap();
        let height = saved["height"].as_u64().filter(|told| (height..height + 50).contains(told));
        assert_eq!(decoded, json!([390, height, 10, 200, 30, 255]));
    }

    let noisy = "document.cookie = 'user=ada'; console.warn('low', 3, {a: 1}, '\\x07');
        setTimeout(() => { throw new Error('late') }); fetch('/api'); open('/'); confirm('Sure?')";
    assert_eq!(eval(&client, &id, noisy).await.unwrap(), false);
    for line in [
        r"^warning: low 3 \{a: 1\} \\u\{7\}$",
        "^error: Uncaught Error: late$",
        "(?s)^error: Failed to load.*404.*/api",
        r"^confirm: Sure\?$",
        "^popup: closed$",
    ] {
        wait_for_text(&client, &id.terminal(), line).await;
    }

    let missing = cli(&server, &["page", "open", &site.url("/gone"), "--id", id.as_str()]).await;
    assert_eq!(json!([missing["id"], missing["status"]]), json!([id, 404]));
    assert_eq!(eval(&client, &id, "document.title = document.cookie").await.unwrap(), "user=ada");
    eventually("the new title", async || {
        server.run(&["page", "list"], b"").await.unwrap().stdout.contains("user=ada")
    })
    .await;

    let running = processes(&client, &id).await;
    for closed in [true, false] {
        assert_eq!(cli(&server, &["page", "close", id.as_str()]).await["closed"], closed);
        assert_gone(&running);
        until_tmp_dirs(&server, 0).await;
    }
    finish(server).await;
}

#[tokio::test]
async fn any_script_gets_a_value_or_a_clear_error_and_the_page_lives() {
    let ((server, client), site) = (start_with(browsing()).await, Site::start().await);
    let id = open(&client, &site).await;
    for (script, value) in [
        ("undefined", json!(null)),
        ("let n = 1; n / 0", json!("Infinity")),
        ("let n = await Promise.resolve(2); ({ n, big: 3n })", json!({ "n": 2, "big": "3" })),
        ("document.querySelectorAll('h1')", json!(["<h1>Cart</h1>"])),
        ("'😀'.slice(0, 1)", json!("\u{fffd}")),
        ("['😀', '😀'.slice(1)]", json!(["😀", "\u{fffd}"])),
    ] {
        assert_eq!(eval(&client, &id, script).await.unwrap(), value, "{script}");
    }
    for (script, code, words) in [
        ("nothing()", Code::ScriptFailed, "nothing is not defined"),
        ("if (", Code::ScriptFailed, "SyntaxError"),
        ("Promise.reject('no')", Code::ScriptFailed, "no"),
        ("window", Code::ScriptFailed, "circular"),
        ("'x'.repeat(1 << 20)", Code::LimitReached, "1048578 bytes"),
        ("JSON.parse('['.repeat(500) + ']'.repeat(500))", Code::LimitReached, "recursion"),
        (&"1;".repeat(100_000), Code::InvalidParams, "longer"),
    ] {
        let error = eval(&client, &id, script).await.unwrap_err();
        assert!(error.code == code && error.message.contains(words), "{error:?}");
    }
    let never = ["page", "eval", id.as_str(), "new Promise(() => {})", "--timeout", "50ms"];
    assert_eq!(cli_error(&server, &never).await.code, Code::Timeout);
    let slow = ["page", "open", &site.url("/held"), "--id", id.as_str(), "--timeout", "200ms"];
    assert_eq!(cli_error(&server, &slow).await.code, Code::Timeout);
    assert_eq!(eval(&client, &id, "document.title").await.unwrap(), "Shop");

    // A port that is ours, and on which nothing listens.
    let silent = tokio::net::TcpSocket::new_v4().unwrap();
    silent.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let refused =
        cli_error(&server, &["page", "open", &silent.local_addr().unwrap().to_string()]).await;
    assert_eq!(refused.code, Code::NavigationFailed);
    assert!(refused.message.contains("ERR_CONNECTION_REFUSED"), "{refused:?}");
    for bad in [&["javascript:alert(1)"][..], &["about:blank", "--width", "0"]] {
        let error = cli_error(&server, &[&["page", "open"], bad].concat()).await;
        assert_eq!(error.code, Code::InvalidParams);
    }
    assert_eq!(client.call(PageList { all: Some(true) }).await.unwrap().pages.len(), 1);
    until_tmp_dirs(&server, 1).await;
    finish(server).await;
}

#[tokio::test]
async fn a_chromium_that_is_missing_broken_or_without_room_is_a_clear_error() {
    for (name, value, code, words) in [
        ("PATH", "/nowhere", Code::BrowserMissing, "none of chromium, "),
        ("BERTH_PAGES_CHROMIUM", "/nowhere/chrome", Code::BrowserMissing, "/nowhere/chrome"),
        ("BERTH_PAGES_CHROMIUM", "cat", Code::FailedToStart, "cat --help"),
        ("BERTH_FLEET_MEMORY_MAX", "100M", Code::InsufficientMemory, "128"),
    ] {
        let (server, client) = start_with(builder().env(name, value)).await;
        let error = cli_error(&server, &["page", "open", "about:blank"]).await;
        assert!(error.code == code && error.hint.is_some(), "{error:?}");
        assert!(error.message.contains(words), "{error:?}");
        assert_eq!(client.call(PageList { all: Some(true) }).await.unwrap().pages, []);
        until_tmp_dirs(&server, 0).await;
        finish(server).await;
    }
}
