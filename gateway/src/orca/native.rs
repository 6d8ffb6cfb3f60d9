//! Makes native calls with the grant of one of Orca's clients.

use std::sync::Arc;

use berth_shared::methods::{Method, WorkspaceGet};
use berth_shared::workspace::Workspace;
use berth_shared::{Code, Error, Result};
use serde_json::value::to_raw_value;
use tokio_util::sync::CancellationToken;

use super::Adapter;
use crate::auth::Grant;
use crate::bridge::{Outbox, Outcome, Session, Task};

/// Calls Berth's own methods on behalf of one Orca client, with that client's grant.
#[derive(Clone)]
pub(super) struct NativeClient {
    pub adapter: Arc<Adapter>,
    pub session: Arc<Session>,
}

impl NativeClient {
    /// `closed` is cancelled when the client has gone.
    pub fn new(adapter: Arc<Adapter>, grant: Arc<Grant>, closed: CancellationToken) -> Self {
        Self { adapter, session: Session::new(grant, Outbox::new().0, closed) }
    }

    /// The same client, in a session whose calls wait for none of this one's.
    pub fn apart(&self) -> Self {
        Self::new(self.adapter.clone(), self.session.grant.clone(), self.session.closed.clone())
    }

    /// Runs a method on the work plane, and parses its result.
    pub async fn call<M: Method>(&self, params: M) -> Result<M::Output> {
        let outcome = self.submit(params).await?;
        serde_json::from_str(&outcome.result).map_err(Error::internal)
    }

    /// Runs a method on the work plane, and returns its unparsed outcome with any stream.
    pub async fn submit<M: Method>(&self, params: M) -> Result<Outcome> {
        let (session, method) = (self.session.clone(), M::NAME.to_owned());
        let params = Some(to_raw_value(&params).map_err(Error::internal)?);
        self.adapter.heartbeat_state.calls.submit(Task::Call { session, method, params })?.await
    }

    /// The workspace. Fails while it is loading and could pass for empty, since Orca's lists cannot
    /// say that they are still loading.
    pub async fn workspace(&self) -> Result<Workspace> {
        match self.call(WorkspaceGet {}).await? {
            workspace if lacks_repos(&workspace) && workspace.terminals.is_empty() => Err(unread()),
            workspace => Ok(workspace),
        }
    }

    /// The workspace, for lists of repositories and worktrees. Fails while it is loading and has no
    /// repository, even if it has terminals.
    pub async fn catalog(&self) -> Result<Workspace> {
        match self.call(WorkspaceGet {}).await? {
            workspace if lacks_repos(&workspace) => Err(unread()),
            workspace => Ok(workspace),
        }
    }
}

fn lacks_repos(workspace: &Workspace) -> bool {
    workspace.loading && workspace.repos.is_empty()
}

fn unread() -> Error {
    Error::new(Code::StorageStalled, "the server has not read its store yet").hint("try again")
}
