//! Predictive echo. A key that shows while the link is held can only have been predicted.

use std::time::Duration;

use berth_loadtest::delayed_link::DelayedLink;

use super::*;

/// Enough for the client to predict by itself.
const SLOW: Duration = Duration::from_millis(80);
/// Typed until one of its letters is predicted, which as a rule is the second.
const WORD: &str = "qzjxkvwyqzjxkvwy";

/// The client, behind a link that the test controls.
pub struct Remote {
    pub window: Window,
    link: DelayedLink,
}

impl Remote {
    /// Opens the client behind a link that is slow enough for predictions.
    pub async fn slow(server: &Server) -> Self {
        Self::open(server, SLOW).await
    }

    async fn open(server: &Server, round_trip: Duration) -> Self {
        let link = DelayedLink::tcp(server.address(), round_trip).await.unwrap();
        add_host(server, "far", &link.url(), &server.token().await.unwrap()).await;
        Self { window: open(server, 140, 40, &["--host", "far"]).await, link }
    }

    /// Whether `text` shows after `keys`, while nothing crosses the link.
    pub async fn predicts(&self, keys: &str, text: &str) -> bool {
        self.link.hold();
        // The client answers its prefix by itself, and only after it has dealt with the keys.
        self.window.press(format!("{keys}{PREFIX}"));
        self.window.shows("w go to").await;
        self.window.press("\x03");
        hides(&self.window, "w go to").await;
        let is_shown = self.window.rows().iter().any(|row| row.contains(text));
        self.link.release();
        is_shown
    }

    /// Types after `prompt` until a letter is predicted. Returns the letters.
    pub async fn type_until_predicted(&self, prompt: &str) -> &'static str {
        self.window.shows(prompt.trim_end()).await;
        self.window.press(&WORD[..1]);
        self.window.shows(&format!("{prompt}{}", &WORD[..1])).await;
        for last in 1..WORD.len() {
            let line = format!("{prompt}{}", &WORD[..=last]);
            if self.predicts(&WORD[last..=last], &line).await {
                return &WORD[..=last];
            }
            self.window.shows(&line).await;
        }
        panic!("no letter was predicted: {:#?}", self.window.rows());
    }
}

/// `beside` is what the shell draws right of the cursor.
async fn edits_are_predicted_in(shell: &[&str], beside: &str) {
    let (server, client) = start().await;
    let id = create(&client, shell).await.id;
    let remote = Remote::slow(&server).await;
    let typed = remote.type_until_predicted("ready> ").await;
    remote.window.shows(beside).await;
    let edited = format!("ready> {typed}a漢c");
    assert!(remote.predicts("ab\x7fc\x1b[D漢", &edited).await, "{:#?}", remote.window.rows());
    mirrors(&remote.window, &client, &id, &format!("{typed}a漢c")).await;
    detach(remote.window).await;
    finish(server).await;
}

#[tokio::test]
async fn edits_are_predicted_in_bash() {
    edits_are_predicted_in(&["env", "LANG=C.UTF-8", "PS1=ready> ", "bash", "--norc"], "").await;
}

#[tokio::test]
async fn edits_are_predicted_in_zsh_beside_a_right_prompt() {
    edits_are_predicted_in(
        &["env", "LANG=C.UTF-8", "PS1=ready> ", "RPS1=%?-right", "zsh", "-f"],
        "0-right",
    )
    .await;
}

#[tokio::test]
async fn edits_are_predicted_in_fish_over_a_suggestion() {
    let set_up =
        format!("function fish_prompt; printf 'ready> '; end; function {WORD}_(echo hint); end");
    edits_are_predicted_in(&["env", "LANG=C.UTF-8", "fish", "--no-config", "-C", &set_up], "_hint")
        .await;
}

#[tokio::test]
async fn a_password_prompt_that_follows_echoed_typing_shows_no_key() {
    let (server, client) = start().await;
    let script = r#"
        read -p 'name0 '; read -s -p 'secret0 '; echo
        read -p 'name1 '; read -s -n 99 -p 'secret1 '; echo
        read -p 'name2 '; python3 -c 'import getpass; getpass.getpass("secret2 ")'
        read -p 'name3 '; stty -echo; printf 'secret3 '; while read -s -n 1; do printf '*'; done"#;
    // The window shows a terminal's command, so the prompts must not be in that.
    let path = server.home().join("prompts");
    std::fs::write(&path, script).unwrap();
    let id = create(&client, &["env", "LANG=C.UTF-8", "bash", path.to_str().unwrap()]).await.id;
    let remote = Remote::slow(&server).await;
    for (number, stars) in ["", "", "", "*"].into_iter().enumerate() {
        let typed = remote.type_until_predicted(&format!("name{number} ")).await;
        wait_for_text(&client, &id, &format!("name{number} {typed}")).await;
        // This client has pressed no key that would warn it.
        send(&client, &id, "\r").await;
        remote.window.shows(&format!("secret{number}")).await;
        assert!(!remote.predicts("Ж", "Ж").await, "{:#?}", remote.window.rows());
        remote.window.press("*");
        remote.window.shows(format!("secret{number} {stars}{stars}").trim_end()).await;
        assert!(!remote.predicts("Я", "Я").await, "{:#?}", remote.window.rows());
        remote.window.press("\r");
    }
    detach(remote.window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_fast_link_shows_no_prediction() {
    let (server, client) = start().await;
    create(&client, &["sh", "-c", "printf 'ready> '; cat"]).await;
    let remote = Remote::open(&server, Duration::ZERO).await;
    remote.window.shows("ready>").await;
    // A busy host can make the first round trips look slow, but not all of these.
    for last in 0..WORD.len() {
        remote.window.press(&WORD[last..=last]);
        remote.window.shows(&format!("ready> {}", &WORD[..=last])).await;
    }
    assert!(!remote.predicts("Ж", "Ж").await);
    remote.window.shows(&format!("{WORD}Ж")).await;
    detach(remote.window).await;
    finish(server).await;
}
