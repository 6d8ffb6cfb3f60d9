//! The store: what it keeps and for how long, and what a crash or a bad database costs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalRestart, TerminalShow, TokenCreate, TokenList};
use berth_shared::stats::Status;
use berth_shared::terminal::State;
use futures_util::future::join_all;

use crate::remains::*;
use crate::support::*;

/// The number of the write that stored a terminal's screen. Only while no store worker runs.
fn screen_write(server: &Server, id: &TerminalId) -> i64 {
    let sql = "SELECT saved FROM screens WHERE terminal = ?";
    database(server).query_row(sql, [id.as_str()], |row| row.get(0)).unwrap()
}

/// Waits until a worker has saved its screen unasked, and the store has committed that. The
/// database is locked, so it is a copy that is looked at.
async fn wait_for_stored_screen(server: &Server, id: &TerminalId, after: i64) -> i64 {
    until("a checkpoint to be stored", async || {
        let copy = tempfile::tempdir_in(server.root()).unwrap();
        for name in ["berth.db", "berth.db-wal"] {
            std::fs::copy(server.state_dir().join(name), copy.path().join(name)).ok()?;
        }
        let database = rusqlite::Connection::open(copy.path().join("berth.db")).ok()?;
        let sql = "SELECT saved FROM screens WHERE terminal = ? AND saved > ?";
        database.query_row(sql, (id.as_str(), after), |row| row.get(0)).ok()
    })
    .await
}

#[tokio::test]
async fn only_a_screen_that_changed_is_saved_again_and_it_survives_a_power_cut() {
    let (mut server, client) = start_with(hasty()).await;
    let idle = sh(&client, "printf idle; exec cat").await.id;
    let first = wait_for_stored_screen(&server, &idle, 0).await;
    let busy = sh(&client, "printf 'busy '; stty -echo; exec cat").await.id;
    let written = wait_for_stored_screen(&server, &busy, first).await;
    assert_eq!(read(&client, &idle).await, ["idle"]);

    let client = restart(&mut server, Signal::TERM).await;
    send(&client, &busy, "more\r").await;
    wait_for_stored_screen(&server, &busy, written).await;
    wait_for_commit(&server).await;
    cut_power(&server);
    assert_eq!(screen_write(&server, &idle), first);
    let client = start_gateway(&mut server).await;
    assert_eq!(read(&client, &idle).await, ["idle"]);
    assert!(read(&client, &busy).await.concat().ends_with("more"));
    finish(server).await;
}

#[tokio::test]
async fn beyond_the_count_closed_terminals_go_first_and_running_ones_never() {
    let (mut server, client) = start_with(hasty().env("BERTH_RETENTION_COUNT", "2")).await;
    let mut ids = vec![create(&client, &["cat"]).await.id];
    for _ in 0..4 {
        ids.push(wait_for_exit(&client, &sh(&client, "echo done").await.id).await.id);
        if ids.len() == 3 {
            close(&client, &ids[2]).await;
        }
    }
    eventually("two to be dropped", async || list_all(&client).await.len() <= 3).await;

    stop_gateway(&mut server, Signal::TERM).await;
    let sql = "SELECT count(*) FROM screens WHERE terminal IN (?, ?)";
    let dropped = [ids[1].as_str(), ids[2].as_str()];
    assert_eq!(database(&server).query_row(sql, dropped, |row| row.get(0)), Ok(0));
    let client = start_gateway(&mut server).await;
    assert_eq!(panes(&client).await, [0, 3, 4].map(|index| [ids[index].clone()]));
    let gone = client.call(TerminalShow { id: ids[1].clone() }).await;
    assert_eq!(gone.unwrap_err().code, Code::NotFound);
    assert_eq!(close(&client, &ids[1]).await.incarnation, 0);
    finish(server).await;
}

#[tokio::test]
async fn age_takes_closed_terminals_and_spares_ended_panes() {
    let (server, client) = start_with(hasty().env("BERTH_RETENTION_AGE", "100ms")).await;
    let pane = wait_for_exit(&client, &sh(&client, "echo failed; exit 1").await.id).await;
    close(&client, &create(&client, &["cat"]).await.id).await;
    eventually("one to be dropped", async || list_all(&client).await.len() < 2).await;
    assert_eq!(read(&client, &pane.id).await, ["failed"]);
    assert_eq!(list_all(&client).await, [pane]);
    finish(server).await;
}

#[tokio::test]
async fn beyond_the_bytes_the_oldest_screen_goes_and_its_exit_stays() {
    let (mut server, mut client) = start_with(hasty().env("BERTH_RETENTION_BYTES", "100K")).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        // Random text does not compress: each screen takes between 30 and 81 KB.
        let noisy = sh(&client, "head -c 30000 /dev/urandom | base64; echo END; exit 2").await;
        ids.push(wait_for_exit(&client, &noisy.id).await.id);
        client = restart(&mut server, Signal::TERM).await;
    }
    assert_eq!(read(&client, &ids[0]).await, [""; 0]);
    assert_eq!(show(&client, &ids[0]).await.exit.unwrap().code, Some(2));
    assert_eq!(read(&client, &ids[2]).await.last().unwrap(), "END");
    finish(server).await;
}

