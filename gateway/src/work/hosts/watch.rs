//! Watches one host: stays connected to it, follows its events, and times its pongs.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use berth_client::{Backoff, Client};
use berth_shared::methods::{HostState, Pong, ServerPing};
use berth_shared::stats::Status;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, pacing};
use tokio::time::{sleep, timeout};

use super::HostService;
use super::table::{Assignment, Connection, Entry};

const PING_INTERVAL: Duration = Duration::from_secs(1);
/// A pong that takes longer makes a host `slow`. A bad mobile link takes half of it.
const SLOW: Duration = Duration::from_secs(1);
/// A host that takes longer for a pong, or to be reached at all, is `gone`.
const GONE: Duration = Duration::from_secs(6);
/// After a refusal, or finding this server itself, the next try will go the same way.
const LONG_PAUSE: Duration = Duration::from_secs(10);

/// Runs until the host is removed, and holds a connection for as long as hosts are wanted.
pub async fn run(service: Arc<HostService>, assignment: Assignment) {
    let watcher = Watcher { service: &service, assignment: &assignment };
    let watch = async {
        loop {
            service.wanted().await;
            tokio::select! {
                never = Box::pin(watcher.stay_connected()) => match never {},
                () = service.unwanted() => {}
            }
            watcher.update(|entry| {
                entry.disconnect();
                entry.set_state(HostState::Connecting, None);
            });
        }
    };
    assignment.removed.run_until_cancelled::<_>(watch).await;
}

struct Watcher<'a> {
    service: &'a HostService,
    assignment: &'a Assignment,
}

fn silent() -> Error {
    Error::new(Code::Unreachable, format!("it has not answered for {} s", GONE.as_secs()))
}

impl Watcher<'_> {
    fn update(&self, change: impl FnOnce(&mut Entry)) {
        self.service.table.send_modify(|table| table.update(self.assignment, change));
    }

    async fn stay_connected(&self) -> Infallible {
        let Assignment { name, try_now, .. } = self.assignment;
        let mut backoff = Backoff::default();
        let mut last_problem = None;
        loop {
            let error = match timeout(GONE, self.connect()).await.unwrap_or_else(|_| Err(silent()))
            {
                Ok((connection, pong)) => {
                    let Err(error) = self.follow(connection, pong, &mut backoff).await;
                    error
                }
                Err(error) => error,
            };
            let is_refused = matches!(error.code, Code::Unauthorized | Code::Forbidden);
            let is_self = error.code == Code::AlreadyExists;
            if !is_self
                && last_problem.replace(error.message.clone()) != Some(error.message.clone())
            {
                tracing::warn!(host = name, cause = ?error.message, "a host is out of reach");
            }
            self.update(|entry| {
                entry.disconnect();
                entry.failures += 1;
                let state = if is_refused { HostState::Refused } else { HostState::Gone };
                entry.set_state(state, Some(error.message));
                entry.is_self |= is_self;
            });
            tokio::select! {
                () = try_now.notified() => {}
                () = sleep(LONG_PAUSE) => {}
                () = backoff.pause(), if !is_refused && !is_self => {}
            }
        }
    }

    async fn connect(&self) -> Result<(Connection, Pong)> {
        let route = Arc::new(self.service.dialer.locate(&self.assignment.host).await?);
        let opened =
            route.open(&format!("/ws?{}&{}", pacing::QUERY, pacing::DEFLATE_QUERY)).await?;
        let client = Client::upgraded(opened.stream, opened.paced).await;
        let pong = client.call(ServerPing {}).await?;
        if pong.host.as_ref().is_some_and(|facts| facts.id == self.service.own.id) {
            return Err(Error::new(Code::AlreadyExists, "it is this server"));
        }
        // A cluster gives an ended pod's address to another, while the DNS may still have it cached.
        if let Some((facts, discovery)) =
            pong.host.as_ref().zip(self.service.config.discover.as_ref())
            && [&facts.name, &self.assignment.name].iter().all(|name| discovery.has_name(name))
            && facts.name != self.assignment.name
        {
            return Err(Error::new(
                Code::Unreachable,
                format!("its address leads to {}", facts.name),
            ));
        }
        Ok((Connection { route, client, removed: self.assignment.removed.clone() }, pong))
    }

    /// Follows a host until its connection ends or it stops answering.
    async fn follow(
        &self,
        connection: Connection,
        first: Pong,
        backoff: &mut Backoff,
    ) -> Result<Infallible> {
        let client = &connection.client;
        self.update(|entry| {
            entry.connection = Some(connection.clone());
            match first.status {
                Status::Ok => entry.set_facts(first.host.clone()),
                _ => set_pong(entry, first.clone()),
            }
        });
        let mut events = loop {
            match client.subscribe_json(None).await {
                // Its work plane is stuck.
                Err(error) if error.code == Code::Timeout => {}
                subscribed => break subscribed?,
            }
        };
        let apply = |entry: &mut Entry, event| {
            entry.digest.get_or_insert_default().apply(&event, Timestamp::now());
        };
        // Without pacing no pong overtakes the snapshot, so none is timed until that has come.
        let Some(snapshot) = events.recv().await else { return Err(client.ended().await) };
        self.update(|entry| {
            apply(entry, snapshot);
            entry.is_current = true;
            set_pong(entry, first);
        });
        *backoff = Backoff::default();
        let listen = async {
            while let Some(event) = events.recv().await {
                self.update(|entry| apply(entry, event));
            }
            Err(client.ended().await)
        };
        tokio::select! {
            ended = listen => ended,
            ended = self.ping(client) => ended,
        }
    }

    async fn ping(&self, client: &Client) -> Result<Infallible> {
        loop {
            sleep(PING_INTERVAL).await;
            let mut call = pin!(client.call(ServerPing {}));
            if let Ok(pong) = timeout(SLOW, &mut call).await {
                let pong = pong?;
                self.update(|entry| set_pong(entry, pong));
                continue;
            }
            let problem = format!("it takes over {} s to answer", SLOW.as_secs());
            self.update(|entry| entry.set_state(HostState::Slow, Some(problem)));
            timeout(GONE - SLOW, call).await.map_err(|_| silent())??;
        }
    }
}

fn set_pong(entry: &mut Entry, Pong { status, host }: Pong) {
    let problem = match status {
        Status::Ok => None,
        Status::Degraded => Some("its disk is stalled, full or failing"),
        Status::Starting => Some("it is starting"),
        Status::Stopping => Some("it is stopping"),
        Status::Stuck => Some("its work plane is stuck"),
    };
    let state = if problem.is_some() { HostState::Degraded } else { HostState::Ok };
    entry.set_state(state, problem.map(str::to_owned));
    entry.set_facts(host);
}
