//! Saving work, and getting it back.

use std::os::unix::fs::PermissionsExt;

use berth_shared::Code;
use berth_shared::worktree::Rescue;

use super::*;

/// Every file with its mode and content, and the state of every repository.
const DESCRIBE: &str = r#"
    find . \( -name .git -o -name node_modules \) -prune -o ! -type d -printf '%p %y %m %l\n' | sort
    find . \( -name .git -o -name node_modules \) -prune -o -type f -exec cksum {} + | sort
    for repo in $(find . -name .git | sort); do
        (cd "${repo%.git}"; git rev-parse HEAD; git diff --cached; git stash list)
    done
"#;

fn force(fixture: &Fixture) -> Rescue {
    let saved = removal::inspect(&Inspect { save_as: Some("x".into()), ..fixture.job() }).unwrap();
    fixture.delete(&saved).unwrap();
    assert!(!fixture.site.path.exists());
    fixture.in_main("git reflog expire --expire=now --all; git gc -q --prune=now; git fsck");
    saved.rescue.unwrap()
}

#[track_caller]
fn comes_back(script: &str) -> (Fixture, Rescue) {
    let fixture = Fixture::after(script);
    let before = fixture.sh(DESCRIBE);
    let rescue = force(&fixture);
    fixture.in_main(&rescue.restore);
    assert_eq!(fixture.sh(DESCRIBE), before, "after {script}");
    (fixture, rescue)
}

#[test]
fn every_kind_of_file_comes_back() {
    let (fixture, rescue) = comes_back(
        r#"echo staged > a; git add a; echo unstaged > a; rm b; ln -s /nowhere b
        rm -r src; echo file > src; echo secret > .env; chmod 600 .env
        echo x > "$(printf -- '-bad\377\nname')"; echo run > script; chmod +x script
        long=$(printf 'd%.0s' $(seq 200)); mkdir $long; echo deep > $long/$long"#,
    );
    let tracked = fixture.in_main(&format!("git ls-tree -r {}", rescue.reference.unwrap()));
    assert!(tracked.contains("script") && !tracked.contains(".env"), "{tracked}");
    assert_eq!(std::fs::metadata(rescue.folder).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn hidden_edits_and_raw_line_ends_come_back() {
    comes_back(
        "git update-index --assume-unchanged a; git update-index --skip-worktree b; echo x | tee a > b",
    );
    comes_back("git config core.autocrlf input; printf 'a\\r\\nb\\n' | tee a > new");
    comes_back("rm b; mkdir b; echo inside > b/c; git rm -q --cached a");
}

#[test]
fn commits_that_were_left_behind_stay_reachable() {
    let fixture = Fixture::after("git checkout -q --detach; git commit -q --allow-empty -m alone");
    let commit = fixture.sh("git rev-parse HEAD; git checkout -q tree");
    let reference = force(&fixture).reference.unwrap();
    assert!(fixture.in_main(&format!("git rev-list {reference}")).contains(&commit));
}

#[test]
fn a_conflict_comes_back_as_its_files_stood() {
    let fixture = Fixture::after(
        "echo ours > a; git commit -qam ours; (cd ../main; echo theirs > a; git commit -qam theirs)
        git merge -q main || echo half resolved >> a",
    );
    let before = fixture.sh("cat a");
    fixture.in_main(&force(&fixture).restore);
    assert_eq!(fixture.sh("cat a"), before);
}

#[test]
fn submodules_and_nested_repositories_come_back_and_are_bundled() {
    let (fixture, rescue) = comes_back(&format!(
        "{SUBMODULE} git clone -q ../library vendor/inner
        for dir in sub vendor/inner; do (
            cd $dir; echo $dir >> lib; git commit -qam \"in $dir\"
            for n in 1 2; do echo $n >> lib; git stash -q; done
            echo staged > lib; git add lib; echo new > new
        ); done"
    ));
    let subject = |(n, bundle): (usize, &String)| {
        std::fs::copy(bundle, fixture.root.path().join("bundle")).unwrap();
        fixture.in_main(&format!("git clone -q ../bundle ../{n}; git -C ../{n} log -1 --format=%s"))
    };
    let mut subjects: Vec<_> = rescue.bundles.iter().enumerate().map(subject).collect();
    subjects.sort();
    assert_eq!(subjects, ["in sub\n", "in vendor/inner\n"]);
}

#[test]
fn the_history_of_a_submodule_without_a_folder_comes_back() {
    let fixture = Fixture::after(&format!(
        "{SUBMODULE} git -C sub commit -q --allow-empty -m shelved; rm -r ../tree"
    ));
    fixture.in_main(&force(&fixture).restore);
    assert_eq!(fixture.sh("git -C .git-modules/sub log -1 --format=%s"), "shelved\n");
}

#[test]
fn a_folder_whose_repository_is_gone_is_saved_beside_itself() {
    let fixture = Fixture::after("echo work > src/new; rm -rf ../main");
    let saved = removal::inspect(&Inspect { save_as: Some("x".into()), ..fixture.job() }).unwrap();
    fixture.delete(&saved).unwrap();
    sh(fixture.root.path(), &format!("{} back", saved.rescue.unwrap().restore));
    assert_eq!(sh(fixture.root.path(), "cat back/a back/src/new"), "one\nwork\n");
}

#[test]
fn a_rescue_that_fails_says_so_and_leaves_no_half() {
    let fixture = Fixture::after("echo x > new; git update-ref refs/berth HEAD");
    let error =
        removal::inspect(&Inspect { save_as: Some("x".into()), ..fixture.job() }).unwrap_err();
    assert_eq!(error.code, Code::RescueFailed);
    assert_eq!(fixture.in_main("ls -A .git/berth/rescue"), "");
}

#[test]
fn commits_outlive_a_worktree_whose_index_git_cannot_read() {
    let fixture = Fixture::after(
        "git checkout -q --detach; git commit -q --allow-empty -m alone
        echo junk > ../main/.git/worktrees/tree/index",
    );
    let saved = removal::inspect(&Inspect { save_as: Some("x".into()), ..fixture.job() }).unwrap();
    fixture.delete(&saved).unwrap();
    let held = fixture.in_main("git gc -q --prune=now; git log --all --format=%s --grep=alone");
    assert_eq!(held, "alone\n");
}

#[test]
fn a_nested_repository_that_a_checkout_outside_depends_on_comes_back() {
    let fixture = Fixture::after(
        r#"git clone -q ../library vendor/lib
        git -C vendor/lib worktree add -q --detach ../../../outside
        git -C ../outside commit -q --allow-empty -m elsewhere"#,
    );
    let saved = removal::inspect(&Inspect { save_as: Some("x".into()), ..fixture.job() }).unwrap();
    assert_eq!(named(&saved), ["unverified vendor/lib"]);
    fixture.delete(&saved).unwrap();
    fixture.in_main(&saved.rescue.unwrap().restore);
    assert_eq!(fixture.in_main("git -C ../outside log -1 --format=%s"), "elsewhere\n");
}
