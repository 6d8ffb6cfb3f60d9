//! The early warning of conflicts.

use super::*;

#[tokio::test]
async fn conflicts_are_foretold_without_a_write_or_a_program_of_the_repository() {
    let desk = Desk::start().await;
    desk.in_main(
        "for name in merge.m.driver filter.m.clean diff.m.textconv diff.m.command; do
            git config $name \"touch $PWD/../ran\"; done",
    );
    desk.in_main("seq 20 > list; git add list; git commit -qm list");
    let (near, far) = (desk.project.create("near").await, desk.project.create("far").await);
    desk.in_task(&commit("a", "ours"));
    desk.in_main(&(commit("a", "theirs") + "sed -i 1i0 list; git commit -qam shifted"));
    let last = desk.project.create("last").await;
    run(&near.path, "sed -i s/^5$/near/ list");
    run(&last.path, "sed -i s/^6$/last/ list; git commit -qam last");
    run(&far.path, "sed -i s/^15$/far/ list");
    desk.in_main("echo '* merge=m filter=m diff=m' > .git/info/attributes");
    let everything = "find ../app ../app.worktrees -type f -printf '%p %T@ %s\\n' | sort";
    let before = desk.in_main(everything);
    assert_eq!(
        desk.printed("conflicts").await,
        "WORKTREE  CONFLICTS WITH  FILES\ntask      its base main   a\nlast      near            list\n"
    );
    assert_eq!(desk.ok("conflicts near").await["conflicts"][0]["otherName"], "last");
    assert!(desk.project.show(&desk.task).await.would_conflict.with_base);
    assert_eq!(desk.in_main(everything), before);
    assert!(!exists(desk.project.file("ran")));

    // The sidebar's warning follows edits, with no call.
    run(&far.path, "sed -i s/^7$/far/ list");
    desk.project.until("far", "its warning", |it| it.would_conflict.with_others).await;
    desk.project.client.call(forced(&last)).await.unwrap();
    for name in ["far", "near"] {
        desk.project.until(name, "its warning to go", |it| !it.would_conflict.with_others).await;
    }
    desk.finish().await;
}
