//! `berth init` as a subreaper: when it starts a gateway again, and when it gives up.

use berth_client::Client;
use berth_shared::Code;
use berth_shared::process::Identity;
use berth_shared::terminal::Cause;

use crate::remains::{hasty, start_gateway, worker_of};
use crate::support::*;

/// Starts `berth init`, which the harness then takes for the gateway.
async fn start_init(flags: &[&str]) -> (Server, Client) {
    let mut server = hasty().prepare().unwrap();
    let mut command = server.command();
    command.args(["init", "--json", "--listen", "0"]).args(flags);
    server.start_with(command).await.unwrap();
    let client = loaded(&server).await;
    (server, client)
}

async fn gateway_of(server: &Server) -> Identity {
    identity(cli(server, &["stats"]).await["pid"].as_u64().unwrap() as u32)
}

/// Waits for the line of another gateway, and connects to it.
async fn next_gateway(server: &mut Server) -> Client {
    while !server.next_line().await.unwrap().contains("loginUrl") {
        assert!(server.is_running(), "berth init has exited");
    }
    loaded(server).await
}

async fn stop_init(server: &mut Server) {
    assert!(server.kill(Signal::TERM).await.unwrap().success());
    server.none_left().await.unwrap();
}

fn write_config(server: &Server, text: &str) {
    std::fs::create_dir_all(server.config_home().join("berth")).unwrap();
    std::fs::write(server.config_home().join("berth/config.toml"), text).unwrap();
}

#[tokio::test]
async fn a_gateway_that_hangs_or_is_stopped_is_replaced_with_the_same_flags() {
    let flags = ["--watchdog", "5s", "--orca", "--fleet-memory-max", "1G"];
    let (mut server, client) = start_init(&flags).await;
    let terminal = shell(&client).await;
    let hung = gateway_of(&server).await;
    signal(&hung, Signal::STOP);
    next_gateway(&mut server).await;
    assert!(!is_alive(&hung));

    cli(&server, &["stop"]).await;
    let client = next_gateway(&mut server).await;
    assert_responds(&client, &terminal.id).await;
    assert_eq!(cli(&server, &["stats"]).await["fleet"]["limits"]["memoryMax"], 1 << 30);
    let doctor = server.run(&["doctor"], b"").await.unwrap().stdout;
    assert!(doctor.contains("`berth init` watches the server"), "{doctor}");
    stop_init(&mut server).await;
}

#[tokio::test]
async fn a_bad_setting_ends_it_unless_that_would_end_a_terminal() {
    let (mut server, client) = start_init(&[]).await;
    let terminal = shell(&client).await;
    write_config(&server, "listne = 1");
    assert_eq!(cli_error(&server, &["init"]).await.code, Code::InvalidConfig);

    signal(&gateway_of(&server).await, Signal::KILL);
    for _ in 0..2 {
        assert!(server.next_line().await.unwrap().contains("invalid_config"));
    }
    write_config(&server, "");
    assert_responds(&next_gateway(&mut server).await, &terminal.id).await;
    stop_init(&mut server).await;
}

#[tokio::test]
async fn a_stop_between_two_gateways_saves_screens_and_lets_programs_finish() {
    let (mut server, client) = start_init(&[]).await;
    let script = "trap 'touch ~/finished; exit' HUP TERM INT; echo up; \
                  until [ -e ~/go ]; do sleep 0.05; done; echo unsaved; touch ~/said; read line";
    let terminal = sh(&client, script).await;
    let worker = worker_of(&wait_for_text(&client, &terminal.id, "up").await);
    // After a few failed starts, the pause before the next is long enough to stop in.
    write_config(&server, "listne = 1");
    signal(&gateway_of(&server).await, Signal::KILL);
    std::fs::write(server.home().join("go"), "").unwrap();
    eventually("the program's output", async || server.home().join("said").exists()).await;
    let ends = async || server.log().matches("the server has ended").count() >= 5;
    eventually("several failed starts", ends).await;
    write_config(&server, "");
    stop_init(&mut server).await;
    assert!(server.home().join("finished").exists() && !is_alive(&worker));

    std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
    let client = start_gateway(&mut server).await;
    let ended = wait_for_exit(&client, &terminal.id).await;
    assert_eq!((ended.exit.unwrap().cause, ended.closed_at), (Cause::Lost, None));
    assert_eq!(read(&client, &terminal.id).await[..2], ["up", "unsaved"]);
    finish(server).await;
}
