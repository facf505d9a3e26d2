//! The check of a certifier that was deserialised.

use super::Certifier;
use crate::sets::Set;
use crate::{Error, check};

impl<S: Set> Certifier<S> {
    /// Refuses a stored certifier whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.set.validate()?;
        let dimension = self.set.dimension();
        check::non_negative("strong_convexity", self.strong_convexity)?;
        check::probability("delta", self.delta)?;
        self.gradients.checked()?;
        check::vector("the mean decision", &self.mean, dimension)?;
        match &self.sums {
            Some(sums) => sums.validate(dimension, self.constraint_count())?,
            None if self.rounds == 0 => {}
            None => return Err(Error::invalid("the certifier's sums", "are missing")),
        }
        let Some(held) = &self.constraints else { return Ok(()) };
        check::non_negative("constraint noise", held.law.noise())?;
        check::count("the number of constraints", self.constraint_count() as u64).map(drop)
    }
}
