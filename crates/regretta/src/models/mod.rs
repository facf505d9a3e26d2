//! Linear models that learn from a stream of rows, with squared or logistic loss.

mod descent;
mod drift;
mod filter;
mod leader;
mod loss;
mod moments;
mod slots;
mod table;

use serde::{Deserialize, Serialize};

pub use loss::Loss;
#[doc(hidden)]
pub use slots::Slots;
#[doc(hidden)]
pub use table::Table;

use crate::numerics::Penalty;
use crate::{Error, check};
use descent::Descent;
use drift::{Drift, Scratch};
use filter::Filter;
use leader::Leader;

/// The index and the value of one entry of a row. Entries left out are 0.
pub type Feature = (u32, f64);

/// Every index must be below this.
pub const MAX_FEATURES: u32 = 1 << 22;

/// How a [`Model`] learns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// `Newton`, with corrections that follow a drifting stream for as long as they predict better.
    #[default]
    Auto,
    /// Online Newton with a ridge scaled to each feature: second-order in up to 256 features, and diagonal
    /// in the rest. Choose it when the order of the rows means nothing.
    Newton,
    /// The paper's projected gradient descent on the raw features: the step `1 / (ridge t)` with a ridge,
    /// else the adaptive one. It needs a ridge or a radius.
    Ogd,
}

/// What a [`Model`] and its comparator pay. The intercept counts as the weight of a feature that is always 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objective {
    /// The loss of a prediction.
    pub loss: Loss,
    /// Each round also costs `ridge |weights|^2 / 2`.
    pub ridge: f64,
    /// The largest norm of the weights.
    pub radius: Option<f64>,
}

impl Objective {
    /// An objective with the given ridge (0 for none) and radius.
    pub fn new(loss: Loss, ridge: f64, radius: Option<f64>) -> Result<Self, Error> {
        let radius = radius.map(|radius| check::positive("radius", radius)).transpose()?;
        Ok(Self { loss, ridge: check::non_negative("ridge", ridge)?, radius })
    }

    /// Whether there is a ridge or a radius.
    #[doc(hidden)]
    pub fn is_regularised(&self) -> bool {
        self.ridge > 0.0 || self.radius.is_some()
    }

    #[doc(hidden)]
    pub fn penalty(&self, rounds: u64) -> Penalty {
        Penalty { ridge: self.ridge * rounds as f64 / 2.0, radius: self.radius }
    }
}

impl From<Loss> for Objective {
    fn from(loss: Loss) -> Self {
        Self { loss, ridge: 0.0, radius: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Engine {
    Filter(Box<Filter>, Drift, #[serde(skip)] Box<Scratch>),
    Leader(Box<Leader>),
    Descent(Descent),
}

/// A linear model that predicts each row and then learns from it.
///
/// - **Setting:** rows of any scale, dense or sparse, whose features may come and go. Nothing to tune.
/// - **Update:** see [`Method`]. With a ridge or a radius, `Auto` and `Newton` play the minimiser of the
///   quadratic models of the past losses, and past 256 features adaptive gradient descent.
/// - **Guarantee:** none in advance; `regretta learn` certifies each run.
/// - **Source:** recursive least squares, and assumed-density filtering for the logistic loss.
/// - **Cost:** `O(features^2)` a row up to 256 features; beyond that `O(non-zeros)`, plus the square of the
///   number of features that are set in most rows.
///
/// ```
/// use regretta::models::{Loss, Method, Model};
/// let mut model = Model::new(Loss::Squared.into(), Method::Auto)?;
/// for row in 0..200 {
///     let size = 1e9 * f64::from(row % 7);
///     model.learn(&[(0, size)], 3.0 + 2e-9 * size)?;
/// }
/// assert!((model.predict(&[(0, 4e9)])? - 11.0).abs() < 0.05);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    objective: Objective,
    engine: Engine,
}

impl Model {
    /// A model that has seen no rows.
    pub fn new(objective: Objective, method: Method) -> Result<Self, Error> {
        let engine = match (method, objective.is_regularised()) {
            (Method::Ogd, false) => {
                return Err(Error::invalid("the ogd learner", "needs a ridge, a radius or both"));
            }
            (Method::Ogd, true) => Engine::Descent(Descent::paper(&objective)),
            (_, true) => Engine::Leader(Box::new(Leader::new(objective.loss))),
            (_, false) => Engine::Filter(
                Box::new(Filter::new(objective.loss, true)),
                Drift::new(objective.loss, method == Method::Auto),
                Box::default(),
            ),
        };
        Ok(Self { objective, engine })
    }

    /// What it minimises.
    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    /// The prediction for a row whose indices rise: the target itself, or the log-odds of label 1.
    pub fn predict(&self, row: &[Feature]) -> Result<f64, Error> {
        check_row(row)?;
        Ok(match &self.engine {
            Engine::Filter(filter, drift, _) => drift.predict(filter, row),
            Engine::Leader(leader) => leader.predict(row),
            Engine::Descent(descent) => descent.predict(row),
        })
    }

    /// Learns from a row, and returns what [`predict`](Self::predict) gave for it just before.
    pub fn learn(&mut self, row: &[Feature], target: f64) -> Result<f64, Error> {
        check_row(row)?;
        self.objective.loss.check(target)?;
        Ok(self.advance(row, target))
    }

    /// [`learn`](Self::learn), with no check of the row or the target.
    #[doc(hidden)]
    #[inline]
    pub fn advance(&mut self, row: &[Feature], target: f64) -> f64 {
        if let Engine::Leader(leader) = &self.engine
            && !leader.has_room(row)
        {
            self.engine = Engine::Descent(leader.hand_over());
        }
        match &mut self.engine {
            Engine::Filter(filter, drift, scratch) => drift.learn(filter, row, target, scratch),
            Engine::Leader(leader) => leader.learn(&self.objective, row, target),
            Engine::Descent(descent) => descent.learn(&self.objective, row, target),
        }
    }

    /// The ridge term that the coming round costs.
    #[inline]
    pub fn ridge_cost(&self) -> f64 {
        let square = match &self.engine {
            Engine::Filter(..) => 0.0,
            Engine::Leader(leader) => leader.squared_norm(),
            Engine::Descent(descent) => descent.squared_norm(),
        };
        self.objective.ridge * square / 2.0
    }

    /// The intercept, and the weights that are not 0 by rising index.
    ///
    /// With no ridge or radius a prediction can differ from this linear function: log-odds are drawn towards
    /// 0 while the weights are uncertain, and a target far outside the range seen so far is cut off.
    pub fn weights(&self) -> (f64, Vec<Feature>) {
        let (intercept, mut weights) = match &self.engine {
            Engine::Filter(filter, drift, _) => drift.weights(filter),
            Engine::Leader(leader) => leader.weights(),
            Engine::Descent(descent) => descent.weights(),
        };
        weights.retain(|&(_, weight)| weight != 0.0);
        weights.sort_by_key(|&(index, _)| index);
        (intercept, weights)
    }
}

/// Refuses a row whose indices do not rise or whose entries are out of range.
#[doc(hidden)]
pub fn check_row(row: &[Feature]) -> Result<(), Error> {
    #[cold]
    fn misplaced(index: u32) -> Error {
        Error::invalid("feature indices", format!("must rise and stay below {MAX_FEATURES}, got {index}"))
    }
    let mut next = 0;
    for &(index, value) in row {
        if index < next || index >= MAX_FEATURES {
            return Err(misplaced(index));
        }
        check::number("a feature", value)?;
        next = index + 1;
    }
    Ok(())
}
