//! The bound of `docs/proofs/baselines.md` for a predictor with a period.

use std::collections::VecDeque;

use rand::Rng;
use regretta::models::{Loss, Method};
use regretta::tasks::Task;
use regretta::tasks::learn::{Predictor, Row, When};

use crate::random;

const ROWS: usize = 300;

/// The loss above that of the target a cycle ago, from the predictions alone, and the predictor that paid it.
fn regret(seed: u64) -> (f64, Predictor) {
    let mut random = random(seed);
    let (period, unit) = (random.random_range(8..40), 10_f64.powi(random.random_range(-20..20)));
    let (delay, noise) = (random.random_range(0..8), [0.0, 0.01, 3.0][seed as usize % 3]);
    let mut targets: Vec<f64> = (0..period).map(|_| unit * random.random_range(-1.0..1.0)).collect();
    for round in period..ROWS {
        let jump = 1e4 * f64::from(seed.is_multiple_of(4) && random.random_bool(0.01));
        targets.push(targets[round - period] + unit * (jump + noise * random.random_range(-1.0..1.0)));
    }
    let mut predictor = Predictor::new(Loss::Squared.into(), Method::Auto).unwrap();
    predictor.start_seasons().unwrap();
    let (mut waiting, mut regret) = (VecDeque::new(), 0.0);
    for (round, &target) in targets.iter().enumerate() {
        let mut row = Row::from(vec![(0, random.random_range(-1.0..1.0))]);
        row.when = Some(Box::new(When { cycles: Some(round as f64 / period as f64), lead: None }));
        let ticket = predictor.decide(row).unwrap();
        let naive =
            round.checked_sub(period).or(round.checked_sub(delay + 1)).map_or(0.0, |then| targets[then]);
        regret += (ticket.expectation() - target).powi(2) - (naive - target).powi(2);
        waiting.push_back((ticket, target));
        for (ticket, target) in
            waiting.drain(..waiting.len() - if round + 1 < ROWS { delay.min(round + 1) } else { 0 })
        {
            predictor.observe(&ticket, &target).unwrap();
        }
    }
    (regret, predictor)
}

#[test]
fn the_bound_covers_the_target_a_cycle_ago_and_the_models_own_does_not() {
    let mut failures = 0;
    for seed in 0..100 {
        let (regret, predictor) = regret(seed);
        assert!(regret <= predictor.baseline_guarantee().value.unwrap(), "seed {seed}");
        assert!(predictor.validate().is_ok());
        failures += u32::from(regret > predictor.model().baseline_guarantee().value.unwrap());
    }
    assert!(failures > 0);
}
