//! Making a worktree, and taking it back.

use std::time::SystemTime;

use berth_shared::ids::WorktreeId;
use berth_shared::ipc::repo::{Create, Undo};

use super::*;
use crate::disk::repo::create::{create, undo};

const STATE: &str = "git for-each-ref; git worktree list; ls ..";

fn job(fixture: &Fixture) -> Create {
    let site = Site { path: fixture.site.path.with_file_name("new"), ..fixture.site.clone() };
    let commit = Some(fixture.in_main("git rev-parse HEAD").trim().to_owned());
    Create {
        site,
        id: WorktreeId::generate(),
        branch: "new".into(),
        commit,
        track: None,
        copy: vec![],
        link: vec![],
    }
}

fn roll_back(Create { site, id, branch, .. }: Create, ended_by: SystemTime) -> Result<bool> {
    let began = SystemTime::now() - std::time::Duration::from_secs(3600);
    undo(&Undo { site, id, branch, began, ended_by })
}

const FAILING_FILTER: &str = "echo 'b filter=f' > .git/info/attributes
    git config filter.f.smudge false; git config filter.f.required true";

#[test]
fn a_checkout_that_fails_is_taken_back_whole() {
    let fixture = Fixture::new();
    let (before, job) = (fixture.in_main(&format!("{FAILING_FILTER}; {STATE}")), job(&fixture));
    create(&job, || ()).unwrap_err();
    assert_ne!(fixture.in_main(STATE), before);
    assert_eq!(roll_back(job, SystemTime::now()), Ok(true));
    assert_eq!(fixture.in_main(STATE), before);
}

#[test]
fn an_undo_removes_the_parent_folders_of_its_create_and_no_older_ones() {
    let (now, hour) = (SystemTime::now(), std::time::Duration::from_secs(3600));
    for (began, are_older) in [(now - hour, false), (now + hour, true)] {
        let fixture = Fixture::new();
        let (top, mut job) = (fixture.site.path.with_file_name("p"), job(&fixture));
        job.site.path = top.join("q/r");
        fixture.in_main(FAILING_FILTER);
        create(&job, || ()).unwrap_err();
        let has_birth_time = top.metadata().unwrap().created().is_ok_and(|at| at > now - hour);
        let Create { site, id, branch, .. } = job;
        assert_eq!(undo(&Undo { site, id, branch, began, ended_by: now + hour * 2 }), Ok(true));
        assert!(!top.join("q/r").exists());
        assert_eq!(top.exists(), are_older || !has_birth_time);
    }
}

#[test]
fn an_undo_frees_a_branch_that_its_killed_git_left_locked_and_no_other() {
    // Its own; one that an earlier git made and never wrote; one that someone's git holds.
    let locks = [("1 minute ago", "x", true), ("1 day ago", "", true), ("1 day ago", "x", false)];
    for (age, content, freed) in locks {
        let fixture = Fixture::new();
        let lock = ".git/refs/heads/new.lock";
        fixture.in_main(&format!("printf '{content}' > {lock}; touch -d '{age}' {lock}"));
        assert_eq!(roll_back(job(&fixture), SystemTime::now()), Ok(true));
        assert_eq!(create(&job(&fixture), || ()).is_ok(), freed, "{age} {content}");
    }
}

