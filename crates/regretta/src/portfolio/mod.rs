//! Online portfolio selection, with costs, limits, and assets that come and go.
//!
//! A *relative* is an asset's price divided by its price a period earlier.

mod account;
mod allocator;
mod drawdown;
mod exposure;
mod mixer;
mod newton;
mod quadratic;
mod returns;
mod reversion;
mod rules;
mod strategy;
mod turnover;
mod universe;

pub use account::Account;
pub(crate) use account::{check_relatives, check_weights, excess_relatives, period_return};
pub use allocator::Allocator;
pub(crate) use quadratic::Quadratic;
#[doc(hidden)]
pub use returns::Returns;
pub(crate) use returns::{TAIL, bin_of};
pub use rules::{Limit, Rules};
pub use strategy::Strategy;
#[doc(hidden)]
pub use universe::Listing;
