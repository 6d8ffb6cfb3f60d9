//! Naming agents on the command line.

use serde_json::Value;

use super::*;

async fn started(project: &Project, name: &str, parent: &[&str]) -> String {
    let start = ["agent", "start", "--repo", "app", "--name", name];
    let made = cli(&project.server, &[&start[..], parent, &["--", "sleep", "600"]].concat()).await;
    made["id"].as_str().unwrap().to_owned()
}

async fn titled(server: &Server, title: &str) -> String {
    let made = cli(server, &["terminal", "create", "--title", title, "--", "cat"]).await;
    made["id"].as_str().unwrap().to_owned()
}

/// The id of the terminal that the agent commands take `name` for.
async fn meant(server: &Server, name: &str) -> Value {
    let any_status = "working,needs_input,idle,ended,unknown";
    cli(server, &["agent", "wait", name, "--for", any_status, "--idle", "0s"]).await["id"].take()
}

#[tokio::test]
async fn a_name_a_title_or_the_start_of_an_id_names_an_agent_and_the_name_wins() {
    let project = Project::with(with_berth()).await;
    let server = &project.server;
    let cart = started(&project, "cart", &[]).await;
    cli(server, &["terminal", "rename", &cart, "the cart"]).await;
    assert_eq!(cli(server, &["terminal", "show", "cart"]).await["id"], cart);
    for name in ["cart", "the cart", &cart[..8], &cart[2..8]] {
        assert_eq!(meant(server, name).await, cart, "{name}");
    }
    cli(server, &["agent", "explain", "the cart"]).await;
    let child = started(&project, "child", &["--parent", "the cart"]).await;
    let children = cli(server, &["agent", "list", "--parent", &cart[2..8]]).await;
    assert_eq!(children["agents"][0]["id"], child);

    let twins = [titled(server, "twin").await, titled(server, "twin").await];
    let error = cli_error(server, &["agent", "tell", "twin", "hello"]).await;
    assert_eq!(error.code, Code::Ambiguous);
    assert!(twins.iter().all(|id| error.message.contains(id)), "{error:?}");

    titled(server, "cart").await;
    assert_eq!(meant(server, "cart").await, cart);
    assert_eq!(cli(server, &["agent", "release", "cart"]).await["id"], cart);
    assert_eq!(meant(server, "cart").await, cart);
    assert_eq!(cli(server, &["agent", "list", "--parent", "cart"]).await["agents"][0]["id"], child);
    finish(project.server).await;
}

#[tokio::test]
async fn nothing_is_released_or_put_to_sleep_on_a_guess() {
    let project = Project::with(with_berth()).await;
    let server = &project.server;
    let cart = started(&project, "cart", &[]).await;
    titled(server, &cart[..8]).await;
    for command in ["release", "sleep"] {
        for (guess, code) in
            [("car", Code::NotFound), (&cart[2..8], Code::NotFound), (&cart[..8], Code::Ambiguous)]
        {
            assert_eq!(cli_error(server, &["agent", command, guess]).await.code, code, "{guess}");
        }
    }
    assert_eq!(names(&project.client).await, ["cart"]);
    assert_eq!(cli(server, &["agent", "release", &cart[..9]]).await["id"], cart);
    finish(project.server).await;
}

#[tokio::test]
async fn a_message_can_be_withdrawn_until_it_is_delivered() {
    let project = Project::with(with_berth()).await;
    let server = &project.server;
    started(&project, "deaf", &[]).await;
    let queued = cli(server, &["agent", "tell", "deaf", "never mind"]).await;
    let withdraw = ["agent", "withdraw", "deaf", queued["id"].as_str().unwrap()];
    for _ in 0..2 {
        assert_eq!(cli(server, &withdraw).await["reason"], "it was withdrawn");
    }
    assert_eq!(cli_error(server, &["agent", "withdraw", "deaf", "m_0"]).await.code, Code::NotFound);

    titled(server, "reader").await;
    let delivered = cli(server, &["agent", "tell", "reader", "hello", "--wait"]).await;
    let withdraw = ["agent", "withdraw", "reader", delivered["id"].as_str().unwrap()];
    assert_eq!(cli_error(server, &withdraw).await.code, Code::NothingToDo);
    finish(project.server).await;
}

#[tokio::test]
async fn a_review_goes_to_the_terminal_that_a_title_names() {
    let project = Project::with(with_berth()).await;
    let server = &project.server;
    project.in_main("echo line > notes");
    let comment = ["review", "add", "main", "--path", "notes", "--line", "1", "--text", "fix this"];
    cli(server, &comment).await;
    titled(server, "reader").await;
    cli(server, &["review", "send", "main", "--agent", "reader"]).await;
    cli(server, &["terminal", "wait", "reader", "--for", "text:fix this"]).await;
    finish(project.server).await;
}

#[tokio::test]
async fn a_kept_worktree_is_not_removed_on_a_guess() {
    let project = Project::with(with_berth()).await;
    let server = &project.server;
    run(server.root(), "git init -q -b main lib; git -C lib commit -q --allow-empty -m first");
    cli(server, &["repo", "add", server.root().join("lib").to_str().unwrap()]).await;
    let mut kept = Vec::new();
    for repo in ["app", "lib"] {
        cli(server, &["agent", "start", "--repo", repo, "--name", "fix", "--", "cat"]).await;
        let released = cli(server, &["agent", "release", "fix", "--keep-worktree"]).await;
        kept.push(released["id"].as_str().unwrap().to_owned());
    }
    let by_name = ["agent", "release", "fix", "--force"];
    assert_eq!(cli_error(server, &by_name).await.code, Code::Ambiguous);
    // What looks like a repeat of this release must not take the other agent's worktree.
    assert_eq!(cli(server, &["agent", "release", &kept[1], "--force"]).await["removed"], true);
    assert_eq!(cli_error(server, &by_name).await.code, Code::Ambiguous);
    assert_eq!(cli(server, &["agent", "release", &kept[0], "--force"]).await["removed"], true);
    titled(server, "fix").await;
    assert_eq!(cli(server, &by_name).await["removed"], true);
    assert_eq!(list(&project.client).await.len(), 1);

    started(&project, "fix", &[]).await;
    cli(server, &["agent", "release", "fix", "--keep-worktree"]).await;
    assert_eq!(cli_error(server, &by_name).await.code, Code::Ambiguous);
    cli(server, &["terminal", "close", "fix"]).await;
    assert_eq!(cli(server, &by_name).await["removed"], true);

    started(&project, "child", &["--parent", &kept[0]]).await;
    cli(server, &by_name).await;
    let with_children = cli_error(server, &["agent", "release", "fix", "--children"]).await;
    assert_eq!(with_children.code, Code::Ambiguous);
    finish(project.server).await;
}
