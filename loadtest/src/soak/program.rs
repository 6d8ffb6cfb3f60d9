//! The programs of a soak's terminals. Each writes its own processes into a ledger, so what runs,
//! and how often it was started, is known without asking the server.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalClose, TerminalCreate};
use berth_shared::process::Identity;
use berth_shared::terminal::{State, Terminal};
use procfs::FromRead;
use procfs::process::Stat;

use super::caller::Caller;
use super::world::World;
use crate::process;

/// Starts two children that a careless close misses: one in a session of its own, and one that
/// only SIGKILL ends.
const PRELUDE: &str = r#"
note() { read -r stat <"/proc/$2/stat" && echo "$1 $stat" >>"$0"; }
note start $$
setsid sleep 1d & note child $!
(trap '' HUP TERM; exec sleep 1d) & note child $!
"#;
const LINES_PER_START: usize = 3;

/// A command for one terminal, and the ledger in which each of its starts notes its processes.
pub struct Program<'a> {
    world: &'a World,
    pub name: String,
    pub command: Vec<String>,
    ledger: PathBuf,
}

impl<'a> Program<'a> {
    /// A program with a name of its own that begins with `kind`. `script` is for bash, and may keep
    /// a file of its own at `$0.out`.
    pub fn new(world: &'a World, kind: &str, script: &str) -> Self {
        let name = world.name(kind);
        let ledger = world.scratch.join(&name);
        let words = ["bash", "-c", &format!("{PRELUDE}{script}"), &ledger.to_string_lossy()];
        Self { world, command: words.map(str::to_owned).into(), name, ledger }
    }

    /// The call that starts it. Its name is the key, so repeating the call starts nothing more.
    pub fn create(&self) -> TerminalCreate {
        let (command, name) = (Some(self.command.clone()), Some(self.name.clone()));
        TerminalCreate { command, title: name.clone(), key: name, ..Default::default() }
    }

    /// What the script has written to `$0.out` so far.
    pub fn output(&self) -> Vec<u8> {
        std::fs::read(self.ledger.with_extension("out")).unwrap_or_default()
    }

    /// Waits until it has started `times` in all. Once more than that is a failure.
    pub async fn started(&self, times: usize) -> Result<()> {
        let whole = async || {
            self.check_starts(times)?;
            Ok((self.ledger().lines().count() == times * LINES_PER_START).then_some(()))
        };
        self.world.until(format!("start {times} of {}", self.name), whole).await
    }

    /// Fails if it has started more than `most` times.
    pub fn check_starts(&self, most: usize) -> Result<()> {
        let starts = self.ledger().lines().filter(|line| line.starts_with("start")).count();
        let name = &self.name;
        ensure!(starts <= most, "broken promise: nobody asked for start {starts} of {name}");
        Ok(())
    }

    /// Those of its processes that are alive.
    pub fn living(&self) -> Result<Vec<Identity>> {
        let (me, ledger) = (Identity::of(std::process::id())?, self.ledger());
        let mut living = Vec::new();
        for line in ledger.lines() {
            let (_, stat) = line.split_once(' ').context("a ledger is damaged")?;
            let stat = Stat::from_read(stat.as_bytes())?;
            living.push(me.beside(stat.pid as u32, stat.starttime));
        }
        living.retain(process::is_alive);
        Ok(living)
    }

    /// Checks that it runs as it did at its create, by the server's word and by the kernel's.
    pub fn check_unharmed(&self, created: &Terminal, now: &Terminal) -> Result<()> {
        let run = |it: &Terminal| (it.incarnation, it.pid, it.worker_pid);
        let living = self.living()?.len();
        ensure!(
            now.state == State::Running && run(now) == run(created) && living == LINES_PER_START,
            "broken promise: terminals outlive every fault, but {living} processes are left of \
             {created:?}, which is now {now:?}"
        );
        self.check_starts(1)
    }

    /// Fails if any process in its ledger is alive.
    pub fn check_gone(&self) -> Result<()> {
        let left: Vec<_> = self.living()?.iter().map(process::describe).collect();
        let name = &self.name;
        ensure!(left.is_empty(), "broken promise: closed means gone, but {name} left {left:?}");
        self.world.count("check: an ended terminal has no process");
        Ok(())
    }

    /// Closes its terminal, records that as gone, and checks that no process is left.
    pub async fn close(&self, caller: &mut Caller<'_>, id: &TerminalId) -> Result<()> {
        let closed = caller.call(TerminalClose { id: id.clone() }).await?;
        self.world.bury(id);
        self.check_gone().with_context(|| format!("the close gave {closed:?}"))
    }

    fn ledger(&self) -> String {
        std::fs::read_to_string(&self.ledger).unwrap_or_default()
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.ledger);
    }
}
