//! Listing, restoring and dropping rescues.

mod durable;
mod first_layout;
mod last_copies;
mod random;
mod states;

use serde_json::{Value, json};

use super::ignored::{DATA, ignore};
use super::*;

/// Removes a worktree by force, and returns the id of its rescue.
async fn save(project: &Project, worktree: &Worktree) -> String {
    project.client.call(forced(worktree)).await.unwrap().rescues.remove(0).id
}

async fn restore(project: &Project, id: &str) -> Result<Worktree> {
    project.client.call(RescueRestore { id: id.to_owned(), ..Default::default() }).await
}

async fn rescues(project: &Project) -> Vec<RescueEntry> {
    project.client.call(RescueList::default()).await.unwrap().rescues
}

/// A new worktree with one unsaved file, and then its rescue.
async fn rescue_of(project: &Project, name: &str) -> (Worktree, String) {
    let made = project.create(name).await;
    run(&made.path, "echo work > new");
    let id = save(project, &made).await;
    (made, id)
}

/// The size of all files in the repository's git directory.
fn stored_bytes(project: &Project) -> u64 {
    project.in_main("du -sb .git | cut -f1").parse().unwrap()
}

#[tokio::test]
async fn a_rescue_is_listed_restored_anywhere_any_number_of_times_and_dropped() {
    let mut project = Project::start().await;
    ignore(&project, "data/");
    let made = project.create("fix/it's").await;
    run(&made.path, &format!("{DATA}; echo work > new; head -c 500000 /dev/zero > data/more"));
    let id = save(&project, &made).await;
    project.crash().await;

    let listed = cli(&project.server, &["rescue", "list"]).await;
    let entry = &listed["rescues"][0];
    let folder = format!("{}/.git/berth/rescue/{id}", project.repo.path);
    let shown = ["id", "path", "worktreeName", "worktreePath", "branch"].map(|key| &entry[key]);
    assert_eq!(json!(shown), json!([id, folder, "fix/it's", made.path, "fix/it's"]));
    assert!((500_000..550_000).contains(&entry["bytes"].as_u64().unwrap()), "{entry}");

    let back = restore(&project, &id).await.unwrap();
    assert_eq!((&back.name, &back.path, &back.branch), (&made.name, &made.path, &made.branch));
    assert_eq!((back.state, back.warnings), (WorktreeState::Ready, vec![]));
    run(&made.path, "echo newer > new");
    assert_eq!(restore(&project, &id).await.unwrap_err().code, Code::AlreadyExists);
    let elsewhere = project.file("deep/er").display().to_string();
    let second = cli(&project.server, &["rescue", "restore", &id, "--path", &elsewhere]).await;
    assert_eq!([&second["name"], &second["branch"]], [&json!("er"), &Value::Null]);
    assert!(second["warnings"][0].as_str().unwrap().contains("detached"), "{second}");
    assert_eq!(run(&elsewhere, "cat new data/results.csv; ls -A .."), "work\n1,2,3\ner");

    let dropped = cli(&project.server, &["rescue", "drop", &id]).await;
    assert_eq!(dropped["dropped"], json!([id]));
    let left =
        "git for-each-ref refs/berth; ls -A .git/berth/rescue; git gc -q --prune=now; git fsck";
    assert_eq!(project.in_main(left), "");
    assert_eq!(run(&made.path, "cat new data/results.csv; git status -s"), "newer\n1,2,3\n?? new");
    project.finish().await;
}

#[tokio::test]
async fn a_restore_is_on_its_branch_only_if_that_is_free_and_has_not_moved() {
    let project = Project::start().await;
    for (name, meanwhile, why) in [
        ("untouched", ":", None),
        ("deleted", "git branch -qD deleted", None),
        (
            "moved",
            "git branch -f moved $(git commit-tree -p main -m more main:)",
            Some("has moved"),
        ),
        ("taken", "git worktree add -q ../other taken", Some("/other")),
        ("shadowed", "git branch -qD shadowed; git branch shadowed/x", Some("shadowed/x")),
    ] {
        let (made, id) = rescue_of(&project, name).await;
        project.in_main(meanwhile);
        let back = restore(&project, &id).await.unwrap();
        let on = run(&made.path, "git branch --show-current");
        assert_eq!(back.branch.unwrap_or_default(), on);
        match why {
            None => assert_eq!((&*on, back.warnings), (name, vec![])),
            Some(why) => {
                assert!(on.is_empty() && back.warnings[0].contains(why), "{:?}", back.warnings)
            }
        }
        assert_eq!(
            run(&made.path, "git status -s; git log --format=%s"),
            "?? new\nfirst",
            "{name}"
        );
    }
    project.finish().await;
}

#[tokio::test]
async fn a_large_file_is_saved_once() {
    const MEGABYTES: u64 = 12;
    let project = Project::start().await;
    ignore(&project, "data/ *.log");
    for (name, file, then) in [
        ("untracked", "big", ":"),
        ("edited", "a", ":"),
        ("staged", "big", "git add big"),
        ("ignored", "big.log", ":"),
        ("kept", "data/big", ":"),
        ("nested", "data/big", "cd data; git init -q; git commit -q --allow-empty -m x"),
    ] {
        let made = project.create(name).await;
        let before = stored_bytes(&project);
        let fill = format!("mkdir data; head -c {MEGABYTES}M /dev/urandom > {file}; ({then})");
        let describe = format!("cksum {file}; git status -s");
        let expected = run(&made.path, &format!("{fill}; {describe}"));
        let id = save(&project, &made).await;
        let listed = rescues(&project).await[0].bytes;
        assert_eq!(
            [stored_bytes(&project) - before, listed].map(|it| it >> 20),
            [MEGABYTES; 2],
            "{name}"
        );
        project.in_main("git gc -q --prune=now");
        restore(&project, &id).await.unwrap();
        assert_eq!(run(&made.path, &describe), expected, "{name}");
    }
    project.finish().await;
}

