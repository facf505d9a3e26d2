//! Dense rows that wait to be summed together.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::LANES;

/// Each row is its target and then its columns, padded with zeros.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Held {
    stride: usize,
    values: Vec<f64>,
    weights: Vec<f64>,
}

impl Held {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn values(&self) -> &[f64] {
        &self.values
    }

    pub(super) fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Each padded row with its weight.
    #[inline]
    pub(super) fn rows(&self) -> impl Iterator<Item = (&[f64], f64)> {
        zip(self.values.chunks_exact(self.stride.max(1)), self.weights.iter().copied())
    }

    /// Adds a row of zeros with room for this many entries, and returns it.
    #[inline]
    pub(super) fn push(&mut self, entries: usize, weight: f64) -> &mut [f64] {
        if entries > self.stride {
            self.widen(entries);
        }
        self.weights.push(weight);
        let start = self.values.len();
        self.values.resize(start + self.stride, 0.0);
        &mut self.values[start..]
    }

    pub(super) fn widen(&mut self, entries: usize) {
        let stride = entries.next_multiple_of(LANES);
        if stride > self.stride {
            let mut values = vec![0.0; self.len() * stride];
            zip(values.chunks_mut(stride), self.rows())
                .for_each(|(new, (old, _))| new[..old.len()].copy_from_slice(old));
            (self.stride, self.values) = (stride, values);
        }
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.weights.clear();
    }

    /// Frees the memory that this many rows do not need.
    pub(super) fn shrink_to(&mut self, rows: usize) {
        self.values.shrink_to(rows * self.stride);
        self.weights.shrink_to(rows);
    }

    /// Whether its rows are whole, have no more than this many entries, and hold numbers that a row can have.
    pub(super) fn fits(&self, entries: usize) -> bool {
        let is_row = |(row, weight): (&[f64], f64)| {
            (1e-60..=1e60).contains(&weight)
                && zip(0.., row)
                    .all(|(place, value)| value.abs() <= if place < entries { 1e100 } else { 0.0 })
        };
        self.stride.is_multiple_of(LANES)
            && self.stride <= entries.next_multiple_of(LANES)
            && (self.stride > 0 || self.len() == 0)
            && self.values.len() == self.len() * self.stride
            && self.rows().all(is_row)
    }
}

/// Where the entries of another summary's rows belong in this one's.
pub(super) struct Mapping {
    /// For its target and each of its columns.
    pub(super) places: Vec<usize>,
    /// The entries of this one's rows.
    pub(super) entries: usize,
    pub(super) is_identity: bool,
}

impl Mapping {
    /// Writes one of its padded rows over `row`, which is all zeros.
    #[inline]
    pub(super) fn apply(&self, its_row: &[f64], row: &mut [f64]) {
        if self.is_identity {
            let length = its_row.len().min(row.len());
            row[..length].copy_from_slice(&its_row[..length]);
        } else {
            zip(&self.places, its_row).for_each(|(&place, &value)| row[place] = value);
        }
    }
}
