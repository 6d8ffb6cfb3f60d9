//! The forms in which git prints and reads paths, ids and refs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Output as text, without its trailing newlines. Invalid UTF-8 is replaced.
pub fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

/// The fields of output that was asked for with `-z`.
pub fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Paths as a command that is given `-z` reads them.
pub fn nul_terminated(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Output as a path, byte for byte.
pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A pathspec for exactly this path, with further `magic` such as `,attr:text`.
pub fn pathspec(magic: &str, path: &Path) -> OsString {
    let mut pathspec = OsString::from(format!(":(literal{magic})"));
    pathspec.push(path);
    pathspec
}

/// Whether `text` is a full SHA-1 or SHA-256 id in hexadecimal.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A ref as people write it.
pub fn short(name: &str) -> &str {
    let prefixes = ["refs/heads/", "refs/remotes/", "refs/tags/"];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}
