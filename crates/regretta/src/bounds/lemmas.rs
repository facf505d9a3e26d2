//! The paper's tools.

use libm::{exp, log};

use super::{Problem, harmonic, square};
use crate::{Error, check};

/// Lemma 1 (Freedman): a bound on the probability that a martingale with increments of at most `increment`
/// reaches `level` while its predictable variation is at most `variance`.
pub fn freedman_tail(level: f64, variance: f64, increment: f64) -> Result<f64, Error> {
    let linear = check::non_negative("increment", increment)? * check::positive("level", level)? / 3.0;
    Ok(exp(-square(level) / (2.0 * (check::non_negative("variance", variance)? + linear))))
}

/// Lemma 4: a level whose [`freedman_tail`] is at most `delta`. If the variation can exceed `variance`, the
/// probability of that adds to `delta`.
///
/// ```
/// use regretta::bounds::lemmas::{freedman_tail, freedman_threshold};
/// let level = freedman_threshold(100.0, 1.0, 0.05)?;
/// assert!(freedman_tail(level, 100.0, 1.0)? <= 0.05);
/// # Ok::<(), regretta::Error>(())
/// ```
pub fn freedman_threshold(variance: f64, increment: f64, delta: f64) -> Result<f64, Error> {
    let (variance, increment) =
        (check::non_negative("variance", variance)?, check::non_negative("increment", increment)?);
    Ok(threshold(variance, increment, check::probability("delta", delta)?))
}

pub(super) fn threshold(variance: f64, increment: f64, delta: f64) -> f64 {
    (-2.0 * variance * log(delta)).sqrt() - 2.0 * increment / 3.0 * log(delta)
}

/// Lemma 3: with probability `1 - delta`, no round's sub-Gaussian noise vector is longer than this.
pub fn noise_norm(noise: f64, dimension: usize, horizon: u64, delta: f64) -> Result<f64, Error> {
    let (dimension, horizon) =
        (check::count("dimension", dimension as u64)?, check::count("horizon", horizon)?);
    Ok(noise_radius(
        check::non_negative("noise", noise)?,
        dimension,
        horizon,
        check::probability("delta", delta)?,
    ))
}

pub(super) fn noise_radius(noise: f64, dimension: f64, horizon: f64, delta: f64) -> f64 {
    noise * (2.0 * dimension * log(2.0 * dimension * horizon / delta)).sqrt()
}

/// Lemma 5: a bound on the Kullback-Leibler divergence between what a one-point learner sees on `[0, D]`
/// when the minimiser is at 0 and when it is at `shift`. The problem's noise is that of the values.
pub fn bandit_divergence(problem: &Problem, shift: f64) -> Result<f64, Error> {
    if check::positive("shift", shift)? > problem.diameter {
        return Err(Error::invalid("shift", format!("must be at most the diameter, got {shift}")));
    }
    let signal = problem.strong_convexity * shift * problem.diameter;
    Ok(square(signal / check::positive("noise", problem.noise)?) * problem.horizon / 2.0)
}

/// Lemma 6, sharpened: a bound on the expected squared distance from the minimiser of the expected loss,
/// after the problem's horizon of steps `1 / (alpha t)` on independent, identically distributed losses.
pub fn iterate_error(problem: &Problem) -> f64 {
    (square(problem.gradient_bound) + problem.dimension * square(problem.noise))
        / (square(problem.strong_convexity) * problem.horizon)
}

/// Lemma 6 as printed. It holds, and is `2 (1 + ln T)` times [`iterate_error`].
pub fn iterate_error_as_printed(problem: &Problem) -> f64 {
    2.0 * harmonic(problem.horizon) * iterate_error(problem)
}
