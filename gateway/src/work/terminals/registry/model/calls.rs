//! What clients ask for, as `api` puts it to the registry.

use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Spec, TerminalRecord};
use berth_shared::workspace::Direction;

use super::supervisor::Supervisor;
use super::world::World;
use crate::config::Retention;
use crate::work::terminals::registry::Placement;

impl World {
    pub fn create(&mut self, key: Option<u8>, shell: bool, beside: Option<TerminalId>) {
        let key = key.map(|key| key.to_string());
        let id: TerminalId = format!("t{:03}", self.ids.len()).parse().unwrap();
        let command = if shell { Vec::new() } else { vec!["make".to_owned()] };
        let spec = Spec { command, key: key.clone(), ..Spec::default() };
        let mut record = TerminalRecord::starting(id.clone(), spec, self.next_worker(), self.now());
        record.tmp_dir = Some("/tmp".into());
        let placement =
            beside.map(|beside| Placement { beside, direction: Direction::Right, ratio: 0.5 });
        let holder = self.apply(|registry, _| registry.create(record.clone(), placement));
        if let Some(key) = &key {
            self.check_retry(key, holder.as_ref().unwrap());
        }
        if holder.as_ref() == Ok(&id) {
            self.ids.push(id);
            self.launch(record);
        }
    }

    pub fn restart(&mut self, id: &TerminalId) {
        if self.is_hidden(id) {
            return;
        }
        let worker = self.next_worker();
        if let Ok(record) =
            self.apply(|registry, _| registry.restart(id, worker, "/tmp".into(), None, None))
        {
            self.launch(record);
        }
    }

    pub fn close(&mut self, id: &TerminalId) {
        self.apply(|registry, now| registry.close(id, now));
        self.witness_close(id);
    }

    pub fn rename(&mut self, id: &TerminalId) {
        let _ = self.apply(|registry, now| registry.rename(id, Some(now.to_string())));
    }

    pub fn move_tab(&mut self, id: &TerminalId) {
        let tabs = self.gateway.registry.layout.tabs();
        if let Some(tab) = tabs.iter().find(|tab| tab.root.terminals().contains(&id)) {
            self.apply(|registry, _| registry.layout.move_to(&tab.id, 0)).unwrap();
        }
    }

    pub fn expire(&mut self, count: usize) {
        let retention = Retention { count, age: Duration::from_millis(100), bytes: 0 };
        self.apply(|registry, now| registry.expire(&retention, now));
    }

    fn launch(&mut self, record: TerminalRecord) {
        self.spawn_worker(&record);
        self.supervise(Supervisor::launching(record, self.gateway.written));
    }
}
