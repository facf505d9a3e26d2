//! What a command gives the session.

use std::path::Path;

use regretta::tasks::{Task, Window};
use regretta_data::{Input, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Caller, Recap, Timing, Watched};
use crate::state::State;
use crate::{Error, Monitor, Outcome, Reading};

pub(crate) type Ticket<C> = <<C as Command>::Task as Task>::Ticket;

/// What one row holds.
pub(crate) struct Round<T: Task> {
    pub(crate) context: T::Context,
    pub(crate) outcome: T::Outcome,
}

/// The cells of an output row: texts, then numbers.
#[derive(Default)]
pub(crate) struct Cells {
    pub(crate) texts: Vec<String>,
    pub(crate) numbers: Vec<f64>,
}

/// The circumstances of a run.
pub(crate) struct Setup<'a> {
    pub(crate) caller: &'a Caller<'a>,
    pub(crate) reading: &'a Reading,
    /// Whether it answers requests. It must then keep nothing that grows with the rounds.
    pub(crate) is_live: bool,
    /// Whether the input is at its first row. It always is when there is no earlier state.
    pub(crate) has_row: bool,
    /// Under `--by`, the name of the key that gets these rows. Keys must draw independently.
    pub(crate) key: Option<&'a str>,
}

impl Setup<'_> {
    /// The rounds that a state which `is_new` is about to have, or 0 if that is not known.
    pub(crate) fn rows_to_come(&self, is_new: bool) -> usize {
        self.caller.frame.filter(|_| is_new && self.key.is_none()).map_or(0, regretta_data::Frame::rows)
    }
}

