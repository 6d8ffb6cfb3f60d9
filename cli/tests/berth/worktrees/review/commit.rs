//! Staging, discarding and committing.

use super::*;

#[tokio::test]
async fn a_commit_takes_what_is_staged_or_else_everything_and_a_repeat_makes_no_second() {
    let desk = Desk::start().await;
    desk.in_task("echo 1 > a; echo 1 > '*'; echo 1 > new; echo secret > .env");
    desk.ok("stage --worktree task * a").await;
    desk.ok("stage --worktree task --unstage a").await;
    let first = WorktreeCommit {
        worktree: "task".into(),
        message: "-first\n\n# body".into(),
        all: None,
        staged: None,
        key: Some("k".into()),
    };
    for changed in [true, false] {
        assert_eq!(desk.project.client.call(first.clone()).await.unwrap().done.changed, changed);
    }
    assert_eq!(
        desk.in_task("git show --format='%an %B' --name-only"),
        "Ada -first\n\n# body\n\n\n*"
    );
    let second = desk.ok("commit task --message second").await;
    assert_eq!(second["head"], desk.in_task("git rev-parse HEAD"));
    assert_eq!(desk.in_task("git show --format= --name-only; git status -s"), "a\nnew");
    assert_eq!(desk.ok("commit task --message second").await["done"]["changed"], false);
    desk.refused("commit task --message third", Code::NothingToDo).await;
    run("/", second["done"]["undo"].as_str().unwrap());
    assert_eq!(desk.in_task("git status -s"), "M  a\nA  new");
    desk.finish().await;
}

#[tokio::test]
async fn a_commit_is_signed_and_runs_the_users_hooks() {
    let desk = Desk::start().await;
    desk.in_main(
        "ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh
        git config commit.gpgSign true; git config user.signingKey $PWD/../key",
    );
    // A hook's own patterns must work as they do in a terminal.
    desk.hook("commit-msg", "git diff --cached --name-only -- '*.txt' >> $1");
    desk.in_task("echo 1 > note.txt");
    desk.ok("commit task --message signed").await;
    let raw = desk.in_task("git cat-file commit HEAD");
    assert!(raw.contains("BEGIN SSH SIGNATURE") && raw.ends_with("signed\nnote.txt"), "{raw}");
    desk.finish().await;
}

#[tokio::test]
async fn a_commit_that_cannot_be_made_says_why_and_changes_nothing() {
    let desk = Desk::start().await;
    desk.in_task("echo 1 > a; git add a; echo 2 > a; echo 1 > new; echo 1 > soon; git add -N soon");
    let before = desk.state();
    desk.hook("pre-commit", "echo 'lint: <b>bad</b>'; exit 1");
    let error = desk.refused("commit task --all --message m", Code::GitFailed).await;
    assert!(error.message.contains("lint: <b>bad</b>"), "{error}");
    assert!(desk.printed("commit task --all --message m").await.contains("  | lint: <b>bad</b>"));
    desk.hook("pre-commit", "true");

    let lock = desk.in_task("git rev-parse --git-path index.lock");
    std::fs::write(&lock, "").unwrap();
    let error = desk.refused("commit task --message m", Code::GitFailed).await;
    assert!(error.message.contains("index.lock") && error.hint.unwrap().contains("another git"));
    std::fs::remove_file(&lock).expect("a lock that is not Berth's stays");

    std::fs::write(desk.project.server.home().join(".gitconfig"), "[user]\nuseConfigOnly = true\n")
        .unwrap();
    assert!(
        desk.refused("commit task --message m", Code::GitFailed).await.message.contains("identity")
    );
    desk.refused("commit task --message=", Code::InvalidParams).await;
    assert_eq!(desk.state(), before);
    desk.finish().await;
}

#[tokio::test]
async fn a_slow_hook_shows_its_output_and_can_be_cancelled() {
    let desk = Desk::start().await;
    desk.hook("pre-commit", "echo linting; exec sleep 600");
    desk.in_task("echo 1 > a");
    let cancel = async {
        let progress = async || {
            desk.project
                .client
                .call(WorktreeProgress { worktree: "task".into(), key: None })
                .await
                .unwrap()
        };
        eventually("the hook's output", async || progress().await.output == ["linting"]).await;
        assert_eq!(progress().await.step, "committing");
        // One that waits behind it is cancelled alone, and never runs.
        let (client, worktree, key) =
            (&desk.project.client, String::from("task"), Some(String::from("k")));
        let discard = client.call(GitDiscard {
            worktree: worktree.clone(),
            paths: vec!["a".into()],
            unstaged: None,
            key: key.clone(),
        });
        let withdraw = async {
            let own = WorktreeProgress { worktree: worktree.clone(), key: key.clone() };
            eventually("it to wait", async || client.call(own.clone()).await.unwrap().running)
                .await;
            client.call(WorktreeCancel { worktree, key }).await.unwrap();
        };
        assert_eq!(tokio::join!(discard, withdraw).0.unwrap_err().code, Code::Cancelled);
        assert!(progress().await.running);
        desk.project
            .client
            .call(WorktreeCancel { worktree: "task".into(), key: None })
            .await
            .unwrap();
    };
    tokio::join!(desk.refused("commit task --message m", Code::Cancelled), cancel);
    desk.hook("pre-commit", "true");
    assert_eq!(desk.ok("commit task --message m").await["scan"]["ahead"], 1);
    desk.finish().await;
}

#[tokio::test]
async fn what_is_discarded_comes_back_with_the_command_that_is_printed() {
    let desk = Desk::start().await;
    desk.in_task(
        "echo staged > a; git add a; echo edited > a; rm src/b; mkdir 'n d'; echo 1 > 'n d/[x]'
        echo secret > 'n d/.env'; ln -s a link; echo stays > other",
    );
    let discarded = desk.ok("discard --worktree task a src link").await;
    let folder = GitDiscard {
        worktree: "task".into(),
        paths: vec!["./n d/".into()],
        key: None,
        unstaged: None,
    };
    let folder = desk.project.client.call(folder).await.unwrap();
    assert_eq!(desk.in_task("git status -s; cat a src/b 'n d/.env'"), "?? other\none\ntwo\nsecret");
    let backup = discarded["done"]["backup"].as_str().unwrap();
    assert_eq!(desk.in_task(&format!("git show {backup}^2:a")), "staged");
    run("/", discarded["done"]["undo"].as_str().unwrap());
    run("/", &folder.done.undo.unwrap());
    assert_eq!(desk.in_task("cat link 'n d/[x]'; ls src || :"), "edited\n1");

    desk.in_task("git init -q inner; git -C inner commit -q --allow-empty -m x");
    let before = desk.state();
    assert_eq!(
        files_of(&desk.refused("discard --worktree task .", Code::WouldLoseWork).await),
        ["inner/"]
    );
    desk.refused("discard --worktree task ../app", Code::OutsideWorktree).await;
    assert_eq!(desk.state(), before);
    desk.finish().await;
}

#[tokio::test]
async fn paths_start_at_the_current_directory_as_they_do_for_git() {
    let desk = Desk::start().await;
    desk.in_task("echo top > a; echo top > b; echo inner > src/b; echo inner > src/c");
    let mut command = desk.project.server.command();
    command
        .current_dir(Path::new(&desk.task.path).join("src"))
        .args(["worktree", "discard", ".", "../a"]);
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(printed.starts_with("Discarded the changes in a, src/b, src/c."), "{printed}");
    assert_eq!(desk.in_task("git status -s"), "?? b");
    desk.finish().await;
}
