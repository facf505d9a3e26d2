//! Corrections that follow drift.
//!
//! The filter weighs all rows alike, so it lags a stream that moves. Each tracker learns the filter's recent errors by
//! normalised least mean squares at a constant rate. Exponential weights mix them by what they would have served.

use serde::{Deserialize, Serialize};

use super::filter::{Estimate, Filter};
use super::kernels::{Tile, tile};
use super::losses::{Family, Likelihood, TargetKind, label_probability};
use super::rest::Rest;
use super::target_range::TargetRange;
use super::tracker::Tracker;
use super::trees::Located;
use super::{ExponentialWeights, Feature, Loss, kernels};
use crate::numerics::Real;
use crate::numerics::vector::{add_scaled, dot};

/// The most trackers of a model.
const TRACKERS: usize = 8;
/// The most log-odds that a tracker adds, or an outlying row would turn even a small weight into a large error.
const LARGEST_SHIFT: f64 = 6.0;
/// The weight that a tracker starts with: a stream is taken to be stationary until it shows otherwise.
const FIRST_WEIGHT: f64 = 0.02;
/// The least weight that a tracker keeps, so that it can take the lead within a few rounds. Keeping it costs about
/// that share in every round, so on a long stream it falls to one over the rounds.
const LEAST_WEIGHT: f64 = 1e-4;
/// The weight of a row in the recent squared error: enough rows for a steady figure.
const RECENT: f64 = 0.05;

/// The rate of each tracker, and whether it moves the slopes as well as the level. The first corrects nothing.
fn trackers_for(kind: TargetKind) -> &'static [(f64, bool)] {
    match kind {
        // Memories of about 50, 7 and 1 rows.
        TargetKind::Number | TargetKind::Count => {
            &[(0.0, false), (0.02, false), (0.15, false), (0.9, false), (0.1, true), (0.7, true)]
        }
        // A label says much less than a number, and each tracker costs an exponential.
        TargetKind::Label | TargetKind::Class => &[(0.0, false), (0.3, true)],
    }
}

/// The trackers that join at the first late target, when the latest errors no longer tell of the next.
fn slow_trackers_for(kind: TargetKind) -> &'static [(f64, bool)] {
    match kind {
        TargetKind::Number | TargetKind::Count => &[(0.03, true), (0.004, false)],
        TargetKind::Label | TargetKind::Class => &[(0.1, true), (0.02, true), (0.02, false)],
    }
}

/// What the trackers would have served for a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidates {
    /// The rows learnt by then.
    pub(super) round: u64,
    /// The target that each expects. One that has yet to join corrects nothing.
    pub(super) expected: [f64; TRACKERS],
    /// The mean of those under the trackers' weights.
    pub(super) mixed: f64,
}

/// The work on the row last predicted.
#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    pub(super) estimate: Estimate,
    centred: Vec<f64>,
    direction: Vec<f64>,
    /// The filter's prediction, before and after the limits of the target's range.
    pub(super) unlimited: f64,
    pub(super) limited: f64,
    pub(super) candidates: Candidates,
    pub(super) located: Located,
    /// In place of all that, for a softmax.
    pub(super) classes: Vec<Estimate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Drift {
    loss: Loss,
    pub(super) range: TargetRange,
    trackers: Vec<Tracker>,
    /// The recent and the long-run mean loss. The larger is what the trackers' errors are judged against,
    /// or the calm between rare events would favour a tracker that then overreacts to each.
    noise: [f64; 2],
    /// The recent mean of the rows learnt between a forecast and its target.
    pub(super) delay: f64,
    rest: Rest,
}

impl Drift {
    pub(super) fn new(loss: Loss, follows: bool) -> Self {
        let none = Tracker::new(0.0, 1.0, false);
        let mut drift = Self {
            loss,
            range: TargetRange::default(),
            trackers: vec![none],
            noise: [0.0; 2],
            delay: 0.0,
            rest: Rest::default(),
        };
        if follows {
            drift.add_trackers(&trackers_for(loss.target_kind())[1..]);
        }
        drift
    }

    fn add_trackers(&mut self, added: &[(f64, bool)]) {
        for tracker in &mut self.trackers {
            tracker.share *= 1.0 - FIRST_WEIGHT * added.len() as f64;
        }
        for &(rate, moves_slopes) in added {
            self.trackers.push(Tracker::new(rate, FIRST_WEIGHT, moves_slopes));
        }
    }

    pub(super) fn is_valid(&self, loss: Loss, columns: usize) -> bool {
        let is_valid =
            |tracker: &Tracker| tracker.weights.len() <= columns && (0.0..=1.0).contains(&tracker.share);
        self.loss == loss
            && (1..=TRACKERS).contains(&self.trackers.len())
            && self.trackers.iter().all(is_valid)
            && self.range.is_valid()
            && self.delay >= 0.0
    }

    /// Whether it corrects the filter at all.
    pub(super) fn follows(&self) -> bool {
        self.trackers.len() > 1
    }

