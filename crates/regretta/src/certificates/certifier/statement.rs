//! A certificate in words.

use super::Certifier;
use crate::Guarantee;
use crate::Status::{Assumed, Checked};
use crate::certificates::knowledge::convexity;
use crate::certificates::{ConstraintLaw, Gradients};
use crate::sets::Set;

impl<S: Set> Certifier<S> {
    /// The certificate's name, confidence and conditions, around a value.
    #[doc(hidden)]
    pub fn statement(&self, value: f64) -> Guarantee {
        let sub_gaussian =
            |noise| format!("the gradients are unbiased, with sub-Gaussian noise of scale at most {noise}");
        let (name, every, gradients) = match self.gradients {
            Gradients::Exact => ("C0", true, "the gradients are exact".to_owned()),
            Gradients::Noisy { noise } => ("C1", true, sub_gaussian(noise)),
            Gradients::NoisyOneComparator { noise } => ("C2", false, sub_gaussian(noise)),
            Gradients::Bounded { gradient_bound } => (
                "C3",
                false,
                format!("the gradients are unbiased, and none could have a norm above {gradient_bound}"),
            ),
        };
        let law = self.constraints.as_ref().map(|held| held.law);
        let every = every && law.is_none_or(|law| law.noise() == 0.0);
        let comparator = format!(
            "{}{}",
            if every {
                "the best fixed decision in hindsight"
            } else {
                "any one decision fixed before the run"
            },
            match law {
                None => "",
                Some(ConstraintLaw::Recorded) => " that meets each constraint in total",
                Some(_) => " that meets the expected constraints",
            }
        );
        let placement = self.tolerance.map_or("every decision is in the set".to_owned(), |tolerance| {
            format!(
                "every decision is within {tolerance:e} of the set; the bound holds for it and for its nearest point there"
            )
        });
        let (for_gradients, for_constraints) = self.deltas();
        let mut guarantee =
            Guarantee::new(law.map_or(name, |_| "C4"), value, for_gradients + for_constraints, comparator)
                .assuming(Assumed, convexity(self.strong_convexity))
                .assuming(Assumed, gradients)
                .assuming(Checked, placement);
        guarantee.assumptions.extend_from_slice(&self.conditions);
        if let Some(bound) = self.gradient_bound {
            guarantee = guarantee.assuming(Checked, format!("no gradient seen has a norm above {bound}"));
            if matches!(self.gradients, Gradients::Noisy { .. } | Gradients::NoisyOneComparator { .. }) {
                guarantee =
                    guarantee.assuming(Assumed, "nor has any true gradient, which gives the trivial bound");
            }
        }
        match law {
            None => guarantee,
            Some(ConstraintLaw::Recorded) => {
                guarantee.assuming(Assumed, "the constraints are convex, and their values and gradients exact")
            }
            Some(law) => guarantee.assuming(
                Assumed,
                format!(
                    "the constraints are convex, independent and identically distributed, with sub-Gaussian noise of scale at most {}",
                    law.noise()
                ),
            ),
        }
    }
}
