//! What Newton's method minimises: the loss itself, or ever closer smooth stand-ins for one with kinks.

use crate::linalg::kernels::dispatch;
use crate::models::{Family, Loss, Smoothed};

use super::block::{Batch, ROWS};

/// Each width is this share of the last, which leaves the last minimum a few Newton steps from the next.
const NARROWING: f64 = 0.1;
/// Enough widths to go from the size of the errors to that of their rounding.
const MOST_WIDTHS: usize = 18;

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

    #[inline(always)]
    pub(super) fn at(self, prediction: f64, target: f64) -> Smoothed {
        if let Some(width) = self.width
            && let Some(smoothed) = self.loss.smoothed(prediction, target, width)
        {
            return smoothed;
        }
        let (slope, curvature) = self.loss.derivatives(prediction, target);
        Smoothed { value: self.loss.value(prediction, target), slope, curvature }
    }

    pub(super) fn terms(self, margins: &Batch, targets: &Batch) -> Terms {
        let mut terms =
            Terms { value: [0.0; ROWS], slope: [0.0; ROWS], curvature: [0.0; ROWS], gap: [0.0; ROWS] };
        // With the kind of loss known, each loop has no branch and is vectorised.
        dispatch(
            #[inline(always)]
            || match (self.loss, self.width) {
                (Loss::Logistic, None) => Self::exact(Loss::Logistic).write(margins, targets, &mut terms),
                (Loss::Huber(huber), None) => {
                    Self::exact(Loss::Huber(huber)).write(margins, targets, &mut terms)
                }
                (Loss::Quantile(level), Some(width)) => {
                    Self { loss: Loss::Quantile(level), width: Some(width) }
                        .write(margins, targets, &mut terms);
                }
                _ => self.write(margins, targets, &mut terms),
            },
        );
        terms
    }

    #[inline(always)]
    fn write(self, margins: &Batch, targets: &Batch, terms: &mut Terms) {
        for row in 0..ROWS {
            let (margin, target) = (margins[row], targets[row]);
            let Smoothed { value, slope, curvature } = self.at(margin, target);
            let least = 1e-12 * slope.abs() / self.width.map_or(1.0, |width| width + (margin - target).abs());
            let counts = (slope.abs() > 1e-130) | (curvature > 1e-130);
            terms.value[row] = value;
            terms.slope[row] = if counts { slope } else { 0.0 };
            terms.curvature[row] =
                if counts { if curvature > least { curvature } else { least } } else { 0.0 };
            if self.width.is_some() {
                let [first, second] = self.loss.intercept(slope, target);
                terms.gap[row] = self.loss.value(margin, target) - (first + second + slope * margin);
            }
        }
    }

    /// Whether scaling a prediction up takes its loss to 0, beyond the rounding of terms whose magnitudes sum to `size`.
    pub(super) fn is_separated(self, prediction: f64, size: f64, target: f64) -> bool {
        self.loss.vanishing_side(target).is_some_and(|side| side * prediction > 1e-6 + 1e-9 * size)
    }
}
