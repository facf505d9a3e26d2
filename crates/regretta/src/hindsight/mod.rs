//! The best fixed decision in hindsight, with a lower and an upper bound on its loss.
//!
//! Each job also has a summary of bounded size that gives a lower bound after the rows are gone. The loss
//! paid, minus that bound, is the job's certificate.

#[doc(hidden)]
pub mod capacity;
pub(crate) mod mix;
mod ordered;

pub mod portfolio;
pub mod regression;

pub use crate::numerics::Solution;
