//! What has changed in a worktree, and how much disk it takes.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use berth_shared::footprint::Footprint;
use berth_shared::ipc::repo::{FetchFor, Measure, Status};
use berth_shared::ipc::review::Scanned;
use berth_shared::methods::{ChangedFile, Changes, FileChange};
use berth_shared::worktree::Distance;
use berth_shared::{Result, filename, limits};

use super::base::{self, Base};
use super::git::{self, Git};
use super::review::footprint;
use super::walk::Walker;
use super::{excludes, layout, operation, unfinished, yield_to_others};

/// The output of `git status`, with paths as they are on disk.
#[derive(Default)]
pub struct Report {
    /// All but `files`.
    pub summary: Changes,
    pub files: Vec<(PathBuf, ChangedFile)>,
    pub ignored: Vec<PathBuf>,
    upstream_name: String,
}

impl Report {
    /// Runs `git status` with these further options, and parses its output.
    pub fn read(git: &Git, options: &[&str]) -> Result<Self> {
        // Looking inside a submodule would start a git that obeys the submodule's own settings.
        let always = ["status", "--porcelain=v2", "-z", "-uall", "--ignore-submodules=dirty"];
        let output = git.run(always.iter().chain(options))?;
        let mut report = Self::default();
        let mut fields = git::fields(&output);
        while let Some(field) = fields.next() {
            let (columns, staged, unstaged) = match *field {
                [b'1', _, x, y, ..] => (8, change(x), change(y)),
                [b'2', _, x, y, ..] => (9, change(x), change(y)),
                [b'u', ..] => (10, None, Some(FileChange::Conflicted)),
                [b'?', ..] => (1, None, Some(FileChange::Untracked)),
                [b'!', _, ref path @ ..] => {
                    report.ignored.push(git::path(path).to_owned());
                    continue;
                }
                _ => {
                    report.header(&git::line(field));
                    continue;
                }
            };
            let path = field.splitn(columns + 1, |byte| *byte == b' ').last().unwrap_or_default();
            let from = if field[0] == b'2' { fields.next() } else { None };
            let (path, from) = (git::path(path), from.map(git::path).map(filename::encode));
            let file = ChangedFile { path: filename::encode(path), from, staged, unstaged };
            report.files.push((path.to_owned(), file));
        }
        Ok(report)
    }

    fn header(&mut self, line: &str) {
        let summary = &mut self.summary;
        match line.split(' ').collect::<Vec<_>>()[..] {
            [_, "branch.oid", id] if git::is_object_id(id) => summary.head = Some(id.to_owned()),
            [_, "branch.head", name] if name != "(detached)" => summary.branch = Some(name.into()),
            [_, "branch.upstream", name] => self.upstream_name = name.to_owned(),
            // Git leaves this line out if the upstream is gone.
            [_, "branch.ab", ahead, behind] => {
                let count = |text: &str| text.trim_start_matches(['+', '-']).parse().unwrap_or(0);
                let name = self.upstream_name.clone();
                summary.upstream =
                    Some(Distance { name, ahead: count(ahead), behind: count(behind) });
            }
            _ => {}
        }
    }
}

/// What a letter of `git status` or `git diff --raw` stands for.
pub fn change(letter: u8) -> Option<FileChange> {
    match letter {
        b'.' => None,
        b'A' | b'C' => Some(FileChange::Added),
        b'D' => Some(FileChange::Deleted),
        b'R' => Some(FileChange::Renamed),
        b'T' => Some(FileChange::TypeChanged),
        _ => Some(FileChange::Modified),
    }
}

/// A worktree's changed files, and how far it is ahead and behind. A background job only counts the
/// files, and reads the footprint. It also brings Berth's ignore rules for the worktree up to date.
pub fn status(job: &Status) -> Result<Scanned> {
    if job.background {
        yield_to_others();
    }
    let admin = layout::existing_admin(&job.site)?;
    let git = Git::files(&admin, &job.site.path)?;
    let read = |renames| Report::read(&git, &["--branch", "--ahead-behind", renames]);
    let report = match read("--renames") {
        // Finding renames takes old contents, which a partial clone may lack and no scan fetches.
        Err(error) if job.background && FetchFor::helps_with(&error) => read("--no-renames"),
        report => report,
    }?;
    let unfinished = unfinished::find(&admin, &report);
    let Report { mut summary, mut files, .. } = report;
    let upkeep = excludes::maintain(&job.site, &job.placed, &untracked(&files));
    if upkeep.changed {
        files = Report::read(&git, &["--renames"])?.files;
    }
    summary.problem = upkeep.problem;

    let base = base::for_comparing(&git, &job.site.repo, &job.bases, summary.branch.as_deref())?;
    let has_work = !files.is_empty() || base.as_ref().is_some_and(|base| base.ahead > 0);
    let footprint = match job.background {
        true if has_work && unfinished.is_none() => {
            footprint::of(&git, &job.site, base.as_ref()).ok()
        }
        true => Some(Footprint::default()),
        false => None,
    };
    let from_base = base.map(|Base { name, ahead, behind }| Distance {
        name: git::short(&name).to_owned(),
        ahead,
        behind,
    });
    if let Some(Distance { name, ahead, behind }) = from_base.or_else(|| summary.upstream.clone()) {
        summary.compared_to = Some(name);
        summary.ahead = Some(ahead);
        summary.behind = Some(behind);
    }

    let listed = if job.background { 0 } else { limits::LISTED_FILES };
    summary.unfinished = unfinished;
    summary.total = u32::try_from(files.len()).unwrap_or(u32::MAX);
    summary.truncated = files.len() > listed;
    summary.files = files.into_iter().take(listed).map(|(_, file)| file).collect();
    Ok(Scanned { changes: summary, footprint, is_interrupted: operation::is_interrupted(&admin) })
}

fn untracked(files: &[(PathBuf, ChangedFile)]) -> Vec<&Path> {
    let untracked = files.iter().filter(|(_, file)| file.unstaged == Some(FileChange::Untracked));
    untracked.map(|(path, _)| path.as_path()).collect()
}

/// Bytes on disk, without the repository's history. A file with several names counts once.
pub fn measure(job: &Measure) -> Result<u64> {
    const BLOCK_BYTES: u64 = 512;
    yield_to_others();
    let (mut blocks, mut seen) = (0, HashSet::new());
    Walker::new(&job.path).visit(Path::new(""), |entry| {
        let counts = entry.path != Path::new(".git");
        if let Ok(meta) = job.path.join(&entry.path).symlink_metadata()
            && counts
            && (meta.is_dir() || meta.nlink() == 1 || seen.insert(meta.ino()))
        {
            blocks += meta.blocks();
        }
        counts
    });
    Ok(blocks * BLOCK_BYTES)
}
