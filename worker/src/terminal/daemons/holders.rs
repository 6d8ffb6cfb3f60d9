//! Finds the processes that hold a socket.
//!
//! ssh-agent, gpg-agent and their like make themselves undumpable, which hides their descriptors
//! even from their own user. A socket that no readable process holds is put down to such hidden
//! processes of the user who made it. Where that is a guess, it errs towards naming too many.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use super::sockets::{Listener, Socket};
use crate::blocking::Calls;
use crate::tree::Member;

/// A daemon makes its socket as it starts. Processes that started within this many seconds of the
/// likeliest one cannot be told from it.
const START_TOLERANCE: f64 = 0.25;
/// A look at a socket's file that takes longer than this is held up by a disk.
const STAT_TIMEOUT: Duration = Duration::from_millis(500);

/// Who holds which sockets, among some processes.
#[derive(Default)]
pub struct Holders {
    by_inode: HashMap<u32, Vec<u32>>,
    /// The processes whose descriptors cannot be read, each with its user.
    hidden: Vec<(Member, u32)>,
}

impl Holders {
    /// Finds the sockets of these processes. Reads only the text of links, which waits for no disk.
    pub fn among(processes: &[Member]) -> Self {
        let mut holders = Self::default();
        for process in processes {
            match sockets_of(process.pid) {
                Some(inodes) => inodes.into_iter().for_each(|inode| {
                    holders.by_inode.entry(inode).or_default().push(process.pid);
                }),
                None => {
                    let folder = std::fs::metadata(format!("/proc/{}", process.pid));
                    holders.hidden.extend(folder.map(|folder| (*process, folder.uid())));
                }
            }
        }
        holders
    }

    /// The pids that hold `socket` or may do so. None do if it is held from another pid namespace.
    pub fn of(&self, socket: Socket) -> Vec<u32> {
        let hidden = || self.hidden_of(socket.uid).map(|process| process.pid).collect();
        self.by_inode.get(&socket.inode).cloned().unwrap_or_else(hidden)
    }

    /// As [`Holders::of`], but among hidden processes only those that started nearest to when the
    /// socket's file was made. `SO_PEERCRED` would not do: it names the parent that has exited.
    pub fn of_listener(&self, listener: &Listener) -> Vec<u32> {
        let hidden: Vec<_> = self.hidden_of(listener.socket.uid).collect();
        let is_unclear = hidden.len() > 1 && !self.by_inode.contains_key(&listener.socket.inode);
        let Some(made) = listener.path.as_deref().filter(|_| is_unclear).and_then(made_at) else {
            return self.of(listener.socket);
        };
        let ticks = rustix::param::clock_ticks_per_second() as f64;
        let distance = |process: &Member| (process.start_time as f64 / ticks - made).abs();
        let nearest = hidden.iter().map(|process| distance(process)).fold(f64::MAX, f64::min);
        let likely = hidden.into_iter().filter(|it| distance(it) <= nearest + START_TOLERANCE);
        likely.map(|process| process.pid).collect()
    }

    fn hidden_of(&self, uid: u32) -> impl Iterator<Item = &Member> {
        self.hidden.iter().filter(move |(_, user)| *user == uid).map(|(process, _)| process)
    }
}

/// The inodes of a process's sockets. `None` if they are hidden.
fn sockets_of(pid: u32) -> Option<Vec<u32>> {
    let mut inodes = Vec::new();
    let descriptors = match std::fs::read_dir(format!("/proc/{pid}/fd")) {
        Ok(descriptors) => descriptors,
        Err(cause) => return (cause.kind() != ErrorKind::PermissionDenied).then_some(inodes),
    };
    for descriptor in descriptors.flatten() {
        match descriptor.path().read_link() {
            Ok(target) => inodes.extend(target.to_str().and_then(|target| {
                target.strip_prefix("socket:[")?.strip_suffix(']')?.parse::<u32>().ok()
            })),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return None,
            Err(_) => {}
        }
    }
    Some(inodes)
}

/// When a socket's file was made, in seconds since boot. `None` also if its disk is stalled.
fn made_at(path: &Path) -> Option<f64> {
    static STATS: Calls<PathBuf> = Calls::new();
    let paths = path.is_absolute().then(|| vec![path.to_owned()])?;
    let modified = |path: &PathBuf| path.symlink_metadata().and_then(|file| file.modified()).ok();
    let made = STATS.map(paths, STAT_TIMEOUT, modified).pop()???;
    let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
    let age = SystemTime::now().duration_since(made).unwrap_or_default();
    Some(uptime.as_secs_f64() - age.as_secs_f64())
}
