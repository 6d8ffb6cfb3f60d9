//! A program on a bare PTY: the most that any server could deliver.

use anyhow::{Result, bail, ensure};
use berth_shared::terminal::Size;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::net::unix::pipe::Receiver;

use super::{ProcessTree, Viewer, plain};

/// A program and the master of its PTY. Dropping it kills the program's whole tree.
pub struct Pty {
    program: ProcessTree,
    /// Not a pipe, but it is read just like one.
    master: Receiver,
}

impl Pty {
    /// Runs `command` in a session of its own, on a PTY of the default size.
    pub fn open(command: &[&str]) -> Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags)?;
        pty::unlockpt(&master)?;
        let Size { cols, rows } = Size::DEFAULT;
        tcsetwinsize(&master, Winsize { ws_col: cols, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 })?;
        let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
        let mut setsid = plain("setsid");
        setsid.arg("--ctty").args(command);
        setsid.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
        rustix::io::ioctl_fionbio(&master, true)?;
        let master = Receiver::from_owned_fd_unchecked(master)?;
        Ok(Self { program: ProcessTree::spawn(&mut setsid)?, master })
    }

    /// The process on the PTY.
    pub fn pid(&self) -> u32 {
        self.program.identity.pid
    }
}

impl Viewer for Pty {
    async fn send(&mut self, input: &[u8]) -> Result<()> {
        ensure!(rustix::io::write(&self.master, input)? == input.len(), "the PTY is full");
        Ok(())
    }

    async fn receive(&mut self, output: &mut Vec<u8>) -> Result<()> {
        output.reserve(4096);
        // Not `read_buf`, which takes a short read to mean that nothing more is waiting.
        loop {
            self.master.readable().await?;
            match self.master.try_read_buf(output) {
                Ok(0) => bail!("the program ended"),
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
                read => return Ok(read.map(drop)?),
            }
        }
    }
}
