//! What Newton's method minimises: the loss itself, or ever closer smooth stand-ins for one with kinks.

use crate::models::{Family, Loss, Smoothed};

/// Each width is this share of the last, which leaves the last minimum a few Newton steps from the next.
pub(super) const NARROWING: f64 = 0.1;
/// Enough widths to go from the size of the errors to that of their rounding.
const MOST_WIDTHS: usize = 18;

#[derive(Clone, Copy)]
pub(super) struct Surrogate {
    pub(super) loss: Loss,
    /// `None` for the loss itself.
    pub(super) width: Option<f64>,
}

impl Surrogate {
    pub(super) fn exact(loss: Loss) -> Self {
        Self { loss, width: None }
    }

    pub(super) fn has_kinks(loss: Loss) -> bool {
        loss.smoothed(0.0, 0.0, 1.0).is_some()
    }

    /// The stand-ins, from one as wide as the errors are large. A smooth loss is its own only one.
    pub(super) fn narrowing(loss: Loss, error_size: f64) -> impl Iterator<Item = Self> {
        // The square of a width must not underflow.
        let first = Self::has_kinks(loss).then_some(error_size.max(1e-100));
        let widths = std::iter::successors(Some(first), |width| width.map(|width| Some(NARROWING * width)));
        widths.take(MOST_WIDTHS).map(move |width| Self { loss, width })
    }

    #[inline]
    fn smoothed(self, prediction: f64, target: f64) -> Option<Smoothed> {
        self.loss.smoothed(prediction, target, self.width?)
    }

    #[inline]
    pub(super) fn value(self, prediction: f64, target: f64) -> f64 {
        self.smoothed(prediction, target).map_or_else(|| self.loss.value(prediction, target), |at| at.value)
    }

    #[inline]
    pub(super) fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        let smoothed = self.smoothed(prediction, target);
        smoothed.map_or_else(|| self.loss.derivatives(prediction, target), |at| (at.slope, at.curvature))
    }

    /// The slope and a positive curvature, unless the slope is too small to count beside any value.
    #[inline]
    pub(super) fn newton_terms(self, prediction: f64, target: f64) -> Option<(f64, f64)> {
        let (slope, curvature) = self.derivatives(prediction, target);
        let least = 1e-12 * slope.abs() / self.width.map_or(1.0, |width| width + (prediction - target).abs());
        (slope.abs().max(curvature) > 1e-130).then(|| (slope, curvature.max(least)))
    }

    /// Whether scaling a prediction up takes its loss to 0, beyond the rounding of terms whose magnitudes sum to `size`.
    pub(super) fn is_separated(self, prediction: f64, size: f64, target: f64) -> bool {
        self.loss.vanishing_side(target).is_some_and(|side| side * prediction > 1e-6 + 1e-9 * size)
    }
}
