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
        self.ledger.validate(dimension)?;
        self.dispersion.validate(dimension)?;
        if let Some(sums) = &self.sums {
            sums.validate(dimension, self.constraint_count())?;
        }
        let Some(held) = &self.constraints else { return Ok(()) };
        check::non_negative("constraint noise", held.law.noise())?;
        check::count("the number of constraints", self.constraint_count() as u64)?;
        match &held.ledger {
            Some(ledger) => ledger.validate(dimension, self.constraint_count()),
            None if self.sums.is_some() || self.rounds() == 0 => Ok(()),
            None => Err(Error::invalid("the constraints' sums", "are missing")),
        }
    }
}
