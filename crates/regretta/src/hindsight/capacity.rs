//! The cheapest fixed linear policy that keeps a limit on unserved demand: a linear programme.
//!
//! The proofs are in `docs/proofs/provision.md`.

use std::collections::BTreeMap;

use crate::Status::{Checked, Enforced};
use crate::numerics::Solution;
use crate::numerics::rounding::{Sum, rounding};
use crate::numerics::vector::{add_scaled, dot, norm};
use crate::provision::Service;
use crate::sets::{BoxSet, Polytope, Set};
use crate::{Error, Guarantee};
use libm::{asinh, log2};
use serde::{Deserialize, Serialize};

/// The largest size of a policy's weights, with its constant in units of the mean demand.
pub const MAX_WEIGHT: f64 = 1e4;

/// One round, or the sum of several: the features `(1, four past demands)`, and the demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round(pub [f64; 5], pub f64);

impl Round {
    fn add(&mut self, other: &Self) {
        add_scaled(&mut self.0, 1.0, &other.0);
        self.1 += other.1;
    }

    fn unserved(&self, policy: &[f64]) -> f64 {
        self.1 - dot(&self.0, policy)
    }
}

fn sum<'a>(rounds: impl Iterator<Item = &'a Round>) -> Round {
    let mut features = [Sum::default(); 5];
    let mut demand = Sum::default();
    for round in rounds {
        features.iter_mut().zip(round.0).for_each(|(sum, feature)| sum.add(feature));
        demand.add(round.1);
    }
    Round(features.map(Sum::value), demand.value())
}

/// The programme in units of the mean demand and as shares of all rounds, so that the total demand is 1.
struct Programme {
    rounds: Vec<Round>,
    max_shortfall: f64,
    /// The relative error of any sum of the rounds. No term is negative, so none cancels.
    precision: f64,
}

impl Programme {
    fn new(rounds: &[Round], total: &Round, max_shortfall: f64) -> Self {
        let unit = |index: usize| if index == 0 { total.0[0] } else { total.1 };
        let scale = |Round(features, demand): &Round| {
            Round(std::array::from_fn(|index| features[index] / unit(index)), demand / total.1)
        };
        // The first feature counts the rounds that were added up, plainly, in each entry.
        let pooled = rounds.iter().map(|round| round.0[0]).fold(1.0, f64::max);
        let precision = rounding(pooled + 12.0) + rounding(rounds.len() as f64).powi(2);
        Self { rounds: rounds.iter().map(scale).collect(), max_shortfall, precision }
    }

    /// The sum of the rounds that `policy` leaves short.
    fn short(&self, policy: &[f64]) -> Round {
        sum(self.rounds.iter().filter(|round| round.unserved(policy) > 0.0))
    }

    /// How much rounding can have changed the capacity or the unserved demand of a sum, for any policy.
    fn error(&self, sum: &Round) -> f64 {
        self.precision * (sum.1 + self.max_shortfall + MAX_WEIGHT * sum.0.iter().sum::<f64>())
    }

    /// A nearly allowed policy, and a lower bound on the capacity of every allowed one, by cutting planes: the
    /// rounds that a candidate leaves short, taken together, give an inequality that every allowed policy meets.
    fn relax(&self, total: &Round) -> (Vec<f64>, f64) {
        let mut cuts = Vec::new();
        let mut cut = *total;
        let mut policy = vec![0.0; 5];
        let mut lower = 1.0 - self.max_shortfall - 2.0 * self.precision;
        for _ in 0..1000 {
            let length = norm(&cut.0);
            let normal = cut.0.iter().map(|feature| -feature / length).collect();
            cuts.push((normal, (self.max_shortfall + self.error(&cut) - cut.1) / length));
            let allowed =
                BoxSet::cube(5, -MAX_WEIGHT, MAX_WEIGHT).and_then(|bounds| Polytope::new(bounds, &cuts));
            let Ok(allowed) = allowed else { break };
            let gap = allowed.minimise_linear(&total.0, &mut policy);
            lower = lower.max(dot(&total.0, &policy) - gap - self.error(total));
            cut = self.short(&policy);
            if cut.unserved(&policy) - self.max_shortfall <= 1e-8 * cut.0[0] + 2.0 * self.error(&cut) {
                break;
            }
        }
        (policy, lower)
    }

