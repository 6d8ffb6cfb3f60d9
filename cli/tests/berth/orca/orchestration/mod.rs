//! A coordinator and its workers. The workers are stand-in agents, for which the tests report.

mod faults;
mod mail;
mod planning;
mod workers;

use berth_shared::process::Identity;

use super::*;
use crate::remains::*;

/// A server on which one terminal coordinates a run.
struct Team {
    setup: Setup,
    coordinator: Value,
    run: Value,
}

struct Worker {
    task: Value,
    dispatch: Value,
    terminal: Value,
}

impl Team {
    async fn start() -> Self {
        Self::with(with_orca()).await
    }

    async fn with(builder: Builder) -> Self {
        let mut setup = Setup::with(builder.env("BERTH_AGENTS_RESERVE", "1M")).await;
        let coordinator = setup.terminal("").await;
        let mut team = Self { setup, coordinator, run: Value::Null };
        team.run = team.ok("runCreate", json!({ "objective": "Ship" })).await["run"]["id"].take();
        team
    }

    /// Calls `orchestration.METHOD` as the CLI does in the coordinator's terminal, or in that of `from`.
    async fn keyed(&self, method: &str, mut params: Value, key: Option<&str>) -> Answer {
        let caller = if method == "check" { "terminal" } else { "from" };
        if params[caller].is_null() {
            params[caller] = self.coordinator.clone();
        }
        local_with_key(&self.setup.server, &format!("orchestration.{method}"), params, key).await
    }

    async fn call(&self, method: &str, params: Value) -> Answer {
        self.keyed(method, params, None).await
    }

    async fn ok(&self, method: &str, params: Value) -> Value {
        self.call(method, params).await.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    async fn task(&self, spec: &str) -> Value {
        self.ok("taskCreate", json!({ "spec": spec })).await["task"]["id"].take()
    }

    /// Starts a worker on a new task.
    async fn worker(&self, spec: &str) -> Worker {
        let task = self.task(spec).await;
        Worker::of(self.ok("workerStart", json!({ "task": task, "agent": "acme" })).await)
    }

    async fn statuses(&self) -> Vec<Value> {
        each(&self.ok("taskList", json!({})).await["tasks"], "status")
    }

    async fn process_of(&self, worker: &Worker) -> Identity {
        identity(show(&self.setup.owner, &id(&worker.terminal)).await.pid.unwrap())
    }

    async fn finish(self) {
        self.setup.finish().await;
    }
}

impl Worker {
    fn of(started: Value) -> Self {
        assert!(started["state"] == "ready" && started["warning"].is_null(), "{started}");
        let terminal = started["effects"].as_array().unwrap().last().unwrap()["id"].clone();
        Self { task: started["taskId"].clone(), dispatch: started["dispatchId"].clone(), terminal }
    }

    fn named(&self) -> Value {
        json!({ "dispatch": self.dispatch })
    }

    fn address(&self) -> String {
        format!("dispatch:{}", self.dispatch.as_str().unwrap())
    }

    /// Its `worker_done`.
    fn report(&self, outcome: &str) -> Value {
        let payload =
            json!({ "taskId": self.task, "dispatchId": self.dispatch, "outcome": outcome });
        json!({ "from": self.terminal, "type": "worker_done", "subject": outcome, "payload": payload.to_string() })
    }
}
