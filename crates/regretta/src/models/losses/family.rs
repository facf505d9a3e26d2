//! All that the learners, the solvers and the certificates need to know of a loss.

use std::fmt;

use super::MAX_CLASSES;
use crate::{Error, check};

/// What the targets of a loss are. It is exhaustive, so that the compiler shows all that a new kind must decide.
#[derive(Clone, Copy, Debug)]
pub enum TargetKind {
    /// Any number: it has a unit, a range and outliers.
    Number,
    /// A number that is not negative, and need not be whole.
    Count,
    /// 0 or 1.
    Label,
    /// The number of a class.
    Class,
}

impl TargetKind {
    /// A computed loss is within a few units in the last place of itself plus this.
    #[inline]
    pub(crate) fn rounding_unit(self) -> f64 {
        match self {
            Self::Number | Self::Count => 0.0,
            Self::Label | Self::Class => 1.0,
        }
    }

    #[inline(always)]
    pub(crate) fn check(self, target: f64) -> Result<f64, Error> {
        #[cold]
        fn refusal(name: &'static str, range: fmt::Arguments<'_>, target: f64) -> Error {
            Error::invalid(name, format!("must be {range}, got {target}"))
        }
        match self {
            Self::Count if target < 0.0 => {
                Err(refusal("a Poisson target", format_args!("zero or positive"), target))
            }
            Self::Label if (target != 0.0) & (target != 1.0) => {
                Err(refusal("a logistic target", format_args!("0 or 1"), target))
            }
            Self::Class if target as usize as f64 != target || target >= MAX_CLASSES as f64 => {
                Err(refusal("a class", format_args!("a whole number from 0 to {}", MAX_CLASSES - 1), target))
            }
            Self::Number | Self::Count | Self::Label | Self::Class => check::number("target", target),
        }
    }
}

/// How the filter takes in a target.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Likelihood {
    /// Exactly, by least squares.
    Gaussian,
    /// By least squares on a working target that follows the slope, for a loss of the error with bounded slopes.
    Robust,
    /// By the loss's own [`update`](Family::update), from a prior of this precision on the intercept.
    Linearised { intercept_precision: f64 },
}

impl Likelihood {
    /// Whether margins are in the target's unit, the intercept's prior is flat, and every row enters the covariance.
    #[inline]
    pub(crate) fn is_least_squares(self) -> bool {
        match self {
            Self::Gaussian | Self::Robust => true,
            Self::Linearised { .. } => false,
        }
    }
}

/// The Gaussian posterior of a row's linear function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Margin {
    pub(crate) mean: f64,
    /// For numbers, in units of the noise's variance.
    pub(crate) variance: f64,
    /// See [`Family::moderation`].
    pub(crate) moderation: f64,
    /// The target that it expects.
    pub(crate) expected: f64,
}

impl Margin {
    #[inline]
    pub(crate) fn new(loss: impl Family, mean: f64, variance: f64) -> Self {
        let moderation = loss.moderation(variance);
        Self { mean, variance, moderation, expected: loss.expectation(mean * moderation) }
    }
}

/// What a target does to the posterior of the weights, in terms of their covariance `c` with the row's margin.
pub(crate) struct Update {
    /// The mean moves by `step c`.
    pub(crate) step: f64,
    /// The covariance falls by `gain c c'`.
    pub(crate) gain: f64,
}

/// What one pass keeps of the rows for a certificate.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sums {
    /// Their products, which give the squared loss of every model.
    Products,
    /// The sums of like rows in [`Standard`] form. The loss must be convex.
    Pooled,
    /// The sums of like rows of each class, for a softmax.
    PooledByClass,
}

/// A row's loss as `factor * value(prediction + offset, target)`. For a pooled loss the target is 0 or 1, so that
/// rows with different targets can share a cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standard {
    pub(crate) factor: f64,
    pub(crate) offset: f64,
    /// A bound on the rounding of `offset`.
    pub(crate) offset_error: f64,
    pub(crate) target: f64,
}

impl Standard {
    /// The row as it stands.
    pub(crate) fn plain(target: f64) -> Self {
        Self { factor: 1.0, offset: 0.0, offset_error: 0.0, target }
    }

    /// The factor times a row's weight. It is rounded down, which can only lower a bound on the loss.
    #[inline]
    pub(crate) fn weigh(self, weight: f64) -> f64 {
        let product = self.factor * weight;
        if self.factor == 1.0 || weight == 1.0 { product } else { product.next_down().max(0.0) }
    }

