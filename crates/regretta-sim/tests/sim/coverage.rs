//! Each guarantee keeps its confidence, in a setting where a deliberately wrong version of it does not.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::Guarantee;
use regretta::bounds::{Problem, lower};
use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::learners::Constrained;
use regretta::sets::BoxSet;
use regretta_sim::scenario::{Constraint, Constraints, Costs, Law, Learner, LearnerName, Losses};
use regretta_sim::statistics::Rate;
use regretta_sim::{Finding, Findings, Metric, Plan, Scenario};

use crate::{findings, findings_of, scenario};

/// The whole 95% interval of the miss rate is below 0.05.
#[track_caller]
fn assert_covers(finding: &Finding) {
    assert!(finding.guarantee.value.is_some() && !finding.guarantee.capped, "{finding:?}");
    assert!(finding.miss_interval.unwrap()[1] < 0.05, "{finding:?}");
}

/// The whole interval is above 0.05.
#[track_caller]
fn assert_fails(interval: impl Into<Option<[f64; 2]>>) {
    let interval = interval.into().unwrap();
    assert!(interval[0] > 0.05, "{interval:?}");
}

fn bound<'a>(found: &'a Findings, key: &str) -> &'a Finding {
    &found.bounds.iter().chain(&found.lower_bounds).find(|(held, _)| *held == key).unwrap().1
}

/// The bound `key` holds, and the number that `wrong` makes of it does not.
#[track_caller]
fn assert_only_the_right_one_covers(found: &Findings, key: &str, wrong: impl Fn(&Guarantee) -> f64) {
    let finding = bound(found, key);
    assert_covers(finding);
    assert_fails(found.distributions[&finding.on].rate_above(wrong(&finding.guarantee)).interval);
}

#[test]
fn c1_and_c2_cover_unless_they_are_told_too_little_noise() {
    let switching = Scenario { trials: 20_000, ..scenario(Costs::Switching, 0.9, 0.3, LearnerName::Paper) };
    let (right, wrong) =
        (findings(&switching), findings_of(&Plan::misinformed(switching, 0.3 / 4.0).unwrap()));
    for (metric, about) in [(Metric::Certificate, 0.08), (Metric::OneComparatorCertificate, 0.16)] {
        assert_covers(&right.certificates[&metric]);
        assert_fails(wrong.certificates[&metric].miss_interval);
        assert!((wrong.certificates[&metric].miss_rate.unwrap() - about).abs() < 0.025);
    }
}

#[test]
fn an_adaptive_adversary_breaks_c2_and_not_c1() {
    let learner = Learner { step: Some(0.0), ..LearnerName::Constant.into() };
    let found = findings(&Scenario {
        dimension: 50,
        learner,
        ..scenario(Costs::Adaptive, 0.9, 0.3, LearnerName::Constant)
    });
    let [every, one] =
        [Metric::Certificate, Metric::OneComparatorCertificate].map(|metric| &found.certificates[&metric]);
    assert_covers(every);
    assert_eq!(every.miss_rate, Some(0.0));
    assert!(one.miss_rate.unwrap() > 0.99 && one.guarantee.value.is_none());
}

/// A simulation marks its assumptions as enforced. The constants that they quote must then be the scenario's.
#[test]
fn the_assumptions_that_a_simulation_enforces_quote_its_true_constants() {
    let mut loud =
        Scenario { trials: 1, set: "ball:2".into(), ..scenario(Costs::Sphere, 0.5, 0.7, LearnerName::Paper) };
    loud.losses.strong_convexity = 3.0;
    let found = findings(&loud);
    let quotes = |finding: &Finding, text: &str| {
        finding.guarantee.assumptions.iter().any(|assumption| assumption.statement.contains(text))
    };
    for finding in [&found.certificates[&Metric::Certificate], bound(&found, "theorem_1")] {
        assert!(
            quotes(finding, "are 3-strongly convex") && quotes(finding, "scale at most 0.7"),
            "{finding:?}"
        );
    }
    // The longest gradient is 3 x 2 + 0.5.
    assert!(quotes(bound(&found, "theorem_1"), "norm at most 6.5"));
    assert!(quotes(bound(&found, "theorem_1"), "the horizon 400"));
}

