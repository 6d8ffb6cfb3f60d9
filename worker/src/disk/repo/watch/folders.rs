//! Follows the folders of each worktree with inotify, leaving out what git ignores.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use berth_shared::ipc::repo::Location;
use berth_shared::process::sysctl;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Seen;
use super::fingerprint::checkouts;
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::layout;
use crate::disk::repo::walk::Walker;

/// Events gather for this long, so that a build costs a few wake-ups a second.
const GATHER: Duration = Duration::from_millis(200);
/// The least time between two walks of one worktree, after a new folder has appeared in it.
const WALK_PAUSE: Duration = Duration::from_secs(1);
/// A worktree that keeps changing is walked this often, to learn of new ignored files such as logs.
const BUSY_WALK_PAUSE: Duration = Duration::from_secs(30);
/// How often the list of worktrees is read without a sign that it has changed.
const LIST_PAUSE: Duration = Duration::from_secs(60);
/// One repository's share of the user's watches. Editors and dev servers need theirs.
const SHARE: usize = 16;

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW)
    .union(WatchFlags::EXCL_UNLINK);

struct WatchedWorktree {
    admin: PathBuf,
    ignored: HashSet<PathBuf>,
    /// Every folder of it has a watch.
    whole: bool,
    walked: Option<Instant>,
    /// When it has to be walked again.
    due: Option<Instant>,
}

enum Watched {
    /// A folder of a worktree, relative to its top.
    Files { tree: PathBuf, dir: PathBuf },
    /// One of git's folders, whose fingerprint says what has happened.
    Git,
}

struct Follower {
    inotify: OwnedFd,
    budget: usize,
    watches: HashMap<i32, Watched>,
    trees: BTreeMap<PathBuf, WatchedWorktree>,
}

/// Sends the worktrees in which files change to `news`, using at most `watches` inotify watches.
/// Returns if the host has no inotify instance to give, or nobody listens any more.
pub fn follow(repo: &Location, watches: usize, news: &SyncSender<Seen>) {
    let share = sysctl("fs/inotify/max_user_watches").map(|all| all as usize / SHARE);
    let budget = share.map_or(watches, |share| share.min(watches));
    let opened = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
    let (Ok(inotify), 1..) = (opened, budget) else { return };
    let mut follower =
        Follower { inotify, budget, watches: HashMap::new(), trees: BTreeMap::new() };
    let mut list_at = Instant::now();
    loop {
        let mut seen = Seen::default();
        if follower.read_events(&mut seen) || Instant::now() >= list_at {
            follower.list(repo);
            list_at = Instant::now() + LIST_PAUSE;
        }
        let due = |tree: &WatchedWorktree| tree.due.is_some_and(|due| due <= Instant::now());
        for path in follower.paths(due) {
            follower.walk(&path);
            // An edit may have come before its folder had a watch.
            seen.changed.insert(path);
        }
        seen.unwatched = follower.paths(|tree| !tree.whole);
        if news.send(seen).is_err() {
            return;
        }
        let next = follower.trees.values().filter_map(|tree| tree.due).fold(list_at, Instant::min);
        let wait = Timespec::try_from(next.saturating_duration_since(Instant::now())).ok();
        let _ = rustix::event::poll(
            &mut [PollFd::new(&follower.inotify, PollFlags::IN)],
            wait.as_ref(),
        );
        std::thread::sleep(GATHER);
    }
}

impl Follower {
    fn paths(&self, wanted: impl Fn(&WatchedWorktree) -> bool) -> Vec<PathBuf> {
        self.trees.iter().filter(|(_, tree)| wanted(tree)).map(|(path, _)| path.clone()).collect()
    }

