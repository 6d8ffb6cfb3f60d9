//! The method that puts a file where a terminal's programs can read it.

use super::{params, results};
use crate::ids::{TerminalId, UploadKey};

params! {
    /// Saves one piece of a file in a running terminal's private TMPDIR. Pieces go in order.
    pub struct TerminalUpload {
        pub id: TerminalId,
        pub key: UploadKey,
        /// The server makes a safe name of it.
        pub name: String,
        /// Of the whole file.
        pub size: u64,
        /// Of this piece.
        pub offset: u64,
        /// The piece, in base64.
        pub data: String,
    }
}

results! {
    pub struct Uploaded {
        /// Null until the file is whole.
        pub path: Option<String>,
    }
}
