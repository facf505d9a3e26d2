//! Which targets the model learns. One that it leaves out changes no later prediction.

use super::Model;
use crate::models::drift::Candidates;
use crate::models::engine::Engine;
use crate::models::losses::{Family, TargetKind};
use crate::models::outliers::{Outlier, Outliers};
use crate::models::{Example, Forecast, Method, wild};

/// On a stream that moves, a far target is more often a jump than a mistake. It moves if the prediction takes over this
/// share of the last error.
const MOVING: f64 = 0.3;
/// Before this many rows, a fit that is still poor looks like a stream that moves.
const SETTLED: f64 = 64.0;

impl Model {
    /// Whether the target has to pass [`screen`](Self::screen). Few do.
    #[inline(always)]
    pub(super) fn needs_screening(&self, loss: impl Family, target: f64) -> bool {
        matches!(loss.target_kind(), TargetKind::Number | TargetKind::Count)
            && matches!(&self.engine, Engine::Filter(_, drift)
                if self.outliers.is_some() || drift.range.clamp(target) != target)
    }

    /// Holds the row just predicted if its target is an outlier, and otherwise learns the held rows that it bears out.
    /// Returns what the trackers are to be judged by, or `None` if nothing more is to be learnt from the row.
    #[inline(never)]
    pub(super) fn screen(&mut self, example: Example<'_>, forecast: &Forecast) -> Option<Candidates> {
        let loss = self.objective.loss;
        let (error, is_outlier) = self.judge(example.target);
        if is_outlier {
            let new = || Box::new(Outliers::new(self.baselines.clone()));
            self.outliers.get_or_insert_with(new).hold(example, error);
            self.charge(example, forecast);
            return None;
        }
        let mut served = forecast.candidates;
        let Some(outliers) = &mut self.outliers else { return Some(served) };
        let is_on_time = served == self.scratch.0.candidates;
        let is_bent = served.round < outliers.bent_until && !is_on_time;
        let released = outliers.release(error);
        if !released.is_empty() {
            released.iter().for_each(|outlier| self.learn_held(outlier));
            self.engine.predict(loss, example.features, &mut self.scratch.0);
            // The trackers then end where they would be if no row had been held.
            if is_on_time {
                served = self.scratch.0.candidates;
            }
            self.locate(example.features, served.mixed);
            self.outliers.take_if(|outliers| outliers.count == 0);
        }
        if let Some(outliers) = &mut self.outliers {
            outliers.learn(loss, example, forecast.latest);
        }
        if is_bent {
            self.locate(example.features, self.scratch.0.candidates.mixed);
            self.fit(loss, example, None, None);
            self.charge(example, forecast);
        }
        (!is_bent).then_some(served)
    }

    /// A target's error, and whether it is far although neither its row nor the held ones account for that.
    fn judge(&self, target: f64) -> (f64, bool) {
        let Engine::Filter(filter, drift) = &self.engine else { return (0.0, false) };
        let expected = self.objective.loss.expectation(self.scratch.0.unlimited);
        let (range, count) = (drift.range.ends(), filter.rounds() as f64);
        // The error of a wild prediction is not the target's, and must bear out no outlier.
        let errors = [expected, drift.range.clamp(expected)].map(|expected| target - expected);
        let error = if errors[0].abs() < errors[1].abs() { errors[0] } else { errors[1] };
        let distance = wild::distance(target, range);
        let bear_out =
            |outliers: &Outliers| outliers.bear_out(error, distance / wild::least_distance(range, count));
        let [own, _, previous] = self.shares();
        let is_moving = count >= SETTLED && own * drift.pace() + previous > MOVING;
        let is_announced = || {
            (is_moving || filter.is_novel(&self.scratch.0.estimate)) && !wild::is_wild(target, range, count)
        };
        let is_outlier = wild::is_far(target, range, count)
            && error.abs() > distance / 2.0
            && !is_announced()
            && !self.outliers.as_deref().is_some_and(bear_out);
        (error, is_outlier)
    }

    /// Adds a row that the mixture does not see to its bound.
    #[cold]
    fn charge(&mut self, Example { target, weight, .. }: Example<'_>, forecast: &Forecast) {
        if let Some(mixture) = &mut self.mixture {
            mixture.charge(forecast.loss, weight, forecast.loss(target), forecast.baseline_losses(target));
        }
    }

    #[cold]
    fn learn_held(&mut self, outlier: &Outlier) {
        let (loss, example) = (self.objective.loss, outlier.row.example());
        if let Some(outliers) = &mut self.outliers {
            outliers.learn(loss, example, None);
        }
        self.engine.predict(loss, example.features, &mut self.scratch.0);
        let candidates = self.scratch.0.candidates;
        self.locate(example.features, candidates.mixed);
        // An old row says nothing of today's drift.
        self.fit(loss, example, outlier.is_current.then_some(&candidates), None);
    }

    /// Begins again if that leaves out more of the first targets.
    #[cold]
    pub(super) fn review_first_rows(&mut self, example: Example<'_>) {
        let Some(mut first_rows) = self.first_rows.take() else { return };
        if let Some(rows) = first_rows.review(example, self.outliers())
            && let Some(mut other) = self.relearnt(rows).filter(|other| other.outliers() > self.outliers())
        {
            if let Some(outliers) = &mut other.outliers {
                outliers.end_run();
                outliers.bent_until = first_rows.count();
            }
            if let Some((mixture, earlier)) = other.mixture.as_mut().zip(self.mixture.as_ref()) {
                mixture.succeed(earlier);
            }
            *self = Self { baselines: std::mem::take(&mut self.baselines), ..other };
        }
        self.first_rows = (!first_rows.is_full()).then_some(first_rows);
    }

    /// A model like this one that has learnt only these rows.
    fn relearnt(&self, rows: Vec<Example<'_>>) -> Option<Self> {
        let method = match (&self.trees, self.engine.follows()) {
            (Some(_), _) => Method::Trees,
            (None, true) => Method::Auto,
            (None, false) => Method::Newton,
        };
        let mut other = Self { first_rows: None, ..Self::new(self.objective, method).ok()? };
        other.set_clocks(self.trees.iter().flat_map(|trees| trees.clocks.iter().copied()));
        for row in rows {
            other.learn_checked(row, &mut Forecast::blank(self.objective.loss));
        }
        Some(other)
    }
}
