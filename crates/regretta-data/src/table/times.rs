//! Which column tells the time, and what time it tells.

use super::Table;
use crate::cell::Value;
use crate::text::quoted;
use crate::time::Numbering;
use crate::{Cell, Error, Stamp, date, date_text, fold, number};

/// A column of one of these names is a time, whatever it holds.
const TIME_NAMES: [&str; 10] =
    ["date", "dates", "time", "timestamp", "datetime", "day", "month", "year", "period", "index"];
/// These are times if they hold whole numbers. In capitals they may be tickers: TS is one.
const COUNTER_NAMES: [&str; 3] = ["ts", "unix", "epoch"];
/// A name with one of these words is a time if its numbers can be times of the calendar. `open_time` is,
/// and `response_time` is not.
const TIME_WORDS: [&str; 12] =
    ["t", "ts", "dt", "ds", "at", "unix", "epoch", "day", "date", "time", "datetime", "timestamp"];
/// These also count at the end of a word, as in `opentime` and `tradeDate`.
const TIME_ENDINGS: [&str; 3] = ["date", "time", "stamp"];

/// A name with one of these words tells when a copy of the rows was made, and not when they happened.
const COPY_WORDS: [&str; 5] = ["exported", "extracted", "dumped", "downloaded", "synced"];

fn suggests_time(name: &str) -> bool {
    let is_time =
        |word: &str| TIME_WORDS.contains(&word) || TIME_ENDINGS.iter().any(|end| word.ends_with(end));
    let has_time_word = fold(name).split(|character: char| !character.is_alphabetic()).any(is_time);
    has_time_word || name.ends_with("At")
}

/// Whether a number can be a time from 1990 to 2099, or a date in digits. Many an amount is as large as an
/// earlier time, so that a mere word in the name is not enough for those.
fn is_recent_time(number: f64) -> bool {
    const DAYS: std::ops::Range<f64> = 7305.0..47_482.0;
    match Numbering::of(number) {
        Numbering::Counter => false,
        Numbering::Digits => true,
        epoch => epoch.stamp(number).is_some_and(|stamp| DAYS.contains(&stamp.days[0])),
    }
}

impl Table<'_> {
    fn holds_date(&self, column: usize) -> bool {
        matches!(self.cell(column), Ok(Cell::Date(_) | Cell::EitherDate(..)))
    }

    /// Whether a column holds times of the calendar as numbers, judged by its name and the current row.
    fn holds_calendar_number(&self, column: usize) -> bool {
        let Ok(Cell::Number(number)) = self.cell(column) else { return false };
        let name = &self.names()[column];
        if TIME_NAMES.contains(&fold(name).as_str()) {
            return Numbering::of(number) != Numbering::Counter;
        }
        let is_first_of_several = self.options.no_header && column == 0 && self.columns.len() > 1;
        is_recent_time(number) && (suggests_time(name) || self.is_unnamed(column) || is_first_of_several)
    }

    /// The time that a number is, judged by its size and its column's name alone, so that no other row matters.
    pub(super) fn days_by_name(&self, column: usize, number: f64) -> Option<f64> {
        let is_named =
            *self.columns[column].suggests_time.get_or_init(|| suggests_time(&self.names()[column]));
        (is_named && is_recent_time(number)).then(|| crate::days_of_number(number))
    }

    /// A spreadsheet writes a date that has lost its format as the days since the end of 1899. Other counts of days look
    /// the same, so only the user can tell.
    pub(super) fn warn_of_serial_dates<'t>(&mut self, column: usize, cells: impl Iterator<Item = &'t str>) {
        /// The years 1990 to 2099, and the first day of 1970.
        const SERIALS: std::ops::Range<f64> = 32_874.0..73_051.0;
        const EPOCH: f64 = 25_569.0;
        let name = &self.names()[column];
        let mut serials = cells.map(|cell| number::plain(cell).filter(|serial| SERIALS.contains(serial)));
        let is_named = |name: String| {
            ["time", "timestamp"].contains(&name.as_str())
                || name
                    .split(|character: char| !character.is_alphabetic())
                    .any(|word| word.starts_with("date"))
        };
        if let Some(Some(first)) = serials.next()
            && is_named(fold(name))
            && serials.all(|serial| serial.is_some())
        {
            self.warnings.push(format!(
                "column {} is read as plain numbers, with no weekday or season; if {first} is a spreadsheet's number for {}, format the column as dates and save it again",
                quoted(name),
                date_text(first.floor() - EPOCH)
            ));
        }
    }

    /// Whether a column tells the time and so is not data, judged by its name and the current row.
    pub fn is_time(&self, column: usize) -> bool {
        let name = self.names()[column].as_str();
        let is_whole = || matches!(self.cell(column), Ok(Cell::Number(number)) if number.fract() == 0.0);
        self.time == Some(column)
            || TIME_NAMES.contains(&fold(name).as_str())
            || (COUNTER_NAMES.contains(&name) && is_whole())
            || self.holds_date(column)
            || self.holds_calendar_number(column)
    }

    /// Says which column orders the rows.
    pub fn set_time_column(&mut self, column: usize) {
        self.time = Some(column);
    }

    /// Whether it has been told which column orders the rows.
    pub fn has_stated_time(&self) -> bool {
        self.time.is_some()
    }

    /// The column that orders the rows, judged by the current one: the first with dates, else the first with
    /// times as numbers, else the only one that [`is_time`](Self::is_time).
    pub fn time_column(&self) -> Option<usize> {
        if self.time.is_some() {
            return self.time;
        }
        let is_of_copy =
            |column: usize| COPY_WORDS.iter().any(|word| fold(&self.names()[column]).contains(word));
        let times: Vec<usize> =
            (0..self.columns.len()).filter(|&column| self.is_time(column) && !is_of_copy(column)).collect();
        let first =
            |holds: fn(&Self, usize) -> bool| times.iter().copied().find(|&column| holds(self, column));
        first(Self::holds_date)
            .or_else(|| first(Self::holds_calendar_number))
            .or((times.len() == 1).then(|| times[0]))
    }

    /// The time in a cell of the current row; `None` if it is missing, or a label such as `Q1`. The first number
    /// that a column is asked for decides how all its numbers are read.
    pub fn stamp(&self, column: usize) -> Result<Option<Stamp>, Error> {
        let moment = match self.value(column) {
            Ok(Value::Time { moment, .. }) => Some(moment),
            Ok(Value::Text(text)) => date::iso(text).filter(|_| !self.rules.names_missing(text)),
            _ => None,
        };
        if let Some(moment) = moment {
            return Ok(Some(Stamp::of_moments([moment; 2])));
        }
        match self.cell(column)? {
            Cell::Missing | Cell::Text(_) => Ok(None),
            Cell::Date(_) | Cell::EitherDate(..) => {
                Ok(self.rules.moments(self.text(column)).map(Stamp::of_moments))
            }
            Cell::Number(number) => {
                let numbering = self.columns[column].numbering.get_or_init(|| Numbering::of(number));
                numbering.stamp(number).map(Some).ok_or_else(|| {
                    self.error(
                        column,
                        format!("{} is not a date, as the cells above are", quoted(self.text(column))),
                    )
                })
            }
        }
    }

    /// The [`days`](Stamp::days) of a cell's [`stamp`](Self::stamp).
    pub fn instant(&self, column: usize) -> Result<Option<[f64; 2]>, Error> {
        Ok(self.stamp(column)?.map(|stamp| stamp.days))
    }
}