#[tokio::test]
async fn a_store_worker_killed_while_it_writes_loses_nothing_that_was_acknowledged() {
    let (mut server, client) = start_with(hasty()).await;
    let terminal = shell(&client).await;
    let (mut ended, acknowledged) = (Vec::new(), RefCell::new(Vec::new()));
    for _ in 0..3 {
        let store = store_worker(&server).await;
        // While it is stopped, a screen and records pile up for it to write.
        signal(&store, Signal::STOP);
        ended.push(wait_for_exit(&client, &sh(&client, "seq 3000").await.id).await.id);
        signal(&store, Signal::CONT);
        wait_for_status(&server, 200, Status::Ok).await;
        let enough = acknowledged.borrow().len() + 10;
        let writers = (0..4).map(async |_| {
            while is_alive(&store) {
                let Ok(token) = client.call(TokenCreate::default()).await else { continue };
                acknowledged.borrow_mut().push(token.access.id);
                if acknowledged.borrow().len() == enough {
                    signal(&store, Signal::KILL);
                }
            }
        });
        patiently("the store worker to be killed", join_all(writers)).await;
        assert_responds(&client, &terminal.id).await;
        wait_for_commit(&server).await;
    }
    cut_power(&server);
    server.exited().await.unwrap();

    let client = start_gateway(&mut server).await;
    let tokens = client.call(TokenList {}).await.unwrap().tokens;
    for id in acknowledged.take() {
        assert!(tokens.iter().any(|token| token.id == id), "{id} is lost");
    }
    for id in &ended {
        assert_eq!(show(&client, id).await.exit.unwrap().code, Some(0));
        assert_eq!(read(&client, id).await.len(), 3000);
    }
    assert!(!server.log().contains("corrupt"));
    finish(server).await;
}

#[tokio::test]
async fn a_corrupt_database_is_set_aside_and_running_terminals_are_adopted() {
    // Its header, and then the pages that follow a sound one.
    for sound_bytes in [0, 4096] {
        let (mut server, client) = start_with(hasty()).await;
        let terminal = shell(&client).await;
        stop_gateway(&mut server, Signal::TERM).await;
        let path = server.state_dir().join("berth.db");
        let mut damaged = std::fs::read(&path).unwrap();
        damaged[sound_bytes..].fill(0x5a);
        std::fs::write(&path, &damaged).unwrap();
        std::fs::remove_dir_all(server.runtime_dir().mirror()).unwrap();

        let client = start_gateway(&mut server).await;
        assert_eq!(Vec::from_iter(list(&client).await.iter().map(lasting)), [lasting(&terminal)]);
        assert_responds(&client, &terminal.id).await;
        let mut names = names_in(server.state_dir());
        names.sort();
        let aside = names.iter().find(|name| name.contains("corrupt")).unwrap();
        assert!(std::fs::read(server.state_dir().join(aside)).unwrap() == damaged);
        eventually("the log to name it", async || server.log().contains(aside)).await;

        stop_gateway(&mut server, Signal::TERM).await;
        cut_power(&server);
        let client = start_gateway(&mut server).await;
        assert_eq!(panes(&client).await, [[terminal.id]]);
        finish(server).await;
    }
}

#[tokio::test]
async fn a_database_of_a_newer_release_is_refused_untouched() {
    let (mut server, client) = start_with(hasty()).await;
    let terminal = shell(&client).await;
    stop_gateway(&mut server, Signal::TERM).await;
    let known = schema_version(&server);
    let files = |server: &Server| {
        let names = names_in(server.state_dir()).into_iter().filter(|name| name != "lock");
        let read =
            |name: String| (name.clone(), std::fs::read(server.state_dir().join(name)).unwrap());
        BTreeMap::from_iter(names.map(read))
    };
    // A newer release that crashed has left its version in the log alone.
    for crashed in [true, false] {
        let newer = database(&server);
        let no_checkpoint = rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        newer.set_db_config(no_checkpoint, crashed).unwrap();
        newer.pragma_update(None, "user_version", 1000).unwrap();
        drop(newer);
        let before = files(&server);
        assert_eq!(before.contains_key("berth.db-wal"), crashed);

        // On a busy host the refusal may come after the ready line.
        let refusal = match server.start().await {
            Ok(()) => server.next_line().await.unwrap(),
            Err(refusal) => refusal.to_string(),
        };
        assert!(!server.exited().await.unwrap().success());
        assert!(refusal.contains("newer release") && refusal.contains("1000"), "{refusal}");
        assert!(files(&server) == before, "the files were changed");
    }

    database(&server).pragma_update(None, "user_version", known).unwrap();
    let client = start_gateway(&mut server).await;
    assert_responds(&client, &terminal.id).await;
    finish(server).await;
}

#[tokio::test]
async fn a_damaged_saved_screen_does_not_prevent_a_restart() {
    let (mut server, client) = start_with(hasty()).await;
    let id = sh(&client, "test -e ran && exec cat; touch ran").await.id;
    wait_for_exit(&client, &id).await;
    stop_gateway(&mut server, Signal::TERM).await;
    std::fs::write(server.runtime_dir().checkpoint(&id), "not a screen").unwrap();

    let client = start_gateway(&mut server).await;
    let again = client.call(TerminalRestart { id, incarnation: None }).await;
    assert_eq!(again.unwrap().state, State::Running);
    finish(server).await;
}
