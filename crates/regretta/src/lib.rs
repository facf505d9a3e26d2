//! Online convex optimization that can say, at any moment: *with probability 95% these decisions cost at most
//! X more than the best fixed one*.
//!
//! In round `t` a [`Learner`] picks `x_t` from a convex [set](sets) and pays a convex loss `f_t(x_t)`. Its
//! regret is `sum f_t(x_t) - min_u sum f_t(u)`. [`bounds`] limit it before a run, from constants;
//! [`certificates`] limit it during a run, from what the run has shown. Both give a [`Guarantee`], which
//! carries its conditions or the reason why there is none.
//!
//! ```
//! use regretta::certificates::{Certifier, Gradients};
//! use regretta::learners::{Ogd, Step};
//! use regretta::{Learner, sets::Ball};
//!
//! let set = Ball::new(2, 1.0)?;
//! let mut learner = Ogd::new(set.clone(), Step::Adaptive)?;
//! let mut certifier = Certifier::new(set, 1.0, Gradients::Exact, 0.05)?;
//! for round in 0..1000 {
//!     // The loss is |x - target|^2 / 2.
//!     let target = [0.5, f64::from(round % 3) / 4.0];
//!     let x = learner.decide();
//!     let gradient = [x[0] - target[0], x[1] - target[1]];
//!     certifier.record(x, &gradient)?;
//!     learner.observe(&gradient)?;
//! }
//! assert!(certifier.certificate().value.unwrap() < 10.0);
//! # Ok::<(), regretta::Error>(())
//! ```
//!
//! [`models`], [`portfolio`], [`provision`] and [`sgd`] hold learners for particular jobs. The crate does no I/O.
//! Every learner serialises with serde, and continues with the same bits; see [`STATE_VERSION`].
//!
//! What this reference shows is promised. Items that it hides serve the command line and the Python package, and may
//! change in any release.

mod error;
mod guarantee;
mod linalg;
mod resample;

pub mod aggregation;
pub mod bounds;
pub mod certificates;
pub mod hindsight;
pub mod intervals;
pub mod learners;
pub mod limits;
pub mod models;
pub mod portfolio;
pub mod provision;
pub mod sets;
pub mod sgd;
pub mod tasks;

pub use error::Error;
#[doc(hidden)]
pub use guarantee::confidence;
pub use guarantee::{Assumption, Guarantee, Status};
pub use learners::Learner;

#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod numerics;
#[doc(hidden)]
pub use {linalg::listening, resample::Resampler};

/// The version of the serialised form of every type here. Store it beside them, in a format that names fields and
/// keeps every bit of an `f64`.
pub const STATE_VERSION: u64 = 3;

// These suites test the certificates' private parts beside wrong versions, so they are built with the unit tests.
#[cfg(test)]
extern crate self as regretta;
#[cfg(test)]
#[path = "../tests/coverage/mod.rs"]
mod coverage_tests;
#[cfg(test)]
#[path = "../tests/hindsight/mod.rs"]
mod hindsight_tests;
