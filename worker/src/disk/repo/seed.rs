//! Copies and links files of the main checkout into a new worktree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Created, Site};
use berth_shared::{Code, Error, Result, filename, limits};
use glob::{MatchOptions, Pattern};
use sha2::{Digest, Sha256};

use super::excludes::{self, Excludes};
use super::walk::Walker;
use super::{cannot, layout};

/// The hash of a regular file.
pub fn digest(path: &Path) -> io::Result<String> {
    let mut file = layout::open_regular(path)?;
    let mut hash = Sha256::new();
    io::copy(&mut file, &mut hash)?;
    Ok(format!("{:x}", hash.finalize()))
}

/// Places the copies and the links, all of them ignored by git. What the main checkout lacks is
/// skipped, and what the branch has checked out is never replaced.
pub fn seed(site: &Site, admin: &Path, copy: &[String], link: &[String]) -> Result<Created> {
    let main = &site.repo.main;
    let is_absent = |path: &PathBuf| site.path.join(path).symlink_metadata().is_err();
    let files: BTreeSet<_> = matching(main, copy).into_iter().filter(is_absent).collect();
    if files.len() > limits::COPIED_FILES {
        let message = format!("`copy` fits more than {} files", limits::COPIED_FILES);
        return Err(Error::new(Code::LimitReached, message)
            .hint("`link` a large folder, or copy it in the setup hook"));
    }
    let links = link.iter().map(PathBuf::from).filter(|path| main.join(path).exists());
    let links: Vec<_> = links.filter(is_absent).collect();

    // The rules come first, so that no `git add` finds a moment without them.
    let excludes = Excludes::new(&site.path, admin);
    excludes.update(|paths| paths.extend(files.iter().chain(&links).cloned()))?;
    let mut created = Created::default();
    let mut placed = BTreeSet::new();
    for path in files {
        let Some(to) = vacancy(&site.path, &path)? else { continue };
        let from = main.join(&path);
        let digest = copy_file(&from, &to).map_err(cannot("copy", &from))?;
        created.copies.insert(filename::encode(&path), digest);
        placed.insert(path);
    }
    for path in links {
        let Some(to) = vacancy(&site.path, &path)? else { continue };
        std::os::unix::fs::symlink(main.join(&path), &to).map_err(cannot("link", &to))?;
        placed.insert(path);
    }

    // Asked only now, since a `.gitignore` may be among the copies.
    let exposed = excludes.exposed(&placed)?;
    for path in &exposed {
        let full = site.path.join(path);
        let copied = created.copies.remove(&filename::encode(path));
        if full.is_symlink() || digest(&full).ok() == copied {
            fs::remove_file(&full).map_err(cannot("remove", &full))?;
        }
        placed.remove(path);
    }
    if !exposed.is_empty() {
        created.warnings.push(format!(
            "left out {}: a `!` rule in .gitignore or info/exclude would have git commit it",
            excludes::name_some(&exposed)
        ));
    }
    excludes.update(|paths| *paths = placed)?;
    Ok(created)
}

/// Copies a file with its permissions, and returns the hash of what was written.
fn copy_file(from: &Path, to: &Path) -> io::Result<String> {
    let mut source = File::open(from)?;
    let mode = source.metadata()?.permissions().mode() & 0o777;
    let mut target = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut source, &mut target)?;
    digest(to)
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
