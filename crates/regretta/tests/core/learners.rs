use proptest::prelude::*;
use regretta::Learner;
use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::learners::{Constrained, DualSteps, DualUpdate, Ogd, PrimalDual, Step};
use regretta::numerics::vector::{advance, difference, dot, squared_distance};
use regretta::portfolio::Account;
use regretta::sets::BoxSet;

use crate::{all_sets, assert_near, draw, point_of, random, seeded};

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn lemma_2_holds_on_every_path(seed: u64, alpha in 0.1..3.0, noise in 0.0..3.0, horizon in 1..60) {
        let mut random = random(seed);
        for set in all_sets() {
            let mut learner = Ogd::new(set.clone(), Step::Paper { strong_convexity: alpha }).unwrap();
            let (comparator, mut regret, mut bound) = (point_of(&set, &mut random), 0.0, 0.0);
            for round in 1..=horizon {
                // The loss is alpha |x - target|^2 / 2.
                let (target, error) = (point_of(&set, &mut random), draw(&mut random, 3, noise));
                let played = learner.decide().to_vec();
                let gradient: Vec<f64> = difference(&played, &target).iter().zip(&error).map(|(offset, error)| alpha * offset + error).collect();
                regret += alpha / 2.0 * (squared_distance(&played, &target) - squared_distance(&comparator, &target));
                bound += dot(&gradient, &gradient) / (2.0 * alpha * f64::from(round)) + advance(&error, &played, &comparator);
                learner.observe(&gradient).unwrap();
            }
            prop_assert!(regret <= bound + 1e-8, "{set:?}: {regret} > {bound}");
        }
    }
}

#[test]
fn a_long_run_limit_is_not_a_hard_one() {
    let set = BoxSet::cube(1, 0.0, 1.0).unwrap();
    let steps = DualSteps::balanced(1.0, 1.0, 10_000).unwrap();
    let mut learner = PrimalDual::new(set.clone(), 1, steps, DualUpdate::DriftPlusPenalty).unwrap();
    let mut certifier = Certifier::new(set, 0.0, Gradients::Exact, 0.05)
        .unwrap()
        .with_constraints(1, ConstraintLaw::Recorded)
        .unwrap();
    for _ in 0..10_000 {
        let value = [learner.decide()[0] - 0.5];
        let feedback = Constrained::new(&[-1.0], &value, &[1.0]);
        certifier.record_constrained(learner.decide(), feedback).and(learner.observe(feedback)).unwrap();
    }
    let limits = certifier.limits().unwrap();
    assert_eq!((limits.worst_round, limits.infeasible), (0.5, false));
    assert!(
        limits.long_run_violation < 200.0 && limits.per_round_violation > 2.0 * limits.long_run_violation
    );
    assert_near(learner.multipliers()[0], 1.0, 0.5);
    // Every unit of violation buys a unit of loss, so the regret against 0.5 is negative.
    assert_near(certifier.certificate().value, -limits.totals[0], 0.1);
}

#[test]
fn a_trade_pays_once_on_each_side() {
    let mut account = Account::new(2, 0.01).unwrap();
    account.trade(&[0.5, 0.5], &[2.0, 1.0]).unwrap();
    assert_near(account.wealth(), 0.99 * 1.5, 1e-14);
    account.trade(&[0.5, 0.5], &[1.0, 1.0]).unwrap();
    assert_near(account.wealth(), 0.99 * 1.5 * (1.0 - 1.0 / 300.0), 1e-14);
}
