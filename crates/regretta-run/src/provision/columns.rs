//! Where a table has the demands, and the signs that it holds several services.

use regretta_data::{Cell, Stamp, Table};

use super::Settings;
use crate::Error;
use crate::session::Setup;

pub(super) fn amount(table: &Table<'_>, column: usize) -> Result<f64, regretta_data::Error> {
    match table.number(column)? {
        value @ 0.0..=1e60 => Ok(value),
        value => Err(table.error(column, format!("it must be between 0 and 1e60, got {value}"))),
    }
}

/// A reading of the demand; `None` if it is missing.
pub(super) fn reading(table: &Table<'_>, column: usize) -> Result<Option<f64>, regretta_data::Error> {
    (table.cell(column)? != Cell::Missing).then(|| amount(table, column)).transpose()
}

pub(super) struct Columns {
    /// `None` in a service, whose demands are told.
    pub(super) demand: Option<usize>,
    pub(super) capacity: Option<usize>,
    pub(super) service: Vec<usize>,
    pub(super) time: Option<usize>,
}

impl Columns {
    pub(super) fn new(
        table: &Table<'_>,
        service: Vec<usize>,
        settings: &Settings,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let find = |name: &Option<String>| name.as_ref().map(|name| table.find(name)).transpose();
        let mut columns = Self { demand: None, capacity: find(&settings.capacity)?, service, time: None };
        if !setup.is_live {
            columns.demand = Some(columns.find_demand(table, settings, setup)?);
        }
        if columns.demand.is_some_and(|demand| columns.service.contains(&demand)) {
            return Err(Error::input("--by names the column of demands"));
        }
        columns.time = setup.has_row.then(|| columns.find_time(table)).flatten();
        Ok(columns)
    }

    pub(super) fn is_taken(&self, column: usize) -> bool {
        [self.demand, self.capacity, self.time].contains(&Some(column)) || self.service.contains(&column)
    }

    pub(super) fn find_time(&self, table: &Table<'_>) -> Option<usize> {
        table.time_column().filter(|&column| self.time == Some(column) || !self.is_taken(column))
    }

    /// The column that is named, or the only one with numbers. A series from Python is that whatever its name.
    fn find_demand(&self, table: &Table<'_>, settings: &Settings, setup: &Setup<'_>) -> Result<usize, Error> {
        let (has_row, is_frame) = (setup.has_row, setup.caller.frame.is_some());
        let is_data = |&column: &usize| {
            !(table.is_unnamed(column) || self.is_taken(column) || (has_row && table.is_time(column)))
        };
        let mut numeric: Vec<usize> = (0..table.names().len()).filter(is_data).collect();
        if numeric.len() > 1 && has_row {
            numeric.retain(|&column| !matches!(table.cell(column), Ok(Cell::Text(_))));
        }
        match (&settings.demand, &numeric[..]) {
            (Some(name), &[only]) if is_frame => Ok(table.position(name).unwrap_or(only)),
            (Some(name), _) => Ok(table.find(name)?),
            (None, &[only]) => Ok(only),
            (None, _) => {
                Err(Error::input(format!("{}: name the column of demands with --demand", table.name())))
            }
        }
    }
}

/// Notices a column of text that tells several services apart, in a table that is read as one.
#[derive(Default)]
pub(super) struct Mixture {
    /// Each such column, with its cell in the row above.
    labels: Vec<(usize, String)>,
    /// The first time and the one above.
    span: Option<[f64; 2]>,
    rows: u64,
    /// The rows that have the time of the one above, and another label.
    twins: u64,
    has_restarted: bool,
    refusal: Option<regretta_data::Error>,
}

impl Mixture {
    /// Takes the columns that hold text in the current row.
    pub(super) fn new(table: &Table<'_>, columns: &Columns) -> Self {
        let is_label = |&column: &usize| {
            !columns.is_taken(column)
                && !table.is_time(column)
                && matches!(table.cell(column), Ok(Cell::Text(_)))
        };
        let labels =
            (0..table.names().len()).filter(is_label).map(|column| (column, String::new())).collect();
        Self { labels, ..Self::default() }
    }

    pub(super) fn take(&mut self, table: &Table<'_>, stamp: &Stamp) {
        let mut changed = None;
        for (column, above) in self.labels.iter_mut().filter(|(column, above)| table.text(*column) != above) {
            table.text(*column).clone_into(above);
            changed = changed.or(Some(*column));
        }
        let now = stamp.days[0];
        if let Some((column, [first, above])) = changed.zip(self.span) {
            // The services' rows either take turns, or follow one another from the start.
            self.twins += u64::from(now == above);
            self.has_restarted |= first < above && now < first.midpoint(above) && stamp.days[1] == now;
            if now <= above && self.refusal.is_none() {
                let name = &table.names()[column];
                let problem = format!(
                    "the times repeat as this column changes, so the file seems to hold several services; pass --by {}, or --ignore-times if it is one",
                    if name.chars().all(char::is_alphanumeric) { name.clone() } else { format!("{name:?}") }
                );
                self.refusal = Some(table.error(column, problem));
            }
        }
        self.span = Some([self.span.map_or(now, |[first, _]| first), now]);
        self.rows += 1;
    }

    /// One real trace repeats a stamp only now and then.
    pub(super) fn check(&self) -> Result<(), regretta_data::Error> {
        self.refusal.clone().filter(|_| self.has_restarted || 4 * self.twins > self.rows).map_or(Ok(()), Err)
    }
}
