//! Finds a pattern in the files of a worktree.

use std::ops::Range;
use std::time::{Duration, Instant};

use berth_shared::ipc::editing::SearchFiles;
use berth_shared::methods::{FileMatch, FileMatches};
use berth_shared::terminal::Condition;
use berth_shared::{Result, filename};

use super::git::{self, Git};
use super::layout;

/// Well within the deadline of a read, so that a huge worktree gives what was found so far.
const SEARCH_TIME: Duration = Duration::from_secs(4);
/// A larger file is data or a bundle, and is left out.
const FILE_BYTES: u64 = 8 << 20;
/// How much of a line is shown before a match, and in all.
const LEAD_BYTES: usize = 120;
const TEXT_BYTES: usize = 400;

/// The matches that `job` asks for. It follows no link.
pub fn search(git: &Git, job: &SearchFiles) -> Result<FileMatches> {
    let began = Instant::now();
    let pattern = Condition::compile(&job.pattern)?;
    let options = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
    let mut args = options.map(str::to_owned).to_vec();
    args.extend(job.include.iter().flat_map(|glob| pathspecs("glob", glob)));
    args.extend(job.exclude.iter().flat_map(|glob| pathspecs("glob,exclude", glob)));
    let listed = git.clone().variable("GIT_LITERAL_PATHSPECS", "0").run(args)?;
    let paths: std::collections::BTreeSet<_> = git::fields(&listed).map(git::path).collect();

    let mut matches = Vec::new();
    for path in paths {
        if began.elapsed() > SEARCH_TIME {
            return Ok(FileMatches { matches, truncated: true });
        }
        let file = job.site.path.join(path);
        if !file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= FILE_BYTES) {
            continue;
        }
        let bytes = layout::read_start(&file, FILE_BYTES as usize).unwrap_or_default();
        if bytes.iter().take(git::SNIFFED_BYTES).any(|byte| *byte == 0) {
            continue;
        }
        let text = String::from_utf8_lossy(&bytes);
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            for found in pattern.find_iter(line).filter(|found| !found.is_empty()) {
                if matches.len() == job.limit {
                    return Ok(FileMatches { matches, truncated: true });
                }
                matches.push(describe(filename::encode(path), number, line, found.range()));
            }
        }
    }
    Ok(FileMatches { matches, truncated: false })
}

/// Git's patterns for a glob as editors read it: it may name a folder, and without a slash it fits
/// at any depth.
fn pathspecs(magic: &str, glob: &str) -> [String; 2] {
    let glob = glob.trim_end_matches('/');
    let lead = if glob.contains('/') { "" } else { "**/" };
    let glob = glob.trim_start_matches("./").trim_start_matches('/');
    ["", "/**"].map(|tail| format!(":({magic}){lead}{glob}{tail}"))
}

fn describe(path: String, number: u32, line: &str, found: Range<usize>) -> FileMatch {
    let units = |text: &str| text.encode_utf16().count() as u32;
    let lead = if line.len() <= TEXT_BYTES { TEXT_BYTES } else { LEAD_BYTES };
    let start = line.floor_char_boundary(found.start.saturating_sub(lead));
    let text_column = units(&line[..start]) + 1;
    FileMatch {
        path,
        line: number,
        column: text_column + units(&line[start..found.start]),
        length: units(&line[found]),
        text: line[start..line.floor_char_boundary(start + TEXT_BYTES)].to_owned(),
        text_column,
    }
}
