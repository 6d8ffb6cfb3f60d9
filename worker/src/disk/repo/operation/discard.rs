//! Puts files back as HEAD has them, once they are saved.

use std::path::{Path, PathBuf};

use berth_shared::methods::FileChange;
use berth_shared::{Code, Error, Result, filename};

use super::checkout::{Checkout, on_paths};
use super::{Operation, backup, first_few, naming};
use crate::disk::repo::git;
use crate::disk::repo::review::span;
use crate::disk::repo::status::Report;
use crate::disk::repo::{cannot, files, layout};

/// Discards every change in these files and folders, or with `unstaged` those that are not staged.
pub fn discard(operation: &mut Operation, wanted: &[String], unstaged: bool) -> Result<()> {
    let tree = &operation.tree;
    tree.check_finished()?;
    let mut report = tree.status()?;
    report.files.retain(|(_, file)| !unstaged || file.unstaged.is_some());
    let paths = changed_within(&report, wanted)?;
    if paths.is_empty() {
        operation.say("No file there has changes to discard.");
        return Ok(());
    }
    // Such a folder is a repository of its own, or holds files that no backup would have.
    let is_unsafe = |path: &&PathBuf| {
        let is_replaced = |dir: &Path| {
            let meta = tree.top.join(dir).symlink_metadata();
            meta.is_ok_and(|meta| !meta.is_dir()) && !paths.iter().any(|it| it == dir)
        };
        layout::is_folder(&tree.top.join(path)) || path.ancestors().skip(1).any(is_replaced)
    };
    let refused: Vec<_> = paths.iter().filter(is_unsafe).map(filename::encode).collect();
    if !refused.is_empty() {
        let message = "these are repositories, or a file and a folder have changed places";
        return Err(
            naming(Code::WouldLoseWork, message, &refused).hint("use git in a terminal for them")
        );
    }
    let saved = backup::keep_files(tree, "discard", &paths)?;
    if unstaged {
        let (mut untracked, mut wholly, mut partly) = (Vec::new(), Vec::new(), Vec::new());
        for (path, file) in
            report.files.iter().filter(|(path, _)| paths.binary_search(path).is_ok())
        {
            match (file.staged, file.unstaged) {
                // The index may hold its deletion, which stays.
                (_, Some(FileChange::Untracked)) => untracked.push(path.clone()),
                (None, _) => wholly.push(path.clone()),
                _ => partly.push(path.clone()),
            }
        }
        delete_files(tree, &untracked)?;
        on_paths(&tree.git, &["restore", "--worktree"], &partly)?;
        reset_files(tree, &wholly)?;
    } else {
        reset_files(tree, &paths)?;
    }
    operation.changed(&operation.job.site.path, &format!("stash apply {saved}"));
    operation.done.backup = Some(saved);
    operation.say(format!(
        "Discarded the changes in {}.",
        first_few(&paths.iter().map(filename::encode).collect::<Vec<_>>())
    ));
    Ok(())
}

/// The changed and untracked files that are, or are inside, one of `wanted`.
pub fn changed_within(report: &Report, wanted: &[String]) -> Result<Vec<PathBuf>> {
    if wanted.is_empty() || wanted.iter().any(String::is_empty) {
        return Err(Error::invalid("name a file or a folder").hint("`.` is the whole worktree"));
    }
    let check = |path: &String| files::relative(path).map(|path| span::normal(&path));
    let wanted = wanted.iter().map(check).collect::<Result<std::collections::HashSet<_>>>()?;
    let changed = report.files.iter().map(|(path, _)| path.clone());
    let mut paths: Vec<_> =
        changed.filter(|path| path.ancestors().any(|it| wanted.contains(it))).collect();
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Makes these files, in the index and on disk, what they are in HEAD. It deletes those that HEAD lacks.
pub fn reset_files(tree: &Checkout, paths: &[PathBuf]) -> Result<()> {
    let listed = tree.git.run(["ls-tree", "-r", "-z", "--name-only", "HEAD"])?;
    let committed: std::collections::HashSet<_> = git::fields(&listed).map(git::path).collect();
    let (known, new): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|it| committed.contains(it.as_path()));
    on_paths(&tree.git, &["reset", "--quiet"], &new)?;
    delete_files(tree, &new)?;
    on_paths(&tree.git, &["restore", "--source=HEAD", "--staged", "--worktree"], &known)
}

fn delete_files(tree: &Checkout, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let file = tree.top.join(path);
        match std::fs::remove_file(&file) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                return Err(cannot("delete", &file)(cause));
            }
            _ => {}
        }
        // As git does, it leaves no empty folder behind.
        let mut folders = file.ancestors().skip(1).take_while(|dir| *dir != tree.top);
        let _ = folders.try_for_each(std::fs::remove_dir);
    }
    Ok(())
}
