//! The Monte-Carlo engine: lanes, random streams, environments and tail statistics.
//!
//! A [`Scenario`] becomes a checked [`Plan`], which runs any range of trials into [`Samples`]. A [`Tally`]
//! turns those into [`Findings`]. A trial's numbers depend on the seed and its own index alone.

mod engine;
mod geometry;
mod guarantees;
mod kernel;
mod lanes;
mod limits;
mod plan;
mod player;
mod random;
mod samples;
pub mod scenario;
pub mod statistics;
mod tally;
mod ziggurat;

pub use engine::Machine;
pub use guarantees::independent_bounds;
pub use lanes::Level;
pub use plan::Plan;
pub use samples::{Metric, Samples};
pub use scenario::Scenario;
pub use tally::{Finding, Findings, Tally};
