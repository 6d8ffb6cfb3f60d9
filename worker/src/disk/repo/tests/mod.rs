//! The jobs, on real repositories.

mod create;
mod delete;
mod git_shell;
mod hooks;
mod loss;
mod properties;
mod read;
mod rescue;

use berth_shared::ipc::repo::{Copies, Delete, Forget, Inspect, Inspected, Locate, Site};
use berth_shared::{Result, rpc};
use tempfile::TempDir;

use self::git_shell::sh;
use super::{locate, removal, survey};

/// A repository `main` with a worktree `tree`, in a folder whose name needs quoting.
struct Fixture {
    root: TempDir,
    site: Site,
    copies: Copies,
}

const SETUP: &str = r#"
    git init -q -b main main; cd main
    printf '.env\n*.log\nnode_modules/\nvendor/\n' > .gitignore
    mkdir src; echo one > a; echo two > b; echo three > src/c
    git add -A; git commit -qm first; git worktree add -q ../tree
    git init -q -b main ../library; cd ../library; echo code > lib; git add -A; git commit -qm code
"#;

impl Fixture {
    fn new() -> Self {
        let root = tempfile::Builder::new().prefix("it's a\n-").tempdir().unwrap();
        sh(root.path(), SETUP);
        let repo = locate::locate(&Locate { path: root.path().join("main") }).unwrap();
        let site = Site { path: repo.main.with_file_name("tree"), repo };
        Self { root, site, copies: Copies::new() }
    }

    /// Runs a script in the worktree.
    fn after(script: &str) -> Self {
        let fixture = Self::new();
        fixture.sh(script);
        fixture
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.site.path, script)
    }

    fn in_main(&self, script: &str) -> String {
        sh(&self.site.repo.main, script)
    }

    fn job(&self) -> Inspect {
        Inspect {
            site: self.site.clone(),
            copies: self.copies.clone(),
            cleared: None,
            save_as: None,
            refuse_losses: false,
            disposable: Vec::new(),
            origin: Default::default(),
            workers: Vec::new(),
        }
    }

    fn deletion(&self, inspected: &Inspected) -> Delete {
        Delete {
            site: self.site.clone(),
            cleared: inspected.cleared.clone(),
            save_as: "late".into(),
            origin: Default::default(),
        }
    }

    fn inspect(&self) -> Inspected {
        removal::inspect(&self.job()).unwrap()
    }

    fn losses(&self) -> Vec<String> {
        named(&self.inspect())
    }

    fn delete(&self, inspected: &Inspected) -> Result<()> {
        let job = self.deletion(inspected);
        while !removal::delete::delete(&job)?.done {}
        removal::delete::forget(&Forget { site: self.site.clone() })
    }
}

/// Each loss as "kind path".
fn named(inspected: &Inspected) -> Vec<String> {
    let kind = |kind| rpc::to_json(&kind).replace('"', "");
    inspected.losses.iter().map(|loss| format!("{} {}", kind(loss.kind), loss.path)).collect()
}

/// A submodule that is committed, and so no loss by itself.
const SUBMODULE: &str = "git submodule -q add ../library sub; git commit -qm sub;";
