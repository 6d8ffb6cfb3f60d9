//! Finds the one repository or worktree that a selector names.

use std::path::{Path, PathBuf};

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::{RepoRecord, WorktreeRecord};
use berth_shared::methods::Removal;
use berth_shared::{Code, Error, Result, limits};
use serde_json::json;

use super::{Catalog, WorktreeEntry};

/// A parsed way to name a repository or a worktree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    Id(String),
    Name(String),
    Branch(String),
    /// An id, else a name or a branch.
    Any(String),
    Path(PathBuf),
    /// The innermost that holds this path.
    Within(PathBuf),
}

impl Selector {
    /// Reads a selector, in which `absolute` checks a path and expands its `~`.
    pub fn parse(text: &str, absolute: impl Fn(&str) -> Result<PathBuf>) -> Result<Self> {
        if text.is_empty() || text.len() > limits::PATH_BYTES || text.contains('\0') {
            return Err(Error::invalid(format!("{} is no id, name, branch or path", quote(text))));
        }
        Ok(match text.split_once(':') {
            _ if text.starts_with('/') || text == "~" || text.starts_with("~/") => {
                Self::Path(absolute(text)?)
            }
            Some(("id", id)) => Self::Id(id.to_owned()),
            Some(("name", name)) => Self::Name(name.to_owned()),
            Some(("branch", branch)) => Self::Branch(branch.to_owned()),
            Some(("path", path)) => Self::Path(absolute(path)?),
            Some(("within", path)) => Self::Within(absolute(path)?),
            _ => Self::Any(text.to_owned()),
        })
    }

    /// The path of a selector that has one, so that it can be replaced.
    pub fn path_mut(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Path(path) | Self::Within(path) => Some(path),
            _ => None,
        }
    }

    fn id(&self) -> Option<&str> {
        match self {
            Self::Id(id) | Self::Any(id) => Some(id),
            _ => None,
        }
    }

    /// Whether it is spelt like an id that a server has given out.
    fn is_an_id(&self, sample: &str) -> bool {
        self.id().is_some_and(|id| id.len() == sample.len() && id.get(..2) == sample.get(..2))
    }

    fn fits(&self, name: &str, branch: Option<&str>, folder: &Path) -> bool {
        let is_branch =
            |text: &str| branch == Some(text.strip_prefix("refs/heads/").unwrap_or(text));
        match self {
            Self::Id(_) | Self::Within(_) => false,
            Self::Name(text) => text == name,
            Self::Branch(text) => is_branch(text),
            Self::Any(text) => text == name || is_branch(text),
            Self::Path(path) => path == folder,
        }
    }

    fn fits_tree(&self, record: &WorktreeRecord) -> bool {
        self.fits(&record.name, record.branch.as_deref(), &record.path)
    }

    fn fits_repo(&self, record: &RepoRecord) -> bool {
        let location = &record.location;
        match self {
            Self::Path(path) if *path == location.common => true,
            Self::Within(path) => location.is_bare() && path.starts_with(location.folder()),
            _ => self.fits(&location.name(), None, location.folder()),
        }
    }

    fn one<Id: serde::Serialize + std::fmt::Display>(
        &self,
        (what, command): (&str, &str),
        mut fitting: Vec<(Id, &Path)>,
    ) -> Result<Id> {
        let named = match self {
            Self::Id(text) | Self::Name(text) | Self::Branch(text) | Self::Any(text) => quote(text),
            Self::Path(path) => format!("at {}", quote(&path.to_string_lossy())),
            Self::Within(path) => format!("that holds {}", quote(&path.to_string_lossy())),
        };
        if fitting.len() > 1 {
            fitting.sort_by_key(|(_, path)| *path);
            let listed: Vec<_> =
                fitting.iter().map(|(id, path)| format!("{id} at {path:?}")).collect();
            let candidates: Vec<_> =
                fitting.iter().map(|(id, path)| json!({ "id": id, "path": path })).collect();
            let message = format!("{named} could be {}", listed.join(" or "));
            return Err(Error::new(Code::Ambiguous, message)
                .hint("name it by its id or its path")
                .with("candidates", candidates));
        }
        fitting.pop().map(|(id, _)| id).ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no {what} {named}")).hint(format!(
                "see `berth {command} list`; `berth repo add PATH` adds a repository"
            ))
        })
    }
}

