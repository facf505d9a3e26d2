//! Online convex optimization with high-probability regret certificates.

mod error;
mod guarantee;
pub mod learners;

#[doc(hidden)]
pub mod check;

pub use error::Error;
pub use guarantee::{Assumption, Guarantee, Status};
pub use learners::Learner;
