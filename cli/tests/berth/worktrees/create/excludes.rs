//! What Berth puts into a checkout stays out of its commits, and nothing else is hidden.

use super::*;

/// Lists what `git add -A` would commit.
const SWEPT: &str = "git add -A; git diff --cached --name-only --no-renames; git reset -q";

/// Runs a script with the git settings of the server's user.
fn as_user(project: &Project, dir: impl AsRef<Path>, script: &str) -> String {
    let home = project.server.home();
    let config = project.server.config_home();
    run(dir, &format!("export HOME={home:?} XDG_CONFIG_HOME={config:?}\n{script}"))
}

#[tokio::test]
async fn merging_all_that_git_add_finds_leaves_the_linked_folder_alone() {
    let project = Project::start().await;
    project.in_main(
        "echo deps/ >> .gitignore; git commit -qam rule; mkdir deps; echo precious > deps/lib",
    );
    project.trust("[files]\nlink = ['deps']").await;
    let settings = project.in_main("cat .git/config");
    let made = project.create("x").await;
    run(&made.path, "test -L deps; echo work > new; git add -A; git commit -qm work");
    assert_eq!(
        project.in_main("git merge -q x; git diff --name-only HEAD~; cat deps/lib"),
        "new\nprecious"
    );
    assert!(project.remove(&made).await.unwrap().removed);
    assert_eq!(project.in_main("cat .git/config"), settings);
    project.finish().await;
}

#[tokio::test]
async fn links_and_copies_of_any_name_are_hidden_in_their_worktree_alone() {
    let project = Project::start().await;
    project.in_main(
        r#"mkdir local; cd local; touch 'a*' '[b]' 'c?' '#d' '!e' 'f ' ' g' 'h\i' ':j' "$(printf 'k\nl')" "$(printf 'm\377')"
        cd ..; for it in plain '#x' '!y' 'z *'; do mkdir "$it"; touch "$it/f"; done; touch ':(top)n'"#,
    );
    project.trust("[files]\ncopy = ['local', ':*']\nlink = ['plain', '#x', '!y', 'z *']").await;
    let in_main = project.in_main("git status --porcelain -uall");
    let made = project.create("x").await;
    assert_eq!(
        run(&made.path, "find . -type l -printf l; find local -type f -printf f"),
        "llllfffffffffff"
    );
    assert_eq!(run(&made.path, SWEPT), "");
    assert_eq!(project.in_main("git status --porcelain -uall"), in_main);

    // Names that an unescaped pattern would fit, and a real folder in place of a link.
    let own = "touch local/ab local/b local/cd local/f 'z 1' src/plain; rm plain; mkdir plain; touch plain/f";
    assert_eq!(
        run(&made.path, &format!("{own}; {SWEPT}")),
        "local/ab\nlocal/b\nlocal/cd\nlocal/f\nplain/f\nsrc/plain\nz 1"
    );
    let other = WorktreeCreate { no_hooks: Some(true), ..project.named("other") };
    let other = project.client.call(other).await.unwrap();
    assert_eq!(run(&other.path, &format!("echo work > plain; {SWEPT}")), "plain");
    project.finish().await;
}

#[tokio::test]
async fn a_hidden_copy_counts_as_work_once_it_is_edited() {
    let project = Project::start().await;
    project.in_main("echo theirs > notes");
    project.trust("[files]\ncopy = ['notes']").await;
    let made = project.create("x").await;
    assert_eq!(run(&made.path, &format!("echo mine > notes; {SWEPT}")), "");
    assert_eq!(project.remove(&made).await.unwrap_err().details["losses"][0]["path"], "notes");
    run(&made.path, "echo theirs > notes");
    assert!(project.remove(&made).await.unwrap().removed);
    project.finish().await;
}

#[tokio::test]
async fn the_shared_directories_of_orca_are_hidden_too() {
    let project = Project::start().await;
    project.in_main(
        "mkdir node_modules; printf 'worktree:\\n  sharedDirectories: [node_modules]\\n' > orca.yaml",
    );
    cli(&project.server, &["repo", "trust", "app"]).await;
    let made = project.create("x").await;
    assert_eq!(run(&made.path, &format!("test -L node_modules; {SWEPT}")), "");
    project.finish().await;
}