#[test]
fn an_undo_clears_whatever_part_of_a_registration_a_killed_git_left() {
    // Git writes these one by one, and at SIGTERM deletes them in the order of the directory.
    let files = ["locked", "gitdir", "HEAD", "commondir"];
    let state = format!("{STATE}; ls .git/worktrees");
    let fixture = Fixture::new();
    let before = fixture.in_main(&state);
    let parts = (0..1 << files.len()).map(|gone| {
        let gone = files.iter().enumerate().filter(|(index, _)| gone >> index & 1 == 1);
        gone.map(|(_, name)| format!("rm .git/worktrees/new/{name};")).collect::<String>()
    });
    let others = [
        "rm -r .git/worktrees/new; touch -d '1 day ago' ../new/.git",
        "rm -r ../new .git/worktrees/new/locked",
        ": > ../new/.git",
        "rm ../new/.git",
        "rm ../new/.git; : > .git/worktrees/new/gitdir",
    ];
    for damage in parts.chain(others.map(String::from)) {
        let job = job(&fixture);
        fixture.in_main(&format!(
            "git update-ref --create-reflog -m 'berth: creating {}' refs/heads/new HEAD
            git worktree add -q --no-checkout --lock ../new new; {damage}",
            job.id
        ));
        let soon = SystemTime::now() + std::time::Duration::from_secs(600);
        assert_eq!(roll_back(job, soon), Ok(true), "{damage}");
        assert_eq!(fixture.in_main(&state), before, "{damage}");
    }
}

#[test]
fn an_undo_spares_what_is_not_its_own() {
    for theirs in [
        "git branch new",
        "mkdir ../new; echo x > ../new/x",
        "mkdir ../new; echo gitdir: /away > ../new/.git",
        "git worktree add -q --no-checkout --detach ../new $(git commit-tree -m work HEAD^{tree})",
        "git worktree add -q ../new",
        "git worktree add -q --no-checkout ../new; echo x > ../new/x",
        "git -C ../library worktree add -q --no-checkout ../new",
    ] {
        let fixture = Fixture::new();
        let (before, job) = (fixture.in_main(&format!("{theirs}; {STATE}")), job(&fixture));
        create(&job, || ()).unwrap_err();
        roll_back(job, SystemTime::now()).unwrap();
        assert_eq!(fixture.in_main(STATE), before, "{theirs}");
    }
}

#[test]
fn an_undo_spares_a_finished_create_and_later_work() {
    let fixture = Fixture::new();
    create(&job(&fixture), || ()).unwrap();
    assert_eq!(roll_back(job(&fixture), SystemTime::now()), Ok(false));
    assert_eq!(fixture.in_main("cd ../new; git status --porcelain; cat a"), "one\n");

    let fixture = Fixture::new();
    let job = job(&fixture);
    fixture.in_main(FAILING_FILTER);
    create(&job, || ()).unwrap_err();
    let ended = removal::file_moment();
    fixture.in_main("echo work > ../new/a");
    roll_back(job, ended).unwrap_err();
    assert_eq!(fixture.in_main("cat ../new/a"), "work\n");
}

#[test]
fn an_undo_spares_a_file_that_was_added_while_the_create_could_still_run() {
    let fixture = Fixture::new();
    let job = job(&fixture);
    fixture.in_main(FAILING_FILTER);
    create(&job, || ()).unwrap_err();
    fixture.in_main("echo work > ../new/mine");
    roll_back(job, SystemTime::now() + std::time::Duration::from_secs(600)).unwrap_err();
    assert_eq!(fixture.in_main("cat ../new/mine"), "work\n");
}

#[test]
fn copies_never_replace_a_tracked_file_or_pass_through_a_link() {
    let fixture = Fixture::after("mkdir ../outside; ln -s ../outside config");
    fixture.in_main(
        "echo local > a; mkdir -p config x/y certs; chmod 700 certs
        echo s | tee .env .env.test config/.env x/y/.env > certs/key; chmod 600 .env",
    );
    let copy = ["a", ".env*", "**/.env", "certs", "absent"].map(String::from);
    let admin = fixture.site.repo.common.join("worktrees/tree");
    let copies = crate::disk::repo::seed::seed(&fixture.site, &admin, &copy, &[]).unwrap().copies;
    assert_eq!(copies.keys().collect::<Vec<_>>(), [".env", ".env.test", "certs/key", "x/y/.env"]);
    assert_eq!(fixture.sh("cat a; ls -A ../outside; stat -c %a .env"), "one\n600\n");
}
