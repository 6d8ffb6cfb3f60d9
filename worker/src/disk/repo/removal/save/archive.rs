//! Packs lost files, byte for byte, and the nested repositories that hold work into one tar file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use berth_shared::Result;
use berth_shared::worktree::LossKind;

use crate::disk::repo::removal::findings::{Findings, Nested};
use crate::disk::repo::rescue::manifest::ARCHIVE;
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{cannot, layout};

/// In a save: the git directories of submodules that lie in kept folders.
const HISTORIES: &str = "histories.tar";

/// The repositories to save whole: those that hold work or a kept folder, those that lie in a kept
/// folder, and those inside any of these.
pub fn repositories(findings: &Findings) -> Vec<&Nested> {
    let with_commits = findings.nested.iter().filter(|it| it.commits.is_some()).map(|it| &it.path);
    let saved: Vec<_> =
        findings.files.keys().chain(findings.kept_folders.keys()).chain(with_commits).collect();
    let is_root = |nested: &&Nested| {
        findings.is_kept(&nested.path) || saved.iter().any(|path| path.starts_with(&nested.path))
    };
    let roots: Vec<_> = findings.nested.iter().filter(is_root).collect();
    let inside = |nested: &&Nested| roots.iter().any(|root| nested.path.starts_with(&root.path));
    findings.nested.iter().filter(inside).collect()
}

/// Packs what was found into the folder `to`, but for the kept folders and the files of which
/// `is_in_git` is true.
pub fn pack(
    walker: &Walker,
    findings: &Findings,
    is_in_git: impl Fn(&Path) -> bool,
    to: &Path,
) -> Result<()> {
    let mut contents = Contents::default();
    let is_kept = |path: &Path| findings.is_kept(path);
    let is_nested = |path: &Path| findings.nested.iter().any(|it| path.starts_with(&it.path));
    for path in findings.replaceable.iter().filter(|path| !is_kept(path) && !is_nested(path)) {
        contents.add(path, walker.top.join(path));
    }
    let repositories = repositories(findings);
    for (path, (kind, _)) in &findings.files {
        if is_kept(path) || is_in_git(path) {
            continue;
        }
        let full = walker.top.join(path);
        // A path that git lists as deleted may now lead through a link, to anywhere.
        if !path.ancestors().skip(1).all(|dir| layout::is_folder(&walker.top.join(dir))) {
            continue;
        }
        match full.symlink_metadata() {
            Ok(meta) if meta.is_file() || meta.is_symlink() => contents.add(path, full),
            Ok(meta) if meta.is_dir() && *kind == LossKind::Unverified => {
                // The worktree's own `.git` file would point at nothing.
                let own =
                    |path: &Path| path == Path::new(".git") && !walker.top.join(path).is_dir();
                contents.add_below(walker, path, Path::new(""), |it| own(it) || is_kept(it))?;
            }
            _ => {}
        }
    }
    let mut histories = Contents::default();
    for nested in &repositories {
        let dot_git = nested.path.join(".git");
        let skipped = |path: &Path| {
            *path == dot_git
                || findings.disposable.contains(path)
                || findings.kept_folders.contains_key(path)
                || findings.nested.iter().any(|other| other.path == path)
        };
        if !is_kept(&nested.path) && layout::is_folder(&walker.top) {
            contents.add_below(walker, &nested.path, Path::new(""), skipped)?;
        }
        let is_bare = walker.top.join(&nested.path) == nested.git_dir;
        if !nested.doomed || is_bare || nested.git_dir.strip_prefix(&walker.top).is_ok_and(is_kept)
        {
            continue;
        }
        // A submodule comes back as a repository of its own, with its history inside it.
        let archive = if is_kept(&nested.path) { &mut histories } else { &mut contents };
        let is_packed_apart = |path: &Path| {
            repositories.iter().any(|other| other.git_dir == nested.git_dir.join(path))
        };
        archive.add(&dot_git, nested.git_dir.clone());
        archive.add_below(
            &Walker::new(&nested.git_dir),
            Path::new(""),
            &dot_git,
            is_packed_apart,
        )?;
    }
    if !histories.0.is_empty() {
        histories.write(&to.join(HISTORIES))?;
    }
    contents.write(&to.join(ARCHIVE))
}

/// Packs all that is in a folder, and is not `skipped`.
pub fn pack_folder(folder: &Path, skipped: impl Fn(&Path) -> bool, to: &Path) -> Result<()> {
    let mut contents = Contents::default();
    contents.add_below(&Walker::new(folder), Path::new(""), Path::new(""), skipped)?;
    contents.write(to)
}

/// Each name in the archive, with the file that it stands for.
#[derive(Default)]
struct Contents(BTreeMap<PathBuf, PathBuf>);

impl Contents {
    fn add(&mut self, name: &Path, file: PathBuf) {
        self.0.insert(name.to_owned(), file);
    }

    fn add_below(
        &mut self,
        walker: &Walker,
        start: &Path,
        prefix: &Path,
        skipped: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let mut unreadable = walker.visit(start, |entry| {
            let taken = (entry.has_content() || entry.kind.is_dir()) && !skipped(&entry.path);
            if taken {
                self.add(&prefix.join(&entry.path), walker.top.join(&entry.path));
            }
            taken
        });
        unreadable
            .pop()
            .map_or(Ok(()), |(dir, cause)| Err(cannot("read", &walker.top.join(dir))(cause)))
    }

    fn write(&self, to: &Path) -> Result<()> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(to);
        let mut tar = tar::Builder::new(BufWriter::new(file.map_err(cannot("create", to))?));
        for (name, file) in &self.0 {
            append(&mut tar, name, file).map_err(cannot("save", file))?;
        }
        let finished = tar.into_inner().and_then(|buffer| buffer.into_inner()?.sync_all());
        finished.map_err(cannot("write", to))
    }
}

fn append(tar: &mut tar::Builder<impl io::Write>, name: &Path, file: &Path) -> io::Result<()> {
    let meta = match file.symlink_metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        meta => meta?,
    };
    let mut header = tar::Header::new_gnu();
    header.set_metadata(&meta);
    if meta.is_symlink() {
        let target = file.read_link()?;
        // `append_link` tidies a target that fits into the header, and keeps a longer one as it is.
        return match header.set_link_name_literal(target.as_os_str().as_bytes()) {
            Ok(()) => tar.append_data(&mut header, name, io::empty()),
            Err(_) => tar.append_link(&mut header, name, target),
        };
    }
    if meta.is_dir() {
        return tar.append_data(&mut header, name, io::empty());
    }
    // Exactly as many bytes as the header says, or every later entry would be unreadable.
    let source =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(file);
    let mut source = source?.take(meta.len());
    tar.append_data(&mut header, name, &mut source)?;
    if source.limit() > 0 {
        return Err(io::Error::other("it shrank while it was being saved"));
    }
    Ok(())
}
