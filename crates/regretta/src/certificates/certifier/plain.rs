//! Certificates from plain sums, such as the simulator's. Their rounding is bounded from the magnitudes of the
//! rounds, so the allowance grows with the square of their number.

use super::Certifier;
use crate::certificates::estimate::Estimate;
use crate::certificates::sums::{Functions, Sums};
use crate::certificates::{ConstraintLedger, Dispersion, Gradients, Ledger};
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
        let mut functions = self.plain_functions(ledger, norm_sum, constraints);
        functions.surprises = self.surprises(ledger, dispersion);
        self.value(&functions)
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
            rounds: ledger.rounds(),
            surprises: None,
            tangents: ledger.tangents(norm_sum, diameter),
            squares: ledger.squares(diameter),
            constraints: constraints.map_or(Vec::new(), estimates),
        }
    }

    fn surprises(&self, ledger: &Ledger, dispersion: &Dispersion) -> Option<Estimate> {
        matches!(self.gradients, Gradients::Bounded { .. })
            .then(|| dispersion.squares(ledger, ledger.mean(), self.set.diameter()))
    }

    /// Takes from plain sums of its rounds whatever sums it lacks. The size of the constraints is then assumed as in
    /// [`value_of`](Self::value_of), and the certificate says so.
    pub fn complete_from(
        &mut self,
        ledger: &Ledger,
        dispersion: &Dispersion,
        constraints: Option<&ConstraintLedger>,
    ) -> Result<(), Error> {
        let dimension = self.set.dimension();
        ledger.validate(dimension).and(dispersion.validate(dimension))?;
        constraints.iter().try_for_each(|sums| sums.validate(dimension, self.constraint_count()))?;
        if self.sums.is_none() && self.rounds > 0 {
            if constraints.is_some() != self.constraints.is_some() {
                return Err(Error::invalid("the constraints' sums", "are missing"));
            }
            let mut sums = Sums::new(ledger.mean(), self.constraint_count());
            let functions = self.plain_functions(ledger, self.norm_sum, constraints.map(|sums| (sums, 0)));
            sums.add(&functions, self.least_tolerance());
            self.constraints.iter().for_each(|held| sums.add_totals(&held.violations.limits(0).totals));
            sums.assumed_size =
                constraints.map(|plain| (self.rounds, self.constraint_size(plain, 0, self.rounds)));
            self.sums = Some(sums);
        }
        self.validate()?;
        if let Some((surprises, sums)) = self.surprises(ledger, dispersion).zip(self.sums.as_mut()) {
            sums.add_surprises(&surprises);
        }
        Ok(())
    }
}
