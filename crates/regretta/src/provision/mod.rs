//! Choosing capacity before demand is seen, with long-run limits on the demand left unserved.

mod budgets;
mod forecast;
mod history;
mod paced;
mod provisioner;
mod record;
mod risk;
mod season;
mod service;
mod silence;
mod sizing;
mod terms;
mod textbook;

pub(crate) use provisioner::Order;
pub use provisioner::Provisioner;
pub(crate) use service::check_amount;
pub use service::{Service, Totals};
pub(crate) use sizing::Sizing;
#[doc(hidden)]
pub use terms::MAX_PERIOD;
pub use terms::{Policy, Terms};
