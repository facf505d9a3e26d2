//! From a row's cells to a linear model's features, for every task that takes a context.

mod binding;
mod calendar;
mod column;
mod derived;
pub(crate) mod dictionary;
mod evidence;
mod known;
mod names;
mod recipe;
mod schema;
mod terms;
mod watch;
mod words;

pub(crate) use binding::{Binding, Choice};
pub(crate) use column::Refusal;
pub use recipe::Recipe;
pub(crate) use schema::Schema;
pub(crate) use watch::{Alert, Watch};
