//! Files and git, to be read only.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::Code;
use berth_shared::methods::{
    FileChange, FileContent, FileEntry, FileKind, FilesBrowse, FilesList, FilesRead, GitFiles,
    GitShow, GitStatus,
};
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, located, selector, views};

/// What a client can show besides text, by the ending of the name.
const MEDIA: &[(&str, &str)] = &[
    (".png", "image/png"),
    (".jpg", "image/jpeg"),
    (".jpeg", "image/jpeg"),
    (".gif", "image/gif"),
    (".webp", "image/webp"),
    (".bmp", "image/bmp"),
    (".ico", "image/x-icon"),
    (".pdf", "application/pdf"),
];

fn worktree(params: &Params) -> Result<String> {
    Ok(selector(&params.text("worktree")?))
}

fn entries(entries: &[FileEntry]) -> Value {
    let entries = entries.iter().map(|FileEntry { name, kind, .. }| {
        json!({ "name": name, "isDirectory": *kind == FileKind::Directory, "isSymlink": *kind == FileKind::Link })
    });
    entries.collect()
}

fn media(path: &str) -> Option<&'static str> {
    let path = path.to_ascii_lowercase();
    MEDIA.iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, kind)| *kind)
}

fn too_large(content: &FileContent) -> Failure {
    Failure::named("file_too_large", format!("it has {} bytes", content.size))
}

/// The entries of any folder of the host, by default the home directory.
pub async fn browse(native: &NativeClient, params: &Params) -> Result<Value> {
    let folder =
        native.call(FilesBrowse { path: params.get("path")?.unwrap_or("~".to_owned()) }).await?;
    Ok(
        json!({ "resolvedPath": folder.path, "entries": entries(&folder.entries), "pathFlavor": "posix" }),
    )
}

/// The entries of one folder of a worktree.
pub async fn read_folder(native: &NativeClient, params: &Params) -> Result<Value> {
    let asked = FilesList { worktree: worktree(params)?, path: params.get("relativePath")? };
    Ok(entries(&native.call(asked).await?.entries))
}

/// The paths that `git.files` finds in a worktree, as a bare array.
pub async fn paths(native: &NativeClient, params: &Params) -> Result<Value> {
    Ok(native.call(GitFiles { worktree: worktree(params)? }).await?.names.into())
}

/// Up to `LISTED_FILES` files of a worktree, each marked as text or binary by its name.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    let found = native.call(GitFiles { worktree: worktree.id.to_string() }).await?;
    let files = found.names.iter().take(berth_shared::limits::LISTED_FILES).map(|path| {
        let kind = media(path).map_or("text", |_| "binary");
        json!({ "relativePath": path, "basename": path.rsplit('/').next(), "kind": kind })
    });
    Ok(json!({
        "worktree": views::worktree_id(&worktree),
        "rootPath": worktree.path,
        "totalCount": found.names.len(),
        "truncated": found.truncated || files.len() < found.names.len(),
        "files": files.collect::<Value>(),
    }))
}

async fn content(native: &NativeClient, params: &Params) -> Result<FileContent> {
    let (path, offset) = (params.text("relativePath")?, params.get("offset")?);
    Ok(native.call(FilesRead { worktree: worktree(params)?, path, offset }).await?)
}

/// The text of a file. A binary one fails with `binary_file`.
pub async fn read(native: &NativeClient, params: &Params) -> Result<Value> {
    let FileContent { text, size, truncated, .. } = content(native, params).await?;
    // On exactly this message, clients ask for a preview.
    let text = text.ok_or_else(|| Failure::new("runtime_error", "binary_file"))?;
    let path = &params.0["relativePath"];
    Ok(json!({ "relativePath": path, "content": text, "truncated": truncated, "byteLength": size }))
}

/// A file's text or image. Fails if either is too large for one read.
pub async fn preview(native: &NativeClient, params: &Params) -> Result<Value> {
    let content = content(native, params).await?;
    Ok(match (&content.text, media(&params.text("relativePath")?)) {
        (None, None) => json!({ "content": "", "isBinary": true }),
        _ if content.truncated => return Err(too_large(&content)),
        (Some(text), _) => json!({ "content": text, "isBinary": false }),
        (None, kind) => {
            json!({ "content": content.data, "isBinary": true, "isImage": true, "mimeType": kind })
        }
    })
}

