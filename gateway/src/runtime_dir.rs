//! The gateway's files in the runtime directory: beside /proc and cgroups, all that it opens.
//!
//! The directory is on tmpfs, but even that can wait for swap. After start-up these functions run
//! only on threads that nothing else waits for.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Key, Record};
use berth_shared::ipc::terminal::{Report, WorkerHeader};
use berth_shared::paths::{CUSTODY_SUFFIX, RUNTIME_DIR_VAR, RuntimeDir};
use berth_shared::process::{Identity, Verdict};
use berth_shared::{Code, Error, Result, ipc, rpc};
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};

/// What the lock file says.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    gateway: Identity,
    state_dir: PathBuf,
}

/// The instance lock.
pub struct Claim {
    dir: RuntimeDir,
    state_dir: PathBuf,
    lock: File,
}

impl Claim {
    /// Takes the lock and, with it, the unix socket: the one that systemd `passed`, unless its file
    /// has been removed or replaced since.
    pub fn take(
        dir: &RuntimeDir,
        state_dir: &Path,
        passed: Option<UnixListener>,
    ) -> Result<(Self, UnixListener)> {
        dir.prepare()?;
        let failed =
            |cause| Error::storage(format_args!("use the runtime directory {:?}", dir.0), &cause);
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        let lock = options.open(dir.lock()).map_err(failed)?;
        acquire(&lock, dir)?;
        if let Some(last) = holder(dir).filter(|last| last.state_dir != state_dir) {
            let message = format!("{:?} is the runtime directory of {:?}", dir.0, last.state_dir);
            let hint = format!("give {state_dir:?} one of its own, or unset {RUNTIME_DIR_VAR}");
            return Err(Error::new(Code::UnsafeDirectory, message).hint(hint));
        }
        let gateway = Identity::of(std::process::id()).map_err(failed)?;
        let named = rpc::to_json(&Holder { gateway, state_dir: state_dir.to_owned() });
        lock.write_all_at(named.as_bytes(), 0).map_err(failed)?;
        lock.set_len(named.len() as u64).map_err(failed)?;
        let passed = passed.filter(|_| is_listened_on(dir));
        let listener = passed.map_or_else(|| listen(&dir.socket()), Ok).map_err(failed)?;
        Ok((Self { dir: dir.clone(), state_dir: state_dir.to_owned(), lock }, listener))
    }

    /// Takes the lock and the socket again if they have vanished, and returns the new socket.
    pub fn renew(&mut self) -> Result<Option<UnixListener>> {
        if self.lock.metadata().is_ok_and(|lock| lock.nlink() > 0) {
            let socket = self.dir.socket();
            let listener = (!socket.exists()).then(|| listen(&socket));
            return listener.transpose().map_err(Error::internal);
        }
        let (claim, listener) = Self::take(&self.dir, &self.state_dir, None)?;
        *self = claim;
        Ok(Some(listener))
    }
}

fn holder(dir: &RuntimeDir) -> Option<Holder> {
    serde_json::from_slice(&fs::read(dir.lock()).ok()?).ok()
}

fn acquire(lock: &File, dir: &RuntimeDir) -> Result<()> {
    // A killed gateway's lock lasts until its last thread has gone, and a new one takes a moment
    // to write its name.
    const ATTEMPTS: u32 = 200;
    let mut message = format!("another server holds {:?}", dir.lock());
    let mut pid = None;
    for _ in 0..ATTEMPTS {
        match lock.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => return Err(Error::storage("take the lock", &cause)),
            Err(TryLockError::WouldBlock) => {}
        }
        if let Some(Holder { gateway, state_dir }) = holder(dir) {
            // Only on the second look: one that was killed a moment ago is alive on the first.
            if pid.replace(gateway.pid).is_some()
                && matches!(gateway.verify(), Ok(Verdict::Alive(_)))
            {
                message = format!("a server with pid {} already serves {state_dir:?}", gateway.pid);
                break;
            }
        }
        std::thread::sleep(Duration::from_millis(if pid.is_some() { 50 } else { 10 }));
    }
    Err(Error::new(Code::AlreadyRunning, message)
        .hint("stop it with `berth stop`")
        .with("pid", pid))
}

/// Makes a socket and a file that tells of it, in a folder of their own, unless both are there.
pub fn publish(socket: &Path, file: &Path, text: &str) -> io::Result<Option<UnixListener>> {
    if socket.exists() && fs::read(file).is_ok_and(|found| found == text.as_bytes()) {
        return Ok(None);
    }
    match socket.parent().map(|folder| fs::DirBuilder::new().mode(0o700).create(folder)) {
        Some(Err(cause)) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
        _ => {}
    }
    let listener = listen(socket)?;
    ipc::replace_file(file, text.as_bytes()).map(|()| Some(listener))
}

