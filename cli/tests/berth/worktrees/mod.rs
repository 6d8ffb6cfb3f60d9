//! Repositories and worktrees, on real git repositories.

mod branches;
mod clone;
mod commits;
mod create;
#[path = "../../../../worker/src/disk/repo/tests/git_shell.rs"]
mod git_shell;
mod hooks;
mod http_remote;
mod ignored;
mod late;
mod layouts;
mod lists;
mod names;
mod partial;
mod plain_git;
mod recovery;
mod removal;
mod rescues;
mod review;
mod slow_git;
mod stalls;
mod variables;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_client::Client;
use berth_loadtest::process::describe;
use berth_shared::methods::*;
use berth_shared::terminal::Terminal;
use berth_shared::workspace::{Event, Workspace};
use berth_shared::worktree::{Repo, Worktree, WorktreeState};
use berth_shared::{Code, Result};
use tokio::sync::mpsc::Receiver;

use crate::remains::start_gateway;
use crate::support::*;

/// A server with one repository, `app`.
pub struct Project {
    pub server: Server,
    pub client: Client,
    pub repo: Repo,
}

impl Project {
    pub async fn start() -> Self {
        Self::with(builder()).await
    }

    pub async fn with(builder: Builder) -> Self {
        Self::of(builder.prepare().unwrap()).await
    }

    /// With a git that notes each call in `git.log`, and waits while its arguments hold the text
    /// of the file `hold`.
    pub async fn with_slow_git() -> Self {
        let mut server = builder().prepare().unwrap();
        let (root, real) = (server.root().display(), run(server.root(), "which git"));
        let script = format!(
            r#"#!/bin/sh
            echo "$*" >> {root}/git.log
            while pattern=$(cat {root}/hold 2>/dev/null); do
                case "$*" in *"$pattern"*) echo $$ > {root}/held-$$; sleep 0.05;; *) break;; esac
            done
            exec {real} "$@""#
        );
        // Written by another process: a child forked by a parallel test would keep it busy.
        run(
            server.root(),
            &format!("mkdir bin; cat > bin/git <<'END'\n{script}\nEND\nchmod +x bin/git"),
        );
        let path = format!("{root}/bin:{}", std::env::var("PATH").unwrap());
        server.set_env("PATH", path);
        Self::of(server).await
    }

    pub async fn of(mut server: Server) -> Self {
        server.start().await.unwrap();
        let client = loaded(&server).await;
        let repo = add(&client, &init(&server.root().join("app"))).await;
        Self { server, client, repo }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.server.root().join(name)
    }

    pub fn hold_git(&self, pattern: &str) {
        run(self.server.root(), &format!("echo '{pattern}' > draft; mv draft hold"));
    }

    /// The pids of every git that has had to wait.
    pub fn held_gits(&self) -> Vec<u32> {
        let names =
            std::fs::read_dir(self.server.root()).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter_map(|name| name.to_str()?.strip_prefix("held-")?.parse().ok()).collect()
    }

    pub fn release_git(&self) {
        std::fs::remove_file(self.file("hold")).unwrap();
    }

    pub fn in_main(&self, script: &str) -> String {
        run(&self.repo.path, script)
    }

    fn named(&self, name: &str) -> WorktreeCreate {
        WorktreeCreate {
            repo: self.repo.id.to_string(),
            name: name.to_owned(),
            ..Default::default()
        }
    }

    pub async fn create(&self, name: &str) -> Worktree {
        self.client.call(self.named(name)).await.unwrap()
    }

    pub async fn list(&self) -> Vec<Worktree> {
        self.client.call(WorktreeList::default()).await.unwrap().worktrees
    }

    async fn select(&self, selector: &str) -> Result<Worktree> {
        self.client.call(WorktreeShow { id: selector.to_owned() }).await
    }

    async fn show(&self, worktree: &Worktree) -> Worktree {
        self.select(worktree.id.as_str()).await.unwrap()
    }

    /// Waits until a worktree is as wanted.
    async fn until(
        &self,
        selector: &str,
        what: &str,
        wanted: impl Fn(&Worktree) -> bool,
    ) -> Worktree {
        until(what, async || self.select(selector).await.ok().filter(&wanted)).await
    }

    async fn until_gone(&self, worktree: &Worktree) {
        let gone = async || {
            self.select(worktree.id.as_str()).await.is_err_and(|e| e.code == Code::NotFound)
        };
        eventually("the worktree to leave the list", gone).await;
        assert!(!exists(&worktree.path));
        assert!(!self.in_main("git worktree list").contains(&worktree.path));
    }

    pub async fn remove(&self, worktree: &Worktree) -> Result<Removal> {
        self.client.call(rm(worktree)).await
    }

    /// Starts a removal, and does not wait for its end.
    fn begin_removal(&self, params: WorktreeRm) -> tokio::task::JoinHandle<Result<Removal>> {
        let client = self.client.clone();
        tokio::spawn(async move { client.call(params).await })
    }

    pub async fn terminal(&self, worktree: &Worktree, script: &str) -> Result<Terminal> {
        let worktree = Some(worktree.id.to_string());
        self.client.call(TerminalCreate { worktree, ..running(&["sh", "-c", script]) }).await
    }

    /// Writes `berth.toml` and trusts it.
    pub async fn trust(&self, text: &str) {
        std::fs::write(Path::new(&self.repo.path).join("berth.toml"), text).unwrap();
        cli(&self.server, &["repo", "trust", "app"]).await;
    }

    /// Returns once the snapshot has come, so that every later change is an event of its own.
    async fn subscribe(&self) -> (Workspace, Receiver<Event>) {
        let mut events = self.client.subscribe().await.unwrap();
        let first = patiently("a snapshot", events.recv()).await;
        let Some(Event::Snapshot(workspace)) = first else { panic!("{first:?} came first") };
        (workspace, events)
    }

    fn disk_workers(&self) -> usize {
        let processes = self.server.processes();
        processes.iter().filter(|process| describe(process).contains("berth-disk")).count()
    }

    pub async fn crash(&mut self) {
        self.client = restart(&mut self.server, Signal::KILL).await;
    }

    /// Stops the server. A scan switches off only the filters that exist as it begins, so a test
    /// that adds one lets no scan be under way.
    pub async fn stop_scans(&mut self) {
        self.server.kill(Signal::TERM).await.unwrap();
        self.server.none_left().await.unwrap();
    }

    pub async fn finish(self) {
        finish(self.server).await;
    }
}

