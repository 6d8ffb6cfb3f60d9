//! The server under test has no more rights than a user's would.

use procfs::process::{LimitValue, Process};

use crate::support::*;

#[tokio::test]
async fn the_server_under_test_is_an_ordinary_accounts_with_stock_limits() {
    berth_loadtest::process::raise_descriptor_limit().unwrap();
    let mut server = builder().prepare().unwrap();
    // The gateway raises its own soft limit, so a shell notes the one that it starts with.
    let script = r#"ulimit -Sn > descriptors; exec "$@""#;
    let mut serve = serve_through(&server, "sh", &["-c", script, "sh"]);
    serve.current_dir(server.root());
    server.start_with(serve).await.unwrap();

    let gateway = Process::new(server.gateway().pid as i32).unwrap();
    let status = gateway.status().unwrap();
    let users = [status.ruid, status.euid, status.suid, status.fuid];
    let groups = [status.rgid, status.egid, status.sgid, status.fgid];
    assert!(!users.contains(&0) && !groups.contains(&0), "{status:?}");
    assert!(!status.groups.contains(&0), "{status:?}");
    assert_eq!((status.capprm, status.capeff), (0, 0));
    let locked = gateway.limits().unwrap().max_locked_memory.hard_limit;
    assert!(matches!(locked, LimitValue::Value(bytes) if bytes <= 8 << 20), "{locked:?}");
    let descriptors = std::fs::read_to_string(server.root().join("descriptors")).unwrap();
    assert_eq!(descriptors, "1024\n");
    finish(server).await;
}
