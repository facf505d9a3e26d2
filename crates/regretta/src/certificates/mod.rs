//! Certificates: regret guarantees computed from the decisions and feedback of a run, for any learner.
//!
//! Start with [`Certifier`]. The proofs are in `docs/guarantees.md`.

mod certifier;
mod constraints;
mod formula;
mod ledger;

pub use certifier::{Certifier, ConstraintLaw, Gradients};
pub use constraints::Limits;
#[doc(hidden)]
pub use constraints::{ConstraintLedger, Violations};
use formula::Formula;
#[doc(hidden)]
pub use ledger::{Dispersion, Ledger};
