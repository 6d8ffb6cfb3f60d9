//! `repo add URL`, against real git.

use std::process::Stdio;

use super::http_remote::{HttpRemote, PASSWORD};
use super::*;

/// A project whose `app` is large enough for half of its pack to show progress, and a remote for it.
async fn with_remote() -> (Project, HttpRemote) {
    let project = Project::start().await;
    project.in_main(
        "for n in $(seq 40); do head -c 20000 /dev/urandom > f$n; done; git add -A; git commit -qm big",
    );
    let remote = HttpRemote::serve(project.server.root());
    (project, remote)
}

/// Whatever is in the home directory.
fn home(project: &Project) -> String {
    run(project.server.home(), "find . -maxdepth 2 | sort")
}

async fn until_receiving(project: &Project, url: &str) {
    let asked = RepoCloneProgress { url: url.into(), path: None };
    eventually("part of the pack", async || {
        let step = project.client.call(asked.clone()).await.unwrap().step;
        step.is_some_and(|step| step.phase == "Receiving objects" && step.percent < Some(100))
    })
    .await;
}

#[tokio::test]
async fn a_url_of_each_kind_is_cloned_once_and_never_over_a_folder() {
    let (mut project, remote) = with_remote().await;
    let root = project.server.root().display().to_string();
    // In the place of ssh, a program that runs the remote command here.
    run(
        &root,
        r#"printf '#!/bin/sh\nfor last; do :; done; exec sh -c "$last"' > near; chmod +x near"#,
    );
    project.server.set_env("GIT_SSH_COMMAND", format!("{root}/near"));
    project.server.set_env("GIT_SSH_VARIANT", "simple");
    project.crash().await;
    let server = &project.server;
    let first = cli(server, &["repo", "add", &remote.url("app")]).await;
    assert_eq!(first["path"], server.home().join("src/app").to_str().unwrap());
    assert_eq!(cli(server, &["repo", "add", &remote.url("app/")]).await["id"], first["id"]);
    let by_method = project.client.call(RepoAdd { path: remote.url("app") }).await.unwrap();
    assert_eq!(first["id"], by_method.id.as_str());

    for (url, folder) in [
        (format!("file://{root}/app"), "by/file"),
        (format!("ssh://me@localhost{root}/app"), "by/ssh"),
        (format!("me@localhost:{root}/app"), "by/scp"),
    ] {
        let repo = cli(server, &["repo", "add", &url, folder]).await;
        assert_eq!(cli(server, &["repo", "add", &url, "--path", folder]).await["id"], repo["id"]);
        assert_eq!(run(project.file(folder), "git status -s; cat a"), "one");
    }
    cli(server, &["worktree", "create", "--repo", "scp", "--name", "x"]).await;

    run(&root, "mkdir empty full; echo mine > full/a; ln -s nowhere link");
    for folder in ["empty", "full", "full/a", "link", "by/file", "app"] {
        let error = cli_error(server, &["repo", "add", &remote.url("app"), folder]).await;
        assert_eq!(error.code, Code::AlreadyExists, "{folder}: {error:?}");
    }
    assert_eq!(run(&root, "ls -A empty; cat full/*; find . -name '.berth-clone*'"), "mine");
    project.finish().await;
}

#[tokio::test]
async fn a_url_cannot_become_an_option_or_a_command() {
    let project = Project::start().await;
    let before = home(&project);
    let ran = project.file("ran").display().to_string();
    for url in [
        format!("ext::touch {ran}"),
        format!("--upload-pack=touch {ran}:x"),
        format!("-oProxyCommand=touch {ran}:x"),
        "ssh://-oProxyCommand=false/x".into(),
        "me@-localhost:x".into(),
        "localhost:-x".into(),
        "fd::3".into(),
        "helper://localhost/x".into(),
        "file://relative".into(),
        "file:///a\nb".into(),
        "file:///".into(),
        String::new(),
    ] {
        let error = project.client.call(RepoClone { url: url.clone(), path: None }).await;
        assert_eq!(error.unwrap_err().code, Code::InvalidParams, "{url}");
    }
    assert_eq!((exists(ran), home(&project)), (false, before));
    project.finish().await;
}

