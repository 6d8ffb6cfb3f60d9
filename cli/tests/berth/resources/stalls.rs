//! Sweeps and the fleet's limit, while other work is stuck on a disk.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use berth_loadtest::fault::{Kind, isolated};
use berth_shared::terminal::Cause;
use futures_util::future::join_all;

use super::*;
use crate::remains::{hasty, wait_until_gone, worker_of};
use crate::tmp_dirs::{folder_on, wait_until_empty};

#[tokio::test]
async fn stuck_removals_are_shown_and_hold_up_neither_a_sweep_nor_the_fleets_limit() {
    const STUCK: usize = 10;
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let tmp = folder_on(&disk, "tmp");
        let builder = hasty().env("BERTH_TERMINAL_TMP_DIR", &tmp);
        let builder = builder.env("BERTH_FLEET_SAMPLE_INTERVAL", "100ms");
        let (server, client) = start_with(builder.args(["--fleet-memory-max", "150M"])).await;
        let mut closing = Vec::new();
        for _ in 0..STUCK {
            closing.push(create(&client, &["cat"]).await.id);
        }
        let orphaned = sh(&client, "trap '' HUP; echo up; exec sleep 600").await;
        wait_for_text(&client, &orphaned.id, "up").await;
        let orphan = identity(orphaned.pid.unwrap());
        let fill = "import time; input(); a = b'x' * (200 << 20); time.sleep(600)";
        let hog = create(&client, &["python3", "-c", fill]).await;

        let stall = disk.stall().unwrap();
        join_all(closing.iter().map(|id| close(&client, id))).await;
        signal(&worker_of(&orphaned), Signal::KILL);
        send(&client, &hog.id, "\r").await;
        wait_until_gone(&[orphan]).await;
        assert_eq!(wait_for_exit(&client, &hog.id).await.exit.unwrap().cause, Cause::OutOfMemory);
        eventually("stats to show the stuck workers", async || {
            let stats = client.call(ServerStats {}).await.unwrap();
            stats.stuck_disk_workers >= 8 && stats.stalled_paths == [tmp.display().to_string()]
        })
        .await;

        drop(stall);
        wait_until_empty(&tmp).await;
        finish(server).await;
    })
    .await;
}

/// Stores to a mapped file, which a frozen disk holds, and then changes the mapping. From then on
/// the kernel makes every reader of this process's memory wait.
const WEDGE: &str = "import ctypes, mmap, sys, threading, time
file = open(sys.argv[1], 'w+b'); file.truncate(4096)
mapped = mmap.mmap(file.fileno(), 4096)
address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapped)))
protect = ctypes.CDLL(None).mprotect
print('mapped'); input()
store = threading.Thread(target=ctypes.memset, args=(address, 1, 1)); store.start()
while ') D' not in open(f'/proc/self/task/{store.native_id}/stat').read(): time.sleep(0.01)
print('wedging'); protect(address, 4096, mmap.PROT_READ); time.sleep(600)";

#[tokio::test]
async fn a_process_whose_memory_cannot_be_read_holds_up_neither_a_sweep_nor_a_sample() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let builder = hasty().env("BERTH_FLEET_SAMPLE_INTERVAL", "100ms");
        let (server, client) = start_with(builder.args(["--fleet-memory-max", "150M"])).await;
        let orphaned = shell(&client).await;
        let file = disk.path().join("mapped");
        let wedged = create(&client, &["python3", "-c", WEDGE, file.to_str().unwrap()]).await;
        wait_for_text(&client, &wedged.id, "mapped").await;
        // Only its environment tells whose it is, and it comes after the wedged process.
        let line = "(setsid sh -c 'echo orphan $$ up; exec sleep 600' &)\r";
        send(&client, &orphaned.id, line).await;
        wait_for_text(&client, &orphaned.id, r"orphan \d+ up").await;
        let told = read(&client, &orphaned.id).await.join(" ");
        let pid = told.rsplit("orphan ").next().unwrap().split(' ').next().unwrap();
        let orphan = identity(pid.parse().unwrap());

        let stall = disk.stall().unwrap();
        send(&client, &wedged.id, "\r").await;
        wait_for_text(&client, &wedged.id, "wedging").await;
        let state = || berth_shared::process::stat(wedged.pid.unwrap()).unwrap().state;
        eventually("the process to wedge", async || state() == 'D').await;
        signal(&worker_of(&orphaned), Signal::KILL);
        wait_until_gone(&[orphan]).await;
        let fill = "import time; a = b'x' * (200 << 20); time.sleep(600)";
        let hog = create(&client, &["python3", "-c", fill]).await;
        assert_eq!(wait_for_exit(&client, &hog.id).await.exit.unwrap().cause, Cause::OutOfMemory);

        drop(stall);
        assert_eq!(wait_for_exit(&client, &orphaned.id).await.exit.unwrap().cause, Cause::Lost);
        finish(server).await;
    })
    .await;
}

#[tokio::test]
async fn a_stuck_process_outside_every_terminal_does_not_keep_a_lost_one_from_ending() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let (server, client) = start_with(hasty()).await;
        let orphaned = shell(&client).await;
        let mut python = Command::new("python3");
        python.args(["-u", "-c", WEDGE]).arg(disk.path().join("mapped"));
        let mut wedged = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(wedged.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "mapped");

        let stall = disk.stall().unwrap();
        wedged.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "wedging");
        let pid = wedged.id();
        let state = || berth_shared::process::stat(pid).unwrap().state;
        eventually("the process to wedge", async || state() == 'D').await;
        signal(&worker_of(&orphaned), Signal::KILL);
        assert_eq!(wait_for_exit(&client, &orphaned.id).await.exit.unwrap().cause, Cause::Lost);

        drop(stall);
        wedged.kill().unwrap();
        wedged.wait().unwrap();
        finish(server).await;
    })
    .await;
}
