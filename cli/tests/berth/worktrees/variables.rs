//! Which of the server's variables reach git, and that its secrets reach nothing else.

use super::http_remote::{HttpRemote, PASSWORD};
use super::*;

#[tokio::test]
async fn a_credential_helper_and_a_proxy_get_their_variables_and_nothing_else_gets_a_secret() {
    let passed = [
        ("GH_TOKEN", PASSWORD),
        ("DBUS_SESSION_BUS_ADDRESS", "disabled:"),
        ("SSL_CERT_FILE", "/dev/null"),
        ("GNUPGHOME", "/none"),
        ("GIT_SSL_CAPATH", "/none"),
    ];
    let kept_out =
        ["GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ASKPASS", "OTHER_KEY"];
    let mut server = builder().env("BERTH_LOG_LEVEL", "debug").prepare().unwrap();
    let root = server.root().display().to_string();
    let remote = HttpRemote::serve(server.root());
    let proxy = HttpRemote::serve(server.root());
    passed.iter().for_each(|(name, value)| server.set_env(name, value));
    kept_out.iter().for_each(|name| server.set_env(name, "/misleading"));
    server.set_env("ALL_PROXY", proxy.url(""));
    server.set_env("XDG_RUNTIME_DIR", &root);
    let helper = format!(
        "!f() {{ env > {root}/seen; echo using $GH_TOKEN >&2; echo username=me; \
         echo password=$GH_TOKEN; }}; f"
    );
    run(server.home(), &format!("git config -f .gitconfig credential.helper '{helper}'"));
    let project = Project::of(server).await;

    cli(&project.server, &["repo", "add", &remote.url("private/app"), "copy"]).await;
    assert!(proxy.requests() > 0 && remote.requests() == 0);
    let seen = std::fs::read_to_string(project.file("seen")).unwrap();
    for (name, value) in passed.into_iter().chain([("XDG_RUNTIME_DIR", &*root)]) {
        assert!(seen.lines().any(|line| line == format!("{name}={value}")), "no {name} in {seen}");
    }
    assert!(!seen.contains("/misleading"), "{seen}");

    let error = cli_error(&project.server, &["repo", "add", &remote.url("private/absent")]).await;
    assert!(error.message.contains("using ***"), "{error:?}");
    let made = project.create("x").await;
    let script = format!("{{ env; cat /proc/$PPID/environ; }} > {root}/terminal");
    wait_for_exit(&project.client, &project.terminal(&made, &script).await.unwrap().id).await;
    let dirs = (project.server.state_dir(), &project.server.runtime_dir().0);
    let search = format!("grep -rlsD skip {PASSWORD} terminal {:?} {:?} || :", dirs.0, dirs.1);
    assert_eq!(run(&root, &format!("grep -q BERTH_PORT terminal; {search}")), "");
    assert!(!project.server.log().contains(PASSWORD));
    project.finish().await;
}
