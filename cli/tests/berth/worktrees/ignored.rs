//! What a removal does with ignored files and folders: it deletes caches, and keeps the rest.

use berth_loadtest::fault::{Kind, isolated};
use serde_json::{Value, json};

use super::*;

pub const DATA: &str = "mkdir data; echo 1,2,3 > data/results.csv";
const TAG: &str = "tag() { mkdir -p $1; echo 'Signature: 8a477f597d28d172789f06886806bc55' \
                   > $1/CACHEDIR.TAG; }; fill() { for f; do mkdir -p $(dirname $f); echo x > $f; done; }";

/// Makes every worktree of the project ignore these rules.
pub fn ignore(project: &Project, rules: &str) {
    project.in_main(&format!("set -f; printf '%s\\n' {rules} >> .git/info/exclude"));
}

/// Restores the rescue of a removal, and runs a script in the worktree that comes back.
pub async fn in_restored(project: &Project, removal: &Removal, script: &str) -> String {
    let restored = cli(&project.server, &["rescue", "restore", &removal.rescues[0].id]).await;
    run(restored["path"].as_str().unwrap(), script)
}

pub fn kept(removal: &Removal) -> Vec<&str> {
    let mut paths: Vec<_> = removal.kept_folders.iter().map(|folder| &*folder.path).collect();
    paths.sort_unstable();
    paths
}

async fn dry_run(project: &Project, worktree: &Worktree) -> Removal {
    project.client.call(WorktreeRm { dry_run: Some(true), ..rm(worktree) }).await.unwrap()
}

fn losses(removal: &Removal) -> Vec<&str> {
    removal.losses.iter().map(|loss| &*loss.path).collect()
}

#[tokio::test]
async fn ignored_data_is_named_and_moved_into_a_rescue_by_every_kind_of_removal() {
    let project = Project::start().await;
    ignore(&project, "data/");
    let named = json!([{ "path": "data", "bytes": 6 }]);
    for (name, command) in [
        ("plain", &["worktree", "rm", "plain"][..]),
        ("forced", &["worktree", "rm", "forced", "--force"]),
        ("released", &["agent", "release", "released"]),
    ] {
        cli(&project.server, &["agent", "start", "--repo", "app", "--name", name, "--", "cat"])
            .await;
        let made = project.select(name).await.unwrap();
        let inode = run(&made.path, &format!("{DATA}; stat -c %i data/results.csv"));
        let plan = cli(&project.server, &["worktree", "rm", name, "--dry-run"]).await;
        assert_eq!([&plan["keptFolders"], &plan["blockers"]], [&named, &json!([])]);
        assert!(exists(format!("{}/data/results.csv", made.path)));

        let reply = cli(&project.server, command).await;
        assert_eq!([&reply["keptFolders"], &reply["removed"]], [&named, &Value::Bool(true)]);
        let rescue = &reply["rescues"][0];
        let moved = run(rescue["folder"].as_str().unwrap(), &format!("find . -inum {inode}"));
        assert!(moved.ends_with("results.csv") && !exists(&made.path), "{name}: {moved}");
        cli(&project.server, &["rescue", "restore", rescue["id"].as_str().unwrap()]).await;
        assert_eq!(run(&made.path, "cat data/results.csv; git status --short"), "1,2,3");
    }
    project.finish().await;
}

#[tokio::test]
async fn an_automatic_release_keeps_ignored_data() {
    let project = Project::start().await;
    ignore(&project, "data/");
    let start = ["agent", "start", "--repo", "app", "--name", "x", "--release-after", "1s"];
    let agent = cli(&project.server, &[&start[..], &["--", "sh", "-c", DATA]].concat()).await;
    let folder = agent["cwd"].as_str().unwrap();
    eventually("the worktree to go", async || project.list().await.len() == 1).await;
    let listed = cli(&project.server, &["rescue", "list"]).await;
    cli(&project.server, &["rescue", "restore", listed["rescues"][0]["id"].as_str().unwrap()])
        .await;
    assert_eq!(run(folder, "cat data/results.csv"), "1,2,3");
    project.finish().await;
}

#[tokio::test]
async fn the_text_of_the_command_names_a_kept_folder_with_its_size_and_the_way_back() {
    let project = Project::start().await;
    ignore(&project, "data/");
    run(project.create("x").await.path, "mkdir data; head -c 3145728 /dev/zero > data/big");
    let size = berth_shared::resources::Bytes(3 << 20).to_string();
    for (flags, words) in [(&["--dry-run"][..], "Would move"), (&[], "berth rescue restore ")] {
        let mut command = tokio::process::Command::from(with_env_of(&project.server, binary()));
        let output = command.args(["worktree", "rm", "x"]).args(flags).output().await.unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let is_named = text.lines().any(|line| line.contains(&size) && line.ends_with(" data"));
        assert!(is_named && text.contains(words), "{text}");
    }
    project.finish().await;
}