#[test]
fn heavy_tails_withdraw_every_guarantee() {
    let mut heavy = scenario(Costs::Independent, 1.0, 0.3, LearnerName::Paper);
    heavy.noise.law = Law::Student;
    let found = findings(&Scenario { trials: 100, ..heavy });
    let mut all = found.certificates.values().chain(found.bounds.iter().map(|(_, finding)| finding));
    assert!(all.all(|finding| finding.guarantee.value.is_none() && finding.guarantee.reason.is_some()));
}

#[test]
fn c3_and_the_stopping_rule_cover_and_leaving_out_the_noise_does_not() {
    let mut sampled = Scenario {
        dimension: 1,
        horizon: 4000,
        stop_at: Some(0.1),
        ..scenario(Costs::Independent, 0.5, 1.0, LearnerName::Paper)
    };
    sampled.noise.law = Law::Rademacher;
    let right = findings(&sampled);
    assert_covers(&right.certificates[&Metric::BoundedCertificate]);
    assert_covers(&right.certificates[&Metric::RiskCertificate]);
    assert!(right.distributions[&Metric::StoppingRound].median() < 4000.0);
    assert!(right.distributions[&Metric::RiskAtStop].rate_above(0.1).interval[1] < 0.05);
    assert_fails(
        findings_of(&Plan::misinformed(sampled, 0.0).unwrap()).certificates[&Metric::Certificate]
            .miss_interval,
    );
}

/// How often a certificate, read in every round, is ever below the regret against 0.5 of playing 0 on [0, 1].
/// The loss is -x and the constraint x <= 0.5, and one of the two is seen with noise of size 1.
fn ever_misses(certifier: &Certifier<BoxSet>, noisy_loss: bool) -> [f64; 2] {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let misses = |_: &u32| {
        let mut certifier = certifier.clone();
        (1..=100).any(|round| {
            let noise = if random.random() { 1.0 } else { -1.0 };
            if noisy_loss {
                certifier.record(&[0.0], &[noise - 1.0]).unwrap();
            } else {
                certifier
                    .record_constrained(&[0.0], Constrained::new(&[-1.0], &[noise - 0.5], &[1.0]))
                    .unwrap();
            }
            let regret = f64::from(round) * if noisy_loss { 1.0 } else { 0.5 };
            certifier.certificate().value.is_none_or(|value| value < regret - 1e-9)
        })
    };
    Rate::new((0..300).filter(misses).count() as u64, 300).interval
}

fn on_the_unit_interval(gradients: Gradients) -> Certifier<BoxSet> {
    Certifier::new(BoxSet::cube(1, 0.0, 1.0).unwrap(), 0.0, gradients, 0.05).unwrap()
}

#[test]
fn c1_to_c3_hold_in_all_rounds_at_once() {
    for gradients in [
        Gradients::Noisy { noise: 1.0 },
        Gradients::NoisyOneComparator { noise: 1.0 },
        Gradients::Bounded { gradient_bound: 2.0 },
    ] {
        assert!(ever_misses(&on_the_unit_interval(gradients), true)[1] < 0.05, "{gradients:?}");
    }
    assert_fails(ever_misses(&on_the_unit_interval(Gradients::Noisy { noise: 0.25 }), true));
}

#[test]
fn c4_holds_in_all_rounds_at_once_unless_it_ignores_the_noise() {
    let under = |law| on_the_unit_interval(Gradients::Exact).with_constraints(1, law).unwrap();
    assert!(ever_misses(&under(ConstraintLaw::Independent { noise: 1.0 }), false)[1] < 0.05);
    assert_fails(ever_misses(&under(ConstraintLaw::Recorded), false));
}