fn rm(worktree: &Worktree) -> WorktreeRm {
    WorktreeRm { id: worktree.id.to_string(), ..Default::default() }
}

fn forced(worktree: &Worktree) -> WorktreeRm {
    WorktreeRm { force: Some(true), ..rm(worktree) }
}

pub fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().symlink_metadata().is_ok()
}

pub fn init(path: &Path) -> PathBuf {
    std::fs::create_dir_all(path).unwrap();
    run(
        path,
        "git init -q -b main; printf '.env\\nnode_modules/\\nberth.toml\\norca.yaml\\n' > .gitignore
        mkdir src; echo one > a; echo two > src/b; git add -A; git commit -qm first",
    );
    path.to_owned()
}

/// The formats of refs that the git on `PATH` knows.
fn ref_formats() -> Vec<&'static str> {
    let has_reftable = run("/", "git init -h 2>&1 || :").contains("ref-format");
    if has_reftable { vec!["files", "reftable"] } else { vec!["files"] }
}

/// As [`init`], with refs in one of the [`ref_formats`].
fn init_as(path: &Path, format: &str) -> PathBuf {
    run("/", &format!("GIT_DEFAULT_REF_FORMAT={format} git init -q -b main {}", path.display()));
    init(path)
}

async fn add(client: &Client, path: &Path) -> Repo {
    client.call(RepoAdd { path: path.display().to_string() }).await.unwrap()
}

/// Runs a script that must succeed, and returns its output without the last line end.
pub fn run(dir: impl AsRef<Path>, script: &str) -> String {
    git_shell::sh(dir.as_ref(), script).trim_end().to_owned()
}

/// All that a create which fails must leave as it was.
pub const TRACES: &str =
    "git for-each-ref; git worktree list; ls -d ../app*; ls ../app.worktrees || :";
