//! What a removal counts as work.

use super::*;

#[track_caller]
fn finds(script: &str, expected: &[&str]) {
    assert_eq!(Fixture::after(script).losses(), expected, "after {script}");
}

#[test]
fn what_is_held_elsewhere_is_no_loss() {
    finds("echo more >> a; git commit -qam 'on the branch'", &[]);
    finds("echo more >> a; git stash -q", &[]);
    finds("git checkout -q --detach", &[]);
    finds("touch a; mkdir empty; mkfifo pipe", &[]);
    finds(
        "echo x >> a; git commit -qam x; git commit -q --amend -m y; git reset -q --hard HEAD^",
        &[],
    );
    finds(SUBMODULE, &[]);
    finds("git clone -q ../library inner", &[]);
}

#[test]
fn changed_staged_and_untracked_files_count() {
    finds(
        "echo x >> a; rm b; echo y > new; git add new; mkdir -p d/e; echo z > d/e/f",
        &["changed a", "changed b", "changed new", "untracked d/e/f"],
    );
    finds("echo x > a; git add a; echo one > a", &["changed a"]);
    finds(r#"echo x > "$(printf 'bad\377\nname')""#, &["untracked bad\u{fffd}ff\nname"]);
}

#[test]
fn what_git_status_hides_counts() {
    finds("git update-index --assume-unchanged a b; echo x >> a", &["changed a"]);
    finds("git update-index --skip-worktree a b; echo x >> a; rm b", &["changed a"]);
    finds("git config status.showUntrackedFiles no; echo x > new", &["untracked new"]);
    finds(
        &format!("{SUBMODULE} git config submodule.sub.ignore all; echo x >> sub/lib"),
        &["changed sub/lib"],
    );
    finds(
        &format!("{SUBMODULE} git submodule -q deinit sub; echo x > sub/notes"),
        &["untracked sub/notes"],
    );
}

#[test]
fn an_ignored_file_counts_unless_it_is_a_copy_or_in_a_wholly_ignored_folder() {
    finds("echo secret > .env", &["ignored .env"]);
    finds("mkdir config; echo secret > config/.env", &["ignored config/.env"]);
    finds("echo secret | tee .env > ../main/.env", &[]);
    finds("echo public > .env; echo secret > ../main/.env", &["ignored .env"]);
    finds("echo secret > .env; ln -s ../tree/.env ../main/.env", &["ignored .env"]);
    finds("mkdir -p node_modules/x; echo x > node_modules/x/y", &[]);
    finds("echo '*.tsbuildinfo' >> ../main/.git/info/exclude; echo x > src/x.tsbuildinfo", &[]);
    finds("mkdir -p venv/bin; printf '# tool\\n*\\n' > venv/.gitignore; echo x > venv/cfg", &[]);
    finds("mkdir ../main/node_modules; ln -s ../main/node_modules .", &[]);
}

#[test]
fn a_copied_file_counts_once_it_is_edited_wherever_it_lies() {
    let mut fixture = Fixture::new();
    fixture.in_main("mkdir vendor; echo one | tee .env > vendor/key");
    let patterns = [".env".to_owned(), "vendor/*".to_owned()];
    fixture.copies = crate::disk::repo::seed::seed(
        &fixture.site,
        &fixture.site.repo.common.join("worktrees/tree"),
        &patterns,
        &[],
    )
    .unwrap()
    .copies;
    fixture.in_main("echo two | tee .env > vendor/key");
    assert_eq!(fixture.losses(), [""; 0]);
    fixture.sh("echo three | tee .env > vendor/key");
    assert_eq!(fixture.losses(), ["ignored .env", "ignored vendor/key"]);
}

#[test]
fn commits_that_only_the_worktree_knows_count() {
    const DETACHED: &str = "git checkout -q --detach; echo x >> a; git commit -qam alone;";
    finds(DETACHED, &["commits ."]);
    finds(&format!("{DETACHED} git checkout -q tree"), &["commits ."]);
    finds(&format!("{DETACHED} git tag kept"), &[]);
    finds(
        "git update-ref refs/worktree/mine $(git commit-tree -m mine HEAD^{tree})",
        &["commits ."],
    );
    finds(
        "echo x >> a; git commit -qam x; echo y >> b; git rebase -q --autostash -x false HEAD^ || :",
        &["commits ."],
    );
    let detail = Fixture::after(DETACHED).inspect().losses.remove(0).detail.unwrap();
    assert!(detail.starts_with("1 commit") && detail.ends_with(" alone"), "{detail}");
}

#[test]
fn what_a_users_rebase_leaves_on_a_detached_head_counts() {
    // This backend logs a commit with a resolved conflict as it logs a plain copy.
    let resolved = "(cd ../main; echo m > a; git commit -qam m); echo t > a; git commit -qam t
        git checkout -q --detach; git rebase -q --apply main || :
        echo resolved > a; git add a; git rebase --continue; git checkout -q tree";
    let fetched = "git clone -q ../main ../other; (cd ../other; echo o >> a; git commit -qam o)
        (cd ../main; echo m >> b; git commit -qam m); git fetch -q ../other main
        git rebase -q main FETCH_HEAD; git checkout -q tree";
    let moved = "(cd ../main; echo m >> b; git commit -qam m); echo t >> a; git commit -qam t
        git checkout -q --detach; git rebase -q main
        git checkout -q tree; git reset -q --hard main";
    for script in [resolved, fetched, moved] {
        finds(script, &["commits ."]);
    }
}

#[test]
fn commits_of_submodules_and_nested_repositories_count() {
    let commit = "echo x >> lib; git commit -qam unpushed";
    let recorded = format!("{SUBMODULE} (cd sub; {commit}); git commit -qam bump;");
    finds(&recorded, &["commits sub"]);
    finds(&format!("{recorded} git submodule -q deinit sub"), &["commits .git-modules/sub"]);
    finds(&format!("{recorded} cd sub; git push -q origin HEAD:refs/heads/pushed"), &[]);
    finds(
        &format!("git clone -q ../library vendor/x/y; cd vendor/x/y; {commit}"),
        &["commits vendor/x/y"],
    );
    finds(&format!("git clone -q ../library vendor; cd vendor; {commit}"), &["commits vendor"]);
    finds("git clone -q ../library vendor/x; echo x > vendor/x/new", &["untracked vendor/x/new"]);
    finds("git clone -q --bare ../library vendor/x.git", &["commits vendor/x.git"]);
    finds("git clone -q ../library in; cd in; echo x >> lib; git stash -q", &["commits in"]);
    finds(
        &format!(
            "git clone -q ../library in; cd in; {commit}; git tag t; git reset -q --hard @^; git gc -q"
        ),
        &["commits in"],
    );
}

#[test]
fn a_tag_that_came_with_a_clone_is_no_loss() {
    finds(
        "(cd ../library; git tag old $(git commit-tree -m old HEAD^{tree})); git clone -q ../library in",
        &[],
    );
}

#[test]
fn a_folder_that_git_cannot_read_counts_whole() {
    finds("rm -r ../main/.git/worktrees/tree", &["unverified ."]);
    finds("echo garbage > ../main/.git/worktrees/tree/index", &["unverified ."]);
    finds("rm .git; git init -q", &["unverified ."]);
    finds("git clone -q ../library in; echo garbage > in/.git/index", &["unverified in"]);
}

#[test]
fn a_missing_folder_can_still_hold_commits_and_staged_files() {
    finds("rm -r ../tree", &[]);
    finds("echo x >> a; git add a; rm -r ../tree", &["changed a"]);
    finds(
        "git checkout -q --detach; git commit -q --allow-empty -m x; rm -r ../tree",
        &["commits ."],
    );
}

/// The next git that reads the repository's settings gets SIGKILL.
fn kill_next_git(fixture: &Fixture) {
    fixture.sh("git config include.path ../../pipe; mkfifo ../pipe");
    let root = fixture.site.path.parent().unwrap().to_owned();
    std::thread::spawn(move || {
        // Git waits here for more of its settings.
        let _pipe = std::fs::File::create(root.join("pipe")).unwrap();
        std::fs::remove_file(root.join("pipe")).unwrap();
        for process in crate::tree::descendants(std::process::id()) {
            let cwd = std::fs::read_link(format!("/proc/{}/cwd", process.pid));
            if cwd.is_ok_and(|cwd| cwd.starts_with(&root)) {
                process.signal(&[rustix::process::Signal::KILL]);
            }
        }
    });
}

#[test]
fn a_git_that_is_killed_fails_a_first_check_and_a_later_one() {
    let fixture = Fixture::new();
    for cleared in [None, Some(fixture.inspect().cleared)] {
        kill_next_git(&fixture);
        let job = Inspect { cleared, ..fixture.job() };
        let outcome = removal::inspect(&job).map(|found| named(&found));
        assert_eq!(outcome.map_err(|error| error.code), Err(berth_shared::Code::WorkerUnreachable));
        assert_eq!(fixture.losses(), [""; 0]);
    }
}

#[test]
fn a_forced_check_whose_git_is_killed_still_keeps_detached_commits() {
    let fixture = Fixture::after("git switch -q --detach; git commit -q --allow-empty -m work");
    let commit = fixture.sh("git rev-parse HEAD");
    kill_next_git(&fixture);
    removal::inspect(&Inspect { save_as: Some("saved".into()), ..fixture.job() }).unwrap();
    assert_ne!(fixture.in_main(&format!("git for-each-ref --contains {commit}")), "");
}