/// Up to `length` bytes of a file in base64, and whether they reach its end.
pub async fn read_chunk(native: &NativeClient, params: &Params) -> Result<Value> {
    let length = params.get::<usize>("length")?.filter(|length| *length > 0);
    let length = length.ok_or_else(|| Failure::invalid("length is a whole number from 1"))?;
    let FileContent { text, data, truncated, .. } = content(native, params).await?;
    let decoded = || BASE64_STANDARD.decode(data.unwrap_or_default()).unwrap_or_default();
    let bytes = text.map_or_else(decoded, String::into_bytes);
    let chunk = &bytes[..bytes.len().min(length)];
    let eof = !truncated && chunk.len() == bytes.len();
    Ok(
        json!({ "contentBase64": BASE64_STANDARD.encode(chunk), "bytesRead": chunk.len(), "eof": eof }),
    )
}

/// A worktree's changed files, with separate entries for staged and unstaged changes.
pub async fn status(native: &NativeClient, params: &Params) -> Result<Value> {
    let changes = native.call(GitStatus { worktree: worktree(params)? }).await?;
    let mut entries = Vec::new();
    for file in &changes.files {
        for (area, change) in [("staged", file.staged), ("unstaged", file.unstaged)] {
            let entry = match change {
                None => continue,
                Some(FileChange::Untracked) => {
                    json!({ "status": "untracked", "area": "untracked" })
                }
                Some(FileChange::Renamed) => json!({ "status": "renamed", "oldPath": file.from }),
                Some(FileChange::TypeChanged) => json!({ "status": "modified" }),
                Some(FileChange::Conflicted) if area == "staged" && file.unstaged.is_some() => {
                    continue;
                }
                Some(FileChange::Conflicted) => json!({ "status": "modified", "area": "unstaged" }),
                Some(change) => json!({ "status": change }),
            };
            entries.push(views::with(json!({ "path": file.path, "area": area }), entry));
        }
    }
    Ok(json!({
        "entries": entries,
        "conflictOperation": "unknown",
        "head": changes.head.unwrap_or_default(),
        "branch": views::branch(changes.branch.as_ref()),
        "didHitLimit": changes.truncated,
    }))
}

/// Clients take the two sides whole. A side on which the file is missing is empty.
pub async fn diff(native: &NativeClient, params: &Params) -> Result<Value> {
    let (worktree, path) = (worktree(params)?, params.text("filePath")?);
    let stored = async |staged| {
        let show = GitShow { worktree: worktree.clone(), path: path.clone(), staged: Some(staged) };
        side(native.call(show).await)
    };
    let staged = params.flag("staged")?;
    let from_head = staged || params.flag("compareAgainstHead")?;
    let before = match stored(!from_head).await? {
        // A file in conflict has no one copy in the index.
        None if !from_head => stored(false).await?,
        before => before,
    };
    let read = FilesRead { worktree: worktree.clone(), path: path.clone(), offset: None };
    let after = if staged { stored(true).await? } else { side(native.call(read).await)? };
    if before.is_none() && after.is_none() {
        return Err(Failure::named("selector_not_found", "there is no such file"));
    }
    let [before, after] =
        [before, after].map(|side| side.map_or(Some(String::new()), |side| side.text));
    Ok(json!({
        "kind": if before.is_some() && after.is_some() { "text" } else { "binary" },
        "originalIsBinary": before.is_none(),
        "modifiedIsBinary": after.is_none(),
        "originalContent": before.unwrap_or_default(),
        "modifiedContent": after.unwrap_or_default(),
    }))
}

fn side(read: berth_shared::Result<FileContent>) -> Result<Option<FileContent>> {
    match read {
        Ok(content) if content.truncated && content.text.is_some() => Err(too_large(&content)),
        Err(error) if error.code == Code::NotFound => Ok(None),
        read => Ok(Some(read?)),
    }
}
