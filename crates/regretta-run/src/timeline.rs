//! The order of rows in time, within an input.

use regretta_data::Table;

/// When a row is: in days since 1970, if its day comes first and if its month does.
pub(crate) type Instant = [f64; 2];

const NEWEST_FIRST: &str = "the rows are newest first; sort them oldest first";

/// How a row's time stands to that of the row above.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    /// Later, or unknown.
    Forward,
    Same,
    Back,
}

/// Follows the time column of one input.
#[derive(Clone)]
pub(crate) struct Timeline {
    pub(crate) column: Option<usize>,
    /// Whether a row has been taken.
    has_begun: bool,
    forward_steps: u64,
    back_steps: u64,
    first_back: Option<regretta_data::Error>,
}

impl Timeline {
    pub(crate) fn new(column: Option<usize>) -> Self {
        Self { column, has_begun: false, forward_steps: 0, back_steps: 0, first_back: None }
    }

    /// The current row's time, and its [`step`](Self::step) from `last`.
    pub(crate) fn look(
        &self,
        table: &Table<'_>,
        last: Option<Instant>,
    ) -> Result<(Option<Instant>, Step), regretta_data::Error> {
        let instant = self.column.map(|column| table.instant(column)).transpose()?.flatten();
        Ok((instant, self.step(table, last, instant)?))
    }

    /// The step from `last` to the current row's time.
    pub(crate) fn step(
        &self,
        table: &Table<'_>,
        last: Option<Instant>,
        instant: Option<Instant>,
    ) -> Result<Step, regretta_data::Error> {
        let Some(column) = self.column else { return Ok(Step::Forward) };
        let step = match last.zip(instant) {
            Some((last, now)) if last == now => Step::Same,
            Some((last, now)) if now[0] < last[0] && now[1] < last[1] => Step::Back,
            // Labels such as "Q1" cannot be put in order.
            None if last.is_some() && self.has_begun => {
                return Err(table.error(
                    column,
                    format!("{:?} is not a date, as the cells above are", table.text(column)),
                ));
            }
            _ => Step::Forward,
        };
        Ok(step)
    }

    /// Counts the step of a row that is taken.
    pub(crate) fn take(&mut self, table: &Table<'_>, step: Step) {
        self.forward_steps += u64::from(step == Step::Forward && self.has_begun);
        self.back_steps += u64::from(step == Step::Back);
        self.has_begun = true;
        if step == Step::Back && self.first_back.is_none() {
            self.first_back = self.column.map(|column| table.error(column, NEWEST_FIRST));
        }
    }

    /// Refuses a row that is not after the one above.
    pub(crate) fn require_forward(&self, table: &Table<'_>, step: Step) -> Result<(), regretta_data::Error> {
        let error = |problem| table.error(self.column.unwrap_or(0), problem);
        let stalls = "this date is not after the one above; sort the rows oldest first, one for each date";
        match step {
            Step::Forward => Ok(()),
            Step::Same => Err(error(stalls)),
            Step::Back => Err(error(if self.forward_steps == 0 { NEWEST_FIRST } else { stalls }).fatal()),
        }
    }

    /// Refuses rows that mostly go back in time. Clocks are put back now and then, so a few such steps are no error.
    pub(crate) fn refuse_newest_first(&self) -> Result<(), regretta_data::Error> {
        self.first_back.clone().filter(|_| self.back_steps > self.forward_steps).map_or(Ok(()), Err)
    }
}
