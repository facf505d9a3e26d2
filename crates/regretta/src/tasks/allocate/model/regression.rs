//! A Bayesian regression for each action, whose weights scatter around shared ones.
//!
//! Each row is a Kalman step on its action's weights. [`prior`](super::prior) refits what they share now and then, from
//! the rows' sums, and [`drift`](super::drift) decides which rows those still hold.

use std::collections::BTreeMap;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::drift::{Drift, Level, Memory};
use super::matrix::Symmetric;
use super::prior::Prior;
use super::terms::{Kind, Terms};
use crate::linalg::kernels::{add_scaled, dispatch, dot};
use crate::numerics::logistic::sigmoid;

/// The most arms whose variance is worked out in a round, at the square of the terms each. The others are too far
/// behind for it to matter, and get their usual one.
const CONTENDERS: usize = 4;
/// An arm is too far behind if this many of its usual standard deviations do not reach the leader's mean.
const REACH: f64 = 1.5;
/// How fast that usual variance follows those that are worked out.
const FOLLOWING: f64 = 0.25;
/// The standard deviations that optimism adds. From 0.6 to 1 it matters little.
pub(super) const OPTIMISM: f64 = 0.8;
/// A fitted prior can find the arms alike before it has seen enough. So an arm's variance also gets this over its own
/// information, as in an upper confidence bound.
const CURIOSITY: f64 = 2.0;
/// A row whose chance was right to within this says little. One in `STRIDE` of those is learnt, and counts for all.
const UNSURPRISING: f64 = 0.002;
const STRIDE: u8 = 7;
/// In the tail, the arm of the weights that all the arms share.
const SHARED: u32 = u32::MAX;

/// The posterior of an arm's log-odds or mean at a row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Belief {
    pub(super) mean: f64,
    pub(super) variance: f64,
}

impl Belief {
    #[inline(always)]
    pub(super) fn above(self, deviations: f64) -> f64 {
        self.mean + deviations * self.variance.sqrt()
    }

    /// The likeliest probability once `target` is seen, from the one before. This is Laplace's approximation. Moment
    /// matching, which `learn` uses, learns too little from a rare success.
    fn revised(self, target: f64, before: f64) -> f64 {
        let step = self.variance * (target - before);
        if step.abs() < 0.05 {
            let slope = before * (1.0 - before);
            return before + slope * step / (1.0 + self.variance * slope);
        }
        // The equation is convex below 0 and concave above, so Newton's method never overshoots from between 0 and
        // the root. The root is between the mean and the first step from there.
        let mut log_odds = 0.0_f64.max(self.mean + step.min(0.0)).min(self.mean + step.max(0.0));
        let mut fitted = sigmoid(log_odds);
        for _ in 0..50 {
            let excess = log_odds - self.mean - self.variance * (target - fitted);
            let step = excess / (1.0 + self.variance * fitted * (1.0 - fitted));
            if step.abs() < 1e-4 {
                break;
            }
            log_odds -= step;
            fitted = sigmoid(log_odds);
        }
        fitted
    }
}

pub(super) fn product(left: &[f64], right: &[f64]) -> f64 {
    dispatch(
        #[inline(always)]
        || dot(left, right),
    )
}

/// It is empty until it has learnt, and lacks the columns that have joined since.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Arm {
    pub(super) mean: Vec<f64>,
    /// In units of the noise's variance.
    pub(super) covariance: Symmetric,
    /// A recent mean of the block's variance over the sum of the squared terms.
    uncertainty: f64,
    /// The unsurprising rows that it has passed over since it last learnt one.
    passed: u8,
    pub(super) memory: Memory,
}

impl Arm {
    pub(super) fn grow(&mut self, prior: &Prior, size: usize) {
        let known = self.mean.len();
        if size > known {
            self.mean.extend(&prior.mean[known..size]);
            self.covariance.grow(size);
            (known..size).for_each(|column| self.covariance.set(column, column, prior.own[column]));
            self.memory.grow(size);
        }
    }

    /// The block's variance at a row, which the usual one follows. `gain` gets the covariance times the row.
    fn variance(&mut self, block: &[f64], squares: f64, gain: &mut Vec<f64>) -> f64 {
        self.covariance.times(block, gain);
        let variance = product(block, gain).max(0.0);
        let share = if self.uncertainty > 0.0 { FOLLOWING } else { 1.0 };
        self.uncertainty += share * (variance / squares - self.uncertainty);
        variance
    }
}

