//! The library's tests, in one binary to keep linking short.

mod bounds;
mod certificates;
mod combine;
mod conformance;
mod errata;
mod learners;
mod models;
mod regret_bounds;
mod sets;

use proptest::test_runner::{Config, RngSeed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::sets::{AnySet, Ball, Set};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

fn draw(random: &mut ChaCha8Rng, dimension: usize, size: f64) -> Vec<f64> {
    (0..dimension).map(|_| size * random.random_range(-1.0..1.0)).collect()
}

fn point_of(set: &AnySet, random: &mut ChaCha8Rng) -> Vec<f64> {
    let mut point = draw(random, set.dimension(), set.diameter());
    regretta::numerics::vector::add_scaled(&mut point, 1.0, set.enclosing_ball().centre());
    set.project(&mut point);
    point
}

/// One set of each kind in three dimensions. The box leaves out the origin, and one ball is far from it.
fn all_sets() -> Vec<AnySet> {
    let described = [
        "ball:2",
        "box:0.6:1",
        "simplex",
        "capped-simplex:0.5",
        "l1:1.5",
        "polytope:-1:1:1,1,0<=0.5;-1,2,1<=1",
    ];
    let far = Ball::centred(vec![1e4, -1e4, 3.0], 1.0).unwrap();
    described.iter().map(|text| AnySet::parse(text, 3).unwrap()).chain([far.into()]).collect()
}

#[track_caller]
fn assert_near(found: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    let found = found.into().expect("there is no value");
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}
