//! Messages between the gateway and its workers, and the files that they share.
//!
//! On a worker's socket every message is a big-endian u32 length and that many bytes: JSON, or a
//! binary frame on a stream.

pub mod clone;
pub mod descriptor;
pub mod disk;
pub mod editing;
pub mod hosts;
mod location;
pub mod mark;
pub mod operation;
pub mod page;
pub mod record;
pub mod repo;
pub mod rescue;
pub mod review;
pub mod screen;
pub mod search;
pub mod store;
pub mod terminal;

use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::limits;

pub const LENGTH_BYTES: usize = 4;

/// The hidden subcommand under which the binary runs as a worker; the next argument is its [`Role`].
pub const WORKER_COMMAND: &str = "__worker";

/// The kinds of worker that the binary can run as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The template of terminal workers. Each of them is a copy of it, with the same arguments.
    Terminal,
    /// Drives a browser, as the program of a terminal.
    Page,
    Store,
    Disk,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Terminal, Self::Page, Self::Store, Self::Disk];

    /// The argument that selects this role, after [`WORKER_COMMAND`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Terminal => "terminal",
            Self::Page => "page",
            Self::Store => "store",
            Self::Disk => "disk",
        }
    }

    /// This binary again, in `/` and with an empty environment. `/proc/self/exe` still works after
    /// an upgrade has replaced the file.
    pub fn command(self) -> std::process::Command {
        use std::os::unix::process::CommandExt;
        let mut command = std::process::Command::new("/proc/self/exe");
        command.arg0("berth").args([WORKER_COMMAND, self.name()]).env_clear().current_dir("/");
        command
    }
}

/// Appends one message, whose bytes `fill` appends.
pub fn append(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; LENGTH_BYTES]);
    fill(out);
    let length = (out.len() - start - LENGTH_BYTES) as u32;
    out[start..start + LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
}

/// Appends `value` as one JSON message.
pub fn append_json(out: &mut Vec<u8>, value: &impl Serialize) {
    append(out, |out| serde_json::to_writer(out, value).expect("wire types serialise"));
}

/// Splits the first message off `bytes`; `None` if it is not all there.
pub fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// Reads one message from a blocking socket.
pub fn read(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH_BYTES];
    from.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limits::REPLY_BYTES {
        return Err(io::Error::other(format!("a message of {length} bytes is too long")));
    }
    let mut message = vec![0; length];
    from.read_exact(&mut message)?;
    Ok(message)
}

/// Reads one message from a blocking socket, and parses it as JSON.
pub fn read_json<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    Ok(serde_json::from_slice(&read(from)?)?)
}

/// Writes `value` as one JSON message to a blocking socket.
pub fn write_json(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut out = Vec::new();
    append_json(&mut out, value);
    to.write_all(&out)
}

/// Replaces a file in the runtime directory, so that a reader sees all of the old or of the new.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push("~");
    let mut options = std::fs::File::options();
    let file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft);
    let replaced = file?.write_all(contents).and_then(|()| std::fs::rename(&draft, path));
    replaced.inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