#[tokio::test]
async fn a_drop_takes_only_what_is_named_and_old_enough() {
    let project = Project::start().await;
    let (_, old) = rescue_of(&project, "old").await;
    let (_, new) = rescue_of(&project, "new").await;
    project.in_main(&format!(
        r#"sed -i 's/"savedAt":"..../"savedAt":"2001/' .git/berth/rescue/{old}/rescue.json"#
    ));
    // It lies where the rescues of a deleted repository do, and is named like one.
    let lookalike = project.create("rescue-1-x").await;
    run(&lookalike.path, &format!("cp {}/.git/berth/rescue/{old}/* .", project.repo.path));
    for unknown in ["1-x", "..", "../..", "", &old[..8]] {
        let error = cli_error(&project.server, &["rescue", "drop", &new, unknown]).await;
        assert_eq!(error.code, Code::NotFound, "{unknown}");
    }
    let everything = project.client.call(RescueDrop::default()).await;
    assert_eq!(everything.unwrap_err().code, Code::InvalidParams);
    let named = cli(&project.server, &["rescue", "drop", &new, "--older-than", "30d"]).await;
    assert_eq!((&named["dropped"], rescues(&project).await.len()), (&json!([]), 2));
    let aged = cli(&project.server, &["rescue", "drop", "--older-than", "30d"]).await;
    assert_eq!(aged["dropped"], json!([old]));
    assert_eq!(run(restore(&project, &new).await.unwrap().path, "cat new"), "work");
    assert!(exists(format!("{}/files.tar", lookalike.path)));
    project.finish().await;
}

#[tokio::test]
async fn a_restore_overwrites_nothing_and_one_that_fails_leaves_nothing() {
    let project = Project::start().await;
    let (made, id) = rescue_of(&project, "x").await;
    project.in_main(&format!("mkdir -p {0}; echo mine > {0}/new", made.path));
    assert_eq!(restore(&project, &id).await.unwrap_err().code, Code::AlreadyExists);
    project.in_main(&format!("! sh .git/berth/rescue/{id}/restore.sh"));
    assert_eq!(run(&made.path, "cat *; rm -r \"$PWD\""), "mine");

    let traces = format!("{TRACES}; ls -A ../app.worktrees .git/berth");
    let before = project.in_main(&format!("chmod 0 .git/berth/rescue/{id}/files.tar; {traces}"));
    let error = restore(&project, &id).await.unwrap_err();
    assert!(error.code == Code::RescueFailed && error.message.contains("files.tar"), "{error}");
    assert_eq!(project.in_main(&traces), before);

    project.in_main(&format!("chmod 600 .git/berth/rescue/{id}/files.tar"));
    let keyed = RescueRestore { id, key: Some("once".into()), ..Default::default() };
    let (first, second) =
        tokio::join!(project.client.call(keyed.clone()), project.client.call(keyed));
    assert_eq!(first.unwrap().id, second.unwrap().id);
    project.finish().await;
}

#[tokio::test]
async fn a_rescue_outlives_its_repository_and_one_whose_manifest_is_damaged_is_still_listed() {
    let project = Project::start().await;
    let (damaged, id) = rescue_of(&project, "damaged").await;
    project.in_main(&format!("truncate -s 20 .git/berth/rescue/{id}/rescue.json"));
    assert_eq!(rescues(&project).await[0].worktree_path, damaged.path);
    let hint = restore(&project, &id).await.unwrap_err().hint.unwrap();
    project.in_main(hint.strip_prefix("run ").unwrap());
    assert_eq!(run(&damaged.path, "git status -sb"), "## damaged\n?? new");

    let orphan = project.create("orphan").await;
    run(&orphan.path, "echo work > new; rm -rf ../../app");
    let id = save(&project, &orphan).await;
    let back = restore(&project, &id).await.unwrap();
    assert!(back.warnings[0].contains("only its files"), "{back:?}");
    assert_eq!(run(&orphan.path, "cat a new"), "one\nwork");
    assert_eq!(cli(&project.server, &["rescue", "drop", &id]).await["dropped"], json!([id]));
    project.finish().await;
}

#[tokio::test]
async fn the_doctor_warns_when_rescues_have_grown_large() {
    let project = Project::start().await;
    ignore(&project, "data/");
    for (name, size, status) in [("small", "1M", "ok"), ("large", "2G", "warning")] {
        let made = project.create(name).await;
        run(&made.path, &format!("mkdir data; truncate -s {size} data/holes"));
        save(&project, &made).await;
        let report = project.server.cli(&["doctor"]).await.unwrap().json().unwrap();
        let mut findings = report["findings"].as_array().unwrap().iter();
        assert_eq!(findings.find(|it| it["check"] == "rescues").unwrap()["status"], status);
    }
    project.finish().await;
}
