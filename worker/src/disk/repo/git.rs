//! Runs the user's git so that it asks nothing and takes no optional lock. It starts no hook, except
//! in an operation that the user has asked for.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use berth_shared::ipc::repo::FetchFor;
use berth_shared::{Code, Error, Result, git_env};
use rustix::fs::MemfdFlags;

use super::git_crypt;

/// As far as git looks for the NUL that makes a file binary.
pub const SNIFFED_BYTES: usize = 8000;
/// The list of a few million files.
const OUTPUT_BYTES: usize = 512 << 20;
/// How much of the end of git's complaint goes into an error.
const COMPLAINT_BYTES: u64 = 2000;
/// The same for a command that prints its progress.
const COMPLAINT_LINES: usize = 8;
/// The starts of lines of `git clone` that explain no failure, or speak of a folder that Berth deletes.
const CLONE_CHATTER: [&str; 4] =
    ["Cloning into", "remote: Total", "You can inspect", "and retry with"];
/// The waits before a git that met a changing worktree is run again. One change takes microseconds,
/// unless whoever makes it has to wait for a core.
const RETRY_MILLIS: [u64; 6] = [0, 5, 20, 50, 150, 500];

const SETTINGS: &[(&str, &str)] = &[
    ("core.fsmonitor", ""),
    ("core.hooksPath", "/dev/null"),
    ("core.askPass", ""),
    ("credential.interactive", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("core.quotePath", "false"),
    // On a busy host, the git of another job can hold a lock for longer than git's usual wait.
    ("core.packedRefsTimeout", "3000"),
    ("core.filesRefLockTimeout", "1000"),
    // With any of these set the other way, git can overlook an edit.
    ("core.trustctime", "true"),
    ("core.checkStat", "default"),
    ("core.ignoreStat", "false"),
    ("core.untrackedCache", "false"),
];

const VARIABLES: &[(&str, &str)] = &[
    ("LC_ALL", "C"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
];

static STARTING: Mutex<()> = Mutex::new(());

/// Keeps this process from ever starting another git. Returns false, and bars nothing, while one is
/// being started, which on a stalled disk may take long.
pub fn bar_starts() -> bool {
    STARTING.try_lock().map(std::mem::forget).is_ok()
}

/// Git, aimed at one repository.
#[derive(Clone)]
pub struct Git {
    /// Where it runs, and what errors name.
    dir: PathBuf,
    variables: BTreeMap<&'static str, OsString>,
    settings: Vec<(OsString, OsString)>,
}

/// What a command printed, and whether it was stopped at a limit.
pub struct Output {
    pub bytes: Vec<u8>,
    pub truncated: bool,
}

impl Git {
    /// A git for whichever repository holds `dir`. It may not use the network.
    pub fn discover(dir: &Path) -> Self {
        let settings = SETTINGS.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let git = Self { dir: dir.to_owned(), variables: BTreeMap::new(), settings };
        // A partial clone would otherwise fetch, with programs that the repository names.
        git.variable("GIT_ALLOW_PROTOCOL", "none")
    }

    /// For commands that look at no working file.
    pub fn refs(git_dir: &Path) -> Self {
        // A submodule's own setting may name a work tree that is gone, which git cannot bear.
        Self::discover(git_dir).variable("GIT_DIR", git_dir).variable("GIT_WORK_TREE", git_dir)
    }

    /// For commands that read working files. Content filters that the repository configures are
    /// switched off; the user's own, such as Git LFS, stay, and for git-crypt Berth names the program.
    pub fn files(git_dir: &Path, top: &Path) -> Result<Self> {
        let mut git = Self::checkout(git_dir, top);
        let listed =
            git.ask(["config", "-z", "--show-scope", "--get-regexp", r"^filter\..*\.[a-z]+$"])?;
        let listed = listed.unwrap_or_default();
        let mut users = BTreeMap::new();
        let mut fields = fields(&listed);
        while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
            let mut parts = entry.splitn(2, |byte| *byte == b'\n').map(OsStr::from_bytes);
            let (name, value) = (parts.next().unwrap_or_default(), parts.next());
            if matches!(scope, b"system" | b"global") {
                users.insert(name, value.unwrap_or(OsStr::new("true")));
            } else {
                let value = users.get(name).map(|value| value.to_os_string());
                let value = value.or_else(|| git_crypt::filter_command(name).map(OsString::from));
                // Empty is no program, and false for `required`.
                git.settings.push((name.into(), value.unwrap_or_default()));
            }
        }
        Ok(git)
    }

    /// With every filter, as a checkout needs them.
    pub fn checkout(git_dir: &Path, top: &Path) -> Self {
        Self::discover(top).variable("GIT_DIR", git_dir).variable("GIT_WORK_TREE", top)
    }

    /// For the user's own operations, with their hooks, filters and remotes. Hooks inherit git's
    /// environment, so this one is not aimed by variables, and reads patterns as it usually does.
    pub fn as_user(top: &Path) -> Self {
        let mut git = Self::discover(top).online();
        git.settings.retain(|(name, _)| name != "core.hooksPath");
        git.variable("GIT_LITERAL_PATHSPECS", "0")
            .variable("GIT_EDITOR", "true")
            .variable("GIT_SEQUENCE_EDITOR", "true")
    }

    /// For saving work through the scratch index `index`. It needs no identity of the user's, and
    /// what it writes outlasts a power cut.
    pub fn for_saving(self, index: &Path) -> Self {
        self.variable("GIT_INDEX_FILE", index)
            .variable("GIT_AUTHOR_NAME", "Berth")
            .variable("GIT_AUTHOR_EMAIL", "berth@localhost")
            .variable("GIT_COMMITTER_NAME", "Berth")
            .variable("GIT_COMMITTER_EMAIL", "berth@localhost")
            .setting("core.safecrlf", "false")
            .setting("core.sparseCheckout", "false")
            .setting("core.splitIndex", "false")
            .durable()
    }

    /// Has git flush the objects and refs that it writes.
    pub fn durable(self) -> Self {
        self.setting("core.fsync", "committed,reference").setting("core.fsyncMethod", "batch")
    }

    /// Lets git fetch what a partial clone lacks.
    pub fn online(mut self) -> Self {
        self.variables.remove("GIT_ALLOW_PROTOCOL");
        self
    }

    /// Sets an environment variable for every command.
    pub fn variable(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name, value.as_ref().to_owned());
        self
    }

    /// Overrides a git setting for every command.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Runs git, and returns its standard output. Any exit code but 0 is an error.
    pub fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    /// The output of a command that prints one line.
    pub fn line(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        self.run(args).map(|bytes| line(&bytes))
    }

    /// As [`Git::run`], with `input` on git's standard input.
    pub fn feed(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        self.whole(self.execute(args, input, OUTPUT_BYTES).map_err(|(_, error)| error)?)
    }

    /// As [`Git::run`], for a command whose exit code 1 means "no". That gives `None`.
    pub fn ask(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Option<Vec<u8>>> {
        match self.execute(args, &[], OUTPUT_BYTES) {
            Ok(output) => self.whole(output).map(Some),
            Err((Some(1), _)) => Ok(None),
            Err((_, error)) => Err(error),
        }
    }

    /// Stops git once it has printed `limit` bytes.
    pub fn head(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        limit: usize,
    ) -> Result<Output> {
        self.execute(args, &[], limit).map_err(|(_, error)| error)
    }

    /// For a long command. `is_progress` sees each line that it prints as it comes, and those that
    /// it refuses explain a failure.
    pub fn with_progress(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        is_progress: impl FnMut(&str) -> bool,
    ) -> Result<()> {
        let mut command = self.command("git", args);
        let outcome = follow(&mut command, is_progress);
        self.judge(&command, outcome).map_err(|(_, error)| error)
    }

    /// Runs another program where git would run, with git's variables. Returns its output, or an
    /// error with the code `failed`.
    pub fn other_program(
        &self,
        program: &str,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        failed: Code,
    ) -> Result<Vec<u8>> {
        match collect(&mut self.command(program, args), &[], OUTPUT_BYTES) {
            Ok(Ok(output)) => self.whole(output),
            Ok(Err((_, complaint))) => {
                let said = summarize(&complaint);
                let code = if is_full(&said) { Code::StorageFull } else { failed };
                Err(Error::new(code, said))
            }
            Err(cause) => Err(Error::new(failed, format!("cannot run {program}: {cause}"))),
        }
    }

    /// The full name of the branch that HEAD is on; `None` if it is detached.
    pub fn head_branch(&self) -> Result<Option<String>> {
        Ok(self.ask(["symbolic-ref", "--quiet", "HEAD"])?.map(|name| line(&name)))
    }

    /// The commit that a user's text names, if it names one.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let peeled = format!("{name}^{{commit}}");
        let found = self.ask(["rev-parse", "--quiet", "--verify", "--end-of-options", &peeled])?;
        // `^main` is verified too, and printed with its caret.
        Ok(found.map(|bytes| line(&bytes)).filter(|id| is_object_id(id)))
    }

    fn whole(&self, output: Output) -> Result<Vec<u8>> {
        if output.truncated {
            let message = format!("git printed over {OUTPUT_BYTES} bytes in {:?}", self.dir);
            return Err(Error::new(Code::LimitReached, message));
        }
        Ok(output.bytes)
    }

    fn command(&self, program: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.dir).env_clear();
        let inherited = std::env::vars_os();
        command.envs(
            inherited.filter(|(name, _)| git_env::is_passed_from_login(&name.to_string_lossy())),
        );
        command.envs(VARIABLES.iter().copied()).envs(&self.variables);
        // Unlike `-c`, these take a name that holds `=`.
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (name, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), name);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
    }

    fn execute(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
        limit: usize,
    ) -> Result<Output, (Option<i32>, Error)> {
        let mut command = self.command("git", args);
        let mut outcome = collect(&mut command, input, limit);
        for millis in RETRY_MILLIS {
            if !matches!(&outcome, Ok(Err((_, complaint))) if met_changing_worktree(complaint)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(millis));
            outcome = collect(&mut command, input, limit);
        }
        self.judge(&command, outcome)
    }

    /// Turns a failure into an error, with git's exit code if it has one.
    fn judge<T>(
        &self,
        command: &Command,
        outcome: io::Result<Result<T, Refusal>>,
    ) -> Result<T, (Option<i32>, Error)> {
        let verb = command.get_args().next().unwrap_or_default().display().to_string();
        match outcome {
            Ok(Ok(output)) => Ok(output),
            // As when the host runs out of memory. That says nothing of the repository.
            Ok(Err((status, complaint))) if was_killed(status, &complaint) => {
                let message = format!("git {verb} was killed in {:?}", self.dir);
                let error = Error::new(Code::WorkerUnreachable, message);
                Err((None, error.hint("the call is safe to repeat")))
            }
            Ok(Err((status, complaint))) => Err((status.code(), self.failure(&verb, &complaint))),
            Err(cause) => {
                let message = format!("cannot run git in {:?}: {cause}", self.dir);
                let error = Error::new(Code::GitFailed, message);
                let hint = "the server needs git 2.31 or later on its PATH";
                Err((None, if self.dir.is_dir() { error.hint(hint) } else { error }))
            }
        }
    }

    fn failure(&self, verb: &str, complaint: &str) -> Error {
        let said = summarize(complaint);
        let code = if is_full(&said) { Code::StorageFull } else { Code::GitFailed };
        let error = Error::new(code, format!("git {verb} failed in {:?}: {said}", self.dir));
        let is_offline = self.variables.get("GIT_ALLOW_PROTOCOL").is_some_and(|it| it == "none");
        if is_offline && said.contains("fatal: transport '") {
            return error.with(FetchFor::NEEDED, true);
        }
        if said.contains(".lock': File exists") || said.contains("Another git process") {
            return error.hint(
                "another git is at work there: try again, or delete the lock file if none is running",
            );
        }
        if said.contains("Host key verification failed") {
            return error.hint("as the server's user, connect once with ssh and accept the key");
        }
        let asked = [
            "prompts disabled",
            "unable to get password",
            "Authentication failed",
            "Permission denied (publickey",
        ];
        if asked.iter().any(|words| said.contains(words)) {
            return error.hint(
                "git needs credentials and Berth never prompts: set up a credential helper or an \
                 SSH agent for the server's user",
            );
        }
        error
    }
}

