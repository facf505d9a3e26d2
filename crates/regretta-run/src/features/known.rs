//! The short way for a row that has only plain numbers, and categories and products that the schema knows.

use regretta::models::{Feature, sort_row};
use regretta_data::{Cell, Table};

use super::Schema;
use super::binding::{ABSENT, cell};
use super::column::{Kind, level};
use super::dictionary::Dictionary;

#[derive(Default)]
pub(super) struct KnownRows {
    /// For each column, the feature of each spelling that this table has had.
    spellings: Vec<Dictionary>,
}

impl KnownRows {
    /// Writes the current row's features and its `numbers`, and returns whether it is such a row.
    pub(super) fn read(
        &mut self,
        table: &Table<'_>,
        columns: &[usize],
        schema: &Schema,
        numbers: &mut Vec<f64>,
        row: &mut Vec<Feature>,
    ) -> bool {
        self.spellings.resize_with(columns.len(), Dictionary::default);
        numbers.resize(columns.len(), 0.0);
        row.clear();
        for (position, (&column, spellings)) in columns.iter().zip(&mut self.spellings).enumerate() {
            let held = schema.column(position);
            let feature = match &held.kind {
                _ if column == ABSENT => None,
                &Kind::Scalar { is_date: false, feature, origin: 0.0, .. } => table
                    .plain_number(column)
                    .inspect(|&value| numbers[position] = value)
                    .map(|value| (feature, value)),
                // The first values show whether it is a column of numbers after all.
                Kind::Text { levels, .. } if held.values > 2 => {
                    let read = || {
                        let cell = cell(table, column, schema, position)
                            .ok()
                            .filter(|&cell| cell != Cell::Missing)?;
                        levels.get(level(cell, &mut String::new())).copied()
                    };
                    spellings.remembered(table, column, read).map(|feature| (feature, 1.0))
                }
                _ => None,
            };
            let Some(feature) = feature else { return false };
            row.push(feature);
        }
        let is_known = schema.derived.add_known_products(&schema.columns, row);
        sort_row(row, 0);
        is_known
    }
}
