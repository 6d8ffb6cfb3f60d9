//! The method behind `berth cp`, which reads and writes files anywhere on the server.

use super::{FileKind, params, results};
use crate::ids::UploadKey;

params! {
    /// Takes one step of a copy to or from the server. Every step is safe to repeat.
    pub struct Cp {
        /// The same for all steps of one copy.
        pub key: UploadKey,
        /// A selector. With it, `path` starts at the top of that worktree.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub worktree: Option<String>,
        /// Absolute, or from the home directory.
        pub path: String,
        pub step: CopyStep,
    }

    /// What to do with the path. Only `stat` and `read` follow a link at its end.
    #[serde(tag = "type")]
    pub enum CopyStep {
        /// Resolves the path, and says what is there.
        Stat {},
        /// Lists a folder by name, from the name after `after` on.
        List { after: String },
        /// Reads a piece of a file. One that is shorter than `length` is the last.
        Read { offset: u64, length: u32 },
        /// Adds a piece, in base64, to a draft. With the `last`, that takes the file's place.
        Write { offset: u64, data: String, mode: u32, last: bool },
        /// Makes a folder, unless it is there.
        Mkdir { mode: u32 },
        /// Makes or replaces a symbolic link.
        Link { target: String },
        /// Ends the copy, and drops any draft.
        End {},
    }
}

results! {
    #[derive(Default)]
    pub struct Copied {
        /// Absolute, and after `stat` without links.
        pub path: String,
        /// Of `read`, the length of `data`. Of `write`, the bytes that the draft holds: fewer than
        /// `offset` if the draft was lost, and the file has to be sent again.
        pub bytes: u64,
        /// Of `stat` and `read`. Null if nothing is at the path.
        pub entry: Option<CopyEntry>,
        /// Of `list`.
        pub entries: Vec<CopyEntry>,
        /// Of `list`: more names follow.
        pub truncated: bool,
        /// Of `read`, in base64.
        pub data: Option<String>,
        /// Of `read`, it changes when another file takes the path. Of `stat`, it is
        /// `BOOT:DEVICE:INODE`, which no other file on any machine has.
        pub identity: Option<String>,
        /// Of `read`. It changes when the file is written to, and is null if that was during the read.
        pub version: Option<String>,
    }

    pub struct CopyEntry {
        pub name: String,
        pub kind: FileKind,
        pub size: u64,
        /// The nine permission bits.
        pub mode: u32,
        /// What a link says.
        pub target: Option<String>,
    }
}
