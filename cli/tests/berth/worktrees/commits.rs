//! Which commits a removal would lose, in both of git's formats for refs.

use super::*;

const ALONE: &str = "git checkout -q --detach; pwd > alone; git add alone
    git commit -qm alone";

/// Adds a repository for each format, with two commits on `main` and a branch `behind`.
async fn repositories(project: &Project) -> Vec<Repo> {
    let mut all = Vec::new();
    for format in ref_formats() {
        let path = project.file(format);
        run(init_as(&path, format), "git branch behind; echo x >> src/b; git commit -qam second");
        all.push(add(&project.client, &path).await);
    }
    all
}

async fn create_in(project: &Project, repo: &Repo, name: &str) -> Worktree {
    let params = WorktreeCreate { repo: repo.id.to_string(), ..project.named(name) };
    project.client.call(params).await.unwrap()
}

/// The paths at which a removal would lose commits.
async fn lost_commits(project: &Project, worktree: &Worktree) -> Vec<String> {
    let plan = project.client.call(WorktreeRm { dry_run: Some(true), ..rm(worktree) }).await;
    let losses = plan.unwrap().losses.into_iter();
    let commits = losses.filter(|loss| loss.kind == berth_shared::worktree::LossKind::Commits);
    commits.map(|loss| loss.path).collect()
}

#[tokio::test]
async fn commits_that_only_a_worktree_knows_refuse_its_removal_and_outlive_a_forced_one() {
    let project = Project::start().await;
    // Each prints the commit that is at stake.
    let leave = |how: &str| format!("{ALONE}; git rev-parse HEAD; {how}");
    let private = |name: &str| format!("git update-ref {name} $(git commit-tree -m {name} HEAD:)");
    let scripts = [
        "git reset -q --hard behind; git commit -q --allow-empty -m apart; echo mine >> a
        git merge -q --autostash --no-commit main >/dev/null; git rev-parse MERGE_AUTOSTASH"
            .to_owned(),
        leave("git rebase -q main $branch"),
        leave("git branch $branch-old behind; git rebase -q main $branch-old"),
        leave("git checkout -q --orphan $branch-new"),
        leave("git checkout -q --orphan $branch-new; git commit -qm root"),
        leave("git switch -q --orphan $branch-new; git switch -q $branch"),
        leave("git symbolic-ref HEAD refs/heads/$branch; git reset -q --hard"),
        format!("{}; git rev-parse refs/worktree/mine", private("refs/worktree/mine")),
        format!("{}; git rev-parse refs/bisect/bad", private("refs/bisect/bad")),
    ];
    for repo in repositories(&project).await {
        for (number, script) in scripts.iter().enumerate() {
            let made = create_in(&project, &repo, &format!("x{number}")).await;
            let commit = run(&made.path, &format!("branch=x{number}; {script}"));
            assert_eq!(lost_commits(&project, &made).await, ["."], "{}: {script}", repo.name);
            project.client.call(forced(&made)).await.unwrap();
            let holders = run(&repo.path, &format!("git for-each-ref --contains {commit}"));
            assert!(holders.contains("refs/berth/"), "{}: {script}", repo.name);
        }
    }
    project.finish().await;
}

#[tokio::test]
async fn commits_that_were_replaced_or_went_with_their_branch_refuse_nothing() {
    const TWO: &str = "for n in 1 2; do echo $n >> a; git commit -qam $n; done";
    const SQUASH: &str = "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2";
    let project = Project::start().await;
    let scripts = [
        format!("{TWO}; {SQUASH}; git commit -q --amend -m other; git reset -q --hard main"),
        format!("{TWO}; git rebase -q --onto behind main; git checkout -q --detach main"),
        format!("{ALONE}; git rebase -q --onto behind main; git switch -qc $branch-kept"),
        format!("git switch -qc gone; {TWO}; {SQUASH}; git switch -q $branch; git branch -qD gone"),
        format!("{TWO}; git switch -q --detach main; git branch -qD $branch"),
        format!("{TWO}; git commit -q --amend -m other; git switch -q --orphan $branch-new"),
    ];
    for repo in repositories(&project).await {
        for (number, script) in scripts.iter().enumerate() {
            let made = create_in(&project, &repo, &format!("x{number}")).await;
            run(&made.path, &format!("branch=x{number}; {script}"));
            let removal = project.remove(&made).await;
            assert_eq!(removal.map(|done| done.rescues), Ok(vec![]), "{}: {script}", repo.name);
        }
    }
    project.finish().await;
}

#[tokio::test]
async fn a_shallow_submodule_behind_its_tip_refuses_a_removal_only_with_commits_of_its_own() {
    let project = Project::start().await;
    run(
        init(&project.file("lib")),
        "for n in $(seq 9); do git commit -q --allow-empty -m $n; done",
    );
    project.in_main(
        r#"git submodule -q add "file://$PWD/../lib" sub; git -C sub checkout -q HEAD~5
        git commit -qam sub"#,
    );
    let updates = [
        "git submodule -q update --init --depth 1",
        "git submodule -q update --init --depth 2",
        "git submodule -q update --init --depth 2; git -C sub fetch -q",
        "git config submodule.sub.shallow true; git submodule -q update --init",
        "GIT_DEFAULT_REF_FORMAT=reftable git submodule -q update --init --depth 2",
    ];
    for (number, update) in updates.iter().enumerate() {
        let untouched = project.create(&format!("untouched{number}")).await;
        run(&untouched.path, update);
        assert_eq!(
            project.remove(&untouched).await.map(|done| done.rescues),
            Ok(vec![]),
            "{update}"
        );

        let edited = project.create(&format!("edited{number}")).await;
        run(&edited.path, update);
        run(&edited.path, "git -C sub commit -q --allow-empty -m mine; git commit -qam bump");
        assert_eq!(lost_commits(&project, &edited).await, ["sub"], "{update}");
    }
    project.finish().await;
}

#[tokio::test]
async fn the_tags_of_a_clone_are_no_work_in_either_format_but_a_tag_made_in_it_is() {
    let project = Project::start().await;
    run(init(&project.file("lib")), "git tag old $(git commit-tree -m old HEAD:)");
    for format in ref_formats() {
        let made = project.create(format).await;
        run(&made.path, &format!("GIT_DEFAULT_REF_FORMAT={format} git clone -q ../../lib"));
        assert_eq!(lost_commits(&project, &made).await, [""; 0], "{format}");
        run(&made.path, "cd lib; git commit -q --allow-empty -m x; git tag x; git reset -q @^");
        assert_eq!(lost_commits(&project, &made).await, ["lib"], "{format}");
    }
    project.finish().await;
}
