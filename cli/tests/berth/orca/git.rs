//! Comparing, staging, committing, and exchanging commits with a remote.

use super::*;

async fn with_identity() -> Setup {
    let setup = Setup::start().await;
    run(&setup.path, "git config user.name Ada; git config user.email ada@example.com");
    setup
}

fn sides(diff: Value) -> [Value; 2] {
    [diff["originalContent"].clone(), diff["modifiedContent"].clone()]
}

#[tokio::test]
async fn a_branch_and_its_commits_are_compared_as_git_does() {
    let mut setup = with_identity().await;
    run(
        &setup.path,
        "git checkout -qb task; git mv src/b src/c; echo more >> a; git commit -qam 'Subject

Body'; git tag v1
        git checkout -q main; echo later > d; git add d; git commit -qm later; git checkout -q task; echo dirty > a",
    );
    let ids = run(&setup.path, "git rev-parse task main task^");
    let [head, base, fork] = ids.lines().collect::<Vec<_>>().try_into().unwrap();
    let compared = setup.in_main("git.branchCompare", json!({ "baseRef": "main" })).await;
    let entries = json!([
        { "path": "a", "status": "modified", "added": 1, "removed": 0 },
        { "path": "src/c", "status": "renamed", "oldPath": "src/b", "added": 0, "removed": 0 },
    ]);
    let summary = json!({
        "baseRef": "main", "baseOid": base, "compareRef": "task", "headOid": head, "mergeBase": fork,
        "changedFiles": 2, "commitsAhead": 1, "status": "ready",
    });
    assert_eq!(compared, json!({ "summary": summary, "entries": entries }));
    let diff =
        setup.in_main("git.branchDiff", json!({ "compare": summary, "filePath": "a" })).await;
    assert_eq!(sides(diff), ["one\n", "one\nmore\n"]);
    let unknown = setup.in_main("git.branchCompare", json!({ "baseRef": "--all" })).await;
    assert_eq!(unknown["summary"]["status"], "invalid-base");

    let compared = setup.in_main("git.commitCompare", json!({ "commitId": head })).await;
    assert!(
        compared["entries"] == entries && compared["summary"]["parentOid"] == fork,
        "{compared}"
    );
    let renamed =
        json!({ "commitOid": head, "parentOid": fork, "filePath": "src/c", "oldPath": "src/b" });
    assert_eq!(sides(setup.in_main("git.commitDiff", renamed).await), ["two\n", "two\n"]);
    let first = json!({ "commitOid": fork, "parentOid": null, "filePath": "a" });
    assert_eq!(sides(setup.in_main("git.commitDiff", first).await), ["", "one\n"]);

    let history = setup.in_main("git.history", json!({ "limit": 1, "baseRef": "main" })).await;
    let item = &history["items"][0];
    assert!(
        item["subject"] == "Subject"
            && item["message"] == "Subject\n\nBody"
            && item["parentIds"] == json!([fork])
    );
    assert_eq!(each(&item["references"], "id"), ["refs/heads/task", "refs/tags/v1"]);
    assert!(history["hasMore"] == true && history["baseRef"]["revision"] == base, "{history}");
    setup.finish().await;
}

