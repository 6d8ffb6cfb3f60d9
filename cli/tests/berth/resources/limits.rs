//! Limits where no cgroup controller enforces them.

use berth_shared::Code;
use berth_shared::methods::{TerminalRestart, TerminalSplit};
use berth_shared::resources::Shortage;
use berth_shared::terminal::{Cause, State};
use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_hog_dies_while_its_shell_and_its_neighbour_live_and_the_user_is_told_why() {
    let (mut server, client) = start().await;
    let neighbour = sh(&client, &hog(200)).await;
    wait_for_text(&client, &neighbour.id, "full").await;
    let create = ["terminal", "create", "--memory-max", "128M", "--", "bash", "--norc"];
    let id = serde_json::from_value(cli(&server, &create).await["id"].take()).unwrap();
    send(&client, &id, &format!("{}; echo status $?\r", hog(512))).await;
    wait_for_text(&client, &id, "status 137").await;
    let told = read(&client, &id).await.concat();
    assert!(told.contains("out of memory: killed \"python3\""), "{told}");
    assert!(told.contains("went over its memory limit of 128.0 MiB"), "{told}");
    assert_responds(&client, &id).await;
    eventually("the log to tell", async || server.log().contains("out of memory")).await;

    let client = restart(&mut server, Signal::KILL).await;
    let shown = show(&client, &id).await;
    let kill = shown.out_of_memory.unwrap();
    assert_eq!((shown.state, kill.kills, kill.shortage), (State::Running, 1, Shortage::Terminal));
    let neighbour = show(&client, &neighbour.id).await;
    assert_eq!((neighbour.state, neighbour.out_of_memory), (State::Running, None));
    finish(server).await;
}

#[tokio::test]
async fn a_program_that_is_killed_for_its_memory_ends_as_such_and_no_other_kill_does() {
    let (server, client) = start().await;
    let limited = |line: &str| TerminalCreate { memory_max: mib(64), ..script(line) };
    let shared = "python3 -c 'import mmap, time; m = mmap.mmap(-1, 200 << 20)\n\
                  for _ in range(200): m.write(bytes(1 << 20))\ntime.sleep(600)'";
    for line in [format!("exec {}", hog(200)), format!("{}; exit $?", hog(200)), shared.into()] {
        let id = client.call(limited(&line)).await.unwrap().id;
        assert_eq!(wait_for_exit(&client, &id).await.exit.unwrap().cause, Cause::OutOfMemory);
        let again = client.call(TerminalRestart { id: id.clone(), incarnation: None }).await;
        assert_eq!(again.unwrap().limits.memory_max, mib(64));
        assert_eq!(wait_for_exit(&client, &id).await.out_of_memory.unwrap().kills, 1);
    }
    let id = client.call(limited("kill -9 $$")).await.unwrap().id;
    assert_eq!(wait_for_exit(&client, &id).await.exit.unwrap().cause, Cause::Signaled);
    finish(server).await;
}

#[tokio::test]
async fn pages_that_forks_share_count_once() {
    let (server, client) = start().await;
    let forks = "import os, time\na = b'x' * (60 << 20)\n\
                 for _ in range(4):\n if os.fork() == 0: time.sleep(2); os._exit(0)\n\
                 for _ in range(4): assert os.wait()[1] == 0";
    let create = TerminalCreate { memory_max: mib(128), ..running(&["python3", "-c", forks]) };
    let ended = wait_for_exit(&client, &client.call(create).await.unwrap().id).await;
    assert_eq!((ended.exit.unwrap().code, ended.out_of_memory), (Some(0), None));
    finish(server).await;
}

#[tokio::test]
async fn a_child_that_still_runs_in_its_parents_memory_adds_nothing() {
    let (server, client) = start().await;
    // Opening the pipe holds the child between its vfork and its exec, for several samples.
    let spawns = "import os\na = b'x' * (80 << 20)\n\
                  pipe = os.environ['TMPDIR'] + '/pipe'\nos.mkfifo(pipe)\n\
                  os.system(f'(sleep 2; : > {pipe}) &')\n\
                  opens = [(os.POSIX_SPAWN_OPEN, 0, pipe, os.O_RDONLY, 0)]\n\
                  os.posix_spawn('/bin/true', ['true'], {}, file_actions=opens)";
    let create = TerminalCreate { memory_max: mib(128), ..running(&["python3", "-c", spawns]) };
    let ended = wait_for_exit(&client, &client.call(create).await.unwrap().id).await;
    assert_eq!((ended.exit.unwrap().code, ended.out_of_memory), (Some(0), None));
    finish(server).await;
}

