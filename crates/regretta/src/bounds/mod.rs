//! Bounds: guarantees known before the run, from constants, each for one learner.
//!
//! All of them need losses that are fixed in advance and one horizon that is named in advance. The paper's
//! formulas that do not hold are here too, named `as_printed`: they have a
//! [`reference`](crate::Guarantee::reference) and never a value. The proofs are in `docs/proofs/bounds.md`.

mod bandit;
#[doc(hidden)]
pub mod catalogue;
mod constrained;
mod full_information;
mod independent;
pub mod lemmas;
pub mod lower;

pub use bandit::{BanditProblem, Probes};
pub use constrained::{ConstrainedProblem, ConstraintConstants, JointBound};
pub use full_information::{Constants, Problem};
pub use independent::IndependentBounds;

use libm::log;

use crate::Status::Assumed;
use crate::{Error, Guarantee, check};

const BEST_FIXED: &str = "the best fixed decision in hindsight";

/// A computed constant as an assumption quotes it.
fn rounded(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

/// `1 + ln T`, which bounds the harmonic number.
fn harmonic(horizon: f64) -> f64 {
    1.0 + log(horizon)
}

/// (W): a bound on `sum |a_t + noise_t|^2 / t` for `|a_t| <= signal`, which fails with probability `delta`.
fn weighted_energy(signal: f64, noise: f64, dimension: f64, horizon: f64, delta: f64) -> f64 {
    let harmonic = harmonic(horizon);
    let level = -log(delta);
    let chi_square =
        dimension * harmonic + 2.0 * std::f64::consts::PI * (dimension * level / 6.0).sqrt() + 2.0 * level;
    square(signal * harmonic.sqrt() + noise * chi_square.sqrt())
}

fn square(value: f64) -> f64 {
    value * value
}

fn fixed_in_advance(bound: Guarantee, horizon: f64) -> Guarantee {
    bound.assuming(Assumed, format!("the losses are fixed in advance, and so is the horizon {horizon}"))
}

/// The least horizon at which `bound` promises an average regret of at most `level`; `None` if it does
/// not within 2^62 rounds.
///
/// ```
/// use regretta::bounds::{Constants, rounds_until};
/// let bound = |horizon| Ok(Constants { horizon, ..Constants::default() }.problem()?.theorem_1());
/// let rounds = rounds_until(0.1, bound)?.unwrap();
/// assert!(bound(rounds)?.value.unwrap() <= 0.1 * rounds as f64);
/// assert!(bound(rounds - 1)?.value.unwrap() > 0.1 * (rounds - 1) as f64);
/// # Ok::<(), regretta::Error>(())
/// ```
pub fn rounds_until(
    level: f64,
    bound: impl Fn(u64) -> Result<Guarantee, Error>,
) -> Result<Option<u64>, Error> {
    check::positive("average regret", level)?;
    let suffices =
        |horizon| Ok::<_, Error>(bound(horizon)?.value.is_some_and(|total| total <= level * horizon as f64));
    let mut too_few = 0;
    let mut enough = 1;
    while !suffices(enough)? {
        if enough >= 1 << 62 {
            return Ok(None);
        }
        (too_few, enough) = (enough, 2 * enough);
    }
    while enough - too_few > 1 {
        let middle = too_few + (enough - too_few) / 2;
        if suffices(middle)? { enough = middle } else { too_few = middle }
    }
    Ok(Some(enough))
}
