//! The file in which an operation notes its step. Its lock keeps two operations out of one checkout.
//!
//! It is `berth-operation` in the checkout's git directory, and empty between operations. So one that
//! is not empty and not locked is the trace of an operation that has died.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use berth_shared::{Result, rpc};
use serde::{Deserialize, Serialize};

use crate::disk::repo::{cannot, layout};

const NAME: &str = "berth-operation";

/// What a checkout may be left in the middle of.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Intent {
    /// A git that can leave nothing but its lock files.
    Locking,
    /// A rebase of `branch`, which was at `head` and had no uncommitted edits.
    Rebasing { branch: String, head: String, onto: String },
    /// A merge or a fast-forward that began at `head`.
    Merging { head: String, target: String },
    /// The branch is moved from `head` to `onto`, to commit the difference as one.
    Squashing { head: String, onto: String },
}

/// The file, locked until this is dropped.
pub struct IntentFile {
    file: File,
    path: PathBuf,
}

impl IntentFile {
    /// Waits for the lock. The worker of an earlier gateway keeps it until its git has ended.
    pub fn lock(admin: &Path) -> Result<Self> {
        let path = admin.join(NAME);
        let opened = File::options().write(true).create(true).truncate(false).open(&path);
        let file =
            opened.and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", &path))?;
        Ok(Self { file, path })
    }

    /// What the last operation left, and when it noted that.
    pub fn read(&self) -> Option<(Intent, SystemTime)> {
        let line = layout::read_line(&self.path).filter(|line| !line.is_empty())?;
        let first = serde_json::Deserializer::from_slice(&line).into_iter().next();
        let intent = first.and_then(Result::ok).unwrap_or(Intent::Locking);
        Some((intent, self.file.metadata().and_then(|meta| meta.modified()).ok()?))
    }

    /// Returns once the note would outlast a power cut.
    pub fn write(&self, intent: &Intent) -> Result<()> {
        // The rest of a longer note stays behind it, and is not read.
        let written = self.file.write_all_at(rpc::to_json(intent).as_bytes(), 0);
        written.and_then(|()| self.file.sync_data()).map_err(cannot("write", &self.path))
    }

    /// Notes that nothing is left half done.
    pub fn clear(&self) {
        let _ = self.file.set_len(0).and_then(|()| self.file.sync_data());
    }
}

/// Whether an operation has died in the checkout whose git directory is `admin`.
pub fn is_interrupted(admin: &Path) -> bool {
    let has_note = |file: &File| file.metadata().is_ok_and(|meta| meta.len() > 0);
    File::open(admin.join(NAME)).is_ok_and(|file| file.try_lock_shared().is_ok() && has_note(&file))
}
