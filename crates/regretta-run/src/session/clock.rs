//! When each row is, and when its prediction was made.

use regretta::tasks::Task;
use regretta_data::{Duration, Input, Names, Stamp, Table, fold};
use serde::{Deserialize, Serialize};

use super::{Recap, Setup};
use crate::Error;
use crate::text::{Fact, fact};

type Fault = regretta_data::Error;

/// A column of dates with one of these words in its name says when the forecasts were made, or what they are for.
const CLEAR_WORDS: &str = "cutoff issued origin asof made init vintage";
/// These do so in a table of forecasts, and are common in others.
const LOOSE_WORDS: &str = "issue of created reference run forecast";

/// When a prediction is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub(crate) struct Horizon {
    /// Make each prediction this long before its row's time, such as 7d or 3mo; a plain number counts rows
    #[arg(long, value_name = "DURATION", conflicts_with = "issued")]
    pub(crate) ahead: Option<Duration>,
    /// Or the column that says when each was made, such as Nixtla's cutoff
    #[arg(long, value_name = "COL")]
    pub(crate) issued: Option<String>,
}

impl Horizon {
    /// Its line in a summary. It does not hold for the predictions that a service was asked for.
    pub(crate) fn fact<T: Task>(&self, recap: &Recap<T>) -> Option<Fact> {
        const SERVED: &str = "when asked, from every target told by then";
        let unit = if needs_dates(self.ahead) { "" } else { " row(s)" };
        let issued = self.issued.as_ref().map(|name| format!("at the times in {name:?}"));
        let when = self.ahead.map(|ahead| format!("{ahead}{unit} ahead")).or(issued)?;
        Some(match recap.asked {
            0 => fact("predicted", when),
            asked if asked >= recap.this_run.last_round => fact("predicted", SERVED),
            asked => fact("predicted", format!("{when}, but {asked} by a service {SERVED}")),
        })
    }
}

/// What a state knows of its rows' times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Calendar {
    /// The column of times, and the one that was found to say when the forecasts were made.
    time: Option<String>,
    found: Option<String>,
    /// Whether that column has told rows apart from the first one on.
    is_key: bool,
    /// The rows so far, with those that made no round.
    pub(crate) rows: u64,
    /// The latest row's time, and when its prediction was made.
    latest: Option<[f64; 2]>,
}

impl Calendar {
    pub(crate) fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    /// A horizon as it is stated, or else as it was found.
    pub(crate) fn horizon(&self, stated: &Horizon) -> Horizon {
        Horizon {
            issued: stated.issued.clone().or(self.found.clone().filter(|_| stated.ahead.is_none())),
            ..*stated
        }
    }

    /// Adds the columns that a request may have for it.
    pub(crate) fn add_columns(&self, horizon: &Horizon, names: &mut Vec<String>) {
        let known = Names::new(names.clone());
        names.extend(self.columns(horizon).filter(|name| known.find(name).is_none()).cloned());
    }

    fn columns<'a>(&'a self, horizon: &'a Horizon) -> impl Iterator<Item = &'a String> {
        self.time.iter().chain(&horizon.issued).chain(&self.found)
    }
}

/// How it is known when the predictions were made.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Evidence {
    /// A flag says so, and a row that cannot keep to it is refused.
    #[default]
    Stated,
    /// A column's name says so.
    Named,
    /// A second column has earlier dates. That is worth a warning, and changes no prediction.
    Suspected,
}

/// The times of one row: in days since 1970, or in the units of a counter.
#[derive(Clone, Copy, Default)]
pub(crate) struct When {
    /// When its target becomes known, and when its prediction is made, if that is not just before.
    pub(crate) time: f64,
    pub(crate) issued: Option<f64>,
    /// The time between the two, where it differs from row to row.
    pub(crate) lead: Option<f64>,
    /// Its time in cycles.
    pub(crate) cycles: Option<f64>,
    utc: f64,
}

/// Reads the times of an input's rows.
#[derive(Clone, Default)]
pub(crate) struct Clock {
    ahead: Option<Duration>,
    period: Option<Duration>,
    pub(crate) time: Option<usize>,
    pub(crate) issued: Option<usize>,
    /// The column that tells the rows of one time apart.
    pub(crate) key: Option<usize>,
    /// Whether a plain number counts rows, and not the units of a column of counters.
    counts_rows: bool,
    /// Whether each row must say when it was predicted.
    holds_back: bool,
    pub(crate) evidence: Evidence,
    /// Of the row that was last [taken](Self::take).
    pub(crate) when: When,
}

fn needs_dates(duration: Option<Duration>) -> bool {
    duration.and_then(Duration::seconds).is_some()
}

/// The columns `cutoff` and `ds` of one of Nixtla's backtests, which may be counters.
pub(crate) fn nixtla(table: &Table<'_>, is_free: &dyn Fn(usize) -> bool) -> Option<[usize; 2]> {
    let has_time =
        |&column: &usize| is_free(column) && table.stamp(column).is_ok_and(|stamp| stamp.is_some());
    Some([table.position("cutoff").filter(has_time)?, table.position("ds").filter(has_time)?])
}

