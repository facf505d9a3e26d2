//! The short way for a row that has only plain numbers, and categories and products that the schema knows.

use regretta::models::{Feature, sort_row};
use regretta_data::{Cell, Table};

use super::Schema;
use super::binding::{ABSENT, cell};
use super::column::{Kind, level};
use super::dictionary::{Dictionary, Packed, pack};

/// The most spellings of a column that are remembered.
const MAX_SPELLINGS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct KnownRows {
    /// For each column, the feature of each spelling that this table has had, and the current cell's spelling.
    spellings: Vec<Dictionary>,
    packed: Vec<Packed>,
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
        self.packed.resize(columns.len(), None);
        numbers.resize(columns.len(), 0.0);
        row.clear();
        for (position, &column) in columns.iter().enumerate() {
            let held = schema.column(position);
            match held.kind {
                _ if column == ABSENT => return false,
                Kind::Scalar { is_date: false, feature, origin: 0.0, .. } => {
                    let Some(value) = table.plain_number(column) else { return false };
                    numbers[position] = value;
                    row.push((feature, value));
                }
                // The first values show whether it is a column of numbers after all.
                Kind::Text { .. } if held.values > 2 => self.packed[position] = pack(table.text(column)),
                _ => return false,
            }
        }
        for (position, (&column, spellings)) in columns.iter().zip(&mut self.spellings).enumerate() {
            let Kind::Text { levels, .. } = &schema.column(position).kind else { continue };
            let packed = self.packed[position];
            let feature =
                spellings.get(if packed.is_some() { "" } else { table.text(column) }, packed).or_else(|| {
                    let cell =
                        cell(table, column, schema, position).ok().filter(|&cell| cell != Cell::Missing)?;
                    let &feature = levels.get(level(cell, &mut String::new()))?;
                    if spellings.len() < MAX_SPELLINGS {
                        spellings.insert(table.text(column), feature);
                    }
                    Some(feature)
                });
            let Some(feature) = feature else { return false };
            row.push((feature, 1.0));
        }
        let is_known = schema.derived.add_known_products(&schema.columns, row);
        sort_row(row, 0);
        is_known
    }
}
