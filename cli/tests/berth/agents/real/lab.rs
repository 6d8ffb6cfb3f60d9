//! A server, a repository and a model for one kind of agent, and the steps that its user takes.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use berth_client::Client;
use berth_shared::ids::TerminalId;
use berth_shared::methods::*;
use berth_shared::status::{Question, Status, StatusState};
use berth_shared::terminal::Terminal;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::kinds::{Kind, PROFILE};
use crate::remains::*;
use crate::streams::viewer::Viewer;
use crate::support::*;
use crate::worktrees::init;

/// The sizes at which screens are recorded: a phone's, a wide one, and last the default.
const RECORDED_SIZES: [(u32, u32); 3] = [(48, 32), (170, 45), (120, 40)];

pub struct Lab {
    pub kind: &'static Kind,
    pub server: Server,
    pub client: Client,
    _model: Child,
}

/// What the model has logged so far.
pub fn turns(root: &Path) -> Vec<Value> {
    let log = std::fs::read_to_string(root.join("model.log")).unwrap_or_default();
    log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

pub async fn screen(client: &Client, id: &TerminalId) -> berth_shared::Result<String> {
    let read = TerminalRead { screen: Some(true), ..TerminalRead::all(id.clone()) };
    Ok(client.call(read).await?.lines.join("\n"))
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

impl Lab {
    /// The agents are found, and find their keys, only through the user's `~/.profile`.
    pub async fn start(kind: &'static Kind) -> Self {
        let devices = std::fs::read_to_string("/proc/net/route").unwrap();
        assert!(devices.lines().count() <= 1, "there is a network: use agent-tests/run");
        let mut server = hasty().prepare().unwrap();
        let mut model = Command::new("node");
        model.arg(checkout().join("agent-tests/model.mjs")).arg(server.root().join("model.log"));
        let mut model = model.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(model.stdout.take().unwrap()).lines().next_line().await;
        let port = port.unwrap().unwrap();
        let programs = checkout().join("agent-tests/node_modules/.bin");
        let profile = format!("export PATH={programs:?}:$PATH{PROFILE}");
        for (name, text) in kind.settings.iter().copied().chain([(".profile", profile.as_str())]) {
            let path = server.home().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text.replace("PORT", &port)).unwrap();
        }
        let app = init(&server.home().join("src/app"));
        let client = start_gateway(&mut server).await;
        cli(&server, &["repo", "add", app.to_str().unwrap()]).await;
        Self { kind, server, client, _model: model }
    }

    /// Runs `berth agent ...`, which must succeed.
    pub async fn agent(&self, args: &[&str]) -> Value {
        let printed = self.server.cli(&[&["agent"], args].concat()).await.unwrap();
        assert!(printed.status.success(), "{args:?}: {printed:?}\n{}", self.screens().await);
        printed.json().unwrap()
    }

    pub async fn start_agent(&self, name: &str, prompt: &str) -> Terminal {
        let args = ["start", "--repo", "app", "--name", name, "--prompt", prompt, "--"];
        serde_json::from_value(self.agent(&[&args[..], &[self.kind.name]].concat()).await).unwrap()
    }

    /// Waits as a user does, and checks the state that ends the wait.
    pub async fn expect(&self, id: &TerminalId, state: StatusState) -> Status {
        let waited = self.agent(&["wait", id.as_str(), "--timeout", "55s"]).await;
        let status: Status = serde_json::from_value(waited["status"].clone()).unwrap();
        assert_eq!(status.state, state, "{status:?}\n{}", self.screens().await);
        status
    }

    pub async fn question(&self, id: &TerminalId, words: &str) -> Question {
        let status = self.expect(id, StatusState::NeedsInput).await;
        let question = status.question.clone().filter(|question| question.text.contains(words));
        let screens = self.screens().await;
        question.unwrap_or_else(|| panic!("{words:?} is not asked: {status:?}\n{screens}"))
    }

    /// Picks the first choice that begins with `words`.
    pub async fn answer(&self, id: &TerminalId, question: &Question, words: &str) {
        let index = question.choices.iter().position(|choice| choice.starts_with(words));
        let number = (index.unwrap_or_else(|| panic!("{words:?}: {question:?}")) + 1).to_string();
        self.agent(&[
            "answer",
            id.as_str(),
            "--question",
            question.id.as_str(),
            "--choice",
            &number,
        ])
        .await;
    }

    /// Tells a message with this tag, waits, and checks that it is the one that was answered.
    pub async fn converse(&self, id: &TerminalId, tag: &str) {
        self.agent(&["tell", id.as_str(), &format!("Hello [{tag}]")]).await;
        self.expect(id, StatusState::Idle).await;
        assert_eq!(self.result(id).await, format!("Answer to {tag}."), "{}", self.screens().await);
    }

    pub async fn result(&self, id: &TerminalId) -> String {
        self.agent(&["result", id.as_str()]).await["text"].as_str().unwrap().to_owned()
    }

    /// Presses keys at a person's pace, so that two Escapes are not read as one sequence.
    pub async fn press(&self, id: &TerminalId, keys: &[&str]) {
        for key in keys {
            cli(&self.server, &["terminal", "send", id.as_str(), "--keys", key]).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Attaches a viewer whose window then loses the focus.
    pub async fn look_away(&self, id: &TerminalId) -> Viewer {
        let mut viewer = Viewer::join(&self.client, id).await;
        viewer.type_through("\x1b[O").await;
        viewer
    }

    pub async fn until_shown(&self, id: &TerminalId, words: &str) {
        let shows = async || screen(&self.client, id).await.unwrap().contains(words).then_some(());
        let shown = berth_loadtest::wait::until(words, shows).await;
        assert!(shown.is_ok(), "{shown:?}\n{}", self.screens().await);
    }

    /// Every terminal's screen and signs, for a failure's message.
    pub async fn screens(&self) -> String {
        let mut all = String::new();
        for Terminal { id, messages, .. } in list(&self.client).await {
            let signs =
                self.server.run(&["agent", "explain", id.as_str()], b"").await.unwrap().stdout;
            let shown = screen(&self.client, &id).await.unwrap_or_default();
            all += &format!("===== {id}\n{shown}\n{signs}{messages:?}\n");
        }
        all
    }

    /// With `BERTH_RECORD` set to a folder, saves the screen there at several sizes.
    pub async fn record(&self, id: &TerminalId, scene: &str) {
        let Some(folder) = std::env::var_os("BERTH_RECORD") else { return };
        for (cols, rows) in RECORDED_SIZES {
            self.client.call(TerminalResize { id: id.clone(), cols, rows }).await.unwrap();
            // A spinner never lets the screen rest, so there is nothing to wait for.
            tokio::time::sleep(Duration::from_secs(2)).await;
            let attach = TerminalAttach { history: Some(false), ..TerminalAttach::new(id.clone()) };
            let snapshot = Viewer::join_with(&self.client, attach).await.snapshot;
            let name = format!("{}.{scene}.{cols}x{rows}.raw", self.kind.name);
            std::fs::write(Path::new(&folder).join(name), snapshot).unwrap();
        }
    }

    /// The tags of the messages that the model has got for `agent`, in their order.
    pub fn messages_of(&self, agent: &str) -> Vec<String> {
        let tag = |turn: &Value| turn["tag"].as_str().unwrap().trim_matches(['[', ']']).to_owned();
        let mut turns = turns(self.server.root());
        turns.retain(|turn| turn["message"].is_string() && tag(turn).starts_with(agent));
        // An agent tries again after an error. A message that it got twice is in its history twice.
        turns.dedup_by_key(|turn| turn["earlier"].clone());
        turns.iter().map(tag).collect()
    }

    /// What the model logged when the message with this tag came.
    pub fn turn(&self, tag: &str) -> Value {
        let mut turns = turns(self.server.root()).into_iter();
        turns.find(|turn| turn["tag"] == format!("[{tag}]")).unwrap()
    }
}
