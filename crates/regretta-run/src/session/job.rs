//! The flags that every task has.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use regretta_data::{Frame, Input};
use serde::Serialize;

use super::replay::Repeats;
use super::{Command, OnBadRow};
use crate::keys::Keys;
use crate::{Error, Monitor, Reading, named};

/// What the front end gives a run beside its flags.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// Progress, warnings and interrupts.
    pub monitor: &'a dyn Monitor,
    /// The rows, in place of the job's file.
    pub frame: Option<&'a Frame>,
    /// The probability with which a guarantee may fail, if the user gave one.
    pub delta: Option<f64>,
    /// The file that the report will be written to.
    pub report: Option<&'a Path>,
    /// Whether the result goes to Python, which takes the report's page and arrays over the rounds.
    pub wants_arrays: bool,
    /// Whether the result's JSON will be read. If not, long lists may be left out of it.
    pub wants_json: bool,
    /// For a worker that has the rows of some keys: the whole table's keys, in the order of their first rows. The
    /// result's JSON is then what [`merge_keys`](crate::merge_keys) takes.
    pub keys: Option<&'a Frame>,
    /// Whether the result is that of one key among others, which has no report of its own.
    pub is_for_key: bool,
}

impl<'a> Caller<'a> {
    /// A caller that wants the result alone.
    pub fn new(monitor: &'a dyn Monitor) -> Self {
        Self {
            monitor,
            frame: None,
            delta: None,
            report: None,
            wants_arrays: false,
            wants_json: true,
            keys: None,
            is_for_key: false,
        }
    }

    /// Whether to record what a report needs.
    pub(crate) fn wants_page(&self) -> bool {
        !self.is_for_key && (self.report.is_some() || self.wants_arrays)
    }

    /// Opens the caller's frame, or else the file.
    pub(crate) fn open<'b>(
        &self,
        file: &Path,
        reading: &mut Reading,
        known_column: Option<&str>,
        keep_waiting: &'b dyn Fn() -> bool,
    ) -> Result<Input<'b>, Error>
    where
        'a: 'b,
    {
        reading.hash = self.report.is_some();
        match self.frame {
            Some(frame) => reading.open_frame(frame, self.monitor),
            None => reading.open(file, known_column, self.monitor, keep_waiting),
        }
    }
}

/// How a task's state is kept.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "State options")]
pub(crate) struct Keeping {
    #[command(flatten)]
    pub(crate) keys: Keys,
    /// Continue this state, or create it
    #[arg(long, value_name = "FILE")]
    pub(crate) state: Option<PathBuf>,
    /// The time between two checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 10.0, hide_short_help = true)]
    pub(crate) checkpoint_every: f64,
    /// The rounds in each window, which gets figures and a certificate of its own [default: 1000]
    #[arg(long, value_name = "N", hide_short_help = true)]
    pub(crate) window: Option<NonZeroU64>,
}

/// One run of a task on a table.
#[derive(Clone, Debug, clap::Args)]
pub struct Job<F: clap::Args> {
    /// The rows, oldest first: CSV, Parquet, JSON Lines, Excel and more; - for standard input
    pub(crate) file: PathBuf,
    /// The command's own flags.
    #[command(flatten)]
    pub flags: F,
    /// error or skip
    #[arg(long, value_parser = named::<OnBadRow>, default_value = "error", value_name = "ACTION", hide_short_help = true)]
    pub(crate) on_bad_row: OnBadRow,
    /// Pass over this many rows first
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    pub(crate) skip_rows: u64,
    #[command(flatten)]
    pub(crate) keeping: Keeping,
    /// Leave out the rows of this input that the state already holds
    #[arg(long, requires = "state")]
    pub(crate) resume: bool,
    /// The columns that identify a row, where its time does not
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
    pub(super) id: Vec<String>,
    /// The column that orders the rows, where it is not found by itself
    #[arg(long, value_name = "COL", help_heading = None)]
    pub(super) time: Option<String>,
    /// A name for this input, such as its date, for rows with no time or id. The same name is a retry
    #[arg(long, value_name = "TEXT", requires = "state", hide_short_help = true)]
    pub(super) input_id: Option<String>,
    /// Count rows that the state already holds once more
    #[arg(long, requires = "state", hide_short_help = true)]
    pub(super) again: bool,
    /// Add to the output CSV, where otherwise it is replaced
    #[arg(long, hide_short_help = true)]
    pub(crate) append: bool,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

/// A job, whatever its task.
pub(super) struct Plan<'a> {
    pub(super) file: &'a Path,
    pub(super) output: Option<&'a Path>,
    /// What the output's earlier rows get in a column that is new.
    pub(super) filler: Option<&'static str>,
    pub(super) append: bool,
    pub(super) keeping: &'a Keeping,
    pub(super) reading: &'a Reading,
    pub(super) on_bad_row: OnBadRow,
    pub(super) skip_rows: u64,
    pub(super) repeats: Repeats,
    pub(super) id: &'a [String],
    pub(super) time: Option<&'a str>,
    pub(super) input_id: Option<&'a str>,
    /// A digest of the flags that shape a result.
    pub(super) digest: u64,
}

impl<F: clap::Args + Serialize> Job<F> {
    pub(super) fn plan<C: Command<Flags = F>>(&self) -> Plan<'_> {
        let flags = serde_json::to_vec(&(&self.flags, self.keeping.window, self.skip_rows));
        Plan {
            file: &self.file,
            output: C::output(&self.flags),
            filler: C::FILLER,
            append: self.append,
            keeping: &self.keeping,
            reading: &self.reading,
            on_bad_row: self.on_bad_row,
            skip_rows: self.skip_rows,
            repeats: self.repeats(),
            id: &self.id,
            time: self.time.as_deref(),
            input_id: self.input_id.as_deref(),
            digest: crate::state::digest(flags.unwrap_or_default()) >> 16,
        }
    }

    fn repeats(&self) -> Repeats {
        match self.resume || self.input_id.is_some() {
            _ if self.again => Repeats::Count,
            true => Repeats::LeaveOut,
            false => Repeats::Refuse,
        }
    }
}

impl Plan<'_> {
    pub(super) fn resumes(&self) -> bool {
        self.repeats == Repeats::LeaveOut
    }

    /// Whether a row that cannot be read may be left out, when `above` rows are above it.
    pub(super) fn may_pass_over(&self, above: usize) -> bool {
        self.on_bad_row == OnBadRow::Skip || (above as u64) < self.skip_rows
    }
}
