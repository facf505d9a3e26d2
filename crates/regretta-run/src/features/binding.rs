//! A table's columns, matched by name with a schema's.

use regretta::models::Feature;
use regretta_data::{Cell, Table};

use super::column::Kind;
use super::known::KnownRows;
use super::{Alert, Refusal, Schema};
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
    /// The table's column for each of the schema's, in the schema's order, so that new features get the same indices
    /// however the file is arranged. A column that is seldom set may be [`ABSENT`].
    columns: Vec<usize>,
    /// For each of the table's columns, whether it gives features.
    is_bound: Vec<bool>,
    /// Whether a row of numbers needs no encoding, and room for one.
    is_plain: bool,
    numbers: Vec<f64>,
    known: KnownRows,
}

/// Stands for a column that the table lacks, whose cells are all missing.
pub(super) const ABSENT: usize = usize::MAX;

/// Whether a cell is a time of the calendar that is written as a number, such as 20240131 or seconds since 1970.
fn is_numbered_time(table: &Table<'_>, column: usize) -> bool {
    matches!(table.cell(column), Ok(Cell::Number(_)))
        && table.is_time(column)
        && table.stamp(column).is_ok_and(|stamp| stamp.is_some_and(|stamp| stamp.is_calendar))
}

/// The current cell of a table's column, as the schema's column at `position` takes it.
#[inline]
pub(super) fn cell<'t>(
    table: &'t Table<'_>,
    column: usize,
    schema: &Schema,
    position: usize,
) -> Result<Cell<'t>, regretta_data::Error> {
    let held = schema.column(position);
    let cell = match held.kind {
        _ if column == ABSENT => Cell::Missing,
        Kind::Words => {
            Some(table.text(column)).filter(|text| !text.is_empty()).map_or(Cell::Missing, Cell::Text)
        }
        Kind::Text { .. } => schema.conform(position, table.label(column)?),
        _ if held.categorical => table.label(column)?,
        _ => schema.conform(position, table.cell(column)?),
    };
    // People live by the clock on the wall.
    let is_local = matches!(cell, Cell::Date(_)) && !held.categorical && schema.derived.takes_calendars();
    let stamp = if is_local { table.stamp(column)? } else { None };
    Ok(stamp.map_or(cell, |stamp| Cell::Date(stamp.local_days()[0])))
}

impl Binding {
    pub(crate) fn new(
        table: &Table<'_>,
        schema: &mut Schema,
        choice: &Choice<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let mut recipe = schema.derived.named.clone();
        recipe.respell(table, |name| schema.position(name).is_some());
        if choice.is_strict {
            for name in choice
                .drop
                .iter()
                .chain(choice.categorical)
                .filter(|name| !table.is_key(name))
                .chain(recipe.names())
            {
                table.find(name)?;
            }
        }
        let most_values = (0..schema.len()).map(|position| schema.column(position).values).max();
        let mut binding = Self {
            columns: Vec::new(),
            is_bound: Vec::new(),
            is_plain: false,
            numbers: Vec::new(),
            known: KnownRows::default(),
        };
        let mut is_bound = vec![false; table.names().len()];
        for (position, name) in schema.names().into_iter().enumerate() {
            // Such as a key that a few requests had.
            if table.position(name).is_none() && Some(2 * schema.column(position).values) <= most_values {
                monitor.note(&format!("{}: column {name:?} is absent, and counts as missing", table.name()));
                binding.columns.push(ABSENT);
                continue;
            }
            let column = table.find(name)?;
            if choice.reserved.contains(&column) {
                return Err(Error::input(format!(
                    "{}: column {name:?} is one of the state's features",
                    table.name()
                )));
            }
            is_bound[column] = true;
            binding.columns.push(column);
        }
        binding.is_bound = is_bound;
        binding.extend(0, most_values > Some(0), table, schema, choice, monitor);
        if choice.is_strict {
            schema.check_recipe()?;
        }
        Ok(binding)
    }

    /// Takes in the columns that the table has gained.
    pub(crate) fn widen(
        &mut self,
        table: &Table<'_>,
        schema: &mut Schema,
        choice: &Choice<'_>,
        monitor: &dyn Monitor,
    ) {
        let first = self.is_bound.len();
        self.is_bound.resize(table.names().len(), false);
        let is_late = (0..schema.len()).any(|position| schema.column(position).values > 0);
        self.extend(first, is_late, table, schema, choice, monitor);
    }

