//! Writes, renames and copies files inside a worktree, and never in a `.git`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::error::quote;
use berth_shared::ipc::editing::{Edit, EditFile};
use berth_shared::{Code, Error, Result, filename, ids};
use rustix::fs::OFlags;

use super::review::span::normal;
use super::{cannot, files, rename_new};

/// Makes the change that `job` describes.
pub fn edit(EditFile { root, path, edit }: &EditFile) -> Result<()> {
    let decode = |data: &str| {
        let not_base64 = |cause| Error::invalid(format!("data is not base64: {cause}"));
        BASE64_STANDARD.decode(data).map_err(not_base64)
    };
    let new_place = || {
        make_folders(root, checked(path)?.parent().unwrap_or(Path::new("")))?;
        locate(root, path)
    };
    let outcome = match edit {
        Edit::MakeFolder => fs::create_dir(new_place()?),
        Edit::MoveFrom(from) => {
            let from = locate(root, from)?;
            from.symlink_metadata().map_err(|_| missing(&from))?;
            rename_new(&from, &new_place()?)
        }
        Edit::CopyFrom(from) => {
            let from = existing_file(root, from)?;
            through_draft(&new_place()?, |draft| fs::copy(&from, draft).map(drop), rename_new)
        }
        Edit::Create { data } => {
            let data = decode(data)?;
            through_draft(&new_place()?, |draft| fs::write(draft, &data), rename_new)
        }
        Edit::Append { data } => {
            let data = decode(data)?;
            let file = File::options().append(true).open(existing_file(root, path)?);
            file.and_then(|mut file| file.write_all(&data))
        }
        Edit::Replace { data } => {
            let data = decode(data)?;
            let file = match existing_file(root, path) {
                Err(error) if error.code == Code::NotFound => new_place()?,
                file => file?,
            };
            replace(&file, &data)
        }
    };
    outcome.map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::new(Code::AlreadyExists, format!("{} already exists", quote(path)))
        }
        _ => cannot("write", &root.join(path))(cause),
    })
}

/// Where a path is, with the links of its folders resolved. Its last name is not followed.
pub fn locate(root: &Path, path: &str) -> Result<PathBuf> {
    let path = checked(path)?;
    let folder = filename::encode(path.parent().unwrap_or(Path::new("")));
    Ok(resolve(root, &folder, OFlags::DIRECTORY)?.join(path.file_name().unwrap_or_default()))
}

/// A client's path, unless it is the top of the worktree or belongs to git.
fn checked(path: &str) -> Result<PathBuf> {
    let inner = normal(&files::relative(path)?);
    if inner.as_os_str().is_empty() || inner.iter().any(|name| name == ".git") {
        return Err(Error::invalid(format!(
            "{} is the worktree itself, or git's own",
            quote(path)
        )));
    }
    Ok(inner)
}

/// What a path leads to, once the kernel has found that it stays inside `root`.
fn resolve(root: &Path, path: &str, flags: OFlags) -> Result<PathBuf> {
    let opened = files::open(root, path, flags)?;
    let real = fs::read_link(format!("/proc/self/fd/{}", opened.as_raw_fd()))
        .map_err(cannot("resolve", &root.join(path)))?;
    match real.strip_prefix(root) {
        Ok(inner) if inner.iter().all(|name| name != ".git") => Ok(real),
        _ => Err(Error::invalid(format!("{} leads into git's own files", quote(path)))),
    }
}

fn existing_file(root: &Path, path: &str) -> Result<PathBuf> {
    let file = resolve(root, path, OFlags::empty())?;
    match file.is_file() {
        true => Ok(file),
        false => Err(Error::invalid(format!("{} is not a regular file", quote(path)))),
    }
}

fn missing(path: &Path) -> Error {
    Error::new(Code::NotFound, format!("there is no {path:?}"))
}

/// Makes each missing folder of `path`, from the top down.
fn make_folders(root: &Path, path: &Path) -> Result<()> {
    let folders: Vec<_> = path.ancestors().filter(|it| !it.as_os_str().is_empty()).collect();
    for folder in folders.into_iter().rev() {
        let folder = locate(root, &filename::encode(folder))?;
        match fs::create_dir(&folder) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
                return Err(cannot("make", &folder)(cause));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Keeps the file's mode, and leaves a file alone that may not be written.
fn replace(file: &Path, data: &[u8]) -> io::Result<()> {
    let mode = match File::options().write(true).open(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        old => Some(old?.metadata()?.permissions()),
    };
    let fill = |draft: &Path| {
        let mut draft = File::create_new(draft)?;
        mode.map_or(Ok(()), |mode| draft.set_permissions(mode))?;
        draft.write_all(data)?;
        draft.sync_data()
    };
    through_draft(file, fill, |draft, file| fs::rename(draft, file))
}

/// Fills a file beside `file` and then renames it, so that a full disk leaves no half of one.
fn through_draft(
    file: &Path,
    fill: impl FnOnce(&Path) -> io::Result<()>,
    rename: impl FnOnce(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let draft = file.with_file_name(format!(".berth-{}", ids::random_key()));
    fill(&draft).and_then(|()| rename(&draft, file)).inspect_err(|_| drop(fs::remove_file(&draft)))
}
