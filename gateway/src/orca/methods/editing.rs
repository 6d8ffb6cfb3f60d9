//! Writing files, and searching their contents.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::limits::FILE_MATCHES;
use berth_shared::methods::{FileMatch, FilesMkdir, FilesMove, FilesRm, FilesSearch, FilesWrite};
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, done, located, views, worktree};

/// The worktree of a change. Fails if the client takes it for one on another machine.
fn own_worktree(params: &Params) -> Result<String> {
    let host = params.get::<String>("expectedExecutionHostId")?;
    if host.is_some_and(|host| host != views::HOST) || !params.0["expectedSshTargetId"].is_null() {
        return Err(Failure::invalid("this worktree is on the server itself, and on no SSH host"));
    }
    worktree(params)
}

/// Saves an editor's text, or a piece of an upload. An upload never replaces a file.
pub async fn write(native: &NativeClient, params: &Params) -> Result<Value> {
    let append = params.flag("append")?;
    let (data, new) = match (params.0["content"].as_str(), params.0["contentBase64"].as_str()) {
        (Some(text), _) => (BASE64_STANDARD.encode(text), false),
        (None, Some(data)) => (data.to_owned(), !append),
        (None, None) => return Err(Failure::invalid("content is missing")),
    };
    let (worktree, path) = (own_worktree(params)?, params.text("relativePath")?);
    done(
        native
            .call(FilesWrite { worktree, path, data, append: Some(append), new: Some(new) })
            .await,
    )
}

/// Makes an empty file.
pub async fn create_file(native: &NativeClient, params: &Params) -> Result<Value> {
    let (worktree, path) = (own_worktree(params)?, params.text("relativePath")?);
    done(native.call(FilesWrite { worktree, path, new: Some(true), ..Default::default() }).await)
}

/// Makes a folder.
pub async fn create_folder(native: &NativeClient, params: &Params) -> Result<Value> {
    done(
        native
            .call(FilesMkdir {
                worktree: own_worktree(params)?,
                path: params.text("relativePath")?,
            })
            .await,
    )
}

/// Renames a path. The parameters of these two names hold the old one and the new one.
pub async fn rename(
    native: &NativeClient,
    params: &Params,
    [from, to]: [&str; 2],
) -> Result<Value> {
    let (from, to) = (params.text(from)?, params.text(to)?);
    done(native.call(FilesMove { worktree: own_worktree(params)?, from, to, copy: None }).await)
}

/// Copies a file.
pub async fn copy(native: &NativeClient, params: &Params) -> Result<Value> {
    let (from, to) = (params.text("sourceRelativePath")?, params.text("destinationRelativePath")?);
    done(
        native
            .call(FilesMove { worktree: own_worktree(params)?, from, to, copy: Some(true) })
            .await,
    )
}

/// Deletes a file or a folder.
pub async fn delete(native: &NativeClient, params: &Params) -> Result<Value> {
    done(
        native
            .call(FilesRm { worktree: own_worktree(params)?, path: params.text("relativePath")? })
            .await,
    )
}

/// The matches of a text or a regular expression, grouped by file.
pub async fn search(native: &NativeClient, params: &Params) -> Result<Value> {
    let mut pattern = params.text("query")?;
    if !params.flag("useRegex")? {
        pattern = regex::escape(&pattern);
    }
    if params.flag("wholeWord")? {
        pattern = format!(r"\b{{start-half}}(?:{pattern})\b{{end-half}}");
    }
    if !params.flag("caseSensitive")? {
        pattern = format!("(?i){pattern}");
    }
    let globs = |name| -> Result<Option<Vec<String>>> {
        let split = |list: String| {
            list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
        };
        Ok(params.get(name)?.map(split))
    };
    let (_, worktree) = located(native, params).await?;
    let asked = FilesSearch {
        worktree: worktree.id.to_string(),
        pattern,
        include: globs("includePattern")?,
        exclude: globs("excludePattern")?,
        limit: params.get::<u32>("maxResults")?.map(|most| most.min(FILE_MATCHES as u32)),
    };
    let found = native.call(asked).await?;
    let files = found.matches.chunk_by(|a, b| a.path == b.path).map(|matches| {
        let path = &matches[0].path;
        json!({
            "filePath": format!("{}/{path}", worktree.path),
            "relativePath": path,
            "matchCount": matches.len(),
            "matches": matches.iter().map(place).collect::<Value>(),
        })
    });
    Ok(
        json!({ "files": files.collect::<Value>(), "totalMatches": found.matches.len(), "truncated": found.truncated }),
    )
}

fn place(found: &FileMatch) -> Value {
    json!({
        "line": found.line,
        "column": found.column,
        "matchLength": found.length,
        "lineContent": found.text,
        "displayColumn": found.column - found.text_column + 1,
        "displayMatchLength": found.length,
    })
}
