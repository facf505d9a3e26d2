//! Numeric columns over time, held in memory: the input of `portfolio` and `provision`.

use regretta_data::{Cell, Table, fold};

use crate::monitor::pulse;
use crate::{Error, Monitor};

/// The most numbers in one series.
const MAX_CELLS: usize = 200_000_000;
const TIME_NAMES: [&str; 10] =
    ["date", "dates", "time", "timestamp", "datetime", "day", "month", "year", "period", "index"];

/// When a row is: in days, if its day comes first and if its month does.
pub(crate) type Instant = [f64; 2];

/// Whether `later` is before `earlier` however they are read.
pub(crate) fn goes_back(earlier: Instant, later: Instant) -> bool {
    later[0] < earlier[0] && later[1] < earlier[1]
}

/// Rows of numbers, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub(crate) source: String,
    pub(crate) hash: Option<String>,
    pub(crate) names: Vec<String>,
    /// One row after another.
    pub(crate) values: Vec<f64>,
    /// Each row's time as it is written; empty if there is no time column.
    pub(crate) times: Vec<String>,
    pub(crate) instants: Vec<Instant>,
    /// Each row's line and each column's position in the file; empty for an array.
    lines: Vec<u64>,
    positions: Vec<usize>,
}

fn is_time(table: &Table<'_>, column: usize) -> bool {
    matches!(table.cell(column), Ok(Cell::Date(_) | Cell::EitherDate(..)))
        || TIME_NAMES.contains(&fold(&table.names()[column]).as_str())
}

/// The time column and the other columns, judged by the current row.
pub(crate) fn split_time(table: &Table<'_>) -> (Option<usize>, Vec<usize>) {
    let (times, others): (Vec<usize>, Vec<usize>) =
        (0..table.names().len()).partition(|&column| is_time(table, column));
    let dated = times
        .iter()
        .copied()
        .find(|&column| matches!(table.cell(column), Ok(Cell::Date(_) | Cell::EitherDate(..))));
    (
        dated.or((times.len() == 1).then(|| times[0])),
        others.into_iter().filter(|&column| !table.is_unnamed(column)).collect(),
    )
}

impl Series {
    /// Rows from an array, with their times in any unit if they are known.
    pub fn from_array(names: Vec<String>, values: Vec<f64>, times: &[f64]) -> Self {
        Self {
            source: "the data".to_owned(),
            names,
            values,
            instants: times.iter().map(|&time| [time; 2]).collect(),
            ..Self::default()
        }
    }

    /// Reads from the current row on. A column that is not `required`, and turns out to hold text and no
    /// number at all, is left out with a warning.
    pub(crate) fn read(
        table: &mut Table<'_>,
        time: Option<usize>,
        mut positions: Vec<usize>,
        required: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let mut series = Self { source: table.name().to_owned(), ..Self::default() };
        let is_text =
            |&column: &usize| !required && matches!(table.cell(column), Ok(Cell::Text(_) | Cell::Missing));
        let doubted: Vec<_> = positions
            .extract_if(.., |column| is_text(column))
            .filter_map(|column| Some((column, table.number(column).err()?)))
            .collect();
        loop {
            pulse(monitor, series.lines.len() as u64)?;
            if series.values.len() > MAX_CELLS {
                return Err(table
                    .error(0, format!("the file has more than the limit of {MAX_CELLS} numbers"))
                    .into());
            } else if let Some((_, first_error)) =
                doubted.iter().find(|&&(column, _)| table.number(column).is_ok())
            {
                return Err(first_error.clone().into());
            }
            positions
                .iter()
                .try_for_each(|&column| table.number(column).map(|value| series.values.push(value)))?;
            series.lines.push(table.line());
            if let Some(column) = time {
                series.times.push(table.text(column).to_owned());
                match table.cell(column)? {
                    Cell::Date(day) | Cell::Number(day) => series.instants.push([day; 2]),
                    Cell::EitherDate(day_first, month_first) => {
                        series.instants.push([day_first, month_first])
                    }
                    // Labels such as "Q1" cannot be put in order.
                    _ if series.instants.is_empty() => {}
                    _ => {
                        return Err(table
                            .error(
                                column,
                                format!("{:?} is not a date, as the cells above are", table.text(column)),
                            )
                            .into());
                    }
                }
            }
            if !table.advance()? {
                break;
            }
        }
        for (column, _) in doubted {
            monitor.warn(&format!(
                "{}: column {:?} holds no numbers, and is left out",
                table.name(),
                table.names()[column]
            ));
        }
        if series.instants.len() < series.lines.len() {
            series.instants.clear();
        }
        let names = positions.iter().map(|&column| table.names()[column].clone()).collect();
        Ok(Self { names, positions, hash: table.hash(), ..series })
    }

    pub(crate) fn rows(&self) -> std::slice::Chunks<'_, f64> {
        self.values.chunks(self.names.len().max(1))
    }

    /// A problem with a row, or with one of its cells.
    pub(crate) fn error(&self, row: usize, column: Option<usize>, message: impl std::fmt::Display) -> Error {
        let row = self.lines.get(row).map_or(format!("row {row}"), |line| format!("line {line}"));
        let column = column.map(|column| {
            format!(
                ", column {} ({:?})",
                self.positions.get(column).map_or(column, |position| position + 1),
                self.names[column]
            )
        });
        Error::input(format!("{}, {row}{}: {message}", self.source, column.unwrap_or_default()))
    }

    /// The rows that are dated before the row above them.
    pub(crate) fn reversals(&self) -> Vec<usize> {
        (1..self.instants.len())
            .filter(|&row| goes_back(self.instants[row - 1], self.instants[row]))
            .collect()
    }

    /// Refuses rows that mostly go back in time.
    pub(crate) fn refuse_newest_first(&self) -> Result<(), Error> {
        let (reversals, distinct) =
            (self.reversals(), self.instants.windows(2).filter(|pair| pair[0] != pair[1]).count());
        match reversals.first() {
            Some(&row) if 2 * reversals.len() > distinct => {
                Err(self.error(row, None, "the rows are newest first; sort them oldest first"))
            }
            _ => Ok(()),
        }
    }
}
