//! Saves an uploaded file, piece by piece, as `uploads/KEY/NAME` in a terminal's private TMPDIR.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ipc::disk::SaveUpload;
use berth_shared::methods::Uploaded;
use berth_shared::{Code, Error, Result, limits};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

const FOLDER: &str = "uploads";
/// A file's name until it is whole. No safe name starts with a dot.
const PARTIAL: &str = ".partial";
/// Well under what any filesystem takes.
const NAME_BYTES: usize = 100;

/// Writes one piece, and returns the file's path once it is whole. A piece may be sent twice, but
/// may leave no gap.
pub fn save(SaveUpload { tmp_dir, piece }: SaveUpload) -> Result<Uploaded> {
    let (key, name) = (piece.key.as_str(), safe_name(&piece.name));
    let data = BASE64_STANDARD
        .decode(&piece.data)
        .map_err(|cause| Error::invalid(format!("data is not base64: {cause}")))?;
    let (size, offset) = (piece.size, piece.offset);
    if size > limits::UPLOAD_BYTES {
        let most = limits::UPLOAD_BYTES >> 20;
        let message = format!("{name} has {size} bytes, and an upload may have {most} MiB");
        return Err(Error::new(Code::LimitReached, message).hint("copy it with scp or rsync"));
    }
    let Some(end) = offset.checked_add(data.len() as u64).filter(|end| *end <= size) else {
        return Err(Error::invalid(format!("the piece at {offset} goes past the size, {size}")));
    };

    let path = tmp_dir.join(FOLDER).join(key).join(&name);
    let failed = |cause: io::Error| Error::storage(format_args!("save {path:?}"), &cause);
    let whole = || Ok(Uploaded { path: Some(path.to_string_lossy().into_owned()) });
    let tmp = open_private(&tmp_dir).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Error::new(Code::NotFound, format!("{tmp_dir:?} is gone")),
        _ => failed(cause),
    })?;
    let uploads = enter(&tmp, FOLDER).map_err(failed)?;
    // Several workers may be saving for one terminal, and each must see the others' bytes.
    uploads.lock().map_err(failed)?;
    let (count, bytes) = usage(&uploads, key).map_err(failed)?;
    if count >= limits::UPLOADS_PER_TERMINAL || bytes + size > limits::TERMINAL_UPLOAD_BYTES {
        let message = format!("this terminal already holds {count} uploads of {bytes} bytes");
        let hint = format!("delete some from {:?}", tmp_dir.join(FOLDER));
        return Err(Error::new(Code::LimitReached, message).hint(hint));
    }

    let folder = enter(&uploads, key).map_err(failed)?;
    if rustix::fs::statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
        return whole();
    }
    if fs::read_dir(through(&folder)).map_err(failed)?.flatten().any(|f| f.file_name() != PARTIAL) {
        return Err(Error::invalid(format!("the key {key} has been used for another file")));
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = rustix::fs::openat(&folder, PARTIAL, flags, Mode::RUSR | Mode::WUSR);
    let file = File::from(file.map_err(|cause| failed(cause.into()))?);
    let held = file.metadata().map_err(failed)?.len();
    if offset > held {
        return Err(Error::invalid(format!(
            "the piece at {offset} leaves a gap after {held} bytes"
        )));
    }
    file.write_all_at(&data, offset).map_err(failed)?;
    if end < size {
        return Ok(Uploaded { path: None });
    }
    file.set_len(size).map_err(failed)?;
    rustix::fs::renameat(&folder, PARTIAL, &folder, &name).map_err(|cause| failed(cause.into()))?;
    whole()
}

/// A name that needs no quotes in a shell, is no option, and stays in its folder. The end of a long
/// one is kept, since programs go by the extension.
fn safe_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' };
    let name: String = name.chars().map(plain).collect();
    match name[name.len().saturating_sub(NAME_BYTES)..].trim_start_matches(['.', '-']) {
        "" => "file".to_owned(),
        name => name.to_owned(),
    }
}

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW);

/// Opens the TMPDIR if this user owns it. It lies in a shared folder, where someone else may have
/// taken its name.
fn open_private(path: &Path) -> io::Result<File> {
    let dir = File::from(rustix::fs::open(path, DIRECTORY, Mode::empty())?);
    match dir.metadata()?.uid() == rustix::process::getuid().as_raw() {
        true => Ok(dir),
        false => Err(io::Error::other("the terminal's TMPDIR belongs to another user")),
    }
}

