//! The filter's posterior for each of many arms, on terms that are scaled once for them all.
//!
//! Every weight has the prior variance 1, and the target is a share from 0 to 1 with a logistic link.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::block::Block;
use crate::linalg::kernels::{dispatch, dot};
use crate::models::Feature;
use crate::numerics::LeastSquares;
use crate::numerics::logistic::sigmoid;

/// The most arms whose variance is worked out in a round, at the square of the terms each. The others are too far
/// behind for it to matter, and get their usual one.
const CONTENDERS: usize = 4;
/// An arm is too far behind if this many of its usual standard deviations do not reach the leader's mean.
const REACH: f64 = 1.5;
/// How fast that usual variance follows those that are worked out.
const FOLLOWING: f64 = 0.25;

/// A row: the terms with a full covariance, and those with one variance each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) block: Vec<f64>,
    pub(crate) tail: Vec<Feature>,
}

/// The posterior of an arm's log-odds at a row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Belief {
    pub(crate) mean: f64,
    pub(crate) variance: f64,
}

impl Belief {
    /// The log-odds that are this many standard deviations above the mean.
    #[inline(always)]
    pub(crate) fn above(self, deviations: f64) -> f64 {
        self.mean + deviations * self.variance.sqrt()
    }

    /// The likeliest share once `target` is seen. This is Laplace's approximation. Moment matching, which `learn`
    /// uses, learns too little from a rare success.
    fn revised(self, target: f64, weight: f64) -> f64 {
        let gain = weight * self.variance;
        // The equation is convex below 0 and concave above, so Newton's method never overshoots from between 0 and
        // the root. The root is between the mean and the first step from there.
        let step = self.mean + gain * (target - sigmoid(self.mean));
        let mut log_odds = 0.0_f64.clamp(step.min(self.mean), step.max(self.mean));
        let mut fitted = sigmoid(log_odds);
        for _ in 0..50 {
            let step =
                (log_odds - self.mean - gain * (target - fitted)) / (1.0 + gain * fitted * (1.0 - fitted));
            if step.abs() < 1e-6 {
                break;
            }
            log_odds -= step;
            fitted = sigmoid(log_odds);
        }
        fitted
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Arm {
    /// It lacks the columns that have joined since it last learnt.
    block: Block,
    rounds: u64,
    /// A recent mean of the block's variance over the prior's.
    uncertainty: f64,
}

impl Arm {
    /// The block's variance at a row whose prior variance is `prior`. The usual one follows it.
    fn variance(&mut self, block: &[f64], prior: f64, work: &mut Vec<f64>) -> f64 {
        let squares = self.block.squares();
        let (known, new) = block.split_at(block.len().min(squares.columns()));
        known.clone_into(work);
        work.resize(squares.columns(), 0.0);
        let variance = squares.forecast(work).1 + new.iter().map(|term| term * term).sum::<f64>();
        self.uncertainty += FOLLOWING * (variance / prior - self.uncertainty);
        variance
    }
}

/// An arm, and the mean and the variance of its weight on one term of the tail.
type TailWeight = (usize, f64, f64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Arms {
    arms: Vec<Arm>,
    /// By term. An arm that never learnt a term has the prior, and no entry.
    tail: BTreeMap<u32, Vec<TailWeight>>,
    #[serde(skip)]
    work: Vec<f64>,
}

fn product(left: &[f64], right: &[f64]) -> f64 {
    dispatch(
        #[inline(always)]
        || dot(left, right),
    )
}

impl Arms {
    pub(crate) fn extend_to(&mut self, arms: usize) {
        self.arms.resize_with(arms, || Arm {
            block: Block::new(LeastSquares::default()),
            rounds: 0,
            uncertainty: 1.0,
        });
    }

    pub(crate) fn is_valid(&self, arms: usize, columns: usize) -> bool {
        let fits =
            |arm: &Arm| arm.block.fits(arm.block.squares().columns().min(columns)) && arm.uncertainty >= 0.0;
        self.arms.len() == arms
            && self.arms.iter().all(fits)
            && self.tail.values().flatten().all(|&(arm, _, variance)| arm < arms && variance >= 0.0)
    }

    /// What is believed of each arm at a row. The contenders are those that rank first with this much optimism.
    pub(crate) fn beliefs(&mut self, Terms { block, tail }: &Terms, optimism: f64) -> Vec<Belief> {
        let unknown = Belief { mean: 0.0, variance: tail.iter().map(|(_, term)| term * term).sum() };
        let mut beliefs = vec![unknown; self.arms.len()];
        for (index, term) in tail {
            for &(arm, mean, variance) in self.tail.get(index).into_iter().flatten() {
                beliefs[arm].mean += term * mean;
                beliefs[arm].variance = (beliefs[arm].variance + term * term * (variance - 1.0)).max(0.0);
            }
        }
        let prior = product(block, block);
        // Each has its rank, its arm, and the variance of its tail.
        let mut contenders = [(f64::NEG_INFINITY, usize::MAX, 0.0); CONTENDERS];
        dispatch(
            #[inline(always)]
            || {
                for (index, (arm, belief)) in self.arms.iter().zip(&mut beliefs).enumerate() {
                    let of_tail = belief.variance;
                    belief.variance += arm.uncertainty * prior;
                    // The prior is exact, and arms that have only that must stay tied.
                    if arm.rounds == 0 {
                        continue;
                    }
                    belief.mean += dot(arm.block.weights(), block);
                    let rank = belief.above(optimism);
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
            for ((_, arm, of_tail), _) in
                contenders.into_iter().zip(are_close).filter(|&(_, is_close)| is_close)
            {
                beliefs[arm].variance = of_tail + self.arms[arm].variance(block, prior, &mut self.work);
            }
        }
        beliefs
    }

    fn tail_weight(&mut self, index: u32, arm: usize) -> &mut TailWeight {
        let weights = self.tail.entry(index).or_default();
        let position = weights.iter().position(|weight| weight.0 == arm).unwrap_or_else(|| {
            weights.push((arm, 0.0, 1.0));
            weights.len() - 1
        });
        &mut weights[position]
    }

    /// Learns an arm's target, which counts as `weight` coins.
    pub(crate) fn learn(&mut self, Terms { block, tail }: &Terms, arm: usize, target: f64, weight: f64) {
        let mut of_tail = Belief::default();
        for &(index, term) in tail {
            let &mut (_, mean, variance) = self.tail_weight(index, arm);
            of_tail.mean += term * mean;
            of_tail.variance += term * term * variance;
        }
        let own = &mut self.arms[arm];
        for column in own.block.squares().columns()..block.len() {
            own.block.settled().grow(block.len());
            own.block.settled().shrink(column, 1.0);
        }
        own.rounds += 1;
        let (mean, prior) = (product(own.block.weights(), block), product(block, block));
        // A row that waits needs its variance only to find where to linearise the link.
        let waits = own.block.takes_batches(own.rounds);
        let variance = match waits && !own.rounds.is_multiple_of(LeastSquares::BATCH as u64) {
            true => own.uncertainty * prior,
            false => own.variance(block, prior, &mut self.work),
        };
        let belief = Belief { mean: mean + of_tail.mean, variance: variance + of_tail.variance };
        let fitted = belief.revised(target, weight);
        let step = weight * (target - fitted);
        // The floor keeps the noise of a saturated row finite.
        let noise = 1.0 / (weight * (fitted * (1.0 - fitted)).max(1e-9));

        // To the block, the uncertainty of the tail is more noise.
        let (precision, error) = (1.0 / (noise + of_tail.variance), step * (noise + belief.variance));
        self.work.clone_from(block);
        self.work.resize(own.block.squares().columns(), 0.0);
        if waits {
            own.block.defer(precision, &self.work, [mean, variance], error);
        } else {
            own.block.include(precision, &mut self.work, mean + error);
        }
        own.block.end_round(own.rounds);
        for &(index, term) in tail {
            let (_, mean, variance) = self.tail_weight(index, arm);
            *mean += step * term * *variance;
            *variance -= (term * *variance).powi(2) / (noise + belief.variance);
        }
    }
}
