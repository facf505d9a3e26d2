//! The losses. Each is one file that implements [`Family`], a variant of [`Loss`] and an arm of `with_family`.

mod dispatch;
mod family;
mod huber;
mod logistic;
mod multiclass;
mod poisson;
mod quantile;
mod squared;

use serde::{Deserialize, Serialize};

pub use family::TargetKind;
pub(crate) use family::{Family, Likelihood, Margin, Smoothed, Standard, Sums, Update};
pub use huber::Huber;
pub(crate) use logistic::{Logistic, label_probability};
pub use multiclass::MAX_CLASSES;
pub(crate) use poisson::Poisson;
pub use quantile::Quantile;
pub(crate) use squared::Squared;

/// The loss of a prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Loss {
    /// `(prediction - target)^2`.
    #[default]
    Squared,
    /// The natural log-loss of log-odds, for targets 0 and 1.
    Logistic,
    /// The pinball loss, whose best prediction is a quantile.
    Quantile(Quantile),
    /// The Poisson deviance of the logarithm of a mean, for targets that are not negative.
    Poisson,
    /// The natural log-loss of a softmax, for classes numbered from 0 in the order in which they first come.
    ///
    /// Its forecast is a probability for each class, so score it by [`Forecast::loss`](super::Forecast::loss). The
    /// methods here take one number for it: the log-odds of the row's own class against the rest.
    Multiclass,
    /// Half the squared error up to a threshold, and linear beyond it.
    Huber(Huber),
}

/// The logarithm, to four roundings. A usual number takes no call, and no branch that could be mispredicted.
#[inline(always)]
fn log(x: f64) -> f64 {
    if (f64::MIN_POSITIVE..=f64::MAX).contains(&x) { crate::numerics::logistic::ln(x) } else { libm::log(x) }
}

/// Evaluates an expression with the type that implements a loss.
macro_rules! with_family {
    (@ $unit:expr, $family:ident => $body:expr) => {{
        let $family = $unit;
        $body
    }};
    ($loss:expr, $family:ident => $body:expr) => {
        match $loss {
            Loss::Squared => with_family!(@ super::squared::Squared, $family => $body),
            Loss::Logistic => with_family!(@ super::logistic::Logistic, $family => $body),
            Loss::Quantile($family) => $body,
            Loss::Huber($family) => $body,
            Loss::Poisson => with_family!(@ super::poisson::Poisson, $family => $body),
            Loss::Multiclass => with_family!(@ super::multiclass::Multiclass, $family => $body),
        }
    };
}
use with_family;