#[tokio::test]
async fn what_a_tool_can_rebuild_is_deleted_without_a_rescue() {
    let project = Project::start().await;
    ignore(&project, "target/ env/ out/* .vite/ *.pyc *.tsbuildinfo empty/ tools/ config/");
    project.in_main("mkdir config; echo key > config/key");
    project.trust("[files]\ncopy = ['config']").await;
    let made = project.create("x").await;
    run(
        &made.path,
        &format!(
            "{TAG}; tag target; tag out; tag tools/cache; mkdir -p empty/inner; mkfifo empty/pipe
            fill target/a out/b out/debug/c env/pyvenv.cfg env/lib/d node_modules/e src/.vite/f
            fill src/__pycache__/g.pyc x.tsbuildinfo tools/cache/h tools/__pycache__/i tools/j.pyc"
        ),
    );
    let removal = project.remove(&made).await.unwrap();
    assert_eq!((removal.kept_folders, removal.rescues), (vec![], vec![]));
    assert_eq!(project.in_main("test ! -e .git/berth/rescue; ls -d ../app*"), "../app");
    project.finish().await;
}

#[tokio::test]
async fn every_other_ignored_folder_is_kept_whole() {
    const FILES: &str = "find . -name .git -prune -o -type f -print | sort";
    let project = Project::start().await;
    ignore(&project, "build/ dist/ target/ .cache/ forged/ mixed/ vendor/");
    project.in_main(
        "git clone -q . ../lib; cd ../lib; echo data/ >> .gitignore; git commit -qam data
        cd ../app; git submodule -q add \"$PWD/../lib\" sub; git commit -qm sub",
    );
    let made = project.create("x").await;
    let before = run(
        &made.path,
        &format!(
            "{TAG}; git submodule -q update --init; git clone -q ../../lib inner
            git clone -q ../../lib vendor; tag mixed/cache
            fill build/a dist/b target/c src/.cache/d forged/CACHEDIR.TAG forged/e own/f
            fill mixed/cache/g mixed/node_modules/h mixed/deep/notes sub/data/i inner/data/j
            fill vendor/data/k; echo '*' > own/.gitignore; chmod 555 dist; {FILES}"
        ),
    );
    let removal = project.remove(&made).await.unwrap();
    assert_eq!(
        kept(&removal).join(" "),
        "build dist forged inner mixed own src/.cache sub/data target vendor"
    );
    let after = in_restored(&project, &removal, &format!("chmod 755 dist; {FILES}")).await;
    let is_kept = |file: &&str| kept(&removal).iter().any(|dir| file[2..].starts_with(dir));
    let missing: Vec<_> = before
        .lines()
        .filter(is_kept)
        .filter(|file| !after.lines().any(|it| it == *file))
        .collect();
    assert_eq!(missing, [""; 0]);
    project.finish().await;
}

#[tokio::test]
async fn no_name_tag_or_pattern_makes_tracked_or_untracked_work_disposable() {
    let project = Project::start().await;
    project.trust("[files]\ndisposable = ['notes', 'src/b']").await;
    let made = project.create("x").await;
    run(
        &made.path,
        &format!(
            "{TAG}; tag tagged; tag src; fill node_modules/patch; git add -f node_modules src
            git commit -qm tracked; echo edit | tee -a node_modules/patch >> src/b
            fill src/.env tagged/.env env/pyvenv.cfg __pycache__/a notes/b x.tsbuildinfo"
        ),
    );
    assert_eq!(
        losses(&dry_run(&project, &made).await).join(" "),
        "node_modules/patch src/b src/.env tagged/.env __pycache__/a env/pyvenv.cfg notes/b \
         tagged/CACHEDIR.TAG x.tsbuildinfo"
    );
    project.finish().await;
}

