//! Lists a repository's worktrees, and tests whether its disks answer.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Found, Resolve, Survey, Surveyed, Touch};
use berth_shared::{Code, Error, Result, filename};
use rustix::fs::{Mode, OFlags};

use super::git::{self, Git};
use super::layout::Head;
use super::{bare, layout, locate};

/// The job's path with its links resolved as far as it exists, encoded as on the wire.
pub fn resolve(job: &Resolve) -> Result<PathBuf> {
    Ok(filename::encode(layout::resolve(&job.path)).into())
}

/// Returns once the disks of the worktree, its repository and `others` have answered. It never
/// fails.
pub fn touch(Touch { site, others }: &Touch) -> Result<()> {
    for folder in others {
        let _ = rustix::fs::statfs(folder);
    }
    let folder = site.path.ancestors().find(|dir| dir.is_dir());
    for dir in folder.into_iter().chain([&*site.repo.common]) {
        // No cache answers `statfs`, and a frozen disk holds up the open of an unnamed file, which
        // leaves no trace. Only the wait matters: the job itself meets any error, and can explain
        // it.
        let _ = rustix::fs::statfs(dir);
        let _ = rustix::fs::open(
            dir,
            OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC,
            Mode::empty(),
        );
    }
    Ok(())
}

/// Lists a repository's worktrees and reads its hooks, wherever it is now.
pub fn survey(Survey { repo: before, known }: &Survey) -> Result<Surveyed> {
    let mut repo = locate::follow(before, known.keys()).ok_or_else(|| {
        let message = format!("{:?} is gone, or is no longer a git repository", before.folder());
        Error::new(Code::NotARepository, message)
    })?;
    let refs = Refs::read(&repo.common)?;
    let default_branch = bare::default_branch(&repo)?;
    let mut worktrees = Vec::<Found>::new();
    let mut problem = None;
    for (path, admin) in layout::checkouts(&repo, layout::linked(&repo)?) {
        if path.to_str().is_none() {
            problem = Some(format!("the worktree {path:?} is left out: its path is not UTF-8"));
            continue;
        }
        if worktrees.iter().any(|found| found.path == path) {
            continue;
        }
        let (branch, head) = refs.head(&admin);
        let upstream = branch.as_ref().and_then(|branch| refs.upstreams.get(branch));
        let main = || Some(format!("refs/heads/{}", worktrees.first()?.branch.as_ref()?));
        let own_base = known.get(&path).cloned().flatten();
        // A base that is the branch's own upstream counts as none.
        let own_base = own_base.filter(|it| refs.tips.contains_key(it) && Some(it) != upstream);
        let base = own_base.or_else(|| default_branch.clone()).or_else(main);
        let base_upstream = base.as_ref().and_then(|base| refs.upstreams.get(base));
        let names = [upstream, base.as_ref(), base_upstream].into_iter().flatten();
        let landmarks = names.filter_map(|name| refs.tips.get(name)).cloned().collect();
        worktrees.push(Found {
            admin: admin.file_name().filter(|_| admin != repo.common).map(filename::encode),
            // Git writes this file once, and neither a move nor a repair touches it.
            registered_at: admin.join("commondir").metadata().and_then(|it| it.modified()).ok(),
            branch: branch.as_deref().map(|name| git::short(name).to_owned()),
            head,
            landmarks,
            locked: layout::read_line(&admin.join("locked")).map(|reason| git::line(&reason)),
            registered: true,
            present: layout::folder_exists(&path).unwrap_or(true),
            path,
        });
    }
    if repo.is_bare() {
        let main = main_of_bare(&worktrees, default_branch.as_deref(), &before.main);
        repo.main = main.unwrap_or(repo.folder()).to_owned();
    }
    for path in known.keys() {
        if !worktrees.iter().any(|found| found.path == *path) {
            let present = layout::folder_exists(path).unwrap_or(true);
            worktrees.push(Found { path: path.clone(), present, ..Found::default() });
        }
    }
    let hooks = bare::hooks(&repo);
    Ok(Surveyed { location: (repo != *before).then_some(repo), worktrees, hooks, problem })
}

/// The worktree of the default branch. The one from `before` stays while it is on no branch, as
/// during a rebase.
fn main_of_bare<'a>(all: &'a [Found], branch: Option<&str>, before: &Path) -> Option<&'a Path> {
    // One that is still being made is not whole, and has to be possible to take back.
    let is_whole = |found: &&Found| {
        let is_filled =
            || layout::git_dir_of(&found.path).is_some_and(|it| it.join("index").exists());
        found.present
            && !found.locked.as_ref().is_some_and(|it| it.starts_with("berth:"))
            && is_filled()
    };
    let on_branch =
        |found: &&Found| branch.is_some() && found.branch.as_deref() == branch.map(git::short);
    let detached = |found: &&Found| found.path == before && found.branch.is_none();
    let mut candidates = all.iter().filter(on_branch).chain(all.iter().filter(detached));
    candidates.find(is_whole).map(|found| found.path.as_path())
}

/// Branches, local and remote, by full name.
#[derive(Default)]
struct Refs {
    tips: HashMap<String, String>,
    upstreams: HashMap<String, String>,
}

impl Refs {
    fn read(common: &Path) -> Result<Self> {
        let format = "--format=%(refname) %(objectname) %(upstream)";
        let listed =
            Git::refs(common).line(["for-each-ref", format, "refs/heads", "refs/remotes"])?;
        let mut refs = Self::default();
        for line in listed.lines() {
            if let [name, tip, upstream] = line.split(' ').collect::<Vec<_>>()[..] {
                refs.tips.insert(name.to_owned(), tip.to_owned());
                refs.upstreams.insert(name.to_owned(), upstream.to_owned());
            }
        }
        Ok(refs)
    }

    /// The branch and the commit of a worktree.
    fn head(&self, admin: &Path) -> (Option<String>, Option<String>) {
        match layout::head(admin) {
            Head::Branch(branch) => {
                let tip = self.tips.get(&branch).cloned();
                (Some(branch), tip)
            }
            Head::Commit(id) => (None, Some(id)),
            Head::Unreadable => (None, None),
        }
    }
}