#[tokio::test]
async fn only_what_is_staged_is_committed_and_only_the_rest_is_discarded() {
    let mut setup = with_identity().await;
    run(&setup.path, "echo staged > a; echo new > n; echo edited > src/b");
    let message = json!({ "message": "Change a" });
    assert_eq!(setup.in_main("git.commit", message.clone()).await["success"], false);
    setup.in_main("git.bulkStage", json!({ "filePaths": ["n", "src/b"] })).await;
    setup.in_main("git.stage", json!({ "filePath": "a" })).await;
    setup.in_main("git.unstage", json!({ "filePath": "n" })).await;
    setup.in_main("git.bulkUnstage", json!({ "filePaths": ["src/b"] })).await;
    assert_eq!(run(&setup.path, "git status -s; echo unstaged > a"), "M  a\n M src/b\n?? n");
    setup.in_main("git.discard", json!({ "filePath": "a" })).await;
    assert_eq!(run(&setup.path, "cat a"), "staged");

    run(
        &setup.path,
        "printf '#!/bin/sh\necho lint says no; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*-commit",
    );
    let refused = setup.in_main("git.commit", message.clone()).await;
    assert!(refused["error"].as_str().unwrap().contains("lint says no"), "{refused}");
    run(&setup.path, "rm .git/hooks/pre-commit");
    assert_eq!(setup.in_main("git.commit", message).await["success"], true);
    assert_eq!(run(&setup.path, "git show --format=%s --name-only"), "Change a\n\na");
    setup.in_main("git.bulkDiscard", json!({ "filePaths": ["n", "src/b"] })).await;
    assert_eq!(run(&setup.path, "git status -s; git rm -q --cached a"), "");
    setup.in_main("git.discard", json!({ "filePath": "a" })).await;
    assert_eq!(run(&setup.path, "git status -s"), "D  a");

    // More files than a status lists.
    run(&setup.path, "git reset -q --hard; seq 12000 | xargs touch");
    let refused = setup.in_main("git.commit", json!({ "message": "Nothing" })).await;
    assert_eq!(refused, json!({ "success": false, "error": "nothing is staged" }));
    setup.finish().await;
}

#[tokio::test]
async fn commits_go_to_a_remote_and_come_from_it() {
    let mut setup = with_identity().await;
    let none = json!({});
    run(&setup.path, "git init -q --bare -b main ../origin; git remote add origin ../origin");
    assert_eq!(setup.in_main("git.upstreamStatus", none.clone()).await["hasUpstream"], false);
    assert_eq!(code(setup.try_in_main("git.pull", none.clone()).await), "selector_not_found");
    let elsewhere = json!({ "pushTarget": { "remoteName": "fork", "branchName": "other" } });
    assert_eq!(code(setup.try_in_main("git.push", elsewhere).await), "invalid_argument");
    setup.in_main("git.push", json!({ "publish": true })).await;
    let other = setup.server.root().join("other");
    run(setup.server.root(), "git clone -q origin other");
    let push = |file: &str| {
        run(&other, &format!("echo theirs > {file}; git add .; git commit -qm {file}; git push -q"))
    };

    push("first");
    setup.in_main("git.fetch", none.clone()).await;
    let behind =
        json!({ "hasUpstream": true, "upstreamName": "origin/main", "ahead": 0, "behind": 1 });
    assert_eq!(setup.in_main("git.status", none.clone()).await["upstreamStatus"], behind);
    setup.in_main("git.fastForward", none.clone()).await;
    push("second");
    run(&setup.path, "test -e first; echo ours > a; git commit -qam ours");
    assert_eq!(code(setup.try_in_main("git.fastForward", none.clone()).await), "invalid_argument");
    setup.in_main("git.rebaseFromBase", json!({ "baseRef": "origin/main" })).await;
    assert_eq!(run(&setup.path, "git log --format=%s -3"), "ours\nsecond\nfirst");

    push("a");
    for (method, params, operation, abort) in [
        ("git.pull", none.clone(), "merge", "git.abortMerge"),
        ("git.rebaseFromBase", json!({ "baseRef": "origin/main" }), "rebase", "git.abortRebase"),
    ] {
        assert_eq!(code(setup.try_in_main(method, params).await), "conflicted");
        assert_eq!(setup.in_main("git.conflictOperation", none.clone()).await, operation);
        assert_eq!(
            setup.in_main("git.status", none.clone()).await["entries"][0]["conflictStatus"],
            "unresolved"
        );
        setup.in_main(abort, none.clone()).await;
        assert_eq!(run(&setup.path, "git status -s; cat a"), "ours");
    }
    setup.finish().await;
}
