//! What becomes of each row of an input that a state may hold in part: it counts, it is left out, or the run is refused.

use regretta_data::Input;

use super::Player;
use super::retry::OpenLine;
use crate::attention::{Attention, Concern};
use crate::session::identity::{Identity, Verdict};
use crate::session::place;
use crate::{Code, Error, Monitor};

/// Why the rows were not all taken.
pub(super) enum Stop {
    Failed(Error),
    /// Rows were passed over that turned out to begin a new input.
    Mistaken,
    /// The last line that the state took was half written.
    HalfWritten(Box<OpenLine>),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// What the user said of rows that the state holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeats {
    Refuse,
    LeaveOut,
    /// As `LeaveOut`, for an input whose first rows are known to be alike by chance.
    LeaveOutIndexed,
    Count,
}

/// Some rows of one sort, and the place of the first.
#[derive(Default)]
struct Tally {
    rows: u64,
    first: String,
    above: u64,
}

pub(super) struct Intake {
    pub(super) identity: Identity,
    repeats: Repeats,
    skip_rows: u64,
    pub(super) open_line: Option<OpenLine>,
    pub(super) rows: u64,
    /// The rows that count, and those that the state was seen to hold.
    pub(super) taken: u64,
    held: u64,
    latest: Verdict,
    changed: Tally,
    late: Tally,
    too_late: Tally,
    passed: Tally,
    duplicates: Tally,
}

fn repeated(message: String) -> Stop {
    Stop::Failed(Error::Refused(Code::RepeatedInput, message))
}

impl Intake {
    pub(super) fn new(
        identity: Identity,
        repeats: Repeats,
        skip_rows: u64,
        open_line: Option<OpenLine>,
    ) -> Self {
        let [changed, late, too_late, passed, duplicates] = Default::default();
        let latest = Verdict::New;
        Self {
            identity,
            repeats,
            skip_rows,
            open_line,
            rows: 0,
            taken: 0,
            held: 0,
            latest,
            changed,
            late,
            too_late,
            passed,
            duplicates,
        }
    }

    /// Whether the current row counts. `is_readable` is false for one that could not be read.
    #[inline]
    pub(super) fn admits(
        &mut self,
        input: &Input<'_>,
        is_readable: bool,
        player: &mut dyn Player,
    ) -> Result<bool, Stop> {
        let above = self.identity.row;
        self.latest = self.identity.judge(is_readable.then_some(input), player)?;
        self.rows += 1;
        if self.open_line.is_some() && self.taken == 0 && self.rows > 1 && is_readable {
            self.open_line
                .take_if(|line| line.has_grown(above, input))
                .map_or(Ok(()), |line| Err(Stop::HalfWritten(line.into())))?;
        }
        let counts = self.rows > self.skip_rows
            && (self.latest == Verdict::New
                || self.repeats == Repeats::Count
                || self.weigh(input, player)?);
        // A row that cannot be read has no identity. Among rows that the state holds, it was skipped before.
        let counts = counts && (is_readable || self.taken > 0 || self.held == 0);
        self.taken += u64::from(counts);
        Ok(counts)
    }

