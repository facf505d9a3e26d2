//! What a model served for a row, kept until the row's target is known.

use serde::{Deserialize, Serialize};

use super::baseline_mixture::Mixed;
use super::drift::Candidates;
use super::losses::{Family, Loss, TargetKind};
use super::softmax::Distribution;
use crate::Error;

/// What a [`Model`](super::Model) served for a row, and what each of its parts would have served.
///
/// Hand it back to [`learn_late`](super::Model::learn_late) with the row's target, or drop it if none comes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub(super) loss: Loss,
    pub(super) prediction: f64,
    /// The targets that the running mean and the previous target expected.
    pub(super) baselines: [f64; 2],
    /// The latest target that was known, for a number.
    pub(super) latest: Option<f64>,
    pub(super) candidates: Candidates,
    /// `None` if the prediction is the linear model's alone.
    pub(super) mixed: Option<Mixed>,
    /// How trees were mixed into what the candidates expected, once there are some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) trees: Option<Box<Mixed>>,
    /// The prediction of the linear model alone, with no correction for drift.
    pub(super) linear: f64,
    /// For classes, in place of all that but the loss and the prediction.
    pub(super) classes: Option<Box<Distribution>>,
}

/// What a model that weighs all rows alike made of a row. A certificate pools rows that are alike in this.
#[derive(Clone, Copy, Debug)]
pub struct Assessment {
    /// For classes, the log-odds of the row's own.
    pub(crate) prediction: f64,
    /// The likeliest other class, and the number of classes.
    pub(crate) rival: usize,
    pub(crate) classes: usize,
}

impl From<f64> for Assessment {
    /// From any model's prediction.
    fn from(prediction: f64) -> Self {
        Self { prediction, rival: 0, classes: 1 }
    }
}

impl Forecast {
    #[inline(always)]
    pub(crate) fn blank(loss: Loss) -> Self {
        Self {
            loss,
            prediction: 0.0,
            baselines: [0.0; 2],
            latest: None,
            candidates: Candidates::default(),
            mixed: None,
            trees: None,
            linear: 0.0,
            classes: None,
        }
    }

    /// What was served: the target itself, the log-odds of label 1, the logarithm of a mean count, or the
    /// likeliest class.
    #[inline]
    pub fn prediction(&self) -> f64 {
        self.prediction
    }

    /// The target that the prediction expects: for labels, the probability of label 1.
    #[inline]
    pub fn expectation(&self) -> f64 {
        match (&self.mixed, &self.classes) {
            (Some(mixed), _) => mixed.expected,
            (None, Some(_)) => self.prediction,
            (None, None) => self.loss.expectation(self.prediction),
        }
    }

    /// What the linear model expected, if trees were mixed into that.
    #[doc(hidden)]
    #[inline]
    pub fn before_trees(&self) -> Option<f64> {
        self.trees.as_ref().map(|mixed| mixed.experts[0])
    }

    /// Whether it is a quantile.
    #[inline]
    pub(crate) fn is_quantile(&self) -> bool {
        self.loss.quantile_level().is_some()
    }

    /// What its target is.
    #[inline]
    pub fn target_kind(&self) -> TargetKind {
        self.loss.target_kind()
    }

    /// For the multiclass loss, the probability of each class known so far. The rest is kept for new classes.
    pub fn probabilities(&self) -> impl Iterator<Item = f64> {
        self.classes.iter().flat_map(|classes| classes.probabilities())
    }

    /// What the linear model made of the row, now that its target is known.
    #[inline]
    pub(crate) fn assessment(&self, target: f64) -> Assessment {
        self.classes.as_ref().map_or(self.linear.into(), |classes| Assessment {
            prediction: self.loss.link(classes.of(target).experts[0]),
            rival: classes.rival(target as usize),
            classes: classes.len(),
        })
    }