    /// The share of an error by which the trackers move the next prediction.
    pub(super) fn pace(&self) -> f64 {
        self.active().iter().map(|tracker| tracker.share * tracker.rate).sum()
    }

    /// The trackers that are not resting, and the first, which corrects nothing.
    #[inline]
    fn active(&self) -> &[Tracker] {
        if self.rest.is_resting() { &self.trackers[..1] } else { &self.trackers }
    }

    /// Fills `scratch`, and returns the filter's prediction with the mean correction.
    #[inline(always)]
    pub(super) fn predict(
        &self,
        loss: impl Family,
        filter: &Filter,
        row: &[Feature],
        scratch: &mut Scratch,
    ) -> f64 {
        let unlimited = filter.estimate(loss, row, &mut scratch.estimate);
        let Scratch { estimate, centred, candidates, .. } = scratch;
        if self.active().len() > 1 {
            centred.resize(estimate.dense.len(), 0.0);
            kernels::subtract(centred, &estimate.dense, filter.means());
        }
        let expected = estimate.margin.expected;
        let [least, greatest] =
            if matches!(loss.target_kind(), TargetKind::Number) { self.range.limits() } else { [0.0; 2] };
        let kind = loss.target_kind();
        let floor = least.at_least(self.range.floor());
        let limit = |prediction: f64| match kind {
            TargetKind::Number => prediction.at_least(floor).at_most(greatest),
            TargetKind::Count | TargetKind::Label | TargetKind::Class => prediction,
        };
        let (limited, largest_shift) = match kind {
            TargetKind::Number => (unlimited.at_least(least).at_most(greatest), f64::INFINITY),
            TargetKind::Count => (self.range.limit_log(filter.rounds(), unlimited), LARGEST_SHIFT),
            TargetKind::Label | TargetKind::Class => (unlimited, LARGEST_SHIFT),
        };
        let uncorrected =
            if limited == unlimited { limit(expected) } else { limit(loss.expectation(limited)) };
        *candidates =
            Candidates { round: filter.rounds(), expected: [uncorrected; TRACKERS], mixed: uncorrected };
        let mut prediction = limited;
        for (expected, tracker) in candidates.expected.iter_mut().zip(self.active()).skip(1) {
            let correction = tracker.correction(centred).at_least(-largest_shift).at_most(largest_shift);
            prediction += tracker.share * correction;
            *expected = loss.expectation(limit(limited + correction));
            candidates.mixed += tracker.share * (*expected - uncorrected);
        }
        candidates.mixed = loss.interior(limit(candidates.mixed));
        (scratch.unlimited, scratch.limited) = (unlimited, limited);
        limit(prediction)
    }

    /// For a number or a label, the mixed candidates of a tile of rows, given the filter's predictions and columns. A
    /// row that is beyond the limits gets NaN.
    #[inline(always)]
    pub(super) fn correct_tile(
        &self,
        loss: impl Family,
        filter: &Filter,
        predictions: Tile,
        columns: &mut [Tile],
    ) -> Tile {
        let ([least, greatest], floor, largest_shift) = match loss.target_kind() {
            TargetKind::Number => (self.range.limits(), self.range.floor(), f64::INFINITY),
            TargetKind::Count | TargetKind::Label | TargetKind::Class => {
                ([f64::MIN, f64::MAX], f64::MIN, LARGEST_SHIFT)
            }
        };
        let floor = least.at_least(floor);
        let limit = |prediction: f64| prediction.at_least(floor).at_most(greatest);
        if self.active().len() > 1 {
            for (column, &mean) in columns.iter_mut().zip(filter.means()) {
                *column = tile(|row| column[row] - mean);
            }
        }
        let uncorrected = tile(
            #[inline(always)]
            |row| loss.expectation(limit(predictions[row])),
        );
        let mut mixed = uncorrected;
        for &Tracker { ref weights, offset, share, .. } in &self.active()[1..] {
            let linear = kernels::dot_tiles(weights, columns);
            let shifts = tile(|row| (linear[row] + offset).at_least(-largest_shift).at_most(largest_shift));
            let expected = tile(
                #[inline(always)]
                |row| loss.expectation(limit(predictions[row] + shifts[row])),
            );
            mixed = tile(|row| mixed[row] + share * (expected[row] - uncorrected[row]));
        }
        let is_within = |row: usize| (predictions[row] >= least) & (predictions[row] <= greatest);
        tile(|row| f64::select(is_within(row), limit(mixed[row]), f64::NAN))
    }

