//! Memory that forks share, wherever a figure is shown or decides something.

use berth_loadtest::process::trees;
use berth_shared::methods::TerminalUsage;
use berth_shared::terminal::Terminal;

use super::*;

/// Holds 60 MiB and forks four times. At a line of input, one fork writes to its share.
const FORKS: &str = "import os, time\na = bytearray(b'x') * (60 << 20)\n\
    for _ in range(3):\n if os.fork() == 0: time.sleep(600); os._exit(0)\n\
    if os.fork() == 0:\n print('forked'); input()\n \
    for at in range(0, len(a), 4096): a[at] = 0\n print('written')\n\
    time.sleep(600)";

/// The proportional set size of a terminal's processes, as the kernel has it.
fn pss(terminal: &Terminal) -> u64 {
    let of = |pid: u32| {
        let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        let line = rollup.lines().find(|line| line.starts_with("Pss:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024
    };
    trees(&[identity(terminal.pid.unwrap())]).iter().map(|process| of(process.pid)).sum()
}

/// Waits until `stats` and `terminal.usage` are within a tenth of the PSS, and returns that.
async fn wait_for_true_figures(client: &Client, terminal: &Terminal) -> u64 {
    until("the figures to match the PSS", async || {
        let stats = stats(client).await;
        let usage = client.call(TerminalUsage {}).await.ok()?;
        let figures = [
            stats.fleet.memory_bytes?,
            stats.usage?.terminals.first()?.memory_bytes,
            usage.terminals.first()?.memory_bytes,
        ];
        let pss = pss(terminal);
        figures.iter().all(|figure| figure.abs_diff(pss) <= pss / 10).then_some(pss)
    })
    .await
}

#[tokio::test]
async fn a_program_that_forks_shows_as_its_pss_and_refuses_no_terminal_that_fits() {
    let (server, client) = start_with(sampling_often().args(["--fleet-memory-max", "250M"])).await;
    let forks = create(&client, &["python3", "-c", FORKS]).await;
    wait_for_text(&client, &forks.id, "forked").await;
    assert!(wait_for_true_figures(&client, &forks).await < 100 * MIB);
    let large = TerminalCreate { reserve: mib(100), ..running(&["cat"]) };
    close(&client, &client.call(large).await.unwrap().id).await;

    // No process's resident size changes with this.
    send(&client, &forks.id, "\r").await;
    wait_for_text(&client, &forks.id, "written").await;
    assert!(wait_for_true_figures(&client, &forks).await > 120 * MIB);
    finish(server).await;
}

#[tokio::test]
async fn the_process_that_is_killed_is_the_one_with_the_largest_share() {
    let (server, client) = start().await;
    let line = format!("python3 -c \"$0\" & read line; {}; echo status $?; wait", hog(50));
    let forks = FORKS.replace("input()", "time.sleep(600)");
    let create = TerminalCreate { memory_max: mib(100), ..running(&["sh", "-c", &line, &forks]) };
    let id = client.call(create).await.unwrap().id;
    wait_for_text(&client, &id, "forked").await;
    send(&client, &id, "\r").await;
    wait_for_text(&client, &id, "status 137").await;
    let kills = until("the kill", async || Some(show(&client, &id).await.out_of_memory?.kills));
    assert_eq!(kills.await, 1);
    finish(server).await;
}

/// Fills 200 MiB of shared memory as descriptor 99. Its many children make it slow to weigh.
const SHARES: &str = "import mmap, os, subprocess, time
children = [subprocess.Popen(['sleep', '600']) for _ in range(150)]
file = os.memfd_create('shared'); os.dup2(file, 99); os.ftruncate(file, 200 << 20)
mapped = mmap.mmap(file, 0)
for at in range(0, len(mapped), 4096): mapped[at] = 1
print('full'); time.sleep(600)";
/// Maps the file that its argument names, and reads every page.
const JOINS: &str = "import mmap, os, sys, time
mapped = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0); mapped[::4096]
print('mapped'); time.sleep(600)";

#[tokio::test]
async fn memory_that_a_second_terminal_comes_to_share_counts_once_and_kills_nothing() {
    let (server, client) = start_with(sampling_often().args(["--fleet-memory-max", "280M"])).await;
    let first = create(&client, &["python3", "-c", SHARES]).await;
    wait_for_text(&client, &first.id, "full").await;
    wait_for_true_figures(&client, &first).await;
    let file = format!("/proc/{}/fd/99", first.pid.unwrap());
    let second = create(&client, &["python3", "-c", JOINS, &file]).await;
    wait_for_text(&client, &second.id, "mapped").await;
    eventually("each to show its half", async || {
        let Ok(usage) = client.call(TerminalUsage {}).await else { return false };
        let halves = 100 * MIB..170 * MIB;
        usage.terminals.iter().filter(|tree| halves.contains(&tree.memory_bytes)).count() == 2
    })
    .await;
    for terminal in [&first, &second] {
        assert!(show(&client, &terminal.id).await.out_of_memory.is_none());
    }
    finish(server).await;
}
