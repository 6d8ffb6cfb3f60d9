//! The patch of a worktree.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use berth_shared::Result;
use berth_shared::ipc::repo::Patch;
use berth_shared::limits::DIFF_BYTES;
use berth_shared::methods::Diff;

use super::git::{self, Git, Output};
use super::review::span::Span;
use super::{files, git_crypt, layout};

/// The patch that `job` asks for.
pub fn patch(git: &Git, job: &Patch) -> Result<Diff> {
    let only = files::relative(job.path.as_deref().unwrap_or_default())?;
    let span = Span::of(git, job)?;
    let Output { mut bytes, mut truncated } = tracked(git, job, &span, &only)?;
    if !truncated {
        for path in span.untracked(git, &only)? {
            // One that has just gone or cannot be read has no content to show.
            let _ = append_new_file(&mut bytes, &job.site.path, &path);
            if bytes.len() > DIFF_BYTES {
                truncated = true;
                break;
            }
        }
    }
    let mut patch = String::from_utf8_lossy(&bytes).into_owned();
    if truncated || patch.len() > DIFF_BYTES {
        truncated = true;
        patch.truncate(patch.floor_char_boundary(DIFF_BYTES));
        patch.truncate(patch.rfind('\n').map_or(0, |end| end + 1));
    }
    Ok(Diff { patch, truncated })
}

/// The patch of the files that git tracks. Those that git-crypt encrypts come last, in plain text.
fn tracked(git: &Git, job: &Patch, span: &Span, only: &Path) -> Result<Output> {
    let diff = |git: &Git, textconv: &str, pathspecs: &[OsString]| {
        let args = span.command(&["--patch", textconv]);
        let pathspecs = pathspecs.iter().map(OsString::as_os_str);
        git.head(args.into_iter().map(OsStr::new).chain(pathspecs), DIFF_BYTES)
    };
    let paths = span.with_old_names(git, only)?;
    let within =
        |magic: &str| paths.iter().map(|path| git::pathspec(magic, path)).collect::<Vec<_>>();
    let mut git = git.clone().variable("GIT_LITERAL_PATHSPECS", "0");
    let mut plain = within("");
    let mut encrypted = Vec::new();
    for driver in layout::admin(&job.site)?.iter().flat_map(|dir| git_crypt::diff_drivers(dir)) {
        plain.push(format!(":(exclude,attr:diff={driver})").into());
        encrypted.extend(within(&format!(",attr:diff={driver}")));
        // Git hands a textconv each side as it is checked out, which is decrypted already.
        git = git.setting(&format!("diff.{driver}.textconv"), "cat");
        git = git.setting(&format!("diff.{driver}.cachetextconv"), "false");
    }
    let mut output = diff(&git, "--no-textconv", &plain)?;
    if !encrypted.is_empty() && !output.truncated {
        let decrypted = diff(&git, "--textconv", &encrypted)?;
        output.bytes.extend(decrypted.bytes);
        output.truncated = decrypted.truncated;
    }
    Ok(output)
}

/// Appends the patch that adds an untracked file. Git shows an untracked file only once it is in
/// the index, which is not ours to write.
fn append_new_file(out: &mut Vec<u8>, top: &Path, path: &Path) -> std::io::Result<()> {
    let full = top.join(path);
    let meta = full.symlink_metadata()?;
    let (mode, content) = if meta.is_symlink() {
        ("120000", full.read_link()?.into_os_string().into_vec())
    } else {
        let mode = if meta.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" };
        let start = layout::read_start(&full, git::SNIFFED_BYTES)?;
        let whole = start.contains(&0) || start.len() < git::SNIFFED_BYTES;
        (mode, if whole { start } else { layout::read_start(&full, DIFF_BYTES)? })
    };
    let (old, new) = (label("a/", path), label("b/", path));
    writeln!(out, "diff --git {old} {new}\nnew file mode {mode}")?;
    if content.iter().take(git::SNIFFED_BYTES).any(|byte| *byte == 0) {
        return writeln!(out, "Binary files /dev/null and {new} differ");
    }
    if content.is_empty() {
        return Ok(());
    }
    let lines = || content.split_inclusive(|byte| *byte == b'\n');
    let end = if new.contains(' ') { "\t" } else { "" };
    writeln!(out, "--- /dev/null\n+++ {new}{end}\n@@ -0,0 +1,{} @@", lines().count())?;
    out.extend(lines().flat_map(|line| b"+".iter().chain(line)));
    if !content.ends_with(b"\n") {
        out.extend(b"\n\\ No newline at end of file\n");
    }
    Ok(())
}

/// A path as git writes it in a patch: in quotes with octal escapes, unless it is plain.
pub fn label(prefix: &str, path: &Path) -> String {
    let special = |c: char| c.is_control() || c == '"' || c == '\\';
    if let Some(plain) = path.to_str().filter(|text| !text.contains(special)) {
        return format!("{prefix}{plain}");
    }
    let escaped = path.as_os_str().as_bytes().iter().map(|&byte| match char::from(byte) {
        c if c.is_ascii() && !special(c) => c.to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
