//! Certificates: regret guarantees computed from the decisions and feedback of a run, for any learner.
//!
//! Start with [`Certifier`], which reads gradients. [`ValueCertifier`] reads only the losses' values, and
//! [`BatchCertifier`] batches of sampled gradients. The ledgers are their sums for many runs at once, one in each
//! SIMD lane. The proofs are in `docs/proofs`.

mod batches;
mod certifier;
mod constraints;
mod estimate;
mod formula;
mod knowledge;
mod ledger;
mod sums;
mod values;

pub use batches::BatchCertifier;
pub use certifier::Certifier;
pub use constraints::{ConstraintLedger, Limits, Violations};
use formula::Formula;
pub use knowledge::{ConstraintLaw, Gradients};
pub use ledger::{Dispersion, Ledger};
pub use values::{Probing, ValueCertifier, ValueLedger};
