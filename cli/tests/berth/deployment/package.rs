//! What a package holds besides the binary. `deploy/guest` installs the package itself.

use super::*;

#[tokio::test]
async fn each_command_has_a_manual_page() {
    let server = builder().prepare().unwrap();
    cli(&server, &["manual", "man"]).await;
    for (page, words) in [("berth", "doctor"), ("berth-terminal-create", r"\-\-cwd")] {
        let text = std::fs::read_to_string(server.root().join(format!("man/{page}.1"))).unwrap();
        assert!(text.contains(words), "{text}");
    }
}
