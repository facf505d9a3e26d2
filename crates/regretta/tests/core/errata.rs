//! The counterexamples to the paper. The one to Corollary 2 needs the simulator, and is with its tests.

use rand::Rng;
use regretta::Learner;
use regretta::bounds::{ConstrainedProblem, ConstraintConstants, Problem, lower};
use regretta::learners::{Averaged, Constrained, DualSteps, DualUpdate, Ogd, PrimalDual, Step};
use regretta::sets::Ball;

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

#[test]
fn playing_zero_beats_theorem_2_however_many_epochs_there_are() {
    let cost = lower::epoch_cost(&Problem::new(1.0, 2.0, 0.3, 1.0, 1, 2000, 0.05).unwrap());
    // The worst case moves every epoch's minimiser, by sqrt(4 r_0 / length). The best fixed point is their mean.
    let static_regret = |epochs: i32| {
        let lengths = (0..epochs).map(|epoch| 2.0_f64.powi(epoch));
        let pull: f64 = lengths.clone().map(|length| (4.0 * cost * length).sqrt()).sum();
        pull * pull / (2.0 * lengths.sum::<f64>())
    };
    assert!((1..200).all(|epochs| static_regret(epochs) <= 11.66 * cost));
    assert_near(static_regret(199), 11.66 * cost, 0.01 * cost);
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
