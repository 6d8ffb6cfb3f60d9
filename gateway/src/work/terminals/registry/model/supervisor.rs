//! Drives the real supervisor over modelled workers, and does the launch before it.

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;

use super::world::World;
use crate::work::terminals::supervision::machine::{self, Step};

pub struct Supervisor {
    pub machine: machine::Supervisor,
    stage: Stage,
}

/// A number is how many writes the mirror must have first.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Launch(usize),
    Listen,
    ClearUp(usize),
}

impl Supervisor {
    pub fn launching(record: TerminalRecord, written: usize) -> Self {
        Self { machine: machine::Supervisor::new(record), stage: Stage::Launch(written) }
    }

    pub fn adopting(record: TerminalRecord) -> Self {
        Self { machine: machine::Supervisor::new(record), stage: Stage::Listen }
    }
}

impl World {
    pub fn supervise(&mut self, supervisor: Supervisor) {
        let id = supervisor.machine.run.id.clone();
        let other = self.gateway.supervisors.insert(id.clone(), supervisor);
        assert!(other.is_none(), "{id} has two supervisors");
    }

    /// Whether it had something to do.
    pub fn step_supervisor(&mut self, id: &TerminalId) -> bool {
        let Some(mut task) = self.gateway.supervisors.remove(id) else { return false };
        let (run, mut moved) = (task.machine.run.clone(), true);
        match task.stage {
            Stage::Launch(written) | Stage::ClearUp(written) if self.gateway.mirrored < written => {
                moved = false;
            }
            Stage::Launch(_) => {
                self.witness_launch(&run);
                self.worker(&run.worker).launch();
                task.stage = Stage::Listen;
            }
            Stage::Listen => moved = self.listen(&mut task),
            // The model has no processes, cgroups or folders, so those steps take no time.
            Stage::ClearUp(_) => loop {
                match self.apply(|registry, now| task.machine.advance(registry, now)) {
                    Some(Step::RemoveTmpDir) => task.machine.handle_tmp_dir_gone(),
                    Some(Step::FollowKeeper | Step::RemoveCgroup | Step::SaveScreen) => {}
                    Some(Step::Sweep) => break,
                    Some(Step::AwaitMirror) => {
                        break task.stage = Stage::ClearUp(self.gateway.written);
                    }
                    Some(Step::RemoveFiles) => break drop(self.reports.remove(id)),
                    None => return true,
                }
            },
        }
        self.supervise(task);
        moved
    }

    fn listen(&mut self, task: &mut Supervisor) -> bool {
        let (run, gateway) = (&task.machine.run.clone(), &self.gateway);
        let filed = self.reports.get(&run.id).filter(|filed| filed.header.worker == run.worker);
        let worker = &mut self.workers[run.worker.pid as usize];
        if let Some(report) = worker.link.as_mut().and_then(|link| link.pop_front()) {
            self.apply(|registry, _| task.machine.handle_report(registry, report));
        } else if !worker.alive {
            task.machine.handle_exit(filed.cloned(), None);
            task.stage = Stage::ClearUp(0);
        } else if worker.link.is_some() {
            let closed = gateway.registry.current(run).filter(|now| now.closed_at.is_some());
            let is_safe = gateway.mirrored == gateway.written;
            return closed.is_some_and(|record| is_safe && worker.close(record));
        } else if filed.is_some() {
            worker.link = Some([worker.report.clone()].into());
        } else {
            self.apply(|registry, _| registry.handle_silence(run, "no socket".to_owned()));
            return false;
        }
        true
    }
}
