//! Pushes, to a repository behind a real SSH server.

use super::*;

/// Makes `git@HOST:shop/app.git` the remote. Each `ssh` starts an `sshd` of its own on a pipe, so no
/// port is opened. That knows the account `git` from a file of the test's, since the real one may have no shell.
pub fn add_ssh_remote(desk: &Desk, host: &str) {
    desk.in_main(&format!(
        r#"mkdir ../ssh; git clone -q --bare . ../ssh/shop/app.git; cd ../ssh; here=$PWD
        [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
        for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        printf '%s\n' "HostKey $here/host" "AuthorizedKeysFile $here/user.pub" 'StrictModes no' \
            'LogLevel QUIET' > server
        echo "{host} $(cat host.pub)" > known
        echo "git:x:$(id -u):$(id -g)::$here:/bin/sh" > passwd; grep ^sshd: /etc/passwd >> passwd
        accounts="LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$here/passwd NSS_WRAPPER_GROUP=/etc/group"
        printf '%s\n' "ProxyCommand env $accounts /usr/sbin/sshd -i -f $here/server" "IdentityFile $here/user" \
            "UserKnownHostsFile $here/known" > client
        cd ../app; git config core.sshCommand "ssh -F $here/client"
        git remote add origin git@{host}:shop/app.git; git fetch -q; git branch -qu origin/main"#
    ));
}

fn on_remote(desk: &Desk) -> String {
    desk.in_main("git -C ../ssh/shop/app.git log --format=%s task")
}

#[tokio::test]
async fn a_push_replaces_only_commits_that_the_branch_has_had() {
    let desk = Desk::start().await;
    desk.in_task(&commit("x", "1"));
    desk.refused("push task", Code::NotFound).await;
    add_ssh_remote(&desk, "example.test");
    assert_eq!(desk.ok("push task").await["scan"]["upstream"]["name"], "origin/task");
    assert_eq!(desk.ok("push task").await["done"]["changed"], false);

    desk.in_main(&commit("y", "2"));
    desk.ok("sync task").await;
    desk.ok("push task").await;
    assert_eq!(on_remote(&desk), "1\n2\nfirst");
    desk.in_task("git commit -q --amend -m amended");
    desk.refused("push task", Code::PushRejected).await;
    desk.ok("push task --force").await;

    desk.in_main(&format!(
        "git clone -q -b task ../ssh/shop/app.git ../peer; cd ../peer; {} git push -q",
        commit("z", "peer")
    ));
    desk.in_main(&commit("y", "3"));
    desk.in_task("git rebase -q main");
    // Before a fetch, and after the one of a sync, which would void a plain lease.
    for _ in 0..2 {
        desk.refused("push task", Code::PushRejected).await;
        desk.refused("push task --force", Code::PushRejected).await;
        desk.in_main("git commit -q --allow-empty -m more");
        desk.ok("sync task").await;
    }
    assert_eq!(on_remote(&desk), "peer\namended\n2\nfirst");
    desk.finish().await;
}

#[tokio::test]
async fn a_push_that_would_prompt_or_that_a_hook_refuses_fails_with_the_reason() {
    let desk = Desk::start().await;
    add_ssh_remote(&desk, "example.test");
    desk.in_task(&commit("x", "1"));
    desk.hook("pre-push", "echo not today; exit 1");
    assert!(desk.refused("push task", Code::GitFailed).await.message.contains("not today"));
    desk.in_main("mv .git/hooks/pre-push ../ssh/shop/app.git/hooks/pre-receive");
    assert!(desk.refused("push task", Code::PushRejected).await.message.contains("not today"));
    desk.in_main("ssh-keygen -q -p -N passphrase -f ../ssh/user");
    assert!(
        desk.refused("push task", Code::GitFailed).await.hint.unwrap().contains("never prompts")
    );

    let remote = http_remote::HttpRemote::serve(desk.project.server.root());
    desk.in_main(&format!("git remote set-url origin {}", remote.url("private/app")));
    assert!(
        desk.refused("push task", Code::GitFailed).await.hint.unwrap().contains("never prompts")
    );
    // A landing needs no remote.
    assert!(
        desk.ok("land task").await["done"]["warnings"][0]
            .to_string()
            .contains("nothing was fetched")
    );
    desk.finish().await;
}

#[tokio::test]
async fn a_sync_that_was_given_up_allows_no_forced_push_and_a_clone_of_one_branch_has_a_lease() {
    let desk = Desk::start().await;
    add_ssh_remote(&desk, "example.test");
    desk.in_main(&format!("git remote set-branches origin main; {}", commit("a", "theirs")));
    desk.in_task(&(commit("a", "1") + &commit("x", "2")));
    desk.ok("push task").await;
    desk.refused("sync task", Code::Conflicted).await;
    desk.ok("sync task --abort").await;
    desk.in_task("git reset -q --hard HEAD^");
    desk.refused("push task", Code::PushRejected).await;
    desk.ok("push task --force").await;
    assert_eq!(on_remote(&desk), "1\nfirst");
    desk.finish().await;
}
