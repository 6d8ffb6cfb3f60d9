//! The git repositories of a soak.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use berth_shared::ids::RepoId;
use berth_shared::methods::{RepoAdd, RepoRm};
use tokio::sync::Mutex;

use super::caller::Caller;
use super::worktrees::DISK_TROUBLE;
use super::world::World;
use crate::fault::{Disk, Kind, Sandbox};

pub const TRACKED: &str = "tracked.txt";
pub const IGNORED: &str = "ignored.env";

/// A git repository on a disk of its own, which faults stall or fill.
pub struct Repository {
    pub disk: Disk,
    pub path: PathBuf,
    /// Held to touch the disk, and for as long as it is stalled or full. One blocked call would
    /// stop the thread that has to end the stall.
    pub hands: Mutex<()>,
    id: OnceCell<RepoId>,
}

impl Repository {
    /// Mounts a disk of this kind, and makes a repository with one commit on it.
    pub async fn on(sandbox: &Sandbox, kind: Kind) -> Result<Self> {
        let disk = sandbox.disk(kind)?;
        let path = disk.path().join(kind.to_string());
        init(&path).await?;
        Ok(Self { disk, path, hands: Mutex::new(()), id: OnceCell::new() })
    }

    /// How calls name it. Panics before [`Repository::add`].
    pub fn selector(&self) -> String {
        format!("id:{}", self.id.get().expect("it is added before any client starts"))
    }

    /// Adds it to the server, and remembers its id.
    pub async fn add(&self, caller: &mut Caller<'_>) -> Result<()> {
        let id = add(caller, &self.path).await?;
        self.id.get_or_init(|| id);
        Ok(())
    }

    /// Checks that nothing is left of any worktree, and takes the repository off the list.
    pub async fn forget(&self, caller: &mut Caller<'_>) -> Result<()> {
        let places = [self.path.join(".git/worktrees"), self.path.with_extension("worktrees")];
        let left: Vec<_> = places.iter().flat_map(|place| super::remains::entries(place)).collect();
        ensure!(left.is_empty(), "broken promise: removals have left {left:?}");
        caller.call(RepoRm { id: self.selector() }).await.map(drop)
    }

    /// Whether a rescue of the worktree holds each of `contents`. Its rescues are then deleted,
    /// so that the disk lasts.
    pub fn take_rescues(&self, worktree: &str, contents: &[&str]) -> Result<bool> {
        let mut saved = Vec::new();
        for folder in super::remains::entries(&self.path.join(".git/berth/rescue")) {
            if folder.to_string_lossy().ends_with(&format!("-{worktree}")) {
                saved.extend(std::fs::read(folder.join("files.tar")).unwrap_or_default());
                std::fs::remove_dir_all(folder)?;
            }
        }
        Ok(contents.iter().all(|text| memchr::memmem::find(&saved, text.as_bytes()).is_some()))
    }
}

/// Adds one repository and forgets it, again and again. The audit sees if it returns.
pub async fn add_and_forget(world: &World) -> Result<()> {
    let (mut rng, mut caller) = (world.rng(), Caller::new(world));
    let path = world.scratch.join("repository");
    init(&path).await?;
    loop {
        let id = add(&mut caller, &path).await?;
        world.pause(&mut rng, 500..3_000).await;
        world.opening.notify_waiters();
        caller.call(RepoRm { id: format!("id:{id}") }).await?;
        world.bury(id);
        world.count("a repository was added and forgotten");
        world.pause(&mut rng, 500..3_000).await;
        if world.is_over() {
            return Ok(());
        }
    }
}

/// Adds the repository at `path` to the server.
pub async fn add(caller: &mut Caller<'_>, path: &Path) -> Result<RepoId> {
    let path = path.to_str().context("a path is not UTF-8")?.to_owned();
    Ok(caller.attempt(RepoAdd { path }, DISK_TROUBLE).await??.id)
}

/// Makes a repository with one commit, and an identity for more.
pub async fn init(path: &Path) -> Result<()> {
    std::fs::create_dir(path)?;
    std::fs::write(path.join(TRACKED), "as committed\n")?;
    std::fs::write(path.join(".gitignore"), IGNORED)?;
    git(path, &["init", "--template="]).await?;
    git(path, &["config", "user.name", "Soak"]).await?;
    git(path, &["config", "user.email", "soak@example.com"]).await?;
    git(path, &["add", "."]).await?;
    git(path, &["commit", "--message", "Begin"]).await.map(drop)
}

/// The output of a git that must succeed. It takes no lock that it can do without.
pub async fn git(path: &Path, args: &[&str]) -> Result<String> {
    let mut git = tokio::process::Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.current_dir(path).arg("--no-optional-locks").args(args).stdin(Stdio::null());
    let output = git.output().await.context("cannot run git")?;
    ensure!(output.status.success(), "git {args:?} failed: {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}
