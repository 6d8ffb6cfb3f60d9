//! The faults are real, and nothing of them outlives a run, however it ends.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use berth_loadtest::fault::{self, Kind, Sandbox, isolated, isolated_within};
use berth_loadtest::process;
use berth_loadtest::wait::until;
use berth_shared::process::Identity;
use rustix::process::Signal;

/// Far longer than a write to a healthy disk takes.
const WHILE: Duration = Duration::from_millis(500);

#[tokio::test]
async fn a_stall_holds_a_writer_until_it_ends() {
    isolated(async |sandbox| {
        for kind in Kind::ALL {
            let disk = sandbox.disk(kind).unwrap();
            disk.witness().await.unwrap().finished().await.unwrap();
            let stall = disk.stall().unwrap();
            let mut witness = disk.witness().await.unwrap();
            tokio::time::sleep(WHILE).await;
            assert!(witness.is_blocked(), "{kind}");
            drop(stall);
            witness.finished().await.unwrap();
        }
    })
    .await;
}

#[tokio::test]
async fn a_disk_that_is_no_longer_mounted_is_not_frozen() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        rustix::mount::unmount(disk.path(), rustix::mount::UnmountFlags::empty()).unwrap();
        let error = disk.stall().err().expect("the stall is refused");
        assert!(format!("{error:#}").contains("is not a mount of"), "{error:#}");
    })
    .await;
}

#[tokio::test]
async fn a_full_disk_takes_no_byte_until_there_is_room() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let write = || std::fs::write(disk.path().join("file"), "x");
        disk.fill().unwrap();
        assert_eq!(write().unwrap_err().kind(), ErrorKind::StorageFull);
        disk.make_room().unwrap();
        write().unwrap();
    })
    .await;
}

#[tokio::test]
async fn git_works_on_the_fuse_disk() {
    const SCRIPT: &str = "git init -q repo; cd repo; mkdir d; seq 100000 > d/big; ln -s d/big link
        for n in $(seq 300); do echo $n > d/$n; done; printf '#!/bin/sh\\necho ran' > x; chmod +x x
        git add .; git -c user.name=a -c user.email=a@example.test commit -qm one; git gc -q
        git worktree add -q ../tree; git clone -q . ../copy; git fsck --strict; cd ../tree
        git status --porcelain; ./x; tail -n 1 link; ls d | wc -l
        cd ../repo; git worktree remove ../tree; cd ..; rm -r repo copy; ls";
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let mut sh = Command::new("sh");
        sh.args(["-ec", SCRIPT]).current_dir(disk.path()).env("HOME", disk.path());
        let output = sh.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stdout), "ran\n100000\n301\n");
    })
    .await;
}

#[tokio::test]
async fn sqlite_keeps_its_data_and_its_lock_on_the_fuse_disk() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let open = || rusqlite::Connection::open(disk.path().join("db")).unwrap();
        let sum = |db: &rusqlite::Connection| {
            db.busy_timeout(Duration::ZERO)?;
            db.query_row("SELECT sum(n) FROM t", [], |row| row.get::<_, u32>(0))
        };
        let first = open();
        let fill = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
            CREATE TABLE t (n, padding); INSERT INTO t VALUES (1, zeroblob(300000)), (2, '')";
        first.execute_batch(fill).unwrap();
        let refusal = sum(&open()).unwrap_err().sqlite_error_code();
        assert_eq!(refusal, Some(rusqlite::ErrorCode::DatabaseBusy));
        drop(first);
        assert_eq!(sum(&open()).unwrap(), 3);
    })
    .await;
}

