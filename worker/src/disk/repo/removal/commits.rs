//! Finds the commits that would go with a git directory.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::Path;

use berth_shared::Result;

use super::reflog::{self, Reflog};
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{layout, operation};

/// What outlives the git directory.
#[derive(Clone, Copy)]
pub enum Keeper<'a> {
    /// It is a worktree's, and the refs in this shared directory stay.
    Repository(&'a Path),
    /// It is a whole repository, and only what its remotes have stays.
    Remotes,
}

/// The commits that nothing but one git directory holds. Its `Display` describes them to the user.
#[derive(Clone)]
pub struct Commits {
    /// Every lost commit is an ancestor of one of these.
    pub tips: Vec<String>,
    count: usize,
    newest: String,
}

impl fmt::Display for Commits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(f, "1 commit held nowhere else: {}", self.newest),
            count => write!(f, "{count} commits held nowhere else, the newest: {}", self.newest),
        }
    }
}

/// Refs that each worktree has for itself.
pub const PRIVATE_REFS: [&str; 3] = ["refs/worktree", "refs/bisect", "refs/rewritten"];
/// Refs in which an unfinished command has parked commits, or the user's changes.
const PARKED_REFS: [&str; 3] = ["MERGE_AUTOSTASH", "MERGE_HEAD", "CHERRY_PICK_HEAD"];
/// The same, in files that are plain files whatever the format of refs. `MERGE_HEAD` is in both
/// lists, since git names only the first of its lines.
const PARKED_FILES: [&str; 5] = [
    "rebase-merge/autostash",
    "rebase-merge/orig-head",
    "rebase-apply/autostash",
    "rebase-apply/orig-head",
    "MERGE_HEAD",
];

/// The commits that only `git_dir` holds, if there are any.
pub fn unkept(git_dir: &Path, keeper: Keeper) -> Result<Option<Commits>> {
    let git = Git::refs(git_dir);
    let all = refs(&git)?;
    let mut tips = parked(&git, git_dir)?;
    let mut moves = Reflog::default();
    if let Some(head) = git.commit("HEAD")? {
        moves = Reflog::read(&git)?;
        let branches = all.iter().filter_map(|(_, name)| name.strip_prefix("refs/heads/"));
        tips.extend(moves.left_behind(&git, &branches.collect())?);
        tips.insert(head);
    } else {
        // After `checkout --orphan` git gives the reflog's commits but not its messages, so each
        // counts unless a reflog that stays has it too.
        let staying = match keeper {
            Keeper::Repository(common) => reflog::every_commit(common)?,
            Keeper::Remotes => HashSet::new(),
        };
        tips.extend(reflog::every_commit(git_dir)?.difference(&staying).cloned());
    }
    let kept: Vec<_> = match keeper {
        Keeper::Repository(common) => {
            let private =
                |name: &str| PRIVATE_REFS.iter().any(|dir| Path::new(name).starts_with(dir));
            tips.extend(all.into_iter().filter(|(_, name)| private(name)).map(|(id, _)| id));
            // The backups of Berth's operations expire.
            let stays = |name: &str| !private(name) && !name.starts_with(operation::BACKUP_REFS);
            let shared = refs(&Git::refs(common))?.into_iter().filter(|(_, name)| stays(name));
            shared.map(|(id, _)| id).collect()
        }
        Keeper::Remotes => {
            if all.iter().any(|(_, name)| name == "refs/stash") {
                tips.extend(reflog::commits_in(&git, "refs/stash")?);
            }
            let kept = from_remotes(&git, git_dir, &all, &moves)?;
            tips.extend(all.into_iter().map(|(id, _)| id));
            kept
        }
    };
    let wanted = tips.iter().map(|id| format!("{id}\n"));
    let range: String = wanted.chain(kept.iter().map(|id| format!("^{id}\n"))).collect();
    let lost = git::line(&git.feed(["rev-list", "--ignore-missing", "--stdin"], range.as_bytes())?);
    let Some(first) = lost.lines().next() else { return Ok(None) };
    let newest =
        git.line(["log", "--no-show-signature", "-1", "--format=%h %<(100,trunc)%s", first, "--"])?;
    let lost: HashSet<_> = lost.lines().collect();
    let tips = tips.into_iter().filter(|id| lost.contains(id.as_str())).collect();
    Ok(Some(Commits { tips, count: lost.len(), newest: newest.trim_end().to_owned() }))
}

