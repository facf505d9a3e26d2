//! The model that users hold.

mod matrix;
mod screening;

use serde::{Deserialize, Serialize};

use super::baseline_mixture::{self, BaselineMixture, Mixed};
use super::baselines::Baselines;
use super::drift::{Candidates, Drift, Scratch};
use super::engine::Engine;
use super::first_rows::FirstRows;
use super::level::Level;
use super::losses::{Family, Logistic, Squared, TargetKind};
use super::outliers::Outliers;
use super::softmax::Softmax;
use super::trees::{Clock, Trees};
use super::{Example, Feature, Forecast, Loss, MAX_CLASSES, Method, Objective, Unstored, check_row};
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
    baselines: Baselines,
    /// It begins with the first row learnt, if the method has one.
    mixture: Option<BaselineMixture>,
    /// The number and the sum of the weights learnt.
    row_weights: [f64; 2],
    /// Kept while the filter has seen few numbers or counts.
    first_rows: Option<FirstRows>,
    /// While a target is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outliers: Option<Box<Outliers>>,
    /// For a quantile that is mixed with the baselines.
    level: Option<Level>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trees: Option<Box<Trees>>,
    #[serde(skip)]
    scratch: Unstored<Box<Scratch>>,
}

impl Model {
    /// A model that has seen no rows.
    pub fn new(objective: Objective, method: Method) -> Result<Self, Error> {
        objective.loss.validate()?;
        let engine = Engine::new(&objective, method)?;
        let has_outliers = !objective.is_regularised()
            && matches!(objective.loss.target_kind(), TargetKind::Number | TargetKind::Count);
        Ok(Self {
            first_rows: has_outliers.then(FirstRows::default),
            outliers: None,
            level: None,
            trees: (method == Method::Trees).then(Box::default),
            objective,
            engine,
            baselines: Baselines::default(),
            mixture: None,
            row_weights: [0.0; 2],
            scratch: Unstored::default(),
        })
    }

    /// A model with the multiclass loss that knows its classes in advance, and keeps no probability for others.
    pub fn with_classes(classes: usize, method: Method) -> Result<Self, Error> {
        if !(2..=MAX_CLASSES).contains(&classes) {
            return Err(Error::invalid(
                "the classes",
                format!("must number from 2 to {MAX_CLASSES}, got {classes}"),
            ));
        }
        let engine = Engine::Softmax(Softmax::new(Some(classes), method == Method::Auto));
        Ok(Self { engine, ..Self::new(Loss::Multiclass.into(), method)? })
    }

    /// Refuses a model whose parts contradict each other. Call it on a model that was read from storage.
    pub fn validate(&self) -> Result<(), Error> {
        let Objective { loss, ridge, radius } = self.objective;
        Objective::new(loss, ridge, radius)?;
        let is_valid = self.engine.is_valid(&self.objective)
            && self.baselines.is_valid()
            && self.first_rows.as_ref().is_none_or(|rows| rows.is_valid(loss))
            && self.outliers.as_ref().is_none_or(|outliers| outliers.is_valid(loss))
            && self
                .trees
                .as_ref()
                .is_none_or(|trees| trees.is_valid(loss) && matches!(self.engine, Engine::Filter(..)))
            && self.row_weights.iter().all(|&sum| sum >= 0.0)
            && self.mixture.as_ref().is_none_or(|mixture| mixture.is_valid() && self.new_mixture().is_some());
        if is_valid {
            Ok(())
        } else {
            Err(Error::invalid("the stored model", "must have parts that fit together"))
        }
    }

    /// What it minimises.
    #[inline]
    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    /// The prediction for a row whose indices rise; see [`Forecast::prediction`].
    pub fn predict(&self, row: &[Feature]) -> Result<f64, Error> {
        Ok(self.forecast(row)?.prediction)
    }

    /// The prediction for a row, with what [`learn_late`](Self::learn_late) needs to know of it.
    pub fn forecast(&self, row: &[Feature]) -> Result<Forecast, Error> {
        self.forecast_in(row, &mut Scratch::default())
    }

