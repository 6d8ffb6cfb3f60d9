//! Comments on lines.

use berth_loadtest::server::Printed;

use super::*;

async fn add(desk: &Desk, path: &str, line: &str, text: &str) -> Printed {
    desk.project
        .server
        .cli(&["review", "add", "task", "--path", path, "--line", line, "--text", text])
        .await
        .unwrap()
}

async fn places(desk: &Desk) -> Vec<(String, u32, bool)> {
    let listed = desk.project.client.call(ReviewList { worktree: "task".into() }).await.unwrap();
    listed.comments.into_iter().map(|it| (it.path, it.line, it.outdated)).collect()
}

#[tokio::test]
async fn comments_follow_edits_and_a_rename_outlast_a_crash_and_go_in_one_message() {
    let mut desk = Desk::start().await;
    desk.in_task("seq -f 'line %g' 30 > code; git add code; git commit -qm code");
    add(&desk, "code", "10-11", "first remark").await.json().unwrap();
    add(&desk, "./code", "20", "second\nremark").await.json().unwrap();
    desk.in_task("sed -i -e 1,3d -e 's/line 20/fixed/' code; git mv code moved");
    desk.project.crash().await;
    assert_eq!(places(&desk).await, [("moved".into(), 7, false), ("moved".into(), 17, true)]);

    let send =
        ReviewSend { worktree: "task".into(), key: Some("once".into()), ..Default::default() };
    assert_eq!(desk.project.client.call(send.clone()).await.unwrap_err().code, Code::NotFound);
    let start = AgentStart {
        worktree: Some("task".into()),
        command: vec!["sh".into(), "-c".into(), "cat > ../../heard".into()],
        ..Default::default()
    };
    desk.project.client.call(start).await.unwrap();
    let message = desk.project.client.call(send.clone()).await.unwrap();
    assert_eq!(desk.project.client.call(send).await.unwrap().id, message.id);
    let heard = || std::fs::read_to_string(desk.project.file("heard")).unwrap_or_default();
    eventually("the message", async || heard().ends_with("second\nremark\n")).await;
    assert_eq!(
        heard(),
        "Please address these review comments on your changes.\n\nmoved:7-8\n> line 10\nfirst remark\n\n\
         moved:17 (changed since)\n> line 20\nsecond\nremark\n"
    );
    assert_eq!(
        cli_error(&desk.project.server, &["review", "send", "task"]).await.code,
        Code::NothingToDo
    );
    let listed = cli(&desk.project.server, &["review", "list", "task"]).await;
    cli(
        &desk.project.server,
        &["review", "rm", "--worktree", "task", listed["comments"][0]["id"].as_str().unwrap()],
    )
    .await;
    assert_eq!(places(&desk).await.len(), 1);
    desk.finish().await;
}

#[tokio::test]
async fn a_comment_on_no_line_of_the_worktree_is_refused() {
    let desk = Desk::start().await;
    desk.in_task("ln -s ../../app/a out; mkfifo pipe");
    let long = "x".repeat(60_000);
    for (path, line, text, code) in [
        ("a", "0", "t", "invalid_params"),
        ("a", "2", "t", "invalid_params"),
        ("a", "1", " ", "invalid_params"),
        ("a", "1", &long, "limit_reached"),
        ("src", "1", "t", "invalid_params"),
        ("pipe", "1", "t", "invalid_params"),
        ("none", "1", "t", "not_found"),
        ("out", "1", "t", "outside_worktree"),
    ] {
        assert_eq!(
            add(&desk, path, line, text).await.json().unwrap()["error"]["code"],
            code,
            "{path}:{line}"
        );
    }
    let read = ReviewAdd {
        worktree: "task".into(),
        path: "a".into(),
        line: 1,
        text: "t".into(),
        code: Some("one".into()),
        ..Default::default()
    };
    desk.in_task("echo changed > a");
    assert_eq!(desk.project.client.call(read.clone()).await.unwrap_err().code, Code::NotFound);
    assert_eq!(places(&desk).await, []);
    desk.in_task("echo one >> a");
    assert_eq!(desk.project.client.call(read).await.unwrap().line, 2);
    desk.finish().await;
}
