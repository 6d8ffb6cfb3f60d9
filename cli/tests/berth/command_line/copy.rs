//! `berth cp`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use berth_loadtest::fault::{Kind, isolated};
use berth_shared::Code;
use berth_shared::methods::TokenCreate;
use berth_shared::process::Identity;

use super::pty::Window;
use super::*;
use crate::worktrees::run;

/// Takes a debug build seconds to copy.
const LARGE: u64 = 96 << 20;

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn names(folder: &Path) -> Vec<String> {
    let mut names = crate::remains::names_in(folder);
    names.sort();
    names
}

/// The process that has written some of a file that has no name in `folder` yet.
async fn writer_in(folder: &Path) -> Identity {
    let writes = |process: &procfs::process::Process| {
        let files = fs::read_dir(format!("/proc/{}/fd", process.pid)).into_iter().flatten();
        files.flatten().map(|file| file.path()).any(|file| {
            fs::read_link(&file).is_ok_and(|target| target.parent() == Some(folder))
                && fs::metadata(&file).is_ok_and(|draft| draft.len() > 1 << 20)
        })
    };
    let find = async || procfs::process::all_processes().unwrap().flatten().find(writes);
    identity(until("a draft", find).await.pid as u32)
}

#[tokio::test]
async fn a_file_goes_to_another_host_and_back_as_it_was() {
    let (here, _client) = start().await;
    let (there, owner) = start().await;
    let url = format!("http://{}", there.address());
    add_host(&here, "box", &url, &there.token().await.unwrap()).await;
    let tool = here.root().join("a:tool 漢");
    let back = here.root().join("back");
    for size in [0, 32 << 10, 3_000_001] {
        let content: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(size).collect();
        fs::write(&tool, &content).unwrap();
        fs::set_permissions(&tool, PermissionsExt::from_mode(0o700)).unwrap();
        let sent = cli(&here, &["--host", "box", "cp", text(&tool), ":"]).await;
        let arrived = there.home().join("a:tool 漢");
        assert_eq!((&sent["bytes"], &sent["path"]), (&size.into(), &text(&arrived).into()));
        assert_eq!(mode(&arrived), 0o700);

        fs::write(&back, "longer than nothing").unwrap();
        fs::set_permissions(&back, PermissionsExt::from_mode(0o640)).unwrap();
        let fetched = cli(&here, &["--host", "box", "cp", ":~/a:tool 漢", text(&back)]).await;
        assert_eq!((&fetched["bytes"], mode(&back)), (&size.into(), 0o640));
        assert!(fs::read(&back).unwrap() == content);
    }

    let read_only = TokenCreate { read_only: Some(true), ..Default::default() };
    add_host(&here, "guest", &url, &owner.call(read_only).await.unwrap().token).await;
    let refused = cli_error(&here, &["--host", "guest", "cp", ":a:tool 漢", text(&back)]).await;
    assert_eq!(refused.code, Code::Forbidden);
    finish(here).await;
    finish(there).await;
}

#[tokio::test]
async fn folders_are_copied_by_the_rules_of_cp() {
    let (server, _client) = start().await;
    let root = server.root();
    run(root, "git init -q -b main app; git -C app commit -q --allow-empty -m first");
    cli(&server, &["repo", "add", text(&root.join("app"))]).await;
    run(
        root,
        r#"mkdir -p src/deep/er src/empty src/many; cd src; echo hi > "deep/er/$(printf 'a\377\nb')"
        echo run > run; chmod +x run; ln -s deep/er link; ln -s /nowhere broken; mkfifo pipe
        cd many; seq 5002 | xargs touch"#,
    );
    let source = root.join("src");
    let sent = cli(&server, &["cp", "-r", text(&source), "main:"]).await;
    assert_eq!((&sent["bytes"], &sent["files"]), (&7.into(), &5004.into()));
    assert_eq!(sent["skipped"][0], text(&source.join("pipe")));
    run(root, "rm src/pipe; diff -r --no-dereference src app/src; rm -r src/many app/src/many");

    // A new name is the copy, a folder takes it, and a last dot stands for the content.
    let out = root.join("out");
    cli(&server, &["cp", "-r", "main:src", text(&out)]).await;
    run(root, "diff -r --no-dereference src out && test -x out/run");
    cli(&server, &["cp", "-r", "main:src/.", text(&out)]).await;
    run(root, "diff -r --no-dereference src out");
    cli(&server, &["cp", "-r", "main:src/deep/", "main:src/run", text(&out.join("empty"))]).await;
    assert_eq!(names(&out.join("empty")), ["deep", "run"]);

    // A link inside the destination leads nothing out of it.
    run(root, "rm -r out/deep; mkdir elsewhere; ln -s ../elsewhere out/deep");
    let error = cli_error(&server, &["cp", "-r", "main:src/.", text(&out)]).await;
    assert_eq!(error.code, Code::AlreadyExists);
    assert!(names(&root.join("elsewhere")).is_empty());
    finish(server).await;
}

