//! The one driver of every task: state, lock, late outcomes, windows, outputs, signals and exactly-once runs.
//!
//! A [`Command`] turns rows into its task's rounds and the task's books into a result. [`replay`] runs it on a
//! table, and [`crate::serve`] on requests.

mod command;
mod incidents;
mod inputs;
mod job;
mod output;
mod progress;
mod recap;
mod replay;
mod rounds;
mod rows;

pub(crate) use command::{Cells, Command, Round, Setup, Ticket, Watched};
pub use job::{Caller, Job};
pub(crate) use job::{Keeping, Timing};
pub use progress::Stored;
pub(crate) use progress::{Issued, Progress};
pub(crate) use recap::{BOUND, Measure, Recap, rounds_of};
pub(crate) use replay::{Reshaped, replay, replay_reshaped};
pub(crate) use rounds::Driver;
pub(crate) use rows::{BadRows, OnBadRow, place, table};
