//! The state of `learn`, which the command line and Python share.

use regretta::intervals::Intervals;
use regretta::models::{Feature, Loss, TargetKind};
use regretta::tasks::Task;
use regretta::tasks::learn::{Predictor, Report, Ticket};
use regretta_data::Cell;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::labels::Labels;
use crate::Error;
use crate::features::{Schema, Watch};
use crate::session::Calendar;
use crate::state::State;

/// An intercept, and weights by name.
type NamedModel = (f64, Vec<(String, f64)>);

/// All that `learn` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    pub(super) settings: Settings,
    pub(super) schema: Schema,
    pub(super) labels: Labels,
    pub(super) skipped_rows: u64,
    pub(super) targets: Targets,
    pub(super) predictor: Predictor,
    /// For each time that a calendar grew, its first new feature and the first round that had it.
    joined: Vec<(u32, u64)>,
    #[serde(default, skip_serializing_if = "Calendar::is_blank")]
    pub(super) calendar: Calendar,
}

/// The past of the target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Targets {
    pub(super) count: u64,
    /// Of numbers, how many were 0, and how many 1.
    pub(super) zeros_and_ones: [u64; 2],
    pub(super) watch: Watch,
}

impl State for Stream {
    const KIND: &'static str = "learn";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.schema.validate()?;
        self.predictor.validate()?;
        if self.predictor.model().class_weights().len() > self.labels.classes.len() {
            return Err(regretta::Error::invalid("the classes", "must each have a name"));
        }
        if self.predictor.intervals().map(Intervals::level) != self.settings.interval {
            return Err(regretta::Error::invalid("the intervals", "must be at the level of the settings"));
        }
        Ok(())
    }
}

impl Stream {
    /// A stream that has seen no rows.
    pub(super) fn new(mut settings: Settings) -> Result<Self, Error> {
        let objective = settings.resolve()?;
        let mut schema = Schema::new(&settings.recipe)?;
        schema.keeps_origin = objective.is_regularised();
        let method = settings.learner.unwrap_or_default();
        let mut predictor = match settings.classes.len() {
            0 => Predictor::new(objective, method)?,
            classes => Predictor::with_classes(classes, method)?,
        };
        settings.interval.map(|level| predictor.start_intervals(level)).transpose()?;
        settings.period.map(|_| predictor.start_seasons()).transpose()?;
        Ok(Self {
            predictor,
            labels: Labels::new(&settings.classes)?,
            settings,
            schema,
            joined: Vec::new(),
            calendar: Calendar::default(),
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
    pub(super) fn describe_target(&mut self, target: Option<String>, labels: [Option<String>; 2]) {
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

    /// The classes as they were first written, by number.
    pub fn classes(&self) -> &[String] {
        &self.labels.classes
    }

    /// The loss.
    #[inline]
    pub(super) fn loss(&self) -> Loss {
        self.predictor.model().objective().loss
    }

    /// The columns' names, by position.
    pub fn columns(&self) -> Vec<&str> {
        self.schema.names()
    }

    /// The number of columns.
    pub(super) fn width(&self) -> usize {
        self.schema.len()
    }

    /// Whether every column holds numbers, so that a row of an array can stand for its cells.
    pub(super) fn is_numeric(&self) -> bool {
        self.schema.is_numeric()
    }

    /// Whether it has learnt from features that no column names, as svmlight gives them.
    pub(super) fn has_unnamed_features(&self) -> bool {
        self.width() == 0
            && self.predictor.rounds() > 0
            && self.models().iter().any(|(_, weights)| !weights.is_empty())
    }

    /// Tells the schema how a row was predicted.
    #[inline]
    pub(super) fn scored(&mut self, ticket: &Ticket, target: f64) {
        let error = match self.loss().target_kind() {
            TargetKind::Number | TargetKind::Count | TargetKind::Label => {
                // Trees and seasons would hide a cycle that the linear model lacks.
                let own = ticket.forecast().before_trees().or(ticket.before_seasons());
                Some(target - own.unwrap_or(ticket.expectation()))
            }
            TargetKind::Class => None,
        };
        self.predictor.set_clocks(self.schema.clocks());
        let features = self.schema.features();
        self.schema.scored(&ticket.row().features, error);
        if self.schema.features() > features {
            self.joined.push((features, self.predictor.decided() + 1));
        }
    }

    /// The calendar features that some rounds from `first_round` on lack, for the learner and for the comparator
    /// alike, such as `has the season of "date" only from round 400`.
    pub(super) fn late_features(&self, first_round: u64) -> Option<String> {
        let late = |(feature, name): (u32, String)| match self
            .joined
            .iter()
            .rfind(|&&(first, _)| first <= feature)
        {
            Some(&(_, round)) => (round > first_round).then(|| format!("{name} only from round {round}")),
            None => Some(format!("{name} only from the round at which it joined")),
        };
        let late: Vec<String> = self.schema.cycles().filter_map(late).collect();
        (!late.is_empty()).then(|| format!("has {}", late.join(" and ")))
    }

    /// Completes the comparator of a report that begins at `first_round`, with what only the schema knows.
    pub(super) fn qualify(&self, report: &mut Report, first_round: u64) {
        if let Some(late) = self.late_features(first_round) {
            report.certificate.comparator += &format!("; like the learner, it {late}");
        }
    }

    /// How all its rounds stand.
    pub fn report(&self) -> Report {
        let mut report = self.predictor.report();
        self.qualify(&mut report, 1);
        report
    }

    fn models(&self) -> Vec<(f64, Vec<Feature>)> {
        match self.loss().target_kind() {
            TargetKind::Number | TargetKind::Count | TargetKind::Label => {
                vec![self.predictor.model().weights()]
            }
            TargetKind::Class => self.predictor.model().class_weights(),
        }
    }

    /// The intercept and the weights that are not 0 by name, of the one model or of each class's.
    pub fn named_models(&self) -> Vec<NamedModel> {
        self.schema.name_models(self.models())
    }

    /// The length of [`weights`](Self::weights).
    pub(super) fn weight_count(&self) -> usize {
        self.models().iter().map(|(_, weights)| weights.len() + usize::from(self.has_classes())).sum()
    }

    /// The named models as one list, in which a class's name comes before each of its weights and its intercept.
    pub fn weights(&self) -> NamedModel {
        let mut models = self.named_models();
        if self.classes().is_empty() {
            return models.pop().unwrap_or_default();
        }
        let of_class = |(class, (intercept, weights)): (&String, NamedModel)| {
            let all = [("(intercept)".to_owned(), intercept)].into_iter().chain(weights);
            all.map(|(name, weight)| (format!("{class}: {name}"), weight)).collect::<Vec<_>>()
        };
        (0.0, self.classes().iter().zip(models).flat_map(of_class).collect())
    }

    /// The target in a cell that is written as `text`; `None` if it is missing.
    #[inline(always)]
    pub(super) fn target<'t>(
        &self,
        cell: Cell<'_>,
        text: impl Fn() -> &'t str,
    ) -> Result<Option<f64>, String> {
        self.labels.read(self.loss(), &self.settings, cell, text)
    }
}
