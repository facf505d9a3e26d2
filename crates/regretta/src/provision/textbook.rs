//! Primal-dual descent on the weights of a linear policy.

use serde::{Deserialize, Serialize};

use crate::learners::{Constrained, DualSteps, DualUpdate, PrimalDual};
use crate::numerics::vector::{check_length, dot};
use crate::sets::{BoxSet, Set};
use crate::{Error, check};

/// The learner's decision is its distance from the policy that repeats the last demand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Textbook {
    learner: PrimalDual<BoxSet>,
    /// The mean demand of the warm-up, or the first demand after it that is not 0.
    unit: f64,
    warm_up: f64,
}

impl Textbook {
    pub(super) fn new(horizon: u64, as_printed: bool) -> Result<Self, Error> {
        let set = BoxSet::cube(5, -1.0, 3.0)?;
        let steps = if as_printed {
            // The constants of demands that stay near their unit.
            let slope = 5.0_f64.sqrt();
            DualSteps::as_printed(set.diameter(), slope, 1.0, slope, horizon)?
        } else {
            let size = 1.0 / check::count("horizon", horizon)?.sqrt();
            DualSteps::new(size, size)?
        };
        Ok(Self { learner: PrimalDual::new(set, 1, steps, DualUpdate::Observed)?, unit: 0.0, warm_up: 0.0 })
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        check_length("the policy's weights", self.learner.point().len(), 5)?;
        check_length("the multipliers", self.learner.multipliers().len(), 1)?;
        self.learner.validate()
    }

    fn scaled(&self, mut features: [f64; 5]) -> [f64; 5] {
        features[1..].iter_mut().for_each(|demand| *demand /= self.unit);
        features
    }

    fn capacity(&self, scaled: &[f64; 5]) -> f64 {
        scaled[1] + dot(self.learner.point(), scaled)
    }

    /// Learns from a demand, given the features it was `scored` on.
    pub(super) fn observe(&mut self, scored: Option<[f64; 5]>, demand: f64, max_shortfall: f64) {
        match scored {
            Some(features) if self.has_unit() => {
                let (features, demand) = (self.scaled(features), demand / self.unit);
                let unserved = (demand - self.capacity(&features)).max(0.0);
                let slopes = features.map(|feature| if unserved > 0.0 { -feature } else { 0.0 });
                self.learner.advance(Constrained::new(
                    &features,
                    &[unserved - max_shortfall * demand],
                    &slopes,
                ));
            }
            Some(_) => self.unit = demand,
            None => {
                self.warm_up += 1.0;
                self.unit += (demand - self.unit) / self.warm_up;
            }
        }
    }

    fn has_unit(&self) -> bool {
        self.unit > 1e-60
    }

    /// The capacity for a round with these features.
    pub(super) fn choose(&self, features: [f64; 5]) -> f64 {
        if self.has_unit() { self.unit * self.capacity(&self.scaled(features)) } else { 0.0 }
    }
}
