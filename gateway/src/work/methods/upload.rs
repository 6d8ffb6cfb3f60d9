//! `terminal.upload`.

use std::time::Duration;

use berth_shared::Result;
use berth_shared::ipc::disk::SaveUpload;
use berth_shared::methods::{TerminalUpload, Uploaded};
use berth_shared::terminal::State;

use super::{Context, label};
use crate::work::link;

/// Shorter than a call's deadline, so that the caller learns that it is the disk.
const WRITE_DEADLINE: Duration = Duration::from_secs(8);

impl Context {
    pub async fn upload(&self, piece: TerminalUpload) -> Result<Uploaded> {
        label("name", Some(piece.name.clone()))?;
        // A turn, so that one socket's pieces cannot take every disk worker.
        let _turn = self.session.bulky_replies.acquire().await;
        let record = self.server.fleet.read(|registry| registry.record(&piece.id).cloned())?;
        let tmp_dir = record.tmp_dir.clone().filter(|_| record.state <= State::Running);
        let tmp_dir = tmp_dir.ok_or_else(|| link::ended(&record))?;
        self.server.disk.run(SaveUpload { tmp_dir, piece }, WRITE_DEADLINE).await
    }
}