    /// Raises the constant until the limit is kept. Newton's method ends, as the shortfall is piecewise linear.
    fn repair(&self, policy: &mut [f64]) {
        for _ in 0..200 {
            let cut = self.short(policy);
            let excess = cut.unserved(policy) - self.max_shortfall;
            if excess <= 0.0 {
                break;
            }
            policy[0] += excess / cut.0[0] + 1e-11;
        }
    }
}

/// The policy of least total capacity.
pub fn best_policy(rounds: &[Round], max_shortfall: f64) -> Solution {
    let raw = sum(rounds.iter());
    if raw.1 <= 0.0 {
        return Solution { weights: vec![0.0; 5], lower: 0.0, upper: 0.0 };
    }
    let programme = Programme::new(rounds, &raw, max_shortfall);
    let total = sum(programme.rounds.iter());
    let (mut policy, lower) = programme.relax(&total);
    programme.repair(&mut policy);
    let upper = dot(&total.0, &policy) * raw.1;
    policy[0] *= raw.1 / raw.0[0];
    // So that the gap is still one when it is rounded, as a share of the demand.
    let lower = (lower * raw.1).min(upper) - rounding(rounds.len() as f64 + 4.0) * upper.abs();
    Solution { weights: policy, lower, upper }
}

/// Similar rounds pooled into at most 3,000 cells. Pooling lets a surplus in one round cover a shortage in
/// another, so the best policy for the cells costs no more than the best one for the rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    cells: BTreeMap<u32, Round>,
    total: Round,
    /// The sum of the distances between capacity and demand.
    miss: f64,
}

impl Summary {
    /// Adds a round. The capacity that was chosen only helps to tell which rounds are alike.
    pub fn record(&mut self, round: Round, capacity: f64) {
        let Round([_, last, second, third, seasonal], demand) = round;
        self.total.add(&round);
        self.miss += (demand - capacity).abs();
        let rounds = self.total.0[0];
        // A float cast saturates, and takes the NaN of 0/0 to cell 0.
        let bin = |position: f64, bins: u32| (position as u32).min(bins - 1);
        let surprise = bin(12.0 + 4.0 * asinh(2.0 * (demand - capacity) * rounds / self.miss), 30);
        let level = bin(6.0 + 2.0 * log2(last * rounds / self.total.1), 12);
        let shape = u32::from(last > second) + 2 * u32::from(second > third) + 4 * u32::from(seasonal > last);
        self.cells.entry((surprise * 12 + level) * 8 + shape).or_default().add(&round);
    }

    /// Refuses a stored summary with a cell that no rounds can give.
    pub fn validate(&self) -> Result<(), Error> {
        let is_possible = |Round(features, demand): &Round| {
            features[0] >= 1.0
                && features.iter().chain([demand]).all(|sum| (0.0..f64::INFINITY).contains(sum))
        };
        if self.cells.values().all(is_possible) {
            Ok(())
        } else {
            Err(Error::invalid("a cell of the summary", "is empty or has a negative demand"))
        }
    }

    /// A lower bound on the total capacity of any policy that keeps the limit.
    pub fn least_capacity(&self, max_shortfall: f64) -> f64 {
        best_policy(&self.cells.values().copied().collect::<Vec<_>>(), max_shortfall).lower
    }

    /// C5: a bound on how much more capacity the recorded rounds took, by their `service`, than any such policy.
    pub fn guarantee(&self, service: &Service) -> Guarantee {
        let limit = service.max_shortfall();
        let precision = rounding(service.rounds() as f64 + 4.0);
        let paid = service.capacity() * (1.0 + precision);
        let comparator = format!(
            "the cheapest fixed weighting of 1, the last three demands and the demand a period ago that keeps the limit, with weights up to {MAX_WEIGHT} in units of the mean demand"
        );
        Guarantee::new("C5", paid - self.least_capacity(limit), 0.0, comparator)
            .assuming(Checked, "no demand is negative")
            .assuming(Enforced, "that weighting is linear: a negative capacity is not cut off at 0, and counts as unserved demand")
            .assuming(
                Enforced,
                "the regret is total capacity, and takes no account of whether the learner kept the limit",
            )
            .capped_at(paid - (1.0 - limit - precision) * service.demand())
    }
}
