//! A table's columns, matched by name with a schema's.

use regretta::models::Feature;
use regretta_data::{Cell, Table};

use super::column::Kind;
use super::{Alert, Alerts, Refusal, Schema};
use crate::{Error, Monitor};

/// Which of a table's columns are features.
pub(crate) struct Choice<'a> {
    /// The columns that the command reads itself, such as the target.
    pub(crate) reserved: &'a [usize],
    pub(crate) drop: &'a [String],
    pub(crate) categorical: &'a [String],
    /// Whether columns that the schema lacks join it. Otherwise they are left out, with a warning.
    pub(crate) grows: bool,
    /// Whether a name in `drop`, in `categorical` or in the recipe must be in this table.
    pub(crate) is_strict: bool,
}

pub(crate) struct Binding {
    /// Pairs of a column of the table and a column of the schema, in the schema's order, so that new features get
    /// the same indices however the file is arranged.
    columns: Vec<(usize, usize)>,
    /// Whether a row of numbers needs no encoding.
    is_plain: bool,
}

/// Whether a cell is a time of the calendar that is written as a number, such as 20240131 or seconds since 1970.
fn is_numbered_time(table: &Table<'_>, column: usize) -> bool {
    matches!(table.cell(column), Ok(Cell::Number(_)))
        && table.is_time(column)
        && table.stamp(column).is_ok_and(|stamp| stamp.is_some_and(|stamp| stamp.is_calendar))
}

impl Binding {
    pub(crate) fn new(
        table: &Table<'_>,
        schema: &mut Schema,
        choice: &Choice<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let named = |names: &[String]| -> Result<Vec<usize>, Error> {
            let found = names.iter().map(|name| table.find(name));
            Ok(if choice.is_strict { found.collect::<Result<_, _>>()? } else { found.flatten().collect() })
        };
        let dropped = named(choice.drop)?;
        let categorical = named(choice.categorical)?;
        let mut recipe = schema.derived.named.clone();
        recipe.respell(table, |name| schema.position(name).is_some());
        if choice.is_strict {
            named(&recipe.names().cloned().collect::<Vec<_>>())?;
        }
        schema.derived.named = recipe;
        let mut is_bound = vec![false; table.names().len()];
        let mut columns = Vec::new();
        for (position, name) in schema.names().into_iter().enumerate() {
            let column = table.find(name)?;
            if choice.reserved.contains(&column) {
                return Err(Error::input(format!(
                    "{}: column {name:?} is one of the state's features",
                    table.name()
                )));
            }
            is_bound[column] = true;
            columns.push((column, position));
        }
        for (column, name) in table.names().iter().enumerate() {
            if is_bound[column] || choice.reserved.contains(&column) || dropped.contains(&column) {
                continue;
            } else if choice.grows && !table.is_unnamed(column) {
                columns.push((column, schema.len()));
                schema.add_column(name, categorical.contains(&column));
            } else {
                let reason = if choice.grows {
                    "it has no name, or is an index"
                } else {
                    "the state does not have it"
                };
                monitor.warn(&format!("{}: column {name:?} is left out, as {reason}", table.name()));
            }
        }
        if choice.is_strict {
            schema.check_recipe()?;
        }
        Ok(Self { columns, is_plain: false })
    }

    fn locate(&self, table: &Table<'_>, refusal: Refusal) -> regretta_data::Error {
        let line = refusal.line.unwrap_or(table.line());
        let error = table.error_at(line, self.columns[refusal.column].0, refusal.message);
        if refusal.whole_column { error.fatal() } else { error }
    }

    fn cells<'t>(
        &self,
        table: &'t Table<'_>,
        schema: &Schema,
    ) -> Result<Vec<(usize, Cell<'t>)>, regretta_data::Error> {
        let mut cells = Vec::with_capacity(self.columns.len());
        for &(column, position) in &self.columns {
            let held = schema.column(position);
            let cell = match held.kind {
                Kind::Words if table.text(column).is_empty() => Cell::Missing,
                Kind::Words => Cell::Text(table.text(column)),
                _ => schema.conform(position, table.cell(column)?),
            };
            // People live by the clock on the wall.
            let is_local =
                matches!(cell, Cell::Date(_)) && !held.categorical && schema.derived.takes_calendars();
            let stamp = if is_local { table.stamp(column)? } else { None };
            cells.push((position, stamp.map_or(cell, |stamp| Cell::Date(stamp.local_days()[0]))));
        }
        Ok(cells)
    }

    /// Writes the current row's features, and changes nothing.
    pub(crate) fn encode(
        &self,
        table: &Table<'_>,
        schema: &Schema,
        row: &mut Vec<Feature>,
    ) -> Result<(), regretta_data::Error> {
        schema.encode(&self.cells(table, schema)?, row).map_err(|refusal| self.locate(table, refusal))
    }

    pub(crate) fn absorb(
        &mut self,
        table: &Table<'_>,
        schema: &mut Schema,
        row: &mut Vec<Feature>,
        _: &mut Alerts,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        self.read(table, schema, row, monitor)
    }

    /// Writes the current row's features, and takes its cells into the schema. An error changes nothing.
    #[inline]
    pub(crate) fn read(
        &mut self,
        table: &Table<'_>,
        schema: &mut Schema,
        row: &mut Vec<Feature>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let notice = |position: usize, alert: Alert| {
            let column = self.columns[position].0;
            alert.report(&table.names()[column], |details| table.error(column, details).to_string(), monitor);
        };
        if self.is_plain && !schema.derived.is_active() && self.read_numbers(table, row) {
            schema.absorb_plain(row, notice);
            return Ok(());
        }
        let cells = self.cells(table, schema)?;
        let new = schema
            .encode_with_terms(&cells, row)
            .and_then(|new| schema.vet(&cells).and(Ok(new)))
            .map_err(|refusal| self.locate(table, refusal))?;
        for &(column, position) in &self.columns {
            let held = schema.column(position);
            if held.values == 0
                && held.kind != Kind::Words
                && !held.categorical
                && is_numbered_time(table, column)
            {
                schema.derived.add_calendar(position);
            }
        }
        schema.absorb_with_terms(&cells, new, table.line(), notice);
        self.is_plain = schema.is_plain();
        Ok(())
    }

    /// Writes one feature for each column. Returns whether every cell was a plain number.
    #[inline]
    fn read_numbers(&self, table: &Table<'_>, row: &mut Vec<Feature>) -> bool {
        row.resize(self.columns.len(), (0, 0.0));
        row.iter_mut().zip(&self.columns).all(|(entry, &(column, position))| {
            table.plain_number(column).map(|value| *entry = (position as u32, value)).is_some()
        })
    }

    /// Hints on columns that may not mean what they were taken for.
    pub(crate) fn hint(&self, table: &Table<'_>, schema: &Schema, monitor: &dyn Monitor) {
        schema.derived.overflow().iter().for_each(|message| monitor.warn(message));
        for &(column, position) in &self.columns {
            let name = &table.names()[column];
            if let Some(word) = table.missing_word_beside_blanks(column) {
                monitor.warn(&format!(
                    "column {name:?} has both {word} and empty cells, and both count as missing; if {word} is a value, pass --not-missing {word}"
                ));
            }
            if table.has_leading_zeros(column) && schema.holds_numbers(position) {
                monitor.warn(&format!(
                    "column {name:?} has numbers with leading zeros, as codes do; to take them for categories, pass --categorical {name:?}"
                ));
            }
        }
    }
}
