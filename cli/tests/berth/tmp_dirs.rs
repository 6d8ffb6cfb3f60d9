//! A terminal's private TMPDIR, and the other disks that a start can do without.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_client::Client;
use berth_loadtest::fault::{Disk, Kind, Sandbox, isolated};
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    ServerStats, TerminalCreate, TerminalRestart, TerminalSplit, TerminalUpload,
};
use berth_shared::terminal::State;
use berth_shared::{Code, Result};
use futures_util::future::join_all;

use crate::remains::{hasty, names_in};
use crate::support::*;

pub fn folder_on(disk: &Disk, name: &str) -> PathBuf {
    let path = disk.path().join(name);
    std::fs::create_dir(&path).unwrap();
    path
}

fn in_root(command: &[&str]) -> TerminalCreate {
    TerminalCreate { cwd: Some("/".to_owned()), ..running(command) }
}

async fn upload(client: &Client, id: &TerminalId) -> Result<String> {
    let piece = TerminalUpload {
        id: id.clone(),
        key: "key".parse().unwrap(),
        name: "note".to_owned(),
        size: 5,
        offset: 0,
        data: BASE64_STANDARD.encode("hello"),
    };
    Ok(client.call(piece).await?.path.unwrap())
}

pub async fn wait_until_empty(folder: &Path) {
    eventually("every TMPDIR to go", async || names_in(folder).is_empty()).await;
}

async fn work_on_one_stalled_disk(sandbox: &Sandbox, kind: Kind) {
    let disk = sandbox.disk(kind).unwrap();
    let home = folder_on(&disk, "home");
    let tmp = folder_on(&disk, "tmp");
    let path = format!("{0}/bin:{0}/.local/bin:/usr/bin:/bin", home.display());
    let builder = hasty().state_dir(disk.path().join("state")).env("PATH", path);
    let (server, client) =
        start_with(builder.env("HOME", &home).env("BERTH_TERMINAL_TMP_DIR", &tmp)).await;
    let old = client.call(in_root(&["cat"])).await.unwrap();
    assert_eq!(names_in(&tmp).len(), 1);

    let stall = disk.stall().unwrap();
    let mut witness = disk.witness().await.unwrap();
    let cat = client.call(in_root(&["cat"])).await.unwrap();
    send(&client, &cat.id, "typed\r").await;
    wait_for_text(&client, &cat.id, "typed\ntyped").await;
    let told = read(&client, &cat.id).await.concat();
    assert_eq!(told.contains("on PATH"), kind == Kind::Fuse, "{told}");
    let stats = client.call(ServerStats {}).await.unwrap();
    assert!(stats.stalled_paths.contains(&tmp.display().to_string()), "{stats:?}");
    assert!(stats.stuck_disk_workers > 0);

    let command = running(&["/bin/sh", "-c", "echo \"has ${TMPDIR-none}\""]).command;
    let split = serde_json::json!({ "id": cat.id, "command": command });
    let split = client.call(serde_json::from_value::<TerminalSplit>(split).unwrap()).await.unwrap();
    wait_for_exit(&client, &split.id).await;
    assert_eq!(read(&client, &split.id).await[0], "has none");
    client.call(TerminalRestart { id: split.id.clone(), incarnation: None }).await.unwrap();
    for terminal in [&cat, &split, &old] {
        assert_eq!(close(&client, &terminal.id).await.state, State::Ended, "{kind}");
    }
    let survivor = client.call(in_root(&["cat"])).await.unwrap();
    assert_eq!(upload(&client, &survivor.id).await.unwrap_err().code, Code::StorageStalled);
    assert!(witness.is_blocked(), "the stall is not real");

    drop(stall);
    witness.finished().await.unwrap();
    eventually("the stall to be over", async || {
        let stats = client.call(ServerStats {}).await.unwrap();
        stats.stalled_paths.is_empty() && stats.stuck_disk_workers == 0
    })
    .await;
    wait_until_empty(&tmp).await;
    let saved = upload(&client, &survivor.id).await.unwrap();
    assert_eq!(std::fs::read_to_string(saved).unwrap(), "hello");
    let later = sh(&client, "mktemp && echo made; cat").await;
    wait_for_text(&client, &later.id, "(?s)/berth-.*made").await;
    join_all([&survivor.id, &later.id].map(|id| close(&client, id))).await;
    wait_until_empty(&tmp).await;
    finish(server).await;
}

#[tokio::test]
async fn with_home_state_and_tmp_on_one_stalled_disk_terminals_open_close_and_leave_nothing() {
    isolated(async |sandbox| {
        join_all(Kind::ALL.map(|kind| work_on_one_stalled_disk(sandbox, kind))).await;
    })
    .await;
}

#[tokio::test]
async fn a_tmp_dir_that_a_frozen_disk_makes_late_is_removed_with_no_gateway_running() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let tmp = folder_on(&disk, "tmp");
        let (mut server, client) = start_with(builder().env("BERTH_TERMINAL_TMP_DIR", &tmp)).await;
        let stall = disk.stall().unwrap();
        let terminal = create(&client, &["cat"]).await;
        close(&client, &terminal.id).await;
        server.kill(Signal::KILL).await.unwrap();
        drop(stall);
        server.none_left().await.unwrap();
        assert_eq!(names_in(&tmp), [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn a_start_that_needs_a_stalled_home_fails_and_names_it() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let home = folder_on(&disk, "home");
        let path = format!("{}/bin:/usr/bin:/bin", home.display());
        let (server, client) = start_with(hasty().env("HOME", &home).env("PATH", path)).await;
        let stall = disk.stall().unwrap();
        let creates = [running(&["/bin/cat"]), in_root(&["only-in-home"])];
        for outcome in join_all(creates.map(|create| client.call(create))).await {
            let error = outcome.unwrap_err();
            assert_eq!(error.code, Code::StorageStalled, "{error:?}");
            assert!(error.message.contains(home.to_str().unwrap()), "{error:?}");
        }
        drop(stall);
        finish(server).await;
    })
    .await;
}

#[tokio::test]
async fn systemd_tmpfiles_spares_a_quiet_terminals_tmp_dir_with_no_gateway_running() {
    let (mut server, client) = start().await;
    let tmp = server.terminal_tmp_dir();
    let terminal = shell(&client).await;
    server.kill(Signal::KILL).await.unwrap();
    let own = names_in(&tmp);
    std::fs::create_dir(tmp.join("abandoned")).unwrap();

    // An age of 0 is that of ten days, once they have passed.
    let rules = server.root().join("tmpfiles.conf");
    std::fs::write(&rules, format!("e {} - - - 0\n", tmp.display())).unwrap();
    let cleaned = Command::new("systemd-tmpfiles").arg("--clean").arg(&rules).output().unwrap();
    assert!(cleaned.status.success(), "{cleaned:?}");
    assert_eq!(names_in(&tmp), own);

    server.start().await.unwrap();
    let client = loaded(&server).await;
    send(&client, &terminal.id, "mktemp; ls -l /proc/$$/fd | grep -c $TMPDIR; echo $?done\r").await;
    wait_for_text(&client, &terminal.id, r"(?s)/tmp\.\w+\s+0\s+1done").await;
    close(&client, &terminal.id).await;
    wait_until_empty(&tmp).await;
    finish(server).await;
}
