//! A digest of a row's values, whatever the order of its columns.

use std::iter::zip;

use regretta_data::{Table, chain_digests, fold, sum_of_digests};

use crate::features::dictionary::Dictionary;
use crate::state::digest;

pub(super) struct Values {
    /// The columns that are compared, and a digest of each one's name.
    pub(super) columns: Vec<usize>,
    names: Vec<u64>,
    /// Room for a row, and what each column's texts add to its digest.
    numbers: Vec<f64>,
    texts: Vec<Dictionary<u64>>,
    series: Dictionary<u64>,
}

impl Values {
    pub(super) fn new(columns: Vec<(usize, u64)>) -> Self {
        let (numbers, texts) = (vec![0.0; columns.len()], vec![Dictionary::default(); columns.len()]);
        let (columns, names) = columns.into_iter().unzip();
        Self { columns, names, numbers, texts, series: Dictionary::default() }
    }

    /// A digest of a cell that names a series, whatever its case.
    pub(super) fn name(&mut self, table: &Table<'_>, column: usize) -> u64 {
        let read = || Some(digest(fold(&crate::keys::spelling(table, column))));
        self.series.remembered(table, column, read).unwrap_or(0)
    }

    /// A blank cell adds nothing.
    #[inline]
    pub(super) fn digest(&mut self, table: &Table<'_>) -> u64 {
        table.plain_numbers(&self.columns, &mut self.numbers);
        let (mut sum, is_whole) = sum_of_digests(&self.names, &mut self.numbers);
        if is_whole {
            return sum;
        }
        for ((&column, &name), (number, texts)) in
            zip(zip(&self.columns, &self.names), zip(&self.numbers, &mut self.texts))
        {
            let read = || Some(table.digest(column).map_or(0, |value| chain_digests(name, value)));
            let digest = match number.is_nan() {
                true if table.plain_number(column).is_some() => read(),
                true => texts.remembered(table, column, read),
                false => None,
            };
            sum = sum.wrapping_add(digest.unwrap_or(0));
        }
        sum
    }
}
