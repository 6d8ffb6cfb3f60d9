//! Where a repository is, and which folders follow from that.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where a repository is. Its paths are UTF-8 and hold no link.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    /// The main checkout, which hooks and files are taken from and which is never removed. In a
    /// bare repository it is the worktree of the default branch, or without one [`Self::folder`].
    pub main: PathBuf,
    /// The git directory that all its worktrees share.
    pub common: PathBuf,
    #[serde(default)]
    pub kind: RepoKind,
}

/// How a repository is laid out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RepoKind {
    #[default]
    Ordinary,
    /// It has only linked worktrees. `folder` is `app` for `app/.bare`, and else the git directory.
    Bare { folder: PathBuf },
    /// `superproject` is the outermost checkout that holds it.
    Submodule { superproject: PathBuf },
}

impl Location {
    /// An ordinary repository.
    pub fn new(main: PathBuf, common: PathBuf) -> Self {
        Self { main, common, kind: RepoKind::Ordinary }
    }

    /// Whether it has no checkout of its own.
    pub fn is_bare(&self) -> bool {
        matches!(self.kind, RepoKind::Bare { .. })
    }

    /// The path by which users know the repository, whatever worktrees come and go.
    pub fn folder(&self) -> &Path {
        match &self.kind {
            RepoKind::Bare { folder } => folder,
            _ => &self.main,
        }
    }

    /// The main checkout, which a bare repository may lack.
    pub fn checkout(&self) -> Option<&Path> {
        (!self.is_bare() || self.main != self.folder()).then_some(&self.main)
    }

    /// The name of its folder, without the `.git` of a bare one.
    pub fn name(&self) -> String {
        let folder = self.folder();
        let is_suffixed = self.is_bare() && folder.extension().is_some_and(|end| end == "git");
        let name = if is_suffixed { folder.file_stem() } else { folder.file_name() };
        name.unwrap_or(folder.as_os_str()).display().to_string()
    }

    /// The folder that new worktrees go in by default.
    pub fn worktrees_dir(&self) -> PathBuf {
        match &self.kind {
            RepoKind::Ordinary => self.main.with_added_extension("worktrees"),
            RepoKind::Bare { folder } if *folder != self.common => folder.clone(),
            RepoKind::Bare { folder } => folder.with_file_name(self.name() + ".worktrees"),
            // Beside the submodule, `git add -A` in the superproject would commit them.
            RepoKind::Submodule { superproject } => {
                format!("{}-{}.worktrees", superproject.display(), self.name()).into()
            }
        }
    }
}
