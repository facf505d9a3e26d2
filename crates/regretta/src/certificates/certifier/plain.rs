//! Certificates from plain sums: those of the simulator, and those that version 0.1 stored. Their rounding is
//! bounded from the magnitudes of the rounds, so the allowance grows with the square of their number.

use std::borrow::Cow;

use super::Certifier;
use crate::certificates::sums::{Functions, Sums};
use crate::certificates::{ConstraintLedger, Dispersion, Ledger};
use crate::numerics::Real;
use crate::sets::Set;
use crate::{Error, check};

/// Bounds on the magnitudes of every round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sizes {
    gradient: f64,
    constraint: f64,
}

/// A generous guess at the size of any round, from that of the mean. Rounds may cancel to a thousandth.
fn guess(mean_size: f64) -> f64 {
    (1000.0 * mean_size.max(1.0)).ceil()
}

impl<S: Set> Certifier<S> {
    /// For [`value_of`](Self::value_of): bounds, in every round, on the norm of the gradient seen and on each
    /// constraint's `|value| + diameter |gradient|`. Plain sums keep no magnitudes, so these bound their rounding.
    pub fn with_sizes(mut self, gradient: f64, constraint: f64) -> Result<Self, Error> {
        let gradient = check::non_negative("the size of a gradient", gradient)?;
        let constraint = check::non_negative("the size of a constraint", constraint)?;
        self.sizes = Some(Sizes { gradient, constraint });
        Ok(self)
    }

    /// The number that this certifier would give for one lane of sums kept elsewhere, of decisions in the set;
    /// `None` if the constraints are infeasible.
    ///
    /// Without [`with_sizes`](Self::with_sizes), the allowance for rounding assumes that no round's size is above
    /// 1,000 times that of the mean round, or 1,000 if that is more.
    pub fn value_of<R: Real>(
        &self,
        ledger: &Ledger,
        dispersion: &Dispersion,
        constraints: Option<(&ConstraintLedger<R>, usize)>,
    ) -> Option<f64> {
        let gradient = self.sizes.map_or_else(|| guess(ledger.mean_gradient()), |sizes| sizes.gradient);
        let norm_sum = gradient * ledger.rounds() as f64;
        self.value(&self.plain_functions(ledger, norm_sum, constraints), ledger, dispersion)
    }

    fn constraint_size(&self, sums: &ConstraintLedger<impl Real>, lane: usize, rounds: u64) -> f64 {
        let mean_size = || sums.largest_size(lane, self.set.diameter()) / rounds.max(1) as f64;
        self.sizes.map_or_else(|| guess(mean_size()), |sizes| sizes.constraint)
    }

    fn plain_functions<R: Real>(
        &self,
        ledger: &Ledger,
        norm_sum: f64,
        constraints: Option<(&ConstraintLedger<R>, usize)>,
    ) -> Functions {
        let diameter = self.set.diameter();
        let estimates = |(sums, lane): (&ConstraintLedger<R>, usize)| {
            sums.estimates(lane, ledger, self.constraint_size(sums, lane, ledger.rounds()))
        };
        Functions {
            tangents: ledger.tangents(norm_sum, diameter),
            squares: ledger.squares(diameter),
            constraints: constraints.map_or(Vec::new(), estimates),
        }
    }

    fn stored_constraints(&self) -> Option<&ConstraintLedger> {
        self.constraints.as_ref()?.ledger.as_ref().filter(|_| self.rounds() > 0)
    }

    /// The rounds that came as plain sums of constraints, and the size that is assumed of them.
    pub(super) fn assumed_size(&self) -> Option<(u64, f64)> {
        match &self.sums {
            Some(sums) => sums.assumed_size,
            None => Some((self.rounds(), self.constraint_size(self.stored_constraints()?, 0, self.rounds()))),
        }
    }

    /// The sums of a certifier that has none yet: empty ones about `anchor`, or those of its stored rounds.
    pub(super) fn first_sums(&self, anchor: &[f64]) -> Sums {
        if self.rounds() == 0 {
            return Sums::new(anchor, self.constraint_count());
        }
        let constraints = self.stored_constraints().map(|ledger| (ledger, 0));
        let functions = self.plain_functions(&self.ledger, self.norm_sum, constraints);
        let totals = self.constraints.as_ref().map_or(Vec::new(), |held| held.violations.limits(0).totals);
        let mut sums = Sums::continuing(&functions, &totals, self.least_tolerance());
        sums.assumed_size = self.assumed_size();
        sums
    }

    pub(super) fn sums(&self) -> Cow<'_, Sums> {
        match &self.sums {
            Some(sums) => Cow::Borrowed(sums),
            None => Cow::Owned(self.first_sums(self.set.enclosing_ball().centre())),
        }
    }
}