/// Each ref's commit and full name.
fn refs(git: &Git) -> Result<Vec<(String, String)>> {
    let format =
        "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)";
    let listed = git.line(["for-each-ref", format])?;
    let pairs = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(id, name)| (id.to_owned(), name.to_owned())).collect())
}

/// The commits that an unfinished command has put aside.
pub fn parked(git: &Git, git_dir: &Path) -> Result<BTreeSet<String>> {
    let names = PARKED_REFS.map(|name| format!("{name}\n")).concat();
    let named = git.feed(["cat-file", "--batch-check=%(objectname)"], names.as_bytes())?;
    let mut lines: Vec<_> = git::line(&named).lines().map(str::to_owned).collect();
    lines.extend(PARKED_FILES.iter().flat_map(|name| lines_of(&git_dir.join(name))));
    Ok(lines.into_iter().filter(|line| git::is_object_id(line)).collect())
}

/// The commits that are known to be on a remote. Not all have a remote-tracking branch: a tag may
/// be on none, and a shallow submodule has no history between the branch and its own commit.
fn from_remotes(
    git: &Git,
    git_dir: &Path,
    refs: &[(String, String)],
    moves: &Reflog,
) -> Result<Vec<String>> {
    let tracking = refs.iter().filter(|(_, name)| name.starts_with("refs/remotes/"));
    let mut kept: Vec<_> = tracking.map(|(id, _)| id.clone()).collect();
    // A remote has sent these, without their parents.
    let shallow = lines_of(&git_dir.join("shallow"));
    let is_shallow = !shallow.is_empty();
    kept.extend(shallow.into_iter().filter(|id| git::is_object_id(id)));
    if kept.is_empty() {
        return Ok(kept);
    }

    // A commit that was fetched by its id has the line "ID\t\t'ID' of URL".
    let mut received: Vec<_> = lines_of(&git_dir.join("FETCH_HEAD"))
        .iter()
        .filter_map(|line| {
            let (id, source) = line.split_once("\t\t")?;
            let url = source.strip_prefix(&format!("'{id}' of "))?;
            (git::is_object_id(id) && url != ".").then(|| id.to_owned())
        })
        .collect();
    if let Some(clone) = moves.cloned() {
        // Git does not note where a tag came from. One on a commit that is older than the clone is
        // taken for the remote's, unless it has a file of its own, which a clone gives no tag.
        let tags = refs
            .iter()
            .filter(|(_, name)| name.starts_with("refs/tags/") && !git_dir.join(name).exists());
        let ids = tags.map(|(id, _)| id.as_str()).chain(moves.pinned());
        received.extend(not_after(git, ids, clone.at)?);
        received.extend(is_shallow.then(|| clone.id.clone()));
    }
    let made = moves.made();
    kept.extend(received.into_iter().filter(|id| !made.contains(id.as_str())));
    Ok(kept)
}

/// Those of the commits that were made at or before a Unix time.
fn not_after<'a>(git: &Git, ids: impl Iterator<Item = &'a str>, at: u64) -> Result<Vec<String>> {
    let input: String = ids.map(|id| format!("{id}\n")).collect();
    if input.is_empty() {
        return Ok(Vec::new());
    }
    let args = ["rev-list", "--no-walk", "--timestamp", "--ignore-missing", "--stdin"];
    let listed = git::line(&git.feed(args, input.as_bytes())?);
    let dated = listed.lines().filter_map(|line| line.split_once(' '));
    let older = dated.filter(|(time, _)| time.parse().is_ok_and(|time: u64| time <= at));
    Ok(older.map(|(_, id)| id.to_owned()).collect())
}

/// The lines of one of git's files; none if it is absent.
fn lines_of(file: &Path) -> Vec<String> {
    /// Room for 100,000 ids.
    const LONGEST: usize = 8 << 20;
    let text = git::line(&layout::read_start(file, LONGEST).unwrap_or_default());
    text.lines().map(str::to_owned).collect()
}
