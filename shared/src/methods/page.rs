//! Methods about offscreen browser pages.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{params, results};
use crate::ids::{PageId, WorktreeId};
use crate::time::{Span, Timestamp};

params! {
    /// Loads a URL in an offscreen browser page, and answers once it has loaded. At the limit of
    /// pages, the idle one that was used least recently is closed to make room.
    #[derive(Default)]
    pub struct PageOpen {
        /// An http, https, file or data URL. `localhost:3000` means http.
        pub url: String,
        /// Load it in this page, which keeps its cookies and its size, and not in a new one.
        pub id: Option<PageId>,
        /// A selector: the page is closed when this worktree is removed. If absent, the page
        /// belongs to the worktree that holds `cwd`, if any.
        pub worktree: Option<String>,
        /// An absolute path.
        pub cwd: Option<String>,
        /// In pixels; 1280 if absent.
        pub width: Option<u32>,
        /// In pixels; 800 if absent.
        pub height: Option<u32>,
        /// How long to wait for the load; 30 s if absent.
        pub timeout: Option<Span>,
        /// An open that repeats the key of an open page loads the URL in that page.
        pub key: Option<String>,
    }

    /// Lists the open pages.
    #[derive(Default)]
    pub struct PageList {
        /// Add the latest ones that have ended, each with its cause.
        pub all: Option<bool>,
    }

    /// Takes a picture of a page.
    pub struct PageScreenshot {
        pub id: PageId,
        /// The whole document, and not only what its window shows.
        pub full_page: Option<bool>,
    }

    /// Runs JavaScript in a page, as its console does, and answers with the value of the last
    /// expression as JSON. Promises are awaited. A script that blocks for seconds ends the page.
    pub struct PageEval {
        pub id: PageId,
        pub expression: String,
        /// How long to wait for a promise; 30 s if absent.
        pub timeout: Option<Span>,
    }

    /// Closes a page, and answers once its browser is gone.
    pub struct PageClose {
        pub id: PageId,
    }
}

results! {
    pub struct Page {
        /// Also the id of the terminal that holds its console.
        pub id: PageId,
        pub state: PageState,
        /// Why it ended.
        pub cause: Option<PageCause>,
        #[serde(flatten)]
        pub document: PageDocument,
        pub worktree: Option<WorktreeId>,
        pub width: u32,
        pub height: u32,
        pub created_at: Timestamp,
        /// When the latest call to it began or ended.
        pub used_at: Timestamp,
    }

    /// What a page shows.
    #[derive(Default)]
    pub struct PageDocument {
        pub url: String,
        pub title: String,
        /// Of the HTTP response, if there was one.
        pub status: Option<u16>,
        /// Whether its load event has fired.
        pub loaded: bool,
    }

    pub struct PageOpened {
        #[serde(flatten)]
        pub page: Page,
        /// The page that was closed to make room.
        pub reclaimed: Option<PageId>,
    }

    pub struct Pages {
        pub pages: Vec<Page>,
    }

    pub struct Screenshot {
        /// A PNG in base64.
        pub data: String,
        pub width: u32,
        pub height: u32,
        /// True if the document is larger than a picture may be.
        pub cropped: bool,
    }

    pub struct Evaluated {
        /// Null for `undefined`.
        #[ts(type = "unknown")]
        pub value: serde_json::Value,
    }

    pub struct PageClosed {
        pub id: PageId,
        /// False if it had ended already.
        pub closed: bool,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum PageState {
    Open,
    /// Its processes are being ended.
    Closing,
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum PageCause {
    /// By a call, by its own script, or with its worktree.
    Closed,
    /// To make room for another.
    Reclaimed,
    /// Its renderer stopped answering, and was killed.
    Hung,
    Crashed,
    OutOfMemory,
}
