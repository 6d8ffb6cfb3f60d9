//! Listing many worktrees and a large diff beside asking git, and what conflict checks cost a server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use berth_loadtest::Server;
use berth_shared::methods::{RepoAdd, WorktreeConflicts, WorktreeList, Worktrees};
use clap::value_parser;

use crate::report::{Report, Target, millis};
use crate::usage::spent;

const FILES_PER_FOLDER: u32 = 20;
const CHANGED_FILES: u32 = 2000;
/// "About ten times", with room for noise.
const SCALING: Target = Target::AtMost(12.0);
/// Long enough for the scans that follow the first ones to have ended.
const SETTLE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// How many repositories
    #[arg(long, default_value_t = 12, value_parser = value_parser!(u32).range(1..=100))]
    repos: u32,
    /// Worktrees in all, besides the main checkouts
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(10..=1900))]
    worktrees: u32,
    /// Tracked files in each
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..=20_000))]
    files: u32,
    /// How long the idle server is watched
    #[arg(long, default_value = "60s", value_parser = crate::span)]
    idle: Duration,
    /// How many times each listing is timed
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
}

/// Medians, in milliseconds and in percent of a core.
struct Costs {
    scanning: f64,
    listing: f64,
    conflicts: f64,
    git: f64,
    idle: f64,
}

/// Measures a tenth of the worktrees and then all, and checks the costs and how they scale.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let mut report = Report::new("worktrees");
    // A tenth of both, so that what each repository costs does not hide what each worktree does.
    let few =
        measure(binary, options, (options.repos.div_ceil(10), options.worktrees / 10), &mut report)
            .await?;
    let many = measure(binary, options, (options.repos, options.worktrees), &mut report).await?;
    report.check("listing / git", many.listing / many.git, Target::AtMost(0.1));
    report.check("idle, % of a core", many.idle, Target::Below(1.0));
    report.check("ten times the worktrees: listing", many.listing / few.listing, SCALING);
    report.check("ten times the worktrees: first scans", many.scanning / few.scanning, SCALING);
    report.check("ten times the worktrees: idle", many.idle / few.idle, SCALING);
    report.check("ten times the worktrees: conflicts", many.conflicts / few.conflicts, SCALING);
    large_diff(binary, options, &mut report).await?;
    Ok(report)
}

/// Times the list of a branch's changed files beside `git diff --stat`.
async fn large_diff(binary: &Path, options: &Options, report: &mut Report) -> Result<()> {
    let server = Server::builder(binary).start().await?;
    let folders = repository(&server.root().join("large"), 1, 2 * CHANGED_FILES).await?;
    let branch = &folders[1];
    for number in 0..CHANGED_FILES {
        let file = branch.join(format!("{}/{number}", number / FILES_PER_FOLDER));
        std::fs::write(file, format!("line {number}\n").repeat(45) + &"changed\n".repeat(10))?;
    }
    // Git compares the contents of a file whose time is as late as that of the index.
    tokio::time::sleep(Duration::from_secs(2)).await;
    git(
        branch,
        &["-c", "user.name=B", "-c", "user.email=b@localhost", "commit", "-qam", "Change"],
    )?;
    let client = server.client().await?;
    client.call(RepoAdd { path: folders[0].display().to_string() }).await?;
    tokio::time::sleep(SETTLE).await;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..3 * options.rounds {
        let began = Instant::now();
        let printed = server.cli(&["worktree", "diff", "tree-1", "--branch", "--stat"]).await?;
        ours.push(millis(began.elapsed()));
        ensure!(printed.json()?["total"] == CHANGED_FILES, "the list of files is wrong");
        let began = Instant::now();
        git(branch, &["diff", "--stat", "HEAD^"])?;
        theirs.push(millis(began.elapsed()));
    }
    server.finish().await?;
    let ours = report.figure(
        format!("{CHANGED_FILES} changed files: berth worktree diff --stat"),
        "ms",
        &ours,
    );
    let theirs =
        report.figure(format!("{CHANGED_FILES} changed files: git diff --stat"), "ms", &theirs);
    report.check("list of changed files / git", ours / theirs, Target::AtMost(2.0));
    Ok(())
}

