//! Finds a repository, and lists its worktrees.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Found, Locate, Location, Resolve, Survey, Surveyed, Touch};
use berth_shared::{Code, Error, Result, filename};
use rustix::fs::{Mode, OFlags};

use super::git::{self, Git};
use super::{hooks, layout};

pub fn resolve(job: &Resolve) -> Result<PathBuf> {
    Ok(filename::encode(layout::resolve(&job.path)).into())
}

pub fn touch(Touch { site, others }: &Touch) -> Result<()> {
    for folder in others {
        let _ = rustix::fs::statfs(folder);
    }
    let folder = site.path.ancestors().find(|dir| dir.is_dir());
    for dir in folder.into_iter().chain([&*site.repo.common]) {
        // No cache answers the first, and a frozen disk holds the second, which leaves no trace.
        // Only the wait matters: the job itself meets any error, and can explain it.
        let _ = rustix::fs::statfs(dir);
        let _ = rustix::fs::open(
            dir,
            OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC,
            Mode::empty(),
        );
    }
    Ok(())
}

pub fn locate(Locate { path }: &Locate) -> Result<Location> {
    let refuse = |why: &str| Error::new(Code::NotARepository, format!("{path:?} {why}"));
    let dir = path.canonicalize().map_err(|cause| refuse(&format!("cannot be opened: {cause}")))?;
    if !dir.is_dir() {
        return Err(refuse("is not a folder"));
    }
    let ask = |git: &Git, what| {
        let bytes = git.run(["rev-parse", what])?;
        Ok::<_, Error>(layout::resolve(git::path(bytes.strip_suffix(b"\n").unwrap_or(&bytes))))
    };
    let git = Git::discover(&dir);
    let git_dir = ask(&git, "--absolute-git-dir").map_err(|error| {
        if !error.message.contains("not a git repository") {
            return error;
        }
        refuse("is not in a git repository").hint("run `git init` there, or name a clone")
    })?;
    let common = layout::common_dir_of(&git_dir);
    if Git::discover(&common).line(["config", "--bool", "--default=false", "core.bare"])? == "true"
    {
        return Err(refuse("is a bare repository, which has no main checkout")
            .hint("clone it, and add the clone"));
    }
    // Seen from a linked worktree, the main checkout is above the git directory, or named in it.
    let starts = [Some(dir.as_path()), common.parent(), Some(&common)].into_iter().flatten();
    let main = starts
        .filter_map(|start| ask(&Git::discover(start), "--show-toplevel").ok())
        .find(|top| layout::git_dir_of(top).as_ref() == Some(&common))
        .ok_or_else(|| {
            refuse("belongs to a repository whose main checkout cannot be found")
                .hint("name the main checkout")
        })?;
    if let Some(odd) = [&main, &common].into_iter().find(|path| path.to_str().is_none()) {
        return Err(Error::invalid(format!("the path {odd:?} is not UTF-8")).hint("rename it"));
    }
    Ok(Location { main, common })
}

pub fn survey(Survey { repo, known }: &Survey) -> Result<Surveyed> {
    if !layout::is_git_dir(&repo.common) {
        let message = format!("{:?} is gone, or is no longer a git repository", repo.main);
        return Err(Error::new(Code::NotARepository, message));
    }
    let refs = Refs::read(&repo.common)?;
    let linked = layout::linked(repo)?.into_iter().map(|one| (one.path, one.admin));
    let (mut worktrees, mut problem) = (Vec::<Found>::new(), None);
    for (path, admin) in [(repo.main.clone(), repo.common.clone())].into_iter().chain(linked) {
        if path.to_str().is_none() {
            problem = Some(format!("the worktree {path:?} is left out: its path is not UTF-8"));
            continue;
        }
        if worktrees.iter().any(|found| found.path == path) {
            continue;
        }
        let (branch, head) = refs.head(&admin);
        let upstream = branch.as_ref().and_then(|branch| refs.upstreams.get(branch));
        let names = upstream.into_iter().chain(known.get(&path).into_iter().flatten());
        let mut landmarks: Vec<_> = names.filter_map(|name| refs.tips.get(name)).cloned().collect();
        if landmarks.is_empty() {
            landmarks.extend(worktrees.first().and_then(|main| main.head.clone()));
        }
        worktrees.push(Found {
            admin: admin.file_name().filter(|_| admin != repo.common).map(filename::encode),
            branch: branch.as_deref().map(|name| git::short(name).to_owned()),
            head,
            landmarks,
            locked: layout::read_line(&admin.join("locked")).map(|reason| git::line(&reason)),
            registered: true,
            present: layout::folder_exists(&path).unwrap_or(true),
            path,
        });
    }
    for path in known.keys() {
        if !worktrees.iter().any(|found| found.path == *path) {
            let present = layout::folder_exists(path).unwrap_or(true);
            worktrees.push(Found { path: path.clone(), present, ..Found::default() });
        }
    }
    Ok(Surveyed { worktrees, hooks: hooks::read(&repo.main), problem })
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
        let head = git::line(&layout::read_line(&admin.join("HEAD")).unwrap_or_default());
        match head.strip_prefix("ref: ") {
            // The placeholder of a repository that keeps its refs in a reftable.
            Some("refs/heads/.invalid") => {
                let git = Git::refs(admin);
                let branch = git.ask(["symbolic-ref", "--quiet", "HEAD"]).ok().flatten();
                (branch.map(|name| git::line(&name)), git.commit("HEAD").ok().flatten())
            }
            Some(branch) => (Some(branch.to_owned()), self.tips.get(branch).cloned()),
            None => (None, Some(head).filter(|head| git::is_object_id(head))),
        }
    }
}
