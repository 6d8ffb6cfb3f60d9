//! The flags that every command takes.

use std::path::PathBuf;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print one JSON object, also on failure
    #[arg(long, global = true)]
    pub json: bool,
    /// Use a server added with `berth host add` [env: BERTH_HOST]
    #[arg(long, global = true, value_name = "NAME")]
    pub host: Option<String>,
    /// The configuration file [env: BERTH_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the local server keeps its state [env: BERTH_STATE_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<String>,
    /// Where the local server keeps its sockets [env: BERTH_RUNTIME_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub runtime_dir: Option<String>,
}
