//! Bytes and commits that look as if they were also somewhere else, and are not.

use super::super::ignored::kept;
use super::states::PRUNE;
use super::*;

#[tokio::test]
async fn a_submodule_keeps_its_history_in_a_kept_folder_and_in_a_clone_that_has_put_it_away() {
    const COMMIT: &str = "echo w > w; git add w; git commit -qm precious";
    let project = Project::start().await;
    ignore(&project, "deps/");
    let lib = init(&project.file("lib")).display().to_string();
    run(
        init(&project.file("tool")),
        &format!("git submodule -q add {lib} sub; git commit -qm sub"),
    );
    let left_behind = format!(
        "git submodule -q add -f {lib} deps/lib; git commit -qm sub; (cd deps/lib; {COMMIT})
        git checkout -qb older main"
    );
    let put_away = format!(
        "git clone -q ../../tool; cd tool; git submodule -q update --init
        (cd sub; git checkout -qb fix; {COMMIT}); git submodule -q deinit -f sub"
    );
    for (name, script, log) in [
        ("kept", left_behind, "git -C deps/lib status -s; git -C deps/lib log -1 --format=%s"),
        (
            "shelved",
            put_away,
            "cd tool; git submodule -q update --init; git -C sub log -1 --format=%s fix",
        ),
    ] {
        let made = project.create(name).await;
        run(&made.path, &script);
        assert_eq!(project.remove(&made).await.unwrap_err().code, Code::WouldLoseWork, "{name}");
        restore(&project, &save(&project, &made).await).await.unwrap();
        assert_eq!(run(&made.path, log), "precious", "{name}");
    }
    project.finish().await;
}

#[tokio::test]
async fn what_a_filter_strips_and_a_copy_whose_original_has_gone_are_kept() {
    let project = Project::start().await;
    project.in_main(
        "echo 'a filter=strip' > .git/info/attributes; git config filter.strip.clean 'grep -v ^OUT'
        mkdir -p node_modules; echo key | tee .env node_modules/key > local",
    );
    project.trust("[files]\ncopy = ['.env', 'local', 'node_modules/key']").await;
    let untouched = project.create("untouched").await;
    assert_eq!(project.remove(&untouched).await.unwrap().rescues, []);

    let made = project.create("x").await;
    run(
        &made.path,
        "printf 'code\\nOUT results\\n' > a; git commit -qam code; sleep 1; git status",
    );
    project.in_main("rm .env node_modules/key; echo other > local");
    let removal = project.remove(&made).await.unwrap();
    assert_eq!(kept(&removal), [".env", "a", "local", "node_modules/key"]);
    restore(&project, &removal.rescues[0].id).await.unwrap();
    let shown = run(&made.path, "cat a .env local node_modules/key; git status -s");
    assert_eq!(shown, "code\nOUT results\nkey\nkey\nkey");
    project.finish().await;
}

#[tokio::test]
async fn commits_on_no_branch_are_still_work_after_a_restore_and_a_drop() {
    let mut project = Project::start().await;
    for format in ref_formats() {
        project.repo = add(&project.client, &init_as(&project.file(format), format)).await;
        for (name, before, after) in
            [("at", ":", "git checkout -q at"), ("left", "git checkout -q left", ":")]
        {
            let made = project.create(name).await;
            run(
                &made.path,
                &format!(
                    "git checkout -q --detach; git commit -q --allow-empty -m {name}; {before}"
                ),
            );
            let id = save(&project, &made).await;
            project.in_main(PRUNE);
            let back = restore(&project, &id).await.unwrap();
            cli(&project.server, &["rescue", "drop", &id]).await;
            assert_eq!(
                run(&made.path, &format!("{after}; git gc -q --prune=now; git status -sb")),
                format!("## {name}")
            );
            let refusal = project.remove(&back).await.unwrap_err();
            assert!(
                refusal.message.contains("1 commit held nowhere else"),
                "{format} {name}: {refusal}"
            );
        }
    }
    project.finish().await;
}

#[tokio::test]
async fn modes_links_and_empty_folders_come_back_exactly() {
    const DESCRIBE: &str = "find * -printf '%p %m %l\\n' | sort";
    let project = Project::start().await;
    ignore(&project, "data/");
    let made = project.create("x").await;
    let before = run(
        &made.path,
        &format!(
            "mkdir -p private/data empty/inner; echo x | tee private/x > private/data/y
            chmod 700 private; chmod 600 a; ln -s src//b double; ln -s src/. dot; {DESCRIBE}"
        ),
    );
    restore(&project, &save(&project, &made).await).await.unwrap();
    assert_eq!(run(&made.path, DESCRIBE), before);
    project.finish().await;
}