    fn forecast_in(&self, row: &[Feature], scratch: &mut Scratch) -> Result<Forecast, Error> {
        check_row(row)?;
        scratch.estimate.is_only_predicted = true;
        let loss = self.objective.loss;
        let prediction = self.engine.predict(loss, row, scratch);
        if let Some(trees) = &self.trees {
            trees.locate(loss, row, scratch.candidates.mixed, &mut scratch.located);
        }
        let mut forecast = Forecast::blank(loss);
        self.serve(loss, prediction, scratch, &mut forecast);
        forecast.link(loss);
        Ok(forecast)
    }

    /// Starts to fetch the weights of a row that is soon to come. A wide model waits mostly for its memory.
    #[doc(hidden)]
    pub fn prefetch(&self, row: &[Feature]) {
        if let Engine::Filter(filter, _) = &self.engine {
            filter.prefetch(row);
        }
    }

    /// Learns from a row, and returns what [`predict`](Self::predict) gave for it just before.
    pub fn learn(&mut self, row: &[Feature], target: f64) -> Result<f64, Error> {
        Ok(self.learn_weighted(row, target, 1.0)?.prediction)
    }

    /// [`forecast`](Self::forecast) and then [`learn_late`](Self::learn_late), with the same bits and less work.
    ///
    /// The row's loss counts `weight` times. A weight of 0 changes nothing, and the weights' unit does not matter.
    pub fn learn_weighted(&mut self, row: &[Feature], target: f64, weight: f64) -> Result<Forecast, Error> {
        self.check(row, target, weight)?;
        let mut forecast = Forecast::blank(self.objective.loss);
        self.learn_checked(Example { features: row, target, weight }, &mut forecast);
        Ok(forecast)
    }

    /// The same for a row that has passed the [check](Self::check). A forecast is large, so a blank one is filled where
    /// it lies.
    pub(crate) fn learn_checked(&mut self, example: Example<'_>, forecast: &mut Forecast) {
        // The two most used losses get code of their own, with no dispatch.
        match self.objective.loss {
            Loss::Squared => self.play(Squared, example, forecast),
            Loss::Logistic => self.play(Logistic, example, forecast),
            other => self.play(other, example, forecast),
        }
    }

    #[inline(always)]
    fn play(&mut self, loss: impl Family, example: Example<'_>, forecast: &mut Forecast) {
        let prediction = self.engine.predict(loss, example.features, &mut self.scratch.0);
        self.locate(example.features, self.scratch.0.candidates.mixed);
        self.serve(loss, prediction, &self.scratch.0, forecast);
        self.update(loss, example, forecast);
        // Last, so that the update need not wait for a logarithm.
        forecast.link(loss);
    }

    #[inline(always)]
    fn locate(&mut self, row: &[Feature], expected: f64) {
        if let Some(trees) = &self.trees {
            trees.locate(self.objective.loss, row, expected, &mut self.scratch.0.located);
        }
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
        let loss = self.objective.loss;
        self.engine.predict(loss, row, &mut self.scratch.0);
        self.locate(row, forecast.candidates.mixed);
        self.update(loss, Example { features: row, target, weight }, forecast);
        Ok(())
    }

    #[inline]
    pub(crate) fn check(&self, row: &[Feature], target: f64, weight: f64) -> Result<(), Error> {
        check_row(row)?;
        self.objective.loss.check(target)?;
        if let Engine::Softmax(softmax) = &self.engine {
            softmax.check(target)?;
        }
        check::non_negative("a row's weight", weight).map(drop)
    }