#[tokio::test]
async fn the_users_own_excludes_hold_and_follow_their_changes() {
    let project = Project::start().await;
    let rules = "$XDG_CONFIG_HOME/git/ignore";
    as_user(
        &project,
        &project.repo.path,
        &format!("mkdir -p deps $XDG_CONFIG_HOME/git; echo '*.swp' > {rules}"),
    );
    project.trust("[files]\nlink = ['deps']").await;
    let made = project.create("x").await;
    run(&made.path, "touch a.swp a.bak a.tmp");
    // This writes nothing, so that only the change of the rules can cause a scan.
    let untracked = || as_user(&project, &made.path, "git ls-files --others --exclude-standard");
    assert_eq!(untracked(), "a.bak\na.tmp");
    for (change, left) in [
        (format!("echo '*.bak' >> {rules}"), "a.tmp"),
        (
            "echo '*.tmp' > ~/rules; git config --global core.excludesFile '~/rules'".into(),
            "a.bak\na.swp",
        ),
    ] {
        as_user(&project, &project.repo.path, &change);
        eventually("the user's new rules to hold", async || untracked() == left).await;
    }
    project.finish().await;
}

#[tokio::test]
async fn what_a_rule_forces_git_to_see_is_left_out_or_reported() {
    let project = Project::start().await;
    project.in_main(
        "printf '!deps\\n!*.json\\n' >> .gitignore; git commit -qam rules; mkdir deps cache; touch x.json .env",
    );
    project.trust("[files]\ncopy = ['x.json', '.env']\nlink = ['deps', 'cache']").await;
    let made = project.create("x").await;
    assert_eq!(
        run(&made.path, &format!("ls -A; {SWEPT}")),
        ".env\n.git\n.gitignore\na\ncache\nsrc"
    );
    assert!(made.warnings[0].starts_with(r#"left out "deps", "x.json""#), "{made:?}");

    run(&made.path, "echo '!cache' >> .gitignore");
    let names_it = |it: &Worktree| it.problem.as_ref().is_some_and(|why| why.contains("\"cache\""));
    project.until("x", "the link to be reported", names_it).await;
    run(&made.path, "rm cache");
    project.until("x", "the report to go", |it| it.problem.is_none()).await;
    project.finish().await;
}

#[tokio::test]
async fn a_worktree_inside_a_checkout_is_hidden_there_while_it_exists() {
    let project = Project::start().await;
    let foreign = init(&project.file("dot files [1]"));
    let sibling = project.create("sibling").await;
    for outer in [Path::new(&project.repo.path), Path::new(&sibling.path), &foreign] {
        let path = Some(outer.join("docs").display().to_string());
        let made =
            project.client.call(WorktreeCreate { path, ..project.named("docs") }).await.unwrap();
        assert_eq!(run(outer, SWEPT), "");
        let write = format!("mkdir docs; touch docs/f; {SWEPT}; rm -r docs");
        assert_eq!(run(&made.path, &write), "docs/f");
        assert!(project.remove(&made).await.unwrap().removed);
        assert_eq!(run(outer, &write), "docs/f");
    }

    let before = project.in_main(&format!("echo '!*/' >> .gitignore; {TRACES}"));
    let path = Some(format!("{}/inner", project.repo.path));
    let error =
        project.client.call(WorktreeCreate { path, ..project.named("y") }).await.unwrap_err();
    assert!(error.message.contains("git would commit"), "{error}");
    assert_eq!(project.in_main(TRACES), before);
    project.finish().await;
}

#[tokio::test]
async fn a_worktree_that_was_made_without_rules_gets_them() {
    let mut project = Project::start().await;
    project.in_main("mkdir deps; touch notes");
    project.trust("[files]\ncopy = ['notes']\nlink = ['deps']").await;
    let path = Some(format!("{}/trees/x", project.repo.path));
    let made = project.client.call(WorktreeCreate { path, ..project.named("x") }).await.unwrap();
    project.server.kill(Signal::TERM).await.unwrap();
    project.server.none_left().await.unwrap();
    // As an earlier release left it, and with hooks that no longer name the link.
    project.in_main("rm -rf berth.toml notes .git/berth-excludes .git/worktrees/x/berth-excludes");
    let untracked = |dir: &str| run(dir, "git ls-files --others --exclude-standard");
    run(&made.path, "ln -s /etc own");
    assert_eq!(untracked(&made.path), "deps\nnotes\nown");
    assert_eq!(untracked(&project.repo.path), "trees/x/");
    project.server.start().await.unwrap();
    eventually("Berth's files to be hidden", async || {
        untracked(&made.path) == "own" && untracked(&project.repo.path).is_empty()
    })
    .await;
    project.finish().await;
}
