//! Listing, finding and reading files.

use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::Code;
use berth_shared::limits::LISTED_FILES;
use berth_shared::methods::{
    FileContent, FileEntry, FileKind, FilesBrowse, FilesList, FilesRead, FilesStat, GitFiles, Names,
};
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, located, views, worktree};

/// The paths in an answer whose client names no limit: a menu's worth.
const FOUND_PATHS: usize = 16;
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

/// The failure for a file that one reply cannot hold.
pub fn too_large(content: &FileContent) -> Failure {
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
    Ok(listing(&worktree, &found, LISTED_FILES))
}

/// The files whose paths hold the letters of `query` in order, the closest fit first.
pub async fn search_paths(native: &NativeClient, params: &Params) -> Result<Value> {
    let limit = params.limit(FOUND_PATHS)?.min(LISTED_FILES);
    let query = params.get::<String>("query")?.unwrap_or_default().trim().to_lowercase();
    let excluded = params.get::<Vec<String>>("excludePaths")?.unwrap_or_default();
    let (_, worktree) = located(native, params).await?;
    let mut found = native.call(GitFiles { worktree: worktree.id.to_string() }).await?;
    let top = Path::new(&worktree.path);
    found.names.retain(|path| {
        let mut letters = path.chars().flat_map(char::to_lowercase);
        query.chars().all(|wanted| letters.any(|letter| letter == wanted))
            && !excluded.iter().any(|folder| top.join(path).starts_with(folder))
    });
    found.names.sort_by_cached_key(|path| {
        let path = path.to_lowercase();
        let name = path.rsplit('/').next().unwrap_or_default();
        (!name.starts_with(&query), !name.contains(&query), !path.contains(&query), path.len())
    });
    Ok(views::with(listing(&worktree, &found, limit), json!({ "quickOpenSearchVersion": 1 })))
}

fn listing(worktree: &Worktree, found: &Names, limit: usize) -> Value {
    let files = found.names.iter().take(limit).map(|path| {
        let kind = media(path).map_or("text", |_| "binary");
        json!({ "relativePath": path, "basename": path.rsplit('/').next(), "kind": kind })
    });
    json!({
        "worktree": views::worktree_id(worktree),
        "rootPath": worktree.path,
        "totalCount": found.names.len(),
        "truncated": found.truncated || files.len() < found.names.len(),
        "files": files.collect::<Value>(),
    })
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

/// The size and the time of a file or a folder.
pub async fn stat(native: &NativeClient, params: &Params) -> Result<Value> {
    let path = params.get("relativePath")?.unwrap_or_default();
    let found = native.call(FilesStat { worktree: worktree(params)?, path }).await;
    // Clients tell a missing path by this word.
    let found = found.map_err(|error| match error.code {
        Code::NotFound => Failure::new("runtime_error", format!("ENOENT: {error}")),
        _ => error.into(),
    })?;
    let is_folder = found.kind == FileKind::Directory;
    Ok(
        json!({ "size": found.size, "isDirectory": is_folder, "mtime": views::millis(found.modified_at) }),
    )
}

/// The file of the worktree that a path in a terminal's output means, if there is one.
pub async fn resolve_path(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    let folder = params.get::<String>("cwd")?.unwrap_or_default();
    let mut full = PathBuf::new();
    for part in Path::new(&worktree.path).join(folder).join(params.text("pathText")?).components() {
        match part {
            Component::ParentDir => _ = full.pop(),
            part => full.push(part),
        }
    }
    let path = full.strip_prefix(&worktree.path).ok().map(|path| path.display().to_string());
    let stat =
        path.clone().map(|path| native.call(FilesStat { worktree: worktree.id.to_string(), path }));
    let found = match futures_util::future::OptionFuture::from(stat).await {
        Some(Err(error))
            if matches!(
                error.code,
                Code::NotFound | Code::OutsideWorktree | Code::InvalidParams
            ) =>
        {
            None
        }
        found => found.transpose()?,
    };
    Ok(json!({
        "worktree": views::worktree_id(&worktree),
        "relativePath": path,
        "absolutePath": full,
        "exists": found.is_some(),
        "isDirectory": found.is_some_and(|found| found.kind == FileKind::Directory),
    }))
}
