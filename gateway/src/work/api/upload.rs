//! `terminal.upload`.

use std::time::Duration;

use berth_shared::ipc::disk::{Preflight, SaveUpload};
use berth_shared::methods::{TerminalUpload, Uploaded};
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};

use super::{Context, label};
use crate::work::terminals::calls;

/// Shorter than a call's deadline, so that the caller learns that it is the disk.
const WRITE_DEADLINE: Duration = Duration::from_secs(8);

impl Context {
    /// Writes one piece of a file into a terminal's TMPDIR. Fails if the terminal is over.
    pub async fn upload(&self, piece: TerminalUpload) -> Result<Uploaded> {
        label("name", Some(piece.name.clone()))?;
        // A turn, so that one socket's pieces cannot take every disk worker.
        let _turn = self.behind_replies(self.session.bulky_replies.acquire()).await;
        let record = self.fleet().record(&piece.id)?;
        let tmp_dir = record.tmp_dir.clone().filter(|_| record.state <= State::Running);
        let tmp_dir = tmp_dir.ok_or_else(|| calls::ended(&record))?;
        let services = &self.services;
        let save = || {
            let job = SaveUpload { tmp_dir: tmp_dir.clone(), piece: piece.clone() };
            services.disk.run(job, WRITE_DEADLINE)
        };
        match save().await {
            Err(error) if error.code == Code::NotFound => {}
            saved => return saved,
        }

        // The terminal started while the disk was stalled or full, or its program deleted the
        // folder.
        let job = Preflight { tmp_dir: Some(tmp_dir.clone()), ..Preflight::default() };
        if !services.disk.preflights().run(job).await.has_tmp_dir {
            let is_stalled = services.terminals.supervision.tmp_disk_is_stalled();
            let code = if is_stalled { Code::StorageStalled } else { Code::StorageFailed };
            let message = format!("cannot make the terminal's TMPDIR, {tmp_dir:?}");
            return Err(Error::new(code, message).hint("its disk may be stalled or full"));
        }
        let state = self.fleet().read(|registry| registry.current(&record).map(|now| now.state));
        if state.is_some_and(|state| state <= State::Running) {
            return save().await;
        }
        // It has ended meanwhile, and its own removal may have come too early.
        services.terminals.supervision.remove_tmp_dir(&tmp_dir).await;
        Err(calls::ended(&record))
    }
}
