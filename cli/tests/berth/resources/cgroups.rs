//! The `cgroup` level, in a cgroup that the test makes. The guest in `deploy/` tests controllers.

use std::os::unix::net::UnixStream;

use berth_loadtest::account::take_over;
use berth_loadtest::fault::skip;
use berth_shared::Code;
use berth_shared::cgroup::Cgroup;
use berth_shared::stats::ContainmentLevel;
use berth_shared::terminal::Cause;

use super::*;
use crate::daemons::{daemon_line, printed};
use crate::remains::hasty;

/// A cgroup that belongs to the account under test, as one that systemd delegates does.
struct Delegated(Cgroup);

impl Delegated {
    fn create(name: &str) -> Option<Self> {
        let own = Cgroup::of(std::process::id())?;
        let cgroup = own.child(format!("berth-test-{name}-{}", std::process::id()));
        as_root(|| cgroup.create()).ok()?;
        let delegated = Self(cgroup);
        for name in [".", "cgroup.procs", "cgroup.subtree_control"] {
            take_over(&delegated.0.0.join(name)).unwrap();
        }
        Some(delegated)
    }

    /// Starts a gateway inside it, since a user can move processes only within what is delegated.
    async fn start(&self, server: &mut Server) {
        let leaf = self.0.child("gateway");
        leaf.create().unwrap();
        // The kernel checks a move against the rights of whoever opened this file.
        let procs = as_root(|| std::fs::File::create(leaf.0.join("cgroup.procs"))).unwrap();
        let script = r#"echo $$ >&0 && exec "$@" </dev/null"#;
        let mut serve = serve_through(server, "sh", &["-c", script, "sh"]);
        serve.stdin(procs);
        server.start_with(serve).await.unwrap();
    }
}

impl Drop for Delegated {
    fn drop(&mut self) {
        as_root(|| {
            self.0.kill();
            let _ = self.0.remove();
        });
    }
}

#[tokio::test]
async fn a_killed_workers_tree_goes_however_it_hid_and_no_cgroup_is_left() {
    let Some(delegated) = Delegated::create("sweep") else {
        return skip("this user cannot make a cgroup");
    };
    let root = delegated.0.child("root");
    root.create().unwrap();
    let builder = builder().env("BERTH_CONTAINMENT", "auto").env("BERTH_CGROUP_ROOT", &root.0);
    let mut server = builder.prepare().unwrap();
    delegated.start(&mut server).await;
    let client = loaded(&server).await;
    assert_eq!(stats(&client).await.containment.level, ContainmentLevel::Cgroup);
    let hidden = "(env -i setsid sh -c 'echo hid $$ .; exec sleep 600' &); sleep 600";
    let (killed, closed) = (sh(&client, hidden).await, sh(&client, hidden).await);
    wait_for_text(&client, &killed.id, r"hid \d+ \.").await;
    let pid = read(&client, &killed.id).await[0].split(' ').nth(1).unwrap().parse().unwrap();
    let (stray, worker) = (identity(pid), identity(killed.worker_pid.unwrap()));
    let leaves = [&stray, &worker].map(|it| Cgroup::of(it.pid).unwrap().name().to_owned());
    assert_eq!(leaves, ["payload", "worker"]);

    server.kill(Signal::KILL).await.unwrap();
    signal(&worker, Signal::KILL);
    delegated.start(&mut server).await;
    let client = loaded(&server).await;
    assert_eq!(wait_for_exit(&client, &killed.id).await.exit.unwrap().cause, Cause::Lost);
    assert!(!is_alive(&stray));
    close(&client, &closed.id).await;
    assert!(client.call(running(&["/no/such/program"])).await.is_err());
    let fleet = root.children().next().unwrap();
    eventually("no terminal's cgroup", async || fleet.children().count() == 0).await;
    finish(server).await;
    assert_eq!(root.children().count(), 0);
}

#[tokio::test]
async fn a_level_that_was_asked_for_and_cannot_be_had_stops_the_start() {
    let mut server = builder().prepare().unwrap();
    let nowhere = server.root().display().to_string();
    for (flags, words) in [
        (&["--containment", "cgroup"][..], "needs cgroupRoot"),
        (&["--containment", "auto", "--cgroup-root", &nowhere], "not a cgroup v2 directory"),
        (&["--containment", "jail"], "is not one of"),
    ] {
        let error = cli_error(&server, &[&["serve", "--listen", "0"], flags].concat()).await;
        assert_eq!(error.code, Code::InvalidConfig);
        assert!(error.message.contains(words), "{error}");
    }
    server.start().await.unwrap();
    let containment = stats(&loaded(&server).await).await.containment;
    assert_eq!((containment.level, containment.controllers), (ContainmentLevel::Subreaper, vec![]));
    finish(server).await;
}

#[tokio::test]
async fn a_daemon_in_use_keeps_its_cgroup_until_its_client_leaves() {
    let Some(delegated) = Delegated::create("daemon") else {
        return skip("this user cannot make a cgroup");
    };
    let root = delegated.0.child("root");
    root.create().unwrap();
    let builder = hasty().env("BERTH_CONTAINMENT", "auto").env("BERTH_CGROUP_ROOT", &root.0);
    let mut server = builder.prepare().unwrap();
    delegated.start(&mut server).await;
    let client = loaded(&server).await;
    // Only SIGKILL ends the rest, and at this level that is the cgroup's.
    let script =
        format!("{}; trap '' HUP TERM INT; echo deaf; sleep 600", daemon_line(&server, "socket"));
    let terminal = sh(&client, &script).await;
    let daemon = printed(&server, &client, &terminal.id, "daemon").await;
    wait_for_text(&client, &terminal.id, "deaf").await;
    let connection = UnixStream::connect(server.home().join("socket")).unwrap();
    assert_eq!(close(&client, &terminal.id).await.daemons.len(), 1);

    server.kill(Signal::KILL).await.unwrap();
    delegated.start(&mut server).await;
    assert_eq!(stats(&loaded(&server).await).await.daemons.len(), 1);
    assert_eq!(Cgroup::of(daemon.pid).unwrap().pids(), [daemon.pid]);
    drop(connection);
    let fleet = root.children().next().unwrap();
    eventually("no terminal's cgroup", async || fleet.children().count() == 0).await;
    assert!(!is_alive(&daemon));
    finish(server).await;
}
