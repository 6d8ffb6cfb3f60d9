//! Output that never ends a line, a string or a character costs a worker bounded memory.

use berth_shared::methods::TerminalWait;
use berth_shared::terminal::Condition;
use berth_shared::time::Span;

use super::viewer::Viewer;
use super::*;

/// Below each flood, and above the history's cap with a snapshot and a checkpoint of it.
const GROWTH_KIB: u64 = 16 * 1024;

/// Runs a flood past a viewer that has stopped, and attaches another afterwards.
async fn assert_bounded(flood: &str) {
    let (server, client) = start().await;
    let script =
        format!(r"step; stty -opost; {flood}; stty opost; printf '\e\\\nover\n'; step; exit");
    let id = scripted(&client, &script).await;
    let worker = show(&client, &id).await.worker_pid.unwrap();
    let worker = procfs::process::Process::new(worker.cast_signed()).unwrap();
    let peak = || worker.status().unwrap().vmhwm.unwrap();
    let (before, _stopped) = (peak(), Viewer::join(&client, &id).await);

    send(&client, &id, "\n").await;
    let wait = TerminalWait::new(id.clone(), Condition::Text(r"^over\n".to_owned()));
    client.call(TerminalWait { timeout: Some(Span(10 * PATIENCE)), ..wait }).await.unwrap();
    let mut viewer = Viewer::join(&client, &id).await;
    assert!(viewer.shows("over"));
    assert!(viewer.received < 64 * 1024, "the screen took {} bytes", viewer.received);
    viewer.converge(&client).await;
    assert!(viewer.received < 4 << 20, "the history took {} bytes", viewer.received);
    assert!(peak() - before < GROWTH_KIB, "the worker grew from {before} to {} KiB", peak());
    println!("the worker grew from {before} to {} KiB", peak());
    finish(server).await;
}

#[tokio::test]
async fn a_line_that_never_ends() {
    assert_bounded(r"head -c 40M /dev/zero | tr '\0' x").await;
}

#[tokio::test]
#[ignore = "takes minutes on a busy machine"]
async fn a_line_of_two_gigabytes() {
    assert_bounded(r"head -c 2G /dev/zero | tr '\0' x").await;
}

#[tokio::test]
async fn a_control_string_that_never_ends() {
    assert_bounded(r"printf '\e]0;'; head -c 24M /dev/zero | tr '\0' x").await;
}

#[tokio::test]
async fn combining_marks_that_never_end() {
    assert_bounded(r"printf e; yes $'\xcc\x81' | tr -d '\n' | head -c 24M").await;
}
