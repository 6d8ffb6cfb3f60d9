//! Takes kept folders into a rescue: by a rename, or from another disk by a copy.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_shared::Result;

use crate::disk::repo::git::Git;
use crate::disk::repo::removal::delete;
use crate::disk::repo::{cannot, rename_new};

/// Takes `folders` of the worktree `top` into `holder`, and then calls `sync`. After a failure they
/// are all back in the worktree and `holder` is gone, unless one of them cannot go back.
pub fn take<'a>(
    top: &Path,
    folders: impl Iterator<Item = &'a PathBuf>,
    holder: &Path,
    sync: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut folders = folders.peekable();
    if folders.peek().is_none() {
        return Ok(());
    }
    let mut moved = Vec::new();
    let taken = folders.try_for_each(|folder| {
        let (from, to) = (top.join(folder), holder.join(folder));
        make_parents(top, folder, holder).map_err(cannot("create", &to))?;
        match rename(&from, &to) {
            Ok(()) => moved.push(folder),
            Err(cause) if cause.kind() == ErrorKind::NotFound && !from.exists() => {}
            // The deletion takes the original.
            Err(_) => copy(&from, &to, holder)?,
        }
        Ok(())
    });
    let Err(mut error) = taken.and_then(|()| sync()) else { return Ok(()) };
    moved.retain(|folder| rename(&holder.join(folder), &top.join(folder)).is_err());
    match moved.first() {
        None => drop(delete::folder(holder)),
        Some(folder) => error.message += &format!("; {folder:?} is now in {holder:?}"),
    }
    Err(error)
}

/// Makes the folders above `path` in `holder`, no more open to others than they are in `top`.
fn make_parents(top: &Path, path: &Path, holder: &Path) -> io::Result<()> {
    for dir in path.ancestors().skip(1) {
        fs::create_dir_all(holder.join(dir))?;
        if let Ok(meta) = top.join(dir).metadata() {
            fs::set_permissions(
                holder.join(dir),
                Permissions::from_mode(meta.permissions().mode() | 0o700),
            )?;
        }
    }
    Ok(())
}

/// Replaces nothing, and also moves a read-only folder, whose `..` has to be rewritten.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let mode = from.symlink_metadata()?.permissions().mode();
    let is_read_only = mode & 0o200 == 0;
    if is_read_only {
        fs::set_permissions(from, Permissions::from_mode(mode | 0o200))?;
    }
    let renamed = rename_new(from, to);
    if is_read_only {
        let _ = fs::set_permissions(
            if renamed.is_ok() { to } else { from },
            Permissions::from_mode(mode),
        );
    }
    renamed
}

/// Copies under another name first, so that a crash leaves no half of a file to be restored.
fn copy(from: &Path, to: &Path, holder: &Path) -> Result<()> {
    let partial = holder.with_extension("partial");
    delete::folder(&partial)?;
    let args = ["-a".as_ref(), "--".as_ref(), from, &partial];
    let copied = Git::discover(holder).other_program("cp", args, berth_shared::Code::RescueFailed);
    copied
        .and_then(|_| rename(&partial, to).map_err(cannot("create", to)))
        .inspect_err(|_| drop(delete::folder(&partial)))
}
