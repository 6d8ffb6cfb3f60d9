//! Clients that make a terminal, put it through one job, and close it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    TerminalCreate, TerminalRestart, TerminalShow, TerminalSplit, TerminalWait,
};
use berth_shared::process::Identity;
use berth_shared::resources::Bytes;
use berth_shared::terminal::{Cause, Condition, State, Terminal};
use fastrand::Rng;
use rustix::process::Signal;

use super::caller::Caller;
use super::deck::Deck;
use super::program::Program;
use super::viewer::Viewer;
use super::world::World;
use crate::process;

/// How the titles begin of the terminals that may be lost, and that may run out of memory.
pub const VICTIM: &str = "victim";
pub const HOG: &str = "hog";

pub const IDLE: &str = "read";
/// 1.3 MB: several times what a worker holds for resuming.
const FLOOD: &str =
    r"stty -echo; printf '\e]2;ready\a'; read; seq 200000; printf '\e]2;over\a'; read";
/// It takes twice its limit, and no more even if nothing stops it.
const GREEDY: &str = r#"
python3 -c 'import time; held = b"x" * (64 << 20); time.sleep(3600)'; echo "status $?"; read"#;
const HOG_LIMIT: Bytes = Bytes(32 << 20);
const EXIT_CODE: i32 = 7;

/// What a client puts one terminal through.
#[derive(Clone, Copy)]
pub enum Job {
    RepeatKey,
    Split,
    Flood,
    Hog,
    Restart,
    HurtWorker(Signal),
}

pub const JOBS: &[Job] = &[
    Job::RepeatKey,
    Job::RepeatKey,
    Job::Split,
    Job::Flood,
    Job::Hog,
    Job::Restart,
    Job::HurtWorker(Signal::KILL),
    Job::HurtWorker(Signal::STOP),
];

struct User<'a> {
    world: &'a World,
    caller: Caller<'a>,
    rng: Rng,
}

/// Does jobs from the deck one after another, until it has no more.
pub async fn work(world: &World, jobs: &Deck<'_, Job>) -> Result<()> {
    let mut user = User { world, caller: Caller::new(world), rng: world.rng() };
    while let Some(job) = jobs.draw() {
        match job {
            Job::RepeatKey => user.repeat_key().await?,
            Job::Split => user.split().await?,
            Job::Flood => user.flood().await?,
            Job::Hog => user.hog().await?,
            Job::Restart => user.restart().await?,
            Job::HurtWorker(signal) => user.hurt_worker(signal).await?,
        }
        world.pause(&mut user.rng, 200..1_500).await;
    }
    Ok(())
}

