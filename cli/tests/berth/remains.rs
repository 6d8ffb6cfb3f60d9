//! What a server leaves in its directories and in the process table, to look at and to alter.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use berth_client::Client;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalList, WorkspaceGet};
use berth_shared::process::Identity;
use berth_shared::terminal::Terminal;
use berth_shared::workspace::Tab;
use rusqlite::Connection;
use serde_json::Value;

use crate::support::*;

/// Starts one process of each kind that is known to outlive a terminal, and notes their pids.
const STRAGGLERS: &str = r#"
note='echo $$ >> "$HOME/$BERTH_TERMINAL_ID.pids"'
sh -c "$note; exec sleep 600" &
nohup sh -c "$note; exec sleep 600" > /dev/null 2>&1 &
setsid sh -c "$note; exec sleep 600" &
(setsid sh -c "$note; exec sleep 600" &)
(setsid sh -c "$note; kill -STOP \$\$" &)
sh -c "trap '' INT HUP TERM; $note; exec sleep 600" &
mkdir "${TMPDIR:?}/cache" && touch "$TMPDIR/cache/file" && chmod 500 "$TMPDIR/cache"
echo planted
"#;
const STRAGGLER_COUNT: usize = 6;

/// A server that does not wait long before SIGKILL.
pub fn hasty() -> Builder {
    builder().env("BERTH_TERMINAL_GRACE", "200ms")
}

/// An interactive shell with stragglers and a TMPDIR in use, and all of its processes.
pub async fn shell_with_stragglers(server: &Server, client: &Client) -> (Terminal, Vec<Identity>) {
    let terminal = shell(client).await;
    let file = |extension| server.home().join(format!("{}.{extension}", terminal.id));
    std::fs::write(file("sh"), STRAGGLERS).unwrap();
    send(client, &terminal.id, ". ./$BERTH_TERMINAL_ID.sh\r").await;
    wait_for_text(client, &terminal.id, "planted").await;
    let pids = until("the stragglers to start", async || {
        let noted = std::fs::read_to_string(file("pids")).ok()?;
        (noted.lines().count() == STRAGGLER_COUNT).then_some(noted)
    })
    .await;
    let pids = pids.lines().map(|pid| pid.parse().unwrap());
    let processes: Vec<_> =
        pids.chain(terminal.pid).chain(terminal.worker_pid).map(identity).collect();
    processes.iter().for_each(|process| server.track(process.clone()));
    (terminal, processes)
}

#[track_caller]
pub fn assert_gone(processes: &[Identity]) {
    let left = processes.iter().filter(|process| is_alive(process));
    let left: Vec<_> = left.map(berth_loadtest::process::describe).collect();
    assert!(left.is_empty(), "still alive: {left:?}");
}

pub async fn wait_until_gone(processes: &[Identity]) {
    eventually("processes to end", async || !processes.iter().any(is_alive)).await;
}

pub fn worker_of(terminal: &Terminal) -> Identity {
    identity(terminal.worker_pid.unwrap())
}

pub async fn store_worker(server: &Server) -> Identity {
    let is_store = |process: &Identity| {
        std::fs::read(format!("/proc/{}/cmdline", process.pid))
            .is_ok_and(|words| words.ends_with(b"__worker\0store\0"))
    };
    until("a store worker", async || server.processes().into_iter().find(is_store)).await
}

/// Ends the gateway with `signal`, and waits until nothing has the database open.
pub async fn stop_gateway(server: &mut Server, signal: Signal) {
    let store = store_worker(server).await;
    server.kill(signal).await.unwrap();
    wait_until_gone(&[store]).await;
}

pub async fn start_gateway(server: &mut Server) -> Client {
    server.start().await.unwrap();
    loaded(server).await
}

/// Waits until the store has every record: a token is acknowledged only after all before it.
pub async fn wait_for_commit(server: &Server) {
    eventually("a commit", async || server.token().await.is_ok()).await;
}

/// Leaves what a power cut leaves: no process, no tmpfs, and records of another boot.
pub fn cut_power(server: &Server) {
    server.kill_all().unwrap();
    std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
    let renumber = "UPDATE records SET body = replace(body, ?, 'an-earlier-boot')";
    database(server).execute(renumber, [&server.gateway().boot]).unwrap();
}

/// In one step, since living workers put files back faster than they can all be deleted.
pub fn delete_runtime_dir(server: &Server) {
    let runtime = &server.runtime_dir().0;
    let deleted = runtime.with_extension("deleted");
    std::fs::rename(runtime, &deleted).unwrap();
    std::fs::remove_dir_all(deleted).unwrap();
}

/// Only while no store worker runs.
pub fn database(server: &Server) -> Connection {
    Connection::open(server.state_dir().join("berth.db")).unwrap()
}

pub fn schema_version(server: &Server) -> u32 {
    database(server).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// Changes a terminal's record in the store. Only while no store worker runs.
pub fn edit_stored(server: &Server, id: &TerminalId, edit: impl FnOnce(&mut Value)) {
    let (database, id) = (database(server), id.as_str());
    let body: String = database
        .query_row("SELECT body FROM records WHERE id = ?", [id], |row| row.get(0))
        .unwrap();
    let mut record: Value = serde_json::from_str(&body).unwrap();
    edit(&mut record["terminal"]);
    database
        .execute("UPDATE records SET body = ? WHERE id = ?", [&record.to_string(), id])
        .unwrap();
}

pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// A program that notes each of its starts in the home directory, and then runs `script`.
pub fn counted(script: &str) -> String {
    format!("echo >> \"$HOME/starts\"; {script}")
}

pub fn starts(server: &Server) -> usize {
    std::fs::read(server.home().join("starts")).unwrap_or_default().len()
}

/// The terminals on record, closed or not.
pub async fn list_all(client: &Client) -> Vec<Terminal> {
    client.call(TerminalList { all: Some(true) }).await.unwrap().terminals
}

pub async fn tabs(client: &Client) -> Vec<Tab> {
    client.call(WorkspaceGet {}).await.unwrap().tabs
}

/// The terminals of each tab.
pub async fn panes(client: &Client) -> Vec<Vec<TerminalId>> {
    let tabs = tabs(client).await;
    tabs.iter().map(|tab| tab.root.terminals().into_iter().cloned().collect()).collect()
}

/// A process of the test's own that a record can be made to name.
pub struct Bystander(Child);

impl Bystander {
    pub fn start() -> Self {
        let mut cat = Command::new("setsid");
        Self(cat.arg("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub fn identity(&self) -> Identity {
        identity(self.0.id())
    }

    /// It has been neither ended nor stopped.
    pub async fn assert_untouched(mut self) {
        drop(self.0.stdin.take());
        let status = until("the bystander to finish", async || self.0.try_wait().unwrap()).await;
        assert!(status.success(), "{status}");
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
