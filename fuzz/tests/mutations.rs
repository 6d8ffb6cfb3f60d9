//! Every target takes its samples, and seeded mutations of them.

use berth_fuzz::TARGETS;
use fastrand::Rng;

const MUTANTS: usize = 3_000;
const EDGES: &[&str] = &["0", "-1", "65536", "4294967296", "18446744073709551615", "1e308", "null"];

fn mutate(bytes: &mut Vec<u8>, samples: &[Vec<u8>], rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    let place = at..bytes.len().min(at + rng.usize(..4));
    let other = &samples[rng.usize(..samples.len())];
    let piece = &other[rng.usize(..other.len())..];
    let new = match rng.u8(..4) {
        0 => Vec::new(),
        1 => place.clone().map(|_| rng.u8(..)).collect(),
        2 => EDGES[rng.usize(..EDGES.len())].into(),
        _ => piece[..piece.len().min(rng.usize(..24))].to_vec(),
    };
    bytes.splice(place, new);
}

#[test]
fn no_mutation_of_a_sample_breaks_a_parser() {
    for target in TARGETS {
        let (samples, mut rng) = ((target.samples)(), Rng::with_seed(1));
        let mutants = (0..MUTANTS).map(|_| {
            let mut bytes = samples[rng.usize(..samples.len())].clone();
            (0..rng.u8(1..5)).for_each(|_| mutate(&mut bytes, &samples, &mut rng));
            bytes
        });
        for bytes in samples.iter().cloned().chain(mutants) {
            let outcome = std::panic::catch_unwind(|| (target.check)(&bytes));
            assert!(outcome.is_ok(), "{} fails on b\"{}\"", target.name, bytes.escape_ascii());
        }
    }
}
