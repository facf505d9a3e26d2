//! The one session of every task: state, lock, late outcomes, windows, outputs, signals and exactly-once runs.
//!
//! A [`Command`] turns rows into its task's rounds and the task's books into a result. [`replay`] runs it on a
//! table, and [`crate::serve`] on requests.

mod clock;
mod command;
mod dates;
mod identity;
mod job;
mod late;
mod progress;
mod recap;
mod replay;
mod requests;
mod rounds;
mod rows;
mod waiting;

pub(crate) use clock::{Calendar, Clock, Evidence, Horizon, When, backtest, nixtla};
pub(crate) use command::{Cells, Command, Round, Setup, Ticket};
pub(crate) use dates::Dates;
pub(crate) use identity::Known;
pub(crate) use job::Keeping;
pub use job::{Caller, Job};
pub(crate) use late::Timing;
pub(crate) use progress::{Progress, Stored};
pub(crate) use recap::{BOUND, Measure, Origin, Recap, rounds_of};
pub(crate) use replay::{
    Committed, Ending, Files, Opening, Player, Reshaped, Retry, Roles, Single, Sink, Start, replay,
    replay_reshaped,
};
pub(crate) use rounds::{Context, Session};
pub(crate) use rows::{BadRows, OnBadRow, place, table};
pub(crate) use waiting::{Issued, Waiting, ended};

pub(crate) use crate::attention::Watched;
