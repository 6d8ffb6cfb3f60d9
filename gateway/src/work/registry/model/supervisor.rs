//! The steps of `work::supervisor`, and of the launch before it.

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Report;
use berth_shared::terminal::State;

use super::world::World;

pub struct Supervisor {
    pub record: TerminalRecord,
    report: Option<Report>,
    stage: Stage,
}

/// A number is how many writes the mirror must have first.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Launch(usize),
    Listen,
    End,
    RemoveFiles(usize),
    Leave,
}

impl Supervisor {
    pub fn launching(record: TerminalRecord, written: usize) -> Self {
        Self { record, report: None, stage: Stage::Launch(written) }
    }

    pub fn adopting(record: TerminalRecord) -> Self {
        Self { record, report: None, stage: Stage::Listen }
    }
}

impl World {
    pub fn supervise(&mut self, supervisor: Supervisor) {
        let id = supervisor.record.id.clone();
        let other = self.gateway.supervisors.insert(id.clone(), supervisor);
        assert!(other.is_none(), "{id} has two supervisors");
    }

    /// Whether it had something to do.
    pub fn step_supervisor(&mut self, id: &TerminalId) -> bool {
        let Some(mut task) = self.gateway.supervisors.remove(id) else { return false };
        let (run, mut moved) = (task.record.clone(), true);
        match task.stage {
            Stage::Launch(written) | Stage::RemoveFiles(written)
                if self.gateway.mirrored < written =>
            {
                moved = false;
            }
            Stage::Launch(_) => {
                self.witness_launch(&run);
                self.worker(&run.worker).launch();
                task.stage = Stage::Listen;
            }
            Stage::Listen => moved = self.listen(&mut task),
            Stage::End => {
                self.apply(|registry, now| registry.handle_end(&run, task.report.as_ref(), now));
                task.stage = Stage::RemoveFiles(self.gateway.written);
            }
            Stage::RemoveFiles(_) => {
                self.reports.remove(id);
                task.stage = Stage::Leave;
            }
            Stage::Leave => {
                self.apply(|registry, _| {
                    registry.handle_cleared(&run);
                    registry.handle_unsupervised(id);
                });
                return true;
            }
        }
        self.supervise(task);
        moved
    }

    fn listen(&mut self, task: &mut Supervisor) -> bool {
        let (run, gateway) = (&task.record, &self.gateway);
        let filed = self.reports.get(&run.id).filter(|filed| filed.header.worker == run.worker);
        let worker = &mut self.workers[run.worker.pid as usize];
        if let Some(report) = worker.link.as_mut().and_then(|link| link.pop_front()) {
            self.apply(|registry, _| registry.handle_report(&report));
            task.report = Some(report);
        } else if !worker.alive {
            let reports = task.report.take().into_iter().chain(filed.cloned());
            task.report = reports.max_by_key(|report| report.record.state);
            if task.report.as_ref().is_none_or(|report| report.record.state != State::Ended) {
                self.apply(|registry, _| registry.handle_death(run));
            }
            task.stage = Stage::End;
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
