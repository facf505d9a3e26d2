use crate::{Error, check};

const MAX_CONSTRAINTS: u64 = 1 << 16;
/// The most entries in one round's constraint gradients, which then take 2 GiB.
const MAX_GRADIENT_ENTRIES: usize = 1 << 28;

/// A round's feedback under convex long-run constraints `q_i(x) <= 0`, all taken at the decision.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Constrained<'a, R = f64> {
    /// The loss's gradient.
    pub gradient: &'a [R],
    /// The value of each constraint.
    pub values: &'a [R],
    /// The gradient of each constraint, one after another.
    pub gradients: &'a [R],
}

impl<'a, R> Constrained<'a, R> {
    /// Bundles a round's feedback.
    #[inline(always)]
    pub fn new(gradient: &'a [R], values: &'a [R], gradients: &'a [R]) -> Self {
        Self { gradient, values, gradients }
    }
}

impl Constrained<'_> {
    pub(crate) fn check(&self, dimension: usize, constraints: usize) -> Result<(), Error> {
        check::vector("gradient", self.gradient, dimension)?;
        check::vector("constraint values", self.values, constraints)?;
        check::vector("constraint gradients", self.gradients, constraints * dimension)
    }

    /// The number of constraints, unless their gradients in this dimension would be too large to hold.
    #[doc(hidden)]
    pub fn check_size(dimension: usize, constraints: usize) -> Result<usize, Error> {
        check::within("constraints", constraints as u64, MAX_CONSTRAINTS)?;
        if constraints.saturating_mul(dimension) > MAX_GRADIENT_ENTRIES {
            let problem = format!(
                "times the dimension must be at most {MAX_GRADIENT_ENTRIES}, got {constraints} x {dimension}"
            );
            return Err(Error::invalid("constraints", problem));
        }
        Ok(constraints)
    }
}
