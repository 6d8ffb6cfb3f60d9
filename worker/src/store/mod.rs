//! The store worker: the only process that opens the state directory.

mod database;
mod directory;
mod history;
mod schema;

use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::store::{Batch, Open, Opened, Request};
use berth_shared::paths::RuntimeDir;
use berth_shared::{Error, Result, ipc};

use self::database::Database;
use self::directory::Directory;

struct Store {
    database: Database,
    /// Declared last: its lock is held until the database has closed.
    directory: Directory,
    runtime_dir: RuntimeDir,
}

/// Serves until the gateway hangs up.
pub fn run(mut link: UnixStream) -> io::Result<()> {
    let open: Open = ipc::read_json(&mut link)?;
    let mut store = match Store::open(open) {
        Ok((store, opened)) => {
            ipc::write_json(&mut link, &Result::<_>::Ok(opened))?;
            store
        }
        Err(error) => return ipc::write_json(&mut link, &Result::<()>::Err(error)),
    };
    loop {
        match ipc::read_json(&mut link)? {
            Request::Commit(batch) => ipc::write_json(&mut link, &store.commit(&batch))?,
            Request::Screen(id) => {
                let (screen, mut out) = (store.database.screen(&id), Vec::new());
                ipc::append_json(&mut out, &screen.as_ref().map(drop));
                if let Ok(screen) = screen {
                    ipc::append(&mut out, |out| out.extend(screen));
                }
                link.write_all(&out)?;
            }
        }
    }
}

impl Store {
    fn open(open: Open) -> Result<(Self, Opened)> {
        let directory = Directory::lock(&open.state_dir, &open.gateway)?;
        let (database, opened) = Database::open(&open.state_dir, open.screen_bytes)?;
        Ok((Self { database, directory, runtime_dir: open.runtime_dir }, opened))
    }

    fn commit(&mut self, batch: &Batch) -> Result<()> {
        if let Some(sample) = &batch.sample {
            // It is no record, so a disk without room for it must not fail the commit.
            let _ = history::append(&self.directory.path, sample);
        }
        if batch.puts.is_empty() && batch.deletes.is_empty() && batch.screens.is_empty() {
            self.database.purge_replaced(true);
            // Nothing is being saved, so what a burst of screens took can go back.
            self.database.release_memory();
            crate::sys::release_memory();
            return self.directory.probe();
        }
        let dir = &self.runtime_dir;
        let screens = batch.screens.iter().filter_map(|id| claim(dir, id).transpose());
        self.database.commit(&batch.puts, &batch.deletes, screens)?;
        for id in &batch.screens {
            let _ = std::fs::remove_file(dir.claimed_checkpoint(id));
        }
        self.database.purge_replaced(false);
        Ok(())
    }
}

/// Moves a checkpoint out of its worker's way, so that removing it later cannot remove a newer one.
fn claim<'a>(dir: &RuntimeDir, id: &'a TerminalId) -> Result<Option<(&'a TerminalId, Vec<u8>)>> {
    let claimed = dir.claimed_checkpoint(id);
    let _ = std::fs::rename(dir.checkpoint(id), &claimed);
    match std::fs::read(&claimed) {
        Ok(screen) => Ok(Some((id, screen))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::storage(format_args!("read {claimed:?}"), &cause)),
    }
}
