//! The sixth promise: clients that make a worktree or an agent, may leave work in it, and remove it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    AgentRelease, AgentStart, Method, TerminalCreate, WorktreeCreate, WorktreeRm, WorktreeShow,
};
use berth_shared::worktree::Worktree;
use fastrand::Rng;

use super::caller::Caller;
use super::deck::Deck;
use super::program::Program;
use super::repository::{IGNORED, Repository, TRACKED};
use super::terminals::IDLE;
use super::world::World;

/// What a full disk, or a disk worker that is killed, may cause. A repeat must get past it.
pub const DISK_TROUBLE: &[Code] =
    &[Code::GitFailed, Code::RescueFailed, Code::RemovalFailed, Code::WorktreeUnavailable];

/// One worktree's life: whether an agent makes it, and whether unsaved work is left in it.
#[derive(Clone, Copy)]
pub struct Job {
    agent: bool,
    unsaved: bool,
}

pub const JOBS: &[Job] = &[
    Job { agent: false, unsaved: false },
    Job { agent: false, unsaved: true },
    Job { agent: true, unsaved: false },
    Job { agent: true, unsaved: true },
];

struct User<'a> {
    world: &'a World,
    repository: &'a Repository,
    caller: Caller<'a>,
    rng: Rng,
}

/// Does jobs from the deck in `repository`, until it has no more.
pub async fn work(world: &World, repository: &Repository, jobs: &Deck<'_, Job>) -> Result<()> {
    let mut user = User { world, repository, caller: Caller::new(world), rng: world.rng() };
    while let Some(job) = jobs.draw() {
        let program = Program::new(world, if job.agent { "agent" } else { "tree" }, IDLE);
        user.perform(job, &program).await.with_context(|| format!("in {}", program.name))?;
        world.pause(&mut user.rng, 500..3_000).await;
    }
    Ok(())
}

impl User<'_> {
    async fn perform(&mut self, job: Job, program: &Program<'_>) -> Result<()> {
        self.world.opening.notify_waiters();
        let (worktree, terminal) = match job.agent {
            true => self.start_agent(program).await?,
            false => self.create(program).await?,
        };
        program.started(1).await?;
        let folder = Path::new(&worktree.path);
        let work = self.leave_work(folder, job.unsaved).await?;
        self.world.pause(&mut self.rng, 0..1_000).await;

        let removed = match job.agent {
            true => self.release(program, &terminal).await?,
            false => self.remove(&worktree, false).await?,
        };
        if let Some((name, text)) = &work {
            let _hands = self.repository.hands.lock().await;
            let kept = std::fs::read_to_string(folder.join(name));
            ensure!(
                !removed && kept.as_ref().is_ok_and(|kept| kept == text),
                "broken promise: removal loses no work, but {name} is now {kept:?}"
            );
            self.world.count("check: unsaved work stops a removal");
        }
        if !removed {
            // A release may keep a clean worktree that it could not check or delete.
            ensure!(job.agent || job.unsaved, "a clean worktree was refused as holding work");
            ensure!(self.remove(&worktree, job.unsaved).await?, "the removal was refused again");
        }
        self.world.bury(&worktree.id);
        self.world.bury(&terminal);
        program.check_gone()?;
        program.check_starts(1)?;

        let _hands = self.repository.hands.lock().await;
        ensure!(!folder.try_exists()?, "broken promise: {folder:?} outlives its removal");
        self.world.count("check: a removal is finished");
        let texts: Vec<_> = work.iter().map(|(_, text)| text.as_str()).collect();
        let saved = self.repository.take_rescues(&program.name, &texts)?;
        ensure!(saved, "broken promise: removal loses no work, but no rescue holds {work:?}");
        if job.unsaved {
            self.world.count("check: a forced removal saves the work");
        }
        Ok(())
    }

    async fn create(&mut self, program: &Program<'_>) -> Result<(Worktree, TerminalId)> {
        let create = WorktreeCreate {
            repo: self.repository.selector(),
            name: program.name.clone(),
            key: Some(program.name.clone()),
            ..Default::default()
        };
        let worktree = self.make(create).await?;
        let create =
            TerminalCreate { worktree: Some(format!("id:{}", worktree.id)), ..program.create() };
        let terminal = self.caller.call(create).await?;
        Ok((worktree, terminal.id))
    }

    async fn start_agent(&mut self, program: &Program<'_>) -> Result<(Worktree, TerminalId)> {
        let start = AgentStart {
            repo: self.repository.selector(),
            name: program.name.clone(),
            command: program.command.clone(),
            ..Default::default()
        };
        let agent = self.make(start).await?;
        let id = format!("id:{}", agent.worktree.context("an agent has no worktree")?);
        Ok((self.caller.call(WorktreeShow { id }).await?, agent.id))
    }

    /// The name is taken until an interrupted create has been taken back.
    async fn make<M: Method + Clone>(&mut self, params: M) -> Result<M::Output> {
        let world = self.world;
        let once = async || match self.caller.attempt(params.clone(), DISK_TROUBLE).await? {
            Err(error) if error.code == Code::AlreadyExists => Ok(None),
            made => Ok(Some(made?)),
        };
        world.until("a worktree's name to be free", once).await
    }

    /// Checks that the checkout is whole. Returns the name and text of the unsaved file.
    async fn leave_work(
        &mut self,
        folder: &Path,
        unsaved: bool,
    ) -> Result<Option<(&'static str, String)>> {
        let _hands = self.repository.hands.lock().await;
        ensure!(folder.join(TRACKED).try_exists()?, "{folder:?} was reported made, and is not");
        if !unsaved {
            return Ok(None);
        }
        let name = [TRACKED, IGNORED, "untracked.txt"][self.rng.usize(..3)];
        // Few different texts, so that git's objects do not fill the disk.
        let text = format!("unsaved work {}\n", self.rng.u8(..16));
        std::fs::write(folder.join(name), &text)?;
        Ok(Some((name, text)))
    }

    /// False if it would lose work.
    async fn remove(&mut self, worktree: &Worktree, force: bool) -> Result<bool> {
        let (id, force) = (format!("id:{}", worktree.id), Some(force));
        let removal = WorktreeRm { id, force, delete_branch: Some(true), ..Default::default() };
        self.world.opening.notify_waiters();
        let outcome = self.caller.attempt(removal, DISK_TROUBLE).await;
        match outcome.context("broken promise: a removal can always be finished")? {
            Err(error) if error.code == Code::WouldLoseWork => Ok(false),
            outcome => Ok(outcome?.removed),
        }
    }

    /// Whether the worktree went too.
    async fn release(&mut self, program: &Program<'_>, id: &TerminalId) -> Result<bool> {
        self.world.opening.notify_waiters();
        let release = AgentRelease { id: id.to_string(), ..Default::default() };
        let released = self.caller.call(release).await?;
        self.world.bury(id);
        program.check_gone()?;
        self.world.count("check: a released agent has no process");
        Ok(released.removed)
    }
}
