//! The certificates of partial feedback and the intervals' limit: each holds at its confidence, and a wrong version
//! or a run that breaks one of its conditions does not.

mod actions;
mod allocations;
mod batches;
mod intervals;
mod lifts;
mod logs;
mod values;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

const DELTA: f64 = 0.05;
const TRIALS: u64 = 100;

fn trials() -> impl Iterator<Item = ChaCha8Rng> {
    (0..TRIALS).map(ChaCha8Rng::seed_from_u64)
}

fn miss_rate(misses: impl FnMut(ChaCha8Rng) -> bool) -> f64 {
    trials().map(misses).filter(|&missed| missed).count() as f64 / TRIALS as f64
}

#[track_caller]
fn assert_covers(case: &str, misses: impl FnMut(ChaCha8Rng) -> bool) {
    let rate = miss_rate(misses);
    assert!(rate <= DELTA, "{case}: the certificate missed in {rate} of the trials");
}

#[track_caller]
fn assert_fails(case: &str, misses: impl FnMut(ChaCha8Rng) -> bool) {
    let rate = miss_rate(misses);
    assert!(rate >= 4.0 * DELTA, "{case}: the wrong version missed in only {rate} of the trials");
}

/// Certificates are read in the first rounds, and then whenever the rounds have doubled.
fn is_look(round: u64) -> bool {
    round < 8 || round.is_power_of_two()
}

fn quantile(mut values: Vec<f64>, level: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(level * values.len() as f64) as usize]
}