#[tokio::test]
async fn what_cannot_be_copied_is_refused_and_changes_nothing() {
    let (server, _client) = start().await;
    let folder = server.home().join("files");
    run(server.home(), "mkdir files; cd files; echo old > file; mkfifo pipe; mkdir dir");
    run(&folder, "touch secret; chmod 0 secret; chmod 500 dir");
    add_host(&server, "box", &format!("http://{}", server.address()), "none").await;
    let local = |name: &str| text(&folder.join(name)).to_owned();
    let cases = [
        (local("file"), local("new"), Code::InvalidParams, "on this machine"),
        (":files/file".into(), ":files/new".into(), Code::InvalidParams, "on the server"),
        (local("none"), ":files/file".into(), Code::NotFound, "none"),
        (":files/none".into(), local("file"), Code::NotFound, "none"),
        (local("file"), ":files/none/new".into(), Code::NotFound, "none"),
        (local("file"), ":files/none/".into(), Code::NotFound, "no folder"),
        (local("file"), "none:new".into(), Code::NotFound, "worktree"),
        (local("pipe"), ":files/file".into(), Code::InvalidParams, "regular"),
        (":files/pipe".into(), local("file"), Code::InvalidParams, "regular"),
        (local("file"), ":files/pipe".into(), Code::InvalidParams, "regular"),
        (":files/dir".into(), local("new"), Code::InvalidParams, "folder"),
        (":files/secret".into(), local("file"), Code::StorageFailed, "denied"),
        (local("file"), ":files/secret".into(), Code::StorageFailed, "denied"),
        (":files/file".into(), local("dir"), Code::StorageFailed, "denied"),
        (local("file"), "box:/srv".into(), Code::InvalidParams, "is a host"),
    ];
    for (source, destination, code, words) in cases {
        let error = cli_error(&server, &["cp", &source, &destination]).await;
        assert!(error.code == code && error.message.contains(words), "{source}: {error:?}");
    }
    assert_eq!(names(&folder), ["dir", "file", "pipe", "secret"]);
    assert_eq!(fs::read_to_string(folder.join("file")).unwrap(), "old\n");
    finish(server).await;
}

/// A large file and a folder `to` with an old one, and the arguments that replace that in each
/// direction.
fn large_copies(server: &Server) -> [[String; 3]; 2] {
    run(server.root(), &format!("head -c {LARGE} /dev/urandom > large; mkdir to"));
    let source = text(&server.root().join("large")).to_owned();
    let destination = text(&server.root().join("to/large")).to_owned();
    [
        ["cp".into(), source.clone(), format!(":{destination}")],
        ["cp".into(), format!(":{source}"), destination],
    ]
}

#[tokio::test]
async fn an_interrupted_copy_leaves_the_old_file_and_nothing_else() {
    let (server, _client) = start().await;
    let folder = server.root().join("to");
    let copies = large_copies(&server);
    // On a busy host, finding the writer can take as long as copying the usual size.
    run(server.root(), "truncate --size 960M large");
    for args in copies {
        fs::write(folder.join("large"), "old").unwrap();
        for ending in [Signal::INT, Signal::KILL] {
            let mut window = Window::open(80, 24);
            window.run(&server, &args.each_ref().map(String::as_str));
            window.shows("% of 960").await;
            let writer = writer_in(&folder).await;
            signal(&window.process(), ending);
            let status = window.exited().await;
            if ending == Signal::INT {
                assert_eq!(status.code(), Some(130));
                eventually("the draft to go", async || !is_alive(&writer)).await;
            } else {
                // A worker whose client was killed would wait for it a minute longer.
                signal(&writer, Signal::KILL);
            }
            assert_eq!(names(&folder), ["large"]);
            assert_eq!(fs::read_to_string(folder.join("large")).unwrap(), "old");
        }
    }
    finish(server).await;
}

