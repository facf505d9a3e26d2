//! Monte-Carlo simulation of online learners: the distribution of the regret, beside every guarantee.
//!
//! A [`Scenario`] names the problem. It becomes a checked [`Plan`], whose trials run on threads and SIMD lanes.
//! A trial's numbers depend on the seed and its own index alone.
//!
//! ```
//! use regretta_sim::{Machine, Metric, Plan, Scenario, scenario::Noise};
//!
//! let scenario = Scenario { horizon: 200, trials: 1000, noise: Noise::gaussian(0.5), ..Scenario::default() };
//! let findings = Plan::new(scenario)?.simulate(Machine::default())?;
//! let regret = findings.distributions[&Metric::Regret].quantile(0.05).expect("1000 trials resolve it");
//! let certificate = &findings.certificates[&Metric::Certificate];
//! assert!(regret.value < certificate.median.unwrap() && certificate.miss_rate < Some(0.05));
//! # Ok::<(), regretta_sim::Error>(())
//! ```
//!
//! [`Plan::with_learner`] takes a learner of your own; `examples/own_learner.rs` has one.

mod built_in;
#[doc(hidden)]
pub mod deep;
mod engine;
mod error;
mod feedback;
mod geometry;
mod guarantees;
mod kernel;
mod lanes;
mod learner;
mod limits;
mod names;
mod plan;
mod random;
mod samples;
pub mod scenario;
pub mod statistics;
mod tally;
mod validation;
mod ziggurat;

pub use engine::Machine;
pub use error::Error;
#[doc(hidden)]
pub use kernel::BatchLearner;
pub use lanes::Level;
pub use plan::Plan;
pub use samples::Metric;
pub use scenario::Scenario;
pub use tally::{Finding, Findings};
#[doc(hidden)]
pub use {samples::Samples, tally::Tally};
