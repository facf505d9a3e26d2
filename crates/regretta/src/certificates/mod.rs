//! Certificates: regret guarantees computed from the decisions and feedback of a run, for any learner.
//!
//! Start with [`Certifier`], which reads gradients. [`ValueCertifier`] reads only the losses' values,
//! [`BatchCertifier`] batches of sampled gradients, and [`ActionCertifier`] the rewards of actions drawn at random.
//! The ledgers are their sums for many runs at once, one in each SIMD lane. The proofs are in `docs/proofs`.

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

pub use actions::{ActionCertifier, Draw, Outlook, Refutation, RewardRange};
pub(crate) use actions::{Credits, DrawTest, Entry, Joint, Part, Play, SupportTest};
pub use batches::BatchCertifier;
pub use certifier::Certifier;
pub(crate) use certifier::Measures;
pub use constraints::{ConstraintLedger, Limits, Violations};
use formula::Formula;
pub use knowledge::{ConstraintLaw, Gradients};
pub use ledger::{Dispersion, Ledger};
pub use values::{Probing, ValueCertifier, ValueLedger};
