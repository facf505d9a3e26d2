//! From a row's cells to a linear model's features, for every task that takes a context.

mod binding;
mod schema;
mod watch;

pub(crate) use binding::{Binding, Choice};
pub use schema::Refusal;
pub(crate) use schema::Schema;
pub(crate) use watch::{Alert, Alerts, Watch};
