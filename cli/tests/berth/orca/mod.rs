//! The Orca adapter, driven as Orca's clients drive it.

mod agents;
mod client;
mod doors;
mod faults;
mod files;
mod git;
mod opening;
mod orchestration;
mod phone;
mod replay;
mod slow_link;
mod streams;
mod terminals;
mod worktrees;

use std::path::PathBuf;

use berth_client::Client;
use serde_json::{Value, json};

use self::client::*;
use crate::support::*;
use crate::worktrees::{init, run};

fn with_orca() -> Builder {
    builder().args(["--orca"]).env("BERTH_TERMINAL_SHELL", "bash").env("BERTH_TERMINAL_GRACE", "1s")
}

/// A server with one repository, `app`, and a paired client.
struct Setup {
    server: Server,
    owner: Client,
    offer: Value,
    remote: Remote,
    path: PathBuf,
    /// The selector of the main checkout, as clients spell it.
    main: String,
}

impl Setup {
    async fn start() -> Self {
        Self::with(with_orca()).await
    }

    async fn with(builder: Builder) -> Self {
        let mut server = crate::agents::profiles::prepare_with_acme(builder);
        server.start().await.unwrap();
        let owner = loaded(&server).await;
        let (offer, path) = (pair(&server, &[]).await, init(&server.root().join("app")));
        let mut remote = Remote::connect(&server, &offer).await;
        let repo = remote.call("repo.add", json!({ "path": path })).await.unwrap();
        let main = format!("id:{}::{}", repo["repo"]["id"].as_str().unwrap(), path.display());
        Self { server, owner, offer, remote, path, main }
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.remote.call(method, params).await.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    /// A call about the main checkout.
    async fn try_in_main(&mut self, method: &str, mut params: Value) -> Answer {
        params["worktree"] = self.main.clone().into();
        self.remote.call(method, params).await
    }

    async fn in_main(&mut self, method: &str, params: Value) -> Value {
        self.try_in_main(method, params).await.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    /// Kills the gateway, and connects to the next.
    async fn crash(&mut self) {
        self.owner = restart(&mut self.server, Signal::KILL).await;
        self.remote = Remote::connect(&self.server, &self.offer).await;
    }

    /// The handle of a new terminal in the main checkout.
    async fn terminal(&mut self, command: &str) -> Value {
        let params = json!({ "worktree": self.main, "command": command });
        self.call("terminal.create", params).await["terminal"]["handle"].take()
    }

    async fn finish(self) {
        finish(self.server).await;
    }
}

fn id(handle: &Value) -> berth_shared::ids::TerminalId {
    handle.as_str().unwrap().parse().unwrap()
}

/// One field of each item of a list.
fn each(list: &Value, name: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}
