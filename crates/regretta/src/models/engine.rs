//! The learner of the linear weights, which the objective and the method choose.

use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::drift::{Candidates, Drift, Scratch};
use super::filter::Filter;
use super::leader::Leader;
use super::losses::{Family, TargetKind};
use super::softmax::Softmax;
use super::{Example, Feature, Method, Objective};
use crate::Error;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Engine {
    Filter(Box<Filter>, Drift),
    Leader(Box<Leader>),
    Descent(Descent),
    Softmax(Softmax),
}

impl Engine {
    pub(super) fn new(objective: &Objective, method: Method) -> Result<Self, Error> {
        let loss = objective.loss;
        match loss.target_kind() {
            TargetKind::Class if method == Method::Trees => {
                return Err(Error::invalid(
                    "the trees learner",
                    "needs a number or a label, not many classes",
                ));
            }
            TargetKind::Class if objective.is_regularised() || method == Method::Ogd => {
                return Err(Error::invalid(
                    "the multiclass loss",
                    "takes no ridge, no radius and no ogd learner",
                ));
            }
            TargetKind::Class => return Ok(Self::Softmax(Softmax::new(None, method == Method::Auto))),
            TargetKind::Number | TargetKind::Count | TargetKind::Label => {}
        }
        match (method, objective.is_regularised()) {
            (Method::Ogd, false) => Err(Error::invalid("the ogd learner", "needs a ridge, a radius or both")),
            (Method::Ogd, true) => Ok(Self::Descent(Descent::paper(objective))),
            (Method::Auto | Method::Newton, true) => Ok(Self::Leader(Box::new(Leader::new(loss)))),
            (Method::Trees, true) => Err(Error::invalid("the trees learner", "takes no ridge and no radius")),
            (Method::Auto | Method::Newton | Method::Trees, false) => Ok(Self::Filter(
                Box::new(Filter::new(loss, true)),
                Drift::new(loss, method != Method::Newton),
            )),
        }
    }

    pub(super) fn is_valid(&self, objective: &Objective) -> bool {
        let loss = objective.loss;
        let has_classes = matches!(loss.target_kind(), TargetKind::Class);
        match self {
            Self::Softmax(softmax) => has_classes && !objective.is_regularised() && softmax.is_valid(),
            _ if has_classes => false,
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
    pub(super) fn predict(&self, loss: impl Family, row: &[Feature], scratch: &mut Scratch) -> f64 {
        match self {
            Self::Filter(filter, drift) => drift.predict(loss, filter, row, scratch),
            Self::Leader(leader) => leader.predict(row),
            Self::Descent(descent) => descent.predict(row),
            Self::Softmax(softmax) => {
                softmax.estimate(row, &mut scratch.classes);
                0.0
            }
        }
    }

    /// Learns the target and the weight of the row just predicted.
    #[inline(always)]
    pub(super) fn learn(
        &mut self,
        loss: impl Family,
        objective: &Objective,
        Example { features: row, target, weight }: Example<'_>,
        served: Option<&Candidates>,
        scratch: &mut Scratch,
    ) {
        if let Self::Leader(leader) = self
            && !leader.has_room(row)
        {
            *self = Self::Descent(leader.to_descent());
        }
        match self {
            Self::Filter(filter, drift) => drift.learn(loss, filter, row, (target, weight), served, scratch),
            Self::Leader(leader) => leader.learn(objective, row, target, weight),
            Self::Descent(descent) => descent.learn(objective, row, target, weight),
            Self::Softmax(softmax) => softmax.learn(row, target as usize, weight, &mut scratch.classes),
        }
    }

    /// Whether the baselines are to be mixed in.
    pub(super) fn follows(&self) -> bool {
        match self {
            Self::Filter(_, drift) => drift.follows(),
            Self::Softmax(softmax) => softmax.follows,
            Self::Leader(_) | Self::Descent(_) => false,
        }
    }

    /// The squared norm of the weights, where a ridge can be charged for it.
    #[inline]
    pub(super) fn penalised_square(&self) -> f64 {
        match self {
            Self::Filter(..) | Self::Softmax(_) => 0.0,
            Self::Leader(leader) => leader.squared_norm(),
            Self::Descent(descent) => descent.squared_norm(),
        }
    }

    pub(super) fn weights(&self) -> (f64, Vec<Feature>) {
        match self {
            Self::Filter(filter, drift) => drift.weights(filter),
            Self::Leader(leader) => leader.weights(),
            Self::Descent(descent) => descent.weights(),
            Self::Softmax(_) => (0.0, Vec::new()),
        }
    }
}
