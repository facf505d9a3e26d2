//! Given costs, windows, and the comparator that moves in every round.

use regretta_sim::scenario::{Costs, Learner, LearnerName, Losses, Noise};
use regretta_sim::{Machine, Metric, Plan, Scenario};

use crate::{findings, findings_of, play, scenario};

#[test]
fn the_regrets_of_a_learner_that_stays_at_zero_are_those_worked_by_hand() {
    // The losses are x^2 / 2 + c x on [-1, 1], and the fifth round repeats the first.
    let given = [0.5, 0.5, -0.5, 3.0].map(|cost| vec![cost]).to_vec();
    let plan = Plan::new(Scenario {
        dimension: 1,
        horizon: 5,
        trials: 1,
        window: Some(2),
        dynamic: true,
        noise: Noise::gaussian(0.0),
        losses: Losses { costs: Costs::Given, given, ..Losses::default() },
        learner: Learner { step: Some(0.0), ..LearnerName::Constant.into() },
        ..Scenario::default()
    });
    let samples = play(&plan.unwrap(), Machine::default());
    for (metric, expected) in [
        (Metric::Regret, 1.6),
        (Metric::WindowRegret(0), 0.25),
        (Metric::WindowRegret(1), 1.5),
        (Metric::WindowRegret(2), 0.125),
        (Metric::WindowCertificate(1), 1.5),
        (Metric::SwitchingRegret, 1.875),
        (Metric::SwitchingCertificate, 1.875),
        (Metric::DynamicRegret, 3.0),
        (Metric::PathLength, 3.0),
    ] {
        let found = samples.column(metric).next().unwrap();
        assert!((found - expected).abs() < 1e-9, "{metric}: {found}");
    }
}

#[test]
fn the_windows_certificates_cover_unless_they_are_told_too_little_noise() {
    let windowed = Scenario {
        window: Some(100),
        trials: 1000,
        ..scenario(Costs::Adaptive, 0.9, 0.5, LearnerName::Paper)
    };
    let right = findings(&windowed);
    let wrong = findings_of(&Plan::misinformed(windowed, 0.02).unwrap());
    for metric in [Metric::SwitchingCertificate, Metric::WindowCertificate(3)] {
        let finding = &right.certificates[&metric];
        assert!(finding.guarantee.value.is_some() && !finding.guarantee.capped, "{finding:?}");
        assert!(finding.miss_interval.unwrap()[1] < 0.05 && finding.guarantee.confidence == 0.95);
        assert!(wrong.certificates[&metric].miss_interval.unwrap()[0] > 0.05, "{metric}");
    }
}

#[test]
fn the_ensemble_follows_a_drifting_minimiser_and_the_papers_step_does_not() {
    let growth = |learner| {
        let regret = |horizon| {
            let drifting = Scenario {
                horizon,
                trials: 8,
                dynamic: true,
                ..scenario(Costs::Drifting, 0.8, 0.1, learner)
            };
            findings(&drifting).distributions[&Metric::DynamicRegret].median()
        };
        (regret(8000) / regret(500)).log(16.0)
    };
    assert!(growth(LearnerName::Paper) > 0.9 && growth(LearnerName::Registered("ensemble")) < 0.6);
}
