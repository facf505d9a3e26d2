//! A Bayesian logistic regression of each action's reward, as its place in the range, by Laplace's approximation.

use std::collections::BTreeMap;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::terms::{Scales, Terms};
use crate::models::Feature;
use crate::numerics::logistic::sigmoid;
use crate::numerics::vector::add_scaled;

/// The standard deviations that optimism adds to the log-odds. From 0.7 to 1.5 it matters little.
const OPTIMISM: f64 = 0.8;
/// Rewards with no noise at all would make the covariance singular.
const LEAST_DISPERSION: f64 = 1e-3;

/// What is believed of an action's log-odds in one context.
#[derive(Clone, Copy)]
pub(super) struct Belief {
    mean: f64,
    variance: f64,
}

impl Belief {
    /// The reward to expect, by MacKay's approximation.
    pub(super) fn expected(self) -> f64 {
        sigmoid(self.mean / (1.0 + std::f64::consts::FRAC_PI_8 * self.variance).sqrt())
    }

    /// The reward to hope for.
    pub(super) fn optimistic(self) -> f64 {
        sigmoid(self.mean + OPTIMISM * self.variance.sqrt())
    }

    /// The reward that is most likely once `reward` has been seen with this dispersion.
    fn revised(self, reward: f64, dispersion: f64) -> f64 {
        let gain = self.variance / dispersion;
        // The equation is convex below 0 and concave above, so from 0 Newton's method never overshoots.
        let mut log_odds = 0.0;
        for _ in 0..50 {
            let fitted = sigmoid(log_odds);
            let step =
                (log_odds - self.mean - gain * (reward - fitted)) / (1.0 + gain * fitted * (1.0 - fitted));
            log_odds -= step;
            if step.abs() < 1e-6 {
                break;
            }
        }
        sigmoid(log_odds)
    }
}

/// An inner product in eight running sums, which the compiler keeps in vector registers.
fn long_dot(left: &[f64], right: &[f64]) -> f64 {
    let (left_chunks, left_rest) = left.as_chunks::<8>();
    let (right_chunks, right_rest) = right[..left.len()].as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (left, right) in zip(left_chunks, right_chunks) {
        for lane in 0..8 {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.iter().sum::<f64>() + crate::numerics::vector::dot(left_rest, right_rest)
}

/// Where a row of a packed lower triangle starts.
fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// One action's weights on the block.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Weights {
    mean: Vec<f64>,
    /// The lower triangle, row by row.
    covariance: Vec<f64>,
}

impl Weights {
    fn widen(&mut self, columns: usize) {
        for column in self.mean.len()..columns {
            self.mean.push(0.0);
            self.covariance.resize(row_start(column) + column, 0.0);
            self.covariance.push(1.0);
        }
    }

    /// The covariance times a block, which may lack the latest columns.
    fn times(&self, block: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.mean.len()];
        for row in 0..product.len() {
            let entries = &self.covariance[row_start(row)..row_start(row + 1)];
            product[row] = long_dot(&block[..block.len().min(row + 1)], entries);
            add_scaled(&mut product[..row], block.get(row).copied().unwrap_or(0.0), entries);
        }
        product
    }
}

