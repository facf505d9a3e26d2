//! Lower bounds: what no learner can do.
//!
//! Here a [`Guarantee`] says that on some losses with the problem's constants the regret is **at least** its
//! value, with probability at least its confidence. The noise is Gaussian, and one dimension is enough.

use std::f64::consts::LN_2;

use libm::{exp, floor, log, log2};

use super::{BEST_FIXED, Problem, square};
use crate::Guarantee;
use crate::Status::{Assumed, Checked};

/// The paper's `c*`, the divergence of a 1/8 coin from a 1/4 coin: 0.0482384, not the printed 0.0469.
pub fn chernoff_exponent() -> f64 {
    log(0.5) / 8.0 + 7.0 / 8.0 * log(7.0 / 6.0)
}

/// The paper's `r_0`: what a wrong guess in one epoch is meant to cost.
pub fn epoch_cost(problem: &Problem) -> f64 {
    square(problem.noise / problem.diameter) * LN_2 / (2.0 * problem.strong_convexity)
}

fn steep_enough(problem: &Problem, bound: Guarantee) -> Guarantee {
    if problem.gradient_bound >= problem.strong_convexity * problem.diameter {
        bound.assuming(Checked, "G >= alpha D")
    } else {
        bound.withdraw("its construction needs a gradient bound of at least strong convexity x diameter")
    }
}

/// N1, Theorem 2 repaired: every one-point learner's regret on the paper's epoch construction, against each
/// epoch's own minimiser. The problem's noise is that of the values; its delta is not used.
pub fn epochs(problem: &Problem) -> Guarantee {
    let epochs = floor(log2(problem.horizon));
    let value = epoch_cost(problem) * epochs / 16.0;
    let bound = Guarantee::new("N1", value, exp(-chernoff_exponent() * epochs), "each epoch's own minimiser")
        .assuming(Assumed, "the learner sees one value a round, and the epochs' bits are fair coins");
    if problem.noise * (2.0 * LN_2).sqrt() > problem.strong_convexity * square(problem.diameter) {
        return bound.withdraw("the noise is so large that an epoch's minimiser would leave the set");
    }
    steep_enough(problem, bound)
}

fn two_losses(problem: &Problem, feedback: &str, regret: impl Fn(f64) -> f64, scale: f64) -> Guarantee {
    let delta = problem.delta;
    let divergence = (1.0 - 2.0 * delta) * log((1.0 - delta) / delta);
    let mut bound =
        Guarantee::new("N2", regret(divergence), 1.0 - delta, BEST_FIXED).assuming(Assumed, feedback);
    bound.confidence = delta;
    let least_horizon = 2.0 * square(problem.noise / (problem.strong_convexity * scale)) * divergence;
    if delta >= 0.5 {
        bound.withdraw("it needs delta below 1/2")
    } else if problem.horizon < least_horizon {
        bound.withdraw(format!("it needs a horizon of at least {}", least_horizon.ceil()))
    } else {
        steep_enough(problem, bound)
    }
}

/// N2 for noisy gradients: full information, too, pays linearly in `ln(1 / delta)`.
pub fn gradients(problem: &Problem) -> Guarantee {
    let regret = |divergence| square(problem.noise) * divergence / (4.0 * problem.strong_convexity);
    two_losses(problem, "the learner sees one noisy gradient a round", regret, problem.diameter)
}

/// N2 for noisy values: the regret is of order `sqrt T`. The problem's noise is that of the values.
pub fn values(problem: &Problem) -> Guarantee {
    let regret = |divergence: f64| problem.noise * (problem.horizon * divergence / 32.0).sqrt();
    two_losses(problem, "the learner sees one noisy value a round", regret, square(problem.diameter))
}

/// The paper's Theorem 2 as printed, with `c*` corrected. **No guarantee.** The terms `least_delta` and
/// `greatest_delta` give its stated range, which is empty below 4.48e8 rounds.
pub fn theorem_2_as_printed(problem: &Problem) -> Guarantee {
    let exponent = chernoff_exponent();
    let least = exp(-exponent * log2(problem.horizon));
    let range = match problem.delta {
        _ if least > 0.25 => format!("; its range of delta, {least:.3} to 0.25, is empty"),
        delta if delta < least || delta > 0.25 => format!("; delta is outside its range, {least:.3} to 0.25"),
        _ => String::new(),
    };
    let value = epoch_cost(problem) / (8.0 * exponent) * -log(problem.delta);
    let mut formula = Guarantee::new("Theorem 2 as printed", value, 1.0 - problem.delta, BEST_FIXED)
        .demote(format!("its proof compares with each epoch's minimiser, not with one fixed point{range}"));
    formula.terms.extend([("least_delta".to_owned(), least), ("greatest_delta".to_owned(), 0.25)]);
    formula
}
