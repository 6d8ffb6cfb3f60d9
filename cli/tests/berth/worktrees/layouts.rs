//! Bare repositories, separate git directories and submodules.

use super::*;

const HOOKS: &str =
    r#"[hooks]\nsetup = "echo $BERTH_REPO_PATH > ../set-up"\n[files]\ncopy = [".env", "config"]"#;

async fn listed(project: &Project, repo: &Repo) -> Vec<(String, bool)> {
    let asked = WorktreeList { repo: Some(repo.id.to_string()) };
    let worktrees = project.client.call(asked).await.unwrap().worktrees;
    worktrees.into_iter().map(|worktree| (worktree.name, worktree.main)).collect()
}

/// Makes a worktree in its default folder, reads it, and removes it. Returns that folder.
async fn use_a_worktree(project: &Project, repo: &str) -> PathBuf {
    let asked = WorktreeCreate { repo: repo.into(), ..project.named("fix/x") };
    let made = project.client.call(asked).await.unwrap();
    run(&made.path, "echo more >> a; git commit -qam more; echo edit >> a");
    let is_scanned = |it: &Worktree| {
        it.scan.as_ref().is_some_and(|scan| (scan.ahead, scan.changed_files) == (Some(1), 1))
    };
    project.until("fix/x", "a scan", is_scanned).await;
    let diff = cli(&project.server, &["worktree", "diff", "fix/x", "--base", "main"]).await;
    assert!(diff["patch"].as_str().unwrap().contains("+more\n+edit\n"), "{diff}");
    assert_eq!(project.remove(&made).await.unwrap_err().code, Code::WouldLoseWork);
    let removal = project.client.call(forced(&made)).await.unwrap();
    assert!(removal.removed && removal.rescues.len() == 1 && !exists(&made.path));
    made.path.into()
}

#[tokio::test]
async fn a_bare_store_is_one_repository_by_any_of_its_folders_and_is_never_removed() {
    for (setup, store, folder, shelf) in [
        ("echo 'gitdir: ./.bare' > proj/.git", "proj/.bare", "proj", "proj"),
        (":", "proj/.bare", "proj", "proj"),
        (":", "proj/.git", "proj", "proj"),
        (":", "proj.git", "proj.git", "proj.worktrees"),
    ] {
        let mut project = Project::start().await;
        let root = project.server.root().to_owned();
        run(
            &root,
            &format!(
                r#"git clone -q --bare app {store}; {setup}
                git -C {store} worktree add -q "$PWD/proj/trunk" main
                git -C {store} worktree add -q "$PWD/away/side"
                echo key > proj/trunk/.env; printf '{HOOKS}' > proj/trunk/berth.toml"#
            ),
        );
        let repo = add(&project.client, &root.join("away/side/src")).await;
        assert_eq!((&*repo.name, Path::new(&repo.path)), ("proj", &*root.join(folder)));
        for path in [store, folder, "proj/trunk"] {
            assert_eq!(add(&project.client, &root.join(path)).await.id, repo.id, "{path}");
            let asked = RepoHooks { id: format!("within:{}", root.join(path).display()) };
            assert!(project.client.call(asked).await.unwrap().hooks.is_some(), "{path}");
        }
        project.crash().await;
        assert_eq!(listed(&project, &repo).await, [("trunk".into(), true), ("side".into(), false)]);

        cli(&project.server, &["repo", "trust", "proj"]).await;
        assert_eq!(use_a_worktree(&project, "proj").await, root.join(shelf).join("fix-x"));
        assert_eq!(Path::new(&run(root.join(shelf), "cat set-up")), root.join("proj/trunk"));
        let start = ["agent", "start", "--repo", "proj", "--name", "bot", "--", "cat"];
        cli(&project.server, &start).await;
        assert_eq!(run(root.join(shelf), "cat bot/.env"), "key");
        assert_eq!(cli(&project.server, &["agent", "release", "bot"]).await["removed"], true);
        assert_eq!(run(root.join(store), "git branch --list bot"), "");

        for path in [store, folder, "proj/trunk"] {
            cli_error(&project.server, &["worktree", "rm", &format!("./{path}"), "--force"]).await;
        }
        cli(&project.server, &["worktree", "rm", "side"]).await;
        assert_eq!(run(root.join("proj/trunk"), "git fsck --no-dangling; git status -s"), "");
        project.finish().await;
    }
}

#[tokio::test]
async fn without_a_checkout_of_the_default_branch_hooks_come_from_its_commit() {
    let project = Project::start().await;
    project.in_main(&format!(
        r#"printf '{HOOKS}' > berth.toml; git add -f berth.toml; git commit -qm hooks
        git switch -qc other; printf '[hooks]\nsetup = "false"' > berth.toml; git commit -qam other
        git init -q --bare -b unborn ../proj.git; git push -q ../proj.git main other"#
    ));
    let repo = add(&project.client, &project.file("proj.git")).await;
    assert_eq!(listed(&project, &repo).await, []);
    cli(&project.server, &["repo", "trust", "proj"]).await;
    let create = |name| ["worktree", "create", "--repo", "proj", "--existing", "--name", name];
    cli(&project.server, &create("other")).await;
    assert_eq!(run(project.file("proj.worktrees"), "cat set-up"), repo.path);
    assert!(!exists(project.file("proj.worktrees/other/config")), "the store's own is not copied");
    use_a_worktree(&project, "proj").await;

    let main = cli(&project.server, &create("main")).await;
    assert_eq!(main["main"], true);
    run(main["path"].as_str().unwrap(), "git switch -qc elsewhere");
    assert!(!project.select("elsewhere").await.unwrap().main);
    cli(&project.server, &["worktree", "rm", "elsewhere"]).await;
    project.finish().await;
}

#[tokio::test]
async fn a_separate_git_directory_is_known_from_its_worktrees_too() {
    let project = Project::start().await;
    project.in_main(
        "git clone -q --separate-git-dir ../store . ../proj; git -C ../proj worktree add -q ../side",
    );
    let repo = add(&project.client, &project.file("proj")).await;
    for path in ["side", "store"] {
        assert_eq!(add(&project.client, &project.file(path)).await.id, repo.id);
    }
    assert_eq!(listed(&project, &repo).await, [("proj".into(), true), ("side".into(), false)]);
    assert_eq!(use_a_worktree(&project, "proj").await, project.file("proj.worktrees/fix-x"));
    project.finish().await;
}

#[tokio::test]
async fn the_worktrees_of_a_submodule_stay_out_of_its_superproject() {
    let project = Project::start().await;
    init(&project.file("library"));
    project.in_main("git submodule -q add ../library src/lib; git commit -qm lib");
    let repo = add(&project.client, &project.file("app/src/lib")).await;
    assert_eq!(use_a_worktree(&project, "lib").await, project.file("app-lib.worktrees/fix-x"));
    assert!(!exists(project.file("app-lib.worktrees")));
    project.in_main("git mv src/lib moved");
    let status = cli(&project.server, &["worktree", "status", "lib"]).await;
    assert_eq!(status["branch"], "main");
    assert_eq!(add(&project.client, &project.file("app/moved")).await.id, repo.id);
    project.finish().await;
}