    /// The loss of its [`expectation`](Self::expectation) on a target, or that of its prediction if the model mixes
    /// in no baselines. The two agree to within rounding. A new class gets only its share of what was kept for them.
    #[inline]
    pub fn loss(&self, target: f64) -> f64 {
        match self.classes.as_ref().map(|classes| classes.of(target)).or(self.mixed.as_ref()) {
            Some(mixed) => self.loss_of(mixed.expected, target) + self.surcharge(target),
            None => self.loss.value(self.prediction, target),
        }
    }

    #[inline]
    fn surcharge(&self, target: f64) -> f64 {
        self.classes.as_ref().map_or(0.0, |classes| classes.surcharge(target))
    }

    /// Notes that the row has a weight, or that earlier rows may bring classes that it does not know.
    #[inline]
    pub(crate) fn set_out_of_turn(&mut self) {
        if let Some(classes) = &mut self.classes {
            classes.is_in_turn = false;
        }
    }

    /// Serves this expectation instead, or these probabilities of the known classes.
    pub(crate) fn replace(&mut self, served: &[f64]) {
        let own = self.expectation();
        match (&mut self.classes, served) {
            (Some(classes), _) if !classes.probabilities().eq(served.iter().copied()) => {
                classes.replace(served);
                self.prediction = classes.likeliest() as f64;
            }
            (None, &[expected]) if expected != own => {
                let expected = self.loss.interior(expected);
                self.mixed.get_or_insert(Mixed { experts: [expected; 3], expected }).expected = expected;
                self.prediction = self.loss.link(expected);
            }
            _ => {}
        }
    }

    /// The loss of another expectation.
    #[inline]
    pub(crate) fn loss_of(&self, expected: f64, target: f64) -> f64 {
        self.loss.of_served(expected, target)
    }

    /// What the running mean and the previous target would have served, in the unit of the
    /// [`prediction`](Self::prediction).
    ///
    /// For labels they are the rate of label 1, and its rate after the previous label, by Laplace's rule. For a quantile
    /// they are the running quantile, and the previous target plus the quantile of its errors.
    #[inline]
    pub fn baselines(&self) -> [f64; 2] {
        self.baselines.map(|expected| self.loss.link(expected))
    }

    /// The targets that the [`baselines`](Self::baselines) expect: for labels, probabilities of label 1.
    #[inline]
    pub fn baseline_expectations(&self) -> [f64; 2] {
        self.baselines
    }

    /// The losses of the [`baselines`](Self::baselines) on a target.
    #[inline]
    pub fn baseline_losses(&self, target: f64) -> [f64; 2] {
        let (baselines, surcharge) = (
            self.classes.as_ref().map_or(self.baselines, |classes| classes.of(target).baselines()),
            self.surcharge(target),
        );
        let [first, second] = self.loss.of_expectations(baselines, target);
        [first + surcharge, second + surcharge]
    }

    /// Makes the prediction the one that expects what the mixture does.
    #[inline(always)]
    pub(super) fn link(&mut self, loss: impl Family) {
        if let Some(mixed) = &self.mixed {
            self.prediction = loss.link(mixed.expected);
        }
    }

    /// Refuses a forecast that no model with this loss has made.
    pub(crate) fn check(&self, loss: Loss) -> Result<(), Error> {
        let is_valid = |&expected: &f64| expected.is_finite() && loss.interior(expected) == expected;
        let has_classes = matches!(loss.target_kind(), TargetKind::Class);
        let fits = self.loss == loss
            && self.prediction.is_finite()
            && self.candidates.expected.iter().all(|expected| expected.is_finite())
            && self.baselines.iter().all(is_valid)
            && self.mixed.is_none_or(|mixed| mixed.is_valid(loss))
            && self
                .trees
                .as_ref()
                .is_none_or(|mixed| mixed.is_valid(loss) && is_valid(&self.candidates.mixed))
            && self.classes.as_ref().is_some_and(|classes| classes.is_valid()) == has_classes;
        if fits { Ok(()) } else { Err(Error::invalid("the forecast", "must be one that this model made")) }
    }
}
