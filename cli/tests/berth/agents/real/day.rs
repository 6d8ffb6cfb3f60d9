//! One agent's day, from its first run to its release, with a second one beside it.

use std::path::Path;
use std::time::Duration;

use berth_shared::Code;
use berth_shared::message::MessageState;
use berth_shared::status::StatusState::{Idle, NeedsInput, Working};
use berth_shared::terminal::Terminal;

use super::kinds::Kind;
use super::lab::{Lab, screen};
use super::truth::Referee;
use crate::remains::*;
use crate::support::*;

/// The manual's promise.
const LONGEST_WRONG_STATUS: Duration = Duration::from_secs(2);
/// It marks its start and its end, and says where it ran.
const COMMAND: &str =
    "touch running; sleep 3; printenv BERTH_TERMINAL_ID BERTH_PORT > ran; rm running";

pub async fn live(kind: &'static Kind) {
    let mut lab = Lab::start(kind).await;
    let referee = Referee::start(&lab);
    let one = lab.start_agent("one", &format!("RUN{{{COMMAND}}} [one-1]")).await;
    first_run(&lab, &one).await;
    lab.question(&one.id, kind.permission[0]).await;
    let two = lab.start_agent("two", &format!("RUN{{{COMMAND}}} [two-1]")).await;
    permission(&mut lab, &one).await;
    second_agent(&lab, &one, &two).await;
    interrupt_and_draft(&lab, &one).await;
    error_and_suspension(&lab, &one).await;
    sleep_and_reboot(&mut lab, &one).await;

    let told: Vec<_> = (1..=9).map(|number| format!("one-{number}")).collect();
    assert_eq!(lab.messages_of("one"), told);
    assert_eq!(lab.messages_of("two"), ["two-1"]);
    let settings = std::fs::read_to_string(lab.server.home().join(kind.settings[0].0)).unwrap();
    assert!(!["hook", "mcp", "plugin"].iter().any(|it| settings.contains(it)), "{settings}");
    let (longest, what) = referee.worst();
    println!("{}: the longest wrong status lasted {longest:.2?}", kind.name);
    assert!(
        longest <= LONGEST_WRONG_STATUS || std::env::var_os("BERTH_RECORD").is_some(),
        "{what}"
    );
    assert_eq!(lab.agent(&["release", "one", "--force"]).await["removed"], true);
    finish(lab.server).await;
}

/// The prompt waits behind each dialog, which only its user answers.
async fn first_run(lab: &Lab, one: &Terminal) {
    for (number, (words, choice)) in lab.kind.first_run.iter().enumerate() {
        lab.question(&one.id, words).await;
        lab.record(&one.id, &format!("first-run-{}", number + 1)).await;
        let question = lab.question(&one.id, words).await;
        assert_eq!(show(&lab.client, &one.id).await.messages[0].state, MessageState::Queued);
        lab.answer(&one.id, &question, choice).await;
    }
}

/// Nothing but an answer makes the question go: no text, no arrow key, no message and no crash.
async fn permission(lab: &mut Lab, one: &Terminal) {
    let (id, [words, allow, _]) = (one.id.as_str(), lab.kind.permission);
    lab.record(&one.id, "permission").await;
    let question = lab.question(&one.id, words).await;
    assert!(question.text.contains("touch running"), "{question:?}");
    let submit = ["terminal", "send", id, "--submit", "--text", "No, do not do that"];
    assert_eq!(cli_error(&lab.server, &submit).await.code, Code::NotTaken);
    let long: String =
        (1..=300).map(|number| format!("Line {number} of a long brief.\n")).collect();
    assert_eq!(
        lab.agent(&["tell", "one", &format!("[one-2] {long}LONG{{150}}")]).await["state"],
        "queued"
    );
    lab.press(&one.id, &["down", "right"]).await;
    lab.look_away(&one.id).await;
    lab.client = restart(&mut lab.server, Signal::KILL).await;
    let stale = ["agent", "answer", "one", "--question", "q_earlier", "--choice", "1"];
    assert_eq!(cli_error(&lab.server, &stale).await.code, Code::QuestionChanged);
    assert_eq!(cli_error(&lab.server, &["agent", "sleep", "one"]).await.code, Code::NotIdle);
    assert_eq!(lab.question(&one.id, words).await, question);
    assert!(
        !Path::new(&one.cwd).join("running").exists() && !Path::new(&one.cwd).join("ran").exists()
    );

    lab.answer(&one.id, &question, allow).await;
    lab.expect(&one.id, Idle).await;
    let result = lab.result(&one.id).await;
    let lines: Vec<_> = (1..=150).map(|number| format!("- line {number} of the answer")).collect();
    assert_eq!(result.lines().map(str::trim).collect::<Vec<_>>(), lines);
    let turn = lab.turn("one-2");
    assert!(turn["message"].as_str().unwrap().contains(&long), "{turn}");
    assert_eq!(turn["hasBerthTools"], lab.kind.has_hooks);
    lab.record(&one.id, "idle").await;
}

