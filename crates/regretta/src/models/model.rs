//! The model that users hold.

use serde::{Deserialize, Serialize};

use super::baseline_mixture::{self, BaselineMixture};
use super::baselines::Baselines;
use super::drift::Scratch;
use super::engine::Engine;
use super::likelihood::TargetKind;
use super::{Feature, Forecast, Method, Objective, check_row};
use crate::{Error, Guarantee, check};

/// A linear model that predicts each row and then learns from it.
///
/// - **Setting:** rows of any scale, dense or sparse, whose features may come and go. Targets may come late, out of
///   order or never. Nothing to tune.
/// - **Update:** see [`Method`]. With a ridge or a radius, `Auto` and `Newton` play the minimiser of the
///   quadratic models of the past losses, and past 256 features adaptive gradient descent.
/// - **Guarantee:** [`baseline_guarantee`](Self::baseline_guarantee). Against the best linear model there is none in
///   advance; `regretta learn` certifies each run.
/// - **Source:** recursive least squares, and assumed-density filtering for the logistic loss.
/// - **Cost:** `O(features^2)` a row up to 256 features; on wider or very sparse rows `O(non-zeros)`, plus the square
///   of the number of features that are set in most rows.
///
/// ```
/// use regretta::models::{Loss, Method, Model};
/// let mut model = Model::new(Loss::Squared.into(), Method::Auto)?;
/// for row in 0..200 {
///     let size = 1e9 * f64::from(row % 7);
///     model.learn(&[(0, size)], 3.0 + 2e-9 * size)?;
/// }
/// let forecast = model.forecast(&[(0, 4e9)])?;
/// assert!((forecast.prediction() - 11.0).abs() < 0.05);
/// // Other rows may be served and learnt before this one's target is known.
/// model.learn_late(&[(0, 4e9)], 11.0, 1.0, &forecast)?;
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    objective: Objective,
    engine: Engine,
    #[serde(default)]
    baselines: Baselines,
    /// It begins with the first row learnt, if the method has one.
    #[serde(default)]
    mixture: Option<BaselineMixture>,
    #[serde(skip)]
    scratch: Unstored,
}

/// Work space, which is no part of the state.
#[derive(Clone, Debug, Default)]
struct Unstored(Box<Scratch>);

impl PartialEq for Unstored {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Model {
    /// A model that has seen no rows.
    pub fn new(objective: Objective, method: Method) -> Result<Self, Error> {
        let engine = Engine::new(&objective, method)?;
        Ok(Self {
            objective,
            engine,
            baselines: Baselines::default(),
            mixture: None,
            scratch: Unstored::default(),
        })
    }

    /// Refuses a model whose parts contradict each other. Call it on a model that was read from storage.
    pub fn validate(&self) -> Result<(), Error> {
        let Objective { loss, ridge, radius } = self.objective;
        Objective::new(loss, ridge, radius)?;
        let is_valid = self.engine.is_valid(&self.objective)
            && self.baselines.is_valid()
            && self.mixture.as_ref().is_none_or(|mixture| mixture.is_valid() && self.new_mixture().is_some());
        if is_valid {
            Ok(())
        } else {
            Err(Error::invalid("the stored model", "must have parts that fit together"))
        }
    }

    /// What it minimises.
    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    /// The prediction for a row whose indices rise: the target itself, or the log-odds of label 1.
    pub fn predict(&self, row: &[Feature]) -> Result<f64, Error> {
        Ok(self.forecast(row)?.prediction)
    }

    /// The prediction for a row, with what [`learn_late`](Self::learn_late) needs to know of it.
    pub fn forecast(&self, row: &[Feature]) -> Result<Forecast, Error> {
        check_row(row)?;
        let mut scratch = Scratch::default();
        let prediction = self.engine.predict(row, &mut scratch);
        Ok(self.serve(prediction, &scratch).linked())
    }

    /// Learns from a row, and returns what [`predict`](Self::predict) gave for it just before.
    pub fn learn(&mut self, row: &[Feature], target: f64) -> Result<f64, Error> {
        Ok(self.learn_weighted(row, target, 1.0)?.prediction)
    }

    /// [`forecast`](Self::forecast) and then [`learn_late`](Self::learn_late), with the same bits and less work.
    ///
    /// The row's loss counts `weight` times. A weight of 0 changes nothing.
    pub fn learn_weighted(&mut self, row: &[Feature], target: f64, weight: f64) -> Result<Forecast, Error> {
        self.check(row, target, weight)?;
        Ok(self.learn_unchecked(row, target, weight))
    }

    /// [`learn_weighted`](Self::learn_weighted) for a caller that has passed the row through [`check_row`] and the
    /// target through [`Loss::check`](super::Loss::check), and whose weight is 0 or from 1e-60 to 1e60. Other input
    /// can leave the model useless, or panic.
    #[inline]
    pub fn learn_unchecked(&mut self, row: &[Feature], target: f64, weight: f64) -> Forecast {
        let prediction = self.engine.predict(row, &mut self.scratch.0);
        let forecast = self.serve(prediction, &self.scratch.0);
        self.update(row, target, weight, &forecast);
        // Last, so that the update need not wait for a logarithm.
        forecast.linked()
    }

    /// The prediction of [`learn_unchecked`](Self::learn_unchecked) with a weight of 1.
    #[inline]
    pub fn advance(&mut self, row: &[Feature], target: f64) -> f64 {
        self.learn_unchecked(row, target, 1.0).prediction
    }

