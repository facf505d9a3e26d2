//! Certificates from plain sums, such as the simulator's. Their rounding is bounded from the magnitudes of the
//! rounds, so the allowance grows with the square of their number.

use super::Certifier;
use crate::certificates::sums::Functions;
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
        let diameter = self.set.diameter();
        let is_bounded = matches!(self.gradients, Gradients::Bounded { .. });
        let estimates = constraints.map(|(sums, lane)| sums.estimates(lane, ledger, constraint_size));
        self.value(&Functions {
            rounds: ledger.rounds(),
            surprises: is_bounded.then(|| dispersion.squares(ledger, diameter)),
            tangents: ledger.tangents(gradient_size * ledger.rounds() as f64, diameter),
            squares: ledger.squares(diameter),
            constraints: estimates.unwrap_or_default(),
        })
    }
}
