//! What stands between the filter and a prediction: a fence against wild extrapolation, and corrections
//! that follow drift.
//!
//! The filter weighs all rows alike, so it lags a stream that moves. Each tracker learns the filter's recent
//! errors at a constant rate, and counts as far as it has lately predicted well.

use serde::{Deserialize, Serialize};

use super::filter::{Filter, View};
use super::{Feature, Loss};
use crate::numerics::vector::{add_scaled, dot};

/// The rate of each tracker, and whether it moves the weights as well as the level. The first does nothing.
const SQUARED: &[(f64, bool)] =
    &[(0.0, false), (0.02, false), (0.15, false), (0.9, false), (0.1, true), (0.7, true)];
/// A label says much less than a number, so these are fewer and slower.
const LOGISTIC: &[(f64, bool)] = &[(0.0, false), (0.3, true)];
/// The most log-odds that a tracker adds, or an outlying row would turn even a little trust into a large error.
const LARGEST_SHIFT: f64 = 6.0;
/// The least share of the trust that a tracker keeps, so that it can win it back within a few rounds. Keeping it
/// costs about that share in every round, so on a long stream it falls to one over the rounds.
const LEAST_TRUST: f64 = 1e-4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tracker {
    rate: f64,
    trust: f64,
    /// The correction's weights on centred columns: the level alone, or the whole block.
    weights: Vec<f64>,
    moves_slopes: bool,
}

/// The targets' range, widened as far as the filter has lately beaten their mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Fence {
    lowest: f64,
    highest: f64,
    mean: f64,
    mean_error: f64,
    filter_error: f64,
}

impl Fence {
    fn hold(&self, prediction: f64) -> f64 {
        if (self.lowest..=self.highest).contains(&prediction) {
            return prediction;
        }
        let skill = (self.mean_error / self.filter_error.max(f64::MIN_POSITIVE)).clamp(0.25, 1e12).sqrt();
        let margin = (self.highest - self.lowest) * skill;
        prediction.max(self.lowest - margin).min(self.highest + margin)
    }

