//! What an argument of `cp` names: a path on this machine, or one on the server.

use std::ffi::OsStr;

use berth_shared::{Error, Result, filename};

use crate::context::Context;
use crate::hosts;
use crate::selector::selector;

/// A path, and the machine that it is on.
pub struct Location {
    pub is_remote: bool,
    /// The selector of the worktree at whose top `path` starts.
    pub worktree: Option<String>,
    /// As [`filename::encode`] writes it.
    pub path: String,
}

impl Location {
    /// `:PATH` and `WORKTREE:PATH` are on the server. As with docker, a local path that holds a
    /// colon has to start with `/`, `./` or `../`.
    pub fn parse(context: &Context, typed: &OsStr) -> Result<Self> {
        let text = filename::encode(typed);
        if text.is_empty() {
            return Err(Error::invalid("a path is empty"));
        }
        let is_plainly_local = ["/", "./", "../"].iter().any(|start| text.starts_with(start));
        let Some((worktree, path)) = text.split_once(':').filter(|_| !is_plainly_local) else {
            return Ok(Self { is_remote: false, worktree: None, path: text });
        };
        // A worktree's path has no slash at its start, so this is meant as scp means it.
        let is_host = || hosts::load(&context.global).is_ok_and(|it| it.0.contains_key(worktree));
        if path.starts_with(['/', '~']) && is_host() {
            return Err(Error::invalid(format!("{worktree} is a host, and no worktree"))
                .hint(format!("use `berth --host {worktree} cp`, with :{path}")));
        }
        let worktree = Some(worktree.to_owned()).filter(|typed| !typed.is_empty());
        let worktree = worktree.map(|typed| selector(context, Some(typed))).transpose()?;
        Ok(Self { is_remote: true, worktree, path: path.to_owned() })
    }

    /// The name that it gets inside a destination folder. `None` for a path such as `dist/.`, of
    /// which the content is copied.
    pub fn name(&self) -> Option<&str> {
        let path = self.path.trim_end_matches('/');
        let is_home = self.is_remote && self.worktree.is_none() && path == "~";
        path.rsplit('/').next().filter(|name| is_file_name(name) && !is_home)
    }
}

/// Whether `name`, put after a folder's path, names something directly in that folder.
pub fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains('/')
}

/// The path of `name` in `folder`.
pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}
