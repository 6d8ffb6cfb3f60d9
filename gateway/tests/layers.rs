//! No module of the gateway uses one that lies above it.

#![allow(clippy::disallowed_methods, reason = "a test reads the sources, and is no gateway")]

use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. The work plane's layers are in the order of `work/mod.rs`.
fn layers(source: &Path) -> Vec<String> {
    let work = std::fs::read_to_string(source.join("work/mod.rs")).unwrap();
    let declared = work.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let work = declared.map(|name| format!("work::{name}"));
    ["orca", "heartbeat", "work"]
        .map(String::from)
        .into_iter()
        .chain(work)
        .chain(["bridge".into()])
        .collect()
}

/// The index of the innermost layer that holds a module. Whatever is in none lies below them all.
fn layer_of(layers: &[String], module: &str) -> usize {
    let holds = |layer: &String| format!("{module}::").starts_with(&format!("{layer}::"));
    layers.iter().rposition(holds).unwrap_or(layers.len())
}

/// The paths in the code of `module` that it must not use.
fn forbidden(layers: &[String], module: &str, code: &str) -> Vec<String> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let paths = Regex::new(r"(?:crate::|(?:super::)+)[\w:]*").unwrap();
    let absolute = paths.find_iter(code).map(|found| {
        let mut parts: Vec<_> = module.split("::").collect();
        for part in found.as_str().split("::") {
            match part {
                "crate" => parts.clear(),
                "super" => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        parts.join("::")
    });
    // The planes meet only in the bridge.
    let crosses_planes = |path: &str| path.starts_with("work") && !module.starts_with("work");
    absolute
        .filter(|path| layer_of(layers, path) < layer_of(layers, module) || crosses_planes(path))
        .collect()
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[test]
fn no_dependency_points_upward() {
    let layers = layers(&source());
    let mut faults = Vec::new();
    for file in files_below(&source()).iter().filter(|file| !file.ends_with("lib.rs")) {
        let module = file.strip_prefix(source()).unwrap().with_extension("").display().to_string();
        let module = module.trim_end_matches("/mod").replace('/', "::");
        let paths = forbidden(&layers, &module, &std::fs::read_to_string(file).unwrap());
        faults.extend(paths.iter().map(|path| format!("{module} uses {path}")));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn each_way_of_pointing_upward_is_found() {
    let layers = layers(&source());
    for (module, code, count) in [
        ("work::terminals::fleet", "use crate::work::worktrees::WorktreeService;", 1),
        ("work::terminals::fleet", "super::super::agents::start()", 1),
        ("work::terminals", "use super::{api, workers};", 1),
        ("bridge", "use crate::heartbeat::Transport;", 1),
        ("quota", "use crate::bridge::Job;", 1),
        ("heartbeat::http", "use crate::work::tokens::Tokens;", 1),
        ("work::agents", "use crate::work::terminals::fleet; use crate::bridge::Job;", 0),
    ] {
        assert_eq!(forbidden(&layers, module, code).len(), count, "{module}: {code}");
    }
}