    /// Decides on a row that is not simply new.
    fn weigh(&mut self, input: &Input<'_>, player: &mut dyn Player) -> Result<bool, Stop> {
        let (rows, is_conclusive) = (self.rows, self.identity.is_conclusive());
        let count = |tally: &mut Tally| {
            if tally.rows == 0 {
                *tally = Tally { rows: 0, first: place(input), above: rows - 1 };
            }
            tally.rows += 1;
        };
        let resumes = self.repeats != Repeats::Refuse;
        match self.latest {
            Verdict::New => return Ok(true),
            Verdict::Late => count(&mut self.late),
            Verdict::Duplicate { is_changed } => {
                count(if is_changed { &mut self.changed } else { &mut self.duplicates })
            }
            Verdict::Overlap => return Err(self.overlap(input)),
            Verdict::Parted if is_conclusive => return Err(self.overlap(input)),
            Verdict::Parted if self.repeats == Repeats::LeaveOut && self.taken == 0 => {
                return Err(Stop::Mistaken);
            }
            Verdict::Parted => return Ok(true),
            Verdict::Alike | Verdict::Repeat if self.repeats == Repeats::LeaveOutIndexed => return Ok(true),
            Verdict::Alike if !resumes && !is_conclusive => return Ok(true),
            Verdict::Repeat if !is_conclusive => return self.refuse_if_unclear(input).and(Ok(true)),
            Verdict::Held if self.taken > 0 && self.identity.has_forgotten_ids() => {
                let problem = "the state holds this row, so the rows above may have ids that it has forgotten; give it fewer old rows";
                return Err(repeated(format!("{}: {problem}", place(input))));
            }
            _ if !resumes => {
                let problem = match self.latest {
                    Verdict::Changed => "the state holds a row of this time or id, with other values",
                    Verdict::Passed | Verdict::TooLate => "this time is not after the last one in the state",
                    _ => "the state already holds this row",
                };
                return Err(repeated(format!(
                    "{}: {problem}; pass --resume to leave out such rows, or --again to count them",
                    place(input)
                )));
            }
            Verdict::Held | Verdict::Alike | Verdict::Repeat => self.held += 1,
            Verdict::Changed => {
                player.restated(input)?;
                count(&mut self.changed);
            }
            Verdict::Passed => count(&mut self.passed),
            Verdict::TooLate => count(&mut self.too_late),
        }
        Ok(self.latest == Verdict::Late)
    }

    fn overlap(&self, input: &Input<'_>) -> Stop {
        repeated(format!(
            "{}: the rows up to here overlap an input that the state holds, or are a changed copy of it, and they have no time or id that tells which are new; pass --skip-rows to say where the new rows begin, or a new --input-id if all are new",
            place(input)
        ))
    }

    /// Refuses rows that are those of a held input, but may be so by chance.
    fn refuse_if_unclear(&self, input: &Input<'_>) -> Result<(), Stop> {
        if self.repeats == Repeats::Refuse && !self.identity.is_like_the_last_input() {
            return Ok(());
        }
        Err(repeated(format!(
            "{}: its first {} row(s) are those of an input that the state holds, and with no time or id a retry cannot be told from new rows that happen to be the same; name each input with --input-id, such as its date",
            input.name(),
            self.rows
        )))
    }

    /// Whether the rows so far may yet turn out to be a repeat, so that they must not be saved.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.latest == Verdict::Alike && self.repeats == Repeats::Refuse && self.rows > self.skip_rows
    }

    /// Refuses an input that has ended as a repeat, or that holds only rows which come too late.
    pub(super) fn end(&self, input: &Input<'_>) -> Result<(), Stop> {
        let is_open =
            matches!(self.repeats, Repeats::Refuse | Repeats::LeaveOut) && self.rows > self.skip_rows;
        if self.latest == Verdict::Alike && is_open && !self.identity.is_conclusive() {
            return self.refuse_if_unclear(input);
        }
        let Tally { rows, first, above } = &self.too_late;
        if *rows > 0 && self.taken == 0 {
            let skip = if *above > 0 { format!(" --skip-rows {above}") } else { String::new() };
            let latest = self.identity.latest_time();
            return Err(repeated(format!(
                "{first}: this row is new, but the state has already come to {latest}, and no row is later; if that time was a mistake, go on with --again{skip}"
            )));
        }
        Ok(())
    }

    /// Names the rows that were not as the state expected.
    pub(super) fn review(&self, attention: &mut Attention, monitor: &dyn Monitor) {
        let named = |Tally { rows, first, .. }: &Tally, what: &str| {
            (*rows > 0).then(|| format!("{rows} row(s) {what} (the first is {first})"))
        };
        let passed = named(&self.passed, "were left out by their time alone, as the state has come past it");
        let (unchecked, harmless) = if self.taken + self.held == 0 { (passed, None) } else { (None, passed) };
        let left_out = [
            named(
                &self.changed,
                "have changed since the state took them, and count with their first values only",
            ),
            named(&self.too_late, "came after later ones, and were left out"),
            unchecked,
        ];
        left_out.into_iter().flatten().for_each(|finding| attention.add(Concern::LeftOut, finding));
        if let Some(finding) = named(&self.late, "came late, and were taken after rows of a later time") {
            attention.add(Concern::Input, finding);
        }
        let duplicates = named(&self.duplicates, "repeat a row above, id and all, and count once");
        harmless.iter().chain(&duplicates).for_each(|remark| monitor.note(remark));
    }
}
