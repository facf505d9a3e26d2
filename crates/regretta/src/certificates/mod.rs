//! Certificates: regret guarantees computed from the decisions and feedback of a run, for any learner.
//!
//! [`Certifier`] reads the gradients. The proofs are in `docs/proofs`.

mod actions;
mod batches;
mod certifier;
mod constraints;
mod estimate;
mod formula;
mod knowledge;
mod ledger;
mod sums;
mod values;
pub(crate) mod wide;

pub(crate) use actions::{
    ActionCertifier, Credits, Draw, DrawTest, Entry, Joint, Outlook, Part, Play, SupportTest,
};
#[doc(hidden)]
pub use actions::{Refutation, RewardRange};
pub(crate) use batches::BatchCertifier;
pub use certifier::Certifier;
pub(crate) use certifier::Measures;
pub use constraints::Limits;
#[doc(hidden)]
pub use constraints::{ConstraintLedger, Violations};
use formula::Formula;
pub use knowledge::{ConstraintLaw, Gradients};
#[doc(hidden)]
pub use ledger::{Dispersion, Ledger};
#[doc(hidden)]
pub use values::{Probing, ValueCertifier, ValueLedger};
