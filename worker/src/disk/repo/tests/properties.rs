//! Holds diffs and conflict warnings against git's own answers, on seeded random histories.

use std::fmt::Write;

use berth_shared::footprint;
use berth_shared::ipc::repo::{Patch, Since};
use berth_shared::ipc::review::{ListChanges, ReadFootprint};
use berth_shared::methods::{ChangeList, FileChange};
use proptest::prelude::*;

use super::*;
use crate::disk::repo::{diff, layout, review};

const NAMES: [&str; 5] = ["f", "dir/g h", "-é\tq\"", "*", "dir/deep/x"];
const FILES: &str = r#"
    mkdir -p dir/deep; n=0
    for name in f 'dir/g h' "$(printf -- '-é\tq"')" '*' dir/deep/x; do
        n=$((n + 1)); seq -f "line %g of file $n" 12 > "./$name"
    done
    git add -A; git commit -qm files; git -C ../main merge -q tree; git -C ../main worktree add -q ../other
"#;
const COMMIT: &str = "git add -A; git commit -q --allow-empty -m all";

/// A line of shell that changes a worktree. It may fail, as when its file is gone.
fn step() -> impl Strategy<Value = String> {
    let name = prop::sample::select(&NAMES[..3]);
    (0..18, name, prop::sample::select(&NAMES[..]), 1..13, 0..2).prop_map(
        |(kind, name, any, line, word)| {
            let (file, other) = (format!("'./{name}'"), format!("'./{any}'"));
            match kind {
                0..4 => format!("sed -i '{line}s/.*/changed {line} to {word}/' {file}"),
                4 | 5 => format!("sed -i '{line}a added at {line} as {word}' {file}"),
                6 => format!("sed -i {line}d {file}"),
                7 => format!("rm {other}"),
                8 => format!("git mv {other} {other}.moved{word}"),
                9 => format!("printf 'new {line}' > new{word}"),
                10 => format!("printf 'binary\\0{word}' > {other}"),
                11 => format!("test -f {other} && touch -d 2001-01-01 {other} && chmod +x {file}"),
                12 => format!("ln -s target{line} link{word}"),
                13 => "git add -A".to_owned(),
                14 => "git mv dir/deep deep".to_owned(),
                15 => format!("echo {line} > dir/deep/new{word}"),
                _ => COMMIT.to_owned(),
            }
        },
    )
}

fn script(most: usize) -> impl Strategy<Value = String> {
    let steps = prop::collection::vec(step(), 1..most);
    steps.prop_map(|steps| {
        steps.iter().fold(String::new(), |all, step| all + "{ " + step + "; } 2>/dev/null || :\n")
    })
}

fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |it| it.parse().unwrap());
    ProptestConfig {
        cases,
        max_shrink_iters: 40,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// The list in the form of `git diff -z --numstat`.
fn numstat(list: &ChangeList) -> String {
    list.files.iter().fold(String::new(), |mut text, file| {
        let [added, removed] =
            [file.added, file.removed].map(|it| it.map_or("-".to_owned(), |it| it.to_string()));
        let from = file.from.as_ref().map(|from| format!("\0{from}\0")).unwrap_or_default();
        write!(text, "{added}\t{removed}\t{from}{}\0", file.path).unwrap();
        text
    })
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn every_diff_is_the_one_that_git_shows(ours in script(12), theirs in script(3)) {
        let fixture = Fixture::after(FILES);
        fixture.in_main(&format!("{theirs}{COMMIT}"));
        fixture.sh(&ours);
        let git = layout::open(&fixture.site).unwrap();
        let base = || Since::Base(vec!["refs/heads/main".to_owned()]);
        let scopes = [
            (Since::Head, false, "HEAD"),
            (Since::Head, true, "--cached"),
            (base(), false, "--merge-base main"),
            (Since::Commit("HEAD".to_owned()), false, "HEAD^ HEAD"),
        ];
        for (since, staged, range) in scopes {
            let job = Patch { committed: false, site: fixture.site.clone(), path: None, staged, since };
            let list = review::list::list(&git, &ListChanges { patch: job.clone(), limit: 100 }).unwrap();
            let (new, tracked): (Vec<_>, Vec<_>) = list.files.iter().cloned().partition(|it| it.change == FileChange::Untracked);
            let of = |files| numstat(&ChangeList { files, ..list.clone() });
            prop_assert_eq!(of(tracked.clone()), fixture.sh(&format!("git diff -z -M --numstat {range}")));
            let as_added = "cp \"$(git rev-parse --git-path index)\" ../index; export GIT_INDEX_FILE=$PWD/../index
                before=$(git write-tree); git ls-files -z -o --exclude-standard | git update-index -z --add --stdin
                git diff -z --numstat --cached $before";
            let has_untracked = !staged && !range.contains('^');
            prop_assert_eq!(of(new), if has_untracked { fixture.sh(as_added) } else { String::new() });

            // Each file, opened alone, is its part of git's patch.
            let alone = tracked.iter().map(|file| {
                let mut patch = diff::patch(&git, &Patch { path: Some(file.path.clone()), ..job.clone() }).unwrap().patch;
                // An untracked file may have taken its name, and git does not show that.
                if list.files.iter().any(|it| it.change == FileChange::Untracked && it.path == file.path) {
                    patch.truncate(patch.rfind("diff --git ").unwrap());
                }
                patch
            });
            let whole = fixture.sh(&format!("git -c core.quotePath=false diff -M {range}"));
            prop_assert_eq!(alone.collect::<String>(), whole);
        }
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_conflict_is_foretold_exactly_when_git_meets_one(ours in script(4), theirs in script(4), base in script(2)) {
        let fixture = Fixture::after(FILES);
        let other = Site { path: fixture.site.path.with_file_name("other"), ..fixture.site.clone() };
        fixture.in_main(&format!("{base}{COMMIT}"));
        fixture.sh(&ours);
        sh(&other.path, &format!("git merge -q main; {theirs}"));
        let bases = vec!["refs/heads/main".to_owned()];
        let read = |site: &Site| review::footprint::read(&ReadFootprint { site: site.clone(), bases: bases.clone() }).unwrap();
        let (ours, theirs) = (read(&fixture.site), read(&other));

        let stops = |name| fixture.sh(&format!("git merge -q {name} >/dev/null 2>&1 || echo stopped")) == "stopped\n";
        fixture.sh(COMMIT);
        sh(&other.path, COMMIT);
        prop_assert_eq!(!ours.base_conflicts.is_empty(), stops("main"), "with the base: {:?}", ours);
        if ours.base_conflicts.is_empty() {
            let foretold = footprint::conflicts(&ours.files, &theirs.files);
            prop_assert_eq!(!foretold.is_empty(), stops("other"), "{:?} {:?}", ours, theirs);
        }
    }
}
