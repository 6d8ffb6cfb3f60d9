//! What a gateway may conclude before it has read the store, or after a crash that the store missed.

use berth_client::Client;
use berth_loadtest::fault::{Disk, Kind, isolated};
use berth_shared::Code;
use berth_shared::methods::{RepoAdd, RepoList, RepoRm, TerminalCreate};

use crate::support::*;

async fn start_on(disk: &Disk) -> (Server, Client) {
    start_with(builder().state_dir(disk.path().join("state"))).await
}

#[tokio::test]
async fn the_key_of_a_closed_terminal_starts_no_second_one() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let (mut server, client) = start_on(&disk).await;
        let keyed = |key: &str| TerminalCreate { key: Some(key.to_owned()), ..running(&["cat"]) };
        let first = client.call(keyed("spent")).await.unwrap().id;
        close(&client, &first).await;
        let copy = server.runtime_dir().mirror().join(format!("{first}.terminal"));
        eventually("the terminal to leave the mirror", async || !copy.exists()).await;

        let stall = disk.stall().unwrap();
        server.restart(Signal::KILL).await.unwrap();
        let client = server.client().await.unwrap();
        assert_eq!(client.call(keyed("spent")).await.unwrap_err().code, Code::StorageStalled);
        let second = client.call(keyed("new")).await.unwrap().id;

        drop(stall);
        let client = loaded(&server).await;
        assert_eq!(client.call(keyed("spent")).await.unwrap().id, first);
        assert_eq!(list(&client).await.into_iter().map(|it| it.id).collect::<Vec<_>>(), [second]);
        finish(server).await;
    })
    .await;
}

#[tokio::test]
async fn a_close_waits_for_a_worker_that_has_not_been_found_yet() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let (mut server, client) = start_on(&disk).await;
        let terminal = create(&client, &["cat"]).await;
        let (program, worker) =
            (identity(terminal.pid.unwrap()), identity(terminal.worker_pid.unwrap()));

        let stall = disk.stall().unwrap();
        server.kill(Signal::KILL).await.unwrap();
        // Stopped, it cannot put its files back before the next gateway has looked.
        signal(&worker, Signal::STOP);
        std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
        server.start().await.unwrap();
        let client = server.client().await.unwrap();
        signal(&worker, Signal::USR1);
        signal(&worker, Signal::CONT);
        close(&client, &terminal.id).await;
        assert!(!is_alive(&program));

        drop(stall);
        assert_eq!(list(&loaded(&server).await).await, []);
        finish(server).await;
    })
    .await;
}

#[tokio::test]
async fn a_forgotten_repository_does_not_return_from_the_mirror() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let (mut server, client) = start_on(&disk).await;
        let path = server.root().join("app").to_str().unwrap().to_owned();
        let init = tokio::process::Command::new("git").args(["init", "--quiet", &path]).status();
        assert!(init.await.unwrap().success());
        let id = client.call(RepoAdd { path }).await.unwrap().id;
        let repos = async |client: &Client| client.call(RepoList {}).await.unwrap().repos;

        let stall = disk.stall().unwrap();
        let refusal = client.call(RepoRm { id: id.to_string() }).await.unwrap_err();
        assert_eq!(refusal.code, Code::StorageStalled);
        // On a slow machine the stall may show first, and the call then changes nothing.
        let shown = repos(&client).await.len();
        server.restart(Signal::KILL).await.unwrap();
        assert_eq!(repos(&server.client().await.unwrap()).await.len(), shown);

        drop(stall);
        assert_eq!(repos(&loaded(&server).await).await.len(), shown);
        finish(server).await;
    })
    .await;
}
