//! The counterexamples to the paper. The one to Corollary 2 needs the simulator, and is with its tests.

use rand::Rng;
use regretta::Learner;
use regretta::bounds::{ConstrainedProblem, ConstraintConstants, Problem, lower};
use regretta::learners::{Averaged, Constrained, DualSteps, DualUpdate, Ogd, PrimalDual, Step};
use regretta::sets::{Ball, BoxSet};

use crate::{assert_near, random};

fn line() -> Ball {
    Ball::new(1, 1.0).unwrap()
}

fn paper_descent() -> Averaged<Ogd<Ball>> {
    Averaged::new(Ogd::new(line(), Step::Paper { strong_convexity: 1.0 }).unwrap())
}

#[test]
fn theorem_3_has_linear_regret() {
    for (horizon, expected) in [(100, 68.06), (10_000, 6678.07), (1_000_000, 666_778.07)] {
        let steps = DualSteps::as_printed(2.0, 1.0, 3.0, 1.0, horizon).unwrap();
        let (mut learner, mut regret) =
            (PrimalDual::new(line(), 1, steps, DualUpdate::Observed).unwrap(), 0.0);
        for _ in 0..horizon {
            regret += 1.0 - learner.decide()[0];
            learner.observe(Constrained::new(&[-1.0], &[learner.decide()[0] - 2.0], &[1.0])).unwrap();
        }
        assert_near(regret, expected, 0.01);
        assert_eq!(learner.multipliers(), [0.0]);
    }
}

#[test]
fn theorem_2_has_a_wrong_constant_and_an_empty_range() {
    assert_near(lower::chernoff_exponent(), 0.0482384, 1e-7);
    let least_delta = |horizon| {
        lower::theorem_2_as_printed(&Problem::new(1.0, 2.0, 0.3, 1.0, 1, horizon, 0.05).unwrap()).terms["least_delta"]
    };
    assert!(least_delta(2000) > 0.25 && least_delta(447_000_000) > 0.25 && least_delta(449_000_000) < 0.25);
}

/// The static regret and the regret against each epoch's minimiser of playing 0 on the paper's construction,
/// with noise 0.3 on [0, 1]. Bit `k` of `moved` says whether the minimiser of epoch `k` is away from 0.
fn on_epochs(epochs: u32, moved: u32) -> (f64, f64) {
    let mut learner = Ogd::new(BoxSet::cube(1, 0.0, 1.0).unwrap(), Step::Constant { size: 0.0 }).unwrap();
    let mut targets = Vec::new();
    for epoch in 0..epochs {
        let shift = 0.3 * (2.0 * std::f64::consts::LN_2 / f64::from(1 << epoch)).sqrt();
        targets.extend(vec![shift * f64::from(moved >> epoch & 1); 1 << epoch]);
    }
    let mut paid = 0.0;
    for target in &targets {
        let miss = learner.decide()[0] - target;
        paid += miss * miss / 2.0;
        learner.observe(&[miss]).unwrap();
    }
    let best = targets.iter().sum::<f64>() / targets.len() as f64;
    (paid - targets.iter().map(|target| (best - target).powi(2) / 2.0).sum::<f64>(), paid)
}

#[test]
fn playing_zero_beats_theorem_2_however_many_epochs_there_are() {
    let cost = lower::epoch_cost(&Problem::new(1.0, 2.0, 0.3, 1.0, 1, 2000, 0.05).unwrap());
    assert!((0..1 << 8).all(|moved| on_epochs(8, moved).0 <= 11.66 * cost));
    // With every minimiser moved, each epoch costs 2 r_0 against its own, yet the static regret levels off.
    for epochs in [16, 20] {
        let (static_regret, epoch_regret) = on_epochs(epochs, u32::MAX);
        assert_near(epoch_regret, 2.0 * cost * f64::from(epochs), 1e-9);
        assert!((11.5 * cost..=11.66 * cost).contains(&static_regret), "{}", static_regret / cost);
    }
}

#[test]
fn corollary_1_has_its_inequality_backwards_and_lemma_6_needs_no_logarithm() {
    let (mut random, trials) = (random(1), 20_000);
    let (mut hindsight, mut stochastic, mut error) = (0.0, 0.0, 0.0);
    for _ in 0..trials {
        let (mut learner, mut paid, mut sum) =
            (Ogd::new(line(), Step::Paper { strong_convexity: 1.0 }).unwrap(), 0.0, 0.0_f64);
        for _ in 0..1000 {
            let target = if random.random() { 1.0 } else { -1.0 };
            let miss = learner.decide()[0] - target;
            (paid, sum) = (paid + miss * miss / 2.0, sum + target);
            learner.observe(&[miss]).unwrap();
        }
        stochastic += (paid - 500.0) / f64::from(trials);
        hindsight += (paid - 500.0 + sum * sum / 2000.0) / f64::from(trials);
        error += learner.decide()[0].powi(2) / f64::from(trials);
    }
    assert_near(hindsight, 4.24, 0.05);
    assert_near(stochastic, 3.74, 0.05);
    assert!(
        error
            <= regretta::bounds::lemmas::iterate_error(
                &Problem::new(1.0, 2.0, 0.0, 2.0, 1, 1000, 0.05).unwrap()
            )
    );
}

#[test]
fn corollary_3_fails_where_it_claims_to_be_sure() {
    let claim =
        Problem::new(1.0, 2.0, 0.0, 2.0, 1, 20, 0.05).unwrap().corollary_3_as_printed().reference.unwrap();
    // The last of the twenty signs moves no decision.
    let fails = |signs: &u32| {
        let mut learner = paper_descent();
        for round in 0..20 {
            learner.observe(&[learner.decide()[0] - f64::from(signs >> round & 1) * 2.0 + 1.0]).unwrap();
        }
        learner.average()[0].powi(2) / 2.0 > claim
    };
    assert_eq!((0..1 << 19).filter(fails).count(), 1 << (19 - 13));
}

#[test]
fn no_printed_formula_has_a_value() {
    let problem = Problem::new(1.0, 3.0, 0.15, 2.0, 5, 1000, 0.05).unwrap();
    let constants = ConstraintConstants::new(5, 1.5, 3.0, 0.8, 0.15).unwrap();
    let joint = ConstrainedProblem::new(1.5, 2.0, constants, 1000, 0.05).unwrap().theorem_3_as_printed();
    let corollary_1 = problem.corollary_1_as_printed(1.0).unwrap();
    for formula in [
        joint.regret,
        joint.violation,
        corollary_1,
        problem.corollary_3_as_printed(),
        lower::theorem_2_as_printed(&problem),
    ] {
        assert!(
            formula.value.is_none() && formula.reason.is_some() && formula.reference.is_some(),
            "{formula:?}"
        );
    }
}
