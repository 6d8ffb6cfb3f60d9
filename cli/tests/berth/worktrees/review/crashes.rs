//! Kills git, its worker or the gateway at the moments when a step is half done.

use berth_shared::process::Identity;

use super::*;

/// Shell for a hook or a filter: the first time, it names the process group in `caught` and waits.
const CATCH: &str =
    "if mkdir $ROOT/once 2>/dev/null; then cut -d' ' -f5 /proc/$$/stat > $ROOT/draft
    mv $ROOT/draft $ROOT/caught; sleep 600; fi";

/// Where git is caught, in a landing that commits, rebases, squashes and fast-forwards.
const MOMENTS: [(&str, &str); 7] = [
    ("pre-commit", "true"),
    ("smudge", "case $PWD/$1 in */task/t2) ;; *) false;; esac"),
    ("post-commit", "! git symbolic-ref -q HEAD"),
    ("post-rewrite", "true"),
    ("commit-msg", "git diff --cached --name-only | grep -q x1"),
    ("smudge", "case $PWD/$1 in */app/x2) ;; *) false;; esac"),
    ("reference-transaction", "[ $1 = prepared ] && grep -q refs/heads/main"),
];

async fn land_through(kill_gateway: bool) {
    for (hook, condition) in MOMENTS {
        let mut desk = Desk::start().await;
        desk.in_main(
            &[commit("t1", "t1"), commit("t2", "t2"), "echo mine > src/b; echo mine > own".into()]
                .concat(),
        );
        desk.in_task(
            &[commit("x1", "x1"), commit("x2", "x2"), "echo edited > a; echo x3 > x3".into()]
                .concat(),
        );
        let passes_on = if hook == "smudge" { "cat" } else { "true" };
        desk.hook(
            hook,
            &format!("if {{ {condition}; }} >/dev/null; then {CATCH}; fi; {passes_on}"),
        );
        if hook == "smudge" {
            desk.in_main("echo '* filter=f' > .git/info/attributes; git config filter.f.smudge \"$PWD/.git/hooks/smudge %f\"");
        }
        let land = WorktreeLand {
            worktree: "task".into(),
            squash: Some(true),
            message: Some("all".into()),
            ..Default::default()
        };
        let (client, params) = (desk.project.client.clone(), land.clone());
        let landing = tokio::spawn(async move { client.call(params).await });
        let caught = async || {
            std::fs::read_to_string(desk.project.file("caught")).ok()?.trim().parse::<i32>().ok()
        };
        let worker = until(&format!("git to reach {hook}: {condition}"), caught).await;
        let is_ours = |process: &Identity| process.pid == worker as u32;
        assert!(desk.project.server.processes().iter().any(is_ours));

        if kill_gateway {
            desk.project.crash().await;
            assert!(landing.await.unwrap().is_err());
            desk.project
                .client
                .call(land)
                .await
                .unwrap_or_else(|error| panic!("{hook}: {error:?}"));
        } else {
            // SIGKILL, so that git leaves its locks.
            let group = rustix::process::Pid::from_raw(worker).unwrap();
            rustix::process::kill_process_group(group, Signal::KILL).unwrap();
            landing.await.unwrap().unwrap_or_else(|error| panic!("{hook}: {error:?}"));
        }
        assert_eq!(
            desk.in_main(
                "git log --format=%s; git status -s; cat a x1 x2 x3 src/b; find .git -name '*.lock'"
            ),
            "all\nt2\nt1\nfirst\n M src/b\n?? own\nedited\nx1\nx2\nx3\nmine",
            "{hook}: {condition}"
        );
        assert_eq!(desk.in_task("git status -sb; git diff main"), "## task", "{hook}: {condition}");
        assert!(desk.ok("status task").await["unfinished"].is_null());
        // What the interrupted step left in the reflog is nobody's work.
        desk.ok("rm task").await;
        desk.finish().await;
    }
}

#[tokio::test]
async fn a_landing_whose_git_is_killed_finishes_by_itself() {
    land_through(false).await;
}

#[tokio::test]
async fn a_landing_whose_gateway_is_killed_finishes_when_it_is_repeated() {
    land_through(true).await;
}

#[tokio::test]
async fn a_rebase_that_dies_with_its_gateway_is_taken_back_unasked() {
    let mut desk = Desk::start().await;
    desk.in_main(&commit("t", "t"));
    desk.in_task(&[commit("x1", "x1"), commit("x2", "x2")].concat());
    desk.hook("post-commit", CATCH);
    let (before, client) = (desk.state(), desk.project.client.clone());
    tokio::spawn(async move {
        client.call(WorktreeSync { worktree: "task".into(), ..Default::default() }).await
    });
    eventually("the rebase to be half-way", async || exists(desk.project.file("caught"))).await;
    desk.project.crash().await;
    eventually("it to be taken back", async || desk.state() == before).await;
    desk.finish().await;
}

#[tokio::test]
async fn a_removal_counts_what_an_interrupted_rebase_left_only_if_it_is_more_than_copies() {
    let new = "echo new > new; git add new; git commit -qm new";
    // As git 2.34 logs the commit of a hook.
    let as_pick =
        format!("export GIT_REFLOG_ACTION=\"${{GIT_REFLOG_ACTION:-rebase}} (pick)\"; {new}");
    let amended =
        "git update-ref -d CHERRY_PICK_HEAD; echo more >> x1; git commit -qa --amend --no-edit";
    for (work, is_work) in [("true", false), (new, true), (&as_pick, true), (amended, true)] {
        let desk = Desk::start().await;
        desk.in_main(&commit("t", "t"));
        desk.in_task(&[commit("x1", "x1"), commit("x2", "x2")].concat());
        desk.hook("post-commit", &format!("if mkdir $ROOT/once; then {work}; kill -9 $PPID; fi"));
        desk.ok("sync task").await;
        assert_eq!(desk.in_task("git log --format=%s"), "x2\nx1\nt\nfirst", "{work}");
        // No reflog of a branch has the originals now.
        desk.in_task("git checkout -qb next; git branch -qD task");
        assert_eq!(desk.ok("rm task --dry-run").await["lossCount"], u8::from(is_work), "{work}");
        desk.finish().await;
    }
}

#[tokio::test]
async fn a_removal_counts_what_a_hook_of_a_rebase_left_on_a_detached_head() {
    let desk = Desk::start().await;
    desk.in_main(&commit("t", "t"));
    desk.in_task(&commit("x", "x"));
    let aside = commit("aside", "aside");
    desk.hook("post-rewrite", &format!("git checkout -q --detach; {aside} git checkout -q task"));
    desk.ok("sync task").await;
    desk.refused("rm task", Code::WouldLoseWork).await;
    desk.finish().await;
}
