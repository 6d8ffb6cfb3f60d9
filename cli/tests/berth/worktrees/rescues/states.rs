//! A restored worktree goes on where the removed one stopped.

use super::*;

/// Gives the branch `other` and the worktree different commits on the file `a`.
pub const DIVERGE: &str = "git checkout -qb other-$$; echo theirs > a; git commit -qam theirs
    git checkout -q -; echo ours > a; git commit -qam ours; other=other-$$";
/// Leaves git nothing that no ref holds.
pub const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

async fn round_trip(project: &Project, worktree: &Worktree) -> Worktree {
    let id = save(project, worktree).await;
    project.in_main(&format!("git for-each-ref --format='delete %(refname)' 'refs/heads/other-*' | git update-ref --stdin; {PRUNE}"));
    restore(project, &id).await.unwrap()
}

#[tokio::test]
async fn an_unfinished_command_can_be_finished_or_aborted_with_its_autostash() {
    let mut project = Project::start().await;
    for format in ref_formats() {
        project.repo = add(&project.client, &init_as(&project.file(format), format)).await;
        for (name, begin, end, expected) in [
            ("merge", "merge --autostash $other", "git merge --abort", "ours\nparked"),
            ("rebase", "rebase --autostash $other", "git rebase --abort", "ours\nparked"),
            (
                "sides",
                "merge --autostash $other",
                "git checkout --theirs a; git commit -qam x",
                "theirs\nparked",
            ),
            (
                "continue",
                "rebase --autostash $other",
                "echo both > a; git add a; GIT_EDITOR=: git rebase --continue",
                "both\nparked",
            ),
            ("pick", "cherry-pick $other", "git cherry-pick --abort", "ours\nparked"),
            ("bisect", "bisect start @ main", "git bisect reset", "ours\nparked"),
        ] {
            let made = project.create(name).await;
            let before = run(
                &made.path,
                &format!("{DIVERGE}; echo parked > src/b; git {begin} >&2 || :; git status"),
            );
            assert_eq!(round_trip(&project, &made).await.warnings, [""; 0], "{format} {name}");
            assert_eq!(
                run(&made.path, "git status; git fsck --no-dangling"),
                before,
                "{format} {name}"
            );
            let after =
                run(&made.path, &format!("({end}) >&2; cat a src/b; git branch --show-current"));
            assert_eq!(after, format!("{expected}\n{name}"), "{format}");
        }
    }
    project.finish().await;
}

#[tokio::test]
async fn a_sparse_worktree_comes_back_sparse_and_a_full_one_full() {
    const DESCRIBE: &str = "git status -sb; git ls-files -t; find * -type f | sort";
    let project = Project::start().await;
    project.in_main("mkdir docs; echo d > docs/d; git add -A; git commit -qm docs");
    for (name, narrow, in_main) in [
        ("cone", "git sparse-checkout set src", ":"),
        ("index", "git sparse-checkout set --sparse-index docs", ":"),
        ("patterns", "git sparse-checkout set --no-cone /a", "git sparse-checkout set src"),
        ("full", "git sparse-checkout disable", "git sparse-checkout set docs"),
    ] {
        let made = project.create(name).await;
        let before = run(&made.path, &format!("{narrow}; echo edit >> a; {DESCRIBE}"));
        project.in_main(in_main);
        round_trip(&project, &made).await;
        assert_eq!(run(&made.path, &format!("git checkout -q; {DESCRIBE}")), before, "{name}");
    }
    project.finish().await;
}

#[tokio::test]
async fn links_and_copies_come_back_and_stay_out_of_commits() {
    let project = Project::start().await;
    project.in_main(
        "mkdir deps; echo x > deps/x; echo 1 | tee .env > local; echo deps/ >> .git/info/exclude",
    );
    project.trust("[files]\nlink = ['deps']\ncopy = ['.env', 'local']").await;
    let (made, id) = rescue_of(&project, "x").await;
    let elsewhere = project.file("by-script");
    project.in_main(&format!("sh .git/berth/rescue/{id}/restore.sh {}", elsewhere.display()));
    let back = restore(&project, &id).await.unwrap();
    for folder in [elsewhere, made.path.into()] {
        assert_eq!(
            run(folder, "cat deps/x .env local; git add -A; git status -s"),
            "x\n1\n1\nA  new"
        );
    }
    run(&back.path, "git rm -qf new");
    assert_eq!(project.remove(&back).await.unwrap().rescues, []);
    project.finish().await;
}

#[tokio::test]
async fn encrypted_files_come_back_as_plain_text_and_no_ref_holds_that() {
    let project = Project::start().await;
    project.in_main(
        "git-crypt init; echo 'secret* filter=git-crypt diff=git-crypt' > .gitattributes
        echo password=1 | tee secret1 > secret2; git add -A; git commit -qm secrets",
    );
    let made = project.create("x").await;
    run(&made.path, "echo password=2 > secret2");
    round_trip(&project, &made).await;
    assert_eq!(run(&made.path, "cat secret*; git status -s"), "password=1\npassword=2\n M secret2");
    project.in_main("! git cat-file --batch-all-objects --batch | grep -aq password");
    project.finish().await;
}

#[tokio::test]
async fn a_bare_store_and_a_branch_without_commits_come_back() {
    let mut project = Project::start().await;
    project.in_main("git clone -q --bare . ../store/.bare; echo 'gitdir: .bare' > ../store/.git");
    project.repo = add(&project.client, &project.file("store")).await;
    for (name, script) in [("x", "echo edit > a"), ("y", "git checkout -q --orphan unborn")] {
        let made = project.create(name).await;
        let before = run(&made.path, &format!("{script}; git status -sb"));
        restore(&project, &save(&project, &made).await).await.unwrap();
        assert_eq!(run(&made.path, "git status -sb"), before);
    }
    project.finish().await;
}
