//! The state of `learn`, which the command line and Python share.

use std::path::Path;

use regretta::models::{Feature, Loss, Objective};
use regretta::tasks::Task;
use regretta::tasks::learn::Predictor;
use regretta_data::Cell;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::{Learn, Settings};
use crate::Error;
use crate::driver::Stored;
use crate::features::{Refusal, Schema, Watch};
use crate::state::State;

/// All that `learn` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    pub(super) settings: Settings,
    pub(super) schema: Schema,
    pub(super) labels: Labels,
    pub(super) skipped_rows: u64,
    #[serde(default)]
    pub(super) targets: Targets,
    pub(super) predictor: Predictor,
}

/// The past of a target that is a number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Targets {
    pub(super) count: u64,
    /// How many were 0, and how many 1.
    pub(super) zeros_and_ones: [u64; 2],
    pub(super) watch: Watch,
}

impl State for Stream {
    const KIND: &'static str = "learn";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.schema.validate().and_then(|()| self.predictor.validate())
    }
}

/// A state file of `learn`.
pub type StoredStream = Stored<Stream, Predictor>;

impl StoredStream {
    /// Reads a state file.
    pub fn from_file(path: &Path) -> Result<Self, Error> {
        Self::load::<Learn>(path)
    }

    /// Reads the bytes of one. `name` is for messages.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::decode::<Learn>(name, bytes)
    }
}

impl Settings {
    /// Fills in the defaults.
    fn resolve(&mut self) -> Result<Objective, Error> {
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
            predictor: Predictor::new(objective, settings.learner.unwrap_or_default())?,
            settings,
            schema,
            labels: Labels::default(),
            skipped_rows: 0,
            targets: Targets::default(),
        })
    }

    /// The settings, with their defaults filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The model and its books.
    pub fn predictor(&self) -> &Predictor {
        &self.predictor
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
    #[inline]
    pub fn loss(&self) -> Loss {
        self.predictor.model().objective().loss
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

    /// The columns that a row must not leave out to mean 0, as their feature is measured from another value.
    pub fn shifted_columns(&self) -> impl Iterator<Item = usize> {
        self.schema.shifted_columns()
    }

    /// Measures all later columns from 0, so that a row may leave out those that are 0.
    pub fn keep_origins(&mut self) {
        self.schema.keeps_origin = true;
    }

    /// Whether it has learnt from features that no column names, as svmlight gives them.
    pub fn has_unnamed_features(&self) -> bool {
        self.width() == 0 && self.predictor.rounds() > 0 && !self.predictor.model().weights().1.is_empty()
    }

    /// Writes the features of a row of cells, each with its column's position. Positions past the last column
    /// are new ones.
    #[inline]
    pub fn features(&self, cells: &[(usize, Cell<'_>)], row: &mut Vec<Feature>) -> Result<(), Refusal> {
        self.schema.encode(cells, row)
    }

    /// Learns the target of a row with these [`features`](Self::features). `cells` are those that they were made
    /// from, and their columns must have been added by now.
    #[inline]
    pub fn learn(
        &mut self,
        cells: &[(usize, Cell<'_>)],
        features: Vec<Feature>,
        target: f64,
    ) -> Result<(), Error> {
        self.predictor.play(features.into(), &target)?;
        self.schema.absorb(cells, self.predictor.rounds(), |_, _| {});
        Ok(())
    }

    /// The intercept, and the weights that are not 0 by name.
    pub fn weights(&self) -> (f64, Vec<(String, f64)>) {
        self.schema.name_weights(self.predictor.model().weights())
    }

    /// The target in a cell that is written as `text`; `None` if it is missing.
    #[inline]
    pub(super) fn target<'t>(
        &self,
        cell: Cell<'_>,
        text: impl Fn() -> &'t str,
    ) -> Result<Option<f64>, String> {
        self.labels.read(self.loss(), self.settings.positive.as_deref(), cell, text)
    }
}
