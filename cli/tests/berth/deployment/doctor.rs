//! `berth doctor` names what is wrong and its fix, with a server and without.

use berth_loadtest::websocket;
use serde_json::Value;

use super::*;

pub struct Report(Vec<Value>);

/// Also checks that the exit status follows the findings, and that each fault has a fix.
pub async fn doctor(server: &Server) -> Report {
    let printed = server.cli(&["doctor"]).await.unwrap();
    let result = printed.json().unwrap();
    let findings = result["findings"].as_array().unwrap().clone();
    let well = findings.iter().all(|finding| finding["status"] != "problem");
    assert_eq!((printed.status.success(), result["error"].is_null()), (well, well), "{result}");
    for finding in &findings {
        assert_eq!(finding["fix"].is_null(), finding["status"] == "ok", "{finding}");
    }
    Report(findings)
}

impl Report {
    pub fn has(&self, check: &str) -> bool {
        self.0.iter().any(|finding| finding["check"] == check)
    }

    #[track_caller]
    pub fn assert(&self, check: &str, status: &str, words: &str) {
        let fits = |finding: &Value| {
            finding["check"] == check
                && finding["status"] == status
                && finding.to_string().contains(words)
        };
        assert!(self.0.iter().any(fits), "no {status} of {check} with {words:?} in {:#?}", self.0);
    }
}

#[tokio::test]
async fn without_a_server_it_judges_the_one_that_would_start() {
    let mut server = builder().env("BERTH_LISTEN", "0").prepare().unwrap();
    stand_in(&mut server, "loginctl", "echo yes");
    server.set_env("BERTH_CONTAINMENT", "subreaper");
    let report = doctor(&server).await;
    report.assert("containment", "warning", "asks for this level");
    report.assert("server", "warning", "berth serve");
    for check in ["configuration", "linger", "runtime directory", "git", "listen", "proxy"] {
        report.assert(check, "ok", "");
    }

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_env("BERTH_LISTEN", taken.local_addr().unwrap().to_string());
    server.set_env("BERTH_BASE_PATH", "/tools/term");
    server.set_env("BERTH_PING_INTERVAL", "2m");
    server.set_env("BERTH_CONTAINMENT", "cgroup");
    stand_in(&mut server, "loginctl", "echo no");
    stand_in(&mut server, "git", "echo git version 2.30.9");
    std::fs::set_permissions(&server.runtime_dir().0, PermissionsExt::from_mode(0o755)).unwrap();
    let report = doctor(&server).await;
    report.assert("containment", "problem", "needs cgroupRoot");
    report.assert("listen", "problem", "in use");
    report.assert("proxy", "warning", "publicUrl");
    report.assert("proxy", "warning", "pingInterval");
    report.assert("linger", "warning", "enable-linger");
    report.assert("git", "warning", "2.31");
    report.assert("runtime directory", "problem", "700");

    server.set_env("BERTH_LISTEN", "nowhere");
    let report = doctor(&server).await;
    report.assert("configuration", "problem", "BERTH_LISTEN");
    report.assert("linger", "warning", "");
}

#[tokio::test]
async fn with_a_server_it_judges_that_one_and_what_came_to_its_door() {
    let mut server = builder().args(["--public-url", "http://box.test"]).prepare().unwrap();
    let limited = serve_through(&server, "prlimit", &["--nofile=512"]);
    server.start_with(limited).await.unwrap();
    let headers = [("Origin", "https://other.test"), ("X-Forwarded-For", "192.0.2.1")];
    websocket::open(server.address(), "/ws", &headers).await.unwrap_err();

    let report = doctor(&server).await;
    report.assert("server", "ok", &server.gateway().pid.to_string());
    report.assert("service", "warning", "berth service install");
    report.assert("listen", "ok", &server.address().to_string());
    report.assert("open files", "warning", "512");
    report.assert("proxy", "warning", "not https");
    report.assert("proxy", "warning", "https://other.test");
    report.assert("proxy", "warning", "add 127.0.0.1 to `trustedProxies`");
    let plain = server.run(&["doctor"], b"").await.unwrap().stdout;
    assert!(plain.contains("containment") && plain.contains("fix: raise LimitNOFILE"), "{plain}");
    finish(server).await;
}