    /// Learns the target of a row for which it made `forecast`, however long ago. The row's loss counts `weight`
    /// times. On an error nothing changes.
    pub fn learn_late(
        &mut self,
        row: &[Feature],
        target: f64,
        weight: f64,
        forecast: &Forecast,
    ) -> Result<(), Error> {
        self.check(row, target, weight)?;
        forecast.check(self.objective.loss)?;
        self.engine.predict(row, &mut self.scratch.0);
        self.update(row, target, weight, forecast);
        Ok(())
    }

    #[inline]
    fn check(&self, row: &[Feature], target: f64, weight: f64) -> Result<(), Error> {
        check_row(row)?;
        self.objective.loss.check(target)?;
        check::non_negative("a row's weight", weight).map(drop)
    }

    /// Mixes the baselines into what the engine expects. The result is yet to be [linked](Forecast::linked).
    #[inline(always)]
    fn serve(&self, prediction: f64, scratch: &Scratch) -> Forecast {
        let loss = self.objective.loss;
        let baselines = self.baselines.expected(loss);
        let candidates = scratch.candidates;
        let mixed = match (&self.mixture, &self.engine) {
            (Some(mixture), Engine::Filter(_, drift)) => {
                let [mean, previous] = match loss.target_kind() {
                    // The baselines take in outliers too, and must not pass them on.
                    TargetKind::Number => baselines.map(|expected| drift.range.clamp(expected)),
                    TargetKind::Label => baselines,
                };
                Some(mixture.mix(loss, [candidates.mixed, mean, previous]))
            }
            _ => None,
        };
        Forecast { loss, prediction, baselines, candidates, mixed }
    }

    /// Learns the target of the row that the engine has just predicted.
    fn update(&mut self, row: &[Feature], target: f64, weight: f64, forecast: &Forecast) {
        if weight == 0.0 {
            return;
        }
        if self.mixture.is_none() {
            self.mixture = self.new_mixture();
        }
        let is_outlier = self.engine.learn(
            &self.objective,
            row,
            (target, weight),
            &forecast.candidates,
            &mut self.scratch.0,
        );
        self.baselines.learn(self.objective.loss, target, weight);
        if let Some(mixture) = &mut self.mixture {
            mixture.learn(forecast, target, weight, is_outlier);
        }
    }

    fn new_mixture(&self) -> Option<BaselineMixture> {
        match &self.engine {
            Engine::Filter(filter, drift) if drift.follows() => {
                Some(BaselineMixture::new(self.objective.loss, filter.rounds()))
            }
            _ => None,
        }
    }

    /// How many targets it has left out as outliers: far outside the range of the others, and not explained by the
    /// row. Only squared loss with no ridge or radius has any.
    #[inline]
    pub fn outliers(&self) -> u64 {
        match &self.engine {
            Engine::Filter(_, drift) => drift.range.outliers(),
            Engine::Leader(_) | Engine::Descent(_) => 0,
        }
    }

    /// Sets what the baselines know, for a model stored by release 0.1, which kept none: the `mean` of `rounds`
    /// numbers, the `previous` target, and how often each label (the second index) followed each (the first).
    pub fn seed_baselines(
        &mut self,
        rounds: u64,
        mean: f64,
        previous: f64,
        transitions: [[f64; 2]; 2],
    ) -> Result<(), Error> {
        check::number("the mean", mean)?;
        self.objective.loss.check(previous)?;
        for &count in transitions.as_flattened() {
            check::non_negative("a count of labels", count)?;
        }
        self.baselines = Baselines { weight: rounds as f64, mean, previous, transitions };
        Ok(())
    }

    /// A certain bound on the total loss served, minus that of either of the [`Forecast::baselines`], over the rows
    /// learnt. It holds on any data and under any delay, for [`Method::Auto`] with no ridge or radius.
    pub fn baseline_guarantee(&self) -> Guarantee {
        match self.mixture.clone().or_else(|| self.new_mixture()) {
            Some(mixture) => mixture.guarantee(),
            None => Guarantee::new(baseline_mixture::NAME, 0.0, 0.0, baseline_mixture::COMPARATOR)
                .withdraw("only the auto learner, with no ridge or radius, mixes in the baselines"),
        }
    }

    /// The shares of the linear model, the running mean and the previous target in the next prediction.
    pub fn shares(&self) -> [f64; 3] {
        self.mixture.as_ref().map_or([1.0, 0.0, 0.0], BaselineMixture::weights)
    }

    /// The ridge term that the coming round costs.
    #[inline]
    pub fn ridge_cost(&self) -> f64 {
        self.objective.ridge * self.engine.penalised_square() / 2.0
    }

    /// The intercept, and the weights that are not 0 by rising index.
    ///
    /// With no ridge or radius a prediction can differ from this linear function: log-odds are drawn towards
    /// 0 while the weights are uncertain, a target far outside the range seen so far is cut off, and the baselines
    /// have their [`shares`](Self::shares).
    pub fn weights(&self) -> (f64, Vec<Feature>) {
        let (intercept, mut weights) = self.engine.weights();
        weights.retain(|&(_, weight)| weight != 0.0);
        weights.sort_by_key(|&(index, _)| index);
        (intercept, weights)
    }
}