#[tokio::test]
async fn a_large_copy_rides_out_a_killed_gateway_in_little_memory() {
    let (mut server, _client) = start().await;
    let folder = server.root().join("to");
    for [cp, source, destination] in large_copies(&server) {
        fs::write(folder.join("large"), "old").unwrap();
        let mut copy = Background::start(&server, &[&cp, &source, &destination, "--json"]);
        writer_in(&folder).await;
        restart(&mut server, Signal::KILL).await;
        let command = procfs::process::Process::new(copy.child.id().unwrap() as i32).unwrap();
        let mut peak = 0;
        eventually("the copy to end", async || {
            let now = command.status().ok().and_then(|status| status.rssanon);
            peak = peak.max(now.unwrap_or(0) << 10);
            now.is_none()
        })
        .await;
        assert!((1..LARGE / 4).contains(&peak), "{peak}");
        assert_eq!(copy.object().await["bytes"], LARGE);
        assert_eq!(copy.finish().await.1, "");
        run(server.root(), "cmp large to/large");
        assert_eq!(names(&folder), ["large"]);
    }
    finish(server).await;
}

#[tokio::test]
async fn a_copy_goes_on_where_it_was_after_a_lost_reply() {
    let (server, _client) = start().await;
    let proxy = super::proxy::Proxy::plain(server.address()).await;
    add_host(&server, "far", &proxy.url, &server.token().await.unwrap()).await;
    let [[cp, source, destination], _] = large_copies(&server);
    let copy = Background::start(&server, &["--host", "far", &cp, &source, &destination]);
    let folder = server.root().join("to");
    let files = fs::read_dir(format!("/proc/{}/fd", writer_in(&folder).await.pid)).unwrap();
    let mut files = files.flatten().map(|file| file.path());
    let draft = files.find(|file| fs::read_link(file).is_ok_and(|to| to.starts_with(&folder)));
    // Held open, so that a copy that began again could not get the same inode.
    let draft = fs::File::open(draft.unwrap()).unwrap();
    proxy.lose_replies();
    eventually("a reply to be lost", async || proxy.has_lost_a_reply()).await;
    proxy.cut();
    let (status, errors) = copy.finish().await;
    assert!(status.success(), "{errors}");
    run(server.root(), "cmp large to/large");
    assert_eq!(fs::metadata(folder.join("large")).unwrap().ino(), draft.metadata().unwrap().ino());
    finish(server).await;
}

#[tokio::test]
async fn a_stalled_disk_fails_its_own_copy_and_is_left_clean() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let (server, _client) = start().await;
        let [[cp, source, _], _] = large_copies(&server);
        fs::write(disk.path().join("large"), "old").unwrap();
        let destination = format!(":{}", text(disk.path()));
        let mut copy = Background::start(&server, &[&cp, &source, &destination, "--json"]);
        // This filesystem cannot hold a file without a name.
        eventually("a draft", async || names(disk.path()).len() == 2).await;
        let stall = disk.stall().unwrap();
        fs::write(server.root().join("small"), "new").unwrap();
        cli(&server, &["cp", text(&server.root().join("small")), ":"]).await;
        assert_eq!(copy.object().await["error"]["code"], "storage_stalled");
        drop(stall);
        eventually("the draft to go", async || names(disk.path()) == ["large"]).await;
        assert_eq!(fs::read_to_string(disk.path().join("large")).unwrap(), "old");
        finish(server).await;
    })
    .await;
}

