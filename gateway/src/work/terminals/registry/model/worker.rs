//! A terminal worker as the gateway meets it: a process, a filed report and notices on a link.

use std::collections::VecDeque;
use std::sync::LazyLock;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{PROTOCOL, Report, WorkerHeader};
use berth_shared::process::Identity;
use berth_shared::terminal::{Cause, Exit, State};
use berth_shared::{Code, Error};

use super::world::World;

pub struct Worker {
    pub report: Report,
    pub alive: bool,
    pub launched: bool,
    pub survived_loss: bool,
    /// Notices on their way, while a gateway watches.
    pub link: Option<VecDeque<Report>>,
    /// The report has changed since it was last published.
    has_news: bool,
}

impl Worker {
    pub fn hang_up(&mut self) {
        self.link = None;
    }

    pub fn runs(&self, id: &TerminalId) -> bool {
        self.alive && self.launched && self.report.record.id == *id
    }

    pub fn launch(&mut self) {
        (self.launched, self.has_news) = (true, true);
    }

    /// Whether it was news.
    pub fn close(&mut self, record: &TerminalRecord) -> bool {
        let own = &mut self.report.record;
        if own.closed_at.is_some() || own.state == State::Ended {
            return false;
        }
        (own.closed_at, own.state) = (record.closed_at, State::Closing);
        own.exit.get_or_insert(Exit::unseen(Cause::Closed));
        self.has_news = true;
        true
    }
}

impl World {
    pub fn next_worker(&self) -> Identity {
        // Of this host, since a terminal from another cannot be restarted.
        static HERE: LazyLock<Identity> =
            LazyLock::new(|| Identity::of(std::process::id()).unwrap());
        HERE.beside(self.workers.len() as u32, 0)
    }

    pub fn spawn_worker(&mut self, record: &TerminalRecord) {
        let header = WorkerHeader {
            protocol: PROTOCOL,
            release: String::new(),
            id: record.id.clone(),
            incarnation: record.incarnation,
            worker: record.worker.clone(),
        };
        let record = record.clone();
        let report = Report {
            header,
            record,
            profile: None,
            program_title: None,
            failure: None,
            survivors: vec![],
            daemons: vec![],
            status: None,
        };
        let link = Some(VecDeque::new());
        self.workers.push(Worker {
            report,
            alive: true,
            launched: false,
            survived_loss: false,
            link,
            has_news: false,
        });
    }

    pub fn worker(&mut self, identity: &Identity) -> &mut Worker {
        &mut self.workers[identity.pid as usize]
    }

    /// Whether any of them had something to do.
    pub fn step_workers(&mut self, id: &TerminalId) -> bool {
        let (now, mut moved) = (self.now(), false);
        for worker in self.workers.iter_mut().filter(|one| one.alive && one.report.header.id == *id)
        {
            let record = &mut worker.report.record;
            match record.state {
                _ if !worker.launched => {
                    worker.alive = worker.link.is_some();
                    moved |= !worker.alive;
                    continue;
                }
                _ if worker.has_news || !self.reports.contains_key(id) => {}
                // The launcher is forked before it is known whether the program starts.
                State::Starting if record.child.is_none() => {
                    record.child = Some(record.worker.beside(0, 1));
                }
                State::Starting => record.state = State::Running,
                State::Running => continue,
                State::Closing => (record.state, record.ended_at) = (State::Ended, Some(now)),
                State::Ended => worker.alive = false,
            }
            (worker.has_news, moved) = (false, true);
            self.reports.insert(id.clone(), worker.report.clone());
            worker.link.iter_mut().for_each(|link| link.push_back(worker.report.clone()));
        }
        moved
    }

    pub fn exit(&mut self, id: &TerminalId, code: i32) {
        for worker in self.workers.iter_mut().filter(|worker| worker.runs(id)) {
            let report = &mut worker.report;
            match report.record.state {
                State::Starting => report.failure = Some(Error::new(Code::FailedToStart, "no")),
                State::Running => {}
                _ => continue,
            }
            report.record.exit =
                Some(Exit { cause: Cause::Exited, code: Some(code), signal: None });
            (report.record.state, worker.has_news) = (State::Closing, true);
        }
    }

    pub fn kill_workers(&mut self, id: &TerminalId) {
        let own = self.workers.iter_mut().filter(|worker| worker.report.header.id == *id);
        own.for_each(|worker| worker.alive = false);
    }
}
