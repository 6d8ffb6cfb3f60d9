//! The image's entry point as PID 1 of namespaces of its own, which stand in for a pod.
//!
//! The limits of a pod need a memory controller, and are checked in `deploy/guest`.

use berth_client::Client;
use berth_loadtest::fault::skip;
use berth_loadtest::process::trees;
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::process::{Identity, MACHINE_ID_VAR, stat};
use berth_shared::terminal::{Cause, Liveness};

use crate::agents::profiles::prepare_with_acme;
use crate::remains::hasty;
use crate::support::*;
use crate::worktrees::{init, run};

const NAMESPACES: [&str; 5] =
    ["--map-current-user", "--pid", "--fork", "--mount-proc", "--kill-child"];

/// A server whose state directory and home stand for a pod's volume. The harness takes `unshare`
/// for its gateway.
struct Pod(Server);

impl Pod {
    /// `None`, after saying so, where an ordinary user may not make namespaces.
    fn prepare() -> Option<Self> {
        let tried = std::process::Command::new("unshare").args(NAMESPACES).arg("true").output();
        if !tried.is_ok_and(|output| output.status.success()) {
            skip("this user cannot make a PID namespace");
            return None;
        }
        Some(Self(prepare_with_acme(hasty())))
    }

    /// Runs `berth COMMAND` as the first process of a new container in the pod `name`.
    async fn start(&mut self, name: &str, command: &str) -> Client {
        self.0.set_env(MACHINE_ID_VAR, name);
        let mut unshare = with_env_of(&self.0, "unshare");
        unshare.args(NAMESPACES).args([binary(), command, "--json", "--listen", "0"]);
        self.0.start_with(unshare).await.unwrap();
        loaded(&self.0).await
    }

    /// The container's PID 1, as it is known outside.
    fn first_process(&self) -> Identity {
        trees(&[self.0.gateway().clone()]).swap_remove(1)
    }

    /// The pids of the children of PID 1, zombies among them.
    fn children(&self) -> Vec<u32> {
        let pid = self.first_process().pid;
        let list = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        list.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    /// Ends the container. The pod's memory-backed volume stays, as when the kubelet restarts it.
    async fn stop(&mut self, how: Signal) {
        signal(&self.first_process(), how);
        assert_eq!(self.0.exited().await.unwrap().success(), how == Signal::TERM);
    }

    /// Ends the pod as `kubectl delete` does, and keeps only its volume.
    async fn delete(&mut self) {
        self.stop(Signal::TERM).await;
        std::fs::remove_dir_all(&self.0.runtime_dir().0).unwrap();
    }

    /// Starts the agent `a` in a new worktree, and has it answer one message.
    async fn start_agent(&self) -> (TerminalId, String) {
        let repo = init(&self.0.root().join("app"));
        cli(&self.0, &["repo", "add", repo.to_str().unwrap()]).await;
        let start = ["agent", "start", "--repo", "app", "--name", "a", "--", "acme"];
        let agent = cli(&self.0, &start).await;
        self.converse("first").await;
        let field = |name: &str| agent[name].as_str().unwrap().to_owned();
        (field("id").parse().unwrap(), field("cwd"))
    }

    async fn converse(&self, text: &str) {
        cli(&self.0, &["agent", "tell", "a", text, "--wait"]).await;
        cli(&self.0, &["agent", "wait", "a"]).await;
        assert_eq!(cli(&self.0, &["agent", "result", "a"]).await["text"], format!("Done: {text}"));
    }
}

#[tokio::test]
async fn as_pid_1_serve_outlives_a_killed_gateway_and_leaves_no_zombie() {
    let Some(mut pod) = Pod::prepare() else { return };
    let client = pod.start("berth-0", "serve").await;
    let (kept, closed) = (shell(&client).await, shell(&client).await);
    let [gateway] = pod.children()[..] else { panic!("the gateway is not the one child of PID 1") };
    signal(&identity(gateway), Signal::KILL);
    assert!(pod.0.next_line().await.unwrap().contains("loginUrl"));

    let client = loaded(&pod.0).await;
    assert_responds(&client, &kept.id).await;
    close(&client, &closed.id).await;
    let only_the_living = async || {
        let names = pod.children().into_iter().filter_map(|pid| Some(stat(pid).ok()?.comm));
        let mut names: Vec<_> = names.collect();
        names.sort();
        names == ["berth", "berth-terminal"]
    };
    eventually("the orphans to be collected", only_the_living).await;
    pod.delete().await;
}

#[tokio::test]
async fn a_replaced_pod_keeps_its_worktrees_and_offers_its_agent_for_resuming() {
    let Some(mut pod) = Pod::prepare() else { return };
    pod.start("berth-0", "init").await;
    let (id, worktree) = pod.start_agent().await;
    run(&worktree, "echo uncommitted > draft");

    let mut said = "first";
    for ending in ["deleted", "restarted", "killed"] {
        match ending {
            "deleted" => pod.delete().await,
            "restarted" => pod.stop(Signal::TERM).await,
            _ => pod.stop(Signal::KILL).await,
        }
        let client = pod.start("berth-0", "init").await;
        let lost = wait_for_exit(&client, &id).await;
        let found = (lost.exit.unwrap().cause, lost.liveness, lost.closed_at);
        assert_eq!(found, (Cause::Lost, Liveness::Exited, None), "{ending}");
        if ending != "killed" {
            assert_eq!(
                cli(&pod.0, &["agent", "result", "a"]).await["text"],
                format!("Done: {said}")
            );
        }
        cli(&pod.0, &["agent", "resume", "a"]).await;
        pod.converse(ending).await;
        said = ending;
    }
    assert_eq!(run(pod.0.home(), "grep -c -- '--continue s1' log"), "3");
    let status = cli(&pod.0, &["worktree", "status", &worktree]).await;
    assert_eq!(status["files"][0]["path"], "draft");
    pod.delete().await;
}

#[tokio::test]
async fn a_pod_of_another_name_on_the_same_node_resumes_nothing_from_a_copied_volume() {
    let Some(mut pod) = Pod::prepare() else { return };
    pod.start("berth-0", "init").await;
    let (id, _) = pod.start_agent().await;
    pod.delete().await;

    let client = pod.start("berth-1", "init").await;
    assert_eq!(wait_for_exit(&client, &id).await.liveness, Liveness::Unverifiable);
    assert_eq!(cli_error(&pod.0, &["agent", "resume", "a"]).await.code, Code::WrongHost);
    pod.delete().await;
}
