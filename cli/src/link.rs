//! A connection that outlasts a restart of the gateway.

use std::time::Duration;

use berth_client::{Backoff, Client, Endpoint, Stream, is_transient};
use berth_shared::methods::{AuthLogin, Method, TerminalAttach};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::output::with_progress;

/// How long a call waits for a server that went away under it: a service manager's restart.
const TIMEOUT: Duration = Duration::from_secs(15);

/// A result, both as this release understands it and as the server sent it.
pub struct Reply<T> {
    pub value: T,
    pub json: Value,
}

/// A client, with the endpoint to connect to again when its socket breaks.
#[derive(Clone)]
pub struct Link {
    pub endpoint: Endpoint,
    pub client: Client,
    /// Whether long transfers draw their progress on standard error.
    pub shows_progress: bool,
}

impl Link {
    /// Connects once, with progress turned off.
    pub async fn open(endpoint: Endpoint) -> Result<Self> {
        Ok(Self { client: Client::connect(&endpoint).await?, endpoint, shows_progress: false })
    }

    /// Connects to a server that another process is starting.
    pub async fn await_server(endpoint: Endpoint) -> Result<Self> {
        let deadline = Instant::now() + TIMEOUT;
        let mut backoff = Backoff::default();
        loop {
            match Self::open(endpoint.clone()).await {
                Err(error) if is_transient(&error) && Instant::now() < deadline => {}
                result => return result,
            }
            backoff.pause().await;
        }
    }

    /// Whether the token of this connection may only look.
    pub async fn is_read_only(&self) -> Result<bool> {
        let Endpoint::Remote { token, .. } = &self.endpoint else { return Ok(false) };
        let login = AuthLogin { token: Some(token.clone()), code: None };
        Ok(self.client.call(login).await?.access.read_only)
    }

    /// Awaits something that the server sends, with a line of progress if that takes long.
    pub async fn receive<T>(&self, answer: impl Future<Output = T>) -> T {
        match self.shows_progress {
            true => with_progress(&self.client, answer).await,
            false => answer.await,
        }
    }

    /// Makes a call that is not repeated if the connection breaks.
    pub async fn call_once<M: Method>(&self, params: &M) -> Result<Reply<M::Output>> {
        let params = serde_json::to_value(params).map_err(Error::internal)?;
        read_reply::<M>(self.receive(self.client.call_json(M::NAME, params)).await?)
    }

    /// Makes a call that is safe to repeat, and repeats it if the connection drops first.
    pub async fn call<M: Method>(&mut self, params: &M) -> Result<Reply<M::Output>> {
        let params = serde_json::to_value(params).map_err(Error::internal)?;
        read_reply::<M>(self.call_json(M::NAME, params).await?)
    }

    /// As [`Link::call`], for a method that is known by its name.
    pub async fn call_json(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut deadline = None;
        loop {
            match self.receive(self.client.call_json(method, params.clone())).await {
                Err(error) if error.code == Code::Disconnected => {
                    let deadline = *deadline.get_or_insert_with(|| Instant::now() + TIMEOUT);
                    let reopened = tokio::time::timeout_at(deadline, self.reopen()).await;
                    reopened.map_err(|_| {
                        error.hint("it has not come back; the call may have taken effect")
                    })??;
                }
                result => return result,
            }
        }
    }

    /// Makes a call that waits on `subject`, and after a restart of the gateway makes it again for
    /// the time that is left.
    pub async fn wait<M: Method>(
        &mut self,
        subject: &str,
        timeout: Span,
        within: impl Fn(Span) -> M,
    ) -> Result<Reply<M::Output>> {
        let (deadline, mut left) = (Instant::now() + timeout.0, timeout);
        loop {
            let error = match self.call_once(&within(left)).await {
                Err(error) if is_transient(&error) && error.code != Code::Timeout => error,
                result => return result,
            };
            tokio::time::timeout_at(deadline, self.reopen()).await.map_err(|_| {
                Error::new(Code::Timeout, format!("gave up on {subject} after {timeout}: {error}"))
            })??;
            let millis = deadline.saturating_duration_since(Instant::now()).as_millis();
            left = Span(Duration::from_millis(millis as u64 + 1));
        }
    }

    /// Opens a terminal's stream. A first attach fails at once; one that is made `again` is tried
    /// until it is refused for good.
    pub async fn attach(&mut self, params: TerminalAttach, again: bool) -> Result<Stream> {
        let mut backoff = Backoff::default();
        loop {
            if again {
                backoff.pause().await;
            }
            match self.client.attach(params.clone()).await {
                Err(error) if error.code == Code::Disconnected => self.reopen().await?,
                Err(error) if again && is_transient(&error) => {}
                result => return result,
            }
        }
    }

    /// Connects again, for as long as that takes. Fails only if the server refuses us.
    pub async fn reopen(&mut self) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            backoff.pause().await;
            match Client::connect(&self.endpoint).await {
                Err(error) if is_transient(&error) => {}
                result => return result.map(|client| self.client = client),
            }
        }
    }
}

fn read_reply<M: Method>(json: Value) -> Result<Reply<M::Output>> {
    let value = M::Output::deserialize(&json).map_err(|cause| {
        Error::internal(format!("cannot read the reply to {}: {cause}", M::NAME))
            .hint("the server may be of a later release than this program")
    })?;
    Ok(Reply { value, json })
}
