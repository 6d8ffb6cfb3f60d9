//! Removes a terminal's private TMPDIR.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use berth_shared::ipc::disk::RemoveTmpDir;
use berth_shared::{Error, Result};

use super::mounts;

/// Deletes the folder, unless another user owns it. Fails if something is mounted in it.
pub fn remove(RemoveTmpDir { path }: RemoveTmpDir) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        // Someone else has taken the name.
        Ok(found) if found.uid() != rustix::process::getuid().as_raw() => Ok(()),
        Ok(found) if !found.is_dir() => fs::remove_file(&path),
        _ => refuse_mounts(&path).and_then(|()| {
            fs::remove_dir_all(&path).or_else(|_| {
                make_writable(&path);
                fs::remove_dir_all(&path)
            })
        }),
    };
    removed.map_err(|cause| Error::storage(format_args!("remove {path:?}"), &cause))
}

/// Fails if something is mounted at or below `path`, since those files belong elsewhere.
fn refuse_mounts(path: &Path) -> io::Result<()> {
    match mounts::within(&path.canonicalize()?)?.first() {
        Some(point) => {
            Err(io::Error::other(format!("something is mounted at {:?}", path.join(point))))
        }
        None => Ok(()),
    }
}

/// Gives the owner full access to every folder below `root`. Some tools, such as Go's module cache,
/// leave directories that nothing can be deleted from.
fn make_writable(root: &Path) {
    let mut dirs = vec![root.to_owned()];
    while let Some(dir) = dirs.pop() {
        let _ = fs::set_permissions(&dir, fs::Permissions::from_mode(0o700));
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        dirs.extend(inner.map(|entry| entry.path()));
    }
}
