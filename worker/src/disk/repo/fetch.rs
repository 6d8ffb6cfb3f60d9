//! Gets the objects that a read needs and a partial clone lacks.

use berth_shared::Result;
use berth_shared::git_url::PROTOCOLS;
use berth_shared::ipc::repo::FetchFor;

use super::status::Report;
use super::{browse, diff, layout};

/// Does the read with a git that may fetch, which is the only way to learn what it needs.
pub fn fetch_for(job: &FetchFor) -> Result<()> {
    let git = layout::open(job.site())?.variable("GIT_ALLOW_PROTOCOL", PROTOCOLS);
    match job {
        FetchFor::Status(_) => Report::read(&git, &["--renames"]).map(drop),
        FetchFor::Patch(job) => diff::patch(&git, job).map(drop),
        FetchFor::Paths(_) => browse::paths(&git).map(drop),
        FetchFor::Blob(job) => browse::blob(&git, job).map(drop),
    }
}
