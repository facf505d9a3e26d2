//! Typed columns in memory.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, LargeStringArray};
use arrow_schema::DataType;

use super::decode::per_second;
use super::{Field, Part};
use crate::Error;
use crate::text::quoted;
use crate::time::DAY_SECONDS;

/// A frame's column. NaN, `None` and nulls are missing cells.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Numbers.
    Numbers(Vec<f64>),
    /// Texts, which are read as a file's cells are.
    Texts(Vec<Option<String>>),
    /// Arrays of one type, one after another. A dictionary holds categories.
    Arrow(Vec<ArrayRef>),
}

/// Named columns of one length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// What messages call it.
    pub name: String,
    /// The columns with their names, which may be empty.
    pub columns: Vec<(String, Column)>,
    /// The positions of the columns that were a pandas index.
    pub index: Vec<usize>,
    /// Each row's number in messages, if the rows are some of a larger table's.
    pub places: Vec<u64>,
}

/// Whether an array holds only midnights with no zone, which is how NumPy and pandas hold dates.
fn holds_dates(array: &ArrayRef) -> bool {
    let DataType::Timestamp(unit, None) = *array.data_type() else { return false };
    let (data, day) = (array.to_data(), DAY_SECONDS * i64::from(per_second(unit)));
    (0..array.len()).zip(data.buffer::<i64>(0)).all(|(row, count)| count % day == 0 || array.is_null(row))
}

impl Frame {
    /// The length of its first column.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| match column {
            Column::Numbers(numbers) => numbers.len(),
            Column::Texts(texts) => texts.len(),
            Column::Arrow(arrays) => arrays.iter().map(|array| array.len()).sum(),
        })
    }

    pub(crate) fn part(&self) -> Result<Part, Error> {
        let (mut fields, mut first_rows) = (Vec::new(), None);
        for (position, (name, column)) in self.columns.iter().enumerate() {
            let arrays: Vec<ArrayRef> = match column {
                Column::Numbers(numbers) => vec![Arc::new(Float64Array::from(numbers.clone()))],
                Column::Texts(texts) => vec![Arc::new(texts.iter().collect::<LargeStringArray>())],
                Column::Arrow(arrays) => arrays.clone(),
            };
            let rows: usize = arrays.iter().map(|array| array.len()).sum();
            let first = *first_rows.get_or_insert(rows);
            if rows != first {
                let message = format!("column {} has {rows} rows, and the first {first}", quoted(name));
                return Err(Error::file(&self.name, message));
            }
            let has_clock = !arrays.iter().all(holds_dates);
            fields.push(Field {
                has_clock,
                is_index: self.index.contains(&position),
                ..Field::held(name, arrays)
            });
        }
        Ok(Part {
            name: self.name.clone(),
            format: None,
            rows: first_rows.unwrap_or(0),
            fields,
            places: self.places.clone(),
        })
    }
}
