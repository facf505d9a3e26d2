//! The learner of the linear weights, which the objective and the method choose.

use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::drift::{Candidates, Drift, Scratch};
use super::filter::Filter;
use super::leader::Leader;
use super::{Feature, Method, Objective};
use crate::Error;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Engine {
    Filter(Box<Filter>, Drift),
    Leader(Box<Leader>),
    Descent(Descent),
}

impl Engine {
    pub(super) fn new(objective: &Objective, method: Method) -> Result<Self, Error> {
        let loss = objective.loss;
        match (method, objective.is_regularised()) {
            (Method::Ogd, false) => Err(Error::invalid("the ogd learner", "needs a ridge, a radius or both")),
            (Method::Ogd, true) => Ok(Self::Descent(Descent::paper(objective))),
            (Method::Auto | Method::Newton, true) => Ok(Self::Leader(Box::new(Leader::new(loss)))),
            (Method::Auto | Method::Newton, false) => {
                Ok(Self::Filter(Box::new(Filter::new(loss, true)), Drift::new(loss, method == Method::Auto)))
            }
        }
    }

    pub(super) fn is_valid(&self, objective: &Objective) -> bool {
        let loss = objective.loss;
        match self {
            Self::Filter(filter, drift) => {
                !objective.is_regularised()
                    && filter.is_valid(loss)
                    && drift.is_valid(loss, filter.slots.columns())
            }
            Self::Leader(leader) => objective.is_regularised() && leader.is_valid(loss),
            Self::Descent(descent) => objective.is_regularised() && descent.is_valid(),
        }
    }

    /// The prediction for a row. The work that [`learn`](Self::learn) needs is left in `scratch`.
    #[inline(always)]
    pub(super) fn predict(&self, row: &[Feature], scratch: &mut Scratch) -> f64 {
        match self {
            Self::Filter(filter, drift) => drift.predict(filter, row, scratch),
            Self::Leader(leader) => leader.predict(row),
            Self::Descent(descent) => descent.predict(row),
        }
    }

    /// Learns the target and the weight of the row just predicted. Returns whether it was left out as an outlier.
    #[inline(always)]
    pub(super) fn learn(
        &mut self,
        objective: &Objective,
        row: &[Feature],
        (target, weight): (f64, f64),
        served: &Candidates,
        scratch: &mut Scratch,
    ) -> bool {
        if let Self::Leader(leader) = self
            && !leader.has_room(row)
        {
            *self = Self::Descent(leader.to_descent());
        }
        match self {
            Self::Filter(filter, drift) => {
                return drift.learn(filter, row, (target, weight), served, scratch);
            }
            Self::Leader(leader) => leader.learn(objective, row, target, weight),
            Self::Descent(descent) => descent.learn(objective, row, target, weight),
        }
        false
    }

    /// The squared norm of the weights, where a ridge can be charged for it.
    #[inline]
    pub(super) fn penalised_square(&self) -> f64 {
        match self {
            Self::Filter(..) => 0.0,
            Self::Leader(leader) => leader.squared_norm(),
            Self::Descent(descent) => descent.squared_norm(),
        }
    }

    pub(super) fn weights(&self) -> (f64, Vec<Feature>) {
        match self {
            Self::Filter(filter, drift) => drift.weights(filter),
            Self::Leader(leader) => leader.weights(),
            Self::Descent(descent) => descent.weights(),
        }
    }
}