impl User<'_> {
    /// A create that arrives again after the close starts nothing, and neither does a restart.
    async fn repeat_key(&mut self) -> Result<()> {
        let program = Program::new(self.world, "keyed", IDLE);
        let id = self.start(&program, program.create()).await?.id;
        self.close(&program, &id).await?;
        self.world.pause(&mut self.rng, 0..1_500).await;
        let again = self.caller.call(program.create()).await?;
        ensure!(again.id == id, "broken promise: the key of the closed {id} started {again:?}");
        let restart = TerminalRestart { id: id.clone(), incarnation: None };
        let refusal = self.caller.attempt(restart, &[]).await?.map_err(|error| error.code);
        ensure!(
            matches!(refusal, Err(Code::TerminalClosed | Code::NotFound)),
            "broken promise: a restart of the closed {id} gave {refusal:?}"
        );
        self.world.count("check: a closed terminal is not started again");
        program.check_starts(1)
    }

    async fn split(&mut self) -> Result<()> {
        let [first, second] = ["left", "right"].map(|kind| Program::new(self.world, kind, IDLE));
        let left = self.start(&first, first.create()).await?.id;
        let TerminalCreate { command, title, key, .. } = second.create();
        let (direction, ratio, cwd, env, cols, rows) = Default::default();
        let id = left.clone();
        let split =
            TerminalSplit { id, direction, ratio, command, cwd, env, title, key, cols, rows };
        self.world.opening.notify_waiters();
        let right = self.caller.call(split).await?;
        second.started(1).await?;
        self.close(&first, &left).await?;
        second.check_unharmed(&right, &self.show(&right.id).await?)?;
        self.world.count("check: a pane outlives its neighbour");
        self.close(&second, &right.id).await
    }

    async fn flood(&mut self) -> Result<()> {
        let program = Program::new(self.world, "flood", FLOOD);
        let id = self.start(&program, program.create()).await?.id;
        let mut viewer = Viewer::new(self.world, &id);
        viewer.check_against_fresh("ready").await?;
        viewer.type_in(b"\r").await;
        self.world.opening.notify_waiters();
        // Half of the viewers look away, and fall behind.
        if self.rng.bool() {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        viewer.check_against_fresh("over").await?;
        self.world.count("check: a flood ends on the right screen");
        self.close(&program, &id).await
    }

    /// The fifth promise. The other clients would notice any harm to their terminals.
    async fn hog(&mut self) -> Result<()> {
        let program = Program::new(self.world, HOG, GREEDY);
        let create = TerminalCreate { memory_max: Some(HOG_LIMIT), ..program.create() };
        let created = self.start(&program, create).await?;
        let killed = self.wait(&created.id, Condition::Text("status 137".to_owned())).await;
        let now = killed.context("broken promise: a hog dies at its limit")?;
        program.check_unharmed(&created, &now)?;
        self.world.count("check: a hog dies alone");
        self.close(&program, &created.id).await
    }

    async fn restart(&mut self) -> Result<()> {
        let program = Program::new(self.world, "brief", &format!("exit {EXIT_CODE}"));
        let id = self.start(&program, program.create()).await?.id;
        for starts in 1.. {
            let ended = self.wait(&id, Condition::Exit).await?;
            let code = ended.exit.as_ref().and_then(|exit| exit.code);
            ensure!(code == Some(EXIT_CODE), "broken promise: the exit is lost of {ended:?}");
            program.check_gone()?;
            if starts == 3 {
                break;
            }
            self.world.opening.notify_waiters();
            let incarnation = Some(ended.incarnation);
            self.caller.call(TerminalRestart { id: id.clone(), incarnation }).await?;
            program.started(starts + 1).await?;
            self.world.count("check: a restart starts once");
        }
        self.close(&program, &id).await
    }

    async fn hurt_worker(&mut self, signal: Signal) -> Result<()> {
        let program = Program::new(self.world, VICTIM, IDLE);
        let created = self.start(&program, program.create()).await?;
        let worker = Identity::of(created.worker_pid.context("a running terminal has a worker")?)?;
        self.world.opening.notify_waiters();
        process::signal(&worker, signal);
        if signal == Signal::STOP {
            self.world.fault("stop a terminal's worker for good");
        } else {
            self.world.fault("kill a terminal's worker");
            if self.rng.bool() {
                let (world, id) = (self.world, &created.id);
                let ended =
                    async || Ok(Some(self.show(id).await?).filter(|it| it.state == State::Ended));
                let ended = world.until(format!("{id} to end"), ended).await?;
                let cause = ended.exit.as_ref().map(|exit| exit.cause);
                ensure!(cause == Some(Cause::Lost), "a killed worker left {ended:?}");
            }
        }
        self.close(&program, &created.id).await
    }

    async fn start(&mut self, program: &Program<'_>, create: TerminalCreate) -> Result<Terminal> {
        self.world.opening.notify_waiters();
        let created = self.caller.call(create).await?;
        program.started(1).await?;
        Ok(created)
    }

    async fn close(&mut self, program: &Program<'_>, id: &TerminalId) -> Result<()> {
        self.world.pause(&mut self.rng, 0..500).await;
        self.world.opening.notify_waiters();
        program.close(&mut self.caller, id).await?;
        self.world.opening.notify_waiters();
        Ok(())
    }

    async fn show(&mut self, id: &TerminalId) -> Result<Terminal> {
        self.caller.call(TerminalShow { id: id.clone() }).await
    }

    async fn wait(&mut self, id: &TerminalId, condition: Condition) -> Result<Terminal> {
        self.caller.call(TerminalWait::new(id.clone(), condition)).await
    }
}
