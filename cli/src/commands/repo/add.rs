//! `berth repo add`: a repository that is on the server, or one to clone.

use std::convert::Infallible;
use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use berth_client::Client;
use berth_shared::git_url::GitUrl;
use berth_shared::methods::{
    CloneProgress, CloneStep, RepoAdd, RepoClone, RepoCloneCancel, RepoCloneProgress,
};
use berth_shared::worktree::{Repo, Trust};
use berth_shared::{Code, Error, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Context;
use crate::link::Reply;
use crate::output::{ProgressLine, escape, note};
use crate::selector::absolute;

/// How often the server is asked how far a clone has come.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Add {
    /// A path anywhere inside it, or a URL to clone
    #[arg(default_value = ".", value_name = "PATH|URL")]
    source: String,
    /// The folder to clone into, which must not exist [default: ~/src/NAME]
    folder: Option<String>,
    /// The same as FOLDER
    #[arg(long, value_name = "DIR", conflicts_with = "folder", allow_hyphen_values = true)]
    path: Option<String>,
}

impl Add {
    /// Adds the repository, and prints its id.
    pub async fn run(self, context: &Context) -> Result<()> {
        let folder = self.folder.or(self.path);
        // As for git, a folder that is here wins over `host:path`.
        let is_here = || context.host.is_none() && Path::new(&self.source).is_dir();
        let reply = if GitUrl::is_meant(&self.source) && !is_here() {
            let path = folder.map(|folder| absolute(context, "FOLDER", folder)).transpose()?;
            clone(context, RepoClone { url: self.source, path }).await?
        } else if folder.is_some() {
            return Err(Error::invalid("only a URL takes a folder to clone into")
                .hint("to clone a repository on the server, write it as file:///PATH"));
        } else {
            let path = absolute(context, "PATH", self.source)?;
            context.connect().await?.call(&RepoAdd { path }).await?
        };
        let repo = &reply.value;
        context.output.result(&reply.json, || repo.id.to_string());
        if !context.output.json && matches!(repo.hooks, Trust::Untrusted | Trust::Invalid) {
            let hooks = context.spell(&format!("repo hooks {}", repo.id));
            note(&format!("It has hooks, which run only once trusted. Read them with: {hooks}"));
        }
        Ok(())
    }
}

/// The server would go on without us, so a signal that ends this program cancels the clone first.
async fn clone(context: &Context, params: RepoClone) -> Result<Reply<Repo>> {
    let RepoClone { url, path } = params.clone();
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::internal)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::internal)?;
    let mut link = context.connect().await?;
    let asked = RepoCloneProgress { url: url.clone(), path: path.clone() };
    let progress = show_progress(context, link.client.clone(), asked);
    let reply = tokio::select! {
        reply = link.call(&params) => Some(reply?),
        never = progress, if !context.output.json => match never {},
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
    };
    let Some(reply) = reply else {
        tokio::select! {
            cancelled = async { link.call(&RepoCloneCancel { url, path }).await } => drop(cancelled?),
            _ = interrupt.recv() => {}
        }
        return Err(Error::new(Code::GitFailed, "the clone was cancelled"));
    };
    if !context.output.json {
        note(&format!("It is in {}", reply.value.path));
    }
    Ok(reply)
}

/// Redraws one line on a terminal. A log gets a line for each phase.
async fn show_progress(
    context: &Context,
    mut client: Client,
    asked: RepoCloneProgress,
) -> Infallible {
    let mut line = std::io::stderr().is_terminal().then(ProgressLine::default);
    let mut logged = None;
    loop {
        match client.call(asked.clone()).await {
            Ok(CloneProgress { path, step: Some(CloneStep { phase, percent }) }) => {
                if logged.is_none() {
                    note(&format!("Cloning into {path}"));
                }
                let percent = percent.map(|percent| format!(": {percent}%")).unwrap_or_default();
                match &mut line {
                    Some(line) => line.show(escape(&format!("{phase}{percent}"))),
                    None if logged.as_ref() != Some(&phase) => note(&format!("{phase}{percent}")),
                    None => {}
                }
                logged = Some(phase);
            }
            Err(error) if error.code == Code::Disconnected => {
                client = context.connect().await.map_or(client, |link| link.client);
            }
            _ => {}
        }
        tokio::time::sleep(PROGRESS_INTERVAL).await;
    }
}
