//! The everyday calls about terminals.

use berth_client::Client;
use berth_shared::ids::{TerminalId, random};
use berth_shared::methods::{
    TerminalClose, TerminalCreate, TerminalList, TerminalRead, TerminalSend, TerminalShow,
    TerminalWait,
};
use berth_shared::terminal::{Condition, Terminal};
use berth_shared::time::Span;

use super::PATIENCE;

/// The parameters that run `command`.
pub fn running(command: &[&str]) -> TerminalCreate {
    let command = command.iter().map(|&word| word.to_owned()).collect();
    TerminalCreate { command: Some(command), ..Default::default() }
}

pub async fn create(client: &Client, command: &[&str]) -> Terminal {
    client.call(running(command)).await.unwrap()
}

/// A terminal that runs a script.
pub async fn sh(client: &Client, script: &str) -> Terminal {
    create(client, &["sh", "-c", script]).await
}

/// An interactive bash that has shown its first prompt, `ready> `.
pub async fn shell(client: &Client) -> Terminal {
    let terminal = create(client, &["env", "PS1=ready> ", "bash", "--norc", "--noprofile"]).await;
    wait_for_text(client, &terminal.id, "ready>").await;
    terminal
}

/// Types `text` as it is: end it with `\r` for Enter.
pub async fn send(client: &Client, id: &TerminalId, text: &str) {
    client.call(TerminalSend::text(id.clone(), text)).await.unwrap();
}

/// Checks that a shell runs what is typed, by output that the echo of the typing cannot match.
pub async fn assert_responds(client: &Client, id: &TerminalId) {
    let number = u32::from_le_bytes(random());
    send(client, id, &format!("echo {number}-$((6 * 7))\r")).await;
    wait_for_text(client, id, &format!("{number}-42")).await;
}

/// Waits for a regular expression to match the history or the screen. A line's end can come later
/// than its text: end the pattern with `\n` where the next step depends on the cursor's line.
pub async fn wait_for_text(client: &Client, id: &TerminalId, pattern: &str) -> Terminal {
    wait(client, id, Condition::Text(pattern.to_owned())).await
}

pub async fn wait_for_exit(client: &Client, id: &TerminalId) -> Terminal {
    wait(client, id, Condition::Exit).await
}

async fn wait(client: &Client, id: &TerminalId, condition: Condition) -> Terminal {
    let wait = TerminalWait::new(id.clone(), condition.clone());
    match client.call(TerminalWait { timeout: Some(Span(PATIENCE)), ..wait }).await {
        Ok(terminal) => terminal,
        Err(error) => {
            let last = TerminalRead { lines: Some(40), ..TerminalRead::all(id.clone()) };
            let shown = client.call(last).await.map(|read| read.lines);
            panic!("waiting for {condition:?} failed: {error:?}\nthe terminal shows {shown:#?}")
        }
    }
}

/// The history and the screen.
pub async fn read(client: &Client, id: &TerminalId) -> Vec<String> {
    client.call(TerminalRead::all(id.clone())).await.unwrap().lines
}

pub async fn show(client: &Client, id: &TerminalId) -> Terminal {
    client.call(TerminalShow { id: id.clone() }).await.unwrap()
}

pub async fn close(client: &Client, id: &TerminalId) -> Terminal {
    client.call(TerminalClose { id: id.clone() }).await.unwrap()
}

/// The terminals that are not closed.
pub async fn list(client: &Client) -> Vec<Terminal> {
    client.call(TerminalList::default()).await.unwrap().terminals
}

/// A terminal without its status, which changes by itself: for comparing two views of one that runs.
pub fn lasting(terminal: &Terminal) -> Terminal {
    Terminal { status: Default::default(), ..terminal.clone() }
}