    /// For a loss that depends on the error alone.
    pub(super) fn of_error(target: f64) -> Self {
        Self { offset: -target, ..Self::plain(0.0) }
    }
}

/// A smooth stand-in for a loss, and its first two derivatives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Smoothed {
    pub(crate) value: f64,
    pub(crate) slope: f64,
    pub(crate) curvature: f64,
}

impl Smoothed {
    /// `sqrt(error^2 + width^2)`, for `|error|`.
    #[inline(always)]
    pub(super) fn absolute(error: f64, width: f64) -> Self {
        let value = (error * error + width * width).sqrt();
        Self { value, slope: error / value, curvature: (width / value).powi(2) / value }
    }
}

/// A loss that is convex in the prediction and never negative.
///
/// The methods that a certificate rests on have no default. The defaults suit a loss of a number's error.
pub(crate) trait Family: Copy {
    /// What its value is called.
    fn title(self) -> &'static str;

    fn target_kind(self) -> TargetKind;

    /// Refuses a stored parameter.
    fn validate(self) -> Result<(), Error> {
        Ok(())
    }

    /// The level of the quantile that is its best prediction, if it asks for one.
    #[inline]
    fn quantile_level(self) -> Option<f64> {
        None
    }

    /// The loss, right to 40 roundings of itself.
    fn value(self, prediction: f64, target: f64) -> f64;

    /// The first and the second derivative in the prediction.
    fn derivatives(self, prediction: f64, target: f64) -> (f64, f64);

    /// What a prediction says of the target.
    #[inline]
    fn expectation(self, prediction: f64) -> f64 {
        prediction
    }

    /// The inverse of [`expectation`](Self::expectation).
    #[inline]
    fn link(self, expected: f64) -> f64 {
        expected
    }

    /// The nearest expectation whose loss is finite whatever happens.
    #[inline]
    fn interior(self, expected: f64) -> f64 {
        expected
    }

    /// The loss of an [`interior`](Self::interior) expectation. For labels it may be off by a few roundings of 1.
    #[inline]
    fn of_expectation(self, expected: f64, target: f64) -> f64 {
        self.of_served(expected, target)
    }

    /// The loss of any expectation, as accurate as [`value`](Self::value).
    #[inline]
    fn of_served(self, expected: f64, target: f64) -> f64 {
        self.value(expected, target)
    }

    fn likelihood(self) -> Likelihood;

    /// The factor by which averaging over an uncertain margin shrinks the prediction.
    #[inline]
    fn moderation(self, _variance: f64) -> f64 {
        1.0
    }

    /// The filter's update for a target that counts `weight` times.
    #[inline]
    fn update(self, margin: &Margin, target: f64, weight: f64) -> Update {
        let gain = 1.0 / (1.0 / weight + margin.variance);
        Update { step: (target - margin.mean) * gain, gain }
    }

    /// The curvature and the minimiser of a parabola that models the deviance near a prediction.
    fn quadratic_model(self, _prediction: f64, target: f64) -> (f64, f64) {
        (1.0, target)
    }

    /// The deviance, which is the unit of a least-squares problem, over the loss.
    fn deviance_factor(self) -> f64 {
        1.0
    }

    /// A curvature at which a Newton step does not overshoot the target.
    fn safe_curvature(self, prediction: f64, target: f64) -> f64 {
        let secant = self.derivatives(prediction, target).0 / (prediction - target);
        if secant.is_normal() { secant } else { 1.0 }
    }

    fn sums(self) -> Sums;

    /// The form in which the solvers take a row. The remaining methods see only its targets.
    fn standard(self, target: f64) -> Standard;

    /// The least and the greatest slope at which the convex conjugate is finite, rounded inwards.
    fn slopes(self, target: f64) -> (f64, f64);

    /// Two terms whose sum is minus the conjugate: where the tangent of this slope meets a prediction of 0. Each
    /// is right to a few roundings.
    fn intercept(self, slope: f64, target: f64) -> [f64; 2];

    /// The sign of the predictions whose loss falls to 0 as they grow, if there are such.
    fn vanishing_side(self, target: f64) -> Option<f64>;

    /// For a loss with kinks or straight stretches: a strictly convex one that tends to it as `width` falls to 0.
    fn smoothed(self, _prediction: f64, _target: f64, _width: f64) -> Option<Smoothed> {
        None
    }
}