/// A complaint on one line, without its hints and credentials.
fn summarize(complaint: &str) -> String {
    let lines = complaint.lines().filter(|line| !line.is_empty() && !line.starts_with("hint:"));
    git_env::redact(&lines.map(str::trim).collect::<Vec<_>>().join("; "))
}

/// Whether a signal ended git, or a git that it had started. Either may have left its locks.
fn was_killed(status: ExitStatus, complaint: &str) -> bool {
    matches!(status.signal(), Some(libc::SIGKILL | libc::SIGTERM))
        || complaint.contains(" died of signal 9")
}

/// `None` for a failure that is git's answer. One that only says that git was killed stays an error.
pub fn unless_killed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code == Code::WorkerUnreachable => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// Whether a message, of git or of the system, says that a disk has no room.
pub fn is_full(message: &str) -> bool {
    let message = message.to_lowercase();
    message.contains("no space left") || message.contains("quota exceeded")
}

/// Commands such as `branch` and `worktree add` read every worktree's registration before they
/// change anything. They take no lock for that, and die of one that is being made or removed.
fn met_changing_worktree(complaint: &str) -> bool {
    let deaths = ["fatal: Invalid path ", "fatal: failed to read "];
    complaint.contains("/worktrees") && deaths.iter().any(|words| complaint.contains(words))
}

type Refusal = (ExitStatus, String);

fn collect(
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
fn follow(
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

/// Output as text, without its trailing newlines. Invalid UTF-8 is replaced.
pub fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

/// The fields of output that was asked for with `-z`.
pub fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Paths as a command that is given `-z` reads them.
pub fn nul_terminated(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Output as a path, byte for byte.
pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A pathspec for exactly this path, with further `magic` such as `,attr:text`.
pub fn pathspec(magic: &str, path: &Path) -> OsString {
    let mut pathspec = OsString::from(format!(":(literal{magic})"));
    pathspec.push(path);
    pathspec
}

/// Whether `text` is a full SHA-1 or SHA-256 id in hexadecimal.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A ref as people write it.
pub fn short(name: &str) -> &str {
    let prefixes = ["refs/heads/", "refs/remotes/", "refs/tags/"];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}
