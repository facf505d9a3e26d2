//! Passes each call on a [`Loss`] to the type that implements it.

use super::{Family, Likelihood, Loss, Margin, Smoothed, Standard, Sums, TargetKind, Update, with_family};
use crate::Error;

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        fn $name(self, $($argument: $kind),*) -> $result {
            with_family!(self, family => family.$name($($argument),*))
        }
    )*};
}

// A method left out here would silently give every loss the default.
#[deny(clippy::missing_trait_methods)]
impl Family for Loss {
    forward! {
        fn title() -> &'static str;
        fn target_kind() -> TargetKind;
        fn quantile_level() -> Option<f64>;
        fn validate() -> Result<(), Error>;
        fn value(prediction: f64, target: f64) -> f64;
        fn derivatives(prediction: f64, target: f64) -> (f64, f64);
        fn expectation(prediction: f64) -> f64;
        fn link(expected: f64) -> f64;
        fn interior(expected: f64) -> f64;
        fn of_expectation(expected: f64, target: f64) -> f64;
        fn of_served(expected: f64, target: f64) -> f64;
        fn likelihood() -> Likelihood;
        fn moderation(variance: f64) -> f64;
        fn update(margin: &Margin, target: f64, weight: f64) -> Update;
        fn quadratic_model(prediction: f64, target: f64) -> (f64, f64);
        fn deviance_factor() -> f64;
        fn safe_curvature(prediction: f64, target: f64) -> f64;
        fn sums() -> Sums;
        fn standard(target: f64) -> Standard;
        fn slopes(target: f64) -> (f64, f64);
        fn intercept(slope: f64, target: f64) -> [f64; 2];
        fn vanishing_side(target: f64) -> Option<f64>;
        fn smoothed(prediction: f64, target: f64, width: f64) -> Option<Smoothed>;
    }
}

impl Loss {
    /// What its value is called, such as "squared error".
    pub fn title(self) -> &'static str {
        Family::title(self)
    }

    /// What its targets are.
    #[inline]
    pub fn target_kind(self) -> TargetKind {
        Family::target_kind(self)
    }

    /// What the two baselines are under this loss.
    pub(crate) fn baseline_names(self) -> [&'static str; 2] {
        match Family::quantile_level(self) {
            Some(_) => ["the running quantile", "the previous target plus the quantile of its errors"],
            None => ["the running mean", "the previous target"],
        }
    }

    /// Refuses a target that this loss cannot score.
    #[inline]
    pub fn check(self, target: f64) -> Result<f64, Error> {
        self.target_kind().check(target)
    }

    /// The loss.
    #[inline]
    pub fn value(self, prediction: f64, target: f64) -> f64 {
        Family::value(self, prediction, target)
    }

    /// What a prediction says of the target: itself, the probability of label 1, or the mean count.
    #[inline]
    pub fn expectation(self, prediction: f64) -> f64 {
        Family::expectation(self, prediction)
    }

    /// The loss of a prediction that is given as its [`expectation`](Self::expectation). It is infinite if that
    /// rules the target out.
    #[inline]
    pub(crate) fn of_served(self, expected: f64, target: f64) -> f64 {
        Family::of_served(self, expected, target)
    }

    /// The losses of two expectations. Side by side, their logarithms share a vector.
    #[inline]
    pub(crate) fn of_expectations(self, [first, second]: [f64; 2], target: f64) -> [f64; 2] {
        with_family!(self, family => [family.of_expectation(first, target), family.of_expectation(second, target)])
    }

    /// The first and the second derivative in the prediction.
    #[inline]
    pub fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        Family::derivatives(self, prediction, target)
    }
}