#[tokio::test]
async fn a_fleet_over_its_limit_loses_its_largest_process_alone() {
    let (server, client) = start_with(sampling_often().args(["--fleet-memory-max", "200M"])).await;
    let small = sh(&client, &hog(40)).await;
    wait_for_text(&client, &small.id, "full").await;
    let large = sh(&client, &format!("exec {}", hog(250))).await;
    let ended = wait_for_exit(&client, &large.id).await;
    assert_eq!(ended.exit.unwrap().cause, Cause::OutOfMemory);
    assert_eq!(ended.out_of_memory.unwrap().shortage, Shortage::Shared);
    assert_eq!(show(&client, &small.id).await.state, State::Running);
    finish(server).await;
}

#[tokio::test]
async fn programs_stand_behind_the_gateway_and_their_worker() {
    let (server, client) = start().await;
    let terminal = create(&client, &["sleep", "600"]).await;
    let standing = |pid: u32| {
        let score = std::fs::read_to_string(format!("/proc/{pid}/oom_score_adj")).unwrap();
        (score.trim().parse::<i32>().unwrap(), berth_shared::process::stat(pid).unwrap().nice)
    };
    let (own, program) = (standing(server.gateway().pid), standing(terminal.pid.unwrap()));
    assert_eq!(standing(terminal.worker_pid.unwrap()), own);
    assert_eq!(program.0, (own.0.max(0) + 500).min(1000));
    assert!(program.1 >= 5, "{program:?}");
    let mut ionice = std::process::Command::new("ionice");
    let class = ionice.args(["-p", &terminal.pid.unwrap().to_string()]).output().unwrap().stdout;
    assert_eq!(String::from_utf8_lossy(&class).trim(), "best-effort: prio 6");
    finish(server).await;
}

#[tokio::test]
async fn programs_that_start_together_all_stand_behind_other_sessions() {
    let (server, client) = start().await;
    let terminals = join_all((0..3).map(|_| create(&client, &["sleep", "600"]))).await;
    let is_behind = |pid: u32| {
        // A kernel that does not group by session has no such file.
        let group = std::fs::read_to_string(format!("/proc/{pid}/autogroup"));
        !group.is_ok_and(|group| group.ends_with(" nice 0\n"))
    };
    let all_behind = async || terminals.iter().all(|terminal| is_behind(terminal.pid.unwrap()));
    eventually("every session is behind", all_behind).await;
    finish(server).await;
}

#[tokio::test]
async fn a_limit_is_enforced_or_refused_and_a_split_keeps_it() {
    let (server, client) = start_with(builder().env("BERTH_TERMINAL_MEMORY_MAX", "1G")).await;
    for (flag, value, code) in [
        ("--cpu-max", "50%", Code::LimitUnavailable),
        ("--pids-max", "100", Code::LimitUnavailable),
        ("--swap-max", "1G", Code::LimitUnavailable),
        ("--pids-max", "0", Code::InvalidParams),
        ("--memory-max", "512", Code::InvalidParams),
        ("--memory-max", "lots", Code::InvalidParams),
        ("--queue", "30d", Code::InvalidParams),
    ] {
        let error = cli_error(&server, &["terminal", "create", flag, value]).await;
        assert_eq!(error.code, code, "{flag} {value}: {error}");
    }
    assert_eq!(list(&client).await, []);
    assert_eq!(create(&client, &["cat"]).await.limits.memory_max, mib(1024));
    let asked = serde_json::json!({ "command": ["cat"], "memoryMax": "64M" });
    let first = client.call_json("terminal.create", asked).await.unwrap();
    assert_eq!(first["limits"]["memoryMax"], 64 * MIB);
    let split: TerminalSplit =
        serde_json::from_value(serde_json::json!({ "id": first["id"] })).unwrap();
    assert_eq!(client.call(split).await.unwrap().limits.memory_max, mib(64));
    finish(server).await;
}
