//! The state directory: private to its owner, and used by one server at a time.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use berth_shared::process::{Identity, Verdict};
use berth_shared::{Code, Error, Result, rpc};

const LOCK: &str = "lock";

/// The state directory, locked against other servers until this is dropped.
pub struct Directory {
    pub path: PathBuf,
    /// Locked while this worker lives. It names the gateway.
    lock: File,
    holder: String,
}

impl Directory {
    /// Makes the directory if need be and locks it for `gateway`. Fails if another server uses it.
    ///
    /// The runtime directory has a lock too. This one catches a second server that reaches the same
    /// state by another path, or with another runtime directory.
    pub fn lock(path: &Path, gateway: &Identity) -> Result<Self> {
        let failed =
            |cause| Error::storage(format_args!("use the state directory {path:?}"), &cause);
        make_private(path).map_err(failed)?;
        let mut options = File::options();
        let lock =
            options.read(true).write(true).create(true).open(path.join(LOCK)).map_err(failed)?;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
                Err(TryLockError::WouldBlock) => refuse_if_served(path, gateway)?,
            }
            // The holder is the store worker of a gateway that has gone, and it is on its way out.
            std::thread::sleep(Duration::from_millis(10));
        }
        // Padded, so that a shorter holder overwrites all of a longer one in one write.
        let holder = format!("{:<255}\n", rpc::to_json(gateway));
        let directory = Self { path: path.to_owned(), lock, holder };
        // On a full disk the records can still be read, and the next probe says what is wrong.
        let _ = directory.lock.write_all_at(directory.holder.as_bytes(), 0);
        Ok(directory)
    }

    /// Checks that the directory still takes writes. It does not sync, so it is cheap, and yet it
    /// blocks on a frozen or unanswering filesystem.
    pub fn probe(&self) -> Result<()> {
        let write = || match self.lock.metadata()?.nlink() {
            0 => Err(io::Error::other("it was deleted")),
            // Overwriting needs no room, and small commits fit in the log for a while yet.
            _ if is_full(&self.path) => Err(io::ErrorKind::StorageFull.into()),
            _ => self.lock.write_all_at(self.holder.as_bytes(), 0),
        };
        write().map_err(|cause| Error::storage(format_args!("write to {:?}", self.path), &cause))
    }
}

/// Whether the filesystem of `path` has no block left for an ordinary user.
pub fn is_full(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|space| space.f_blocks > 0 && space.f_bavail == 0)
}

fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let found = path.metadata()?;
    if found.mode() & 0o077 == 0 {
        return Ok(());
    }
    // A folder that others use too, such as a home, keeps its mode: the files are private anyway.
    let is_ours = |entry: fs::DirEntry| {
        let name = entry.file_name();
        name == LOCK
            || name == "lost+found"
            || berth_shared::paths::fleet_history(path).contains(&entry.path())
            || name.to_string_lossy().starts_with(super::database::FILE)
    };
    if found.uid() == rustix::process::getuid().as_raw()
        && fs::read_dir(path)?.flatten().all(is_ours)
    {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn refuse_if_served(path: &Path, gateway: &Identity) -> Result<()> {
    let named = fs::read(path.join(LOCK)).ok();
    let Some(holder) = named.and_then(|text| serde_json::from_slice::<Identity>(&text).ok()) else {
        return Ok(());
    };
    let place = match holder.verify() {
        Ok(Verdict::Alive(_)) if holder != *gateway => "",
        Ok(Verdict::Foreign) => " on another host",
        _ => return Ok(()),
    };
    let message = format!("a server with pid {}{place} already uses {path:?}", holder.pid);
    Err(Error::new(Code::AlreadyRunning, message).with("pid", holder.pid))
}