    /// Learns the target of the row just predicted, which was `served` then or earlier. With nothing served, the
    /// trackers do not see it.
    #[inline]
    pub(super) fn learn(
        &mut self,
        loss: impl Family,
        filter: &mut Filter,
        row: &[Feature],
        (target, weight): (f64, f64),
        served: Option<&Candidates>,
        scratch: &mut Scratch,
    ) {
        let delay = served.map_or(0, |served| filter.rounds().saturating_sub(served.round));
        match loss.target_kind() {
            TargetKind::Number | TargetKind::Count => {
                self.range.learn(filter.rounds() + 1, loss.expectation(scratch.limited), target);
            }
            TargetKind::Label | TargetKind::Class => {}
        }
        if delay > 0 {
            // Waiting for a batch would add to the delay.
            filter.block.suspend_batches(filter.rounds());
        }
        let has_jumps = scratch.estimate.has_jumps();
        let rescaled = filter.learn(loss, row, &mut scratch.estimate, target, weight);
        if let Some(served) = served
            && filter.rounds() > 1
            && self.follows()
        {
            self.note_delay(delay);
            if !self.rest.is_resting() {
                // A heavy row is still one moment of the stream, so it moves the trackers no more than another.
                let weight = weight.at_most(1.0);
                self.reweigh(loss, filter.rounds(), served, target, weight);
                // A row in which a column jumps says nothing of drift.
                if rescaled.is_empty() && !has_jumps {
                    self.track(loss, filter, scratch, target, weight);
                }
            }
            // A robust fit leaves errors whose mean is not 0, so they cannot tell when to wake.
            if !matches!(loss.likelihood(), Likelihood::Robust) {
                self.rest.learn(target - served.expected[0], self.trackers[0].share);
            }
        }
        for column in rescaled {
            let weights = self.trackers.iter_mut().filter_map(|tracker| tracker.weights.get_mut(column));
            weights.for_each(|weight| *weight = 0.0);
        }
        if filter.evict_sparse_columns() {
            self.trackers.iter_mut().for_each(|tracker| tracker.weights.truncate(1));
        }
    }

    #[inline]
    fn note_delay(&mut self, delay: u64) {
        if delay == 0 && self.delay == 0.0 {
            return;
        }
        let kind = self.loss.target_kind();
        if self.trackers.len() == trackers_for(kind).len() {
            self.add_trackers(slow_trackers_for(kind));
        }
        self.delay += RECENT * (delay as f64 - self.delay);
    }

    /// Bayes' rule for the trackers' weights, on what they served.
    #[inline]
    fn reweigh(&mut self, loss: impl Family, rounds: u64, served: &Candidates, target: f64, weight: f64) {
        let mut likelihoods = served.expected;
        let likelihoods = &mut likelihoods[..self.trackers.len().min(TRACKERS)];
        match loss.target_kind() {
            TargetKind::Number | TargetKind::Count => {
                let error = loss.of_expectation(served.mixed, target);
                let long_run = 2.0 / rounds as f64;
                self.noise[0] += (error - self.noise[0]) * long_run.max(RECENT);
                self.noise[1] += (error - self.noise[1]) * long_run;
                let precision = 1.0 / (4.0 * self.noise[0].max(self.noise[1])).max(1e-300);
                for value in likelihoods.iter_mut() {
                    // Student's t with 3 degrees of freedom, so that one large error cannot overturn the weights.
                    let spread = (1.0 + loss.of_expectation(*value, target) * precision).at_most(1e100);
                    *value = 1.0 / (spread * spread);
                }
            }
            TargetKind::Label | TargetKind::Class => {
                likelihoods
                    .iter_mut()
                    .for_each(|value| *value = label_probability(*value, target).at_least(1e-12));
            }
        }
        // Rows in flight together share their errors, so together they count as about two.
        let rate = weight / (1.0 + self.delay / 2.0);
        if rate < 1.0 {
            let mean: f64 =
                self.trackers.iter().zip(&*likelihoods).map(|(tracker, value)| tracker.share * value).sum();
            likelihoods.iter_mut().for_each(|value| *value = mean + rate * (*value - mean));
        }
        let floor = LEAST_WEIGHT.at_most(1.0 / rounds as f64);
        ExponentialWeights::with_floor(floor).update(&mut self.trackers, likelihoods);
    }

    /// A normalised gradient step for each tracker, on the error that it makes now. A step on an older error would
    /// repeat the steps taken since, and overshoot.
    #[inline]
    fn track(&mut self, loss: impl Family, filter: &Filter, scratch: &mut Scratch, target: f64, weight: f64) {
        let Scratch { centred, direction, candidates, .. } = scratch;
        direction.resize(centred.len(), 0.0);
        kernels::divide(direction, centred, filter.scales());
        direction[0] = 1.0;
        let length = kernels::dot(direction, centred);
        for (tracker, expected) in self.trackers[1..].iter_mut().zip(&candidates.expected[1..]) {
            let step = tracker.step(loss, *expected, target, weight);
            tracker.advance(step, direction, length);
        }
    }

    pub(super) fn weights(&self, filter: &Filter) -> (f64, Vec<Feature>) {
        let mut block = filter.block.weights().to_vec();
        for tracker in self.active() {
            add_scaled(&mut block, tracker.share, &tracker.weights);
            block[0] -= tracker.share * (dot(&tracker.weights, filter.means()) - tracker.offset);
        }
        filter.weights(&block)
    }
}
