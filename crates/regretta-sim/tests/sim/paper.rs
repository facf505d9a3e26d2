//! What the paper's experiments show.

use regretta_sim::scenario::{Costs, LearnerName, Noise};
use regretta_sim::{Metric, Scenario};

use crate::{findings, quantile, scenario};

#[test]
fn c1_is_close_to_the_true_quantile_on_experiment_1() {
    for (noise, most) in [(0.03, 1.15), (0.15, 1.45), (1.5, 2.8)] {
        let found = findings(&Scenario { noise: Noise::gaussian(noise), ..Scenario::default() });
        let ratio =
            found.certificates[&Metric::Certificate].median.unwrap() / quantile(&found, Metric::Regret);
        assert!((1.0..most).contains(&ratio), "{noise}: {ratio}");
    }
}

#[test]
fn the_printed_step_has_linear_regret_and_the_repaired_ones_do_not() {
    for learner in [LearnerName::Paper, LearnerName::PrimalDual, LearnerName::DriftPlusPenalty] {
        let regret = |horizon: u64| {
            let found = findings(&Scenario {
                horizon,
                trials: 256,
                certificates: false,
                learner: learner.into(),
                ..Scenario::constrained()
            });
            assert!(quantile(&found, Metric::Violation) < 5.0 * (horizon as f64).sqrt());
            quantile(&found, Metric::Regret)
        };
        let exponent = (regret(50_000) / regret(2000)).log(25.0);
        assert!(
            if learner == LearnerName::Paper { exponent > 0.8 } else { exponent < 0.65 },
            "{learner:?}: {exponent}"
        );
    }
}

#[test]
fn corollary_2_is_false_as_full_information_pays_linearly_in_the_log() {
    let full = Scenario {
        trials: 400_000,
        horizon: 200,
        certificates: false,
        learner: LearnerName::Paper.into(),
        ..Scenario::bandit()
    };
    let found = findings(&full);
    let [low, middle, high] =
        [1e-1, 1e-2, 1e-3].map(|delta| found.distributions[&Metric::Regret].quantile(delta).unwrap().value);
    // Equal steps in ln(1/delta) add equally to a line, and 0.77 as much to its square root.
    let growth = (high - middle) / (middle - low);
    assert!((0.9..1.2).contains(&growth), "{growth}");
}

#[test]
fn the_papers_step_pays_a_square_root_when_the_losses_switch() {
    let spread = |horizon| {
        let found =
            findings(&Scenario { horizon, ..scenario(Costs::Switching, 0.9, 0.3, LearnerName::Paper) });
        quantile(&found, Metric::Regret) - found.distributions[&Metric::Regret].median()
    };
    let growth = spread(10_000) / spread(400);
    assert!((4.0..6.0).contains(&growth), "{growth}");
}
