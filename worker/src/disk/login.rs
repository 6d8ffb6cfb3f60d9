//! Runs the user's login shell to see which variables it exports.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ipc::disk::ReadLogin;
use berth_shared::{Code, Error, Result};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::process::Signal;

use crate::tree;

/// Of the greetings that the shell prints and its variables together.
const OUTPUT_BYTES: usize = 1 << 20;
/// The same in sh, zsh and fish. The variables stand between the two marks.
const SCRIPT: &str = r"printf '\0berth-begin\0'; /usr/bin/env -0; printf 'berth-end\0'";
/// Lets a profile leave out what is slow, or meant for people.
const READING_VAR: &str = "BERTH_READING_PROFILE";
/// They describe that one shell, and not the login.
const OF_THE_SHELL: [&str; 10] =
    ["_", "COLUMNS", "GPG_TTY", "LINES", "OLDPWD", "PS1", "PWD", "SHLVL", "TERM", READING_VAR];
/// For a daemon that the profile has started, to remove its socket, and then to die.
const PARTING: Duration = Duration::from_millis(100);

/// The variables that the shell has added or changed.
///
/// It is interactive first, since many set their PATH in a file that only such a shell reads. One
/// that is interactive may also hand over to tmux or to another shell, and is then asked plainly.
pub fn read(ReadLogin { environment }: ReadLogin) -> Result<BTreeMap<String, String>> {
    let shell = environment.get("SHELL").map_or("/bin/sh", String::as_str);
    let ask = |flags| {
        let failed = |cause| Error::not_started(&format!("run {}", quote(shell)), &cause);
        run(shell, flags, &environment).map_err(failed)
    };
    let exported = match ask(&["-l", "-i", "-c"])? {
        None => ask(&["-l", "-c"])?,
        exported => exported,
    };
    let mut exported = exported.ok_or_else(|| {
        Error::new(Code::FailedToStart, format!("{} ended before it ran a command", quote(shell)))
    })?;
    exported.retain(|name, value| {
        environment.get(name) != Some(value) && !OF_THE_SHELL.contains(&name.as_str())
    });
    // What the profile has started ends with this job, so no variable may lead to it.
    let started = tree::descendants(std::process::id());
    if !started.is_empty() {
        for signal in [Signal::TERM, Signal::KILL] {
            started.iter().for_each(|member| member.signal(&[signal]));
            std::thread::sleep(PARTING);
        }
        if exported.get("SSH_AUTH_SOCK").is_some_and(|path| UnixStream::connect(path).is_err()) {
            exported.retain(|name, _| !matches!(name.as_str(), "SSH_AGENT_PID" | "SSH_AUTH_SOCK"));
        }
    }
    Ok(exported)
}

/// `None` if the shell did not get to the end of the script.
fn run(
    shell: &str,
    flags: &[&str],
    environment: &BTreeMap<String, String>,
) -> std::io::Result<Option<BTreeMap<String, String>>> {
    // Not a pipe, which a daemon of the profile's would hold open. The seal bounds it.
    let output = File::from(rustix::fs::memfd_create(
        "login",
        MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
    )?);
    output.set_len(OUTPUT_BYTES as u64)?;
    rustix::fs::fcntl_add_seals(&output, SealFlags::GROW)?;
    let mut command = Command::new(shell);
    command.args(flags).arg(SCRIPT).env_clear().envs(environment).env(READING_VAR, "1");
    let home = environment.get("HOME").filter(|home| std::path::Path::new(home).is_dir());
    command.current_dir(home.map_or("/", String::as_str));
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null()).status()?;

    let mut printed = vec![0; OUTPUT_BYTES];
    output.read_exact_at(&mut printed, 0)?;
    let mut entries = printed.split(|byte| *byte == 0).skip_while(|entry| *entry != b"berth-begin");
    let mut variables = BTreeMap::new();
    let is_whole = entries.any(|entry| {
        let variable = str::from_utf8(entry).ok().and_then(|entry| entry.split_once('='));
        variables.extend(variable.map(|(name, value)| (name.to_owned(), value.to_owned())));
        entry == b"berth-end"
    });
    Ok(is_whole.then_some(variables))
}
