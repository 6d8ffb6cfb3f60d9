//! Berth as it is deployed: under a service manager, behind a proxy, and from a package.
//!
//! What needs a real systemd is in `deploy/guest`.

mod activation;
mod container;
mod doctor;
mod forwarded;
mod in_memory;
mod init;
mod install;
mod kernel;
mod package;
mod previews;
mod proxies;
mod proxy;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::*;

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(name)
}

/// Puts a shell script first on the PATH of the server's commands.
fn stand_in(server: &mut Server, program: &str, script: &str) {
    let (folder, draft) = (server.root().join("bin"), server.root().join("draft"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(&draft, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o755)).unwrap();
    // A file that this process wrote may still be open in another test's fork, and could not run.
    let copied = std::process::Command::new("cp").arg(draft).arg(folder.join(program)).status();
    assert!(copied.unwrap().success());
    server.set_env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
}
