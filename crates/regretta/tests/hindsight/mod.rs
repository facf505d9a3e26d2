//! The certain guarantees C0, C5, C10 and S1: each holds on every seeded run, and a wrong version of it does not.

mod capacity;
mod portfolio;
mod regression;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

const SEEDS: u64 = 40;

fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// `run` gives a truth, its certificate, and a wrong certificate.
#[track_caller]
fn assert_only_the_right_one_holds(run: impl Fn(u64) -> [f64; 3]) {
    let mut wrong_misses = 0;
    for seed in 0..SEEDS {
        let [truth, right, wrong] = run(seed);
        let rounding = 1e-9 * (1.0 + truth.abs());
        assert!(right >= truth - rounding, "seed {seed}: {right} is below {truth}");
        wrong_misses += u64::from(wrong < truth - rounding);
    }
    assert!(wrong_misses > SEEDS / 4, "the wrong version missed only {wrong_misses} times");
}
