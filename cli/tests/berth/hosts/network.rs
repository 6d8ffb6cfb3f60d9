//! Three servers, each in a network namespace of its own, that find each other as pods do.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::process::{Command, Stdio};

use berth_loadtest::fault::{Kind, isolated};
use berth_shared::terminal::State;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::*;

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

/// A network namespace. The test's one thread is in one of them at a time, and so is what it starts.
struct Network(File);

impl Network {
    fn new() -> Self {
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", "ip link set lo up; echo; cat"]);
        Self(namespace_of(command, "net"))
    }

    fn enter(&self) {
        as_root(|| move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network)))
            .unwrap();
    }

    /// Runs `ip` in this namespace, once for each line, and stays there.
    fn ip(&self, lines: &str) {
        self.enter();
        for line in lines.lines() {
            let mut command = Command::new("ip");
            command.env("PATH", "/usr/sbin:/usr/bin").args(line.split_whitespace());
            assert!(as_root(|| command.status()).unwrap().success(), "ip {line}");
        }
    }

    /// A new namespace at 10.9.N.2, joined to this one, which is 10.9.N.1 there.
    fn neighbour(&self, n: u8) -> Self {
        let other = Self::new();
        let path = format!("/proc/{}/fd/{}", std::process::id(), other.0.as_raw_fd());
        self.ip(&format!(
            "link add to{n} type veth peer name eth0 netns {path}
             addr add 10.9.{n}.1/24 dev to{n}
             link set to{n} up"
        ));
        other.ip(&format!("addr add 10.9.{n}.2/24 dev eth0\n link set eth0 up"));
        other
    }
}

/// Starts a server under another host name.
async fn named<T>(name: &str, start: impl Future<Output = T>) -> T {
    let mut command = Command::new("unshare");
    command.args(["--uts", "sh", "-c", &format!("hostname {name}; echo; cat")]);
    let (own, other) =
        (as_root(|| File::open("/proc/thread-self/ns/uts")).unwrap(), namespace_of(command, "uts"));
    let enter = |to: &File| as_root(|| move_into_link_name_space(to.as_fd(), None)).unwrap();
    enter(&other);
    let started = start.await;
    enter(&own);
    started
}

/// A namespace of a command that prints a line when it is ready, and then lives until its input ends.
fn namespace_of(mut command: Command, kind: &str) -> File {
    command.env("PATH", "/usr/sbin:/usr/bin").stdin(Stdio::piped()).stdout(Stdio::piped());
    as_root(|| {
        let mut holder = command.spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let namespace = File::open(format!("/proc/{}/ns/{kind}", holder.id())).unwrap();
        holder.wait().unwrap();
        namespace
    })
}

/// Puts a file of the test's in the place of one of the system's, in the sandbox alone.
fn replace(system_file: &str, own: &Path, text: &str) {
    std::fs::write(own, text).unwrap();
    as_root(|| rustix::mount::mount_bind(own, system_file)).unwrap();
}

/// What a headless service publishes for these pods. The relay is the first.
fn records(pods: &[u8]) -> String {
    let address = |n| if n == 0 { "10.9.1.1".to_owned() } else { format!("10.9.{n}.2") };
    pods.iter().map(|&n| format!("{0} pod-{n}.fleet\n{0} fleet\n", address(n))).collect()
}

