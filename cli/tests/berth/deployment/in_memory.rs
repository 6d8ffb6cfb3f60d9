//! The server's code is in memory, whatever becomes of the file that it was started from.

use std::os::unix::fs::MetadataExt;

use berth_loadtest::fault::{Kind, evict, isolated};
use berth_shared::methods::{ServerStats, TerminalCreate};
use procfs::process::{MMPermissions, MMapPath, Process, VmFlags};

use super::doctor::doctor;
use super::*;

/// Copies by another process: a neighbouring test's fork could keep a file of this one busy.
fn install(to: &Path) {
    assert!(std::process::Command::new("cp").arg(binary()).arg(to).status().unwrap().success());
}

#[tokio::test]
async fn a_stall_of_the_disk_that_holds_the_executable_stops_nothing() {
    isolated(async |sandbox| {
        let (disk, program) = sandbox.disk_with_program(Kind::Fuse, binary().as_ref()).unwrap();
        let (mut server, client) = start_with(Server::builder(&program)).await;
        let (token, old) = (server.token().await.unwrap(), shell(&client).await);
        evict(&program).unwrap();

        let stall = disk.stall().unwrap();
        let mut witness = disk.witness().await.unwrap();
        // None of this has run before, so none of its code has been read.
        let pulse = take_pulse(&server, &token).await;
        for path in ["/healthz", "/", "/icon-512.png"] {
            assert_eq!(server.get(path).await.unwrap().status, 200, "{path}");
        }
        let remote = server.remote(&token).await.unwrap();
        assert_responds(&remote, &old.id).await;
        let new = remote.call(TerminalCreate::default()).await.unwrap();
        assert_responds(&remote, &new.id).await;
        assert!(remote.call(ServerStats {}).await.unwrap().usage.is_some());
        close(&remote, &new.id).await;
        assert_steady(pulse).await;

        // A worker needs the file no more than its gateway does.
        server.kill(Signal::KILL).await.unwrap();
        assert!(signal(&identity(old.pid.unwrap()), Signal::KILL));
        server.none_left().await.unwrap();
        assert!(witness.is_blocked(), "the stall is not real");
        drop(stall);
        witness.finished().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn every_file_that_the_gateway_maps_is_a_copy_in_memory_or_locked() {
    let (server, client) = start().await;
    let worker = shell(&client).await.worker_pid.unwrap();
    let mapped_files = |pid: u32| {
        let maps = Process::new(pid as i32).unwrap().smaps().unwrap().into_iter();
        maps.filter(|map| map.perms.contains(MMPermissions::READ)).filter_map(|map| {
            let is_locked = map.extension.vm_flags.contains(VmFlags::LO);
            match map.pathname {
                MMapPath::Path(path) => Some((path, is_locked)),
                _ => None,
            }
        })
    };
    let of_gateway: Vec<_> = mapped_files(server.gateway().pid).collect();
    for (path, _) in of_gateway.iter().cloned().chain(mapped_files(worker)) {
        let is_copy = path.to_string_lossy().starts_with("/memfd:");
        let is_locked = of_gateway.iter().filter(|it| it.0 == path).map(|it| it.1).min();
        assert!(is_copy || is_locked == Some(true), "{path:?} is read from its disk");
    }
    assert_eq!(berth_shared::process::stat(server.gateway().pid).unwrap().comm, "berth");
    doctor(&server).await.assert("code", "ok", "in memory");
    finish(server).await;
}

#[tokio::test]
async fn restarts_share_one_copy_and_a_replaced_file_is_noticed_and_gets_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("berth");
    install(&installed);
    let (mut server, client) = start_with(Server::builder(&installed)).await;
    let copy_of = |pid: u32| std::fs::metadata(format!("/proc/{pid}/exe")).unwrap().ino();
    let first = copy_of(shell(&client).await.worker_pid.unwrap());
    restart(&mut server, Signal::KILL).await;
    assert_eq!(copy_of(server.gateway().pid), first);

    // Nothing runs from the file, so it can be overwritten as well as replaced.
    for is_removed_first in [false, true] {
        assert!(!doctor(&server).await.has("upgrade"));
        if is_removed_first {
            std::fs::remove_file(&installed).unwrap();
        }
        install(&installed);
        doctor(&server).await.assert("upgrade", "warning", "has been replaced");
        restart(&mut server, Signal::TERM).await;
        assert_ne!(copy_of(server.gateway().pid), first);
    }
    finish(server).await;
}

#[tokio::test]
async fn code_that_cannot_be_kept_in_memory_is_named_and_the_server_runs_all_the_same() {
    for (limit, cause) in [("--memlock=65536", "locked memory"), ("--fsize=8000000", "ulimit -f")] {
        let mut server = builder().prepare().unwrap();
        let fresh = server.root().join("berth");
        install(&fresh);
        let mut command = with_env_of(&server, "prlimit");
        command.arg(limit).arg(fresh).args(server.serve_command().get_args());
        server.start_with(command).await.unwrap();
        let client = loaded(&server).await;
        assert_responds(&client, &shell(&client).await.id).await;
        doctor(&server).await.assert("code", "warning", cause);
        let warns = |line: &str| line.contains("WARN") && line.contains(cause);
        eventually("the warning", async || server.log().lines().any(warns)).await;
        finish(server).await;
    }
}
