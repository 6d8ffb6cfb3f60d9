//! Pull requests, through the real `gh` and a mock of its API.

use std::process::{Child, Command, Stdio};

use berth_shared::review::{Checks, PullRequestState};

use super::remote::add_ssh_remote;
use super::*;

/// Starts the mock, and has `gh` send every request to its socket.
async fn serve_github(desk: &Desk) -> Child {
    let (folder, config) =
        (desk.project.file("github"), desk.project.server.config_home().join("gh"));
    std::fs::create_dir_all(&config).unwrap();
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(
        config.join("config.yml"),
        format!("http_unix_socket: {}/socket\n", folder.display()),
    )
    .unwrap();
    std::fs::write(config.join("hosts.yml"), "github.com:\n  oauth_token: made-up\n  user: shop\n")
        .unwrap();
    std::fs::write(folder.join("verdict"), "OPEN PENDING 5000").unwrap();
    let mock = Command::new("python3")
        .args(["-c", include_str!("github.py")])
        .arg(&folder)
        .stdin(Stdio::piped())
        .spawn();
    eventually("the mock to listen", async || exists(folder.join("socket"))).await;
    mock.unwrap()
}

#[tokio::test]
async fn a_pull_request_is_opened_once_and_polled_in_batches() {
    let mut desk = Desk::start().await;
    let mut mock = serve_github(&desk).await;
    add_ssh_remote(&desk, "github.com");
    desk.refused("pr task", Code::NothingToDo).await;
    desk.in_task(&commit("x", "subject"));
    let opened = desk.printed("pr task").await;
    assert!(
        opened.contains("Opened https://github.com/shop/app/pull/1\n#1: open, checks pending"),
        "{opened}"
    );
    assert_eq!(desk.ok("pr task").await["done"]["changed"], false);
    run(&desk.project.create("second").await.path, &commit("y", "other"));
    desk.ok("pr second --title=--named --draft").await;
    let read =
        |name: &str| std::fs::read_to_string(desk.project.file("github").join(name)).unwrap();
    let made: serde_json::Value = serde_json::from_str(&read("opened")).unwrap();
    let fields = |index: usize| {
        ["title", "headRefName", "baseRefName", "draft"]
            .map(|name| made[index][name].to_string())
            .join(" ")
    };
    assert_eq!(
        [fields(0), fields(1)],
        [r#""subject" "task" "main" false"#, r#""--named" "second" "main" true"#]
    );
    assert!(made[2].is_null());

    // A new gateway polls at once.
    desk.in_main("echo MERGED FAILURE 5000 > ../github/verdict; : > ../github/queries");
    desk.project.crash().await;
    for name in ["task", "second"] {
        let is_current = |it: &Worktree| {
            it.pull_request.as_ref().is_some_and(|it| {
                (it.state, it.checks) == (PullRequestState::Merged, Some(Checks::Failed))
            })
        };
        desk.project.until(name, "its new state", is_current).await;
    }
    assert_eq!(desk.in_main("wc -l < ../github/queries"), "1");
    mock.wait().unwrap();
    desk.finish().await;
}

#[tokio::test]
async fn without_gh_nothing_is_pushed_and_the_error_says_what_is_missing() {
    let mut server = builder().prepare().unwrap();
    run(server.root(), "mkdir bin; ln -s $(which git) $(which sh) bin");
    let path = server.root().join("bin");
    run(server.home(), &format!("echo PATH={} | tee .profile > .bash_profile", path.display()));
    server.set_env("PATH", path);
    let desk = Desk::of(Project::of(server).await).await;
    desk.in_task(
        &(commit("x", "1")
            + "git init -q --bare ../../remote; git remote add origin $PWD/../../remote"),
    );
    let error = desk.refused("pr task", Code::ForgeFailed).await;
    assert!(
        error.message.contains("cannot run gh") && error.hint.unwrap().contains("gh auth login")
    );
    assert_eq!(desk.in_main("git -C ../remote for-each-ref"), "");
    desk.finish().await;
}
