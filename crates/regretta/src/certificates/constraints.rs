//! The running sums of long-run constraints.

use serde::{Deserialize, Serialize};

use super::Ledger;
use super::estimate::Estimate;
use crate::numerics::saddle::{self, Effort, Quadratic};
use crate::numerics::{Real, vector};
use crate::sets::Set;

/// How the long-run constraints stand. These figures are observed, so they need no certificate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Each constraint's sum over the rounds. One that is no more than the rounding of its decimals is 0.
    pub totals: Vec<f64>,
    /// The sum of the totals that are positive.
    pub long_run_violation: f64,
    /// The paper's per-round violation: over the rounds, the positive part of the constraints' sum.
    pub per_round_violation: f64,
    /// The largest value of any constraint in any round, or 0 if none was positive.
    pub worst_round: f64,
    /// Whether it is proved, at the certificate's confidence, that no fixed decision meets them all.
    pub infeasible: bool,
}

impl Limits {
    /// The same figures for these totals.
    pub(super) fn with_totals(self, totals: Vec<f64>) -> Self {
        Self { long_run_violation: violation(&totals), totals, ..self }
    }
}

fn violation(totals: &[f64]) -> f64 {
    totals.iter().map(|total| total.at_least(0.0)).sum()
}

/// The sums behind [`Limits`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violations<R = f64> {
    totals: Vec<R>,
    per_round: R,
    worst: R,
}

impl Violations {
    pub(super) fn merge(&mut self, other: &Self) {
        vector::add_scaled(&mut self.totals, 1.0, &other.totals);
        self.per_round += other.per_round;
        self.worst = self.worst.max(other.worst);
    }
}

impl<R: Real> Violations<R> {
    /// Empty sums.
    #[inline(always)]
    pub fn new(constraints: usize) -> Self {
        Self { totals: vec![R::zero(); constraints], per_round: R::zero(), worst: R::zero() }
    }

    /// Adds a round.
    #[inline(always)]
    pub fn record(&mut self, values: &[R]) {
        let (mut sum, mut worst) = (R::zero(), self.worst);
        for (total, &value) in self.totals.iter_mut().zip(values) {
            *total += value;
            sum += value;
            worst = worst.at_least(value);
        }
        self.per_round += sum.at_least(R::zero());
        self.worst = worst;
    }

    /// The number of constraints.
    pub(super) fn count(&self) -> usize {
        self.totals.len()
    }

    /// The figures of one lane, with no verdict on feasibility.
    pub fn limits(&self, lane: usize) -> Limits {
        let totals = vector::lane(&self.totals, lane);
        Limits {
            long_run_violation: violation(&totals),
            totals,
            per_round_violation: self.per_round.lane(lane),
            worst_round: self.worst.lane(lane),
            infeasible: false,
        }
    }
}

/// The plain sum of each constraint's tangents: `h(u) = offset + <slope, u - anchor>`.
#[derive(Clone, Debug)]
pub struct ConstraintLedger<R = f64> {
    anchor: Vec<f64>,
    offsets: Vec<R>,
    slopes: Vec<R>,
}

impl<R: Real> ConstraintLedger<R> {
    /// Empty sums, written about the centre of the set.
    #[inline(always)]
    pub fn new(set: &dyn Set, constraints: usize) -> Self {
        let anchor = set.enclosing_ball().centre().to_vec();
        Self {
            offsets: vec![R::zero(); constraints],
            slopes: vec![R::zero(); constraints * anchor.len()],
            anchor,
        }
    }

    /// Adds a round.
    #[inline(always)]
    pub fn record(&mut self, decision: &[R], values: &[R], gradients: &[R]) {
        let dimension = self.anchor.len();
        for (constraint, (offset, &value)) in self.offsets.iter_mut().zip(values).enumerate() {
            let start = constraint * dimension;
            let slopes = self.slopes[start..].iter_mut().zip(&gradients[start..]);
            let mut at_anchor = value;
            for ((sum, &slope), (&entry, &anchor)) in slopes.zip(decision.iter().zip(&self.anchor)) {
                *sum += slope;
                at_anchor -= slope * (entry - R::splat(anchor));
            }
            *offset += at_anchor;
        }
    }

    /// Each `h(u)` of one lane, about the mean of `ledger`. In no round was a constraint's size,
    /// `|value| + diameter |gradient|`, above `size`.
    pub(super) fn estimates(&self, lane: usize, ledger: &Ledger, size: f64) -> Vec<Estimate> {
        let error = 2.0 * ledger.precision() * ledger.rounds() as f64 * size;
        let estimate = |(offset, slope): (&R, &[R])| {
            let (constant, slope) = (offset.lane(lane), vector::lane(slope, lane));
            let tangent = Quadratic { anchor: self.anchor.clone(), constant, slope, curvature: 0.0 };
            Estimate {
                quadratic: tangent.about(ledger.mean()),
                error,
                slope_error: 0.0,
                curvature_error: 0.0,
            }
        };
        self.offsets.iter().zip(self.slopes.chunks(self.anchor.len())).map(estimate).collect()
    }
}

/// Whether some mixture of the tangents is positive on the whole set. They must lie below the true ones.
pub(super) fn infeasible(set: &dyn Set, tangents: &[Quadratic]) -> bool {
    /// Far above the rounding of the division below, which is a few times 1e-16 on this scale.
    const MARGIN: f64 = 1e-9;
    let Some(first) = tangents.first() else { return false };
    let reach = super::estimate::reach(set, &first.anchor);
    // On one scale, so that a small constraint counts as much as a large one.
    let normalised = |tangent: &Quadratic| {
        let size = (vector::norm(&tangent.slope) * reach + tangent.constant.abs()).max(1e-300);
        let slope = tangent.slope.iter().map(|entry| entry / size).collect();
        Quadratic { anchor: tangent.anchor.clone(), constant: tangent.constant / size, slope, curvature: 0.0 }
    };
    let tangents: Vec<Quadratic> = tangents.iter().map(normalised).collect();
    saddle::most_feasible(set, &tangents, Effort { tolerance: MARGIN, iterations: 4000 }, true).lower > MARGIN
}