    /// Fills a blank forecast with the baselines mixed into what the engine expects. It is yet to be
    /// [linked](Forecast::link).
    #[inline(always)]
    fn serve(&self, loss: impl Family, prediction: f64, scratch: &Scratch, forecast: &mut Forecast) {
        let baselines = self.baselines.expected(loss);
        (forecast.prediction, forecast.linear) = (prediction, prediction);
        (forecast.baselines, forecast.latest) = (baselines, self.baselines.latest());
        forecast.candidates = scratch.candidates;
        match &self.engine {
            Engine::Filter(filter, drift) => {
                let mut own = scratch.candidates.mixed;
                if let Some(trees) = &self.trees {
                    let limit = |score| drift.range.limit(forecast.loss, filter.rounds(), score);
                    forecast.trees =
                        trees.forecast(forecast.loss, &scratch.located, own, limit).map(Box::new);
                    own = forecast.trees.as_ref().map_or(own, |mixed| mixed.expected);
                }
                let [mean, previous] = self.experts(loss, drift, baselines);
                forecast.mixed = self.mixed(loss, drift, [own, mean, previous]);
                forecast.linear = scratch.limited;
            }
            Engine::Softmax(softmax) => {
                let classes = softmax.serve(self.mixture.as_ref(), &scratch.classes);
                forecast.prediction = classes.likeliest() as f64;
                forecast.classes = Some(Box::new(classes));
            }
            Engine::Leader(_) | Engine::Descent(_) => {}
        }
    }

    /// The baselines as the mixture takes them. They take in outliers too, so those of the other rows stand in.
    #[inline(always)]
    fn experts(&self, loss: impl Family, drift: &Drift, baselines: [f64; 2]) -> [f64; 2] {
        let baselines =
            self.outliers.as_ref().map_or(baselines, |outliers| outliers.baselines.expected(loss));
        match loss.target_kind() {
            // A quantile of the next target may well lie beyond all the earlier ones.
            TargetKind::Number if self.level.is_some() => {
                let [least, greatest] = drift.range.limits();
                baselines.map(|expected| expected.max(least).min(greatest))
            }
            TargetKind::Number => baselines.map(|expected| drift.range.clamp(expected)),
            TargetKind::Count => baselines.map(|mean| mean.min(drift.range.clamp(mean).max(0.5))),
            TargetKind::Label | TargetKind::Class => baselines,
        }
    }

    #[inline(always)]
    fn mixed(&self, loss: impl Family, drift: &Drift, experts: [f64; 3]) -> Option<Mixed> {
        let mut mixed = self.mixture.as_ref()?.mix(loss, experts);
        if let Some(level) = &self.level {
            mixed.expected = (mixed.expected + level.shift).max(drift.range.floor());
        }
        Some(mixed)
    }

    /// Learns the target of the row that the engine has just predicted.
    #[inline(always)]
    fn update(&mut self, loss: impl Family, example: Example<'_>, forecast: &Forecast) {
        let Example { target, weight, .. } = example;
        if weight == 0.0 {
            return;
        }
        if self.mixture.is_none() {
            self.mixture = self.new_mixture();
        }
        let screened;
        let served = if self.needs_screening(loss, target) {
            screened = self.screen(example, forecast);
            screened.as_ref()
        } else {
            Some(&forecast.candidates)
        };
        if served.is_some() {
            self.fit(loss, example, served, Some(forecast));
            self.mix(loss, forecast, target, weight);
        }
        self.baselines.learn(loss, target, weight, forecast.latest);
        if self.first_rows.is_some() {
            self.review_first_rows(example);
        }
    }

    /// Gives that row to the engine and the trees. A row that was held has no forecast to be judged.
    #[inline(always)]
    fn fit(
        &mut self,
        loss: impl Family,
        example: Example<'_>,
        served: Option<&Candidates>,
        forecast: Option<&Forecast>,
    ) {
        let example = Example { weight: self.relative(example.weight), ..example };
        self.engine.learn(loss, &self.objective, example, served, &mut self.scratch.0);
        if let (Some(level), Some(Forecast { mixed: Some(mixed), .. }), Engine::Filter(_, drift)) =
            (loss.quantile_level(), forecast, &self.engine)
            && drift.follows()
        {
            let predictions = [mixed.experts[0], mixed.expected];
            self.level.get_or_insert_default().learn(
                level,
                predictions,
                example.target,
                example.weight,
                drift.delay,
            );
        }
        if let Some(trees) = &mut self.trees {
            let mixed = forecast.and_then(|forecast| forecast.trees.as_deref());
            trees.learn(self.objective.loss, example, &self.scratch.0.located, mixed);
        }
    }

