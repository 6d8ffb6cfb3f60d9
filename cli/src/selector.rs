//! Turns what people type for a repository or a worktree into what the server can resolve.

use std::path::Path;

use berth_shared::{Error, Result, paths};

use crate::config::expand_home;
use crate::context::Context;

/// Makes a path absolute without looking at it, since it may be on a stalled disk.
pub fn absolute(context: &Context, flag: &str, path: String) -> Result<String> {
    if path.starts_with('/') {
        return Ok(path);
    }
    if let Some(host) = &context.host {
        // That server knows its own home directory.
        if Path::new(&path).starts_with("~") {
            return Ok(path);
        }
        return Err(Error::invalid(format!("{flag} must be an absolute path on {host}")));
    }
    let path = paths::normalize(&expand_home(path.as_ref()).map_err(Error::invalid)?);
    let path = path
        .map_err(|error| Error::invalid(error.message).hint(format!("give an absolute {flag}")))?;
    Ok(path.display().to_string())
}

/// Nothing, or `.`, means the one that holds the current directory.
pub fn selector(context: &Context, typed: Option<String>) -> Result<String> {
    let Some(typed) = typed.filter(|typed| typed != ".") else {
        if let Some(host) = &context.host {
            return Err(Error::invalid(format!("the current directory means nothing on {host}"))
                .hint("give an id, a name, a branch or an absolute path"));
        }
        return Ok(format!("within:{}", absolute(context, "path", ".".to_owned())?));
    };
    // No branch name is spelt like any of these.
    let is_path = typed.starts_with(['.', '~']) || typed.ends_with('/');
    match typed.strip_prefix("path:") {
        Some(path) => absolute(context, "path", path.to_owned()),
        None if is_path => absolute(context, "path", typed),
        None => Ok(typed),
    }
}
