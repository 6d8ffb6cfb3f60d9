//! A client that does what the protocol asks after a fault: it connects again and repeats the call.

use anyhow::{Context, Result, bail};
use berth_client::{Client, Endpoint, Stream};
use berth_shared::methods::{Method, TerminalAttach};
use berth_shared::{Code, Error};

use super::world::World;

/// What a fault may cause in any call.
const PASSING: &[Code] = &[
    Code::Unreachable,
    Code::Disconnected,
    Code::Timeout,
    Code::Busy,
    Code::WorkerUnreachable,
    // Its worker was stopped, its directory did not answer, or a crash cut a restart short.
    Code::FailedToStart,
    // A restart came before the last run was cleared away.
    Code::StillRunning,
    Code::ClosePending,
    Code::InsufficientMemory,
    Code::StorageStalled,
    Code::StorageFull,
    Code::StorageFailed,
];

/// What a call to a terminal gets while its worker is stopped.
pub const STOPPED_WORKER: &[Code] = &[Code::Timeout, Code::WorkerUnreachable];

/// One client's connection through the soak's link, which is made again whenever it breaks.
pub struct Caller<'a> {
    pub world: &'a World,
    client: Option<Client>,
}

impl<'a> Caller<'a> {
    /// A caller that connects at its first call.
    pub fn new(world: &'a World) -> Self {
        Self { world, client: None }
    }

    /// Repeats a call through the errors that faults cause, and fails on any other.
    pub async fn call<M: Method + Clone>(&mut self, params: M) -> Result<M::Output> {
        let failed = || format!("{} failed", describe(&params));
        self.attempt(params.clone(), &[]).await?.with_context(failed)
    }

    /// Repeats the call until it succeeds, or fails in a way that is neither usual nor among
    /// `passing`. The outer error is that it never did.
    pub async fn attempt<M: Method + Clone>(
        &mut self,
        params: M,
        passing: &[Code],
    ) -> Result<Result<M::Output, Error>> {
        let call = async |client: &Client| client.call(params.clone()).await;
        self.repeat(&params, passing, call).await
    }

    /// Attaches to a terminal, with the same retries as [`Caller::call`].
    pub async fn attach(&mut self, params: TerminalAttach) -> Result<Stream> {
        let attach = async |client: &Client| client.attach(params.clone()).await;
        match self.repeat(&params, &[], attach).await? {
            Ok(stream) => Ok(stream),
            Err(error) => bail!("{} failed: {error}", describe(&params)),
        }
    }

    async fn repeat<M: Method, T>(
        &mut self,
        params: &M,
        passing: &[Code],
        call: impl AsyncFn(&Client) -> Result<T, Error>,
    ) -> Result<Result<T, Error>> {
        let (world, mut last) = (self.world, None);
        let once = async || {
            let outcome = match self.connected().await {
                Ok(client) => call(client).await,
                Err(error) => Err(error),
            };
            let Err(error) = &outcome else { return Ok(Some(outcome)) };
            if matches!(error.code, Code::Unreachable | Code::Disconnected) {
                self.client = None;
            } else {
                world.count(format!("error: {} of {}", error.code, M::NAME));
                world.note(format!("{}: {}: {error}", describe(params), error.code));
            }
            last = Some(error.clone());
            let passes = PASSING.contains(&error.code) || passing.contains(&error.code);
            Ok((!passes).then_some(outcome))
        };
        let outcome = world.until(describe(params), once).await;
        outcome.with_context(|| format!("the last error was {last:?}"))
    }

    async fn connected(&mut self) -> Result<&Client, Error> {
        let client = match self.client.take() {
            Some(client) => client,
            None => {
                let (url, token) = (self.world.link.url.clone(), self.world.token.clone());
                // Boxed, since it is large and every call of every client would hold a copy.
                Box::pin(Client::connect(&Endpoint::Remote { url, token })).await?
            }
        };
        Ok(self.client.insert(client))
    }
}

/// The method, and what it is about.
fn describe<M: Method>(params: &M) -> String {
    let params = serde_json::to_value(params).unwrap_or_default();
    let subject = ["id", "name", "key"].into_iter().find_map(|name| params[name].as_str());
    format!("{} {}", M::NAME, subject.unwrap_or_default())
}
