//! The log-loss of a softmax. It is the logistic loss of label 1 on the log-odds of the row's class against the rest.

use super::{Family, Likelihood, Logistic, Standard, Sums, TargetKind};

/// The most classes. Each has a model of its own, and each pair a count.
pub const MAX_CLASSES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Multiclass;

impl Family for Multiclass {
    fn title(self) -> &'static str {
        "log-loss"
    }

    fn target_kind(self) -> TargetKind {
        TargetKind::Class
    }

    fn value(self, log_odds: f64, _class: f64) -> f64 {
        Logistic.value(log_odds, 1.0)
    }

    fn derivatives(self, log_odds: f64, _class: f64) -> (f64, f64) {
        Logistic.derivatives(log_odds, 1.0)
    }

    fn expectation(self, log_odds: f64) -> f64 {
        Logistic.expectation(log_odds)
    }

    fn link(self, probability: f64) -> f64 {
        Logistic.link(probability)
    }

    fn interior(self, probability: f64) -> f64 {
        Logistic.interior(probability)
    }

    fn of_served(self, probability: f64, _class: f64) -> f64 {
        Logistic.of_served(probability, 1.0)
    }

    fn likelihood(self) -> Likelihood {
        Logistic.likelihood()
    }

    fn sums(self) -> Sums {
        Sums::PooledByClass
    }

    fn standard(self, class: f64) -> Standard {
        Standard::plain(class)
    }

    /// One linear function says nothing of a softmax, so the only line below it is the line at 0.
    fn slopes(self, _class: f64) -> (f64, f64) {
        (0.0, 0.0)
    }

    fn intercept(self, _slope: f64, _class: f64) -> [f64; 2] {
        [0.0; 2]
    }

    fn vanishing_side(self, _class: f64) -> Option<f64> {
        None
    }
}
