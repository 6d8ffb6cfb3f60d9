//! Asks things of systemd through its own commands, whose complaints people know.

use std::process::Stdio;
use std::time::Duration;

use berth_shared::{Code, Error, Result};
use tokio::process::Command;

/// Longer than the 90 s that systemd gives a start, so that its own verdict comes first.
const DEADLINE: Duration = Duration::from_secs(120);

/// Runs a program to its end, and gives what it printed.
async fn run(program: &str, args: &[&str]) -> Result<String> {
    let failed = |why: &dyn std::fmt::Display| {
        Error::new(Code::ServiceFailed, format!("`{program} {}` failed: {why}", args.join(" ")))
    };
    let mut command = Command::new(program);
    let running = command.args(args).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(DEADLINE, running).await;
    let output = output.map_err(|_| failed(&"it does not answer"))?.map_err(|why| failed(&why))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(failed(&text(&output.stderr).replace('\n', " "))),
    }
}

/// Runs `systemctl --user` with these arguments.
pub async fn systemctl(args: &[&str]) -> Result<String> {
    run("systemctl", &[&["--user"], args].concat()).await
}

/// Fails unless this user's service manager answers.
pub async fn check_reachable() -> Result<()> {
    systemctl(&["show", "--property=Version"]).await.map(drop).map_err(|error| {
        error.hint(
            "this needs systemd and a login of your own, not su or sudo; without systemd, run \
             `berth serve` under what you have",
        )
    })
}

/// Whether a user unit is active; false also if systemd cannot be asked.
pub async fn is_active(unit: &str) -> bool {
    systemctl(&["is-active", "--quiet", unit]).await.is_ok()
}

fn uid() -> String {
    rustix::process::getuid().as_raw().to_string()
}

/// Whether this user's services run with nobody logged in; `None` if logind does not say.
pub async fn lingers() -> Option<bool> {
    let said = run("loginctl", &["show-user", &uid(), "--property=Linger", "--value"]).await;
    said.ok().map(|answer| answer == "yes")
}

/// Most hosts let a user do this for themselves.
pub async fn enable_linger() -> bool {
    run("loginctl", &["--no-ask-password", "enable-linger", &uid()]).await.is_ok()
}

/// The advice that turns on lingering for this user.
pub fn linger_fix() -> String {
    format!("run `sudo loginctl enable-linger {}`", uid())
}
