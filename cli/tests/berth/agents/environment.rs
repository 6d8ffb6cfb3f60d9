//! Commands, hooks and git get what the user's login shell has, and the latest login's SSH agent.

use std::process::Stdio;

use berth_loadtest::fault::{Kind, isolated};
use tokio::process::{Child, Command};

use super::*;
use crate::tmp_dirs::folder_on;

/// As Debian sets it up: the tools and the keys are in a file that only an interactive shell reads.
const LOGIN_FILES: &str = r#"mkdir -p tools; printf '#!/bin/sh\necho "tool has $KEY"\n' > tools/tool; chmod +x tools/tool
    echo 'echo Welcome; . ~/.bashrc' > .profile
    echo 'case $- in *i*) ;; *) return;; esac; export PATH=~/tools:$PATH KEY=one GIT_DIR=/misleading' > .bashrc"#;

async fn output(client: &Client, command: &[&str]) -> String {
    let id =
        client.call(TerminalCreate { cwd: Some("/".into()), ..running(command) }).await.unwrap().id;
    wait_for_exit(client, &id).await;
    read(client, &id).await.join("\n")
}

/// Has git run `script` as a filter, as it runs that of Git LFS.
fn run_at_checkout(project: &Project, script: &str) {
    let attribute = "mkdir -p .git/info; echo 'a filter=test' > .git/info/attributes";
    project.in_main(&format!("{attribute}; git config filter.test.smudge '{script}; cat'"));
}

#[tokio::test]
async fn commands_hooks_and_git_find_the_tools_and_keys_of_the_profile_as_it_is_now() {
    let server = builder().prepare().unwrap();
    run(server.home(), LOGIN_FILES);
    let project = Project::of(server).await;
    let (client, home) = (&project.client, project.server.home());
    assert_eq!(output(client, &["tool"]).await, "tool has one");

    run(&home, "echo 'export KEY=two' >> .bashrc");
    run_at_checkout(&project, "tool > ~/by-git");
    project.trust("[hooks]\nsetup = 'tool > ~/by-hook'").await;
    cli(&project.server, &["worktree", "create", "--repo", "app", "--name", "w"]).await;
    assert_eq!(run(&home, "cat by-git by-hook"), "tool has two\ntool has two");

    let mut create = with_env_of(&project.server, binary());
    create.args(["terminal", "create", "--env", "KEY", "--", "tool"]);
    let unset = create.output().unwrap();
    assert!(String::from_utf8_lossy(&unset.stderr).contains("not set here"), "{unset:?}");
    let id = String::from_utf8(create.env("KEY", "mine").output().unwrap().stdout).unwrap();
    wait_for_text(client, &id.trim().parse().unwrap(), "tool has mine").await;
    project.finish().await;
}

#[tokio::test]
async fn a_profile_that_hangs_exits_or_starts_a_daemon_stops_no_command_and_leaves_nothing() {
    let (server, client) = start().await;
    let print = ["sh", "-c", "echo $KEY ${SSH_AUTH_SOCK##*/}"];
    for (profile, printed) in [
        ("export KEY=one; eval $(ssh-agent); sleep 600 &", "one ssh-agent"),
        ("export KEY=gpg SSH_AUTH_SOCK=~/own; ssh-agent -a ~/own", "gpg ssh-agent"),
        ("export KEY=two; case $- in *i*) exec cat;; esac", "two ssh-agent"),
        ("export KEY=three; exit 1", "two ssh-agent"),
        ("export KEY=four; yes", "two ssh-agent"),
        ("export KEY=five; sleep 600", "two ssh-agent"),
    ] {
        std::fs::write(server.home().join(".profile"), profile).unwrap();
        assert_eq!(output(&client, &print).await, printed, "{profile}");
    }
    assert!(server.log().contains("cannot read the login shell's environment"));
    finish(server).await;
}

#[tokio::test]
async fn the_last_environment_serves_while_home_is_stalled_even_after_a_restart() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let home = folder_on(&disk, "home");
        run(&home, LOGIN_FILES);
        let (mut server, client) = start_with(hasty().env("HOME", &home)).await;
        assert_eq!(output(&client, &["tool"]).await, "tool has one");
        let saved = server.runtime_dir().login_environment();
        eventually("the environment to be kept", async || exists(&saved)).await;
        let stall = disk.stall().unwrap();
        assert_eq!(output(&client, &["/usr/bin/printenv", "KEY"]).await, "one");
        let client = restart(&mut server, Signal::KILL).await;
        assert!(output(&client, &["printenv", "KEY"]).await.ends_with("\none"));
        drop(stall);
        finish(server).await;
    })
    .await;
}

/// A real SSH agent that holds one key, whose comment is `name`.
async fn ssh_agent(server: &Server, name: &str) -> Child {
    let socket = server.root().join(name);
    let mut agent = Command::new("ssh-agent");
    let agent = agent.arg("-Da").arg(&socket).stdout(Stdio::null()).kill_on_drop(true).spawn();
    eventually("the agent's socket", async || exists(&socket)).await;
    let key = format!("ssh-keygen -qt ed25519 -N '' -C {name} -f {name}.key");
    run(server.root(), &format!("{key}; SSH_AUTH_SOCK={socket:?} ssh-add -q {name}.key"));
    agent.unwrap()
}

#[tokio::test]
async fn an_old_terminal_and_git_reach_the_ssh_agent_of_the_latest_login() {
    let mut project = Project::start().await;
    let old = shell(&project.client).await.id;
    let mut agents = Vec::new();
    for name in ["laptop", "desktop"] {
        agents.push(ssh_agent(&project.server, name).await);
        project.server.set_env("SSH_AUTH_SOCK", project.file(name));
        cli(&project.server, &["terminal", "create", "--", "true"]).await;
        send(&project.client, &old, "ssh-add -l\r").await;
        wait_for_text(&project.client, &old, &format!("{name} .ED25519")).await;
    }
    // Neither a login whose agent has gone nor a restarted server takes the link.
    project.server.set_env("SSH_AUTH_SOCK", project.file("gone"));
    cli(&project.server, &["terminal", "create", "--", "true"]).await;
    project.server.set_env("SSH_AUTH_SOCK", project.file("laptop"));
    project.crash().await;
    run_at_checkout(&project, "ssh-add -l > ~/keys");
    cli(&project.server, &["worktree", "create", "--repo", "app", "--name", "w"]).await;
    assert!(run(project.server.home(), "cat keys").contains("desktop"));
    project.finish().await;
}

#[tokio::test]
async fn ctrl_z_stops_no_command_for_good_and_still_stops_a_shells_job() {
    let (server, client) = start_with(hasty()).await;
    let script = "stty raw; echo ready; head -c 1 > /dev/null; kill -STOP $$; echo continued; cat";
    let id = sh(&client, script).await.id;
    let shell = shell(&client).await.id;
    send(&client, &shell, "sh -c 'echo be$((0))gun; exec sleep 600'\r").await;
    wait_for_text(&client, &shell, "be0gun").await;
    send(&client, &shell, "\x1a").await;
    wait_for_text(&client, &id, "ready").await;
    send(&client, &id, "\x1a").await;
    wait_for_text(&client, &id, "continued").await;
    send(&client, &shell, "jobs -s | wc -l\r").await;
    wait_for_text(&client, &shell, "^1$").await;
    finish(server).await;
}
