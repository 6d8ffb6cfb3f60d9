//! Rescues as the first release wrote them: a ref, an archive and a script, and no manifest.

use super::*;

const ID: &str = "20260102T030405678Z-fix-it-s";

/// Saves and removes the worktree that it runs in.
const SAVE: &str = r#"
    common=$(git rev-parse --path-format=absolute --git-common-dir); saved=$common/berth/rescue/$id
    mkdir -p "$saved"; tar -cf "$saved/files.tar" a new .env
    index=$(git commit-tree -p HEAD -p $(git commit-tree -m stray HEAD:) -m 'The index' $(git write-tree)); git add -A
    git update-ref refs/berth/rescue/$id $(git commit-tree -p HEAD -p $index -m Saved $(git write-tree))
    cat > "$saved/restore.sh" <<END
#!/bin/sh
# Puts back a worktree that Berth removed: sh restore.sh [FOLDER]
set -eu
saved=\$(CDPATH= cd -- "\$(dirname -- "\$0")" && pwd)
to='$(pwd | sed "s/'/'\\\\''/g")'
to=\${1:-\$to}
ref='refs/berth/rescue/$id'
git --git-dir='$common' worktree add --quiet --detach -- "\$to" "\$ref^1"
cd -- "\$to"
git read-tree -u --reset "\$ref"
git read-tree "\$ref^2"
tar -xpf "\$saved"/'files.tar'
echo "Restored to \$PWD"
END
    git worktree remove --force ."#;

#[tokio::test]
async fn one_is_listed_restored_whole_on_its_branch_and_dropped() {
    const DESCRIBE: &str = "git status -sb --ignored; git diff --cached; cat a new .env";
    let project = Project::start().await;
    let made = project.create("fix/it's").await;
    let edit = "echo staged > a; git add a; echo more | tee -a a new > .env; rm src/b";
    let before = run(&made.path, &format!("{edit}; {DESCRIBE}"));
    run(&made.path, &format!("id={ID}; {SAVE}"));
    project.until_gone(&made).await;
    project.in_main("git sparse-checkout set none");

    let entry = rescues(&project).await.remove(0);
    assert_eq!((&*entry.id, &entry.worktree_path, &entry.branch), (ID, &made.path, &made.branch));
    assert_eq!(entry.created_at.to_string(), "2026-01-02T03:04:05.678Z");
    assert!(entry.bytes > 3 * 512);
    let back = restore(&project, ID).await.unwrap();
    assert!(back.name == made.name && back.warnings[0].contains("on no branch"), "{back:?}");
    assert!(run(&made.path, "git log -g --format=%s").contains("stray"));
    assert_eq!(run(&made.path, DESCRIBE), before);
    cli(&project.server, &["rescue", "drop", ID]).await;
    assert_eq!(project.in_main("git for-each-ref refs/berth; ls -A .git/berth/rescue"), "");
    project.finish().await;
}
