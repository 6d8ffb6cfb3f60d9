//! What plain git does to a worktree that has terminals. No test waits for Berth to notice.

use serde_json::Value;

use super::*;

/// Prints where a terminal is, and where it has been told that it is.
const WHERE: &str = r#"echo "at $(pwd -P) of $BERTH_WORKTREE_PATH.""#;

/// An agent `x` that runs a shell, and beside it a terminal in `src` that has ended.
struct Busy {
    worktree: Worktree,
    agent: Terminal,
    ended: Terminal,
}

async fn busy(project: &Project) -> Busy {
    let start = ["agent", "start", "--repo", "app", "--name", "x", "--", "sh"];
    let agent = serde_json::from_value(cli(&project.server, &start).await).unwrap();
    let worktree = project.select("x").await.unwrap();
    let cwd = Some(format!("{}/src", worktree.path));
    let ended = project.client.call(TerminalCreate { cwd, ..running(&["sh", "-c", WHERE]) }).await;
    let ended = wait_for_exit(&project.client, &ended.unwrap().id).await;
    Busy { worktree, agent, ended }
}

/// Runs a command that must succeed, from inside a folder.
async fn cli_in(project: &Project, folder: &str, args: &[&str]) -> Value {
    let mut command = tokio::process::Command::from(project.server.command());
    let output = command.current_dir(folder).arg("--json").args(args).output().await.unwrap();
    assert!(output.status.success(), "{args:?} failed: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

async fn assert_is_at(project: &Project, terminal: &Value, cwd: &str, top: &str) {
    let id = terminal["id"].as_str().unwrap().parse().unwrap();
    wait_for_exit(&project.client, &id).await;
    let shown = read(&project.client, &id).await.concat();
    assert!(shown.ends_with(&format!("at {cwd} of {top}.")), "{shown}");
}

/// Tries every command on the worktree, which is now in `folder`, starting with the one at `first`.
async fn assert_works(project: &Project, busy: &Busy, folder: &str, first: usize) {
    let server = &project.server;
    let top = &project.file(folder).display().to_string();
    const COMMANDS: usize = 6;
    for turn in first..first + COMMANDS {
        match turn % COMMANDS {
            0 => assert_eq!(cli(server, &["worktree", "status", "x"]).await["total"], 0),
            1 => {
                let shown = cli_in(project, top, &["worktree", "show"]).await;
                assert_eq!(shown["id"], busy.worktree.id.as_str());
            }
            2 => {
                let create = ["terminal", "create", "--worktree", "x", "--", "sh", "-c", WHERE];
                assert_is_at(project, &cli(server, &create).await, top, top).await;
            }
            3 => {
                let again = cli(server, &["terminal", "restart", busy.ended.id.as_str()]).await;
                assert_is_at(project, &again, &format!("{top}/src"), top).await;
            }
            4 => {
                let split = ["terminal", "split", busy.agent.id.as_str(), "--", "sh", "-c", WHERE];
                assert_is_at(project, &cli(server, &split).await, top, top).await;
            }
            _ => assert_eq!(cli_in(project, top, &["worktree", "diff"]).await["patch"], ""),
        }
    }
    assert_responds(&project.client, &busy.agent.id).await;
    let now = project.show(&busy.worktree).await;
    assert_eq!((&now.path, now.ports, now.state), (top, busy.worktree.ports, WorktreeState::Ready));
    let changed =
        |count| move |it: &Worktree| it.scan.as_ref().is_some_and(|it| it.changed_files == count);
    run(top, "echo new > src/new");
    project.until("x", "a scan of an edit", changed(1)).await;
    run(top, "rm src/new");
    project.until("x", "a scan of its undoing", changed(0)).await;
}

async fn assert_released(project: &Project, folder: &str) {
    let released = cli(&project.server, &["agent", "release", "x"]).await;
    assert_eq!(released["removed"], true, "{released}");
    assert!(!exists(project.file(folder)));
}

#[tokio::test]
async fn whichever_command_comes_first_after_a_move_finds_the_worktree() {
    let mut project = Project::start().await;
    let busy = busy(&project).await;
    let mut from = "app.worktrees/x".to_owned();
    for first in 0..6 {
        let to = format!("moved-{first}");
        project.in_main(&match first % 2 {
            0 => format!("git worktree move ../{from} ../{to}"),
            _ => format!("mv ../{from} ../{to}; git worktree repair ../{to} 2>&1"),
        });
        assert_works(&project, &busy, &to, first).await;
        from = to;
    }
    project.crash().await;
    assert_works(&project, &busy, &from, 3).await;
    assert_released(&project, &from).await;
    project.finish().await;
}

#[tokio::test]
async fn changes_to_branches_refs_and_links_leave_everything_working() {
    let project = Project::start().await;
    let busy = busy(&project).await;
    let folder = "app.worktrees/x";
    for (script, branch) in [
        ("git branch -m renamed", Some("renamed")),
        ("git switch -qc other; git gc -q; git pack-refs --all", Some("other")),
        ("git branch -m main trunk; git switch -q --detach", None),
        (
            "git switch -q renamed; git -C ../../app switch -q other; git branch -qD trunk",
            Some("renamed"),
        ),
        (
            "cd ../../app; git worktree remove ../app.worktrees/x; git worktree add -q ../app.worktrees/x",
            Some("x"),
        ),
        // What `git worktree repair --relative-paths` writes, since git 2.48.
        (
            "echo 'gitdir: ../../app/.git/worktrees/x' > .git
            echo ../../../../app.worktrees/x/.git > ../../app/.git/worktrees/x/gitdir",
            Some("x"),
        ),
    ] {
        run(project.file(folder), script);
        if let Some(branch) = branch {
            assert_eq!(project.select(branch).await.unwrap().id, busy.worktree.id, "{script}");
        }
        assert_works(&project, &busy, folder, 0).await;
        assert_eq!(project.show(&busy.worktree).await.branch.as_deref(), branch, "{script}");
    }
    assert_released(&project, folder).await;
    project.finish().await;
}

#[tokio::test]
async fn a_repository_that_is_migrated_to_reftable_is_followed() {
    if !ref_formats().contains(&"reftable") {
        return berth_loadtest::fault::skip("this git has no reftable");
    }
    let project = Project::start().await;
    // Git before 2.48 migrates no reflog.
    project.in_main("rm -r .git/logs; git refs migrate --ref-format=reftable");
    let busy = busy(&project).await;
    project.in_main("git worktree move ../app.worktrees/x ../moved");
    assert_works(&project, &busy, "moved", 0).await;
    let head = run(
        project.file("moved"),
        "git branch -m renamed; git commit -q --allow-empty -m 1; git pack-refs; git rev-parse HEAD",
    );
    project.in_main("git commit -q --allow-empty -m 2");
    let is_current = |it: &Worktree| {
        let distance = it.scan.as_ref().map(|scan| (scan.ahead, scan.behind));
        it.head.as_ref() == Some(&head) && distance == Some((Some(1), Some(1)))
    };
    let now = project.until("x", "the commits", is_current).await;
    assert_eq!(now.branch.as_deref(), Some("renamed"));
    assert_released(&project, "moved").await;
    project.finish().await;
}

#[tokio::test]
async fn a_repository_that_is_moved_and_repaired_keeps_its_worktrees() {
    let project = Project::start().await;
    let busy = busy(&project).await;
    let main = project.select("app").await.unwrap();
    run(project.server.root(), "mv app renamed; git -C renamed worktree repair 2>&1");
    assert_works(&project, &busy, "app.worktrees/x", 0).await;
    assert_eq!(add(&project.client, &project.file("renamed")).await.id, project.repo.id);
    let now = project.show(&main).await;
    assert!(now.main && Path::new(&now.path) == project.file("renamed"), "{now:?}");
    assert_released(&project, "app.worktrees/x").await;
    project.finish().await;
}

#[tokio::test]
async fn a_worktree_is_not_mistaken_for_another_that_takes_its_folder_or_its_name() {
    let mut project = Project::start().await;
    let busy = busy(&project).await;
    project.server.kill(Signal::TERM).await.unwrap();
    project.in_main(
        "git worktree move ../app.worktrees/x ../moved; git worktree add -qb new ../app.worktrees/x",
    );
    project.client = start_gateway(&mut project.server).await;
    let removal = cli(&project.server, &["worktree", "rm", "new"]).await;
    assert_eq!(removal["terminals"], serde_json::json!([]));
    assert_works(&project, &busy, "moved", 0).await;

    project.server.kill(Signal::TERM).await.unwrap();
    project.in_main("git worktree remove ../moved; git worktree add -qb theirs ../else/x");
    project.client = start_gateway(&mut project.server).await;
    let release = ["agent", "release", busy.agent.id.as_str()];
    assert_eq!(cli(&project.server, &release).await["removed"], true);
    assert!(exists(project.file("else/x/a")));
    project.finish().await;
}

#[tokio::test]
async fn terminals_outlive_a_folder_that_git_has_deleted() {
    for script in
        ["git worktree remove ../app.worktrees/x", "rm -r ../app.worktrees; git worktree prune"]
    {
        let project = Project::start().await;
        let server = &project.server;
        let busy = busy(&project).await;
        let shell_beside = async |terminal: &Terminal| {
            let shell = cli(server, &["terminal", "split", terminal.id.as_str()]).await;
            PathBuf::from(shell["cwd"].as_str().unwrap())
        };
        run(&busy.worktree.path, "git switch -qc flat; git rm -qr src; git commit -qm flat");
        assert_eq!(shell_beside(&busy.ended).await, Path::new(&busy.worktree.path));

        project.in_main(script);
        assert_eq!(shell_beside(&busy.agent).await, server.home());
        assert_responds(&project.client, &busy.agent.id).await;
        assert_eq!(project.select("x").await.unwrap().state, WorktreeState::Missing);
        for command in [
            &["worktree", "status", "x"][..],
            &["terminal", "create", "--worktree", "x"],
            &["terminal", "restart", busy.ended.id.as_str()],
        ] {
            assert_eq!(cli_error(server, command).await.code, Code::WorktreeUnavailable);
        }
        close(&project.client, &busy.ended.id).await;
        assert_released(&project, "app.worktrees/x").await;
        assert_eq!(list(&project.client).await, []);
        project.finish().await;
    }
}

#[tokio::test]
async fn a_split_starts_where_its_neighbour_is_now_or_else_where_that_started() {
    let project = Project::start().await;
    let top = &project.repo.path;
    project.in_main("mkdir one two gone");
    let cases = [
        ("cd one; echo ready; read line", "/one"),
        ("set -m; cd one; (cd ../two; echo ready; read line); exit", "/two"),
        ("cd gone; rmdir ../gone; echo ready; read line", ""),
    ];
    for (script, inner) in cases {
        let create = TerminalCreate { cwd: Some(top.clone()), ..running(&["bash", "-c", script]) };
        let id = project.client.call(create).await.unwrap().id;
        wait_for_text(&project.client, &id, "ready").await;
        let split = ["terminal", "split", id.as_str(), "--", "sh", "-c", WHERE];
        let split = cli(&project.server, &split).await;
        assert_is_at(&project, &split, &format!("{top}{inner}"), top).await;
    }
    project.finish().await;
}
