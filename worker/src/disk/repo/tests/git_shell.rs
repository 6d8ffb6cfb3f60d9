//! Runs shell scripts whose git has an author and none of the user's settings.
//!
//! The tests of the binary include this file too.

use std::path::Path;
use std::process::Command;

/// Runs a script that must succeed, and returns its output.
pub fn sh(dir: &Path, script: &str) -> String {
    const GIT: &str = "git() { command git -c user.name=T -c user.email=t@t \
                       -c protocol.file.allow=always \"$@\"; }";
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("{GIT}\n{script}")]).current_dir(dir).env_clear();
    let output = command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