fn has_word(table: &Table<'_>, column: usize, words: &str) -> bool {
    let name = fold(&table.names()[column]);
    name.split(|character: char| !character.is_alphabetic())
        .any(|word| words.split(' ').any(|known| known == word))
}

/// The names of the columns that say when a row was predicted and when it is, if they leave little doubt.
pub(crate) fn backtest<'t>(table: &'t Table<'_>) -> Option<[&'t str; 2]> {
    let (columns, _) =
        two_dates(table, &|_| true).filter(|([made, _], _)| has_word(table, *made, CLEAR_WORDS))?;
    Some(columns.map(|column| table.names()[column].as_str()))
}

/// The columns of the earliest and the latest of a row's dates, and whether a name shows that they are those of a
/// backtest.
fn two_dates(table: &Table<'_>, is_free: &dyn Fn(usize) -> bool) -> Option<([usize; 2], Evidence)> {
    let stamp = |column| is_free(column).then(|| table.stamp(column).ok()?).flatten();
    if let Some(columns) = nixtla(table, is_free) {
        return Some((columns, Evidence::Named));
    }
    let is_named =
        |column: usize| [CLEAR_WORDS, LOOSE_WORDS].iter().any(|words| has_word(table, column, words));
    let day = |column| stamp(column).filter(|stamp| stamp.is_calendar && stamp.days[0] == stamp.days[1]);
    let times = (0..table.names().len()).filter(|&column| table.is_time(column));
    let mut dated: Vec<(f64, usize)> =
        times.filter_map(|column| Some((day(column)?.days[0], column))).collect();
    dated.sort_by(|a, b| a.0.total_cmp(&b.0).then(is_named(b.1).cmp(&is_named(a.1))));
    let [(first, issued), .., (last, time)] = dated[..] else { return None };
    match is_named(issued) || is_named(time) {
        true => Some(([issued, time], Evidence::Named)),
        false => (first < last).then_some(([issued, time], Evidence::Suspected)),
    }
}

