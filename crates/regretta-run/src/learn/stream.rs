use regretta::Guarantee;
use regretta::hindsight::regression::Summary;
use regretta::models::{Feature, Loss, Model, Objective, check_row};
use regretta_data::Cell;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::baselines::Baselines;
use super::labels::Labels;
use super::schema::{Refusal, Schema};
use crate::state::State;
use crate::{Error, Reading};

/// All that `learn` knows: the state that the command line and Python share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    pub(super) settings: Settings,
    pub(super) reading: Reading,
    pub(super) schema: Schema,
    pub(super) labels: Labels,
    pub(super) model: Model,
    pub(super) summary: Summary,
    pub(super) baselines: Baselines,
    pub(super) rounds: u64,
    pub(super) skipped_rows: u64,
    total_loss: f64,
    pub(super) total_ridge: f64,
    /// The features of the row last encoded.
    #[serde(skip)]
    pub(super) row: Vec<Feature>,
    #[serde(skip)]
    dense: Vec<f64>,
}

impl State for Stream {
    const KIND: &'static str = "learn";
}

impl Settings {
    /// Fills in the defaults.
    pub(super) fn resolve(&mut self) -> Result<Objective, Error> {
        let loss =
            *self.loss.get_or_insert(if self.positive.is_some() { Loss::Logistic } else { Loss::Squared });
        if loss == Loss::Squared && self.positive.is_some() {
            return Err(Error::input("--positive is for --loss logistic"));
        }
        self.learner.get_or_insert_default();
        Ok(Objective::new(loss, *self.ridge.get_or_insert(0.0), self.radius)?)
    }
}

impl Stream {
    /// A stream that has seen no rows.
    pub fn new(mut settings: Settings) -> Result<Self, Error> {
        let objective = settings.resolve()?;
        let mut schema = Schema::default();
        schema.keeps_origin = objective.is_regularised();
        Ok(Self {
            model: Model::new(objective, settings.learner.unwrap_or_default())?,
            summary: Summary::new(objective),
            settings,
            schema,
            reading: Reading::default(),
            labels: Labels::default(),
            baselines: Baselines::default(),
            rounds: 0,
            skipped_rows: 0,
            total_loss: 0.0,
            total_ridge: 0.0,
            row: Vec::new(),
            dense: Vec::new(),
        })
    }

    /// The settings, with their defaults filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Names the target column, and the labels 0 and 1, for a state that goes to the command line.
    pub fn describe_target(&mut self, target: Option<String>, labels: [Option<String>; 2]) {
        self.settings.target = target.or(self.settings.target.take());
        if labels[1].as_deref().is_some_and(|label| !["1", "1.0", "True"].contains(&label)) {
            self.settings.positive.clone_from(&labels[1]);
        }
        for (seen, label) in self.labels.seen.iter_mut().zip(labels) {
            *seen = seen.take().or(label);
        }
    }

    /// How the labels 0 and 1 were first written.
    pub fn labels(&self) -> &[Option<String>; 2] {
        &self.labels.seen
    }

    /// The loss.
    pub fn loss(&self) -> Loss {
        self.model.objective().loss
    }

    /// The rows learnt from.
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The mean progressive loss, without the ridge.
    pub fn mean_loss(&self) -> f64 {
        self.total_loss / self.rounds.max(1) as f64
    }

    /// All that has been paid: the losses and the ridge.
    pub(super) fn paid(&self) -> f64 {
        self.total_loss + self.total_ridge
    }

    /// The columns' names, by position.
    pub fn columns(&self) -> Vec<&str> {
        self.schema.names()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.schema.len()
    }

    /// The position of the column with exactly this name.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.schema.position(name)
    }

    /// Whether every column holds numbers, so that a row of an array can stand for its cells.
    pub fn is_numeric(&self) -> bool {
        self.schema.is_numeric()
    }

    /// Adds a column after the last.
    pub fn add_column(&mut self, name: &str) {
        self.schema.add_column(name, false);
    }

    /// Whether it has learnt from features that no column names, as svmlight gives them.
    pub fn has_unnamed_features(&self) -> bool {
        self.width() == 0 && self.rounds > 0 && !self.model.weights().1.is_empty()
    }

    /// Writes the features of a row of cells, each with its column's position. Positions past the last column
    /// are new ones.
    #[inline]
    pub fn features(&self, cells: &[(usize, Cell<'_>)], row: &mut Vec<Feature>) -> Result<(), Refusal> {
        self.schema.encode(cells, row)
    }

    /// Takes the [`features`](Self::features) of these cells for the row to learn from.
    #[inline]
    pub fn encode(&mut self, cells: &[(usize, Cell<'_>)]) -> Result<(), Refusal> {
        self.schema.encode(cells, &mut self.row)
    }

    /// Takes sparse features for the row, as [`encode`](Self::encode) takes cells.
    pub fn set_row(&mut self, features: &[Feature]) {
        features.clone_into(&mut self.row);
    }

    /// The prediction for these features: the target, or the log-odds of label 1.
    pub fn predict(&self, row: &[Feature]) -> Result<f64, Error> {
        Ok(self.model.predict(row)?)
    }

    /// Learns the row's target, and returns the prediction made before. `cells` are those that were encoded,
    /// and their columns must have been added by now.
    #[inline]
    pub fn learn(&mut self, cells: &[(usize, Cell<'_>)], target: f64) -> Result<f64, Error> {
        check_row(&self.row)?;
        let prediction = self.score(self.loss().check(target)?);
        self.schema.absorb(cells, self.rounds);
        Ok(prediction)
    }

    /// Learns the row's target, with no change to the schema. The readers have checked both.
    #[inline]
    pub(super) fn score(&mut self, target: f64) -> f64 {
        let (loss, ridge) = (self.loss(), self.model.ridge_cost());
        let prediction = self.model.advance(&self.row, target);
        self.rounds += 1;
        self.total_loss += loss.value(prediction, target);
        self.total_ridge += ridge;
        self.baselines.record(loss, self.rounds, target);
        self.summary.record(&self.row, target, prediction, &mut self.dense);
        prediction
    }

    /// The intercept, and the weights that are not 0 by name.
    pub fn weights(&self) -> (f64, Vec<(String, f64)>) {
        self.schema.name_weights(self.model.weights())
    }

    /// Warnings on columns that the rows so far show to be harmful or of no use.
    pub(super) fn doubts(&self) -> Vec<String> {
        let unresolved = self.summary.unresolved().map(|feature| {
            let name = self.schema.name_weights((0.0, vec![(feature, 1.0)])).1.remove(0).0;
            format!("column {name:?} is too close to a combination of the others, or has values too far apart, to certify more than the trivial bound; leave it out with --drop, or if a value there marks a missing cell, pass that to --missing")
        });
        self.schema.doubts().chain(unresolved).collect()
    }

    /// The comparator, in words.
    pub(super) fn comparator(&self) -> String {
        let Objective { ridge, radius, .. } = *self.model.objective();
        let limit = radius.map_or(String::new(), |radius| format!(", of norm at most {radius}"));
        let penalty = if ridge > 0.0 {
            format!("with the ridge {ridge} that the learner pays too")
        } else {
            "unpenalised".to_owned()
        };
        format!(
            "the best fixed linear model in hindsight, on the raw columns with an intercept{limit}, {penalty}"
        )
    }

    /// A certain bound on the regret, from one pass. The trivial one is the loss paid, as no loss is negative.
    pub fn certificate(&self) -> Guarantee {
        self.summary.certificate(self.paid(), self.comparator())
    }
}
