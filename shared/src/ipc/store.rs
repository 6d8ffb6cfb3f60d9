//! Messages between the gateway and its store worker, which are always of one release.
//!
//! The gateway sends [`Open`] and reads a `Result<Opened>`. Each [`Request`] after that is answered
//! by a `Result<()>`; a successful `Screen` is followed by the saved screen, empty if there is none.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::record::{Key, Record};
use crate::ids::TerminalId;
use crate::paths::RuntimeDir;
use crate::process::Identity;
use crate::stats::FleetSample;

/// The gateway's first message: which state directory to lock and open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Open {
    pub state_dir: PathBuf,
    pub runtime_dir: RuntimeDir,
    pub gateway: Identity,
    /// Saved screens are dropped, oldest first, to stay within this.
    pub screen_bytes: u64,
}

/// All the records that the store held when it was opened.
#[derive(Debug, Serialize, Deserialize)]
pub struct Opened {
    pub records: Vec<Record>,
    /// What the owner should know, such as where a corrupt database was put.
    pub warnings: Vec<String>,
}

/// What the gateway asks of an open store.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// One transaction. An empty one still touches the disk, to find out whether it answers.
    Commit(Batch),
    Screen(TerminalId),
}

/// The changes of one commit.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub puts: Vec<Record>,
    /// Deleting a terminal deletes its screen.
    pub deletes: Vec<Key>,
    /// Terminals whose checkpoints move from the runtime directory into the store.
    pub screens: Vec<TerminalId>,
    /// Goes to the end of the fleet's history.
    pub sample: Option<FleetSample>,
}
