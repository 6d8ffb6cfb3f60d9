//! Compares the statuses that clients are told with what the agents are really doing.
//!
//! The truth comes from elsewhere than Berth's rules: the model's log says when it is being asked,
//! and plain words on the screen say when a dialog is up.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use berth_client::{Client, Endpoint};
use berth_shared::ids::MessageId;
use berth_shared::methods::TerminalList;
use berth_shared::status::StatusState;
use berth_shared::terminal::{State, Terminal};
use tokio::task::JoinHandle;

use super::kinds::Kind;
use super::lab::{Lab, screen, turns};

const INTERVAL: Duration = Duration::from_millis(100);

/// Samples every agent until it is dropped.
pub struct Referee {
    /// The longest time for which a status was wrong, and what was seen then.
    worst: Arc<Mutex<(Duration, String)>>,
    task: JoinHandle<()>,
}

impl Referee {
    pub fn start(lab: &Lab) -> Self {
        let worst = Arc::<Mutex<_>>::default();
        let endpoint = Endpoint::Unix(lab.server.runtime_dir().socket());
        let task = tokio::spawn(watch(lab.kind, lab.server.root().into(), endpoint, worst.clone()));
        Self { worst, task }
    }

    pub fn worst(&self) -> (Duration, String) {
        assert!(!self.task.is_finished(), "the referee has failed");
        self.worst.lock().unwrap().clone()
    }
}

impl Drop for Referee {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What the agent is doing; `None` if that cannot be told. `asked_about` gathers the messages whose
/// command it has asked leave to run.
fn truth(
    kind: &Kind,
    root: &std::path::Path,
    agent: &Terminal,
    shown: &str,
    asked_about: &mut HashSet<MessageId>,
) -> Option<StatusState> {
    // Gemini leaves its first dialog on the screen while it starts again.
    let shown = shown.rsplit("is restarting to apply").next().unwrap_or(shown);
    if shown.contains(kind.permission[0]) {
        let given = agent.messages.iter().filter(|message| !message.is_queued());
        asked_about.extend(given.map(|message| message.id.clone()));
    }
    let dialogs = kind.first_run.iter().map(|(words, _)| *words);
    if dialogs.chain([kind.permission[0]]).any(|words| shown.contains(words)) {
        return Some(StatusState::NeedsInput);
    }
    let turns = turns(root);
    let own =
        turns.iter().filter(|turn| turn["tag"].as_str().unwrap()[1..].starts_with(&agent.title));
    let open: i32 = own.map(|turn| if turn["event"] == "begin" { 1 } else { -1 }).sum();
    if open > 0 || std::path::Path::new(&agent.cwd).join("running").exists() {
        return Some(StatusState::Working);
    }
    // A turn lasts from a message's delivery, though the agent may draw nothing for seconds before
    // it passes the message to the model, and again before the dialog about a command.
    let latest = agent.messages.iter().rfind(|message| !message.is_queued());
    let is_under_way = latest.is_some_and(|message| {
        !turns.iter().any(|turn| message.preview.contains(turn["tag"].as_str().unwrap()))
            || (message.preview.starts_with("RUN{") && !asked_about.contains(&message.id))
    });
    if is_under_way {
        return Some(StatusState::Working);
    }
    let has_queued = agent.messages.iter().any(|message| message.is_queued());
    (shown.contains(kind.ready) && !has_queued).then_some(StatusState::Idle)
}

async fn watch(
    kind: &Kind,
    root: PathBuf,
    endpoint: Endpoint,
    worst: Arc<Mutex<(Duration, String)>>,
) {
    let mut asked_about = HashSet::new();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let Ok(client) = Client::connect(&endpoint).await else { continue };
        let mut wrong = HashMap::new();
        while let Ok(listed) = client.call(TerminalList::default()).await {
            for agent in listed.terminals.iter().filter(|it| it.state == State::Running) {
                let Ok(shown) = screen(&client, &agent.id).await else { continue };
                let told = if agent.status.failed { StatusState::Idle } else { agent.status.state };
                let Some(real) = truth(kind, &root, agent, &shown, &mut asked_about)
                    .filter(|real| *real != told)
                else {
                    wrong.remove(&agent.id);
                    continue;
                };
                let (since, earlier) =
                    wrong.entry(agent.id.clone()).or_insert((Instant::now(), shown.clone()));
                // An agent whose screen still changes has not finished, whatever the model has.
                if real == StatusState::Idle && *earlier != shown {
                    (*since, *earlier) = (Instant::now(), shown.clone());
                }
                let mut worst = worst.lock().unwrap();
                if since.elapsed() > worst.0 {
                    *worst = (
                        since.elapsed(),
                        format!(
                            "it was {real}, not {:?}:\n{earlier}\nand then\n{shown}",
                            agent.status
                        ),
                    );
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
