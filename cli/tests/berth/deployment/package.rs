//! What a package holds besides the binary. `deploy/guest` installs the package itself.

use super::*;

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let server = builder().prepare().unwrap();
    let script = server.run(&["completions", "bash"], b"").await.unwrap().stdout;
    let path = server.root().join("berth.bash");
    std::fs::write(&path, script).unwrap();
    let ask = r#". "$0"; COMP_WORDS=(berth service install --no-l); COMP_CWORD=3
        _berth berth --no-l install; echo "${COMPREPLY[@]}""#;
    let offered = std::process::Command::new("bash").args(["-c", ask]).arg(path).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&offered.stdout), "--no-linger\n");
}

#[tokio::test]
async fn each_command_has_a_manual_page() {
    let server = builder().prepare().unwrap();
    cli(&server, &["manual", "man"]).await;
    for (page, words) in [("berth", "doctor"), ("berth-terminal-create", r"\-\-cwd")] {
        let text = std::fs::read_to_string(server.root().join(format!("man/{page}.1"))).unwrap();
        assert!(text.contains(words), "{text}");
    }
}
