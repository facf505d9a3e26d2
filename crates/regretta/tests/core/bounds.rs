//! Test vectors, worked out apart from this code.

use regretta::bounds::{
    BanditProblem, ConstrainedProblem, ConstraintConstants, Probes, Problem, lemmas, lower,
};
use regretta::learners::{DualSteps, DualUpdate};

use crate::assert_near;

fn experiment_1(noise: f64) -> Problem {
    Problem::new(1.0, 3.0, noise, 2.0, 5, 1000, 0.05).unwrap()
}

#[test]
fn b1_b2_and_azuma() {
    for (noise, expected) in [
        (0.03, [49.3, 42.7, 75.1, 38.2]),
        (0.15, [113.2, 71.6, 91.9, 49.9]),
        (0.3, [213.9, 109.0, 115.6, 66.5]),
        (1.5, [1845.0, 454.8, 410.8, 286.3]),
    ] {
        let problem = experiment_1(noise);
        let [half, best] = [0.5, problem.best_damping()].map(|damping| problem.damped(damping).unwrap());
        for (bound, expected) in
            [problem.theorem_1(), problem.theorem_1_plus(), half, best].iter().zip(expected)
        {
            assert_near(bound.value, expected, 0.05);
            assert_near(bound.value, bound.terms["descent"] + bound.terms["deviation"], 1e-9);
        }
        let azuma = problem.azuma(None).unwrap();
        assert_eq!(azuma.value, None);
        assert_near(azuma.reference, 500.0, 0.05);
    }
}

#[test]
fn b3() {
    // Each of its two, three or five events gets 0.01.
    let bounds = |events: f64| {
        Problem::new(1.0, 2.0, 0.3, 2.0, 1, 1000, 0.01 * events).unwrap().independent(1.0).unwrap()
    };
    assert_near(bounds(2.0).pseudo_regret.terms["descent"], 24.8586, 1e-4);
    assert_near(bounds(2.0).pseudo_regret.value, 59.3910, 1e-4);
    assert_near(bounds(2.0).excess_risk.value, 0.059391, 1e-7);
    assert_near(bounds(3.0).stochastic_regret.value, 34.7814, 1e-4);
    assert_near(bounds(5.0).regret.value, 43.7335, 1e-4);
}

#[test]
fn b4() {
    let constants = ConstraintConstants::new(1, 1.0, 2.0, 0.5, 0.5).unwrap();
    let problem = ConstrainedProblem::new(1.0, 2.0, constants, 10_000, 0.05).unwrap();
    let bound = |step, update| problem.primal_dual(DualSteps::new(step, 0.01).unwrap(), update);
    for (bound, [norm, regret, violation]) in [
        (bound(0.02, DualUpdate::DriftPlusPenalty), [8.582956, 2165.6526, 2774.8868]),
        (bound(0.005, DualUpdate::Observed), [8.719029, 4145.6210, 871.9029]),
    ] {
        assert_near(bound.regret.terms["multiplier_norm"], norm, 1e-6);
        assert_near(bound.regret.value, regret, 1e-4);
        assert_near(bound.violation.value, violation, 1e-4);
    }
    assert!(bound(0.1, DualUpdate::Observed).regret.reason.unwrap().contains("too long"));
}

#[test]
fn b5() {
    let problem = Problem::new(1.0, 1.3, 0.3, 2.0, 1, 20_000, 0.05).unwrap();
    let bandit = BanditProblem::new(problem, 1.0, 1.0, Probes::One { value_bound: 0.845 }).unwrap();
    assert_near(bandit.best_radius(), 0.0849, 5e-5);
    assert_near(bandit.bound(bandit.best_radius()).unwrap().value, 9933.94, 0.01);
}

#[test]
fn n2() {
    let problem = Problem::new(1.0, 2.0, 0.3, 2.0, 1, 2000, 0.05).unwrap();
    assert_near(lower::values(&problem).value, 3.86, 0.005);
    assert_near(lower::gradients(&problem).value, 0.09 * 0.9 * 19.0_f64.ln() / 4.0, 1e-12);
}

#[test]
fn the_lemmas() {
    let problem = experiment_1(0.5);
    assert_near(lemmas::freedman_tail(10.0, 20.0, 1.5).unwrap(), (-2.0_f64).exp(), 1e-15);
    assert_near(lemmas::freedman_threshold(8.0, 3.0, (-1.0_f64).exp()).unwrap(), 6.0, 1e-12);
    assert_near(lemmas::noise_norm(0.5, 5, 1000, 0.05).unwrap(), 0.5 * (10.0 * 2e5_f64.ln()).sqrt(), 1e-12);
    assert_near(lemmas::bandit_divergence(&problem, 0.1).unwrap(), 80.0, 1e-9);
    assert_near(lemmas::iterate_error(&problem), 0.01025, 1e-12);
    assert_near(lemmas::iterate_error_as_printed(&problem), 0.0205 * (1.0 + 1000.0_f64.ln()), 1e-12);
}

#[test]
fn impossible_constants_are_refused_and_useless_bounds_capped() {
    assert!(Problem::new(1.0, 0.9, 0.1, 2.0, 1, 10, 0.05).is_err());
    assert!(Problem::new(1.0, 3.0, f64::NAN, 2.0, 1, 10, 0.05).is_err());
    let bound = experiment_1(100.0).theorem_1();
    assert_eq!((bound.value, bound.capped), (Some(6000.0), true));
}
