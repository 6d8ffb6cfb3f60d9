//! The variables that the user's login shell exports, for commands that no shell starts.
//!
//! A disk worker runs the shell. A start uses the last result, and waits for a new one only if the
//! shell's files have changed. The result is kept in the runtime directory, so that it outlasts a
//! gateway that is restarted while the home directory is stalled.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::disk::{Preflight, ReadLogin};
use berth_shared::paths::RuntimeDir;
use berth_shared::{Code, Error, Result};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::runtime_dir;
use crate::work::workers::disk::{DiskPool, Stuck};
use crate::work::workers::{blocking, link};

type Variables = BTreeMap<String, String>;

/// The files below the home directory that sh, bash, zsh and fish read at a login.
const FILES: [&str; 9] = [
    ".profile",
    ".bash_profile",
    ".bash_login",
    ".bashrc",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".config/fish/config.fish",
    ".config/fish/conf.d",
];
/// How long starts wait for a shell that has begun, which leaves room in a call's deadline.
const WAIT: Duration = Duration::from_secs(4);
/// How long the shell may take.
const DEADLINE: Duration = Duration::from_secs(30);
/// After this long the shell is run again, behind the next start: a file that it includes may have
/// changed.
const LIFETIME: Duration = Duration::from_secs(60);

/// One run of the shell.
#[derive(Clone, Copy)]
struct Attempt {
    /// Of the shell's files before it.
    stamp: u64,
    began: Instant,
    /// Until when starts wait for it; `None` once it is over.
    awaited_until: Option<Instant>,
}

struct State {
    exported: Arc<Variables>,
    latest: Option<Attempt>,
}

/// Holds what the login shell last exported, and runs it again when that may be out of date.
pub struct Login {
    /// What the shell starts with.
    base: Variables,
    runtime_dir: RuntimeDir,
    disk: Arc<DiskPool>,
    stuck: Stuck,
    state: watch::Sender<State>,
}

impl Login {
    /// Starts with what an earlier gateway has left.
    pub fn new(base: Variables, runtime_dir: RuntimeDir, disk: Arc<DiskPool>) -> Arc<Self> {
        let exported = Arc::new(runtime_dir::read_login(&runtime_dir));
        let state = watch::Sender::new(State { exported, latest: None });
        let login = Self { base, runtime_dir, disk, stuck: Stuck::default(), state };
        login.share_with_git(&login.state.borrow().exported);
        Arc::new(login)
    }

    /// The variables that the shell has added or changed. `PATH` also keeps the server's folders.
    pub fn variables(&self) -> Variables {
        self.with_whole_path(&self.state.borrow().exported)
    }

    fn with_whole_path(&self, exported: &Variables) -> Variables {
        let mut exported = exported.clone();
        if let Some((path, base)) = exported.get_mut("PATH").zip(self.base.get("PATH")) {
            *path = merge_paths(path, base);
        }
        exported
    }

    /// The files whose stamp [`Login::refresh`] takes.
    pub fn files(&self) -> Vec<PathBuf> {
        let home = PathBuf::from(self.base.get("HOME").map_or("/", String::as_str));
        FILES.iter().map(|file| home.join(file)).collect()
    }

    /// Brings the variables up to date, for work that has no preflight of its own.
    pub async fn check(self: &Arc<Self>) {
        let job = Preflight { login_files: self.files(), ..Preflight::default() };
        self.refresh(self.disk.preflights().run(job).await.login_stamp).await;
    }

    /// Runs the shell if need be. Without a `stamp` the home directory is stalled, and the last
    /// variables stay.
    pub async fn refresh(self: &Arc<Self>, stamp: Option<u64>) {
        let Some(stamp) = stamp else { return };
        let now = Instant::now();
        self.state.send_if_modified(|state| {
            let same = state.latest.filter(|latest| latest.stamp == stamp);
            if same.is_none_or(|latest| now >= latest.began + LIFETIME) {
                let awaited_until = same.is_none().then_some(now + WAIT);
                state.latest = Some(Attempt { stamp, began: now, awaited_until });
                tokio::spawn(self.clone().read(now));
            }
            false
        });
        let awaited_until = |state: &State| state.latest?.awaited_until;
        let mut changes = self.state.subscribe();
        let until = awaited_until(&changes.borrow());
        if let Some(until) = until {
            let _ =
                timeout_at(until, changes.wait_for(|state| awaited_until(state).is_none())).await;
        }
    }

    /// Makes the attempt that `began` then. Its result is dropped if a later one has begun.
    async fn read(self: Arc<Self>, began: Instant) {
        let exported = self.ask_shell().await.inspect_err(|error| {
            tracing::warn!(%error, "cannot read the login shell's environment, so commands get the last one");
        });
        let is_latest = self.state.send_if_modified(|state| {
            let Some(latest) = state.latest.as_mut().filter(|it| it.began == began) else {
                return false;
            };
            latest.awaited_until = None;
            exported.into_iter().for_each(|exported| state.exported = Arc::new(exported));
            // Before any start that waits goes on.
            self.share_with_git(&state.exported);
            true
        });
        if is_latest {
            let (dir, exported) = (self.runtime_dir.clone(), self.state.borrow().exported.clone());
            blocking(move || runtime_dir::write_login(&dir, &exported)).await;
        }
    }

    async fn ask_shell(&self) -> Result<Variables> {
        let job = ReadLogin { environment: self.base.clone() };
        let answer =
            timeout(DEADLINE, async { self.disk.start(job, &self.stuck).await?.answer().await });
        let late = |_| Error::new(Code::Timeout, format!("it took over {} s", DEADLINE.as_secs()));
        answer.await.map_err(late)?
    }

    fn share_with_git(&self, exported: &Variables) {
        let mut variables = self.with_whole_path(exported);
        if let Some((name, path)) = self.base.get_key_value("SSH_AUTH_SOCK") {
            variables.entry(name.clone()).or_insert_with(|| path.clone());
        }
        link::set_login_variables(variables);
    }
}

/// The shell's PATH, with the folders of the server's that it has dropped, as Debian's
/// `/etc/profile` does. They go after those that the user has put in front.
fn merge_paths(login: &str, base: &str) -> String {
    let (mut folders, base): (Vec<_>, Vec<_>) =
        (login.split(':').collect(), base.split(':').collect());
    let dropped: Vec<_> = base.iter().filter(|folder| !folders.contains(folder)).copied().collect();
    let shared = folders.iter().position(|folder| base.contains(folder)).unwrap_or(folders.len());
    folders.splice(shared..shared, dropped);
    folders.join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_folders_come_first_and_none_of_the_servers_is_lost() {
        for (login, base, merged) in [
            ("/home/bin:/usr/bin", "/opt/bin:/usr/bin", "/home/bin:/opt/bin:/usr/bin"),
            ("/usr/bin:/late", "/usr/bin", "/usr/bin:/late"),
            ("/only", "/usr/bin", "/only:/usr/bin"),
        ] {
            assert_eq!(merge_paths(login, base), merged);
        }
    }
}