impl Catalog {
    /// The innermost worktree that holds a path, going by its spelling alone.
    pub fn holding(&self, path: &Path) -> Option<&WorktreeEntry> {
        let holders = self.worktrees().filter(|tree| path.starts_with(&tree.record.path));
        holders.max_by_key(|tree| tree.record.path.as_os_str().len())
    }

    /// The id of the one worktree that fits. Fails if none does, or several do.
    pub fn select_worktree(&self, selector: &Selector) -> Result<WorktreeId> {
        let by_id = selector.id().and_then(|id| self.trees.get(&id.parse().ok()?));
        let fitting = match (by_id, selector) {
            (Some(tree), _) => vec![tree],
            (None, Selector::Within(path)) => self.holding(path).into_iter().collect(),
            (None, _) => self.worktrees().filter(|tree| selector.fits_tree(&tree.record)).collect(),
        };
        let fitting = fitting.into_iter().map(|tree| (tree.record.id.clone(), &*tree.record.path));
        selector.one(("worktree", "worktree"), fitting.collect())
    }

    /// The path of a worktree names its repository too.
    pub fn select_repo(&self, selector: &Selector) -> Result<RepoId> {
        let by_id =
            selector.id().and_then(|id| id.parse().ok()).filter(|id| self.repos.contains_key(id));
        let by_tree = || match selector {
            Selector::Path(_) | Selector::Within(_) => {
                let (repo, site) = self.site(&self.select_worktree(selector).ok()?).ok()?;
                // A bare repository is nearer than a checkout that holds it.
                let is_inside = |record: &RepoRecord| {
                    selector.fits_repo(record) && record.location.folder().starts_with(&site.path)
                };
                (!self.repos().any(|repo| is_inside(&repo.record))).then_some(repo)
            }
            _ => None,
        };
        if let Some(id) = by_id.or_else(by_tree) {
            return Ok(id);
        }
        let fitting =
            self.repos().map(|repo| &repo.record).filter(|record| selector.fits_repo(record));
        let fitting = fitting.map(|record| (record.id.clone(), record.location.folder()));
        selector.one(("repository", "repo"), fitting.collect())
    }

    /// The repositories in which a fresh survey may find what a selector does not fit now.
    pub fn worth_surveying_for(&self, selector: &Selector) -> Vec<RepoId> {
        let is_missing = |error: Error| error.code == Code::NotFound;
        // Only the catalog gives out ids.
        let is_an_id = matches!(selector, Selector::Id(_))
            || selector.is_an_id(WorktreeId::generate().as_str())
            || selector.is_an_id(RepoId::generate().as_str());
        if is_an_id || !self.select_worktree(selector).is_err_and(is_missing) {
            return Vec::new();
        }
        match self.select_repo(selector) {
            Ok(repo) if matches!(selector, Selector::Within(_)) => vec![repo],
            Ok(_) => Vec::new(),
            Err(_) => self.repos.keys().cloned().collect(),
        }
    }

    /// The report for a selector that fits nothing because of a removal, and not of a typo.
    pub fn earlier_removal(&self, selector: &Selector) -> Option<Removal> {
        let fits = |record: &WorktreeRecord| {
            selector.id() == Some(record.id.as_str()) || selector.fits_tree(record)
        };
        let remembered = self.gone_trees.iter().find(|(record, _)| fits(record));
        let gone = self.select_worktree(selector).is_err_and(|error| error.code == Code::NotFound);
        let report = remembered.map(|(_, report)| report.clone()).or_else(|| {
            let is_an_id = selector.is_an_id(WorktreeId::generate().as_str());
            is_an_id.then(|| Removal { removed: true, ..Removal::default() })
        });
        report.filter(|_| gone)
    }

    /// Whether a selector that fits nothing is a repository's id, or fits one that was forgotten.
    pub fn repo_is_gone(&self, selector: &Selector) -> bool {
        selector.is_an_id(RepoId::generate().as_str())
            || self.gone_repos.iter().any(|record| selector.fits_repo(record))
    }
}
