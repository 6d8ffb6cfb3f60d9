//! Tells what a tool can rebuild. Only an ignored path may be put to these rules: a name or a tag
//! says nothing of files that git tracks, or would track.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::disk::repo::layout;

/// Names that only one tool uses, for what it downloads or derives. People also keep things of
/// their own in `build`, `dist`, `target`, `vendor` and `.cache`, so those are not here.
const FOLDERS: &[&str] = &[
    "*.egg-info",
    ".angular",
    ".dart_tool",
    ".docusaurus",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".sass-cache",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".vite",
    ".zig-cache",
    "__pycache__",
    "bower_components",
    "node_modules",
];
const FILES: &[&str] =
    &["*.pyc", "*.pyo", "*.tsbuildinfo", ".DS_Store", ".eslintcache", ".stylelintcache"];

const CACHE_TAG: &str = "CACHEDIR.TAG";
/// The Cache Directory Tagging Specification has a tag begin with this. Its name is not enough.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
const VIRTUAL_ENVIRONMENT: &str = "pyvenv.cfg";

/// The rules for one worktree. Paths are relative to its top.
pub struct Caches {
    top: PathBuf,
    /// What `disposable` in `berth.toml` names.
    configured: Vec<Pattern>,
}

impl Caches {
    /// Adds the patterns of `disposable` to the built-in rules.
    pub fn new(top: &Path, patterns: &[String]) -> Self {
        let configured = patterns.iter().filter_map(|text| Pattern::new(text).ok()).collect();
        Self { top: top.to_owned(), configured }
    }

    /// Whether all of an ignored folder can be rebuilt.
    pub fn holds_folder(&self, dir: &Path) -> bool {
        self.is_configured(dir) || self.is_cache(dir, |_| true)
    }

    /// Whether an ignored file can be rebuilt.
    pub fn holds_file(&self, file: &Path) -> bool {
        self.is_configured(file) || is_named(file, FILES)
    }

    /// Whether a folder has a cache's name, or a marker file of which `is_ignored` is true. A
    /// marker that git does not ignore belongs to the project, and may lie among its sources.
    pub fn is_cache(&self, dir: &Path, is_ignored: impl Fn(&Path) -> bool) -> bool {
        let has = |name: &str| {
            let marker = dir.join(name);
            is_ignored(&marker)
                && self.top.join(marker).symlink_metadata().is_ok_and(|meta| meta.is_file())
        };
        let is_signed = || {
            layout::read_start(&self.top.join(dir).join(CACHE_TAG), CACHE_SIGNATURE.len())
                .is_ok_and(|start| start == CACHE_SIGNATURE)
        };
        is_named(dir, FOLDERS) || has(VIRTUAL_ENVIRONMENT) || (has(CACHE_TAG) && is_signed())
    }

    fn is_configured(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut steps = path.ancestors().filter(|step| *step != Path::new(""));
        steps.any(|step| self.configured.iter().any(|it| it.matches_path_with(step, options)))
    }
}

/// A `*` stands for any start of the name.
fn is_named(path: &Path, names: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    names.iter().any(|known| match known.strip_prefix('*') {
        Some(ending) => name.ends_with(ending),
        None => name == *known,
    })
}
