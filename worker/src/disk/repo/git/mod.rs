//! Runs the user's git so that it asks nothing and takes no optional lock. It starts no hook, except
//! in an operation that the user has asked for.

mod child;
mod failure;
mod text;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use berth_shared::{Code, Error, Result, git_env};

pub use self::child::{Output, bar_starts};
use self::child::{collect, follow};
pub use self::failure::{is_full, unless_killed};
use self::failure::{met_another_git, summarize};
pub use self::text::{fields, is_object_id, line, nul_terminated, path, pathspec, short};
use super::git_crypt;

/// As far as git looks for the NUL that makes a file binary.
pub const SNIFFED_BYTES: usize = 8000;
/// The list of a few million files.
const OUTPUT_BYTES: usize = 512 << 20;
/// The waits before a git that met another is run again. The other is done in a moment, unless it
/// has to wait for a core.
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

/// Git, aimed at one repository.
#[derive(Clone)]
pub struct Git {
    /// Where it runs, and what errors name.
    dir: PathBuf,
    variables: BTreeMap<&'static str, OsString>,
    settings: Vec<(OsString, OsString)>,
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
            if !matches!(&outcome, Ok(Err((_, complaint))) if met_another_git(complaint)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(millis));
            outcome = collect(&mut command, input, limit);
        }
        self.judge(&command, outcome)
    }
}
