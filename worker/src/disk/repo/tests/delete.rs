//! Deleting a worktree, its registration and its branch.

use berth_shared::Code;
use berth_shared::ipc::repo::DropBranch;

use super::*;

#[test]
fn links_are_not_followed_and_other_registrations_stay() {
    let fixture = Fixture::after(
        "mkdir ../shared; echo x > ../shared/x; ln -s ../shared node_modules
        mkdir -p vendor/read-only; ln -s ../../../shared vendor/read-only/link; chmod 500 vendor/read-only
        git worktree add -q ../away; mv ../away ../elsewhere",
    );
    fixture.delete(&fixture.inspect()).unwrap();
    assert_eq!(
        fixture.in_main("cat ../shared/x; ls .git/worktrees; ls .."),
        "x\naway\nelsewhere\nlibrary\nmain\nshared\n"
    );
}

#[test]
fn a_link_in_the_folders_place_is_only_unlinked() {
    let fixture = Fixture::after("cd ..; rm -r tree; ln -s main tree");
    fixture.delete(&fixture.inspect()).unwrap();
    assert_eq!(fixture.in_main("cat a; ls .."), "one\nlibrary\nmain\n");
}

#[test]
fn the_main_checkout_and_what_holds_it_are_refused() {
    let fixture = Fixture::after("ln -s . ../here");
    let (inspected, root) = (fixture.inspect(), fixture.root.path());
    for path in [root.join("main"), root.join("here/main"), root.join("main/.git"), root.to_owned()]
    {
        let job =
            Delete { site: Site { path, ..fixture.site.clone() }, ..fixture.deletion(&inspected) };
        assert_eq!(removal::delete::delete(&job).unwrap_err().code, Code::ProtectedCheckout);
    }
}

#[test]
fn a_file_written_after_the_check_is_spared_and_listed_by_the_retry() {
    let fixture = Fixture::after("mkdir node_modules; touch -d 2999-01-01 a");
    let inspected = fixture.inspect();
    fixture.sh("echo cache > node_modules/x; chmod 600 b; echo late > src/late");
    assert_eq!(fixture.delete(&inspected).unwrap_err().code, Code::RemovalFailed);
    let retry = Inspect { cleared: Some(inspected.cleared), ..fixture.job() };
    assert_eq!(named(&removal::inspect(&retry).unwrap()), ["unverified src/late"]);
    let saved = removal::inspect(&Inspect { save_as: Some("x".into()), ..retry }).unwrap();
    fixture.delete(&saved).unwrap();
    fixture.in_main(&saved.rescue.unwrap().restore);
    assert_eq!(fixture.sh("cat src/late"), "late\n");
}

#[test]
fn a_retry_saves_what_was_moved_in_or_committed_after_the_check() {
    let fixture = Fixture::after(
        "git checkout -q --detach; mkdir ../folder; echo x > ../folder/x; echo y > ../notes",
    );
    let retry = Inspect { cleared: Some(fixture.inspect().cleared), ..fixture.job() };
    let commit = fixture.sh("rm a; mv ../folder ../notes ../library .
        git commit -q --allow-empty -m late; git rev-parse HEAD");
    let saved = removal::inspect(&Inspect { save_as: Some("x".into()), ..retry }).unwrap();
    assert_eq!(
        named(&saved),
        ["commits .", "commits library", "untracked folder/x", "untracked notes"]
    );
    fixture.delete(&saved).unwrap();
    let said = fixture.in_main(&saved.rescue.unwrap().restore);
    assert_eq!(fixture.sh("cat folder/x notes; git -C library log --format=%s"), "x\ny\ncode\n");
    let pin = format!("refs/berth/rescue/x-{}", commit.trim());
    assert!(said.contains(&pin), "{said}");
    assert_eq!(fixture.in_main(&format!("git rev-parse {pin}")), commit);
}

/// The second check of a plain removal.
fn check(fixture: &Fixture, earlier: Option<&Inspected>) -> Inspected {
    let cleared = earlier.map(|earlier| earlier.cleared.clone());
    let save_as = Some(format!("20260101T000000000Z-{}", cleared.is_some()));
    removal::inspect(&Inspect { cleared, save_as, refuse_losses: true, ..fixture.job() }).unwrap()
}

#[test]
fn names_that_share_a_file_are_not_taken_for_arrivals() {
    let fixture = Fixture::after("echo x > one; ln one two; git add -A; git commit -qm links");
    fixture.delete(&check(&fixture, None)).unwrap();
    assert_eq!(fixture.in_main("ls -A ..; test ! -e .git/berth"), "library\nmain\n");
}

#[test]
fn a_retry_without_git_lists_what_was_moved_in() {
    let fixture = Fixture::after("mkdir ../folder; echo x > ../folder/x; echo y > ../notes");
    let first = check(&fixture, None);
    fixture.sh("mv ../folder ../notes .; mkdir folder/new; rm -r ../main/.git/worktrees");
    assert_eq!(named(&check(&fixture, Some(&first))), ["unverified folder/x", "unverified notes"]);
}

#[test]
fn only_a_merged_branch_is_deleted() {
    let fixture = Fixture::after("git commit -q --allow-empty -m work");
    fixture.delete(&fixture.inspect()).unwrap();
    let repo = fixture.site.repo.clone();
    let base = Some("refs/heads/tree".to_owned());
    let job = DropBranch { repo, branch: "tree".into(), base, dry_run: false };
    assert!(removal::branch::drop_branch(&job).unwrap().unwrap().contains("not merged into main"));
    fixture.in_main("git merge -q tree");
    assert_eq!(removal::branch::drop_branch(&job), Ok(None));
    assert_eq!(fixture.in_main("git branch"), "* main\n");
}

#[test]
fn a_branch_is_deleted_while_another_worktree_is_being_made_or_removed() {
    for is_removed in [false, true] {
        let fixture = Fixture::new();
        let repo = fixture.site.repo.clone();
        let (admin, aside) = (repo.common.join("worktrees/tree"), repo.common.join("aside"));
        // Git stops at this pipe, which puts the other worktree's change in the middle of its read.
        fixture.in_main(
            "git branch done; cd .git/worktrees/tree; mv commondir whole; mkfifo commondir",
        );
        let neighbour = std::thread::spawn(move || {
            let mut pipe = std::fs::File::create(admin.join("commondir")).unwrap();
            std::fs::rename(admin.join("whole"), admin.join("commondir")).unwrap();
            if is_removed {
                std::fs::rename(admin, aside).unwrap();
                std::io::Write::write_all(&mut pipe, b"../..\n").unwrap();
            }
        });
        let job = DropBranch { repo, branch: "done".into(), base: None, dry_run: false };
        assert_eq!(removal::branch::drop_branch(&job), Ok(None));
        assert_eq!(fixture.in_main("git branch --list done"), "");
        neighbour.join().unwrap();
    }
}
