//! The two ends of a copy, which take the same steps.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_client::Backoff;
use berth_shared::ids::UploadKey;
use berth_shared::methods::{Copied, CopyStep, Cp};
use berth_shared::{Code, Error, Result, filename};
use berth_worker::Copier;

use super::location::Location;
use crate::link::Link;

/// How often a step is tried whose disk worker dies under it.
const ATTEMPTS: u32 = 3;
/// How long the end of a copy may take. A server that misses it ends the copy by itself later.
const END_TIMEOUT: Duration = Duration::from_secs(1);

/// This machine's files, or the server's.
pub enum Side {
    Local(Arc<Mutex<Copier>>),
    Remote { link: Box<Link>, key: UploadKey },
}

impl Side {
    /// The machine that this command runs on.
    pub fn local() -> Self {
        Self::Local(Arc::default())
    }

    /// The server at the other end of `link`.
    pub fn remote(link: Link) -> Self {
        // The copy shows its own progress, of the whole.
        let link = Box::new(Link { shows_progress: false, ..link });
        Self::Remote { link, key: UploadKey::generate() }
    }

    /// Says what is at a path that the user gave, and how later steps name it.
    pub async fn resolve(&mut self, location: &Location) -> Result<Copied> {
        self.take_step_in(location.worktree.clone(), &location.path, CopyStep::Stat {}).await
    }

    /// Takes a step, and repeats it if the connection drops or the gateway restarts.
    pub async fn take_step(&mut self, path: &str, step: CopyStep) -> Result<Copied> {
        self.take_step_in(None, path, step).await
    }

    /// Drops any file that is not whole.
    pub async fn end(&mut self) {
        let _ = tokio::time::timeout(END_TIMEOUT, self.take_step("", CopyStep::End {})).await;
    }

    async fn take_step_in(
        &mut self,
        worktree: Option<String>,
        path: &str,
        step: CopyStep,
    ) -> Result<Copied> {
        match self {
            Self::Local(copier) => {
                let copier = copier.clone();
                let path = filename::decode(path);
                // On another thread, so that a slow disk keeps no ping or signal waiting.
                let work = move || copier.lock().expect("no step panics").take_step(&path, step);
                tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
            }
            Self::Remote { link, key } => {
                let params = Cp { key: key.clone(), worktree, path: path.to_owned(), step };
                let mut backoff = Backoff::default();
                for _ in 1..ATTEMPTS {
                    match link.call(&params).await {
                        Err(error) if error.code == Code::WorkerUnreachable => {
                            backoff.pause().await
                        }
                        reply => return Ok(reply?.value),
                    }
                }
                Ok(link.call(&params).await?.value)
            }
        }
    }
}
