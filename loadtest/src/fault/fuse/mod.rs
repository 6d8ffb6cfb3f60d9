//! A FUSE mount that passes through to a directory, and can stop answering.

mod nodes;
mod passthrough;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};

use anyhow::Result;
use fuser::{Session, SessionACL};
use rustix::mount::{MountFlags, mount};

use self::nodes::Nodes;
use self::passthrough::Passthrough;
use crate::account::as_root;

/// Holds the filesystem's one thread while it is shut.
#[derive(Default)]
struct Gate {
    shut: Mutex<bool>,
    changed: Condvar,
}

impl Gate {
    fn pass(&self) {
        let shut = self.shut.lock().expect("no holder panics");
        drop(self.changed.wait_while(shut, |shut| *shut));
    }
}

/// The switch that stalls one mount.
pub(super) struct Fuse(Arc<Gate>);

impl Fuse {
    /// Makes the folder `backing`, and serves it at `mount_point`. The thread that serves the mount
    /// ends when it is unmounted.
    pub(super) fn mount(backing: &Path, mount_point: &Path) -> Result<Self> {
        std::fs::create_dir(backing)?;
        // Each file that the kernel remembers holds a descriptor here.
        crate::process::raise_descriptor_limit()?;
        let gate = Arc::<Gate>::default();
        let filesystem = Passthrough(Nodes::new(backing, gate.clone())?);
        let device = as_root(|| File::options().read(true).write(true).open("/dev/fuse"))?;
        // Any user may call, and the serving thread's own rights decide what succeeds.
        let fd = device.as_raw_fd();
        let options = format!("fd={fd},rootmode=40000,user_id=0,group_id=0,allow_other");
        let options = std::ffi::CString::new(options)?;
        as_root(|| mount("berth", mount_point, "fuse", MountFlags::NODEV, &*options))?;
        let mut session = Session::from_fd(filesystem, device.into(), SessionACL::All);
        std::thread::Builder::new().name("fuse".to_owned()).spawn(move || session.run())?;
        Ok(Self(gate))
    }

    /// Holds every further request, or lets them all go on.
    pub(super) fn set_stalled(&self, stalled: bool) {
        *self.0.shut.lock().expect("no holder panics") = stalled;
        self.0.changed.notify_all();
    }
}
