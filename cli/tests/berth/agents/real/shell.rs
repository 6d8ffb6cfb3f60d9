//! An agent that its user starts by hand, which gets no hooks from Berth.

use berth_shared::Code;
use berth_shared::methods::TerminalCreate;
use berth_shared::status::StatusState::Idle;

use super::kinds::Kind;
use super::lab::Lab;
use crate::support::*;

pub async fn type_in(kind: &'static Kind) {
    let lab = Lab::start(kind).await;
    let cwd = Some("~/src/app".to_owned());
    let id = lab.client.call(TerminalCreate { cwd, ..Default::default() }).await.unwrap().id;
    // Codex would leave its daemon running, as it does in any terminal.
    let flags = if kind.name == "codex" { " --no-daemon" } else { "" };
    send(&lab.client, &id, &format!("{}{flags}\r", kind.name)).await;
    for (words, choice) in kind.first_run {
        lab.until_shown(&id, words).await;
        lab.answer(&id, &lab.question(&id, words).await, choice).await;
    }
    lab.until_shown(&id, kind.ready).await;
    lab.expect(&id, Idle).await;
    lab.record(&id, "fresh").await;
    assert_eq!(show(&lab.client, &id).await.profile.as_deref(), Some(kind.name));
    super::terminal_client::typing_is_predicted(&lab, &id).await;
    lab.agent(&["tell", id.as_str(), "RUN{touch ran} [shell-1]"]).await;
    lab.answer(&id, &lab.question(&id, kind.permission[0]).await, kind.permission[1]).await;
    lab.expect(&id, Idle).await;
    assert!(lab.server.home().join("src/app/ran").exists());

    // Under a shell, Ctrl-Z is the user's, and the shell must not be told what the agent was to be.
    lab.press(&id, kind.leave).await;
    eventually("the shell", async || show(&lab.client, &id).await.profile.is_none()).await;
    assert_responds(&lab.client, &id).await;
    let error = cli_error(&lab.server, &["agent", "tell", id.as_str(), "touch told"]).await;
    assert_eq!(error.code, Code::NotTaken);
    assert_eq!(lab.messages_of("shell"), ["shell-1"]);
    finish(lab.server).await;
}
