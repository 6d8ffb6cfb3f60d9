//! What `berth service` writes and refuses. Scripts stand in for systemctl and loginctl.

use berth_shared::Code;

use super::*;

const NOTHING_ACTIVE: &str = r#"[ "$2" != is-active ]"#;

fn with_systemctl(script: &str) -> (Server, PathBuf) {
    let mut server = builder().prepare().unwrap();
    stand_in(&mut server, "systemctl", script);
    stand_in(&mut server, "loginctl", r#"[ "$1" = show-user ] && echo no"#);
    let folder = server.config_home().join("systemd/user");
    (server, folder)
}

#[tokio::test]
async fn the_units_hold_the_settings_and_a_refused_linger_is_asked_for() {
    let (mut server, folder) = with_systemctl(NOTHING_ACTIVE);
    server.set_env("BERTH_WORKTREES_DIR", r#"50% "of\it"#);
    let install = ["service", "install", "--listen", "7000", "--base-path", "/tools/term"];
    let installed = cli(&server, &install).await;
    assert_eq!(installed["linger"], false);
    assert!(installed["fix"].as_str().unwrap().contains("sudo loginctl enable-linger"));

    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    let (service, socket) = (read("berth.service"), read("berth.socket"));
    let root = server.root().display();
    for line in [
        r#"Environment="BERTH_BASE_PATH=/tools/term""#,
        &format!(r#"Environment="BERTH_WORKTREES_DIR={root}/50%% \"of\\it""#),
        &format!(r#"Environment="PATH={root}/bin:/usr/bin:/bin""#),
    ] {
        assert!(service.lines().any(|found| found == line), "{line} is not in\n{service}");
    }
    let unix = server.runtime_dir().socket();
    let listens = format!("ListenStream=127.0.0.1:7000\nListenStream={}\n", unix.display());
    assert!(socket.contains(&listens), "{socket}");

    for removed in [true, false] {
        assert_eq!(cli(&server, &["service", "uninstall"]).await["removed"], removed);
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn an_install_that_cannot_work_writes_nothing() {
    let (mut server, folder) = with_systemctl("echo 'Failed to connect to bus' >&2; exit 1");
    let error = cli_error(&server, &["service", "install"]).await;
    assert!(error.code == Code::ServiceFailed && error.message.contains("to bus"), "{error:?}");

    stand_in(&mut server, "systemctl", NOTHING_ACTIVE);
    for (flag, value, code) in [
        ("--listen", "0", Code::InvalidParams),
        ("--public-url", "box", Code::InvalidConfig),
        ("--state-dir", "/state\nExecStartPre=true", Code::InvalidConfig),
    ] {
        assert_eq!(cli_error(&server, &["service", "install", flag, value]).await.code, code);
    }
    assert!(cli(&server, &["service", "install", "--dry-run"]).await["service"].is_string());
    server.start().await.unwrap();
    assert_eq!(cli_error(&server, &["service", "install"]).await.code, Code::AlreadyRunning);
    assert!(!folder.exists());
    finish(server).await;
}

#[tokio::test]
async fn someones_own_unit_is_neither_replaced_nor_removed() {
    let (server, folder) = with_systemctl(NOTHING_ACTIVE);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("berth.service"), "[Service]\n").unwrap();
    for verb in ["install", "uninstall"] {
        assert_eq!(cli_error(&server, &["service", verb]).await.code, Code::AlreadyExists);
        assert_eq!(std::fs::read_to_string(folder.join("berth.service")).unwrap(), "[Service]\n");
    }
}

#[tokio::test]
async fn the_service_keeps_the_umask_of_whoever_installs_it() {
    let (server, folder) = with_systemctl(NOTHING_ACTIVE);
    let mut install = with_env_of(&server, "sh");
    install.args(["-c", r#"umask 027; exec "$0" service install"#, binary()]);
    assert!(install.output().unwrap().status.success());
    let service = std::fs::read_to_string(folder.join("berth.service")).unwrap();
    assert!(service.lines().any(|line| line == "UMask=0027"), "{service}");
}

#[tokio::test]
async fn the_service_keeps_gits_settings_and_names_the_secrets_that_it_leaves_out() {
    let (mut server, folder) = with_systemctl(NOTHING_ACTIVE);
    server.set_env("ALL_PROXY", "socks5://127.0.0.1:1080");
    server.set_env("SSL_CERT_FILE", "/etc/own.pem");
    server.set_env("HTTPS_PROXY", "http://me:sesame@127.0.0.1:3128");
    server.set_env("GH_TOKEN", "sesame");
    server.set_env("SSH_AUTH_SOCK", "/of/this/login");
    server.set_env("BERTH_WEBHOOK_TOKEN", "for-the-webhook");
    let printed = format!("{:?}", server.run(&["service", "install"], b"").await.unwrap());
    assert!(printed.contains("GH_TOKEN") && printed.contains("HTTPS_PROXY"), "{printed}");
    let unit = folder.join("berth.service");
    let service = std::fs::read_to_string(&unit).unwrap();
    assert!(service.contains("ALL_PROXY=socks5:") && service.contains("own.pem"), "{service}");
    assert!(!(printed + &service).contains("sesame") && !service.contains("this/login"));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&unit.metadata().unwrap()) & 0o777, 0o600);
}
