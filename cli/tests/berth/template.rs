//! Terminal workers are copies of one process, and depend on it for nothing but their start.

use berth_loadtest::Server;
use berth_shared::process::{Identity, stat};
use futures_util::future::join_all;

use crate::remains::*;
use crate::support::*;

async fn template(server: &Server) -> Identity {
    let is_template = |it: &Identity| stat(it.pid).is_ok_and(|it| it.comm == "berth-template");
    until("the template", async || server.processes().into_iter().find(is_template)).await
}

/// Where a process has the first page of the executable.
fn code_address(process: &Identity) -> String {
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", process.pid)).unwrap();
    maps.split('-').next().unwrap().to_owned()
}

#[tokio::test]
async fn terminals_run_on_and_open_when_the_template_is_killed_or_stopped() {
    let (server, client) = start_with(hasty()).await;
    let first = shell(&client).await;
    for fault in [Signal::KILL, Signal::STOP] {
        signal(&template(&server).await, fault);
        for terminal in join_all((0..3).map(|_| shell(&client))).await {
            assert_responds(&client, &terminal.id).await;
        }
        assert_responds(&client, &first.id).await;
    }
    finish(server).await;
}

#[tokio::test]
async fn the_gateway_collects_a_copy_and_a_killed_template() {
    let (server, client) = start_with(hasty()).await;
    let terminal = shell(&client).await;
    let (worker, template) = (worker_of(&terminal), template(&server).await);
    let standing = stat(worker.pid).unwrap();
    assert_eq!(standing.ppid.cast_unsigned(), server.gateway().pid);
    assert_eq!(standing.session, standing.pid);

    signal(&template, Signal::KILL);
    close(&client, &terminal.id).await;
    let is_collected =
        |it: &Identity| !stat(it.pid).is_ok_and(|found| found.starttime == it.start_time);
    eventually("no zombie", async || is_collected(&worker) && is_collected(&template)).await;
    finish(server).await;
}

#[tokio::test]
async fn the_template_goes_with_its_gateway_whose_code_moves_at_each_start() {
    let (mut server, client) = start_with(hasty()).await;
    let terminal = shell(&client).await;
    let (template, address) = (template(&server).await, code_address(server.gateway()));
    // What a terminal's program might learn of its worker says nothing of the gateway.
    assert_ne!(code_address(&worker_of(&terminal)), address);

    let client = restart(&mut server, Signal::KILL).await;
    wait_until_gone(&[template]).await;
    assert_ne!(code_address(server.gateway()), address);
    assert_responds(&client, &terminal.id).await;
    finish(server).await;
}
