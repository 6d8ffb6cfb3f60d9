//! Daemons that one terminal starts and others use.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use berth_client::Client;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    AgentRelease, AgentStart, ServerStats, TerminalRestart, TerminalShow, TokenCreate, WorktreeRm,
};
use berth_shared::process::Identity;
use berth_shared::terminal::{Cause, Daemon, State, Terminal};

use crate::remains::*;
use crate::support::*;
use crate::worktrees::{Project, exists};

/// Listens on its first argument, and connects to each of the others once that is there. An
/// address that starts with `@` is abstract.
const DAEMON: &str = r#"
import os, socket, sys, time
addresses = [name.replace("@", "\0") for name in sys.argv[1:]]
listener = socket.socket(socket.AF_UNIX)
listener.bind(addresses[0])
listener.listen()
if os.fork():
    os._exit(0)
os.setsid()
print("daemon", os.getpid(), ".", flush=True)
held = []
for address in addresses[1:]:
    held.append(socket.socket(socket.AF_UNIX))
    while held[-1].connect_ex(address):
        time.sleep(0.02)
    print("connected", flush=True)
while True:
    held.append(listener.accept())
"#;

/// The process whose pid a terminal prints after `label`, ended by a full stop.
pub async fn printed(server: &Server, client: &Client, id: &TerminalId, label: &str) -> Identity {
    wait_for_text(client, id, &format!(r"{label} \d+ \.")).await;
    let lines = read(client, id).await;
    let mut pids = lines
        .iter()
        .rev()
        .filter_map(|line| line.split(label).nth(1)?.split(' ').nth(1)?.parse().ok());
    let process = identity(pids.next().unwrap());
    server.track(process.clone());
    process
}

/// A shell line that starts [`DAEMON`].
pub fn daemon_line(server: &Server, addresses: &str) -> String {
    let script = server.home().join("daemon.py");
    if !script.exists() {
        std::fs::write(&script, DAEMON).unwrap();
    }
    format!("python3 {} {addresses}", script.display())
}

/// A terminal that has started a daemon and then waits for a line, with that daemon.
async fn with_daemon(server: &Server, client: &Client, addresses: &str) -> (Terminal, Identity) {
    let terminal = sh(client, &format!("{}; read _", daemon_line(server, addresses))).await;
    let daemon = printed(server, client, &terminal.id, "daemon").await;
    (terminal, daemon)
}

/// A terminal whose program is connected to `address`.
async fn connected_to(client: &Client, address: &str) -> Terminal {
    let script = "import socket, sys; s = socket.socket(socket.AF_UNIX)
s.connect(sys.argv[1].replace('@', chr(0))); print('connected'); input()";
    let terminal = create(client, &["python3", "-c", script, address]).await;
    wait_for_text(client, &terminal.id, "connected").await
}

fn pids(daemons: &[Daemon]) -> Vec<u32> {
    daemons.iter().map(|daemon| daemon.pid).collect()
}

async fn in_custody(client: &Client) -> Vec<u32> {
    pids(&client.call(ServerStats {}).await.unwrap().daemons)
}

fn tmp_dir(server: &Server, terminal: &Terminal) -> PathBuf {
    server.terminal_tmp_dir().join(format!("berth-{}-{}", terminal.id, terminal.incarnation))
}

/// For a server with no running terminal.
async fn assert_nothing_is_left(server: &Server, client: &Client) {
    for folder in [server.terminal_tmp_dir(), server.runtime_dir().workers()] {
        eventually("the files of terminals to go", async || names_in(&folder).is_empty()).await;
    }
    assert!(in_custody(client).await.is_empty());
}