#[tokio::test]
async fn disposable_counts_only_from_the_trusted_file_of_the_main_checkout() {
    const RULES: &str = "[files]\ndisposable = ['dist/', '**/*.log']";
    let project = Project::start().await;
    ignore(&project, "dist/ data/ *.log");
    let made = project.create("x").await;
    run(&made.path, &format!("{DATA}; mkdir dist; echo x | tee dist/a > src/dev.log"));
    std::fs::write(project.file("app/berth.toml"), RULES).unwrap();
    let once = WorktreeRm { dry_run: Some(true), trust_once: Some(true), ..rm(&made) };
    let plan = project.client.call(once).await.unwrap();
    assert_eq!((kept(&plan), losses(&plan)), (vec!["data", "dist"], vec!["src/dev.log"]));
    assert!(plan.warnings.concat().contains("repo trust"), "{plan:?}");

    project.trust(RULES).await;
    for later in ["[files]\ndisposable = ['*']", "[files]\ndisposable = ['dist'"] {
        std::fs::write(project.file("app/berth.toml"), later).unwrap();
        assert_eq!(kept(&dry_run(&project, &made).await), ["data", "dist"], "{later}");
    }

    std::fs::write(project.file("app/berth.toml"), RULES).unwrap();
    run(
        &made.path,
        "printf '[files]\\ndisposable = [\"data\"]' > berth.toml; git add -f berth.toml",
    );
    run(&made.path, "git commit -qm rules");
    let removal = project.remove(&made).await.unwrap();
    assert_eq!((kept(&removal), &removal.warnings), (vec!["data"], &vec![]));
    assert_eq!(in_restored(&project, &removal, "ls -d d* src/*").await, "data\nsrc/b");
    project.finish().await;
}

#[tokio::test]
async fn a_file_without_disposable_has_the_hash_that_earlier_releases_pinned() {
    let project = Project::start().await;
    project.trust("[hooks]\nsetup = 'npm ci'\n[files]\ncopy = ['.env']").await;
    let review = cli(&project.server, &["repo", "hooks", "app"]).await;
    assert_eq!(
        review["hooks"]["hash"],
        "f5fad970f5de0bb64fc2d2637032d3050b6c0b93b90ea895792c68c9c0ce1f8c"
    );
    project.finish().await;
}

#[tokio::test]
async fn a_removal_that_returns_to_ready_leaves_ignored_folders_in_place() {
    let project = Project::start().await;
    ignore(&project, "data/");
    project.trust("[hooks]\narchive = 'echo draft > notes'").await;
    let made = project.create("x").await;
    run(&made.path, DATA);
    assert_eq!(project.remove(&made).await.unwrap_err().code, Code::WouldLoseWork);
    assert_eq!(project.show(&made).await.state, WorktreeState::Ready);
    assert_eq!(run(&made.path, "cat data/*; test ! -e ../../app/.git/berth/rescue"), "1,2,3");
    project.finish().await;
}

#[tokio::test]
async fn a_full_disk_is_freed_first_and_then_takes_the_rescue() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let mut project = Project::start().await;
        project.repo = add(&project.client, &init(&disk.path().join("full"))).await;
        ignore(&project, "data/");
        let made = project.create("x").await;
        run(&made.path, &format!("{DATA}; mkdir node_modules; fallocate -l 2M node_modules/x"));
        disk.fill().unwrap();
        let removal = project.remove(&made).await.unwrap();
        assert!(kept(&removal) == ["data"] && !exists(&made.path), "{removal:?}");
        disk.make_room().unwrap();
        let shown = in_restored(&project, &removal, "cat a data/*; git status --short").await;
        assert_eq!(shown, "one\n1,2,3");
        project.finish().await;
    })
    .await;
}

#[tokio::test]
async fn a_folder_with_a_mount_in_it_stays_until_that_is_gone_and_is_then_kept_from_another_disk() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let project = Project::start().await;
        ignore(&project, "data/");
        let path = Some(disk.path().join("x").display().to_string());
        let made =
            project.client.call(WorktreeCreate { path, ..project.named("x") }).await.unwrap();
        run(&made.path, &format!("{DATA}; mkdir data/mount ../shared; echo x > ../shared/x"));
        as_root(|| run(&made.path, "mount --bind ../shared data/mount"));
        assert_eq!(project.client.call(forced(&made)).await.unwrap_err().code, Code::RemovalFailed);
        assert_eq!(run(&made.path, "cat data/results.csv data/mount/x"), "1,2,3\nx");
        as_root(|| run(&made.path, "umount data/mount"));
        let removal = project.remove(&made).await.unwrap();
        assert!(removal.rescues.len() == 1 && !exists(&made.path), "{removal:?}");
        assert_eq!(in_restored(&project, &removal, "cat data/results.csv").await, "1,2,3");
        project.finish().await;
    })
    .await;
}
