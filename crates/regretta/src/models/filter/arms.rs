//! The filter's posterior for each of many arms, on terms that are scaled once for them all.
//!
//! Every weight has the prior variance 1, and the target is a share from 0 to 1 with a logistic link.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::{dispatch, dot};
use crate::models::Feature;
use crate::numerics::LeastSquares;
use crate::numerics::logistic::sigmoid;

/// The arms whose variance is worked out in a round, at the square of the terms each. The others are too far behind
/// for it to matter, and get their usual one.
const CONTENDERS: usize = 4;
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
    block: LeastSquares,
    /// A recent mean of the block's variance over the prior's.
    uncertainty: f64,
    /// The block's weights, or none if they are out of date.
    #[serde(skip)]
    weights: Vec<f64>,
}

impl Arm {
    fn belief(&self, block: &[f64], work: &mut Vec<f64>) -> Belief {
        let (known, new) = block.split_at(block.len().min(self.block.columns()));
        work.clear();
        work.extend(known);
        work.resize(self.block.columns(), 0.0);
        let (mean, variance) = self.block.forecast(work);
        Belief { mean, variance: variance + new.iter().map(|term| term * term).sum::<f64>() }
    }

    fn follow(&mut self, uncertainty: f64) {
        self.uncertainty += FOLLOWING * (uncertainty - self.uncertainty);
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

fn squared_length(terms: &[f64]) -> f64 {
    dispatch(
        #[inline(always)]
        || dot(terms, terms),
    )
}

impl Arms {
    pub(crate) fn extend_to(&mut self, arms: usize) {
        self.arms.resize_with(arms, || Arm {
            block: LeastSquares::default(),
            uncertainty: 1.0,
            weights: Vec::new(),
        });
    }

    pub(crate) fn is_valid(&self, arms: usize, columns: usize) -> bool {
        let fits =
            |arm: &Arm| arm.block.is_valid() && arm.block.columns() <= columns && arm.uncertainty >= 0.0;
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
        let prior = squared_length(block);
        // Each has its rank, its arm, and what the tail says of it.
        let mut contenders = [(f64::NEG_INFINITY, usize::MAX, unknown); CONTENDERS];
        let is_crowded = self.arms.len() > CONTENDERS;
        dispatch(
            #[inline(always)]
            || {
                for (index, (arm, belief)) in self.arms.iter_mut().zip(&mut beliefs).enumerate() {
                    let of_tail = *belief;
                    belief.variance += arm.uncertainty * prior;
                    if arm.block.columns() == 0 {
                        continue;
                    } else if !is_crowded {
                        contenders[index] = (0.0, index, of_tail);
                        continue;
                    } else if arm.weights.is_empty() {
                        arm.weights = arm.block.weights();
                    }
                    belief.mean += dot(&arm.weights, block);
                    let rank = belief.above(optimism);
                    if rank > contenders[CONTENDERS - 1].0 {
                        let place = contenders.partition_point(|contender| contender.0 >= rank);
                        contenders.copy_within(place..CONTENDERS - 1, place + 1);
                        contenders[place] = (rank, index, of_tail);
                    }
                }
            },
        );
        for (_, index, of_tail) in contenders {
            if let Some(arm) = self.arms.get_mut(index) {
                let Belief { mean, variance } = arm.belief(block, &mut self.work);
                arm.follow(variance / prior);
                beliefs[index] = Belief { mean: mean + of_tail.mean, variance: variance + of_tail.variance };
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
        let known = own.block.columns();
        own.block.grow(block.len());
        (known..block.len()).for_each(|column| own.block.shrink(column, 1.0));
        let Belief { mean, variance } = own.belief(block, &mut self.work);
        let belief = Belief { mean: mean + of_tail.mean, variance: variance + of_tail.variance };
        let fitted = belief.revised(target, weight);
        let step = weight * (target - fitted);
        // The floor keeps the noise of a saturated row finite.
        let noise = 1.0 / (weight * (fitted * (1.0 - fitted)).max(1e-9));

        // To the block, the uncertainty of the tail is more noise.
        self.work.clone_from(block);
        self.work.resize(own.block.columns(), 0.0);
        own.block.include(
            1.0 / (noise + of_tail.variance),
            &mut self.work,
            mean + step * (noise + belief.variance),
        );
        own.weights.clear();
        own.follow(variance / squared_length(block));
        for &(index, term) in tail {
            let (_, mean, variance) = self.tail_weight(index, arm);
            *mean += step * term * *variance;
            *variance -= (term * *variance).powi(2) / (noise + belief.variance);
        }
    }
}