/// Each has its own terminal and port, and the release of one leaves the other alone.
async fn second_agent(lab: &Lab, one: &Terminal, two: &Terminal) {
    let question = lab.question(&two.id, lab.kind.permission[0]).await;
    lab.answer(&two.id, &question, lab.kind.permission[1]).await;
    let waited = lab.agent(&["wait", "one", "two"]).await;
    assert_eq!(waited["agents"][1]["status"]["state"], "idle", "{waited}");
    let [first, second] =
        [one, two].map(|it| std::fs::read_to_string(Path::new(&it.cwd).join("ran")).unwrap());
    assert!(first.starts_with(one.id.as_str()) && second.starts_with(two.id.as_str()));
    assert_ne!(first.lines().nth(1).unwrap(), second.lines().nth(1).unwrap());
    assert_eq!(lab.result(&two.id).await, "The command has run.");
    assert_eq!(lab.agent(&["release", "two", "--force"]).await["removed"], true);
}

/// No hook tells of an interrupt or a refusal, and a message never joins a draft.
async fn interrupt_and_draft(lab: &Lab, one: &Terminal) {
    lab.agent(&["tell", "one", "STREAM{60} [one-3]", "--wait"]).await;
    lab.until_shown(&one.id, "word8").await;
    lab.record(&one.id, "working").await;
    send(&lab.client, &one.id, "my draft").await;
    lab.until_shown(&one.id, "word16").await;
    assert_eq!(show(&lab.client, &one.id).await.status.state, Working);
    lab.press(&one.id, lab.kind.interrupt).await;
    lab.expect(&one.id, Idle).await;
    lab.record(&one.id, "draft").await;
    let _viewer = lab.look_away(&one.id).await;
    lab.agent(&["tell", "one", "RUN{touch refused} [one-4]"]).await;
    let held = lab.expect(&one.id, NeedsInput).await;
    assert!(held.message.unwrap().contains("draft"));
    assert!(screen(&lab.client, &one.id).await.unwrap().contains("my draft"));
    lab.press(&one.id, &["ctrl-u"]).await;
    lab.until_shown(&one.id, lab.kind.permission[0]).await;
    let question = lab.question(&one.id, lab.kind.permission[0]).await;
    lab.answer(&one.id, &question, lab.kind.permission[2]).await;
    lab.expect(&one.id, Idle).await;
    assert!(!Path::new(&one.cwd).join("refused").exists());
    assert!(!lab.turn("one-4")["message"].as_str().unwrap().contains("draft"));
}

async fn error_and_suspension(lab: &Lab, one: &Terminal) {
    let submit = ["terminal", "send", one.id.as_str(), "--submit", "--text", "FAIL{400} [one-5]"];
    cli(&lab.server, &submit).await;
    let status = lab.expect(&one.id, NeedsInput).await;
    assert!(
        status.failed && status.message.as_ref().unwrap().contains("out of credit"),
        "{status:?}"
    );
    lab.record(&one.id, "error").await;
    // Gemini has no key that suspends it: there, Ctrl-Z undoes the last edit.
    if lab.kind.leave == ["ctrl-z"] {
        lab.press(&one.id, lab.kind.leave).await;
    }
    let _viewer = lab.look_away(&one.id).await;
    lab.converse(&one.id, "one-6").await;
}

/// Each way back continues the conversation, and gives no task again.
async fn sleep_and_reboot(lab: &mut Lab, one: &Terminal) {
    let before = show(&lab.client, &one.id).await;
    let worker = worker_of(&before);
    assert_eq!(lab.agent(&["sleep", "one"]).await["exit"]["cause"], "asleep");
    wait_until_gone(&[worker]).await;
    assert_eq!(lab.result(&one.id).await, "Answer to one-6.");
    lab.agent(&["tell", "one", "Wake up [one-7]"]).await;
    lab.converse(&one.id, "one-8").await;

    wait_for_commit(&lab.server).await;
    cut_power(&lab.server);
    lab.client = start_gateway(&mut lab.server).await;
    assert!(list(&lab.client).await.iter().all(|terminal| terminal.exit.is_some()));
    assert_eq!(lab.agent(&["resume", "--all"]).await["agents"][0]["id"], one.id.as_str());
    lab.converse(&one.id, "one-9").await;
    assert_eq!(show(&lab.client, &one.id).await.session, before.session);
    let earlier = lab.turn("one-9")["earlier"].to_string();
    assert!(["[one-1]", "[one-6]", "[one-8]"].iter().all(|tag| earlier.contains(tag)), "{earlier}");
}
