//! Branches that only a remote has, fetching, and bases that are behind.

use serde_json::Value;

use super::*;

/// Prints the subject of the last commit, and the upstream if there is one.
const WHERE: &str =
    "git log -1 --format=%s; git rev-parse --abbrev-ref @{upstream} 2>/dev/null || :";

/// Adds a clone of `app` named `clone`, made with these options.
async fn add_clone(project: &Project, options: &str) -> PathBuf {
    project.in_main(&format!("git clone -q {options} file://$PWD ../clone"));
    add(&project.client, &project.file("clone")).await.path.into()
}

/// Moves a branch of `app` on by a commit whose subject is the branch's name.
fn publish(project: &Project, branch: &str) {
    project.in_main(&format!(
        "git update-ref refs/heads/{branch} $(git commit-tree -p HEAD -m {branch} HEAD^{{tree}})"
    ));
}

fn command<'a>(name: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["worktree", "create", "--repo", "clone", "--name", name], options].concat()
}

/// Makes a worktree in the clone. Returns the output of [`WHERE`], and the warnings.
async fn create(project: &Project, name: &str, options: &[&str]) -> (String, String) {
    let made = cli(&project.server, &command(name, options)).await;
    let warnings = made["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    (run(made["path"].as_str().unwrap(), WHERE), warnings.collect::<Vec<_>>().join("\n"))
}

#[tokio::test]
async fn a_branch_that_only_the_remote_has_is_continued_and_tracked() {
    let project = Project::start().await;
    for branch in ["asked", "fix/plain", "taken", "parent"] {
        publish(&project, branch);
    }
    add_clone(&project, "").await;
    assert_eq!(create(&project, "asked", &["--existing"]).await.0, "asked\norigin/asked");

    let printed = project.server.run(&command("fix/plain", &[]), b"").await.unwrap();
    assert_eq!(run(printed.stdout.trim_end(), WHERE), "fix/plain\norigin/fix/plain");
    assert!(printed.stderr.contains("starts from origin/fix/plain and tracks it"), "{printed:?}");

    let (at, warnings) = create(&project, "taken", &["--base", "main"]).await;
    assert!(at == "first" && warnings.contains("is also on origin"), "{at} {warnings}");
    assert_eq!(
        create(&project, "child", &["--base", "parent"]).await,
        ("parent".into(), "".into())
    );
    assert_eq!(create(&project, "new", &[]).await, ("first".into(), "".into()));
    project.finish().await;
}

#[tokio::test]
async fn a_branch_on_several_remotes_needs_a_choice() {
    let project = Project::start().await;
    publish(&project, "x");
    publish(&project, "y");
    let clone = add_clone(&project, "").await;
    run(&clone, "git remote add fork ../app; git fetch -q fork");
    for options in [&[][..], &["--existing"]] {
        let error = cli_error(&project.server, &command("x", options)).await;
        assert_eq!(error.code, Code::Ambiguous);
        assert_eq!(error.details["candidates"], serde_json::json!(["fork/x", "origin/x"]));
    }
    assert_eq!(create(&project, "x", &["--base", "fork/x"]).await, ("x\nfork/x".into(), "".into()));
    run(&clone, "git config checkout.defaultRemote origin");
    assert_eq!(create(&project, "y", &[]).await.0, "y\norigin/y");
    project.finish().await;
}

#[tokio::test]
async fn a_tracking_branch_is_taken_back_with_its_upstream() {
    let project = Project::start().await;
    publish(&project, "x");
    let clone = add_clone(&project, "").await;
    let state = "git for-each-ref; git worktree list; cat .git/config";
    let before = run(&clone, state);
    let error =
        cli_error(&project.server, &command("x", &["--existing", "--path", "clone/a/b"])).await;
    assert_eq!(error.code, Code::StorageFailed);
    assert_eq!(run(&clone, state), before);
    project.finish().await;
}

#[tokio::test]
async fn a_fetch_finds_a_new_branch_in_every_kind_of_clone_and_moves_no_local_one() {
    for options in ["", "--depth=1", "--filter=blob:none", "--bare", "--mirror"] {
        let project = Project::start().await;
        project.in_main("git config uploadpack.allowFilter true");
        let clone = add_clone(&project, options).await;
        let main = run(&clone, "git rev-parse main");
        publish(&project, "late");
        publish(&project, "main");
        let error = cli_error(&project.server, &command("late", &["--existing"])).await;
        assert!(error.code == Code::NotFound && error.hint.unwrap().contains("--fetch"));

        let upstream = if options == "--mirror" { "late" } else { "origin/late" };
        let (at, _) = create(&project, "late", &["--existing", "--fetch"]).await;
        assert_eq!(at, format!("late\n{upstream}"), "{options}");
        assert_eq!(run(&clone, "git rev-parse main"), main, "{options}");
        let (_, warnings) = create(&project, "new", &[]).await;
        assert_eq!(warnings, r#"the base "main" is 1 commit behind origin/main"#, "{options}");
        project.finish().await;
    }
}

#[tokio::test]
async fn a_base_or_branch_that_is_behind_is_reported_to_people_and_to_agents() {
    let project = Project::start().await;
    let clone = add_clone(&project, "").await;
    run(&clone, "git branch -q --track old origin/main");
    publish(&project, "main");
    publish(&project, "main");
    let start = ["agent", "start", "--repo", "clone", "--name", "a", "--fetch", "--", "cat"];
    let behind = r#"the base "main" is 2 commits behind origin/main"#;
    assert_eq!(cli(&project.server, &start).await["agent"]["warnings"][0], behind);
    assert!(project.server.run(&start, b"").await.unwrap().stderr.contains(behind));
    let (_, warnings) = create(&project, "old", &["--existing"]).await;
    assert_eq!(warnings, r#"the branch "old" is 2 commits behind origin/main"#);
    assert_eq!(create(&project, "b", &["--base", "origin/main"]).await, ("main".into(), "".into()));
    project.finish().await;
}

#[tokio::test]
async fn creates_that_fetch_at_once_all_succeed() {
    let project = Project::start().await;
    add_clone(&project, "").await;
    let names = ["1", "2", "3", "4", "5", "6"];
    names.iter().for_each(|name| publish(&project, name));
    let made = join_all(names.map(|name| create(&project, name, &["--fetch"]))).await;
    for (name, (at, _)) in names.iter().zip(made) {
        assert_eq!(at, format!("{name}\norigin/{name}"));
    }
    project.finish().await;
}

#[tokio::test]
async fn only_the_remote_that_a_create_needs_can_fail_it() {
    let project = Project::start().await;
    let clone = add_clone(&project, "").await;
    run(&clone, "git remote add fork ../gone");
    let (_, warnings) = create(&project, "x", &["--fetch"]).await;
    assert!(warnings.starts_with(r#"cannot fetch from "fork""#), "{warnings}");
    let before = run(&clone, TRACES);
    let error =
        cli_error(&project.server, &command("y", &["--fetch", "--base", "fork/main"])).await;
    assert!(error.code == Code::GitFailed && error.details["remote"] == "fork", "{error:?}");
    assert_eq!(run(&clone, TRACES), before);
    project.finish().await;
}

#[tokio::test]
async fn a_silent_remote_holds_up_no_other_work() {
    let remote = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let project = Project::with(builder().env("BERTH_WORKTREES_FETCH_TIMEOUT", "1h")).await;
    project.in_main(&format!("git remote add origin git://{}/app", remote.local_addr().unwrap()));
    let fetching = ["1", "2", "3", "4"]
        .map(|name| WorktreeCreate { fetch: Some(true), ..project.named(name) });
    let meanwhile = async {
        let connection = patiently("the fetch to connect", remote.accept()).await.unwrap();
        let made = patiently("another create", project.create("other")).await;
        assert!(project.remove(&made).await.unwrap().removed);
        drop(remote);
        drop(connection);
    };
    let (fetched, ()) =
        tokio::join!(join_all(fetching.map(|it| project.client.call(it))), meanwhile);
    assert!(fetched.into_iter().all(|outcome| outcome.unwrap_err().code == Code::GitFailed));
    project.finish().await;
}

#[tokio::test]
async fn a_fetch_ends_at_its_deadline() {
    let remote = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::with(builder().env("BERTH_WORKTREES_FETCH_TIMEOUT", "500ms")).await;
    let address = remote.local_addr().unwrap();
    let before = project.in_main(&format!("git remote add origin git://{address}/app; {TRACES}"));
    let params = WorktreeCreate { fetch: Some(true), ..project.named("x") };
    let error = project.client.call(params).await.unwrap_err();
    assert!(error.code == Code::Timeout && error.message.contains("origin"), "{error}");
    assert_eq!(project.in_main(TRACES), before);
    project.finish().await;
}
