//! Ties comments to the lines of files.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use berth_shared::error::quote;
use berth_shared::ipc::review::{AnchorComment, AnchoredComment, PlaceComments};
use berth_shared::review::Comment;
use berth_shared::{Code, Error, Result, filename, text};
use rustix::fs::OFlags;

use super::anchor;
use super::span::{self, End, Span};
use crate::disk::repo::git::Git;
use crate::disk::repo::{cannot, files, layout};

/// How much of a file can be commented on.
const FILE_BYTES: usize = 16 << 20;
/// How much of its first line a comment quotes.
const CODE_BYTES: usize = 200;

/// Checks that a new comment's lines exist, and notes what they and their neighbours hold.
pub fn anchor(
    AnchorComment { site, mut comment, expected }: AnchorComment,
) -> Result<AnchoredComment> {
    let git = layout::open(&site)?;
    let path = span::normal(&files::relative(&comment.path)?);
    comment.path = filename::encode(&path);
    let content = match comment.commit.take() {
        Some(name) => {
            let commit = git.commit(&name)?;
            let unknown =
                || Error::new(Code::NotFound, format!("{} names no commit", quote(&name)));
            let mut object = std::ffi::OsString::from(commit.clone().ok_or_else(unknown)? + ":");
            object.push(&path);
            comment.commit = commit;
            git.head(["cat-file".into(), "blob".into(), object], FILE_BYTES)?.bytes
        }
        None => read(&site.path, &comment.path)?,
    };
    if let Some(expected) = expected {
        let numbered = (1u32..).zip(content.split(|byte| *byte == b'\n'));
        let fits =
            numbered.filter(|(_, line)| String::from_utf8_lossy(line).trim() == expected.trim());
        let line = fits
            .map(|(number, _)| number)
            .min_by_key(|it| it.abs_diff(comment.line))
            .ok_or_else(|| {
                Error::new(Code::NotFound, "that line has been changed meanwhile")
                    .hint("choose a line again")
            })?;
        comment.end_line = line + (comment.end_line - comment.line);
        comment.line = line;
    }
    let hashes = anchor::hash_lines(&content);
    let range = comment.line as usize - 1..comment.end_line as usize;
    if range.end > hashes.len() {
        let message =
            format!("{} has no line {}, only {}", quote(&comment.path), range.end, hashes.len());
        return Err(Error::invalid(message));
    }
    let first = content.split(|byte| *byte == b'\n').nth(range.start).unwrap_or_default();
    comment.code = text::one_line(&String::from_utf8_lossy(first), CODE_BYTES);
    Ok(AnchoredComment { comment, head: git.commit("HEAD")?, anchor: anchor::take(&hashes, range) })
}

/// The comments with the paths and lines that their code has now, in that order.
pub fn place(PlaceComments { site, comments }: PlaceComments) -> Result<Vec<Comment>> {
    let git = layout::open(&site)?;
    let mut hashes = HashMap::new();
    let mut placed = Vec::new();
    for AnchoredComment { mut comment, head, anchor } in comments.into_values() {
        if comment.commit.is_none() {
            if site.path.join(filename::decode(&comment.path)).symlink_metadata().is_err() {
                comment.path = new_name(&git, head, &comment.path).unwrap_or(comment.path);
            }
            let file = hashes.entry(comment.path.clone()).or_insert_with_key(|path| {
                anchor::hash_lines(&read(&site.path, path).unwrap_or_default())
            });
            let (start, is_intact) = anchor::find(file, &anchor, comment.line as usize - 1);
            if !file.is_empty() {
                comment.line = start as u32 + 1;
                comment.end_line = (start + anchor.lines.len()).min(file.len()) as u32;
            }
            comment.outdated = !is_intact;
        }
        placed.push(comment);
    }
    placed.sort_by_key(|comment| (comment.path.clone(), comment.line, comment.created_at));
    Ok(placed)
}

/// The name that a file of the commit `head` has been given since.
fn new_name(git: &Git, head: Option<String>, path: &str) -> Option<String> {
    let renames = Span { from: head?, to: End::Files }.renames(git).ok()?;
    renames
        .into_iter()
        .find(|(from, _)| filename::encode(from) == path)
        .map(|(_, to)| filename::encode(to))
}

fn read(top: &Path, path: &str) -> Result<Vec<u8>> {
    let file = std::fs::File::from(files::open(top, path, OFlags::empty())?);
    if !file.metadata().is_ok_and(|meta| meta.is_file()) {
        return Err(Error::invalid(format!("{} is not a file", quote(path))));
    }
    let mut content = Vec::new();
    file.take(FILE_BYTES as u64)
        .read_to_end(&mut content)
        .map_err(cannot("read", Path::new(path)))?;
    Ok(content)
}
