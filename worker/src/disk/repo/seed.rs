//! Copies and links files of the main checkout into a new worktree.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Copies, Site};
use berth_shared::{Code, Error, Result, filename, limits};
use glob::{MatchOptions, Pattern};
use sha2::{Digest, Sha256};

use super::walk::Walker;
use super::{cannot, layout};

/// The hash of a regular file.
pub fn digest(path: &Path) -> io::Result<String> {
    let mut file = layout::open_regular(path)?;
    let mut hash = Sha256::new();
    io::copy(&mut file, &mut hash)?;
    Ok(format!("{:x}", hash.finalize()))
}

/// What the main checkout lacks is skipped, and what the branch has checked out is never replaced.
pub fn seed(site: &Site, copy: &[String], link: &[String]) -> Result<Copies> {
    let mut copies = Copies::new();
    for path in matching(&site.repo.main, copy) {
        let Some(to) = vacancy(&site.path, &path)? else { continue };
        if copies.len() == limits::COPIED_FILES {
            let message = format!("`copy` fits more than {} files", limits::COPIED_FILES);
            return Err(Error::new(Code::LimitReached, message)
                .hint("`link` a large folder, or copy it in the setup hook"));
        }
        let from = site.repo.main.join(&path);
        let copied = File::open(&from).and_then(|mut source| {
            let mode = source.metadata()?.permissions().mode() & 0o777;
            let mut target = File::options().write(true).create_new(true).mode(mode).open(&to)?;
            io::copy(&mut source, &mut target)?;
            digest(&to)
        });
        copies.insert(filename::encode(&path), copied.map_err(cannot("copy", &from))?);
    }
    for path in link.iter().map(Path::new) {
        let shared = site.repo.main.join(path);
        if shared.exists()
            && let Some(to) = vacancy(&site.path, path)?
        {
            std::os::unix::fs::symlink(&shared, &to).map_err(cannot("link", &to))?;
        }
    }
    Ok(copies)
}

/// The files that fit a pattern, or lie in a folder that does.
fn matching(main: &Path, patterns: &[String]) -> Vec<PathBuf> {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let (walker, mut files) = (Walker::new(main), Vec::new());
    for text in patterns {
        let Ok(pattern) = Pattern::new(text) else { continue };
        let parts: Vec<_> = text.split('/').map(Pattern::new).collect();
        let on_the_way = |dir: &Path| {
            let fixed = parts.iter().flatten().take_while(|part| part.as_str() != "**");
            fixed.zip(dir).all(|(part, name)| part.matches(&name.to_string_lossy()))
        };
        walker.visit(Path::new(""), |entry| {
            let fits =
                || entry.path.ancestors().any(|path| pattern.matches_path_with(path, options));
            if entry.path.ends_with(".git") || !on_the_way(&entry.path) {
                return false;
            }
            let full = main.join(&entry.path);
            // A link to a file is copied as that file, so that an edit stays in its worktree.
            if !entry.kind.is_dir() && fits() && full.is_file() {
                files.push(entry.path.clone());
            }
            entry.kind.is_dir() && !full.join(".git").exists()
        });
    }
    files
}

/// Makes the folders above `path`. `None` if the path is taken, or leads through a link, which
/// the branch could aim anywhere.
fn vacancy(top: &Path, path: &Path) -> Result<Option<PathBuf>> {
    let mut dir = top.to_owned();
    for name in path.parent().into_iter().flatten() {
        dir.push(name);
        if dir.symlink_metadata().is_err() {
            fs::create_dir(&dir).map_err(cannot("create", &dir))?;
        } else if !layout::is_folder(&dir) {
            return Ok(None);
        }
    }
    Ok(Some(top.join(path)).filter(|full| full.symlink_metadata().is_err()))
}