#[test]
fn c4_covers_at_a_named_horizon_unless_it_is_told_too_little_noise() {
    let constrained = Scenario { trials: 2000, ..Scenario::constrained() };
    assert_covers(&findings(&constrained).certificates[&Metric::Certificate]);
    assert_fails(
        findings_of(&Plan::misinformed(constrained, 0.05).unwrap()).certificates[&Metric::Certificate]
            .miss_interval,
    );
}

#[test]
fn b1_and_azuma_cover_and_their_descent_terms_alone_do_not() {
    let mut switching = Scenario {
        dimension: 1,
        horizon: 100_000,
        trials: 1000,
        certificates: false,
        ..scenario(Costs::Switching, 0.9, 0.5, LearnerName::Paper)
    };
    switching.noise.law = Law::Rademacher;
    let found = findings(&switching);
    assert_covers(bound(&found, "theorem_1"));
    assert_covers(bound(&found, "azuma"));
    assert_only_the_right_one_covers(&found, "theorem_1_plus", |bound| bound.terms["descent"]);
    assert_fails(
        found.distributions[&Metric::Regret]
            .rate_above(bound(&found, "azuma").guarantee.terms["descent"])
            .interval,
    );
    // B2 has no square root, so it is false for this step.
    let damped = Problem::new(1.0, 1.9, 0.5, 2.0, 1, 100_000, 0.05).unwrap();
    assert_fails(
        found.distributions[&Metric::Regret]
            .rate_above(damped.damped(damped.best_damping()).unwrap().value.unwrap())
            .interval,
    );
    assert_covers(bound(&findings(&Scenario { learner: LearnerName::Damped.into(), ..switching }), "damped"));
}

#[test]
fn b1_and_b2_cover_loud_noise_and_their_noiseless_values_do_not() {
    let noiseless = Problem::new(1.0, 1.0, 0.0, 2.0, 5, 4000, 0.05).unwrap();
    let loud = |learner| {
        findings(&Scenario {
            horizon: 4000,
            certificates: false,
            ..scenario(Costs::Fixed, 0.0, 1.0, learner)
        })
    };
    assert_only_the_right_one_covers(&loud(LearnerName::Paper), "theorem_1", |_| {
        noiseless.theorem_1().value.unwrap()
    });
    assert_only_the_right_one_covers(&loud(LearnerName::Damped), "damped", |bound| {
        noiseless.damped(bound.terms["damping"]).unwrap().value.unwrap()
    });
}

#[test]
fn b3_covers_and_fails_without_its_noise_terms() {
    let found = findings(&scenario(Costs::Independent, 0.2, 1.0, LearnerName::Paper));
    let wrong = Problem::new(1.0, 1.2, 0.0, 2.0, 5, 400, 0.05).unwrap().independent(0.0).unwrap();
    for (key, wrong) in [
        ("pseudo_regret", wrong.pseudo_regret),
        ("excess_risk", wrong.excess_risk),
        ("stochastic_regret", wrong.stochastic_regret),
        ("independent_regret", wrong.regret),
    ] {
        assert_only_the_right_one_covers(&found, key, |_| wrong.value.unwrap());
    }
}

#[test]
fn b4_covers_and_is_false_for_the_printed_step() {
    let given = vec![Constraint { normal: vec![1.0], limit: 0.6, curvature: 0.0 }];
    let run = |name, step, dual_step| {
        findings(&Scenario {
            horizon: 200_000,
            trials: 128,
            dimension: 1,
            certificates: false,
            losses: Losses { costs: Costs::Fixed, size: -1.0, strong_convexity: 0.0, ..Losses::default() },
            learner: Learner { step, dual_step, ..Learner::from(name) },
            constraints: Some(Constraints { given: given.clone(), clip: 1.0, ..Constraints::default() }),
            ..Scenario::constrained()
        })
    };
    let (printed, unpriced) =
        (run(LearnerName::Paper, None, None), run(LearnerName::PrimalDual, None, Some(1e-9)));
    for name in [LearnerName::PrimalDual, LearnerName::DriftPlusPenalty] {
        let found = run(name, None, None);
        for (key, other_learner) in [("primal_dual_regret", &printed), ("primal_dual_violation", &unpriced)] {
            let finding = bound(&found, key);
            assert_covers(finding);
            assert_fails(
                other_learner.distributions[&finding.on]
                    .rate_above(finding.guarantee.value.unwrap())
                    .interval,
            );
        }
    }
}

