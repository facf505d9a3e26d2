//! What Newton's method minimises: the loss itself, or ever closer smooth stand-ins for one with kinks.

use crate::linalg::kernels::dispatch;
use crate::models::{Family, Logistic, Loss, Smoothed};
use crate::numerics::Real;
use crate::numerics::logistic::{exp, exp_excess};

use super::block::{Batch, ROWS};

/// Each width is this share of the last, which leaves the last minimum a few Newton steps from the next.
const NARROWING: f64 = 0.1;
/// Enough widths to go from the size of the errors to that of their rounding.
const MOST_WIDTHS: usize = 18;
/// The logarithm of the largest mean of a count.
const LARGEST_LOG: f64 = 230.0;

#[derive(Clone, Copy)]
pub(super) struct Surrogate {
    pub(super) loss: Loss,
    /// `None` for the loss itself.
    pub(super) width: Option<f64>,
}

/// A surrogate on each row of a block, before the rows' weights.
pub(super) struct Terms {
    pub(super) value: Batch,
    /// Both are 0 if the slope is too small to count beside any value. Otherwise the curvature is positive.
    pub(super) slope: Batch,
    pub(super) curvature: Batch,
    /// For a stand-in, how far the loss itself lies above its own line of that slope.
    pub(super) gap: Batch,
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
    pub(super) fn at(self, prediction: f64, target: f64) -> Smoothed {
        at(self.loss, self.width, prediction, target)
    }

    /// For rows in standard form.
    pub(super) fn terms(self, margins: &Batch, targets: &Batch) -> Terms {
        let mut terms =
            Terms { value: [0.0; ROWS], slope: [0.0; ROWS], curvature: [0.0; ROWS], gap: [0.0; ROWS] };
        // With the kind of loss known, each loop has no branch and is vectorised.
        dispatch(
            #[inline(always)]
            || match (self.loss, self.width) {
                (Loss::Logistic, None) => terms.write(Logistic, None, margins, targets),
                (Loss::Huber(huber), None) => terms.write(huber, None, margins, targets),
                (Loss::Quantile(level), None) => terms.write(level, None, margins, targets),
                (Loss::Quantile(level), Some(width)) => terms.write(level, Some(width), margins, targets),
                (Loss::Poisson, None) => {
                    for row in 0..ROWS {
                        terms.set(row, standard_poisson(margins[row], targets[row]), 1.0);
                    }
                }
                (loss, width) => terms.write(loss, width, margins, targets),
            },
        );
        terms
    }

    /// Whether scaling a prediction up takes its loss to 0, beyond the rounding of terms whose magnitudes sum to `size`.
    pub(super) fn is_separated(self, prediction: f64, size: f64, target: f64) -> bool {
        self.loss.vanishing_side(target).is_some_and(|side| side * prediction > 1e-6 + 1e-9 * size)
    }
}

#[inline(always)]
fn at(loss: impl Family, width: Option<f64>, prediction: f64, target: f64) -> Smoothed {
    if let Some(width) = width
        && let Some(smoothed) = loss.smoothed(prediction, target, width)
    {
        return smoothed;
    }
    let (slope, curvature) = loss.derivatives(prediction, target);
    Smoothed { value: loss.value(prediction, target), slope, curvature }
}

/// The Poisson deviance of a target of 0 or 1, which needs no logarithm.
#[inline(always)]
fn standard_poisson(margin: f64, target: f64) -> Smoothed {
    // Beyond these it goes on along a tangent.
    let held = margin.at_most(LARGEST_LOG).at_least(-700.0);
    let (mean, excess) = (exp(held), exp_excess(held));
    let slope = if (target == 0.0) | (held < -1.0) { mean - target } else { excess + held };
    let value = if target == 0.0 { mean } else { excess } + (slope * (margin - held)).at_least(0.0);
    Smoothed { value: 2.0 * value, slope: 2.0 * slope, curvature: 2.0 * mean }
}

impl Terms {
    /// `distance` is about how far the prediction may have to move.
    #[inline(always)]
    fn set(&mut self, row: usize, Smoothed { value, slope, curvature }: Smoothed, distance: f64) {
        let counts = (slope.abs() > 1e-130) | (curvature > 1e-130);
        self.value[row] = value;
        self.slope[row] = if counts { slope } else { 0.0 };
        self.curvature[row] = if counts { curvature.at_least(1e-12 * slope.abs() / distance) } else { 0.0 };
    }

    #[inline(always)]
    fn write(&mut self, loss: impl Family, width: Option<f64>, margins: &Batch, targets: &Batch) {
        for row in 0..ROWS {
            let (margin, target) = (margins[row], targets[row]);
            let at = at(loss, width, margin, target);
            self.set(row, at, width.map_or(1.0, |width| width + (margin - target).abs()));
            if width.is_some() {
                let [first, second] = loss.intercept(at.slope, target);
                self.gap[row] = loss.value(margin, target) - (first + second + at.slope * margin);
            }
        }
    }
}