fn enter(parent: &File, name: &str) -> io::Result<File> {
    match rustix::fs::mkdirat(parent, name, Mode::RWXU) {
        Ok(()) | Err(Errno::EXIST) => {}
        Err(cause) => return Err(cause.into()),
    }
    Ok(rustix::fs::openat(parent, name, DIRECTORY, Mode::empty())?.into())
}

fn through(dir: &File) -> String {
    format!("/proc/self/fd/{}", dir.as_raw_fd())
}

/// How many uploads there are besides `key`, and their bytes.
fn usage(uploads: &File, key: &str) -> io::Result<(usize, u64)> {
    let others = fs::read_dir(through(uploads))?.flatten().filter(|dir| dir.file_name() != key);
    Ok(others.fold((0, 0), |(count, bytes), dir| {
        let files = fs::read_dir(dir.path()).into_iter().flatten().flatten();
        let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
        (count + 1, bytes + sizes.sum::<u64>())
    }))
}

#[cfg(test)]
mod tests {
    use berth_shared::ids::TerminalId;
    use berth_shared::methods::TerminalUpload;

    use super::*;

    fn send(tmp: &Path, key: &str, size: u64, offset: u64, data: &str) -> Result<Option<String>> {
        let (id, key, data) = (TerminalId::generate(), key.parse()?, BASE64_STANDARD.encode(data));
        let piece = TerminalUpload { id, key, name: "../a b.png".to_owned(), size, offset, data };
        Ok(save(SaveUpload { tmp_dir: tmp.to_owned(), piece })?.path)
    }

    #[test]
    fn repeated_pieces_make_one_file_and_gaps_are_refused() {
        let tmp = tempfile::tempdir().unwrap();
        let send = |offset, data| send(tmp.path(), "k", 6, offset, data).map_err(|e| e.code);
        assert_eq!(send(0, "abc"), Ok(None));
        assert_eq!(send(4, "ef"), Err(Code::InvalidParams));
        assert_eq!(send(3, "defg"), Err(Code::InvalidParams));
        assert_eq!(send(u64::MAX, "x"), Err(Code::InvalidParams));
        assert_eq!(send(0, "abc"), Ok(None));
        let path = send(3, "def").unwrap().unwrap();
        assert_eq!(send(3, "def"), Ok(Some(path.clone())));
        assert_eq!(Path::new(&path), tmp.path().join("uploads/k/_a_b.png"));
        assert_eq!(fs::read_to_string(path).unwrap(), "abcdef");
    }

    #[test]
    fn one_file_and_all_files_of_a_terminal_are_bounded() {
        let tmp = tempfile::tempdir().unwrap();
        let send = |key, size| send(tmp.path(), key, size, 0, "x").map_err(|error| error.code);
        assert_eq!(send("large", limits::UPLOAD_BYTES + 1), Err(Code::LimitReached));
        let first = File::options().write(true).open(send("first", 1).unwrap().unwrap()).unwrap();
        first.set_len(limits::TERMINAL_UPLOAD_BYTES - 5).unwrap();
        assert_eq!(send("second", 6), Err(Code::LimitReached));
        assert_eq!(send("second", 5), Ok(None));
        for filler in 2..limits::UPLOADS_PER_TERMINAL {
            fs::create_dir(tmp.path().join(format!("uploads/{filler}"))).unwrap();
        }
        assert_eq!(send("third", 1), Err(Code::LimitReached));
    }

    #[test]
    fn no_link_is_followed() {
        for link in ["tmp", "tmp/uploads", "tmp/uploads/k", "tmp/uploads/k/.partial"] {
            let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let file = if link.ends_with(PARTIAL) { "file" } else { "" };
            let link = root.path().join(link);
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(outside.path().join(file), &link).unwrap();
            assert!(send(&root.path().join("tmp"), "k", 1, 0, "x").is_err(), "{link:?}");
            assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0, "{link:?}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn any_name_becomes_one_plain_word(name in "[-./\\\\ \n$'a-cé]{0,300}") {
            let plain = regex::Regex::new(r"\A[0-9A-Za-z_][-.0-9A-Za-z_]{0,99}\z").unwrap();
            proptest::prop_assert!(plain.is_match(&safe_name(&name)));
        }
    }
}
