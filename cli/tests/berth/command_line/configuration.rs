//! Where settings come from, and what is said about bad ones.

use std::path::PathBuf;

use berth_shared::Code;
use berth_shared::methods::TerminalCreate;

use super::pty::Window;
use super::*;

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

fn write_config(server: &Server, bytes: impl AsRef<[u8]>) -> PathBuf {
    let folder = server.config_home().join("berth");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("config.toml"), bytes).unwrap();
    folder.join("config.toml")
}

#[tokio::test]
async fn flags_beat_the_environment_which_beats_the_file() {
    let cases: [(&str, &[&str], &str); 3] =
        [("", &[], "/file"), ("env/", &[], "/env"), ("/env", &["--base-path", "/flag"], "/flag")];
    for (variable, flags, expected) in cases {
        let mut server = builder().env("BERTH_BASE_PATH", variable).args(flags).prepare().unwrap();
        write_config(&server, "basePath = '/file'\nlisten = 1");
        server.start().await.unwrap();
        assert!(
            server.ready().url.trim_end_matches('/').ends_with(expected),
            "{:?}",
            server.ready()
        );
        assert_ne!(server.address().port(), 1);
        finish(server).await;
    }
}

#[tokio::test]
async fn the_public_url_gets_the_base_path_once() {
    for url in ["https://term", "https://term/term/"] {
        let server =
            builder().args(["--base-path", "/term", "--public-url", url]).prepare().unwrap();
        let flags = ["--json", "--base-path", "/term", "--public-url", url];
        let mut serving = Background::start(&server, &[&SERVE[..], &flags].concat());
        let link = serving.object().await["loginUrl"].take();
        assert!(link.as_str().unwrap().starts_with("https://term/term/#code="), "{link}");
        cli(&server, &["stop"]).await;
        assert!(serving.finish().await.0.success());
    }
}

#[tokio::test]
async fn terminals_get_their_settings_from_a_file_saved_on_windows() {
    let mut server = builder().env("AGENT_SOCK", "passed").prepare().unwrap();
    let text = "\u{feff}[terminal]\r\nshell = '/bin/sh'\r\npassEnv = ['AGENT_SOCK']\r\n\
                historyLines = 1_0\r\nhistoryBytes = '1 MiB'\r\n[terminal.env]\r\nPLACE = 'café'\r\n";
    write_config(&server, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    server.start().await.unwrap();
    let client = loaded(&server).await;
    let id = client.call(TerminalCreate::default()).await.unwrap().id;
    send(&client, &id, "seq 500; echo $SHELL $AGENT_SOCK $PLACE\r").await;
    wait_for_text(&client, &id, "/bin/sh passed café").await;
    assert!(read(&client, &id).await.len() <= 50);
    finish(server).await;
}

#[tokio::test]
async fn commands_find_a_server_whose_directories_are_in_the_file() {
    let builder = builder().env("BERTH_STATE_DIR", "").env("BERTH_RUNTIME_DIR", "");
    let mut server = builder.prepare().unwrap();
    let runtime_dir = server.runtime_dir().0.display();
    write_config(
        &server,
        format!("\u{feff}stateDir = '~/a/../kept/'\nruntimeDir = '{runtime_dir}'"),
    );
    server.start().await.unwrap();
    loaded(&server).await;
    assert_eq!(cli(&server, &["serve", "stats"]).await["pid"], server.ready().pid);
    assert!(server.home().join("kept").is_dir());
    let elsewhere = cli_error(&server, &["stats", "--runtime-dir", "elsewhere"]).await;
    assert_eq!(elsewhere.code, Code::Unreachable);
    finish(server).await;
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_line_and_a_way_out() {
    let server = builder().prepare().unwrap();
    let cases: [(&[u8], &str, &str); 13] = [
        (b"\nlisen = 1", ":2: unknown key \"lisen\"", "did you mean listen?"),
        (b"[terminal]\r\nhistory_lines = 1", ":2: unknown key", "historyLines under [terminal]"),
        (b"[log]\nbasePath = '/a'", ":2: unknown key \"log.basePath\"", "above every table"),
        (b"[terminals]\ngrace = 1", ":1: unknown key", "did you mean terminal?"),
        (b"[terminal]\n\ngrace = '2m'", ":3: terminal.grace", "out of range: 0s to 1m"),
        (b"terminal.historyBytes = '17M'", ":1: terminal.historyBytes", "more than 16.0 MiB"),
        (b"retention.count = -1", ":1: retention.count", "whole number"),
        (b"log.format = true", ":1: log.format", "expected text"),
        (b"basePath = '/a/../b'", ":1: basePath", "not a path"),
        (b"allowOrigins = ['https://a.test/page']", ":1: allowOrigins", "write https://a.test"),
        (b"publicUrl = 'box.test'", ":1: publicUrl", "not a URL"),
        ("\nlisten = “1”".as_bytes(), ":2: not valid TOML", "straight quotes"),
        (b"\n# caf\xe9", ": line 2 is not UTF-8", "save it as UTF-8"),
    ];
    for (text, place, advice) in cases {
        let file = write_config(&server, text);
        let error = cli_error(&server, &SERVE).await;
        assert_eq!(error.code, Code::InvalidConfig);
        assert!(error.message.contains(&format!("{}{place}", file.display())), "{error:?}");
        assert!(format!("{error} {:?}", error.hint).contains(advice), "{error:?}");
    }
}

#[tokio::test]
async fn a_bad_variable_or_flag_and_a_missing_file_are_named() {
    let mut server = builder().prepare().unwrap();
    for (flag, value, named) in
        [("--log-level", "loud", "--log-level: \"loud\""), ("--config", "no.toml", "no.toml")]
    {
        let error = cli_error(&server, &[&SERVE[..], &[flag, value]].concat()).await;
        assert!(error.message.contains(named), "{error:?}");
    }
    server.set_env("BERTH_TERMINAL_HISTORY_LINES", "many");
    let error = cli_error(&server, &SERVE).await;
    assert!(error.message.starts_with("BERTH_TERMINAL_HISTORY_LINES: \"many\""), "{error:?}");
}

#[tokio::test]
async fn logs_are_text_or_json_and_keep_to_their_level() {
    let is_json = |line: &str| serde_json::from_str::<Value>(line).is_ok_and(|v| v.is_object());
    for (format, level) in [("text", "info"), ("json", "info"), ("json", "error")] {
        let builder = builder().env("BERTH_LOG_FORMAT", format).args(["--log-level", level]);
        let (mut server, _) = start_with(builder).await;
        server.kill(Signal::TERM).await.unwrap();
        let log = server.log();
        assert_eq!(log.is_empty(), level == "error", "{log}");
        assert!(log.lines().all(|line| is_json(line) == (format == "json")), "{log}");
        assert!(!log.contains(server.login_code()), "{log}");
        server.none_left().await.unwrap();
    }
}

#[tokio::test]
async fn the_login_link_goes_to_a_terminal_and_not_to_a_pipe() {
    let server = builder().prepare().unwrap();
    let mut piped = Background::start(&server, &SERVE);
    let greeting = piped.line().await.unwrap();
    assert!(greeting.contains("http://127.0.0.1:") && greeting.contains("berth token create"));
    cli(&server, &["stop"]).await;
    assert_eq!(piped.line().await, None);
    let (status, log) = piped.finish().await;
    assert!(status.success() && !format!("{greeting}{log}").contains("#code="), "{greeting}{log}");

    let mut window = Window::open(120, 40);
    window.run(&server, &SERVE);
    window.shows("#code=").await;
    window.press("\x03");
    assert!(window.exited().await.success());
}
