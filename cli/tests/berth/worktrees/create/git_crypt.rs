//! Repositories whose files pass through git-crypt, or another filter of their own.

use super::*;

/// Encrypts `secret` with the default key, and `team` with a named one.
const ENCRYPT: &str = "git-crypt init; git-crypt init -k team
    printf 'secret filter=git-crypt diff=git-crypt\\nteam filter=git-crypt-team diff=git-crypt-team\\n' > .gitattributes
    echo password=1 > secret; echo token=1 > team; git add -A; git commit -qm secrets";

async fn changed(project: &Project) -> Vec<String> {
    let changes = project.client.call(GitStatus { worktree: "x".into() }).await.unwrap();
    changes.files.into_iter().map(|file| file.path).collect()
}

async fn patch(project: &Project, options: &[&str]) -> String {
    let printed = cli(&project.server, &[&["worktree", "diff", "x"], options].concat()).await;
    let lines = printed["patch"].as_str().unwrap().lines();
    let is_content = |line: &&str| line.starts_with(['+', '-', 'B']) && !line.contains('/');
    lines.filter(is_content).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn an_unlocked_repository_gives_plain_text_and_true_answers() {
    let project = Project::start().await;
    project.in_main(ENCRYPT);
    let made = project.create("x").await;
    assert_eq!(run(&made.path, "cat secret team"), "password=1\ntoken=1");
    // The index no longer vouches for them, so that they are compared by content.
    run(&made.path, "touch secret team");
    assert_eq!(changed(&project).await, [""; 0]);
    assert_eq!(patch(&project, &[]).await, "");
    assert_eq!(project.show(&made).await.scan.unwrap().changed_files, 0);

    run(&made.path, "echo password=2 > secret; echo token=2 > team; echo 1 > a; git add team");
    assert_eq!(changed(&project).await, ["a", "secret", "team"]);
    assert_eq!(patch(&project, &[]).await, "-one +1 -password=1 +password=2 -token=1 +token=2");
    assert_eq!(patch(&project, &["--staged"]).await, "-token=1 +token=2");
    assert_eq!(patch(&project, &["--path", "secret"]).await, "-password=1 +password=2");
    let shown = GitShow { worktree: "x".into(), path: "secret".into(), staged: None, commit: None };
    assert_eq!(project.client.call(shown).await.unwrap().text.unwrap(), "password=1\n");
    assert_eq!(project.remove(&made).await.unwrap_err().code, Code::WouldLoseWork);

    run(
        &made.path,
        "git commit -qam new; git cat-file blob HEAD:secret | grep -q GITCRYPT; touch secret",
    );
    assert!(project.remove(&made).await.unwrap().removed);
    project.in_main("test -f .git/git-crypt/keys/default");
    project.finish().await;
}

#[tokio::test]
async fn a_locked_repository_gives_a_worktree_that_is_locked_too() {
    let project = Project::start().await;
    project.in_main(&format!("{ENCRYPT}; git-crypt lock --all"));
    let made = project.create("x").await;
    run(&made.path, "grep -q GITCRYPT secret; touch secret");
    assert_eq!(changed(&project).await, [""; 0]);
    assert!(project.remove(&made).await.unwrap().removed);
    project.finish().await;
}

#[tokio::test]
async fn reading_never_runs_what_the_repository_names_as_git_crypt() {
    let mut project = Project::start().await;
    project.in_main(ENCRYPT);
    let made = project.create("x").await;
    let ran = project.file("ran");
    run(
        &made.path,
        &format!(
            "for it in filter.git-crypt.clean filter.git-crypt.smudge diff.git-crypt.textconv diff.git-crypt.command
            do git config $it 'touch {ran:?}; cat'; done; echo password=2 > secret"
        ),
    );
    assert_eq!(changed(&project).await, ["secret"]);
    assert_eq!(patch(&project, &[]).await, "-password=1 +password=2");
    project.stop_scans().await;
    run(&made.path, &format!("git config filter.git-crypt.process 'touch {ran:?}'"));
    project.client = start_gateway(&mut project.server).await;
    assert_eq!(changed(&project).await, ["secret"]);
    assert!(!exists(ran));
    project.finish().await;
}

#[tokio::test]
async fn an_untouched_file_under_any_filter_of_the_repository_is_unchanged() {
    let project = Project::start().await;
    project.in_main(
        "echo 'a filter=case' > .git/info/attributes
        git config filter.case.smudge 'tr a-z A-Z'; git config filter.case.clean 'tr A-Z a-z'",
    );
    let made = project.create("x").await;
    assert_eq!(run(&made.path, "cat a"), "ONE");
    assert_eq!(changed(&project).await, [""; 0]);
    assert!(project.remove(&made).await.unwrap().removed);
    project.finish().await;
}
