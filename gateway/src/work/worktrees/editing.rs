//! The methods of an editor: changing, searching and watching a worktree's files.

use std::path::PathBuf;
use std::time::Duration;

use berth_shared::ipc::editing::{Edit, EditFile, SearchFiles, StatFile};
use berth_shared::methods::{
    Done, FileMatches, FileStatus, FilesMove, FilesSearch, FilesStat, FilesVersion, FilesWatch,
    FilesWrite,
};
use berth_shared::{Error, Result, limits};

use super::WorktreeService;
use super::catalog::Catalog;
use crate::bounds::{check_length, check_range};

/// How long one `files.watch` waits.
pub const WATCH_WAIT: Duration = Duration::from_secs(25);

impl WorktreeService {
    /// What a path of a worktree leads to.
    pub async fn stat_file(&self, FilesStat { worktree, path }: FilesStat) -> Result<FileStatus> {
        self.read_in(&worktree, |site| StatFile { root: site.path, path: path.clone() }).await
    }

    /// Replaces, makes or extends a file.
    pub async fn write_file(&self, asked: FilesWrite) -> Result<Done> {
        let FilesWrite { worktree, path, data, append, new } = asked;
        let edit = match (append == Some(true), new == Some(true)) {
            (false, false) => Edit::Replace { data },
            (true, false) => Edit::Append { data },
            (false, true) => Edit::Create { data },
            (true, true) => return Err(Error::invalid("give append or new, not both")),
        };
        self.edit_file(&worktree, path, edit).await
    }

    /// Renames a file or a folder, or copies a file.
    pub async fn move_file(&self, asked: FilesMove) -> Result<Done> {
        let edit = if asked.copy == Some(true) { Edit::CopyFrom } else { Edit::MoveFrom };
        self.edit_file(&asked.worktree, asked.to, edit(asked.from)).await
    }

    /// Makes one change to a path, unless its worktree is being made or removed.
    pub async fn edit_file(&self, selector: &str, path: String, edit: Edit) -> Result<Done> {
        let id = self.select_worktree(selector).await?;
        let (repo, site) = self.read(|catalog| catalog.usable_site(&id))?;
        let job = EditFile { root: site.path, path, edit };
        self.run(&repo, super::lane::Class::Quick, job).await.map(|()| Done {})
    }

    /// The top of a worktree, unless it is being made or removed.
    pub async fn usable_folder(&self, selector: &str) -> Result<PathBuf> {
        let id = self.select_worktree(selector).await?;
        self.read(|catalog| catalog.usable_site(&id)).map(|(_, site)| site.path)
    }

    /// The places in a worktree's files where a pattern matches.
    pub async fn search_files(&self, asked: FilesSearch) -> Result<FileMatches> {
        let limit = asked.limit.map_or(limits::FILE_MATCHES, |limit| limit as usize);
        check_range(format_args!("a limit of {limit}"), limit, 1..=limits::FILE_MATCHES)?;
        check_length("pattern", &asked.pattern, limits::PATTERN_BYTES)?;
        let include = asked.include.unwrap_or_default();
        let exclude = asked.exclude.unwrap_or_default();
        let globs = [include.join(","), exclude.join(",")].join(",");
        check_length("list of globs", &globs, limits::PATTERN_BYTES)?;
        if globs.contains('\0') {
            return Err(Error::invalid("a glob holds a NUL character"));
        }
        self.read_in(&asked.worktree, |site| SearchFiles {
            site,
            pattern: asked.pattern.clone(),
            include: include.clone(),
            exclude: exclude.clone(),
            limit,
        })
        .await
    }

    /// Waits for the watcher of a worktree to see a change, or for [`WATCH_WAIT`].
    pub async fn watch_files(&self, asked: FilesWatch) -> Result<FilesVersion> {
        let id = self.select_worktree(&asked.worktree).await?;
        let version = |catalog: &Catalog| catalog.worktree(&id).map(|tree| tree.files_version);
        let differs =
            |it: &Catalog| (!version(it).is_ok_and(|now| Some(now) == asked.after)).then_some(());
        let _ = tokio::time::timeout(WATCH_WAIT, self.until(differs)).await;
        Ok(FilesVersion { version: self.read(version)? })
    }
}