    /// True if the list of worktrees may have changed.
    fn read_events(&mut self, seen: &mut Seen) -> bool {
        /// The kernel's queue holds as many, so a flood cannot keep this loop going.
        const EVENTS_AT_ONCE: usize = 16_384;
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut relist = false;
        for _ in 0..EVENTS_AT_ONCE {
            let Ok(event) = reader.next() else { break };
            let name = OsStr::from_bytes(event.file_name().map_or(&[], |name| name.to_bytes()));
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                self.trees.values_mut().for_each(|tree| tree.walk_after(WALK_PAUSE));
                relist = true;
            }
            match self.watches.get(&event.wd()) {
                Some(Watched::Git) => relist = true,
                Some(Watched::Files { tree: path, dir }) => {
                    let Some(tree) = self.trees.get_mut(path) else { continue };
                    if name != ".git" && !tree.ignored.contains(&dir.join(name)) {
                        let reshaped =
                            event.events().intersects(ReadFlags::ISDIR | ReadFlags::IGNORED)
                                || name == ".gitignore";
                        tree.walk_after(if reshaped { WALK_PAUSE } else { BUSY_WALK_PAUSE });
                        seen.changed.insert(path.clone());
                    }
                }
                None => {}
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.watches.remove(&event.wd());
            }
        }
        relist
    }

    fn list(&mut self, repo: &Location) {
        for name in ["", "worktrees", "refs/heads", "reftable"] {
            self.add(&repo.common.join(name), Watched::Git);
        }
        let current: BTreeMap<_, _> =
            checkouts(repo).filter(|(path, _)| layout::is_folder(path)).collect();
        let before = self.trees.len();
        // Another worktree may have taken the place of one that has moved or gone.
        self.trees.retain(|path, tree| current.get(path) == Some(&tree.admin));
        if self.trees.len() < before {
            let kept: HashSet<_> = self.trees.keys().cloned().collect();
            self.release(|tree, _| !kept.contains(tree));
            // There may be room for one of these now.
            self.trees
                .values_mut()
                .filter(|tree| !tree.whole)
                .for_each(|tree| tree.walk_after(LIST_PAUSE));
        }
        for (path, admin) in current {
            self.add(&admin, Watched::Git);
            let (ignored, due) = (HashSet::new(), Some(Instant::now()));
            self.trees.entry(path).or_insert(WatchedWorktree {
                admin,
                ignored,
                whole: false,
                walked: None,
                due,
            });
        }
    }

    /// Watches every folder of a worktree, or none: half a watch would only waste the budget.
    fn walk(&mut self, path: &Path) {
        let Some(admin) = self.trees.get(path).map(|tree| tree.admin.clone()) else { return };
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listed = Git::checkout(&admin, path).run(args);
        let names = git::fields(listed.as_deref().unwrap_or_default());
        let ignored: HashSet<_> = names.map(|name| git::path(name).to_owned()).collect();
        let mut kept = HashSet::new();
        let mut add = |dir: &Path| {
            kept.insert(dir.to_owned());
            self.add(&path.join(dir), Watched::Files { tree: path.to_owned(), dir: dir.to_owned() })
        };
        let mut whole = listed.is_ok() && add(Path::new(""));
        Walker::new(path).visit(Path::new(""), |entry| {
            let own =
                || !entry.path.ends_with(".git") && !path.join(&entry.path).join(".git").exists();
            let wanted = whole && entry.kind.is_dir() && !ignored.contains(&entry.path) && own();
            if wanted {
                whole = add(&entry.path);
            }
            wanted
        });
        self.release(|tree, dir| tree == path && !(whole && kept.contains(dir)));
        let walked = Some(Instant::now());
        self.trees
            .insert(path.to_owned(), WatchedWorktree { admin, ignored, whole, walked, due: None });
    }

    /// Watches one folder. False if the budget or the host has no watch left.
    fn add(&mut self, folder: &Path, watched: Watched) -> bool {
        match inotify::add_watch(&self.inotify, folder, EVENTS) {
            Ok(id) if self.watches.len() < self.budget || self.watches.contains_key(&id) => {
                self.watches.insert(id, watched);
                true
            }
            Ok(id) => {
                let _ = inotify::remove_watch(&self.inotify, id);
                false
            }
            Err(cause) => matches!(cause, Errno::NOENT | Errno::NOTDIR | Errno::ACCESS),
        }
    }

    fn release(&mut self, unwanted: impl Fn(&Path, &Path) -> bool) {
        self.watches.retain(|id, watched| {
            let goes = matches!(watched, Watched::Files { tree, dir } if unwanted(tree, dir));
            if goes {
                let _ = inotify::remove_watch(&self.inotify, *id);
            }
            !goes
        });
    }
}

impl WatchedWorktree {
    /// Asks for a walk once `pause` has passed since the last one.
    fn walk_after(&mut self, pause: Duration) {
        let at = self.walked.map_or_else(Instant::now, |walked| walked + pause);
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }
}
