//! `berth completions` and the manual pages, both made from the definitions that `--help` shows.

use std::path::PathBuf;

use berth_shared::{Error, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::args::Arguments;
use crate::completion;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    /// Prints the completion script for the chosen shell.
    pub fn run(self, context: &Context) -> Result<()> {
        let script = completion::script(self.shell)?;
        context.output.result(&json!({ "script": script }), || script.clone());
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Manual {
    /// Gets one page for each command
    folder: PathBuf,
}

impl Manual {
    /// Writes the manual pages into the folder, which is made if need be.
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { folder } = self;
        let written = std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder));
        written.map_err(|cause| Error::storage(format_args!("write to {folder:?}"), &cause))?;
        context.output.result(&json!({ "folder": folder.to_string_lossy() }), String::new);
        Ok(())
    }
}
