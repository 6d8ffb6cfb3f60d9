//! Real faults: disks that stall or fill up, and threads that stop.
//!
//! Disks need root, and exist only inside a [`Sandbox`]. A test gets one from [`isolated`].
//! Root only mounts and stalls a disk: its files belong to the account that asked for it.

mod disk;
mod ext4;
mod fuse;
mod program;
mod sandbox;
mod threads;
mod watchdog;

pub use self::disk::{Disk, Kind, Stall, Witness};
pub use self::program::evict;
pub use self::sandbox::{Sandbox, Side, isolated, isolated_within, skip, unavailable};
pub use self::threads::StoppedThreads;
