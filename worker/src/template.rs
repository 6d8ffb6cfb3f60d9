//! Makes each terminal worker as a copy of itself.
//!
//! Starting the executable takes over a millisecond, and dirties more pages than an idle terminal
//! needs: its tables of pointers, those of its libraries, and the agents' profiles. The copies share
//! all of those with this process, and keep them when it has gone.

use std::io;
use std::os::unix::net::UnixStream;

use berth_shared::ipc::terminal::{Common, Forked};
use berth_shared::ipc::{self, descriptor};
use berth_shared::process::Identity;
use rustix::io::Errno;

use crate::sys;

/// Serves the gateway until it hangs up, and then returns `None`. In each copy it returns at once,
/// with the link of that worker.
pub fn run(mut gateway: UnixStream) -> io::Result<Option<(UnixStream, Common)>> {
    let common: Common = ipc::read_json(&mut gateway)?;
    // The first identity reads the ids of the host and the boot, which no copy then has to.
    Identity::of(std::process::id())?;
    loop {
        let mut link = match descriptor::receive(&gateway, &mut [0])? {
            (_, Some(link)) => UnixStream::from(link),
            (_, None) => return Ok(None),
        };
        match sys::fork_sibling() {
            Ok(Some(_)) => {}
            Ok(None) => {
                drop(gateway);
                rustix::thread::set_name(c"berth-terminal")?;
                // The copy says so itself, so the gateway learns of its child if the template dies.
                ipc::write_json(&mut link, &Forked::Ok(std::process::id()))?;
                return Ok(Some((link, common)));
            }
            Err(cause) => {
                let number = Errno::from_io_error(&cause).unwrap_or(Errno::IO).raw_os_error();
                let _ = ipc::write_json(&mut link, &Forked::Err(number));
            }
        }
    }
}
