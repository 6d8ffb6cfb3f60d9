//! Selectors, and names that must stay text.

use super::*;

#[tokio::test]
async fn every_way_of_naming_a_worktree_gives_the_same_one() {
    let project = Project::start().await;
    let made = project.create("x").await;
    run(&made.path, "git checkout -qb topic/y; ln -s app.worktrees ../../link");
    project.until("topic/y", "the new branch", |_| true).await;
    let linked = project.file("link/x").display().to_string();
    let (slashed, by_id) = (format!("{}/", made.path), format!("id:{}", made.id));
    for selector in [
        made.id.as_str(),
        &by_id,
        "x",
        "name:x",
        "branch:topic/y",
        &made.path,
        &slashed,
        &linked,
        "./link/x/",
        "path:link/x",
    ] {
        assert_eq!(
            cli(&project.server, &["worktree", "show", selector]).await["id"],
            made.id.as_str(),
            "{selector}"
        );
    }
    let here = project
        .server
        .command()
        .current_dir(format!("{linked}/src"))
        .args(["worktree", "show", "--json"])
        .output()
        .unwrap();
    assert_eq!(serde_json::from_slice::<Worktree>(&here.stdout).unwrap().id, made.id);
    for wrong in ["nothing", &format!("{}/src", made.path)] {
        assert_eq!(
            cli_error(&project.server, &["worktree", "rm", wrong]).await.code,
            Code::NotFound
        );
    }

    add(&project.client, &init(&project.file("other"))).await;
    let twin = project
        .client
        .call(WorktreeCreate { repo: "other".into(), ..project.named("x") })
        .await
        .unwrap();
    let error = cli_error(&project.server, &["worktree", "rm", "x"]).await;
    assert_eq!(
        (error.code, error.details["candidates"].as_array().unwrap().len()),
        (Code::Ambiguous, 2)
    );
    assert!(
        [&made, &twin]
            .iter()
            .all(|one| error.message.contains(one.id.as_str()) && exists(&one.path))
    );
    project.finish().await;
}

#[tokio::test]
async fn markup_escapes_line_breaks_and_dashes_stay_text() {
    let project = Project::start().await;
    let repo =
        add(&project.client, &init(&project.file("-r <b> 'q'\n\x1b[2J$(touch pwned)"))).await;
    let params = WorktreeCreate {
        repo: repo.id.to_string(),
        ..project.named("<img/src=x>$(touch${IFS}pwned)\u{9b}")
    };
    let made = project.client.call(params.clone()).await.unwrap();
    assert_eq!(
        (made.branch.as_ref(), made.path.starts_with(&repo.path)),
        (Some(&params.name), true)
    );
    run(
        &made.path,
        r#"printf '\033[2J\n' | tee -- -rf "$(printf 'e\033[2J\nx')" "$(printf 'bad\377')"; git worktree lock --reason "$(printf '\033[2J')" ."#,
    );
    let id = made.id.as_str();
    project.until(id, "the lock", |one| one.locked.is_some()).await;
    let only = cli(&project.server, &["worktree", "diff", id, "--path", "-rf"]).await;
    assert!(only["patch"].as_str().unwrap().starts_with("diff --git a/-rf b/-rf\n"), "{only}");

    let mut last = String::new();
    for args in [
        &["repo", "list"][..],
        &["worktree", "list"],
        &["worktree", "show", id],
        &["worktree", "status", id],
        &["worktree", "diff", id],
        &["worktree", "rm", id, "--dry-run"],
        &["worktree", "rm", id],
        &["worktree", "rm", id, "--force"],
    ] {
        let printed = project.server.run(args, b"").await.unwrap();
        let all = printed.stdout.clone() + &printed.stderr;
        assert!(all.contains("[2J") && !all.contains(['\x1b', '\u{9b}']), "{args:?}: {all:?}");
        last = printed.stdout;
    }
    assert!(!exists(&made.path) && !project.server.log().contains(['\x1b', '\u{9b}']));
    assert_eq!(last.lines().count(), 4, "{last}");
    run(&repo.path, "sh .git/berth/rescue/*/restore.sh");
    assert_eq!(run(&made.path, "ls -A | grep -ac 'bad\\|-rf'"), "2");
    assert_eq!(run(project.server.root(), "find . -name pwned"), "");
    project.finish().await;
}
