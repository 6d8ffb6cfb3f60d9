//! Histories that once broke a promise.

use berth_shared::Code;
use berth_shared::ids::{RepoId, TerminalId};
use berth_shared::ipc::record::{AgentRecord, Key, Release, Spec, TerminalRecord};
use berth_shared::terminal::Agent;

use super::Step::{self, *};
use super::play;
use super::world::World;
use crate::work::terminals::registry::Registry;

const CREATE: Step = Create { key: Some(0), shell: false };
const RUN: Step = Run { mirror: true, store: true };
const RUN_WITHOUT_STORE: Step = Run { mirror: true, store: false };
const RUN_WITHOUT_MIRROR: Step = Run { mirror: false, store: true };

/// A refused call is no fault in the model, so this shows that its calls are not all refused.
#[test]
fn the_simulated_calls_take_effect() {
    let mut world = World::default();
    let steps = [CREATE, CREATE, Split(0), RUN, Exit(0, 1), RUN, Restart(0), Rename(0), RUN, Crash];
    steps.into_iter().for_each(|step| world.take(step));
    let registry = &world.gateway.registry;
    let runs: Vec<_> =
        registry.live().iter().map(|run| (run.incarnation, run.title.is_some())).collect();
    assert_eq!(runs, [(2, true), (1, false)]);
    assert_eq!(registry.layout.tabs().len(), 1);
}

#[test]
fn a_worker_that_was_never_launched_does_not_pass_for_started() {
    play(&[CREATE, Mirror, Crash]);
}

#[test]
fn a_failed_start_does_not_return_after_a_crash() {
    let fail = [CREATE, Mirror, Supervisor(0), Worker(0), Worker(0), Exit(0, 1)];
    play(&[&fail[..], &[RUN_WITHOUT_STORE, Crash]].concat());
}

#[test]
fn a_key_that_has_two_terminals_means_the_later() {
    play(&[CREATE, RUN, Reboot, CREATE, RUN, Crash, CREATE]);
}

#[test]
fn a_slow_search_for_strays_brings_back_nothing() {
    play(&[Scan, CREATE, RUN, Scan, Close(0), RUN, Expire(0), Scan]);
}

#[test]
fn a_restart_that_only_the_store_knows_is_supervised() {
    // The mirror does not learn that the first run was cleared, so that has a supervisor again.
    let ended = [CREATE, RUN, Exit(0, 1), RUN_WITHOUT_MIRROR, Mirror, RUN_WITHOUT_MIRROR];
    play(&[&ended[..], &[Restart(0), RUN_WITHOUT_MIRROR, Crash, Store, Store]].concat());
}

#[test]
fn a_stored_run_does_not_displace_one_that_is_alive() {
    let ended = [CREATE, RUN, Exit(0, 1), RUN];
    let only_stored = [Restart(0), RUN_WITHOUT_MIRROR, Crash, RUN_WITHOUT_MIRROR, Crash];
    play(&[&ended[..], &only_stored, &[Restart(0), RUN_WITHOUT_STORE, RUN]].concat());
}

#[test]
fn a_crash_in_the_middle_of_a_restart_keeps_the_earlier_exit() {
    let mut world = World::default();
    let steps = [CREATE, RUN, Exit(0, 7), RUN, Restart(0), Mirror, Crash, RUN];
    steps.into_iter().for_each(|step| world.take(step));
    let terminal = world.gateway.registry.terminals(false).remove(0);
    assert_eq!(terminal.exit.and_then(|exit| exit.code), Some(7));
}

#[test]
fn a_tab_that_was_replaced_does_not_return_from_the_mirror() {
    let mut world = World::default();
    let left = [Create { key: None, shell: true }, RUN];
    left.into_iter().for_each(|step| world.take(step));
    let first = world.gateway.registry.layout.tabs();
    // A shell that exits with 0 loses its tab, and a restart gives it a new one.
    let again = [Exit(0, 0), RUN_WITHOUT_STORE, Restart(0), RUN_WITHOUT_STORE];
    again.into_iter().for_each(|step| world.take(step));
    let second = world.gateway.registry.layout.tabs();
    assert_ne!(first, second);
    [Crash, RUN].into_iter().for_each(|step| world.take(step));
    assert_eq!(world.gateway.registry.layout.tabs(), second);
    assert_eq!(world.mirror.keys().filter(|key| matches!(key, Key::Tab(_))).count(), 1);
}

#[test]
fn a_child_that_waited_does_not_start_once_its_parent_is_released_with_its_children() {
    let mut world = World::default();
    world.take(CREATE);
    let plain = world.gateway.registry.live().remove(0);
    let child_of = |parent: Option<TerminalId>| {
        let agent = AgentRecord {
            shown: Agent {
                name: "a".into(),
                repo: RepoId::generate(),
                parent,
                borrows_worktree: false,
                released_at: None,
                warnings: Vec::new(),
            },
            prompt: None,
            owns_branch: true,
            release_after: None,
            release: None,
            takes_children: false,
        };
        let spec = Spec { agent: Some(Box::new(agent)), ..Spec::default() };
        TerminalRecord { id: TerminalId::generate(), spec, ..plain.clone() }
    };
    for (with_children, refusal) in [(false, None), (true, Some(Code::TerminalClosed))] {
        let mut registry = Registry::default();
        let parent = registry.create(child_of(None), None).unwrap();
        registry.begin_release(&parent, Release::default(), with_children, world.now());
        let started = registry.create(child_of(Some(parent)), None);
        assert_eq!(started.err().map(|error| error.code), refusal);
    }
}
