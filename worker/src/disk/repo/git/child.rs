//! Starts a command and reads what it prints.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;

use rustix::fs::MemfdFlags;

use super::text::line;

/// How much of the end of git's complaint goes into an error.
const COMPLAINT_BYTES: u64 = 2000;
/// The same for a command that prints its progress.
const COMPLAINT_LINES: usize = 8;
/// The starts of lines of `git clone` that explain no failure, or speak of a folder that Berth deletes.
const CLONE_CHATTER: [&str; 4] =
    ["Cloning into", "remote: Total", "You can inspect", "and retry with"];

static STARTING: Mutex<()> = Mutex::new(());

/// Keeps this process from ever starting another git. Returns false, and bars nothing, while one is
/// being started, which on a stalled disk may take long.
pub fn bar_starts() -> bool {
    STARTING.try_lock().map(std::mem::forget).is_ok()
}

/// What a command printed, and whether it was stopped at a limit.
pub struct Output {
    pub bytes: Vec<u8>,
    pub truncated: bool,
}

/// How a command that failed ended, and what it complained of.
pub type Refusal = (ExitStatus, String);

/// Runs a command with `input`, and stops it once it has printed `limit` bytes.
pub fn collect(
    command: &mut Command,
    input: &[u8],
    limit: usize,
) -> io::Result<Result<Output, Refusal>> {
    // Files in memory need no thread to fill or drain them, and a daemon that git leaves behind
    // cannot hold them open against us.
    let scratch = || rustix::fs::memfd_create("git", MemfdFlags::CLOEXEC).map(File::from);
    let (mut stdin, mut stderr) = (scratch()?, scratch()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
    let starting = STARTING.lock();
    let mut child = command.spawn()?;
    drop(starting);
    let mut bytes = Vec::new();
    let stdout = child.stdout.take().expect("it was piped");
    let read = stdout.take(limit as u64 + 1).read_to_end(&mut bytes);
    let truncated = bytes.len() > limit;
    if truncated || read.is_err() {
        bytes.truncate(limit);
        let _ = child.kill();
    }
    let status = child.wait()?;
    read?;
    if status.success() || truncated {
        return Ok(Ok(Output { bytes, truncated }));
    }
    let length = stderr.metadata()?.len();
    stderr.seek(io::SeekFrom::Start(length.saturating_sub(COMPLAINT_BYTES)))?;
    bytes.clear();
    stderr.take(COMPLAINT_BYTES).read_to_end(&mut bytes)?;
    let complaint = if bytes.is_empty() { status.to_string() } else { line(&bytes) };
    Ok(Err((status, complaint)))
}

/// Runs a command, and shows each line of its output to `is_progress`.
pub fn follow(
    command: &mut Command,
    mut is_progress: impl FnMut(&str) -> bool,
) -> io::Result<Result<(), Refusal>> {
    // A socket and not a pipe, since it can be shut: an ssh master that git leaves behind keeps
    // its end open.
    let (ours, theirs) = UnixStream::pair()?;
    command.stdin(Stdio::null()).stdout(OwnedFd::from(theirs.try_clone()?));
    command.stderr(OwnedFd::from(theirs.try_clone()?));
    let starting = STARTING.lock();
    let mut child = command.spawn()?;
    drop(starting);
    let waiter = std::thread::spawn(move || {
        let status = child.wait();
        theirs.shutdown(Shutdown::Write).and(status)
    });
    let mut complaint = VecDeque::new();
    let mut pending = Vec::new();
    let mut stderr = BufReader::new(ours);
    while let printed @ [_, ..] = stderr.fill_buf()? {
        for &byte in printed {
            if !matches!(byte, b'\r' | b'\n') {
                pending.push(byte);
                pending.truncate(COMPLAINT_BYTES as usize);
                continue;
            }
            let text = line(&std::mem::take(&mut pending));
            if !is_progress(&text) && !CLONE_CHATTER.iter().any(|start| text.starts_with(start)) {
                complaint.push_back(text);
            }
            if complaint.len() > COMPLAINT_LINES {
                complaint.pop_front();
            }
        }
        let length = printed.len();
        stderr.consume(length);
    }
    let status = waiter.join().map_err(|_| io::Error::other("the wait for git panicked"))??;
    complaint.push_back(line(&pending));
    if complaint.iter().all(String::is_empty) {
        complaint.push_back(format!("it gave no reason ({status})"));
    }
    Ok(if status.success() { Ok(()) } else { Err((status, Vec::from(complaint).join("\n"))) })
}