#[tokio::test]
async fn a_failed_clone_leaves_nothing_and_no_password_is_shown_or_stored() {
    let mut project = Project::with(builder().env("BERTH_LOG_LEVEL", "debug")).await;
    let remote = HttpRemote::serve(project.server.root());
    let before = home(&project);
    let asks = cli_error(&project.server, &["repo", "add", &remote.url("private/app")]).await;
    assert!(asks.hint.as_ref().is_some_and(|hint| hint.contains("credentials")), "{asks:?}");
    let mut shown = String::new();
    for url in [
        remote.url_with("wrong-sesame", "private/app"),
        remote.url_with(PASSWORD, "private/absent"),
        remote.url_with("a@sesame", "app"),
        remote.url_with("sesame/b", "app"),
        remote.url_with("sesame#c", "app"),
        remote.url("private/app").replace("//", "//sesame-token@"),
        "ssh://me:sesame@localhost/app".into(),
        "me:sesame@localhost:app".into(),
    ] {
        shown += &format!("{:?}", cli_error(&project.server, &["repo", "add", &url]).await);
        assert_eq!(home(&project), before, "{url}");
    }
    let url = remote.url_with(PASSWORD, "private/app");
    let printed = project.server.run(&["repo", "add", &url], b"").await.unwrap();
    assert!(printed.status.success(), "{printed:?}");
    assert_eq!(run(project.server.home(), "stat -c %a src/app/.git/config"), "600");
    project.crash().await;
    shown += &format!("{printed:?} {}", project.server.log());
    assert!(!shown.contains("sesame"), "{shown}");
    let dirs = (project.server.state_dir(), &project.server.runtime_dir().0);
    assert_eq!(run("/", &format!("grep -rlsD skip sesame {:?} {:?} || :", dirs.0, dirs.1)), "");
    project.finish().await;
}

#[tokio::test]
async fn a_long_clone_shows_its_progress_delays_nothing_and_is_shared_by_a_repeat() {
    let (project, remote) = with_remote().await;
    remote.hold(true);
    let url = remote.url("app");
    let log = project.file("progress");
    let mut command = project.server.command();
    command.args(["repo", "add", &url]).stderr(std::fs::File::create(&log).unwrap());
    let child = tokio::process::Command::from(command).stdout(Stdio::piped()).spawn().unwrap();
    eventually("the command to show progress", async || {
        std::fs::read_to_string(&log).unwrap().contains("Receiving objects: ")
    })
    .await;
    let repeat = project.client.call(RepoClone { url, path: None });
    let others = async {
        let made = project.create("meanwhile").await;
        project.remove(&made).await.unwrap();
        cli(&project.server, &["repo", "add", &format!("file://{}", project.repo.path), "b"]).await;
        assert!(!exists(project.server.home().join("src")));
        remote.hold(false);
    };
    let (repeat, ()) = tokio::join!(repeat, others);
    let printed = child.wait_with_output().await.unwrap().stdout;
    assert_eq!(String::from_utf8(printed).unwrap().trim(), repeat.unwrap().id.as_str());
    project.finish().await;
}

#[tokio::test]
async fn an_interrupted_clone_leaves_nothing_whoever_is_killed() {
    let (mut project, remote) = with_remote().await;
    let before = home(&project);
    let url = remote.url("app");
    remote.hold(true);

    let mut command = tokio::process::Command::from(project.server.command());
    let mut child = command.args(["repo", "add", &url]).stderr(Stdio::null()).spawn().unwrap();
    until_receiving(&project, &url).await;
    assert_ne!(home(&project), before);
    assert!(signal(&identity(child.id().unwrap()), Signal::INT));
    assert!(!patiently("the command to end", child.wait()).await.unwrap().success());
    assert_eq!(home(&project), before, "after Ctrl+C");

    for everything in [false, true] {
        let client = project.client.clone();
        let asked = RepoClone { url: url.clone(), path: None };
        tokio::spawn(async move { client.call(asked).await });
        until_receiving(&project, &url).await;
        if everything {
            // As in a power cut, none of them gets to clean up.
            let all = project.server.processes();
            all.iter().for_each(|process| _ = signal(process, Signal::STOP));
            all.iter().for_each(|process| _ = signal(process, Signal::KILL));
            project.server.exited().await.unwrap();
            assert_ne!(home(&project), before);
        } else {
            project.server.kill(Signal::KILL).await.unwrap();
            eventually("the worker to clean up", async || home(&project) == before).await;
        }
        project.client = start_gateway(&mut project.server).await;
        eventually("the clone to go", async || home(&project) == before).await;
    }
    assert_eq!(project.client.call(RepoList {}).await.unwrap().repos.len(), 1);
    remote.hold(false);
    cli(&project.server, &["repo", "add", &url]).await;
    project.finish().await;
}

#[tokio::test]
async fn every_path_may_start_with_the_home_directory() {
    let project = Project::start().await;
    let client = &project.client;
    let home = project.server.home();
    init(&home.join("own"));
    let repo = client.call(RepoAdd { path: "~/own/src".into() }).await.unwrap();
    assert_eq!(Path::new(&repo.path), home.join("own"));
    let path = Some("~/trees/x".to_owned());
    let made =
        client.call(WorktreeCreate { repo: "~/own".into(), path, ..project.named("x") }).await;
    let made = made.unwrap();
    assert_eq!(Path::new(&made.path), home.join("trees/x"));
    for selector in ["~/trees/x", "path:~/trees/x/", "within:~/trees/x/src"] {
        assert_eq!(project.select(selector).await.unwrap().id, made.id);
    }
    let url = format!("file://{}", repo.path);
    let copy = client.call(RepoClone { url, path: Some("~/copy".into()) }).await.unwrap();
    assert_eq!(Path::new(&copy.path), home.join("copy"));
    project.finish().await;
}
