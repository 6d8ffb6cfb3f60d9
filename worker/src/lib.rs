//! The worker processes: one per terminal, page and disk job, and one for the store.

mod blocking;
mod contain;
mod disk;
mod launch;
mod page;
mod siblings;
mod store;
mod sys;
mod template;
mod terminal;
mod tree;

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use berth_shared::ipc::{Role, WORKER_COMMAND};

pub use self::disk::copy::Copier;

/// Runs this process as a worker if it was started as one. Call it first in `main`, while the
/// process has one thread.
pub fn run_if_worker() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != WORKER_COMMAND {
        return None;
    }
    let name = arguments.next()?;
    let outcome = match Role::ALL.into_iter().find(|role| name == role.name())? {
        Role::Page => page::run(arguments),
        Role::Terminal => run_terminals(),
        Role::Store => {
            make_files_private();
            detach(c"berth-store").and_then(store::run)
        }
        Role::Disk => detach(c"berth-disk").and_then(disk::run),
    };
    Some(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs the template, and a terminal's worker in each copy that it makes of itself.
fn run_terminals() -> std::io::Result<()> {
    let Some((link, common)) = template::run(detach(c"berth-template")?)? else { return Ok(()) };
    rustix::process::setsid()?;
    terminal::run(link, common)
}

/// Narrows the umask, for a worker that writes only Berth's own files. The others keep the user's.
fn make_files_private() {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
}

/// Cuts every tie to the gateway's session and files but one: the socket on standard input.
fn detach(name: &std::ffi::CStr) -> std::io::Result<UnixStream> {
    sys::close_inherited();
    sys::reset_signals_but_sigpipe();
    rustix::process::setsid()?;
    rustix::thread::set_name(name)?;
    let link = std::io::stdin().as_fd().try_clone_to_owned()?;
    // Standard output is /dev/null. Once the link is the socket's only copy, dropping it hangs up.
    rustix::stdio::dup2_stdin(std::io::stdout())?;
    Ok(link.into())
}
