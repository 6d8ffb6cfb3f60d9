//! The list of a diff's files, and what it is measured against.

use super::*;

async fn list(desk: &Desk) -> ChangeList {
    let asked = GitChanges { worktree: "task".into(), branch: Some(true), ..Default::default() };
    desk.project.client.call(asked).await.unwrap()
}

#[tokio::test]
async fn a_pushed_branch_is_still_measured_against_its_base() {
    let desk = Desk::start().await;
    desk.in_main("git init -q --bare ../remote; git remote add origin $PWD/../remote");
    desk.in_task(&format!("{} git push -qu origin task; {}", commit("x", "1"), commit("y", "2")));
    let status = desk.ok("status task").await;
    assert_eq!((&status["comparedTo"], &status["ahead"]), (&"main".into(), &2.into()));
    assert_eq!(
        status["upstream"],
        serde_json::json!({ "name": "origin/task", "ahead": 1, "behind": 0 })
    );
    assert_eq!(desk.ok("diff task --branch --stat").await["total"], 2);
    // The base is still watched, though the branch has an upstream.
    desk.in_main(&commit("z", "3"));
    let is_behind = |it: &Worktree| it.scan.as_ref().is_some_and(|scan| scan.behind == Some(1));
    desk.project.until("task", "the base's commit to count", is_behind).await;
    assert!(desk.printed("list").await.contains("+2 -1    +1 -0"));
    desk.finish().await;
}

#[tokio::test]
async fn every_file_is_listed_with_its_kind_however_long_the_patch_is() {
    let desk = Desk::start().await;
    desk.in_task("seq 600000 > 0long; git rm -q a; git mv src/b moved; echo z > z; git add -A; git commit -qm all; echo u > u");
    assert_eq!(
        desk.printed("diff task --branch --stat").await,
        "A +600000 -0    0long\nD +0 -1         a\nR +0 -0         src/b -> moved\n? +1 -0         u\n\
         A +1 -0         z\n5 files changed, +600002 -1\n"
    );
    let alone = desk.printed("diff task --branch --path moved").await;
    assert!(alone.contains("rename from src/b") && !alone.contains("+two"), "{alone}");
    assert_eq!(list(&desk).await.commits[0].subject, "all");
    desk.finish().await;
}

#[tokio::test]
async fn a_files_version_changes_with_its_content_and_not_with_a_commit() {
    let desk = Desk::start().await;
    let versions = async |script: &str| {
        desk.in_task(script);
        list(&desk).await.files.into_iter().map(|file| file.version).collect::<Vec<_>>()
    };
    let first = versions("echo 1 > a; echo 1 > new").await;
    assert_eq!(versions("touch a; git add new").await, first);
    assert_eq!(versions("git commit -qam both").await, first);
    let edited = versions("echo 2 > new").await;
    assert!(edited[0] == first[0] && edited[1] != first[1]);
    desk.finish().await;
}
