//! Certificates: regret guarantees computed from the decisions and feedback of a run, for any learner.
//!
//! Start with [`Certifier`]. The ledgers are its sums for many runs at once, one in each SIMD lane. The proofs are
//! in `docs/proofs/certificates.md`.

mod certifier;
mod constraints;
pub(crate) mod estimate;
mod formula;
mod knowledge;
mod ledger;
mod sums;

pub use certifier::Certifier;
pub use constraints::{ConstraintLedger, Limits, Violations};
use formula::Formula;
pub use knowledge::{ConstraintLaw, Gradients};
pub use ledger::{Dispersion, Ledger};