/// An action, and the mean and the variance of its weight on one term of the tail.
type TailWeight = (usize, f64, f64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RewardModel {
    scales: Scales,
    actions: Vec<Weights>,
    /// By term. An action that was never drawn with a term has the prior, and no entry.
    tail: BTreeMap<u32, Vec<TailWeight>>,
    outcomes: u64,
    /// Recent means of the squared errors, and of how much less they are than if each reward were 0 or 1.
    noise: f64,
    steadiness: f64,
}

impl RewardModel {
    pub(super) fn extend_to(&mut self, actions: usize) {
        self.actions.resize_with(actions, Weights::default);
        self.actions.iter_mut().for_each(|weights| weights.widen(self.scales.columns()));
    }

    pub(super) fn is_valid(&self, actions: usize) -> bool {
        let columns = self.scales.columns();
        let fits = |weights: &Weights| {
            weights.mean.len() == columns && weights.covariance.len() == row_start(columns)
        };
        self.scales.is_valid()
            && self.actions.len() == actions
            && self.actions.iter().all(fits)
            && self.tail.values().flatten().all(|&(action, ..)| action < actions)
    }

    pub(super) fn accepts(&self, terms: &Terms) -> bool {
        terms.is_valid(self.scales.columns())
    }

    /// Takes in a context. Returns its terms, and what is believed of each action there.
    pub(super) fn assess(&mut self, features: &[Feature]) -> (Terms, Vec<Belief>) {
        let terms = self.scales.absorb(features);
        self.extend_to(self.actions.len());
        // With the products of the terms made once, each action's variance is one long inner product.
        let mut products = Vec::with_capacity(row_start(terms.block.len()));
        for (row, &term) in terms.block.iter().enumerate() {
            products.extend(terms.block[..row].iter().map(|other| 2.0 * term * other));
            products.push(term * term);
        }
        let tail_prior: f64 = terms.tail.iter().map(|(_, term)| term * term).sum();
        let belief = |weights: &Weights| Belief {
            mean: long_dot(&terms.block, &weights.mean),
            variance: long_dot(&products, &weights.covariance) + tail_prior,
        };
        let mut beliefs: Vec<Belief> = self.actions.iter().map(belief).collect();
        for (index, term) in &terms.tail {
            for &(action, mean, variance) in self.tail.get(index).into_iter().flatten() {
                beliefs[action].mean += term * mean;
                beliefs[action].variance += term * term * (variance - 1.0);
            }
        }
        beliefs.iter_mut().for_each(|belief| belief.variance = belief.variance.max(0.0));
        (terms, beliefs)
    }

    /// The variance of a reward over that of a coin with the same mean. It is exactly 1 for rewards of 0 and 1.
    fn dispersion(&mut self, reward: f64, expected: f64) -> f64 {
        self.outcomes += 1;
        let share = 2.0 / (self.outcomes as f64 + 1.0);
        self.noise += share * ((reward - expected).powi(2) - self.noise);
        self.steadiness += share * (reward * (1.0 - reward) - self.steadiness);
        // A few errors can all be small by chance, so the estimate starts from 1.
        let measured = if self.steadiness > 0.0 { self.noise / (self.noise + self.steadiness) } else { 1.0 };
        measured.max(share).max(LEAST_DISPERSION)
    }

    fn tail_weight(tail: &mut BTreeMap<u32, Vec<TailWeight>>, index: u32, action: usize) -> &mut TailWeight {
        let weights = tail.entry(index).or_default();
        let position = weights.iter().position(|weight| weight.0 == action).unwrap_or_else(|| {
            weights.push((action, 0.0, 1.0));
            weights.len() - 1
        });
        &mut weights[position]
    }

    /// Learns an action's reward, from 0 to 1, in a context that was assessed however long ago.
    pub(super) fn learn(&mut self, terms: &Terms, action: usize, reward: f64) {
        let direction = self.actions[action].times(&terms.block);
        let mut belief = Belief {
            mean: long_dot(&terms.block, &self.actions[action].mean),
            variance: long_dot(&terms.block, &direction).max(0.0),
        };
        for &(index, term) in &terms.tail {
            let &mut (_, mean, variance) = Self::tail_weight(&mut self.tail, index, action);
            belief.mean += term * mean;
            belief.variance += term * term * variance;
        }
        let dispersion = self.dispersion(reward, belief.expected());
        let fitted = belief.revised(reward, dispersion);
        let step = (reward - fitted) / dispersion;
        let information = fitted * (1.0 - fitted) / dispersion;
        let shrinkage = information / (1.0 + information * belief.variance);

        let weights = &mut self.actions[action];
        add_scaled(&mut weights.mean, step, &direction);
        for (row, entry) in direction.iter().enumerate() {
            add_scaled(
                &mut weights.covariance[row_start(row)..row_start(row + 1)],
                -shrinkage * entry,
                &direction,
            );
        }
        for &(index, term) in &terms.tail {
            let (_, mean, variance) = Self::tail_weight(&mut self.tail, index, action);
            *mean += step * term * *variance;
            *variance -= shrinkage * (term * *variance).powi(2);
        }
    }
}
