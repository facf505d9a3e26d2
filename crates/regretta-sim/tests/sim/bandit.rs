//! Certificate C7 on the paper's Experiment 2.

use regretta_sim::scenario::{Law, Learner, LearnerName, Noise};
use regretta_sim::{Metric, Scenario};

use crate::{findings, quantile};

#[test]
fn c7_covers_and_is_within_a_few_times_the_truth() {
    let paper = Scenario { trials: 2000, ..Scenario::bandit() };
    let fitting = Learner { probe_radius: Some(0.25), baseline: true, ..paper.learner };
    let two_points = Learner { name: LearnerName::TwoPoint, ..paper.learner };
    for (scenario, most) in [
        (paper.clone(), 6.0),
        (Scenario { learner: fitting, ..paper.clone() }, 2.5),
        (Scenario { learner: two_points, ..paper.clone() }, 6.0),
        (Scenario { noise: Noise { law: Law::Student, scale: 0.3 }, ..paper }, 6.5),
    ] {
        let found = findings(&scenario);
        let certificate = &found.certificates[&Metric::Certificate];
        let ratio = certificate.median.unwrap() / quantile(&found, Metric::Regret);
        assert!(certificate.guarantee.name == "C7" && !certificate.guarantee.capped);
        assert!(certificate.miss_interval.unwrap()[1] < 0.05 && ratio < most, "{ratio}: {scenario:?}");
        let is_covered_by_b5 = !scenario.learner.baseline && scenario.noise.law == Law::Gaussian;
        assert_eq!(found.bounds[0].1.guarantee.value.is_some(), is_covered_by_b5);
    }
}
