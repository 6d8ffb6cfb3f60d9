//! Which branches count as merged when a removal is to delete one.

use super::*;

/// Two commits on the branch: one edits the top of `text`, and one adds a file.
const WORK: &str = "sed -i 's/^2$/two/' text; git commit -qam edit
    echo new > new; git add new; git commit -qm add";
const SQUASH: &str = "git merge -q --squash x; git commit -qm squash";
const REBASE: &str = "git cherry-pick main..x";
/// Close enough to the branch's edit to be in the context of its patch.
const EDIT_NEARBY: &str = "sed -i 's/^4$/four/' text; git commit -qam nearby";
const MOVE_ON: &str = "echo rewritten > text; git rm -q new; git commit -qam later";

/// Does [`WORK`] on a new branch `x`, runs `script` in the main checkout, and removes the worktree.
async fn is_deleted_after(project: &Project, script: &str) -> bool {
    project.in_main("seq 30 > text; git rm -q --ignore-unmatch new; git add text");
    project.in_main("git commit -q --allow-empty -m reset");
    let made = project.create("x").await;
    run(&made.path, WORK);
    project.in_main(&format!("x={:?}; git commit -q --allow-empty -m apart\n{script}", made.path));
    let asked = WorktreeRm { delete_branch: Some(true), ..rm(&made) };
    let plan = project.client.call(WorktreeRm { dry_run: Some(true), ..asked.clone() }).await;
    let removal = project.client.call(asked).await.unwrap();
    assert_eq!(plan.unwrap().branch_deleted, removal.branch_deleted, "{script}");
    assert_eq!(project.in_main("git branch --list x").is_empty(), removal.branch_deleted);
    if !removal.branch_deleted {
        assert!(removal.warnings.concat().contains("not merged"), "{:?}", removal.warnings);
        project.in_main("git branch -qD x");
    }
    removal.branch_deleted
}

#[tokio::test]
async fn a_squashed_or_rebased_branch_is_deleted_also_when_its_base_has_moved() {
    let project = Project::start().await;
    let update = r#"git -C "$x" merge -q --no-edit main"#;
    for steps in [
        &[SQUASH][..],
        &[REBASE],
        &[EDIT_NEARBY, SQUASH, MOVE_ON],
        &[EDIT_NEARBY, REBASE, MOVE_ON],
        &[EDIT_NEARBY, update, SQUASH, MOVE_ON],
        &["git cherry-pick x^", SQUASH],
    ] {
        assert!(is_deleted_after(&project, &steps.join("\n")).await, "{steps:?}");
    }
    project.finish().await;
}

#[tokio::test]
async fn a_branch_is_deleted_when_only_the_upstream_of_its_base_has_the_squash() {
    let project = Project::start().await;
    let script = "git clone -q . ../hub; git remote add origin ../hub
        git -C ../hub merge -q --squash origin/x; git -C ../hub commit -qm squash
        git fetch -q origin; git branch -qu origin/main";
    assert!(is_deleted_after(&project, script).await);
    project.finish().await;
}

#[tokio::test]
async fn a_branch_with_any_work_that_was_not_merged_is_kept() {
    let project = Project::start().await;
    let then = |edit: &str| format!("{SQUASH}\ncd \"$x\"; {edit}; git commit -qam more");
    for script in [
        EDIT_NEARBY.to_owned(),
        "git cherry-pick x^".to_owned(),
        "git cherry-pick x".to_owned(),
        then("echo more >> new"),
        then("sed -i 's/^two$/  two/' text"),
        then("chmod +x new"),
        then("git rm -q new"),
        // The same patch id, since that overlooks whitespace.
        "git merge -q --squash x; sed -i 's/^two$/ two/' text; git commit -qam squash".to_owned(),
        format!(
            r#"{EDIT_NEARBY}; {REBASE}; cd "$x"; git merge -q --no-commit main~2
            echo 'only in the merge' >> a; git commit -qam merge"#
        ),
    ] {
        assert!(!is_deleted_after(&project, &script).await, "{script}");
    }
    project.finish().await;
}

#[tokio::test]
async fn no_merge_driver_has_a_say_in_whether_a_branch_is_merged() {
    let project = Project::start().await;
    let ran = project.file("ran");
    // It keeps our side, so to git's own merge every branch would add nothing.
    let driver = format!(
        "echo '* merge=ours' > .git/info/attributes; git config merge.ours.driver 'touch {ran:?}'"
    );
    assert!(is_deleted_after(&project, &[EDIT_NEARBY, SQUASH, &driver].join("\n")).await);
    assert!(!is_deleted_after(&project, &[EDIT_NEARBY, "git cherry-pick x"].join("\n")).await);
    assert!(!exists(ran));
    project.finish().await;
}
