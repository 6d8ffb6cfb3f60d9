//! A worker's socket, report and checkpoint in the runtime directory.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::terminal::Report;
use berth_shared::paths::RuntimeDir;
use berth_shared::{Error, Result, ipc, rpc};

/// The socket and the files through which a gateway finds this worker. They outlast the gateway.
pub struct Files {
    dir: RuntimeDir,
    id: TerminalId,
    pub listener: UnixListener,
    /// False after a write that failed, until one succeeds.
    report_is_current: bool,
}

impl Files {
    /// Listens on the terminal's socket, in place of any old one, and writes the first report.
    pub fn create(dir: &RuntimeDir, report: &Report) -> Result<Self> {
        dir.prepare()?;
        let id = report.header.id.clone();
        let failed = |cause| Error::storage(format_args!("write to {:?}", dir.workers()), &cause);
        let listener = listen(dir, &id).map_err(failed)?;
        let mut files = Self { dir: dir.clone(), id, listener, report_is_current: false };
        files.write_report(report).map_err(failed)?;
        Ok(files)
    }

    /// Replaces the report's file, leaving out the status. [`Files::restore`] retries a failed
    /// write.
    pub fn write_report(&mut self, report: &Report) -> io::Result<()> {
        let path = self.dir.worker_report(&self.id);
        let report = Report { status: None, ..report.clone() };
        let written = ipc::replace_file(&path, rpc::to_json(&report).as_bytes());
        self.report_is_current = written.is_ok();
        written
    }

    /// Replaces the file from which the store worker takes the saved screen.
    pub fn write_checkpoint(&self, screen: &[u8]) -> io::Result<()> {
        ipc::replace_file(&self.dir.checkpoint(&self.id), screen)
    }

    /// Removes the checkpoints that the store has not taken in. Call it before writing the next.
    pub fn remove_checkpoints(&self) {
        let _ = std::fs::remove_file(self.dir.checkpoint(&self.id));
        let _ = std::fs::remove_file(self.dir.claimed_checkpoint(&self.id));
    }

    /// Puts back whatever has vanished, as when a logout empties `XDG_RUNTIME_DIR`.
    pub fn restore(&mut self, report: &Report) {
        let has_socket = self.dir.worker_socket(&self.id).exists();
        let has_report = self.report_is_current && self.dir.worker_report(&self.id).exists();
        if (has_socket && has_report) || self.dir.prepare().is_err() {
            return;
        }
        if !has_socket && let Ok(listener) = listen(&self.dir, &self.id) {
            self.listener = listener;
        }
        let _ = self.write_report(report);
    }

    /// Unlinks the socket, so that no one else connects. The report stays: it is the terminal's
    /// result until a gateway has taken it.
    pub fn remove_socket(&self) {
        let _ = std::fs::remove_file(self.dir.worker_socket(&self.id));
    }
}

fn listen(dir: &RuntimeDir, id: &TerminalId) -> io::Result<UnixListener> {
    let path = dir.worker_socket(id);
    let _ = std::fs::remove_file(&path);
    let listener = UnixListener::bind(&path)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
