//! Becomes a terminal's program.
//!
//! Entering a directory or starting an executable can block for good on a stalled disk. Between
//! fork and exec that would hold the worker, and copies of its descriptors. This process has been
//! through an exec already, so it holds nothing but the terminal and a socket to tell how far it got.

use std::ffi::{OsStr, OsString};
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_shared::cgroup::Cgroup;
use berth_shared::error::quote;
use berth_shared::ipc::terminal::Launch;
use berth_shared::ipc::{self, Role};
use berth_shared::{Code, Error};
use rustix::fs::{FlockOperation, OFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::{contain, sys};

/// The failures to run a file after which the next folder of the PATH is tried.
const SEARCH_GOES_ON: [Errno; 6] =
    [Errno::NOENT, Errno::ACCESS, Errno::NOTDIR, Errno::STALE, Errno::NODEV, Errno::TIMEDOUT];

/// What the launcher writes to its standard error. The socket closes when the program starts.
#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    /// It is about to use this path, which is to blame if nothing follows.
    Using(String),
    Failed(Error),
}

/// The launcher for `argv`, which is the program, the name it sees for itself and its arguments.
pub fn command(Launch { record, preflight, .. }: &Launch, argv: &[String]) -> Command {
    let tmp_dir = record.tmp_dir.clone().filter(|_| preflight.has_tmp_dir);
    let payload = record.cgroup.as_ref().map(|cgroup| cgroup.payload().0);
    let paths = [tmp_dir, payload].map(Option::unwrap_or_default);
    let skipped = std::env::join_paths(&preflight.skipped).unwrap_or_default();
    let mut command = Role::Launch.command();
    command.arg(&record.spec.cwd).args(paths).arg(skipped).args(argv);
    command
}

/// Appends what the launcher has written to `said`, and takes the locked TMPDIR if that comes with
/// it. Like `read_to_end`, it succeeds only once the launcher's end has closed.
pub fn receive(
    socket: &UnixStream,
    said: &mut Vec<u8>,
    tmp_dir_lock: &mut Option<OwnedFd>,
) -> io::Result<()> {
    loop {
        let mut bytes = [0; 1024];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let into = &mut [IoSliceMut::new(&mut bytes)];
        let length =
            rustix::net::recvmsg(socket, into, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() {
            *tmp_dir_lock = descriptors.next();
        }
        if length == 0 {
            return Ok(());
        }
        said.extend(&bytes[..length]);
    }
}

/// Sets up the session and replaces this process with the program. Returns only if the program
/// could not be started, which it has then told the worker.
pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut next = || arguments.next().ok_or(io::ErrorKind::InvalidInput);
    let cwd = next()?;
    let tmp_dir = next()?;
    let payload = Some(next()?).filter(|path| !path.is_empty()).map(|path| Cgroup(path.into()));
    let skipped = next()?;
    let program = next()?;
    let name = next()?;
    let arguments: Vec<_> = arguments.collect();
    let worker = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let tell = |progress| ipc::write_json(&mut &worker, &progress);
    let failed = |what: &str, path: &OsStr, cause: io::Error| {
        let message = format!("cannot {what} {}: {cause}", quote(&text(path)));
        Error::new(Code::FailedToStart, message)
    };

    let error = 'start: {
        if let Err(cause) = start_as_a_login_does().and_then(|()| contain::demote(payload.as_ref()))
        {
            break 'start failed("set up a terminal for", &program, cause);
        }
        tell(Progress::Using(text(&cwd)))?;
        if let Err(cause) = std::env::set_current_dir(&cwd) {
            break 'start failed("enter the directory", &cwd, cause);
        }
        // Without one the program runs all the same: a shell is how people free or check a disk.
        let has_tmp_dir = !tmp_dir.is_empty() && lock_tmp_dir(&tmp_dir, &worker).is_ok();
        let mut cause = io::Error::from(Errno::NOENT);
        for file in candidates(&program, &skipped) {
            tell(Progress::Using(text(file.as_os_str())))?;
            // Cheaper than an exec that fails, and most folders of a PATH do not have it.
            if rustix::fs::access(&file, rustix::fs::Access::EXISTS) == Err(Errno::NOENT) {
                continue;
            }
            let mut command = Command::new(file);
            command.arg0(&name).args(&arguments).envs(has_tmp_dir.then_some(("TMPDIR", &tmp_dir)));
            let failure = command.exec();
            // As `execvp` does, it goes on after these, and remembers a file that it may not run.
            let goes_on = SEARCH_GOES_ON.map(Some).contains(&Errno::from_io_error(&failure));
            if !goes_on || cause.kind() != io::ErrorKind::PermissionDenied {
                cause = failure;
            }
            if !goes_on {
                break;
            }
        }
        let missing = cause.kind() == io::ErrorKind::NotFound && !text(&program).contains('/');
        let error = failed("run", &program, cause);
        match missing {
            true => {
                error.hint("it is not on the server's PATH; for a shell line, use: sh -c '...'")
            }
            false => error,
        }
    };
    tell(Progress::Failed(error))?;
    Err(io::ErrorKind::Other.into())
}

fn text(path: &OsStr) -> String {
    path.to_string_lossy().into_owned()
}

/// The files that `program` may be, in the order of the PATH. The `skipped` folders are left out,
/// and named on the terminal, since one of them might have had another version of it.
fn candidates(program: &OsStr, skipped: &OsStr) -> Vec<PathBuf> {
    if program.is_empty() || text(program).contains('/') {
        return vec![program.into()];
    }
    let skipped: Vec<_> = std::env::split_paths(skipped).filter(|it| it.is_absolute()).collect();
    for folder in &skipped {
        let folder = quote(&text(folder.as_os_str()));
        let _ = writeln!(io::stdout(), "berth: skipped {folder} on PATH: its disk does not answer");
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| !skipped.contains(folder));
    // An empty entry means the working directory.
    folders.map(|folder| Path::new(".").join(folder).join(program)).collect()
}

/// Locks the TMPDIR, which keeps systemd-tmpfiles from clearing it, and hands the descriptor to the
/// worker. So the lock lasts as long as the terminal, and no program can close or inherit it.
fn lock_tmp_dir(path: &OsStr, mut worker: &UnixStream) -> io::Result<()> {
    let mut message = Vec::new();
    ipc::append_json(&mut message, &Progress::Using(text(path)));
    worker.write_all(&message)?;
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(path, flags, rustix::fs::Mode::empty())?;
    // On a filesystem without locks the folder is still worth having.
    let _ = rustix::fs::flock(&folder, FlockOperation::LockShared);
    let descriptors = [folder.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    // A descriptor travels only with some bytes.
    rustix::net::sendmsg(worker, &[IoSlice::new(&message)], &mut control, SendFlags::empty())?;
    Ok(())
}

fn start_as_a_login_does() -> io::Result<()> {
    /// Programs that use `select` break on higher descriptors, so logins start with this limit.
    const OPEN_FILES: u64 = 1024;
    rustix::stdio::dup2_stderr(io::stdout())?;
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(io::stdin())?;
    let mut files = getrlimit(Resource::Nofile);
    files.current = Some(files.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
    setrlimit(Resource::Nofile, files)?;
    sys::reset_signals_but_sigpipe();
    Ok(())
}
