//! A Gram matrix as long numbers.

use crate::linalg::Work;

use super::dyadic::Dyadic;
use super::gram::Gram;

/// The target is the column after the last.
#[derive(Clone)]
pub(super) struct Products {
    /// A number that the rank does not exceed.
    pub(super) rank_limit: u64,
    /// The lower triangle.
    sums: Vec<Vec<Dyadic>>,
}

impl Products {
    /// A matrix under which no model pays more than under the true one. It has the same dependent columns.
    pub(super) fn below(gram: &Gram) -> Self {
        let row = |row: usize| {
            let mut sums: Vec<Dyadic> = (0..=row).map(|column| gram.exact(row, column)).collect();
            sums[row] += &(-gram.slack(row)).into();
            sums
        };
        Self { rank_limit: gram.rows(), sums: (0..gram.size()).map(row).collect() }
    }

    pub(super) fn columns(&self) -> usize {
        self.sums.len() - 1
    }

    pub(super) fn get(&self, first: usize, second: usize) -> &Dyadic {
        &self.sums[first.max(second)][first.min(second)]
    }

    /// Adds `ridge |weights|^2` to the sum of squares.
    pub(super) fn with_ridge(mut self, ridge: f64) -> Self {
        if ridge > 0.0 {
            self.rank_limit += self.columns() as u64;
            (0..self.columns()).for_each(|index| self.sums[index][index] += &ridge.into());
        }
        self
    }

    /// Whether Bareiss's elimination shows that the last of these columns is exactly a combination of the others.
    pub(super) fn is_last_dependent(&self, columns: &[usize], work: &mut Work) -> bool {
        let row = |last: usize| {
            columns[..=last].iter().map(|&column| self.get(columns[last], column).clone()).collect()
        };
        let mut minors: Vec<Vec<Dyadic>> = (0..columns.len()).map(row).collect();
        let mut divisor = Dyadic::from(1.0);
        for step in 0..columns.len() {
            let pivot = minors[step][step].clone();
            if pivot.is_zero() {
                return step + 1 == columns.len();
            }
            for row in step + 1..columns.len() {
                if !work.spend(4.0 * (row - step) as f64 * pivot.cost()) {
                    return false;
                }
                for column in step + 1..=row {
                    let mut minor = (&minors[row][step] * &minors[column][step]).negated();
                    minor += &(&minors[row][column] * &pivot);
                    minors[row][column] = minor.divided_by(&divisor);
                }
            }
            divisor = pivot;
        }
        false
    }
}
