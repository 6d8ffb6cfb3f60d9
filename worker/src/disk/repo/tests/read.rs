//! Surveys, status, patches and files.

use berth_shared::ipc::repo::{ListFolder, Patch, ReadFile, Since, Status, Survey};
use berth_shared::methods::{Diff, FileChange};
use berth_shared::{Code, limits};

use super::*;
use crate::disk::repo::{diff, files, layout, status};

fn patch(fixture: &Fixture) -> Diff {
    let job = Patch {
        site: fixture.site.clone(),
        path: None,
        staged: false,
        committed: false,
        since: Since::Head,
    };
    diff::patch(&layout::open(&job.site).unwrap(), &job).unwrap()
}

#[test]
fn status_names_each_change_and_counts_commits_against_the_base() {
    let fixture = Fixture::after(
        "git commit -q --allow-empty -m 1; git commit -q --allow-empty -m 2
        git -C ../main commit -q --allow-empty -m 3; git mv a 'a 2'; echo x >> b; echo x > new",
    );
    let bases = vec!["refs/heads/gone".to_owned(), "refs/heads/main".to_owned()];
    let found = status::status(&Status {
        site: fixture.site.clone(),
        bases,
        background: false,
        placed: Vec::new(),
    })
    .unwrap()
    .changes;
    assert_eq!(
        (found.compared_to.as_deref(), found.ahead, found.behind),
        (Some("main"), Some(2), Some(1))
    );
    let files: Vec<_> =
        found.files.iter().map(|f| (&*f.path, f.from.as_deref(), f.staged, f.unstaged)).collect();
    assert_eq!(
        files,
        [
            ("a 2", Some("a"), Some(FileChange::Renamed), None),
            ("b", None, None, Some(FileChange::Modified)),
            ("new", None, None, Some(FileChange::Untracked)),
        ]
    );
}

#[test]
fn the_patch_applies_and_holds_untracked_files() {
    let fixture = Fixture::after(
        r#"echo x >> a; printf 'no end' > 'new file'; echo x > "$(printf 'odd\377\n"')"; : > empty
        ln -s /etc link; echo secret > .env"#,
    );
    std::fs::write(fixture.root.path().join("patch"), patch(&fixture).patch).unwrap();
    let tree = "git add -A; git write-tree";
    assert_eq!(fixture.in_main(&format!("git apply ../patch; {tree}")), fixture.sh(tree));
}

#[test]
fn a_long_patch_or_file_is_cut_and_says_so() {
    let fixture = Fixture::after("yes 'éé' | head -c 3000000 > a");
    let cut = patch(&fixture);
    assert!(cut.truncated && cut.patch.len() <= limits::DIFF_BYTES && cut.patch.ends_with('\n'));
    let (mut next, mut whole) = (Some(0), String::new());
    while let Some(offset) = next {
        let part =
            files::read(&ReadFile { root: fixture.site.path.clone(), path: "a".into(), offset })
                .unwrap();
        assert!(part.text.as_ref().unwrap().len() <= limits::READ_BYTES);
        (next, whole) = (part.next, whole + &part.text.unwrap());
    }
    assert!(whole == fixture.sh("cat a"));
}

#[test]
fn reading_stays_inside_the_worktree() {
    let fixture = Fixture::after(
        r#"ln -s ../main up; ln -s "$PWD/../main/a" absolute; ln -s src/c inside; mkfifo pipe
        printf '\0\1' > "$(printf 'src/\377')""#,
    );
    let root = &fixture.site.path;
    let read =
        |path: &str| files::read(&ReadFile { root: root.clone(), path: path.into(), offset: 0 });
    let list = |path: &str| files::list(&ListFolder { root: root.clone(), path: path.into() });
    for path in ["../main/a", "up/a", "absolute", root.join("a").to_str().unwrap()] {
        assert_eq!(read(path).unwrap_err().code, Code::OutsideWorktree, "{path}");
    }
    assert_eq!(list("up").unwrap_err().code, Code::OutsideWorktree);
    assert_eq!(read("pipe").unwrap_err().code, Code::InvalidParams);
    assert_eq!(read("absent").unwrap_err().code, Code::NotFound);
    assert_eq!(read("inside").unwrap().text.unwrap(), "three\n");
    let odd = list("src").unwrap().entries.pop().unwrap().name;
    assert_eq!(read(&format!("src/{odd}")).unwrap().data.unwrap(), "AAE=");
}

#[test]
fn a_repository_is_found_from_anywhere_in_it() {
    let fixture = Fixture::after("ln -s tree ../link");
    for start in ["main/src", "main/.git", "tree/src", "link/"] {
        let found = locate::locate(&Locate { path: fixture.root.path().join(start) });
        assert_eq!(found.as_ref(), Ok(&fixture.site.repo), "{start}");
    }
    let survey = Survey { repo: fixture.site.repo.clone(), known: Default::default() };
    let found = survey::survey(&survey).unwrap().worktrees;
    let found: Vec<_> = found.iter().map(|one| (&one.path, one.branch.as_deref())).collect();
    assert_eq!(
        found,
        [(&fixture.site.repo.main, Some("main")), (&fixture.site.path, Some("tree"))]
    );
}

#[test]
fn a_command_outlasts_another_gits_hold_on_the_index() {
    let fixture = Fixture::after(
        r#"touch "$(git rev-parse --git-path index.lock)"; echo x > new
        git config alias.stage-new '!git add new || ! rm "$(git rev-parse --git-path index.lock)"'"#,
    );
    crate::disk::repo::git::Git::discover(&fixture.site.path).run(["stage-new"]).unwrap();
    assert_eq!(fixture.sh("git diff --cached --name-only").trim(), "new");
}
