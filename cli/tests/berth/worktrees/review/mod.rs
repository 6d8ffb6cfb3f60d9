//! Reviewing a worktree's work, and landing it.

mod comments;
mod commit;
mod conflicts;
mod crashes;
mod diffs;
mod land;
mod pull_requests;
mod remote;
mod sync;

use berth_shared::Error;

use super::*;

/// A project whose user has an identity, with the worktree `task`.
struct Desk {
    project: Project,
    task: Worktree,
}

impl Desk {
    async fn start() -> Self {
        Self::of(Project::start().await).await
    }

    async fn of(project: Project) -> Self {
        let identity = "[user]\nname = Ada\nemail = ada@example.test\nuseConfigOnly = true\n";
        std::fs::write(project.server.home().join(".gitconfig"), identity).unwrap();
        Self { task: project.create("task").await, project }
    }

    fn in_task(&self, script: &str) -> String {
        run(&self.task.path, script)
    }

    fn in_main(&self, script: &str) -> String {
        self.project.in_main(script)
    }

    /// Installs one of git's hooks. `$ROOT` in it is the server's folder.
    fn hook(&self, name: &str, script: &str) {
        let root = self.project.server.root().display();
        self.in_main(&format!(
            "mkdir -p .git/hooks; cat > .git/hooks/{name} <<'END'\n#!/bin/sh\nROOT={root}\n{script}\nEND\nchmod +x .git/hooks/{name}"
        ));
    }

    /// Runs a command of `berth worktree` that must succeed. Its words are separated by spaces.
    async fn ok(&self, command: &str) -> serde_json::Value {
        cli(&self.project.server, &words(command)).await
    }

    /// As [`Self::ok`], for one that must fail with `code`.
    async fn refused(&self, command: &str, code: Code) -> Error {
        let error = cli_error(&self.project.server, &words(command)).await;
        assert_eq!(error.code, code, "{command}: {error:?}");
        error
    }

    /// What a command prints for a person: its output, and then its standard error.
    async fn printed(&self, command: &str) -> String {
        let printed = self.project.server.run(&words(command), b"").await.unwrap();
        printed.stdout + &printed.stderr
    }

    /// All that an operation which fails must leave as it was.
    fn state(&self) -> [String; 2] {
        let look = "git for-each-ref refs/heads; git status --porcelain=v2 --branch; git diff HEAD";
        [self.in_main(look), self.in_task(look)]
    }

    async fn finish(self) {
        self.project.finish().await;
    }
}

fn words(command: &str) -> Vec<&str> {
    ["worktree"].into_iter().chain(command.split(' ')).collect()
}

/// Shell that commits `text` as the whole of a file.
fn commit(file: &str, text: &str) -> String {
    format!("echo {text} > {file}; git add -f {file}; git commit -qm {text};")
}

fn files_of(error: &Error) -> Vec<&str> {
    error.details["files"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect()
}
