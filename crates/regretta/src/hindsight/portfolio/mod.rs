//! The best constant mix under the investor's limits. Losses are minus the log of wealth, without costs.
//!
//! The proofs are in `docs/proofs/portfolio.md`.

mod hindsight;
mod mixes;
mod period;
mod summary;
mod tangents;

pub use hindsight::{best_mix, best_mix_while};
pub use summary::Summary;