#[tokio::test]
async fn a_job_in_a_shared_tmux_server_outlives_the_terminal_that_started_the_server() {
    let (mut server, client) = start().await;
    let first = shell(&client).await;
    let tmux = "tmux -f /dev/null -S tmux.sock";
    let line = format!("{tmux} new -d 'sleep 600'; {tmux} display -p 'server #{{pid}} .'\r");
    send(&client, &first.id, &line).await;
    let tmux_server = printed(&server, &client, &first.id, "server").await;
    send(&client, &first.id, "setsid sh -c 'echo loner $$ .; exec sleep 600' &\r").await;
    let loner = printed(&server, &client, &first.id, "loner").await;
    let second = sh(&client, &format!("{tmux} new 'echo job $$ .; exec cat'")).await;
    let job = printed(&server, &client, &second.id, "job").await;

    send(&client, &first.id, "exit\r").await;
    let ended = wait_for_exit(&client, &first.id).await;
    assert!(is_alive(&job) && is_alive(&tmux_server));
    assert_gone(&[loner]);
    assert_eq!(ended.exit.unwrap().cause, Cause::Exited);
    assert_eq!(pids(&ended.daemons), [tmux_server.pid]);
    let keeper = worker_of(&first);
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", keeper.pid)).unwrap().flatten();
    let mut targets = descriptors.filter_map(|descriptor| descriptor.path().read_link().ok());
    assert!(!targets.any(|target| target.to_string_lossy().starts_with("/dev/pt")));

    let closed = server.run(&["terminal", "close", first.id.as_str()], b"").await.unwrap();
    let named = format!(r#""tmux: server" (pid {})"#, tmux_server.pid);
    assert!(closed.status.success() && closed.stdout.contains(&named), "{closed:?}");
    assert!(server.run(&["stats"], b"").await.unwrap().stdout.contains("tmux: server"));

    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(in_custody(&client).await, [tmux_server.pid]);
    assert_eq!(list(&client).await.len(), 1);
    send(&client, &second.id, "still here\r").await;
    wait_for_text(&client, &second.id, r"still here\s+still here").await;
    assert!(tmp_dir(&server, &first).exists());

    assert_eq!(close(&client, &second.id).await.daemons, []);
    wait_until_gone(&[job, tmux_server, keeper]).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}

#[tokio::test]
async fn a_job_in_a_shared_tmux_server_keeps_the_daemon_that_it_is_connected_to() {
    let (server, client) = start().await;
    let tmux = "tmux -f /dev/null -S tmux.sock";
    let first = sh(&client, &format!("{tmux} new -d 'sleep 600'; echo started; read _")).await;
    wait_for_text(&client, &first.id, "started").await;
    // Like an ssh master, the job's daemon becomes an orphan of the first terminal.
    let connect = "import socket; s = socket.socket(socket.AF_UNIX)
s.connect('master'); print('connected'); input()";
    let job = format!("{}; python3 -c \"{connect}\"; exec cat", daemon_line(&server, "master"));
    std::fs::write(server.home().join("job.sh"), job).unwrap();
    let second = sh(&client, &format!("{tmux} new 'sh job.sh'")).await;
    let master = printed(&server, &client, &second.id, "daemon").await;
    wait_for_text(&client, &second.id, "connected").await;

    let spared = pids(&close(&client, &first.id).await.daemons);
    assert!(spared.len() == 2 && spared.contains(&master.pid), "{spared:?}");
    assert!(is_alive(&master));

    send(&client, &second.id, "\r").await;
    wait_until_gone(&[master]).await;
    eventually("only tmux to be kept", async || in_custody(&client).await.len() == 1).await;
    close(&client, &second.id).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}

#[tokio::test]
async fn of_two_ssh_agents_that_hide_their_sockets_only_the_one_in_use_is_spared() {
    let (server, client) = start().await;
    let agent = |name| {
        format!(r#"eval "$(ssh-agent -s -a "$TMPDIR/{name}")"; echo {name} $SSH_AGENT_PID ."#)
    };
    // They are told apart by when they started.
    let terminal =
        sh(&client, &format!("{}; sleep 2; {}; read _", agent("idle"), agent("used"))).await;
    let idle = printed(&server, &client, &terminal.id, "idle").await;
    let used = printed(&server, &client, &terminal.id, "used").await;
    let socket = tmp_dir(&server, &terminal).join("used");
    let connection = UnixStream::connect(&socket).unwrap();

    let closed = close(&client, &terminal.id).await;
    assert_eq!((closed.state, pids(&closed.daemons)), (State::Ended, vec![used.pid]));
    assert_eq!(closed.daemons[0].name, "ssh-agent");
    assert_gone(&[idle]);
    let keys =
        std::process::Command::new("ssh-add").arg("-l").env("SSH_AUTH_SOCK", &socket).output();
    assert_eq!(keys.unwrap().stdout, b"The agent has no identities.\n");

    drop(connection);
    wait_until_gone(&[used]).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}

#[tokio::test]
async fn a_viewer_is_shown_a_daemon_whose_terminal_is_forgotten() {
    let (server, client) = start_with(builder().env("BERTH_RETENTION_AGE", "100ms")).await;
    let viewer = TokenCreate { read_only: Some(true), ..Default::default() };
    let viewer = server.remote(&client.call(viewer).await.unwrap().token).await.unwrap();
    let (first, daemon) = with_daemon(&server, &client, "socket").await;
    let second = connected_to(&client, "socket").await;

    close(&client, &first.id).await;
    let show = || client.call(TerminalShow { id: first.id.clone() });
    eventually("the terminal to be forgotten", async || show().await.is_err()).await;
    assert_eq!(in_custody(&viewer).await, [daemon.pid]);

    close(&client, &second.id).await;
    wait_until_gone(&[daemon]).await;
    finish(server).await;
}

#[tokio::test]
async fn clients_inside_the_terminal_or_below_the_daemon_do_not_keep_it() {
    let (server, client) = start().await;
    // The second daemon is a client of the first, and of itself.
    let script = [daemon_line(&server, "one"), daemon_line(&server, "two one two")].join("; ");
    let terminal = sh(&client, &format!("{script}; read _")).await;
    wait_for_text(&client, &terminal.id, r"connected\s+connected").await;
    let daemon = printed(&server, &client, &terminal.id, "daemon").await;
    let worker = worker_of(&terminal);
    assert_eq!(close(&client, &terminal.id).await.daemons, []);
    assert_gone(&[daemon, worker]);
    finish(server).await;
}

#[tokio::test]
async fn daemons_that_are_each_others_clients_stay_only_while_one_has_a_real_client() {
    let (server, client) = start().await;
    let left = format!("@{}", TerminalId::generate());
    let (first, one) = with_daemon(&server, &client, &format!("{left} right")).await;
    let (second, other) = with_daemon(&server, &client, &format!("right {left}")).await;
    for terminal in [&first, &second] {
        wait_for_text(&client, &terminal.id, "connected").await;
    }
    let user = connected_to(&client, &left).await;
    assert_eq!(pids(&close(&client, &first.id).await.daemons), [one.pid]);
    assert_eq!(pids(&close(&client, &second.id).await.daemons), [other.pid]);
    close(&client, &user.id).await;
    wait_until_gone(&[one, other]).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}

#[tokio::test]
async fn a_restarted_terminal_and_the_daemon_of_its_last_run_outlive_each_others_workers() {
    let (server, client) = start().await;
    let (first_run, daemon) = with_daemon(&server, &client, "$TMPDIR/socket").await;
    let keeper = worker_of(&first_run);
    let id = first_run.id.clone();
    let _connection = UnixStream::connect(tmp_dir(&server, &first_run).join("socket")).unwrap();
    send(&client, &id, "\r").await;
    wait_for_exit(&client, &id).await;
    let restart = async || {
        let run = client.call(TerminalRestart { id: id.clone(), incarnation: None }).await.unwrap();
        let runs = format!(r"(?s)(daemon \d+ \..*){{{}}}", run.incarnation);
        wait_for_text(&client, &id, &runs).await;
        (run, printed(&server, &client, &id, "daemon").await)
    };

    let (second_run, unused) = restart().await;
    send(&client, &id, "\r").await;
    wait_for_exit(&client, &id).await;
    assert_gone(&[unused]);
    eventually("its TMPDIR to go", async || !tmp_dir(&server, &second_run).exists()).await;
    assert!(is_alive(&daemon));

    let (third_run, latest) = restart().await;
    signal(&keeper, Signal::KILL);
    wait_until_gone(&[daemon]).await;
    eventually("its TMPDIR to go", async || !tmp_dir(&server, &first_run).exists()).await;
    assert!(is_alive(&latest) && tmp_dir(&server, &third_run).exists());
    assert_eq!(show(&client, &id).await.state, State::Running);
    close(&client, &id).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}

#[tokio::test]
async fn a_daemon_is_kept_and_ended_with_no_gateway_and_an_emptied_runtime_directory() {
    let (mut server, client) = start().await;
    let script =
        format!("{}; until [ -e go ]; do sleep 0.05; done; exit 3", daemon_line(&server, "socket"));
    let terminal = sh(&client, &script).await;
    let daemon = printed(&server, &client, &terminal.id, "daemon").await;
    let keeper = worker_of(&terminal);
    let connection = UnixStream::connect(server.home().join("socket")).unwrap();
    wait_for_commit(&server).await;
    stop_gateway(&mut server, Signal::TERM).await;
    std::fs::write(server.home().join("go"), "").unwrap();
    let file = server.runtime_dir().custody_report(&terminal.id, 1);
    eventually("the daemon to be in custody", async || file.exists()).await;
    delete_runtime_dir(&server);

    let client = start_gateway(&mut server).await;
    let ended = wait_for_exit(&client, &terminal.id).await;
    assert_eq!((ended.exit.unwrap().code, pids(&ended.daemons)), (Some(3), vec![daemon.pid]));
    stop_gateway(&mut server, Signal::TERM).await;
    drop(connection);
    wait_until_gone(&[daemon, keeper]).await;
    let client = start_gateway(&mut server).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}

#[tokio::test]
async fn stopping_all_ends_the_daemons_of_terminals_and_names_one_with_a_client_elsewhere() {
    let (mut server, client) = start().await;
    let (first, shared) = with_daemon(&server, &client, "shared").await;
    connected_to(&client, "shared").await;
    close(&client, &first.id).await;
    let (second, outside) = with_daemon(&server, &client, "outside").await;
    let connection = UnixStream::connect(server.home().join("outside")).unwrap();

    let stopped = cli(&server, &["stop", "--all"]).await;
    server.exited().await.unwrap();
    let daemons: Vec<Daemon> = serde_json::from_value(stopped["daemons"].clone()).unwrap();
    assert!(pids(&daemons).contains(&outside.pid) && tmp_dir(&server, &second).exists());
    wait_until_gone(&[shared]).await;
    assert!(is_alive(&outside));
    drop(connection);
    server.none_left().await.unwrap();
}

#[tokio::test]
async fn a_release_and_a_removal_name_the_daemon_that_stays_in_the_folder() {
    let project = Project::with(hasty()).await;
    let Project { server, client, .. } = &project;
    let start = async |name: &str| {
        let socket = server.home().join(name);
        let script = format!("{}; cat", daemon_line(server, socket.to_str().unwrap()));
        let command = ["sh", "-c", &script].map(str::to_owned).to_vec();
        let start =
            AgentStart { repo: "app".into(), name: name.into(), command, ..Default::default() };
        let agent = client.call(start).await.unwrap();
        let daemon = printed(server, client, &agent.id, "daemon").await;
        (agent, daemon, UnixStream::connect(socket).unwrap())
    };

    let (agent, first, first_connection) = start("released").await;
    let released = client.call(AgentRelease { id: "released".into(), ..Default::default() }).await;
    let released = released.unwrap();
    assert!(released.removed && !exists(&agent.cwd) && is_alive(&first));
    assert_eq!(pids(&released.terminal.daemons), [first.pid]);

    let (_, second, second_connection) = start("removed").await;
    let removal = client.call(WorktreeRm { id: "removed".into(), ..Default::default() }).await;
    let inside: Vec<_> = removal.unwrap().processes.iter().map(|process| process.pid).collect();
    assert_eq!(inside, [second.pid]);

    drop((first_connection, second_connection));
    wait_until_gone(&[first, second]).await;
    assert_nothing_is_left(server, client).await;
    project.finish().await;
}

#[tokio::test]
async fn fifty_terminals_that_use_each_others_daemons_leave_nothing_when_closed_at_once() {
    const COUNT: usize = 50;
    let (server, client) = start_with(hasty()).await;
    let tmux = |number| format!("tmux -f /dev/null -S {}.sock", number % COUNT);
    let terminals = futures_util::future::join_all((0..COUNT).map(async |number| {
        let script = format!(
            "{} new -d 'echo shared; exec cat'; echo >{number}.up
            until [ -e {}.up ]; do sleep 0.2; done; {} attach",
            tmux(number),
            (number + 1) % COUNT,
            tmux(number + 1),
        );
        let terminal = sh(&client, &script).await;
        wait_for_text(&client, &terminal.id, "shared").await
    }))
    .await;
    let workers: Vec<_> = terminals.iter().map(worker_of).collect();
    let processes = berth_loadtest::process::trees(&workers);
    processes.iter().for_each(|process| server.track(process.clone()));
    assert!(processes.len() >= 4 * COUNT);
    futures_util::future::join_all(terminals.iter().map(|it| close(&client, &it.id))).await;
    wait_until_gone(&processes).await;
    assert_nothing_is_left(&server, &client).await;
    finish(server).await;
}