impl Clock {
    /// The clock that the flags ask for, if any. The table is told its column of times.
    pub(crate) fn stated(
        horizon: &Horizon,
        period: Option<Duration>,
        calendar: &mut Calendar,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Option<Self>, Error> {
        let Horizon { ahead, issued } = horizon;
        if [ahead, &period].contains(&&Some(Duration::Rows(0))) {
            return Err(Error::input("--ahead and --period must be at least 1"));
        }
        // A service, and `predict`, use every target that they have been given.
        let holds_back = setup.has_row && !setup.is_live;
        let (ahead, counts_rows) = (ahead.filter(|_| holds_back), issued.is_none());
        if let (Input::Table(table), Some(_), true) = (&input, ahead, calendar.rows == 0)
            && let Some([made, time]) = backtest(table).filter(|_| !table.has_stated_time())
        {
            return Err(Error::input(format!(
                "{}: column {made:?} seems to say when each row of {time:?} was predicted; pass --issued {made:?} in place of --ahead, or name the rows' time with --time",
                table.name()
            )));
        }
        let mut clock = Self { ahead, period, counts_rows, holds_back, ..Self::default() };
        if issued.is_none() && !needs_dates(ahead) && !needs_dates(period) {
            return Ok(ahead.or(period).map(|_| clock));
        }
        let missing = format!(
            "{}: there is no column of times for --ahead, --issued or --period; name it with --time, or count in rows",
            input.name()
        );
        let Input::Table(table) = input else { return Err(Error::input(missing)) };
        table.allow_keys(calendar.columns(horizon));
        let is_needed = |name: &&String| holds_back || table.position(name).is_some();
        clock.issued = issued.as_ref().filter(is_needed).map(|name| table.find(name)).transpose()?;
        let other =
            || (0..table.names().len()).find(|&column| Some(column) != clock.issued && table.is_time(column));
        let found = || table.time_column().filter(|&time| Some(time) != clock.issued).or_else(other);
        let time = match &calendar.time {
            Some(name) => table.find(name)?,
            None => setup
                .has_row
                .then(found)
                .flatten()
                .or_else(|| table.position("ds"))
                .ok_or(Error::input(missing))?,
        };
        if Some(time) == clock.issued {
            return Err(Error::input("--issued names the column of the rows' own times"));
        }
        calendar.time = Some(table.names()[time].clone());
        table.set_time_column(time);
        Ok(Some(Self { time: Some(time), key: clock.issued, ..clock }))
    }

    /// The clock of a backtest, found among the columns that are free by the current row, or else by the state.
    pub(crate) fn found(
        calendar: &mut Calendar,
        table: &mut Table<'_>,
        has_row: bool,
        is_new: bool,
        is_free: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let known = |name: &Option<String>| table.position(name.as_ref()?).filter(|&column| is_free(column));
        let ([issued, time], evidence) = match (known(&calendar.found), known(&calendar.time)) {
            (Some(issued), Some(time)) => ([issued, time], Evidence::Named),
            _ => two_dates(table, is_free).filter(|_| has_row)?,
        };
        if evidence == Evidence::Named {
            [calendar.found, calendar.time] =
                [issued, time].map(|column| Some(table.names()[column].clone()));
            calendar.is_key |= is_new;
            if !has_row || table.time_column().is_none_or(|own| own == issued) {
                table.set_time_column(time);
            }
        }
        Some(Self {
            time: Some(time),
            issued: Some(issued),
            key: calendar.is_key.then_some(issued),
            evidence,
            ..Self::default()
        })
    }

    pub(crate) fn reads(&self, column: usize) -> bool {
        [self.time, self.issued].contains(&Some(column))
    }

    /// Whether it says when the predictions are made, and not only where they are in a cycle.
    pub(super) fn has_horizon(&self) -> bool {
        self.ahead.is_some() || self.issued.is_some()
    }

    fn stamp(&self, table: &Table<'_>, column: usize) -> Result<Stamp, Fault> {
        let text = || table.text(column);
        let problem = match table.stamp(column)? {
            None if text().is_empty() => "the time is missing".to_owned(),
            None => format!("{:.60?} is not a time", text()),
            Some(stamp) if stamp.days[0] != stamp.days[1] => {
                format!(
                    "{:?} can be read with the day or the month first; pass --date-order dmy or mdy",
                    text()
                )
            }
            Some(stamp) if !stamp.is_calendar && (needs_dates(self.ahead) || needs_dates(self.period)) => {
                format!("{} is not a date; give --ahead and --period as plain numbers", text())
            }
            Some(stamp) => return Ok(stamp),
        };
        Err(table.error(column, problem))
    }

    /// The current row's times.
    pub(crate) fn read(&self, input: &Input<'_>, calendar: &Calendar) -> Result<When, Fault> {
        match (self.read_strictly(input, calendar), self.evidence) {
            // Nobody has asked for these times, so a row without them is no fault. Its target is known at once.
            (Err(_), Evidence::Named | Evidence::Suspected) => Ok(When { time: f64::MIN, ..When::default() }),
            (when, _) => when,
        }
    }

    fn read_strictly(&self, input: &Input<'_>, calendar: &Calendar) -> Result<When, Fault> {
        let row = Stamp { days: [calendar.rows as f64; 2], is_calendar: false, utc_offset: None };
        let (mut stamp, mut issued) = (row, None);
        if let (Input::Table(table), Some(time)) = (input, self.time) {
            stamp = self.stamp(table, time)?;
            if let Some(column) =
                self.issued.filter(|&column| self.holds_back || !table.text(column).is_empty())
            {
                let made = self.stamp(table, column)?;
                if made.is_calendar != stamp.is_calendar {
                    return Err(
                        table.error(column, "one of this and the row's time is a date, and the other is not")
                    );
                } else if stamp.is_calendar && matches!(self.period, Some(Duration::Rows(_))) {
                    return Err(table
                        .error(time, "with --issued, give --period as a time, such as 1w")
                        .fatal());
                }
                issued = Some(made.days[0]);
            }
        }
        let measured = |duration: Duration| match duration {
            Duration::Rows(_) if self.counts_rows => row.days[0],
            Duration::Rows(_) | Duration::Seconds(_) => stamp.days[0],
            // People live by the clock on the wall.
            Duration::Days(_) | Duration::Months(_) => stamp.local_days()[0],
        };
        let (utc, time) = (stamp.days[0], self.ahead.map_or(stamp.days[0], measured));
        // A later row is never made earlier, though the clocks are put back or a shorter month came before.
        let earliest =
            calendar.latest.filter(|&[latest, _]| latest <= utc).map_or(f64::MIN, |[_, made]| made);
        Ok(When {
            time,
            issued: issued.or(self.ahead.map(|ahead| ahead.shift(time, -1).max(earliest))),
            lead: issued.filter(|_| self.evidence != Evidence::Suspected).map(|issued| time - issued),
            cycles: self.period.map(|period| period.count(measured(period))),
            utc,
        })
    }

    /// Moves on to a row that makes a round.
    pub(crate) fn take(&mut self, when: When, calendar: &mut Calendar) {
        self.when = when;
        calendar.rows += 1;
        calendar.latest = when.issued.filter(|_| self.ahead.is_some()).map(|issued| [when.utc, issued]);
    }

    /// What to say of the current row, whose prediction was made before a target that has been learnt.
    pub(super) fn leak(&self, table: &Table<'_>) -> Fault {
        let column = self.issued.or(self.time).unwrap_or(0);
        let name = &table.names()[column];
        let advice = match self.evidence {
            Evidence::Suspected => {
                format!("if the column says when the forecasts were made, pass --issued {name:?}")
            }
            _ => {
                format!("sort the rows by {name:?}, and if they are several series, name their key with --by")
            }
        };
        let problem = "some targets above were not yet known when this row was predicted, and to learn from them flatters the result";
        table.error(column, format!("{problem}; {advice}")).fatal()
    }
}
