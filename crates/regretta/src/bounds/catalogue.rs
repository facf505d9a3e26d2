//! Every bound under the key that the command line gives it, grouped by the learner that it is for.

use super::{BanditProblem, ConstrainedProblem, JointBound, Probes, Problem, lower};
use crate::learners::{DualSteps, DualUpdate};
use crate::{Error, Guarantee};

/// What a bound is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The regret against the best fixed decision in hindsight; under constraints, the best feasible one.
    Regret,
    /// The long-run violation.
    Violation,
    /// The regret against each epoch's own minimiser.
    EpochRegret,
    /// The mean decision's expected loss, above the least.
    ExcessRisk,
    /// The sum of the decisions' excess risks.
    PseudoRegret,
    /// The regret against the minimiser of the expected loss.
    StochasticRegret,
}

/// A bound with its key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// Its key in JSON.
    pub key: &'static str,
    /// What it is on.
    pub on: Quantity,
    /// The bound.
    pub guarantee: Guarantee,
}

fn entry(key: &'static str, on: Quantity, guarantee: Guarantee) -> Entry {
    Entry { key, on, guarantee }
}

fn pair([regret, violation]: [&'static str; 2], bound: JointBound) -> [Entry; 2] {
    [entry(regret, Quantity::Regret, bound.regret), entry(violation, Quantity::Violation, bound.violation)]
}

/// B1 and B1+, for the step `1 / (alpha t)`.
pub fn theorem_1(problem: &Problem) -> [Entry; 2] {
    [
        entry("theorem_1", Quantity::Regret, problem.theorem_1()),
        entry("theorem_1_plus", Quantity::Regret, problem.theorem_1_plus()),
    ]
}

/// The Azuma baseline, for the same step.
pub fn azuma(problem: &Problem, sure_bound: Option<f64>) -> Result<Entry, Error> {
    Ok(entry("azuma", Quantity::Regret, problem.azuma(sure_bound)?))
}

/// B2, for the damped step.
pub fn damped(problem: &Problem, damping: f64) -> Result<Entry, Error> {
    Ok(entry("damped", Quantity::Regret, problem.damped(damping)?))
}

/// B3 and the corollaries that it repairs, for the step `1 / (alpha t)` on independent losses.
pub fn independent(problem: &Problem, loss_noise: f64) -> Result<[Entry; 6], Error> {
    let bounds = problem.independent(loss_noise)?;
    Ok([
        entry("independent_regret", Quantity::Regret, bounds.regret),
        entry("stochastic_regret", Quantity::StochasticRegret, bounds.stochastic_regret),
        entry("pseudo_regret", Quantity::PseudoRegret, bounds.pseudo_regret),
        entry("excess_risk", Quantity::ExcessRisk, bounds.excess_risk),
        entry("corollary_1_as_printed", Quantity::Regret, problem.corollary_1_as_printed(loss_noise)?),
        entry("corollary_3_as_printed", Quantity::ExcessRisk, problem.corollary_3_as_printed()),
    ])
}

/// B4, for primal-dual descent with these steps.
pub fn primal_dual(problem: &ConstrainedProblem, steps: DualSteps, update: DualUpdate) -> [Entry; 2] {
    let keys = match update {
        DualUpdate::DriftPlusPenalty => ["drift_plus_penalty_regret", "drift_plus_penalty_violation"],
        _ => ["primal_dual_regret", "primal_dual_violation"],
    };
    pair(keys, problem.primal_dual(steps, update))
}

/// Theorem 3 as printed.
pub fn theorem_3(problem: &ConstrainedProblem) -> [Entry; 2] {
    pair(["theorem_3_regret_as_printed", "theorem_3_violation_as_printed"], problem.theorem_3_as_printed())
}

/// B5, for the bandit learner with this probe radius.
pub fn bandit(problem: &BanditProblem, probe_radius: f64) -> Result<Entry, Error> {
    let key = if matches!(problem.probes, Probes::One { .. }) { "one_point" } else { "two_point" };
    Ok(entry(key, Quantity::Regret, problem.bound(probe_radius)?))
}

/// The lower bound N2 for noisy gradients.
pub fn lower_with_gradients(problem: &Problem) -> Entry {
    entry("gradients", Quantity::Regret, lower::gradients(problem))
}

/// The lower bound N2 for noisy values.
pub fn lower_with_values(problem: &Problem) -> Entry {
    entry("values", Quantity::Regret, lower::values(problem))
}

/// The lower bound N1, and Theorem 2 as printed.
pub fn lower_on_epochs(problem: &Problem) -> [Entry; 2] {
    [
        entry("epochs", Quantity::EpochRegret, lower::epochs(problem)),
        entry("theorem_2_as_printed", Quantity::Regret, lower::theorem_2_as_printed(problem)),
    ]
}