    /// Shows the mixture how it and its experts did.
    #[inline(always)]
    fn mix(&mut self, loss: impl Family, forecast: &Forecast, target: f64, weight: f64) {
        let Some(mixture) = &mut self.mixture else { return };
        match (&forecast.mixed, &forecast.classes) {
            (Some(mixed), _) => mixture.learn(loss, mixed, forecast.baselines, target, weight),
            (_, Some(classes)) => {
                let own = classes.of(target);
                mixture.learn(Logistic, own, own.baselines(), 1.0, weight);
            }
            _ => mixture.pass_over(
                forecast.loss,
                weight,
                forecast.loss(target),
                forecast.baseline_losses(target),
            ),
        }
    }

    /// Takes in a row's weight, and returns it in the unit of the priors, which is the mean weight so far. A ridge
    /// is in the unit of the loss, so under a penalty it stays as it is.
    #[inline]
    fn relative(&mut self, weight: f64) -> f64 {
        let [count, total] = &mut self.row_weights;
        *count += 1.0;
        *total += weight;
        if *count == *total || self.objective.is_regularised() { weight } else { weight * (*count / *total) }
    }

    fn new_mixture(&self) -> Option<BaselineMixture> {
        match &self.engine {
            Engine::Filter(filter, drift) if drift.follows() => {
                Some(BaselineMixture::new(self.objective.loss, filter.rounds()))
            }
            Engine::Softmax(softmax) if softmax.follows => Some(BaselineMixture::new(self.objective.loss, 0)),
            _ => None,
        }
    }

    /// How many targets it is leaving out as outliers: far outside the range of the others, not explained by the row,
    /// and not borne out since. Only numbers and counts with no ridge or radius have any.
    #[inline]
    pub fn outliers(&self) -> u64 {
        self.outliers.as_ref().map_or(0, |outliers| outliers.count)
    }

    /// A certain bound on the total loss served, minus that of either of the [`Forecast::baselines`], over the rows
    /// learnt. It holds on any data and under any delay, for [`Method::Auto`] with no ridge or radius.
    pub fn baseline_guarantee(&self) -> Guarantee {
        let [first, second] = self.objective.loss.baseline_names();
        let comparator = format!("the better of {first} and {second}");
        match self.mixture.clone().or_else(|| self.new_mixture()) {
            Some(mixture) => mixture.guarantee(&comparator),
            None => Guarantee::new(baseline_mixture::NAME, 0.0, 0.0, comparator)
                .withdraw("only the auto learner, with no ridge or radius, mixes in the baselines"),
        }
    }

    /// The shares of the linear model, the running mean and the previous target in the next prediction.
    pub fn shares(&self) -> [f64; 3] {
        self.mixture.as_ref().map_or([1.0, 0.0, 0.0], BaselineMixture::weights)
    }

    /// Under [`Method::Trees`], the trees' share in the next prediction. It is part of the first of the
    /// [`shares`](Self::shares).
    pub fn tree_share(&self) -> Option<f64> {
        self.trees.as_ref().map(|trees| trees.share() * self.shares()[0])
    }

    /// Tells the trees, if there are any, which features are times.
    #[doc(hidden)]
    #[inline]
    pub(crate) fn set_clocks(&mut self, clocks: impl Iterator<Item = Clock>) {
        if let Some(trees) = &mut self.trees {
            trees.clocks.clear();
            trees.clocks.extend(clocks);
        }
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
    /// have their [`shares`](Self::shares). A softmax has [`class_weights`](Self::class_weights) instead.
    pub fn weights(&self) -> (f64, Vec<Feature>) {
        tidied(self.engine.weights())
    }

    /// For the multiclass loss, the [`weights`](Self::weights) of each class's score.
    pub fn class_weights(&self) -> Vec<(f64, Vec<Feature>)> {
        match &self.engine {
            Engine::Softmax(softmax) => softmax.weights().map(tidied).collect(),
            Engine::Filter(..) | Engine::Leader(_) | Engine::Descent(_) => Vec::new(),
        }
    }
}

fn tidied((intercept, mut weights): (f64, Vec<Feature>)) -> (f64, Vec<Feature>) {
    weights.retain(|&(_, weight)| weight != 0.0);
    weights.sort_by_key(|&(index, _)| index);
    (intercept, weights)
}
