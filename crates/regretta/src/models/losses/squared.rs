//! The squared error.

use super::{Family, Likelihood, Standard, Sums, TargetKind};

#[derive(Clone, Copy)]
pub(crate) struct Squared;

impl Family for Squared {
    fn title(self) -> &'static str {
        "squared error"
    }

    #[inline]
    fn target_kind(self) -> TargetKind {
        TargetKind::Number
    }

    #[inline]
    fn value(self, prediction: f64, target: f64) -> f64 {
        (prediction - target) * (prediction - target)
    }

    #[inline]
    fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        (2.0 * (prediction - target), 2.0)
    }

    #[inline]
    fn likelihood(self) -> Likelihood {
        Likelihood::Gaussian
    }

    fn safe_curvature(self, _prediction: f64, _target: f64) -> f64 {
        2.0
    }

    fn sums(self) -> Sums {
        Sums::Products
    }

    #[inline]
    fn standard(self, target: f64) -> Standard {
        Standard::plain(target)
    }

    fn slopes(self, _target: f64) -> (f64, f64) {
        (f64::NEG_INFINITY, f64::INFINITY)
    }

    fn intercept(self, slope: f64, target: f64) -> [f64; 2] {
        [-slope * target, -slope * slope / 4.0]
    }

    fn vanishing_side(self, _target: f64) -> Option<f64> {
        None
    }
}
