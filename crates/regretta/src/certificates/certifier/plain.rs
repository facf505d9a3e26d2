//! Certificates from plain sums, such as the simulator's. Their rounding is bounded from the magnitudes of the
//! rounds, so the allowance grows with the square of their number.

use super::Certifier;
use crate::Error;
use crate::certificates::estimate::Estimate;
use crate::certificates::sums::{Functions, Sums};
use crate::certificates::{ConstraintLedger, Dispersion, Gradients, Ledger};
use crate::numerics::Real;
use crate::sets::Set;

impl<S: Set> Certifier<S> {
    /// The number that this certifier would give for one lane of sums kept elsewhere, of decisions in the set;
    /// `None` if the constraints are infeasible.
    ///
    /// Plain sums keep no magnitudes, so their rounding is bounded from two sizes that no round exceeds: the norm of
    /// the gradient seen, and each constraint's `|value| + diameter |gradient|`.
    #[doc(hidden)]
    pub fn value_of<R: Real>(
        &self,
        ledger: &Ledger,
        dispersion: &Dispersion,
        constraints: Option<(&ConstraintLedger<R>, usize)>,
        [gradient_size, constraint_size]: [f64; 2],
    ) -> Option<f64> {
        let estimates = constraints.map(|(sums, lane)| sums.estimates(lane, ledger, constraint_size));
        let mut functions = self.plain_functions(ledger, gradient_size * ledger.rounds() as f64, estimates);
        functions.surprises = self.surprises(ledger, dispersion);
        self.value(&functions)
    }

    fn plain_functions(
        &self,
        ledger: &Ledger,
        norm_sum: f64,
        constraints: Option<Vec<Estimate>>,
    ) -> Functions {
        let diameter = self.set.diameter();
        Functions {
            rounds: ledger.rounds(),
            surprises: None,
            tangents: ledger.tangents(norm_sum, diameter),
            squares: ledger.squares(diameter),
            constraints: constraints.unwrap_or_default(),
        }
    }

    fn surprises(&self, ledger: &Ledger, dispersion: &Dispersion) -> Option<Estimate> {
        matches!(self.gradients, Gradients::Bounded { .. })
            .then(|| dispersion.squares(ledger, ledger.mean(), self.set.diameter()))
    }

    /// Takes from plain sums of its rounds whatever sums it lacks. No round's constraint is then taken to be over 1,000
    /// times the size of the mean round's, or 1,000 if that is more, and the certificate says so.
    #[doc(hidden)]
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
            let mean_size =
                |plain: &ConstraintLedger| plain.largest_size(self.set.diameter()) / self.rounds as f64;
            let sized = constraints.map(|plain| (plain, (1000.0 * mean_size(plain).max(1.0)).ceil()));
            let estimates = sized.map(|(plain, size)| plain.estimates(0, ledger, size));
            sums.add(&self.plain_functions(ledger, self.norm_sum, estimates), self.least_tolerance());
            self.constraints.iter().for_each(|held| sums.add_totals(&held.violations.limits(0).totals));
            sums.assumed_size = sized.map(|(_, size)| (self.rounds, size));
            self.sums = Some(sums);
        }
        self.validate()?;
        if let Some((surprises, sums)) = self.surprises(ledger, dispersion).zip(self.sums.as_mut()) {
            sums.add_surprises(&surprises);
        }
        Ok(())
    }
}