async fn measure(
    binary: &Path,
    options: &Options,
    (repos, worktrees): (u32, u32),
    report: &mut Report,
) -> Result<Costs> {
    let server = Server::builder(binary).start().await?;
    let mut checkouts = Vec::new();
    for number in 0..repos {
        let share = worktrees / repos + u32::from(number < worktrees % repos);
        checkouts
            .push(repository(&server.root().join(number.to_string()), share, options.files).await?);
    }
    let total = (repos + worktrees) as usize;
    let client = server.client().await?;
    let before = spent(&server)?;
    for folders in &checkouts {
        client.call(RepoAdd { path: folders[0].display().to_string() }).await?;
    }
    while !is_whole(&client.call(WorktreeList::default()).await?, total) {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    tokio::time::sleep(SETTLE).await;
    let scanning = millis(spent(&server)?.saturating_sub(before));

    let (began, before) = (Instant::now(), spent(&server)?);
    tokio::time::sleep(options.idle).await;
    let idle = 100.0 * spent(&server)?.saturating_sub(before).div_duration_f64(began.elapsed());

    let (mut listing, mut asking) = (Vec::new(), Vec::new());
    for _ in 0..options.rounds {
        let began = Instant::now();
        let printed = server.cli(&["worktree", "list"]).await?;
        listing.push(millis(began.elapsed()));
        ensure!(is_whole(&serde_json::from_value(printed.json()?)?, total), "the list is wrong");
    }
    let mut checking = Vec::new();
    for _ in 0..options.rounds {
        let before = spent(&server)?;
        let found = client.call(WorktreeConflicts::default()).await?;
        checking.push(millis(spent(&server)?.saturating_sub(before)));
        ensure!(
            found.conflicts.len() >= worktrees as usize && found.warnings.is_empty(),
            "conflicts are missed"
        );
    }
    // The first round also refreshes each index, which git does not have to do again.
    for round in 0..=options.rounds {
        let began = Instant::now();
        for folders in &checkouts {
            git(&folders[0], &["worktree", "list", "--porcelain"])?;
            for folder in folders {
                git(folder, &["status", "--porcelain", "--branch"])?;
            }
        }
        asking.extend((round > 0).then(|| millis(began.elapsed())));
        tokio::task::yield_now().await;
    }
    server.finish().await?;

    let name = |what| format!("{worktrees} worktrees: {what}");
    Ok(Costs {
        scanning: report.figure(name("first scans"), "ms of CPU", &[scanning]),
        listing: report.figure(name("berth worktree list"), "ms", &listing),
        conflicts: report.figure(name("worktree.conflicts"), "ms of CPU", &checking),
        git: report.figure(name("git worktree list and status"), "ms", &asking),
        idle: report.figure(name("idle"), "% of a core", &[idle]),
    })
}

/// Every worktree is listed, with its disk use and the one edit that it was given.
fn is_whole(list: &Worktrees, total: usize) -> bool {
    let scans = list.worktrees.iter().filter_map(|worktree| worktree.scan.as_ref());
    scans.filter(|scan| scan.changed_files == 1 && scan.disk_bytes.is_some()).count() == total
}

/// Makes a repository with worktrees, and returns their folders, the main checkout's first.
async fn repository(root: &Path, worktrees: u32, files: u32) -> Result<Vec<PathBuf>> {
    let folders: Vec<_> =
        (0..=worktrees).map(|number| root.join(format!("tree-{number}"))).collect();
    let main = &folders[0];
    for number in 0..files {
        let folder = main.join((number / FILES_PER_FOLDER).to_string());
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(number.to_string()), format!("line {number}\n").repeat(50))?;
    }
    git(main, &["init", "--quiet"])?;
    git(main, &["add", "."])?;
    git(main, &["-c", "user.name=B", "-c", "user.email=b@localhost", "commit", "-qm", "Start"])?;
    for folder in &folders {
        if folder != main {
            git(main, &["worktree", "add", "--quiet", &folder.display().to_string()])?;
        }
        // Each conflicts with every other of its repository.
        std::fs::write(folder.join("0/0"), format!("edited in {folder:?}"))?;
        tokio::task::yield_now().await;
    }
    Ok(folders)
}

fn git(dir: &Path, args: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    command
        .args(args)
        .current_dir(dir)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let output = command.output().context("cannot run git")?;
    ensure!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