#[test]
fn b5_covers_and_needs_both_its_terms() {
    for name in [LearnerName::OnePoint, LearnerName::TwoPoint] {
        for (radius, kept) in [(0.9, "estimation"), (0.01, "bias")] {
            let learner = Learner { probe_radius: Some(radius), ..name.into() };
            let mut probing = Scenario {
                horizon: 200_000,
                trials: 128,
                certificates: false,
                learner,
                ..Scenario::bandit()
            };
            // With a narrow probe the bound is useful only on a long run, which the cap hides; so test the terms.
            probing.noise.scale = if kept == "bias" { 3.0 } else { 0.3 };
            let found = findings(&probing);
            let finding = bound(&found, "bandit");
            assert!(finding.miss_interval.unwrap()[1] < 0.05);
            assert_fails(
                found.distributions[&Metric::Regret].rate_above(finding.guarantee.terms[kept]).interval,
            );
        }
        assert_covers(bound(
            &findings(&Scenario { horizon: 20_000, trials: 128, learner: name.into(), ..Scenario::bandit() }),
            "bandit",
        ));
    }
}

#[test]
fn n1_holds_against_each_epochs_minimiser_and_not_against_one_point() {
    // A gradient learner that stays at 0 uses no feedback, so it is a one-point learner too.
    let idle = Scenario {
        horizon: (1 << 16) - 1,
        trials: 1000,
        certificates: false,
        learner: Learner { step: Some(0.0), ..LearnerName::Constant.into() },
        ..Scenario::epochs()
    };
    let (found, problem) =
        (findings(&idle), Problem::new(1.0, 1.0, 0.3, 1.0, 1, idle.horizon, 0.05).unwrap());
    let (right, printed) = (
        lower::epochs(&problem),
        lower::theorem_2_as_printed(&Problem::new(1.0, 1.0, 0.3, 1.0, 1, idle.horizon, 0.005).unwrap()),
    );
    assert!(
        found.distributions[&Metric::EpochRegret].rate_above(right.value.unwrap()).interval[0]
            > right.confidence
    );
    assert_eq!(found.distributions[&Metric::Regret].rate_above(printed.reference.unwrap()).value, 0.0);
    let probing = findings(&Scenario::epochs());
    assert!(
        1.0 - bound(&probing, "epochs").miss_interval.unwrap()[1]
            > bound(&probing, "epochs").guarantee.confidence
    );
}

#[test]
fn n2_is_reached_on_one_of_its_two_losses_and_ten_times_it_is_not() {
    let problem = Problem::new(1.0, 2.0, 0.3, 2.0, 1, 2000, 0.05).unwrap();
    let idle = Learner { step: Some(0.0), ..LearnerName::Constant.into() };
    for (bound, active) in [
        (lower::gradients(&problem), LearnerName::Paper.into()),
        (lower::values(&problem), Scenario::bandit().learner),
    ] {
        let regret = bound.value.unwrap();
        let reached = |learner: Learner, level: f64| {
            let on_loss = |sign: f64| {
                let losses = Losses {
                    costs: Costs::Fixed,
                    size: sign * (regret / 1000.0).sqrt(),
                    ..Losses::default()
                };
                let found = findings(&Scenario {
                    trials: 500,
                    certificates: false,
                    losses,
                    learner,
                    ..Scenario::bandit()
                });
                found.distributions[&Metric::Regret].rate_above(level * (1.0 - 1e-9)).value
            };
            on_loss(1.0).max(on_loss(-1.0))
        };
        assert!(reached(idle, regret) >= 0.05 && reached(active, regret) >= 0.05);
        assert!(reached(idle, 10.0 * regret) < 0.05);
    }
}
