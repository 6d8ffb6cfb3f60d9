//! An agent that is started, answered and talked to in the terminal client.

use berth_shared::ids::TerminalId;
use berth_shared::status::StatusState::Idle;

use super::kinds::CLAUDE;
use super::lab::Lab;
use crate::support::*;
use crate::terminal_client::prediction::Remote;
use crate::terminal_client::{command, detach, hides, mirrors, open};

/// Types into an agent's empty input box over a slow link, and leaves it empty.
pub async fn typing_is_predicted(lab: &Lab, id: &TerminalId) {
    let remote = Remote::slow(&lab.server).await;
    mirrors(&remote.window, &lab.client, id, lab.kind.ready).await;
    let typed = remote.type_until_predicted("").await;
    let longer = format!("{typed}a");
    assert!(remote.predicts("a", &longer).await, "{:#?}", remote.window.rows());
    mirrors(&remote.window, &lab.client, id, &longer).await;
    lab.press(id, &vec!["backspace"; longer.len()]).await;
    hides(&remote.window, &typed[..2]).await;
    detach(remote.window).await;
}

#[tokio::test]
#[ignore = "agent-tests/run runs it"]
async fn claude_is_started_answered_and_talked_to() {
    let mut lab = Lab::start(&CLAUDE).await;
    shell(&lab.client).await;
    let window = open(&lab.server, 140, 45, &[]).await;
    window.shows("app").await;
    command(&window, "A");
    window.shows("‹ Claude Code ›").await;
    window.press("RUN{touch ran} [one-1]\tone\r");
    let agent = until("the agent", async || list(&lab.client).await.into_iter().nth(1)).await;
    let id = &agent.id;
    let [permission, allow, _] = CLAUDE.permission;
    for (words, choice) in CLAUDE.first_run.iter().copied().chain([(permission, allow)]) {
        let question = lab.question(id, words).await;
        mirrors(&window, &lab.client, id, &question.choices[0][..2]).await;
        window.shows("It has a question").await;
        let number = question.choices.iter().position(|it| it.starts_with(choice)).unwrap() + 1;
        // The client may still hold the question before this one.
        let message = show(&lab.client, id).await.status.message.unwrap();
        let listed = format!("  {}", message.chars().take(20).collect::<String>());
        window.until(&listed, |it| it.rows()[2].starts_with(listed.trim_end())).await;
        command(&window, &format!("q{number}"));
        let is_answered = async || {
            let status = show(&lab.client, id).await.status;
            !status.question.is_some_and(|question| question.text.contains(words))
        };
        eventually("the answer to be taken", is_answered).await;
    }
    lab.expect(id, Idle).await;
    assert!(std::path::Path::new(&agent.cwd).join("ran").exists());
    hides(&window, "Needs you").await;

    window.resize(100, 35);
    eventually("the new size", async || show(&lab.client, id).await.rows == 33).await;
    lab.client = restart(&mut lab.server, Signal::KILL).await;
    window.press("\x1b[200~你好，世界\r\x02d [one-2]\x1b[201~");
    mirrors(&window, &lab.client, id, "[one-2]").await;
    window.press("\r");
    mirrors(&window, &lab.client, id, "Answer to one-2.").await;
    assert!(lab.turn("one-2")["message"].as_str().unwrap().contains("你好，世界\n"));
    detach(window).await;
    finish(lab.server).await;
}
