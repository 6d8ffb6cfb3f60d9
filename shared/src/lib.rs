//! What Berth's processes and clients agree on: wire types, ids, errors, limits and framing.

#[cfg(feature = "server")]
pub mod address;
#[cfg(feature = "server")]
pub mod cgroup;
#[cfg(feature = "server")]
pub mod document;
pub mod error;
pub mod filename;
pub mod footprint;
pub mod frame;
pub mod git_env;
pub mod git_url;
#[cfg(feature = "server")]
pub mod hosts;
pub mod ids;
#[cfg(feature = "server")]
pub mod ipc;
#[cfg(feature = "server")]
pub mod kernel;
pub mod limits;
pub mod local_url;
pub mod message;
pub mod metered;
pub mod methods;
pub mod pacing;
#[cfg(feature = "server")]
pub mod paths;
#[cfg(feature = "server")]
pub mod process;
#[cfg(feature = "server")]
pub mod profile;
pub mod resources;
pub mod review;
pub mod rpc;
pub mod stats;
pub mod status;
pub mod terminal;
pub mod text;
pub mod time;
pub mod token;
pub mod workspace;
pub mod worktree;

pub use error::{Code, Error, Result};

/// The release that this binary belongs to.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