fn listen(socket: &Path) -> io::Result<UnixListener> {
    remove(socket)?;
    let listener = UnixListener::bind(socket)?;
    listener.set_nonblocking(true)?;
    fs::set_permissions(socket, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

fn is_listened_on(dir: &RuntimeDir) -> bool {
    let connect = || {
        let socket = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
        socket.connect(&SockAddr::unix(dir.socket())?)
    };
    connect().err().is_none_or(|cause: io::Error| cause.kind() == ErrorKind::WouldBlock)
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Deletes the gateway's unix socket. A failure is ignored.
pub fn remove_socket(dir: &RuntimeDir) {
    let _ = remove(&dir.socket());
}

/// Points [`RuntimeDir::browser`] at `executable`. A link works where no script would, since tmpfs is
/// often mounted `noexec`.
pub fn link_browser(dir: &RuntimeDir, executable: &str) -> io::Result<()> {
    let draft = dir.browser().with_extension("new");
    remove(&draft)?;
    std::os::unix::fs::symlink(executable, &draft)?;
    fs::rename(draft, dir.browser())
}

/// Whether the directory is on tmpfs; false if that cannot be told.
pub fn is_in_memory(dir: &RuntimeDir) -> bool {
    rustix::fs::statfs(&dir.0).is_ok_and(|found| found.f_type == libc::TMPFS_MAGIC)
}

/// The files of `folder` as (path, stem, extension), without unfinished ones.
fn list(folder: &Path) -> impl Iterator<Item = (PathBuf, String, String)> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.ends_with('~'))?;
        let (stem, extension) = name.rsplit_once('.')?;
        Some((entry.path(), stem.to_owned(), extension.to_owned()))
    })
}

/// The mirror's readable records. Removes the drafts of a gateway that was killed while it wrote.
pub fn read_mirror(dir: &RuntimeDir) -> Vec<Record> {
    let files = fs::read_dir(dir.mirror()).into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|path| path.to_string_lossy().ends_with('~')).for_each(|path| _ = remove(&path));
    let read = |path: &Path| io::Result::Ok(serde_json::from_slice(&fs::read(path)?)?);
    let records = list(&dir.mirror()).filter_map(|(path, ..)| {
        read(&path).inspect_err(|cause| tracing::warn!(?path, %cause, "skipped a record")).ok()
    });
    records.collect()
}

/// Writes a record's copy, or removes it.
pub fn write_mirror(dir: &RuntimeDir, key: &Key, record: Option<&Record>) -> Result<()> {
    let (kind, id) = key.parts();
    let path = dir.mirror().join(format!("{id}.{kind}"));
    let write = || match record {
        Some(record) => ipc::replace_file(&path, rpc::to_json(record).as_bytes()),
        None => remove(&path),
    };
    write().or_else(|_| {
        dir.prepare()?;
        write().map_err(|cause| Error::storage(format_args!("write {path:?}"), &cause))
    })
}

/// The stored digests of closed terminals, end to end; empty if the file cannot be read.
pub fn read_tombstones(dir: &RuntimeDir) -> Vec<u8> {
    fs::read(dir.tombstones()).unwrap_or_default()
}

/// A failure costs no more than a reboot does: until the store is read, these are not known.
pub fn add_tombstones(dir: &RuntimeDir, digests: &[u8]) {
    // At least 4,096 terminals, four times the default retention. Whole digests fill it.
    const KEPT_BYTES: usize = 64 * 1024;
    let add = || {
        let mut file =
            File::options().append(true).create(true).mode(0o600).open(dir.tombstones())?;
        file.write_all(digests)?;
        if file.metadata()?.len() <= 2 * KEPT_BYTES as u64 {
            return Ok(());
        }
        let all = fs::read(dir.tombstones())?;
        ipc::replace_file(&dir.tombstones(), &all[all.len().saturating_sub(KEPT_BYTES)..])
    };
    if !digests.is_empty() {
        let _: io::Result<()> = add();
    }
}

/// When a file last came into the workers' folder or left it.
pub fn workers_changed_at(dir: &RuntimeDir) -> Option<std::time::SystemTime> {
    fs::metadata(dir.workers()).and_then(|folder| folder.modified()).ok()
}

