//! Deletes a file or a folder that a user has picked, once its files are saved.

use std::fs;

use berth_shared::error::quote;
use berth_shared::{Code, Error, Result};

use super::{Operation, backup, count};
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{cannot, editing, git};

/// The most that goes into a backup. More is a folder of dependencies or of data, which would
/// swell the repository for as long as the backup is kept.
const SAVED_FILES: usize = 10_000;
const SAVED_BYTES: u64 = 256 << 20;

/// Deletes `path` with all that it holds. It refuses what a backup cannot hold.
pub fn delete(operation: &mut Operation, path: &str) -> Result<()> {
    let tree = &operation.tree;
    let target = editing::locate(&tree.top, path)?;
    let Ok(meta) = target.symlink_metadata() else {
        operation.say(format!("There is no {}.", quote(path)));
        return Ok(());
    };
    let refuse = |why: &str| {
        let message = format!("{} was not deleted, since {why}", quote(path));
        Err(Error::new(Code::LimitReached, message).hint("delete it in a terminal"))
    };
    let inner = target.strip_prefix(&tree.top).map_err(Error::internal)?;
    let mut files = Vec::new();
    if meta.is_dir() {
        let walker = Walker::new(&tree.top);
        let mut is_savable = !walker.mounts.iter().any(|point| point.starts_with(inner));
        let unreadable = walker.visit(inner, |entry| {
            is_savable &= !entry.path.ends_with(".git");
            files.extend(entry.has_content().then(|| entry.path.clone()));
            is_savable && files.len() <= SAVED_FILES
        });
        if !is_savable || !unreadable.is_empty() {
            return refuse("it holds a repository, a mount or a folder that cannot be read");
        }
    } else {
        files.push(inner.to_owned());
    }
    let sizes = files.iter().filter_map(|file| tree.top.join(file).symlink_metadata().ok());
    if files.len() > SAVED_FILES || sizes.map(|meta| meta.len()).sum::<u64>() > SAVED_BYTES {
        return refuse("it is too large to be saved first");
    }
    let saved = backup::keep_files(tree, "delete", &files)?;
    // Git passes over the files of a submodule without a word.
    let listed = tree.git.run(["ls-tree", "-r", "-z", "--name-only", &saved])?;
    let kept: std::collections::HashSet<_> = git::fields(&listed).map(git::path).collect();
    if !files.iter().all(|file| kept.contains(file.as_path())) {
        return refuse("git cannot save it");
    }
    let remove = if meta.is_dir() { fs::remove_dir_all } else { fs::remove_file };
    remove(&target).map_err(cannot("delete", &target))?;
    let undo =
        format!("restore --source={saved} -- {}", super::shell_word(&inner.to_string_lossy()));
    operation.changed(&operation.job.site.path, &undo);
    operation.done.backup = Some(saved);
    operation.say(format!("Deleted {}.", count(files.len(), "file")));
    Ok(())
}
