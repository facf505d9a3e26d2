//! The best constant mix under the investor's limits. Losses are minus the log of wealth, without costs.
//!
//! The proofs are in `docs/proofs/portfolio.md`.

mod best;
mod mixes;
mod penalty;
mod period;
mod summary;
mod tail;
mod tangents;

pub use best::best_mix;
pub(crate) use summary::Summary;