    fn learn(&mut self, round: u64, prediction: f64, target: f64) {
        if round == 1 {
            (self.lowest, self.highest, self.mean) = (target, target, target);
            return;
        }
        self.mean_error += 0.2 * (Loss::Squared.value(self.mean, target) - self.mean_error);
        self.filter_error += 0.2 * (Loss::Squared.value(prediction, target) - self.filter_error);
        self.mean += (target - self.mean) / round as f64;
        (self.lowest, self.highest) = (self.lowest.min(target), self.highest.max(target));
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Drift {
    loss: Loss,
    fence: Fence,
    trackers: Vec<Tracker>,
    /// The recent and the long-run mean squared error. The larger is what the trackers' errors are judged against,
    /// or the calm between rare events would favour a tracker that then overreacts to each.
    noise: [f64; 2],
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    view: View,
    centred: Vec<f64>,
    direction: Vec<f64>,
    base: f64,
    /// The target that each tracker expects.
    expected: [f64; SQUARED.len()],
}

/// Scratch space is no part of the state.
impl PartialEq for Scratch {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Drift {
    pub(super) fn new(loss: Loss, follows: bool) -> Self {
        let all = if loss == Loss::Squared { SQUARED } else { LOGISTIC };
        let rates = if follows { all } else { &all[..1] };
        let tracker = |&(rate, moves_slopes): &(f64, bool)| {
            let trust = if rate == 0.0 { 1.0 - 0.02 * (rates.len() - 1) as f64 } else { 0.02 };
            Tracker { rate, trust, weights: Vec::new(), moves_slopes }
        };
        let trackers = rates.iter().map(tracker).collect();
        Self { loss, fence: Fence::default(), trackers, noise: [0.0; 2] }
    }

    #[inline]
    fn fenced(&self, prediction: f64) -> f64 {
        if self.loss == Loss::Squared { self.fence.hold(prediction) } else { prediction }
    }

    #[inline(always)]
    fn look(&self, filter: &Filter, row: &[Feature], scratch: &mut Scratch) -> f64 {
        let unfenced = filter.look(row, &mut scratch.view);
        scratch.base = self.fenced(unfenced);
        scratch.centred.clear();
        scratch
            .centred
            .extend(scratch.view.dense.iter().zip(&filter.moments.means).map(|(value, mean)| value - mean));
        let mut prediction = scratch.base;
        scratch.expected[0] = self.fenced(scratch.view.expected);
        for (expected, tracker) in scratch.expected[1..].iter_mut().zip(&self.trackers[1..]) {
            let mut correction = dot(&tracker.weights, &scratch.centred);
            if self.loss == Loss::Logistic {
                correction = correction.clamp(-LARGEST_SHIFT, LARGEST_SHIFT);
            }
            prediction += tracker.trust * correction;
            *expected = self.loss.expectation(scratch.base + correction);
        }
        // On a row beyond the fence the corrections are as wild as the filter.
        if scratch.base == unfenced { self.fenced(prediction) } else { scratch.base }
    }

    pub(super) fn predict(&self, filter: &Filter, row: &[Feature]) -> f64 {
        self.look(filter, row, &mut Scratch::default())
    }

    pub(super) fn learn(
        &mut self,
        filter: &mut Filter,
        row: &[Feature],
        target: f64,
        scratch: &mut Scratch,
    ) -> f64 {
        let prediction = self.look(filter, row, scratch);
        filter.meet(row, &mut scratch.view);
        filter.learn(&mut scratch.view, target);
        if self.loss == Loss::Squared {
            self.fence.learn(filter.rounds(), scratch.base, target);
        }
        if filter.rounds() > 1 && self.trackers.len() > 1 {
            if self.loss == Loss::Squared {
                let (error, share) = (self.loss.value(prediction, target), 2.0 / filter.rounds() as f64);
                self.noise[0] += (error - self.noise[0]) * share.max(0.05);
                self.noise[1] += (error - self.noise[1]) * share;
            }
            self.track(filter, scratch, target);
        }
        if filter.shed() {
            self.trackers.iter_mut().for_each(|tracker| tracker.weights.truncate(1));
        }
        prediction
    }

    /// A normalised gradient step for each tracker, and Bayes' rule for the trust in it.
    #[inline]
    fn track(&mut self, filter: &Filter, scratch: &mut Scratch, target: f64) {
        let Scratch { centred, direction, expected, .. } = scratch;
        direction.clear();
        let scaled = |(value, &prior): (&f64, &f64)| value / if prior > 0.0 { prior } else { f64::INFINITY };
        direction.extend(centred.iter().zip(&filter.moments.priors).map(scaled));
        direction[0] = 1.0;
        let length = dot(direction, centred);
        let mut total = 0.0;
        for (tracker, expected) in self.trackers.iter_mut().zip(&*expected) {
            let error = target - expected;
            // Student's t for numbers, so that one outlier cannot overturn the trust.
            let likelihood = match self.loss {
                Loss::Squared => {
                    1.0 / (1.0 + error * error / (4.0 * self.noise[0].max(self.noise[1])).max(1e-300))
                        .min(1e100)
                }
                Loss::Logistic => (1.0 - error.abs()).max(1e-12),
            };
            tracker.trust *= if self.loss == Loss::Squared { likelihood * likelihood } else { likelihood };
            total += tracker.trust;
            let (width, length) = if tracker.moves_slopes { (direction.len(), length) } else { (1, 1.0) };
            if tracker.rate > 0.0 {
                tracker.weights.resize(width, 0.0);
                add_scaled(&mut tracker.weights, tracker.rate * error / length, direction);
            }
        }
        let least = LEAST_TRUST.min(1.0 / filter.rounds() as f64);
        let kept = (1.0 - least * self.trackers.len() as f64) / total;
        for tracker in &mut self.trackers {
            tracker.trust = tracker.trust * kept + least;
        }
    }

    pub(super) fn weights(&self, filter: &Filter) -> (f64, Vec<Feature>) {
        let mut block = filter.block.weights();
        for tracker in &self.trackers {
            add_scaled(&mut block, tracker.trust, &tracker.weights);
            block[0] -= tracker.trust * dot(&tracker.weights, &filter.moments.means);
        }
        filter.weights(&block)
    }
}
