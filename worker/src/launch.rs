//! Becomes a terminal's program.
//!
//! Entering a directory or starting an executable can block for good on a stalled disk. `Command`
//! would wait for that, with a child that holds copies of the worker's descriptors. The launcher is a
//! child that nobody waits for, and holds nothing but the terminal and a socket to tell how far it got.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_shared::cgroup::Cgroup;
use berth_shared::error::quote;
use berth_shared::ipc::terminal::Launch;
use berth_shared::ipc::{self, descriptor};
use berth_shared::{Code, Error};
use rustix::fs::{FlockOperation, OFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::{contain, sys};

/// The failures to run a file after which the next folder of the PATH is tried.
const SEARCH_GOES_ON: [Errno; 6] =
    [Errno::NOENT, Errno::ACCESS, Errno::NOTDIR, Errno::STALE, Errno::NODEV, Errno::TIMEDOUT];

/// What the launcher writes to its socket, which closes when the program starts.
#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    /// It is about to use this path, which is to blame if nothing follows.
    Using(String),
    Failed(Error),
}

/// Starts the launcher on `terminal`, and returns its pid and the socket on which it reports. Call
/// it while this process has one thread.
pub fn start(launch: &Launch, terminal: BorrowedFd<'_>) -> io::Result<(u32, UnixStream)> {
    let (progress, worker) = UnixStream::pair()?;
    progress.set_nonblocking(true)?;
    let Some(pid) = sys::fork()? else {
        // Not even a panic may return to the worker's code.
        let _ = std::panic::catch_unwind(|| run(launch, terminal, worker));
        sys::exit_child()
    };
    Ok((pid, progress))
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
        let (length, descriptor) = descriptor::receive(socket, &mut bytes)?;
        if descriptor.is_some() {
            *tmp_dir_lock = descriptor;
        }
        if length == 0 {
            return Ok(());
        }
        said.extend(&bytes[..length]);
    }
}

/// Sets up the session and replaces this process with the program. Returns only if the program
/// could not be started, which it has then told the worker.
fn run(launch: &Launch, terminal: BorrowedFd<'_>, worker: UnixStream) -> io::Result<()> {
    rustix::thread::set_name(c"berth-launch")?;
    let worker = keep_only(terminal, worker)?;
    let Launch { record, preflight, environment, .. } = launch;
    let (program, name) = program_and_name(launch);
    let tell = |progress| ipc::write_json(&mut &worker, &progress);
    let failed = |what: &str, path: &str, cause: io::Error| {
        Error::new(Code::FailedToStart, format!("cannot {what} {}: {cause}", quote(path)))
    };

    let error = 'start: {
        let payload = record.cgroup.as_ref().map(Cgroup::payload);
        if let Err(cause) = start_as_a_login_does().and_then(|()| contain::demote(payload.as_ref()))
        {
            break 'start failed("set up a terminal for", program, cause);
        }
        let cwd = &record.spec.cwd;
        tell(Progress::Using(cwd.clone()))?;
        if let Err(cause) = std::env::set_current_dir(cwd) {
            break 'start failed("enter the directory", cwd, cause);
        }
        // Without one the program runs all the same: a shell is how people free or check a disk.
        let tmp_dir = record.tmp_dir.as_deref();
        let tmp_dir =
            tmp_dir.filter(|path| preflight.has_tmp_dir && lock_tmp_dir(path, &worker).is_ok());
        let path = environment.get("PATH").map_or("", String::as_str);
        let mut cause = io::Error::from(Errno::NOENT);
        for file in candidates(program, path, &preflight.skipped) {
            tell(Progress::Using(text(&file)))?;
            // Cheaper than an exec that fails, and most folders of a PATH do not have it.
            if rustix::fs::access(&file, rustix::fs::Access::EXISTS) == Err(Errno::NOENT) {
                continue;
            }
            let mut command = Command::new(file);
            command.arg0(&name).args(launch.command.iter().skip(1));
            command.env_clear().envs(environment).envs(tmp_dir.map(|path| ("TMPDIR", path)));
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
        let missing = cause.kind() == io::ErrorKind::NotFound && !program.contains('/');
        let error = failed("run", program, cause);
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

/// Makes `terminal` the standard input, output and error, and closes all else but `worker`.
fn keep_only(terminal: BorrowedFd<'_>, worker: UnixStream) -> io::Result<UnixStream> {
    rustix::stdio::dup2_stdin(terminal)?;
    rustix::stdio::dup2_stdout(terminal)?;
    // Standard error holds the socket while all above it is closed.
    rustix::stdio::dup2_stderr(worker)?;
    sys::close_inherited();
    let worker = io::stderr().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stderr(io::stdout())?;
    Ok(worker.into())
}

/// The program, and the name that it sees for itself.
fn program_and_name(launch: &Launch) -> (&str, String) {
    if let Some(program) = launch.command.first() {
        return (program, program.clone());
    }
    let shell = launch.environment.get("SHELL").map_or("/bin/sh", String::as_str);
    // A leading dash is how a shell is told that it is a login shell.
    (shell, format!("-{}", shell.rsplit('/').next().unwrap_or(shell)))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The files that `program` may be, in the order of the PATH. The `skipped` folders are left out,
/// and named on the terminal, since one of them might have had another version of it.
fn candidates(program: &str, path: &str, skipped: &[PathBuf]) -> Vec<PathBuf> {
    if program.is_empty() || program.contains('/') {
        return vec![program.into()];
    }
    for folder in skipped {
        let folder = quote(&text(folder));
        let _ = writeln!(io::stdout(), "berth: skipped {folder} on PATH: its disk does not answer");
    }
    let folders = std::env::split_paths(path).filter(|folder| !skipped.contains(folder));
    // An empty entry means the working directory.
    folders.map(|folder| Path::new(".").join(folder).join(program)).collect()
}

/// Locks the TMPDIR, which keeps systemd-tmpfiles from clearing it, and hands the descriptor to the
/// worker. So the lock lasts as long as the terminal, and no program can close or inherit it.
fn lock_tmp_dir(path: &Path, mut worker: &UnixStream) -> io::Result<()> {
    let mut message = Vec::new();
    ipc::append_json(&mut message, &Progress::Using(text(path)));
    worker.write_all(&message)?;
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(path, flags, rustix::fs::Mode::empty())?;
    // On a filesystem without locks the folder is still worth having.
    let _ = rustix::fs::flock(&folder, FlockOperation::LockShared);
    descriptor::send(worker, &message, folder.as_fd())
}

fn start_as_a_login_does() -> io::Result<()> {
    /// Programs that use `select` break on higher descriptors, so logins start with this limit.
    const OPEN_FILES: u64 = 1024;
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(io::stdin())?;
    let mut files = getrlimit(Resource::Nofile);
    files.current = Some(files.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
    setrlimit(Resource::Nofile, files)?;
    sys::reset_signals_but_sigpipe();
    Ok(())
}