/// Runs one of the ignored tests below, which are not meant to pass.
fn victim(name: &str) -> Option<tokio::process::Command> {
    if let Some(reason) = fault::unavailable() {
        fault::skip(&reason);
        return None;
    }
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args([name, "--exact", "--ignored"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    Some(command)
}

/// Stalls a disk of each kind for ever, with a file open on one, and names the first in a note.
async fn stall_for_ever(sandbox: &Sandbox) {
    let Some(note) = std::env::var_os("NOTE") else { return };
    let disks = Kind::ALL.map(|kind| sandbox.disk(kind).unwrap());
    let frozen = disks[0].stall().unwrap();
    let witness = disks[0].witness().await.unwrap();
    let open = std::fs::File::create(disks[1].path().join("open")).unwrap();
    let _held = (frozen, witness, open, disks[1].stall().unwrap());
    let image = disks[0].path().with_file_name("backing");
    let image = image.strip_prefix("/dev/shm").unwrap();
    std::fs::write(note, format!("{}\n", image.display())).unwrap();
    let _ = std::fs::read_dir(disks[1].path());
}

#[tokio::test]
#[ignore = "run by another test"]
async fn victim_that_stalls() {
    isolated(stall_for_ever).await;
}

#[tokio::test]
#[ignore = "run by another test"]
async fn victim_that_overruns() {
    isolated_within(Duration::from_secs(10), stall_for_ever).await;
}

#[tokio::test]
#[ignore = "run by another test"]
async fn victim_that_leaks() {
    isolated(async |_| {
        if std::env::var_os("NOTE").is_some() {
            Command::new("sh").args(["-c", "setsid sleep 600 &"]).status().unwrap();
        }
    })
    .await;
}

fn is_attached(image: &str) -> bool {
    std::fs::read_dir("/sys/block").unwrap().any(|device| {
        let backing = std::fs::read_to_string(device.unwrap().path().join("loop/backing_file"));
        backing.is_ok_and(|backing| backing.contains(image))
    })
}

/// Lets a victim stall its disks, has `end` end it, and returns what it printed.
async fn leaves_nothing(name: &str, end: impl FnOnce(&[Identity])) -> Option<String> {
    let mut command = victim(name)?;
    // Not in /dev/shm, where the victim has a tmpfs of its own.
    let note = tempfile::NamedTempFile::new_in(Path::new(env!("CARGO_TARGET_TMPDIR"))).unwrap();
    let child = command.env("NOTE", note.path()).spawn().unwrap();
    let read = async || Some(std::fs::read_to_string(&note).ok()?.strip_suffix('\n')?.to_owned());
    let image = until("the disks to stall", read).await.unwrap();
    assert!(is_attached(&image));
    let chain = process::trees(&[Identity::of(child.id().unwrap()).unwrap()]);
    assert_eq!(chain.len(), 5, "the caller, unshare, the watchdog, the run and its witness");
    end(&chain);
    let gone = async || (!chain.iter().any(process::is_alive)).then_some(());
    until("the processes to end", gone).await.unwrap();
    until("the loop device to go", async || (!is_attached(&image)).then_some(())).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert!(!output.status.success());
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[tokio::test]
async fn killing_the_test_program_mid_stall_leaves_nothing() {
    let kill = |chain: &[Identity]| assert!(process::signal(&chain[0], Signal::KILL));
    leaves_nothing("victim_that_stalls", kill).await;
}

#[tokio::test]
async fn killing_the_isolated_run_mid_stall_leaves_nothing() {
    let kill = |chain: &[Identity]| assert!(process::signal(&chain[3], Signal::KILL));
    leaves_nothing("victim_that_stalls", kill).await;
}

#[tokio::test]
async fn a_run_that_hangs_is_ended_at_its_limit() {
    let Some(printed) = leaves_nothing("victim_that_overruns", |_| {}).await else { return };
    assert!(printed.contains("took longer than 10s"), "{printed}");
}

#[tokio::test]
async fn a_run_that_leaves_a_process_fails() {
    let Some(mut command) = victim("victim_that_leaks") else { return };
    let output = command.env("NOTE", "").output().await.unwrap();
    assert!(!output.status.success());
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("processes are left") && printed.contains("sleep"), "{printed}");
}

#[tokio::test]
#[ignore = "run by another test"]
async fn victim_with_a_named_thread() {
    if std::env::var_os("NOTE").is_some() {
        let wait = || std::thread::park_timeout(Duration::from_secs(60));
        std::thread::Builder::new().name("work-0".into()).spawn(wait).unwrap().join().unwrap();
    }
}

#[tokio::test]
async fn only_the_named_threads_stop_and_they_go_on_afterwards() {
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args(["victim_with_a_named_thread", "--exact", "--ignored"]).env("NOTE", "");
    let child = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let victim = Identity::of(child.id().unwrap()).unwrap();
    let traced = || {
        let tasks = procfs::process::Process::new(victim.pid as i32).unwrap().tasks().unwrap();
        let stats = tasks.map(|task| task.unwrap().stat().unwrap());
        stats.filter(|stat| stat.state == 't').map(|stat| stat.comm).collect::<Vec<_>>()
    };
    let stop = async || fault::StoppedThreads::stop(&victim, "work").ok();
    let stopped = until("the thread to start", stop).await.unwrap();
    assert_eq!(traced(), ["work-0"]);
    drop(stopped);
    assert!(traced().is_empty() && process::is_alive(&victim));
}
