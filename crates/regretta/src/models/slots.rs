use serde::{Deserialize, Serialize};

use super::{Feature, MAX_FEATURES};

/// Gives a few features each a column of a dense row. Column 0 is the intercept's.
///
/// A column is measured from its value in the first row, so that a large offset costs no precision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    /// Pairs of a feature and its column, by rising feature.
    lookup: Vec<(u32, usize)>,
    /// The dense row of a row with no entries.
    blank: Vec<f64>,
    /// Whether the next row is the one that columns are measured from.
    sets_origin: bool,
}

impl Slots {
    /// The most features that second-order methods take.
    pub const NARROW: usize = 256;

    /// No features yet. Columns are raw unless `shifted`.
    pub(crate) fn new(shifted: bool) -> Self {
        Self { lookup: Vec::new(), blank: vec![1.0], sets_origin: shifted }
    }

    /// The length of a dense row.
    #[inline]
    pub fn columns(&self) -> usize {
        self.blank.len()
    }

    #[inline]
    fn position(&self, index: u32) -> Result<usize, usize> {
        match self.lookup.get(index as usize) {
            Some(&(feature, _)) if feature == index => Ok(index as usize),
            _ => self.lookup.binary_search_by_key(&index, |&(feature, _)| feature),
        }
    }

    /// Writes the dense row if both the row and the columns are the features from 0 on, with no gap. That needs no
    /// search, and is the case in every row of a table of numbers.
    #[inline(always)]
    fn spread_full(&self, row: &[Feature], dense: &mut [f64]) -> bool {
        let last = row.len().wrapping_sub(1);
        let is_full = (self.lookup.len(), dense.len()) == (row.len(), self.blank.len())
            && row
                .get(last)
                .is_some_and(|&(index, _)| index as usize == last && self.lookup[last].0 == index);
        if is_full {
            dense[0] = 1.0;
            for (&(_, value), &(_, column)) in row.iter().zip(&self.lookup) {
                dense[column] = self.blank[column] + value;
            }
        }
        is_full
    }

    /// Whether the columns are these many features from 0 on, in their order.
    pub(super) fn is_identity(&self, features: usize) -> bool {
        features > 0 && self.lookup.iter().copied().eq((0..features as u32).zip(1..))
    }

    /// Writes the dense row, and adds each non-zero entry that has no column to `rest`.
    #[inline(always)]
    pub(crate) fn spread(&self, row: &[Feature], dense: &mut Vec<f64>, rest: &mut Vec<Feature>) {
        if !self.spread_full(row, dense) {
            self.spread_sparse(row, dense, rest);
        }
    }

    fn spread_sparse(&self, row: &[Feature], dense: &mut Vec<f64>, rest: &mut Vec<Feature>) {
        dense.clone_from(&self.blank);
        // Most entries of a wide row come after the last feature with a column, and need no search.
        let end = self.lookup.last().map_or(0, |&(last, _)| last + 1);
        let searched = row.iter().take_while(|&&(index, _)| index < end).count();
        for &(index, value) in &row[..searched] {
            match self.position(index) {
                Ok(position) => dense[self.lookup[position].1] += value,
                Err(_) if value != 0.0 => rest.push((index, value)),
                Err(_) => {}
            }
        }
        rest.extend_from_slice(&row[searched..]);
        if row[searched..].iter().fold(false, |any, &(_, value)| any | (value == 0.0)) {
            rest.retain(|&(_, value)| value != 0.0);
        }
    }

    /// Gives columns to the row's new features while there are fewer than `limit`, and writes the dense
    /// row. Returns whether all found room.
    #[inline(always)]
    pub(crate) fn admit(&mut self, row: &[Feature], limit: usize, dense: &mut Vec<f64>) -> bool {
        self.spread_full(row, dense) || self.admit_new(row, limit, dense)
    }

    fn admit_new(&mut self, row: &[Feature], limit: usize, dense: &mut Vec<f64>) -> bool {
        let mut new = Vec::new();
        self.spread(row, dense, &mut new);
        let room = limit.saturating_sub(self.lookup.len());
        for &(index, value) in new.iter().take(room) {
            let origin = if self.sets_origin { value } else { 0.0 };
            let (Ok(position) | Err(position)) = self.position(index);
            self.lookup.insert(position, (index, self.blank.len()));
            self.blank.push(-origin);
            dense.push(value - origin);
        }
        self.sets_origin = false;
        new.len() <= room
    }

    /// Pairs of a feature and its column, by rising feature.
    pub(crate) fn features(&self) -> &[(u32, usize)] {
        &self.lookup
    }

    /// The dense row of a row with no entries: minus what each column is measured from.
    pub(super) fn blank(&self) -> &[f64] {
        &self.blank
    }

    /// The row's raw value of a column's feature.
    pub(super) fn raw_value(&self, row: &[Feature], column: usize) -> f64 {
        let feature = self.lookup.iter().find(|&&(_, own)| own == column);
        let position =
            feature.and_then(|(feature, _)| row.binary_search_by_key(feature, |&(index, _)| index).ok());
        position.map_or(0.0, |position| row[position].1)
    }

    /// Measures a column from this raw value from now on.
    pub(super) fn set_origin(&mut self, column: usize, origin: f64) {
        self.blank[column] = -origin;
    }

    /// Whether the features rise, and have one column each. Check it after reading stored slots.
    pub(crate) fn is_valid(&self) -> bool {
        let mut columns: Vec<usize> = self.lookup.iter().map(|&(_, column)| column).collect();
        columns.sort_unstable();
        self.blank.first() == Some(&1.0)
            && columns.into_iter().eq(1..self.columns())
            && self.lookup.is_sorted_by(|left, right| left.0 < right.0)
            && self.lookup.iter().all(|&(feature, _)| feature < MAX_FEATURES)
    }

    /// Keeps only these columns, which rise from 0.
    pub(super) fn retain(&mut self, kept: &[usize]) {
        self.lookup.retain_mut(|(_, column)| kept.binary_search(column).map(|new| *column = new).is_ok());
        self.blank = kept.iter().map(|&column| self.blank[column]).collect();
    }

    /// Weights on dense rows, as an intercept and weights on the raw features.
    pub(crate) fn raw_weights(&self, dense: &[f64]) -> (f64, Vec<Feature>) {
        let weights = self.lookup.iter().map(|&(index, column)| (index, dense[column])).collect();
        (crate::numerics::vector::dot(dense, &self.blank), weights)
    }
}
