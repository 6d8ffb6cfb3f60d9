//! Methods that clone a repository. The `url` and `path` of a clone also name it while it runs.

use super::{params, results};

params! {
    /// Clones a repository and adds it. A repeat returns it. Answers when the clone has ended, which
    /// it does even if the caller hangs up.
    pub struct RepoClone {
        /// https://, http://, ssh://, git://, file:// or USER@HOST:PATH.
        pub url: String,
        /// A folder that does not exist yet, absolute or starting with `~`; ~/src/NAME if absent.
        pub path: Option<String>,
    }

    /// Says how far a clone has come.
    pub struct RepoCloneProgress {
        pub url: String,
        pub path: Option<String>,
    }

    /// Stops a clone, and answers once its files are gone.
    pub struct RepoCloneCancel {
        pub url: String,
        pub path: Option<String>,
    }
}

results! {
    pub struct CloneProgress {
        /// The folder that it makes.
        pub path: String,
        /// Null unless it is under way.
        pub step: Option<CloneStep>,
    }

    pub struct CloneStep {
        /// Such as "Receiving objects".
        pub phase: String,
        /// Of this phase.
        pub percent: Option<u8>,
    }
}
