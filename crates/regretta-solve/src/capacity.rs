//! The cheapest fixed linear policy that keeps a limit on unserved demand: a linear programme.

use std::collections::BTreeMap;

use libm::{asinh, log2};
use regretta::numerics::Solution;
use regretta::numerics::vector::{add_scaled, dot, norm};
use regretta::sets::{BoxSet, Polytope, Set};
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
    rounds.fold(Round::default(), |mut total, round| {
        total.add(round);
        total
    })
}

/// The policy of least total capacity, by cutting planes: the rounds that a candidate leaves short, taken
/// together, give a linear inequality that every allowed policy meets.
pub fn best_policy(rounds: &[Round], max_shortfall: f64) -> Solution {
    let raw = sum(rounds.iter());
    if raw.1 <= 0.0 {
        return Solution { weights: vec![0.0; 5], lower: 0.0, upper: 0.0 };
    }
    // In units of the mean demand, and as shares of all rounds, so that the total demand is 1.
    let scale = |Round(features, demand): &Round| {
        Round(
            std::array::from_fn(|index| features[index] / if index == 0 { raw.0[0] } else { raw.1 }),
            demand / raw.1,
        )
    };
    let rounds: Vec<Round> = rounds.iter().map(scale).collect();
    let total = sum(rounds.iter());
    let short = |policy: &[f64]| sum(rounds.iter().filter(|round| round.unserved(policy) > 0.0));
    let (mut cuts, mut cut) = (Vec::new(), total);
    let (mut policy, mut lower) = (vec![0.0; 5], 1.0 - max_shortfall);
    for _ in 0..1000 {
        let length = norm(&cut.0);
        cuts.push((
            cut.0.iter().map(|feature| -feature / length).collect(),
            (max_shortfall - cut.1) / length,
        ));
        let allowed =
            BoxSet::cube(5, -MAX_WEIGHT, MAX_WEIGHT).and_then(|bounds| Polytope::new(bounds, &cuts));
        let Ok(allowed) = allowed else { break };
        let gap = allowed.minimise_linear(&total.0, &mut policy);
        lower = lower.max(dot(&total.0, &policy) - gap);
        cut = short(&policy);
        if cut.unserved(&policy) - max_shortfall <= 1e-8 * cut.0[0] {
            break;
        }
    }
    // Newton's method on the constant, which ends because the shortfall is piecewise linear.
    for _ in 0..200 {
        let cut = short(&policy);
        let excess = cut.unserved(&policy) - max_shortfall;
        if excess <= 0.0 {
            break;
        }
        policy[0] += excess / cut.0[0] + 1e-11;
    }
    let upper = dot(&total.0, &policy) * raw.1;
    policy[0] *= raw.1 / raw.0[0];
    Solution { weights: policy, lower: (lower * raw.1).min(upper), upper }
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

    /// A lower bound on the total capacity of any policy that keeps the limit.
    pub fn least_capacity(&self, max_shortfall: f64) -> f64 {
        best_policy(&self.cells.values().copied().collect::<Vec<_>>(), max_shortfall).lower
    }
}