/// The terminals that have a report, and those that have a checkpoint.
pub fn list_workers(dir: &RuntimeDir) -> (Vec<TerminalId>, Vec<TerminalId>) {
    let (mut reports, mut checkpoints) = (Vec::new(), Vec::new());
    for (_, id, extension) in list(&dir.workers()) {
        match extension.as_str() {
            "json" => reports.extend(id.parse()),
            "screen" | "claimed" => checkpoints.extend(id.parse()),
            _ => {}
        }
    }
    (reports, checkpoints)
}

/// A worker's header, and all of its report if this release can read that.
pub fn read_report(dir: &RuntimeDir, id: &TerminalId) -> Option<(WorkerHeader, Option<Report>)> {
    let text = fs::read(dir.worker_report(id)).ok()?;
    match serde_json::from_slice::<Report>(&text) {
        Ok(report) if report.header.is_understood() => Some((report.header.clone(), Some(report))),
        _ => Some((serde_json::from_slice(&text).ok()?, None)),
    }
}

/// The reports of all the workers that keep daemons.
pub fn read_custody_reports(dir: &RuntimeDir) -> Vec<Report> {
    let files = fs::read_dir(dir.workers()).into_iter().flatten().flatten();
    let files = files.filter(|file| file.file_name().to_string_lossy().ends_with(CUSTODY_SUFFIX));
    let mut paths: Vec<_> = files.map(|file| file.path()).collect();
    paths.sort();
    paths.iter().filter_map(|path| read_custody_report(path)).collect()
}

/// The report of a worker that keeps daemons, if it is there and this release can read it.
pub fn read_custody_report(path: &Path) -> Option<Report> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Deletes a custody report, and the draft of a worker that was killed while it wrote.
pub fn remove_custody_report(path: &Path) {
    let _ = remove(Path::new(&format!("{}~", path.display())));
    let _ = remove(path);
}

/// Deletes the socket that a page's worker connects to. A failure is ignored.
pub fn remove_page_socket(dir: &RuntimeDir, id: &TerminalId) {
    let _ = remove(&dir.page_socket(id));
}

/// Deletes a worker's sockets, report and half-written files. Its checkpoint stays.
pub fn remove_worker(dir: &RuntimeDir, id: &TerminalId) {
    remove_page_socket(dir, id);
    let unfinished = [dir.worker_report(id), dir.checkpoint(id)]
        .map(|path| format!("{}~", path.display()).into());
    // The report goes last, since it is what leads a later gateway to the others.
    for path in unfinished.into_iter().chain([dir.worker_socket(id), dir.worker_report(id)]) {
        let _ = remove(&path);
    }
}

/// A checkpoint that the store has not committed. It is looked for in the order in which it moves.
pub fn read_checkpoint(dir: &RuntimeDir, id: &TerminalId) -> Option<Vec<u8>> {
    fs::read(dir.checkpoint(id)).or_else(|_| fs::read(dir.claimed_checkpoint(id))).ok()
}

/// Deletes a terminal's checkpoint, and the claimed copy of it. A failure is ignored.
pub fn remove_checkpoint(dir: &RuntimeDir, id: &TerminalId) {
    let _ = remove(&dir.checkpoint(id)).and_then(|()| remove(&dir.claimed_checkpoint(id)));
}

/// Whether an earlier gateway was told to drain.
pub fn is_draining(dir: &RuntimeDir) -> bool {
    dir.draining().exists()
}

/// Tells the next gateway whether to drain.
pub fn set_draining(dir: &RuntimeDir, draining: bool) -> io::Result<()> {
    if draining { fs::write(dir.draining(), "") } else { remove(&dir.draining()) }
}

/// The variables that [`write_login`] has left; none if there is no such file.
pub fn read_login(dir: &RuntimeDir) -> BTreeMap<String, String> {
    let bytes = fs::read(dir.login_environment()).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Keeps what the login shell exports for the next gateway, which can do without it.
pub fn write_login(dir: &RuntimeDir, variables: &BTreeMap<String, String>) {
    let _ = ipc::replace_file(&dir.login_environment(), rpc::to_json(variables).as_bytes());
}

/// Makes `folder` hold these files, by their relative paths. An agent may be reading them, so each
/// is replaced whole.
pub fn write_files(folder: &Path, files: &BTreeMap<String, String>) -> io::Result<()> {
    /// Two writers of one file would share its draft.
    static WRITER: Mutex<()> = Mutex::new(());
    let _turn = WRITER.lock();
    for (path, text) in files.iter().map(|(name, text)| (folder.join(name), text)) {
        if fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path.parent().unwrap_or(folder))?;
            ipc::replace_file(&path, text.as_bytes())?;
        }
    }
    Ok(())
}