    /// Binds or leaves out the table's other columns from `first` on. They are late if the schema has had rows.
    fn extend(
        &mut self,
        first: usize,
        is_late: bool,
        table: &Table<'_>,
        schema: &mut Schema,
        choice: &Choice<'_>,
        monitor: &dyn Monitor,
    ) {
        let mut recipe = schema.derived.named.clone();
        recipe.respell(table, |name| schema.position(name).is_some());
        schema.derived.named = recipe;
        let named = |names: &[String]| -> Vec<usize> {
            names.iter().filter_map(|name| table.position(name)).collect()
        };
        let (dropped, categorical) = (named(choice.drop), named(choice.categorical));
        for (column, name) in table.names().iter().enumerate().skip(first) {
            let left_out = |reason| format!("{}: column {name:?} is left out, as {reason}", table.name());
            if self.is_bound[column] || choice.reserved.contains(&column) || dropped.contains(&column) {
                continue;
            } else if table.is_unnamed(column) {
                monitor.note(&left_out("it has no name, or is an index"));
            } else if choice.grows {
                self.columns.push(column);
                self.is_bound[column] = true;
                self.is_plain = false;
                schema.add_column(name, categorical.contains(&column) || table.is_category(column));
                if is_late {
                    schema.mark_late();
                }
            } else {
                monitor.warn(&left_out("the state does not have it"));
            }
        }
    }

    /// Whether a column of the table gives features.
    pub(crate) fn reads(&self, column: usize) -> bool {
        self.is_bound.get(column) == Some(&true)
    }

    /// The table's columns that give features, each with its position in the schema.
    fn present(&self) -> impl Iterator<Item = (usize, usize)> {
        self.columns.iter().copied().zip(0..).filter(|&(column, _)| column != ABSENT)
    }

    fn locate(&self, table: &Table<'_>, refusal: Refusal) -> regretta_data::Error {
        let line = refusal.line.unwrap_or(table.line());
        let column = Some(self.columns[refusal.column]).filter(|&column| column != ABSENT);
        let error = table.error_at(line, column.unwrap_or(0), refusal.message);
        if refusal.whole_column { error.fatal() } else { error }
    }

    fn cells<'t>(
        &self,
        table: &'t Table<'_>,
        schema: &Schema,
    ) -> Result<Vec<(usize, Cell<'t>)>, regretta_data::Error> {
        let mut cells = Vec::with_capacity(self.columns.len());
        for (position, &column) in self.columns.iter().enumerate() {
            cells.push((position, cell(table, column, schema, position)?));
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

    /// Writes the current row's features, and takes its cells into the schema. An error changes nothing.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        table: &Table<'_>,
        schema: &mut Schema,
        row: &mut Vec<Feature>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let is_known = if self.is_plain && !schema.derived.is_active() {
            self.read_plain(table, row)
        } else {
            schema.derived.has_only_products()
                && self.known.read(table, &self.columns, schema, &mut self.numbers, row)
        };
        if !is_known {
            return self.read_cells(table, schema, row, monitor);
        }
        schema.absorb_plain(&self.numbers, |position, alert| self.report(table, position, alert, monitor));
        Ok(())
    }

    #[cold]
    fn report(&self, table: &Table<'_>, position: usize, alert: Alert, monitor: &dyn Monitor) {
        let column = self.columns[position];
        if column != ABSENT {
            alert.report(&table.names()[column], |details| table.error(column, details).to_string(), monitor);
        }
    }

    /// [`read`](Self::read) for any row.
    #[inline(never)]
    fn read_cells(
        &mut self,
        table: &Table<'_>,
        schema: &mut Schema,
        row: &mut Vec<Feature>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let cells = self.cells(table, schema)?;
        let new = schema
            .encode_with_terms(&cells, row)
            .and_then(|new| schema.vet(&cells).and(Ok(new)))
            .map_err(|refusal| self.locate(table, refusal))?;
        for (column, position) in self.present().take(if new.has_levels { usize::MAX } else { 0 }) {
            let held = schema.column(position);
            if held.values == 0
                && held.kind != Kind::Words
                && !held.categorical
                && is_numbered_time(table, column)
            {
                schema.derived.add_calendar(position);
            }
        }
        schema.absorb_with_terms(&cells, new, table.line(), |position, alert| {
            self.report(table, position, alert, monitor)
        });
        self.is_plain = schema.is_plain() && !self.columns.contains(&ABSENT);
        self.numbers.resize(self.columns.len(), 0.0);
        Ok(())
    }

    /// Writes one feature for each column. Returns whether every cell was a plain number.
    #[inline(always)]
    fn read_plain(&mut self, table: &Table<'_>, row: &mut Vec<Feature>) -> bool {
        let is_plain = table.plain_numbers(&self.columns, &mut self.numbers);
        row.resize(self.numbers.len(), (0, 0.0));
        for ((feature, &value), position) in row.iter_mut().zip(&self.numbers).zip(0..) {
            *feature = (position, value);
        }
        is_plain
    }

    /// Hints on columns that may not mean what they were taken for.
    pub(crate) fn hint(&self, table: &Table<'_>, schema: &Schema, monitor: &dyn Monitor) {
        schema.derived.overflow().iter().for_each(|message| monitor.warn(message));
        for (column, position) in self.present() {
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