#[tokio::test]
async fn a_fleet_rides_out_a_partition_a_kill_and_a_stalled_disk() {
    isolated(async |sandbox| {
        let home = Network::new();
        let networks = [home.neighbour(1), home.neighbour(2)];
        let files = tempfile::tempdir().unwrap();
        let (dns, token_file) = (files.path().join("hosts"), files.path().join("token"));
        replace("/etc/hosts", &dns, &records(&[0, 1]));
        replace("/etc/nsswitch.conf", &files.path().join("nsswitch"), "hosts: files\n");
        replace("/etc/host.conf", &files.path().join("multi"), "multi on\n");
        std::fs::write(&token_file, format!("{TOKEN}\n")).unwrap();
        let pod = || {
            let builder = hasty()
                .args(["--listen", "0.0.0.0:6770"])
                .env("BERTH_HOSTS_TOKEN_FILE", &token_file);
            builder.env("BERTH_HOSTS_DISCOVER", "http://pod-*.fleet:6770")
        };
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        networks[0].enter();
        let (mut one, at_one) = start_with(pod()).await;
        networks[1].enter();
        let (two, _) = named("pod-2", start_with(pod().state_dir(disk.path().join("state")))).await;
        home.enter();
        let (relay, near) = start_with(pod()).await;
        let token = relay.token().await.unwrap();
        let pulse = take_pulse(&relay, &token).await;
        let reach = async |host| {
            Client::connect(
                &Endpoint::Remote { url: relay.ws_url(), token: token.clone() }.relayed(host),
            )
            .await
        };

        println!("scaling up");
        until_state(&near, "pod-1", HostState::Ok).await;
        eventually("the relay to leave itself out", async || hosts(&near).await.names == ["pod-1"])
            .await;
        // A cache may still have an ended pod's address, which another pod has got since.
        std::fs::write(&dns, records(&[0, 1, 2]).replace("pod-2", "pod-3")).unwrap();
        let mistaken = until_state(&near, "pod-3", HostState::Gone).await;
        assert_eq!(mistaken.problem.unwrap(), "its address leads to pod-2");
        std::fs::write(&dns, records(&[0, 1, 2])).unwrap();
        let (first, second) = (reach("pod-1").await.unwrap(), reach("pod-2").await.unwrap());
        let (on_one, on_two) = (shell(&first).await, shell(&second).await);
        let question = asking(&first).await;
        let program = identity(on_one.pid.unwrap());
        until_host(&near, "pod-1", |host| !host.asking.is_empty()).await;
        let close_on_one = ["terminal", "close", "--host", "pod-1", on_one.id.as_str()];

        println!("a partition, in which packets vanish, and a stalled disk");
        networks[0].ip("addr flush dev eth0");
        home.enter();
        let stall = disk.stall().unwrap();
        let new = shell(&second).await;
        until_state(&near, "pod-1", HostState::Slow).await;
        assert_responds(&reach("pod-2").await.unwrap(), &on_two.id).await;
        until_state(&near, "pod-2", HostState::Degraded).await;
        assert_eq!(close(&second, &new.id).await.state, State::Ended);
        let gone = until_state(&near, "pod-1", HostState::Gone).await;
        assert_eq!((gone.terminals, &gone.asking[0].id), (Some(2), &question));
        // A pod that is being replaced leaves the DNS, and must not leave the list.
        std::fs::write(&dns, records(&[0])).unwrap();
        drop(stall);
        assert_eq!(cli_error(&relay, &close_on_one).await.code, Code::Unreachable);
        assert_eq!(hosts(&near).await.names, ["pod-1", "pod-2"]);
        assert!(is_alive(&program) && list(&near).await.is_empty());

        println!("healing");
        std::fs::write(&dns, records(&[0, 1, 2])).unwrap();
        networks[0].ip("addr add 10.9.1.2/24 dev eth0");
        home.enter();
        until_state(&near, "pod-1", HostState::Ok).await;
        until_state(&near, "pod-2", HostState::Ok).await;
        let first = reach("pod-1").await.unwrap();
        assert_responds(&first, &on_one.id).await;
        assert_eq!(list(&at_one).await.len(), 2);

        println!("a kill");
        one.kill(Signal::KILL).await.unwrap();
        patiently("the relayed socket to end", first.ended()).await;
        assert_eq!(until_state(&near, "pod-1", HostState::Gone).await.terminals, Some(2));
        assert_eq!(cli_error(&relay, &close_on_one).await.code, Code::Unreachable);
        assert!(is_alive(&program));
        networks[0].enter();
        one.start().await.unwrap();
        home.enter();

        println!("a close across hosts");
        until_state(&near, "pod-1", HostState::Ok).await;
        assert_eq!(cli(&relay, &close_on_one).await["state"], "ended");
        assert!(!is_alive(&program));
        until_host(&near, "pod-1", |host| host.terminals == Some(1)).await;
        assert_eq!(list(&second).await.len(), 1);

        println!("scaling down");
        // A shell that has exited stays on its host's list, and is no work.
        send(&second, &on_two.id, "exit\r").await;
        until_host(&near, "pod-2", |host| host.terminals == Some(0)).await;
        std::fs::write(&dns, records(&[0])).unwrap();
        eventually("the empty host to go", async || hosts(&near).await.names == ["pod-1"]).await;
        assert_eq!(cli(&relay, &["host", "rm", "pod-1"]).await["removed"], true);
        assert_eq!(hosts(&near).await.names, [""; 0]);

        println!("a name server that fails");
        std::fs::write(&dns, "").unwrap();
        let start = "agent start --host auto --repo app --name a --key k -- cat";
        let refused = cli_error(&relay, &start.split(' ').collect::<Vec<_>>()).await;
        assert!(refused.message.contains("cannot say which there are"), "{refused}");

        assert_steady(pulse).await;
        tokio::join!(finish(relay), finish(one), finish(two));
    })
    .await;
}
