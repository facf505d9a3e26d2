//! Finds the questions of one tree, from histograms of the rows' pulls.
//!
//! A tree is oblivious: it asks one question on each level. So it is small, hard to overfit, and has no branch.

use std::iter::zip;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bins::BINS;
use crate::linalg::kernels::dispatch;

/// Whether a row's bin in a column is above a bin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Question(pub(super) u8, pub(super) u8);

/// For one node and column: the pull and the curvature of the rows up to each bin.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Sums([[f32; BINS]; 2]);

const EMPTY: Sums = Sums([[0.0; BINS]; 2]);

/// The rows that have given the same answers so far: their places in `order`, and where their sums begin.
struct Node {
    rows: Range<usize>,
    sums: usize,
}

pub(super) struct Grower {
    /// The rows' bins, row by row and column by column.
    bins: Vec<u8>,
    by_column: Vec<Vec<u8>>,
    columns: usize,
    sums: Vec<Sums>,
    counts: Vec<[[f32; 2]; BINS]>,
    order: Vec<u32>,
    spare: Vec<u32>,
}

impl Grower {
    pub(super) fn new(bins: Vec<u8>, columns: usize) -> Self {
        let by_column =
            (0..columns).map(|column| bins[column..].iter().step_by(columns).copied().collect()).collect();
        let counts = vec![[[0.0; 2]; BINS]; columns];
        Self { bins, by_column, columns, sums: Vec::new(), counts, order: Vec::new(), spare: Vec::new() }
    }

    /// Chooses the questions on some `rows`. Each has a pull, and a curvature in units of a leaf's prior.
    pub(super) fn grow(
        &mut self,
        rows: impl Iterator<Item = u32>,
        pulls: &[[f32; 2]],
        questions: &mut [Question],
    ) {
        self.order.clear();
        self.order.extend(rows);
        self.spare.resize(self.order.len(), 0);
        self.sums.clear();
        let mut nodes = vec![self.node(0..self.order.len(), pulls)];
        for level in 0..questions.len() {
            if level > 0 {
                let question = questions[level - 1];
                for place in 0..nodes.len() {
                    let smaller = self.split(&mut nodes[place], question, pulls);
                    nodes.extend(smaller);
                }
            }
            questions[level] = self.best(&nodes);
        }
    }

    /// The leaf of each row.
    pub(super) fn leaves(&self, questions: &[Question]) -> Vec<u8> {
        let mut leaves = vec![0; self.bins.len() / self.columns];
        for &Question(column, cut) in questions {
            for (leaf, &bin) in zip(&mut leaves, &self.by_column[usize::from(column)]) {
                *leaf = 2 * *leaf + u8::from(bin > cut);
            }
        }
        leaves
    }

    fn node(&mut self, rows: Range<usize>, pulls: &[[f32; 2]]) -> Node {
        for &row in &self.order[rows.clone()] {
            let [pull, curvature] = pulls[row as usize];
            for (counts, &bin) in
                zip(&mut self.counts, &self.bins[row as usize * self.columns..][..self.columns])
            {
                let count = &mut counts[usize::from(bin) % BINS];
                *count = [count[0] + pull, count[1] + curvature];
            }
        }
        let first = self.sums.len();
        self.sums.resize(first + self.columns, EMPTY);
        for (Sums([pulls, curvatures]), counts) in zip(&mut self.sums[first..], &mut self.counts) {
            let mut total = [0.0; 2];
            for bin in 0..BINS {
                total = [total[0] + counts[bin][0], total[1] + counts[bin][1]];
                [pulls[bin], curvatures[bin]] = total;
            }
            counts.fill([0.0; 2]);
        }
        Node { rows, sums: first }
    }

    /// Takes the smaller side out of a node. Only its rows are summed, and the larger side keeps what is left.
    fn split(
        &mut self,
        node: &mut Node,
        Question(column, bin): Question,
        pulls: &[[f32; 2]],
    ) -> Option<Node> {
        let Range { start, end } = node.rows;
        let (order, spare) = (&mut self.order[start..end], &mut self.spare[..]);
        let (bins, mut rights) = (&self.by_column[usize::from(column)][..], 0);
        for place in 0..order.len() {
            let row = order[place];
            (order[place - rights], spare[rights]) = (row, row);
            rights += usize::from(bins[row as usize] > bin);
        }
        self.order[end - rights..end].copy_from_slice(&self.spare[..rights]);
        let mut sides = [start..end - rights, end - rights..end];
        sides.sort_by_key(Range::len);
        let [smaller, larger] = sides;
        if smaller.is_empty() {
            return None;
        }
        let smaller = self.node(smaller, pulls);
        node.rows = larger;
        let (earlier, taken) = self.sums.split_at_mut(smaller.sums);
        dispatch(
            #[inline(always)]
            || {
                for (left, taken) in zip(&mut earlier[node.sums..], &*taken) {
                    zip(left.0.as_flattened_mut(), taken.0.as_flattened())
                        .for_each(|(left, taken)| *left -= taken);
                }
            },
        );
        Some(smaller)
    }

    /// The question that explains most of the pulls, over all nodes.
    fn best(&self, nodes: &[Node]) -> Question {
        let mut best = (0.0, Question(0, u8::MAX));
        for column in 0..self.columns {
            let mut gains = [0.0; BINS];
            dispatch(
                #[inline(always)]
                || {
                    for node in nodes {
                        let [pulls, curvatures] = &self.sums[node.sums + column].0;
                        let [all, mass] = [pulls[BINS - 1], curvatures[BINS - 1]];
                        for bin in 0..BINS {
                            let (left, right) = (pulls[bin], all - pulls[bin]);
                            // Rounding may have left a sum below 0.
                            let [below, above] =
                                [curvatures[bin], mass - curvatures[bin]].map(|sum| sum.abs() + 1.0);
                            gains[bin] += (left * left * above + right * right * below) / (below * above);
                        }
                        // Or the compiler gathers its vectors from several nodes.
                        std::hint::black_box(());
                    }
                },
            );
            for (&gain, bin) in zip(&gains, 0..) {
                let gain = gain - gains[BINS - 1];
                if gain > best.0 {
                    best = (gain, Question(column as u8, bin));
                }
            }
        }
        best.1
    }
}