/// Runs `script` in the server's home directory, where `cp` is `berth cp` and `refused WORDS ...`
/// is one that must fail with those words.
async fn in_a_shell(script: &str) {
    let (server, _client) = start().await;
    let functions = r#"cp() { "$0" cp "$@"; }
        refused() { words=$1; shift; if cp "$@" 2> errors; then exit 1; fi; grep "$words" errors >&2; }"#;
    let mut shell = with_env_of(&server, "sh");
    shell.args(["-exc", &format!("{functions}\n{script}"), binary()]).current_dir(server.home());
    let output = tokio::process::Command::from(shell).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    finish(server).await;
}

#[tokio::test]
async fn a_link_under_a_sources_name_is_not_written_through() {
    in_a_shell(
        "mkdir src dst outside; echo new > src/f; echo old > outside/f
        ln -s ../outside dst/src; ln -s ../outside/f dst/f
        refused exists -r src :dst; refused exists -r :src dst
        cp src/f :dst; test ! -L dst/f; grep new dst/f; grep old outside/f",
    )
    .await;
}

#[tokio::test]
async fn the_file_behind_a_descriptor_is_not_replaced() {
    in_a_shell(
        "echo new > cfg; echo old > log; ln -s /dev/stdout out
        for name in /dev/stdout /dev/fd/1 /proc/self/fd/1 out; do
            refused 'open file' :cfg $name >> log
        done
        refused regular :cfg /dev/null; test $(cat log) = old",
    )
    .await;
}

#[tokio::test]
async fn nothing_is_copied_onto_or_into_itself() {
    in_a_shell(
        "mkdir -p o/sub/sub; echo top > o/f; echo mid > o/sub/f; echo low > o/sub/sub/f
        ln -s o alias; grep -r . o > before
        refused itself -r o/. :o/sub; refused itself -r :o alias/sub/new; refused itself -r o :
        refused itself -r o/sub/. :o; refused 'same file' o/f :alias/f; refused 'same file' :o/f o
        grep -r . o | cmp - before
        cp -r o/sub/sub/. :o; grep low o/f",
    )
    .await;
}

#[tokio::test]
async fn a_replaced_file_keeps_its_mode_and_group() {
    in_a_shell(
        "echo new > f; echo old > tool; chmod 644 f; chmod 750 tool
        chgrp $(id -G | tr ' ' '\n' | tail -1) tool; chgrp 12345 tool || :
        before=$(stat -c %a:%g tool); cp f :tool; test $(stat -c %a:%g tool) = $before",
    )
    .await;
}

#[tokio::test]
async fn a_link_does_not_replace_a_read_only_file() {
    in_a_shell(
        "mkdir src dst; ln -s nowhere src/f; echo old > dst/f; chmod 444 dst/f
        refused denied -r src/. :dst; grep old dst/f",
    )
    .await;
}

#[tokio::test]
async fn dots_neither_name_a_new_file_nor_leave_a_worktree() {
    in_a_shell(
        r#"git init -q -b main app; git -C app -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
        "$0" repo add "$PWD/app"; touch f; mkdir d
        refused 'no folder' f :nope/.; refused 'no folder' -r :d nope/./; test ! -e nope
        refused worktree f main:../escaped; refused worktree main:../f g; test ! -e escaped"#,
    )
    .await;
}

#[tokio::test]
async fn a_source_that_changes_under_the_copy_is_not_torn() {
    let (server, _client) = start().await;
    let root = server.root();
    let [upload, download] = large_copies(&server);
    let rewrite = "printf changed | dd of=large conv=notrunc status=none";
    let rewrite_and_grow = format!("{rewrite}; echo more >> large");
    for (args, change, is_begun_again) in [
        (&upload, rewrite, true),
        (&download, "echo short > large", true),
        (&download, &rewrite_and_grow, true),
        (&upload, "echo more >> large", false),
    ] {
        run(root, "head -c 16000001 /dev/urandom > large; cp large first");
        let copy = Background::start(&server, &args.each_ref().map(String::as_str));
        writer_in(&root.join("to")).await;
        let command = identity(copy.child.id().unwrap());
        signal(&command, Signal::STOP);
        run(root, change);
        signal(&command, Signal::CONT);
        let (status, errors) = copy.finish().await;
        assert!(status.success(), "{errors}");
        run(root, if is_begun_again { "cmp large to/large" } else { "cmp first to/large" });
    }
    finish(server).await;
}
