//! Becomes a terminal's program.
//!
//! Entering a directory or starting an executable can block for good on a stalled disk. Between
//! fork and exec that would hold the worker, and copies of its descriptors. This process has been
//! through an exec already, so it holds nothing but the terminal and a pipe to tell how far it got.

use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use berth_shared::cgroup::Cgroup;
use berth_shared::error::quote;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::{self, Role};
use berth_shared::{Code, Error};
use rustix::process::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::{contain, sys};

/// What the launcher writes to its standard error. The pipe closes when the program starts.
#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    /// It is about to use this path, which is to blame if nothing follows.
    Using(String),
    Failed(Error),
}

/// The launcher for `argv`, which is the program, the name it sees for itself and its arguments.
pub fn command(record: &TerminalRecord, argv: &[String]) -> Command {
    let payload = record.cgroup.as_ref().map(|cgroup| cgroup.payload().0);
    let paths = [record.tmp_dir.clone(), payload].map(Option::unwrap_or_default);
    let mut command = Role::Launch.command();
    command.arg(&record.spec.cwd).args(paths).args(argv);
    command
}

pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut next = || arguments.next().ok_or(io::ErrorKind::InvalidInput);
    let (cwd, tmp_dir, payload, program, name) = (next()?, next()?, next()?, next()?, next()?);
    let payload = (!payload.is_empty()).then(|| Cgroup(payload.into()));
    let mut pipe = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let mut tell = |progress| ipc::write_json(&mut pipe, &progress);
    let text = |path: &OsStr| path.to_string_lossy().into_owned();
    let failed = |what: &str, path: &OsStr, cause: io::Error| {
        let message = format!("cannot {what} {}: {cause}", quote(&text(path)));
        Error::new(Code::FailedToStart, message)
    };

    let mut command = Command::new(&program);
    command.arg0(name).args(arguments);
    let error = 'start: {
        if let Err(cause) = start_as_a_login_does().and_then(|()| contain::demote(payload.as_ref()))
        {
            break 'start failed("set up a terminal for", &program, cause);
        }
        tell(Progress::Using(text(&cwd)))?;
        if let Err(cause) = std::env::set_current_dir(&cwd) {
            break 'start failed("enter the directory", &cwd, cause);
        }
        tell(Progress::Using(text(&tmp_dir)))?;
        // Without room for it the program runs all the same: a shell is how people free a disk.
        if !tmp_dir.is_empty() && DirBuilder::new().mode(0o700).create(&tmp_dir).is_ok() {
            command.env("TMPDIR", &tmp_dir);
        }
        tell(Progress::Using(text(&program)))?;
        let cause = command.exec();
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