/// An arm, and the precision and the weighted sum of targets that its weight on one term of the tail has had.
type TailWeight = (u32, f64, f64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Regression {
    /// The variance of a target about its mean; `None` for targets of 0 and 1, which have a logistic link.
    pub(super) noise: Option<f64>,
    pub(super) arms: Vec<Arm>,
    pub(super) prior: Prior,
    pub(super) drift: Drift,
    level: Level,
    /// By term. An arm that never learnt a term has no entry.
    tail: BTreeMap<u32, Vec<TailWeight>>,
    #[serde(skip)]
    work: Vec<f64>,
}

impl Regression {
    pub(super) fn linear() -> Self {
        Self { noise: Some(0.0), ..Self::default() }
    }

    pub(super) fn is_valid(&self, arms: usize, columns: usize) -> bool {
        let fits = |arm: &Arm| {
            let size = arm.mean.len();
            size <= self.prior.mean.len()
                && arm.covariance.size() == size
                && arm.memory.fits(size)
                && arm.uncertainty >= 0.0
        };
        self.arms.len() <= arms
            && self.noise.is_none_or(|noise| noise >= 0.0)
            && self.prior.is_valid(columns)
            && self.arms.iter().all(fits)
            && self.tail.values().flatten().all(|&(_, precision, _)| precision >= 0.0)
    }

    fn tail_belief(prior: &Prior, &(arm, precision, sum): &TailWeight) -> Belief {
        let variance = 1.0 / (precision + 1.0 / prior.tail[usize::from(arm == SHARED)]);
        Belief { mean: sum * variance, variance }
    }

    /// The weight of a regression with one arm on a column of the block, or else on a term of the tail.
    pub(super) fn weight(&self, column: Option<usize>, index: u32) -> f64 {
        match column {
            Some(column) => self.arms.first().and_then(|arm| arm.mean.get(column)).copied().unwrap_or(0.0),
            None => self
                .tail
                .get(&index)
                .into_iter()
                .flatten()
                .map(|own| Self::tail_belief(&self.prior, own).mean)
                .sum(),
        }
    }

    /// Adds what is believed of each arm at a row to `beliefs`, which come with any offsets and no variance. An arm
    /// whose offset is minus infinity is passed over.
    pub(super) fn believe(&mut self, Terms { block, tail }: &Terms, kinds: &[Kind], beliefs: &mut [Belief]) {
        self.prior.grow(kinds);
        let (mut common, noise) =
            (Belief { mean: self.level.offset, variance: 0.0 }, self.noise.unwrap_or(1.0));
        for (index, term) in tail {
            common.variance += term * term * self.prior.tail[0];
            for weight in self.tail.get(index).into_iter().flatten() {
                let Belief { mean, variance } = Self::tail_belief(&self.prior, weight);
                match beliefs.get_mut(weight.0 as usize) {
                    Some(belief) => {
                        belief.mean += term * mean;
                        belief.variance += term * term * (variance - self.prior.tail[0]);
                    }
                    None => common.mean += term * mean,
                }
            }
        }
        // Each has its rank, its arm, and the variance of its tail.
        let mut contenders = [(f64::NEG_INFINITY, usize::MAX, 0.0); CONTENDERS];
        let curiosity = if self.drift.has_refitted() && !self.prior.is_residual { CURIOSITY } else { 0.0 };
        let (squares, mut unknown) = (product(block, block), None);
        dispatch(
            #[inline(always)]
            || {
                for (index, belief) in beliefs.iter_mut().enumerate() {
                    let of_tail = (belief.variance + common.variance).max(0.0);
                    // The prior is exact, and arms that have only that must stay tied.
                    let Some(arm) = self.arms.get(index).filter(|arm| !arm.mean.is_empty()) else {
                        let Belief { mean, variance } =
                            *unknown.get_or_insert_with(|| self.prior.belief(block));
                        *belief = Belief {
                            mean: belief.mean + common.mean + mean,
                            variance: noise * (of_tail + variance + curiosity / 0.25),
                        };
                        continue;
                    };
                    belief.mean += common.mean + dot(&arm.mean, block);
                    let of_tail = of_tail + curiosity / (arm.memory.information() + 0.25);
                    belief.variance = noise * (of_tail + arm.uncertainty * squares);
                    let rank = belief.above(OPTIMISM);
                    if rank > contenders[CONTENDERS - 1].0 {
                        let place = contenders.partition_point(|contender| contender.0 >= rank);
                        contenders.copy_within(place..CONTENDERS - 1, place + 1);
                        contenders[place] = (rank, index, of_tail);
                    }
                }
            },
        );
        let lead = beliefs.get(contenders[0].1).map_or(0.0, |belief| belief.mean);
        let are_close =
            contenders.map(|(_, arm, _)| beliefs.get(arm).is_some_and(|belief| belief.above(REACH) >= lead));
        if are_close[1..].contains(&true) {
            for ((_, index, of_tail), _) in zip(contenders, are_close).filter(|&(_, is_close)| is_close) {
                self.arms[index].grow(&self.prior, block.len());
                beliefs[index].variance =
                    noise * (of_tail + self.arms[index].variance(block, squares, &mut self.work));
            }
        }
    }

    /// Visits the arm's own weight on each term of the tail, and the shared one.
    fn visit_tail(&mut self, terms: &Terms, arm: u32, mut visit: impl FnMut(f64, Belief, &mut TailWeight)) {
        for &(index, term) in &terms.tail {
            let weights = self.tail.entry(index).or_default();
            for arm in [SHARED, arm] {
                let position = weights.iter().position(|weight| weight.0 == arm).unwrap_or_else(|| {
                    weights.push((arm, 0.0, 0.0));
                    weights.len() - 1
                });
                visit(term, Self::tail_belief(&self.prior, &weights[position]), &mut weights[position]);
            }
        }
    }

    /// Learns an arm's target, and returns what was believed of it, with the variance in units of the noise's.
    pub(super) fn learn(
        &mut self,
        terms: &Terms,
        kinds: &[Kind],
        arm: usize,
        offset: f64,
        target: f64,
    ) -> Belief {
        self.prior.grow(kinds);
        let mut rest = Belief { mean: offset + self.level.offset, variance: 0.0 };
        self.visit_tail(terms, arm as u32, |term, weight, _| {
            rest.mean += term * weight.mean;
            rest.variance += term * term * weight.variance;
        });
        if arm >= self.arms.len() {
            self.arms.resize_with(arm + 1, Arm::default);
        }
        let (own, block, gain) = (&mut self.arms[arm], &terms.block[..], &mut self.work);
        own.grow(&self.prior, block.len());
        let (mean, squares) = (product(&own.mean, block), product(block, block));
        let (chance, mut copies) = (sigmoid(mean + rest.mean), 1.0);
        let is_known = own.uncertainty > 0.0 && own.uncertainty * squares < 10.0 && terms.tail.is_empty();
        if self.noise.is_none() && is_known && (target - chance).abs() < UNSURPRISING {
            own.passed = (own.passed % STRIDE + 1) % STRIDE;
            if own.passed > 0 {
                self.drift.pass();
                return Belief { mean: mean + rest.mean, variance: 0.0 };
            }
            copies = f64::from(STRIDE);
        }
        let belief =
            Belief { mean: mean + rest.mean, variance: own.variance(block, squares, gain) + rest.variance };
        // The row counts as a normal one with the variance `noise`, and `step` is its error over the total variance.
        let (step, noise, skew) = match self.noise {
            Some(_) => ((target - belief.mean) / (1.0 + belief.variance), 1.0, 0.0),
            None => {
                let fitted = Belief { variance: copies * belief.variance, ..belief }.revised(target, chance);
                // The floor keeps the noise of a saturated row finite.
                (
                    copies * (target - fitted),
                    1.0 / (copies * fitted * (1.0 - fitted)).max(1e-9),
                    1.0 - 2.0 * fitted,
                )
            }
        };
        let (total, precision) = (noise + belief.variance, 1.0 / (noise + rest.variance));
        add_scaled(&mut own.mean, step, gain);
        own.covariance.add_outer(-1.0 / total, gain);
        // To each part, the uncertainty of the others is more noise.
        own.memory.add(precision, block, mean + step * total);
        let unit = self.noise.map_or(1.0, f64::sqrt);
        if unit > 0.0 {
            if self.drift.has_refitted() {
                self.level.follow(step, 1.0 / noise, unit);
            }
            own.watch_level(step / unit, 1.0 / noise, skew);
        }
        self.visit_tail(terms, arm as u32, |term, weight, (_, own, sum)| {
            let precision = 1.0 / (total - term * term * weight.variance).max(noise);
            *own += precision * term * term;
            *sum += precision * term * (term * weight.mean + step * total);
        });
        if self.drift.is_due(self.arms.len(), kinds.len()) && unit > 0.0 {
            self.refit(kinds);
        }
        belief
    }
}
