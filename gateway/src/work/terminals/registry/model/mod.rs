//! Drives the real registry and journal queues through a simulated world, one step at a time.
//!
//! A step is what one task does between two awaits, so a crash can fall between any two. `promises`
//! has what must hold after each. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer run.

mod calls;
mod client;
mod promises;
mod regressions;
mod storage;
mod supervisor;
mod worker;
mod world;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::world::World;

/// A number picks a terminal, in the order of the creates and wrapping around.
#[derive(Debug, Clone, Copy)]
enum Step {
    /// Clients see no replies, so a create with a key that was used before is a retry.
    Create {
        key: Option<u8>,
        shell: bool,
    },
    Split(u8),
    Rename(u8),
    MoveTab(u8),
    Close(u8),
    Restart(u8),
    /// Retention, down to so many ended terminals.
    Expire(u8),
    /// A client takes a new snapshot.
    Subscribe,

    Worker(u8),
    Supervisor(u8),
    /// The mirror's thread takes its queue, or writes one file.
    MirrorFile,
    /// It finishes a whole pass.
    Mirror,
    /// The store's driver takes one step. The store is stalled for as long as none comes.
    Store,
    /// The search for stray workers takes one step.
    Scan,
    /// Workers and supervisors go on until they have nothing to do, with or without the disks.
    Run {
        mirror: bool,
        store: bool,
    },

    /// The program exits with a code, or fails to start if it has not started yet.
    Exit(u8, i32),
    KillWorker(u8),
    KillStore,
    Crash,
    EmptyRuntimeDir,
    /// The gateway notices that its files have vanished.
    Renew,
    Reboot,
}

/// Each history leaves out some kinds of step, which makes long stalls and rare orders likely.
fn history() -> impl Strategy<Value = Vec<Step>> {
    use Step::*;
    let terminal = || 0..3u8;
    let key = || proptest::option::weighted(0.7, 0..2u8);
    let step = prop_oneof![
        4 => (key(), any::<bool>()).prop_map(|(key, shell)| Create { key, shell }),
        1 => terminal().prop_map(Split),
        1 => terminal().prop_map(Rename),
        1 => terminal().prop_map(MoveTab),
        2 => terminal().prop_map(Close),
        4 => terminal().prop_map(Restart),
        2 => (0..2u8).prop_map(Expire),
        1 => Just(Subscribe),
        6 => terminal().prop_map(Worker),
        8 => terminal().prop_map(Supervisor),
        3 => Just(MirrorFile),
        4 => Just(Mirror),
        8 => Just(Store),
        4 => Just(Scan),
        6 => any::<(bool, bool)>().prop_map(|(mirror, store)| Run { mirror, store }),
        4 => (terminal(), 0..2).prop_map(|(terminal, code)| Exit(terminal, code)),
        2 => terminal().prop_map(KillWorker),
        1 => Just(KillStore),
        4 => Just(Crash),
        1 => Just(EmptyRuntimeDir),
        1 => Just(Renew),
        1 => Just(Reboot),
    ];
    let steps = proptest::collection::vec(step.clone(), 0..120);
    (steps, proptest::collection::vec(step, 0..6)).prop_map(|(mut steps, left_out)| {
        let kinds: Vec<_> = left_out.iter().map(std::mem::discriminant).collect();
        steps.retain(|step| {
            matches!(step, Create { .. }) || !kinds.contains(&std::mem::discriminant(step))
        });
        steps
    })
}

fn play(steps: &[Step]) {
    let mut world = World::default();
    for step in steps {
        world.take(*step);
    }
    world.finish();
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    config.max_shrink_iters = 20_000;
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn there_is_one_truth_whatever_happens(steps in history()) {
        play(&steps);
    }
}