/// One run of a command: its state, and what it knows of the input at hand.
pub(crate) trait Command: Sized + Send + 'static {
    /// Its own flags: the settings that a state keeps, and those of one run.
    type Flags: Clone + Send + Default + Serialize + DeserializeOwned;
    /// What is stored. It holds the task.
    type State: State + Clone + Send;
    type Task: Task<Ticket: Send, Outcome: Send, Scorecard: Send, Report: Send> + Send;
    type Outcome: Outcome;

    /// What the output's earlier rows get in a column that is new, if columns can join it.
    const FILLER: Option<&'static str> = None;

    /// Whether the rows are taken for one series in the order of its times, so that any other order needs attention.
    const ONE_SERIES: bool = false;

    /// Whether the task cannot take a row whose time has passed.
    const NEEDS_ORDER: bool = false;

    /// Whether it gives `--by` a meaning of its own, and so is never run apart for each key.
    const OWNS_BY: bool = false;

    /// The column of an outcome that is told as one value, where otherwise it has several.
    const BARE_OUTCOME: Option<&'static str> = None;

    /// What a [watched](Self::watched) loss is called.
    const LOSS: &'static str = "the mean loss";

    /// The CSV file that gets a row for each decision.
    fn output(_flags: &Self::Flags) -> Option<&Path> {
        None
    }

    /// When the outcomes in a table become known.
    fn timing(_flags: &Self::Flags) -> Timing {
        Timing::default()
    }

    /// Whether the flags ask for a certificate of each window, as a state or a report does.
    fn watches_windows(_flags: &Self::Flags) -> bool {
        false
    }

    /// Refuses flags that are wrong whatever the state and the rows.
    fn check_flags(_flags: &Self::Flags) -> Result<(), Error> {
        Ok(())
    }

    /// Refuses flags from which no state can be made, so that a new service fails as it starts.
    fn check_new(flags: &Self::Flags) -> Result<(), Error>;

    /// The flags for a key that joins a state: these, with the settings that an earlier key has stored.
    fn joining(flags: &Self::Flags, _sibling: &Self::State) -> Self::Flags {
        flags.clone()
    }

    /// A column that the header must have, which helps to find it.
    fn known_column(flags: &Self::Flags, earlier: Option<&Self::State>) -> Option<String>;

    /// Starts a state or continues one, and matches the input's columns with it.
    fn begin(
        flags: &Self::Flags,
        earlier: Option<Self::State>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error>;

    fn state(&self) -> &Self::State;

    fn task(state: &Self::State) -> &Self::Task;

    fn task_mut(&mut self) -> &mut Self::Task;

    /// Reads the current row; `None` if it makes no round. An error changes nothing.
    fn read(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<Self::Task>>, regretta_data::Error>;

    /// What must still count of a row that [`read`](Self::read) refused, when bad rows are skipped.
    fn remains(&mut self, _input: &Input<'_>) -> Option<Round<Self::Task>> {
        None
    }

    /// Whether it uses this column of the input. The others are not part of a row's identity, and are not stored.
    fn reads(&self, _column: usize) -> bool {
        true
    }

    /// The column whose times tell the rows apart.
    fn time_column(&self, table: &Table<'_>) -> Option<usize> {
        table.time_column()
    }

    /// The column that says which series a row belongs to.
    fn key_column(&self) -> Option<usize> {
        None
    }

    /// All such columns.
    fn key_columns(&self) -> Vec<usize> {
        self.key_column().into_iter().collect()
    }

    /// The latest time that the current row's series has reached, if the task needs its rows in order. It is in days,
    /// if the day comes first and if the month does.
    fn latest_time(&self, _table: &Table<'_>) -> Option<[f64; 2]> {
        None
    }

    /// Sees a row that is left out because the state holds it, though with other values.
    fn restated(&mut self, _input: &Input<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// Takes in the columns that have joined the table of requests since it last saw it. Returns whether it has;
    /// otherwise a copy of the state begins anew. An error changes nothing.
    fn widen(&mut self, _input: &Input<'_>, _monitor: &dyn Monitor) -> Result<bool, Error> {
        Ok(false)
    }

    /// Counts a bad row that was left out.
    fn skipped(&mut self) {}

    /// The columns of the output.
    fn header(&self) -> Vec<String> {
        Vec::new()
    }

    /// The number in the output of a current row whose decision is not scored. Without one it is not written.
    fn row_number(&self) -> Option<u64> {
        None
    }

    /// The output's cells for the current row, after the round's number.
    fn write(
        &self,
        _input: &Input<'_>,
        _ticket: &Ticket<Self>,
        _outcome: &<Self::Task as Task>::Outcome,
        _cells: &mut Cells,
    ) {
    }

    /// Sees each round once it is scored, to keep what the result needs. `place` says where its outcome came from.
    fn scored(
        &mut self,
        ticket: &mut Ticket<Self>,
        score: <Self::Task as Task>::Score,
        place: &dyn Fn() -> String,
    ) -> Result<(), Error>;

    /// Whether the report's curves want a point now. It is asked after each scored round.
    fn is_trace_due(&mut self) -> bool {
        false
    }

    /// Takes that point, while the task's books hold every round.
    fn trace(&mut self) {}

    /// Sees a decision that will never get its outcome.
    fn given_up(&mut self, _ticket: &Ticket<Self>) {}

    /// Sees each window once all its rounds are scored.
    fn completed(&mut self, _window: &Window<<Self::Task as Task>::Report>, _monitor: &dyn Monitor) {}

    /// Refuses an input that is wrong as a whole. It is asked before each checkpoint.
    fn check_input(&self, _input_has_ended: bool) -> Result<(), Error> {
        Ok(())
    }

    /// Hears, before the first row, that there will be no state and no window's certificate.
    fn unwatched(&mut self) {}

    /// Warns of what only all the rows show.
    fn review(&mut self, _input: &Input<'_>, _monitor: &dyn Monitor) {}

    /// The result. A service may ask for it again and again.
    fn finish(&mut self, recap: Recap<Self::Task>, monitor: &dyn Monitor) -> Result<Self::Outcome, Error>;

    /// The keys that a request for a decision may have under this state.
    fn ask_columns(flags: &Self::Flags, state: &Self::State) -> Vec<String>;

    /// Reads a request for a decision, which is the current row. An error changes nothing.
    fn ask(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<<Self::Task as Task>::Context, Error>;

    /// The same, for a request that brings the prediction which another model has `served`.
    fn ask_served(
        &mut self,
        _input: &Input<'_>,
        _served: f64,
        _monitor: &dyn Monitor,
    ) -> Result<<Self::Task as Task>::Context, Error> {
        Err(Error::input(
            r#"only `learn` takes "served"; `audit` scores other decisions that were made elsewhere"#,
        ))
    }

    /// The decision, as the fields of the answer.
    fn answer(&self, ticket: &Ticket<Self>) -> impl Serialize;

    /// Makes the coming decision the one in `answer`, which a journal recorded, perhaps under an earlier learner.
    fn as_answered(&mut self, _context: &mut <Self::Task as Task>::Context, _answer: &serde_json::Value) {}

    /// The columns of a told outcome. One alone may be told as a bare value, and several as a list.
    fn outcome_columns(&self) -> Vec<String>;

    /// Reads a told outcome, which is the current row of a table with just those columns. `None` ends the round with
    /// nothing to score. An error changes nothing, and the task must accept what is returned.
    fn outcome(
        &mut self,
        ticket: &Ticket<Self>,
        told: &Table<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<<Self::Task as Task>::Outcome>, Error>;

    /// The times of the row that was last read, where outcomes wait for their time.
    fn clock(&self) -> Option<&super::Clock> {
        None
    }

    /// How long a decision waits before it gets the [default outcome](Self::default_outcome).
    fn wait(&self) -> Option<regretta_data::Duration> {
        None
    }

    /// The outcome of a decision that has waited that long.
    fn default_outcome(&self) -> Option<<Self::Task as Task>::Outcome> {
        None
    }

    /// The number of a scored round that is watched for a lasting change for the worse.
    fn watched(&self, _score: &<Self::Task as Task>::Score) -> Option<Watched> {
        None
    }
}
