//! Between the gateway and a page worker. A page ends with its gateway, so both are always of one
//! release and these messages need no version.

use serde::{Deserialize, Serialize};

use crate::methods::{PageCause, PageDocument};
use crate::time::Span;
use crate::{Error, Result};

/// The gateway's first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    /// A path, or a name on the PATH. If absent, the usual names are tried.
    pub chromium: Option<String>,
    pub args: Vec<String>,
    pub width: u32,
    pub height: u32,
}

/// One call to a page. Its [`Notice::Answer`] has the same `number`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub number: u64,
    /// Counted from when the browser is ready. Every request is answered by then.
    pub timeout: Span,
    pub call: Call,
}

/// What a page can be asked to do.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    /// Answered with a `PageDocument`.
    Load { url: String },
    /// Answered with the value.
    Eval { expression: String },
    /// Answered with a `Screenshot`.
    Screenshot { full_page: bool },
}

/// What a page worker sends to the gateway. `Failed` or `Ended` is its last message.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// The result is JSON in a string, so that no value from a page can make the notice unreadable.
    Answer {
        number: u64,
        result: Result<String>,
    },
    Shows(PageDocument),
    /// The browser did not start.
    Failed(Error),
    /// The browser has been killed.
    Ended(PageCause),
}
