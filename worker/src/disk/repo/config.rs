//! Reads and changes a repository's git settings.

use std::time::Duration;

use berth_shared::Result;

use super::git::{self, Git};

/// The waits for another git to finish its own change. Git does not wait for this lock by itself.
const RETRY_MILLIS: [u64; 7] = [5, 20, 50, 100, 200, 500, 1000];

/// Every value of a setting. Where only one counts, that is the last.
pub fn values(git: &Git, name: &str) -> Result<Vec<String>> {
    let listed = git.ask(["config", "-z", "--get-all", name])?.unwrap_or_default();
    Ok(git::fields(&listed).map(git::line).collect())
}

/// Runs `git config` with arguments that change the repository's own settings.
pub fn edit(git: &Git, args: &[&str]) -> Result<()> {
    let run = || git.run(["config", "--local"].iter().chain(args)).map(drop);
    for millis in RETRY_MILLIS {
        match run() {
            Err(error) if error.message.contains("could not lock config file") => {
                std::thread::sleep(Duration::from_millis(millis));
            }
            outcome => return outcome,
        }
    }
    run()
}
