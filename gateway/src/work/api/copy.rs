//! `cp`.

use std::path::Path;

use berth_shared::error::quote;
use berth_shared::ipc::disk::CopyFiles;
use berth_shared::methods::{Copied, CopyStep, Cp};
use berth_shared::{Error, Result, filename, limits};

use super::Context;
use crate::bounds::check_length;

impl Context {
    /// Takes one step of a copy, in that copy's disk worker.
    pub async fn copy(&self, Cp { key, worktree, path, step }: Cp) -> Result<Copied> {
        let services = &self.services;
        if matches!(step, CopyStep::End {}) {
            services.copies.end(&key);
            return Ok(Copied::default());
        }
        check_length("path", &path, limits::PATH_BYTES)?;
        let environment = &services.terminals.environment;
        let path = match worktree {
            Some(_) if path.starts_with('/') || path.split('/').any(|name| name == "..") => {
                return Err(Error::invalid(format!("{} is not in a worktree", quote(&path)))
                    .hint("a worktree's path starts at its top, with no slash, and holds no .."));
            }
            Some(selector) => {
                services.worktrees.usable_folder(&selector).await?.join(filename::decode(&path))
            }
            None => {
                let home = environment.expand("~");
                Path::new(&home).join(filename::decode(&environment.expand(&path)))
            }
        };
        services.copies.take_step(key, CopyFiles { path: filename::encode(path), step }).await
    }
}
