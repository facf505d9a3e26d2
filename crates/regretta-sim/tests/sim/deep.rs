//! Deep tails against exact quantiles and against plain trials.

use std::num::NonZeroUsize;

use regretta_sim::deep::{Obstacle, Population};
use regretta_sim::scenario::{Constraints, Costs, DeepTail, Law, LearnerName, Noise};
use regretta_sim::{Level, Machine, Metric, Plan, Scenario};

use crate::{findings, scenario};

fn deep(scenario: Scenario, depth: f64, populations: u64, chains: usize) -> Scenario {
    let deep_tail = Some(DeepTail { populations, chains, depth: Some(depth) });
    Scenario { deep_tail, certificates: false, ..scenario }
}

#[test]
fn a_quadratic_form_in_normal_draws_has_its_exact_quantiles() {
    let untouched = Scenario {
        horizon: 200,
        trials: 1,
        set: "ball:1000".into(),
        ..scenario(Costs::Fixed, 0.0, 1.0, LearnerName::Paper)
    };
    let found = findings(&deep(untouched, 1e-12, 16, 128));
    for (delta, exact) in [(1e-2, 29.80), (1e-6, 59.14), (1e-9, 79.90), (1e-12, 100.28)] {
        let quantile = found.deep_tails[&Metric::Regret].quantile(delta).unwrap();
        let [low, high] = quantile.interval;
        assert!((quantile.value / exact - 1.0).abs() < 0.02 && high - low < 0.04 * exact, "{quantile:?}");
        assert!((quantile.value - exact).abs() < high - low, "{quantile:?}");
    }
}

/// Each built-in scenario and each law, on a short horizon.
fn variety() -> Vec<Scenario> {
    let mut all: Vec<Scenario> = Scenario::NAMES.iter().flat_map(|name| Scenario::named(name)).collect();
    for law in [Law::Uniform, Law::Rademacher, Law::Student] {
        let noise = Noise { law, scale: 0.5 };
        all.push(Scenario {
            noise,
            dimension: 2,
            ..scenario(Costs::Independent, 0.5, 0.5, LearnerName::Registered("ftrl"))
        });
    }
    all.into_iter().map(|scenario| Scenario { horizon: 31, ..scenario }).collect()
}

#[test]
fn deep_and_plain_estimates_agree() {
    for scenario in variety() {
        let found = findings(&deep(Scenario { trials: 60_000, ..scenario.clone() }, 1e-3, 8, 64));
        assert_eq!(found.deep_tails.len(), 1 + usize::from(scenario.constraints.is_some()));
        for (metric, tail) in &found.deep_tails {
            let deep = tail.quantile(1e-3).unwrap().interval;
            let plain = found.distributions[metric].quantile(1e-3).unwrap().interval;
            assert!(deep[0] < plain[1] && plain[0] < deep[1], "{deep:?}, {plain:?}: {scenario:?}");
        }
    }
}

#[test]
fn every_level_and_thread_count_gives_the_same_populations() {
    for scenario in variety() {
        let plan = Plan::new(deep(Scenario { horizon: 7, ..scenario }, 1e-3, 2, 70)).unwrap();
        let metric = *plan.deep_metrics().last().unwrap();
        let run = |machine| plan.populations(metric, 0..2, machine, &|_| true).unwrap();
        let plain = run(Machine { threads: NonZeroUsize::MIN, level: Level::Scalar });
        for level in Level::available().into_iter().skip(1) {
            assert_eq!(run(Machine { level, ..Machine::default() }), plain);
        }
        let alone = plan.populations(metric, 1..2, Machine::default(), &|_| true).unwrap();
        assert_eq!(Population::from_numbers(&alone[0].to_numbers()).as_ref(), Some(&plain[1]));
    }
}

#[test]
fn atoms_are_reported_and_give_no_estimate() {
    for noise in [Noise { law: Law::Rademacher, scale: 1.0 }, Noise::gaussian(0.0)] {
        let few = Scenario {
            noise,
            dimension: 1,
            horizon: 12,
            trials: 1,
            ..scenario(Costs::Fixed, 0.3, 1.0, LearnerName::Paper)
        };
        let found = findings(&deep(few, 1e-9, 4, 128));
        let obstacle = found.deep_tails[&Metric::Regret].quantile(1e-9).unwrap_err();
        assert!(matches!(obstacle, Obstacle::Atom | Obstacle::Stuck), "{obstacle}");
    }
}

#[test]
fn copies_that_rejected_moves_leave_are_no_atom() {
    // On this seed one population of the one-point learner fills up with copies of a trial that is hard to move.
    let rough = deep(Scenario { seed: 1 << 16, trials: 1, ..Scenario::bandit() }, 1e-5, 16, 128);
    assert!(findings(&rough).deep_tails[&Metric::Regret].quantile(1e-5).is_ok());
}

#[test]
fn a_violation_that_no_plain_trial_shows_is_found() {
    // The learner hardly moves, so the total is normal with mean -50 and deviation 10.
    let constraints = Some(Constraints { count: 1, margin: 0.5, clip: 100.0, ..Constraints::default() });
    let mut roomy = Scenario {
        horizon: 100,
        trials: 1000,
        noise: Noise::gaussian(1.0),
        constraints,
        ..Scenario::constrained()
    };
    roomy.learner.step = Some(1e-12);
    let found = findings(&deep(roomy, 1e-9, 8, 64));
    assert_eq!(found.distributions[&Metric::Violation].describe(0.05).max, 0.0);
    let tail = &found.deep_tails[&Metric::Violation];
    assert_eq!(tail.quantile(1e-4).unwrap().value, 0.0);
    assert!((tail.quantile(1e-9).unwrap().value - 9.978).abs() < 1.0);
}

#[test]
fn what_will_not_fit_is_refused() {
    let long = Scenario { horizon: 10_000_000, ..Scenario::default() };
    assert!(Plan::new(deep(long, 1e-9, 16, 128)).is_err_and(|error| error.to_string().contains("GB")));
    assert!(Plan::new(deep(Scenario::default(), 1e-13, 16, 128)).is_err());
}
