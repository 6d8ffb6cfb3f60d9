//! Many hosts in one process. Each answers pings and lists its terminals, and none runs anything.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use berth_shared::methods::{EventsSubscribe, HostFacts, Method, Pong, ServerPing, Subscribed};
use berth_shared::stats::Status;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, RELEASE, rpc};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

/// Of a hundred terminals, so many need input, and as many again are agents that have finished.
const ASKING_PERCENT: usize = 2;

/// The hosts `sim-0`, `sim-1` and so on, each under a base path of that name. They end with this.
pub struct SimulatedHosts {
    /// What a relay's `hosts.toml` says of them.
    pub file: String,
    _server: JoinSet<()>,
}

impl SimulatedHosts {
    pub async fn start(hosts: usize, terminals: usize) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let entry = |n| format!("[sim-{n}]\nurl = \"http://{address}/sim-{n}\"\ntoken = \"any\"\n");
        let since = Arc::new(json!(Timestamp::now()));
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut sockets = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                sockets.spawn(serve(stream, terminals, since.clone()));
            }
        });
        Ok(Self { file: (0..hosts).map(entry).collect(), _server: server })
    }
}

async fn serve(stream: TcpStream, terminals: usize, since: Arc<Value>) -> Result<()> {
    let mut name = String::new();
    #[allow(clippy::result_large_err, reason = "the library sets the type")]
    let note_name = |request: &Request, response: Response| {
        name = request.uri().path().split('/').nth(1).unwrap_or_default().to_owned();
        Ok(response)
    };
    let mut socket = tokio_tungstenite::accept_hdr_async(stream, note_name).await?;
    while let Some(message) = socket.next().await {
        let Message::Text(text) = message? else { continue };
        let request: Value = serde_json::from_str(&text)?;
        let success =
            |result: Value| Message::text(rpc::success(&request["id"], &result.to_string()));
        match request["method"].as_str() {
            Some(ServerPing::NAME) => {
                let facts = HostFacts {
                    id: name.clone(),
                    name: name.clone(),
                    release: RELEASE.into(),
                    draining: false,
                };
                socket.send(success(json!(Pong { status: Status::Ok, host: Some(facts) }))).await?;
            }
            Some(EventsSubscribe::NAME) => {
                socket.send(success(json!(Subscribed { resumed: false }))).await?;
                let snapshot = snapshot(&name, terminals, &since);
                socket.send(Message::text(rpc::notification(rpc::EVENT, &snapshot))).await?;
            }
            _ => {
                let error = Error::new(Code::MethodNotFound, "this host is simulated");
                socket.send(Message::text(rpc::failure(&request["id"], &error))).await?;
            }
        }
    }
    Ok(())
}

/// A workspace in which every terminal is an agent, in a tab of its own.
fn snapshot(host: &str, count: usize, since: &Value) -> Value {
    let id = |n| format!("t_{host}-{n}");
    let terminal = |n: usize| {
        let state = ["needs_input", "idle"].get(n % 100 / ASKING_PERCENT).unwrap_or(&"working");
        let question = json!({ "id": "q_1", "text": "Run `npm test`?", "choices": ["Yes", "No"] });
        json!({
            "id": id(n), "state": "running", "liveness": "alive", "incarnation": 1,
            "title": format!("task-{n}"), "programTitle": null, "command": ["claude"],
            "cwd": format!("/srv/app.worktrees/task-{n}"), "worktree": null, "cols": 120, "rows": 40,
            "pid": 1000 + n, "workerPid": 2000 + n, "createdAt": since, "endedAt": null,
            "closedAt": null, "exit": null, "problem": null, "limits": {}, "outOfMemory": null,
            "status": {
                "state": state, "source": "screen", "since": since, "message": null,
                "question": (*state == "needs_input").then_some(question),
            },
            "agent": { "name": format!("task-{n}"), "repo": "r_1", "parent": null, "releasedAt": null },
        })
    };
    let tab = |n: usize| {
        json!({
            "id": format!("tab_{host}-{n}"), "worktree": null, "position": n, "title": null,
            "root": { "type": "terminal", "id": id(n) }, "createdAt": since,
        })
    };
    json!({
        "type": "snapshot", "epoch": format!("e_{host}"), "revision": 0, "loading": false,
        "terminals": (0..count).map(terminal).collect::<Value>(),
        "tabs": (0..count).map(tab).collect::<Value>(),
        "repos": [], "worktrees": [],
    })
}
