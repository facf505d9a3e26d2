//! The rows of a solve as blocks in well-conditioned coordinates. They are kept in memory if they are few, and otherwise
//! made again in each pass, with a sample kept for the first steps.

use crate::linalg::kernels::LANES;
use crate::linalg::{Cholesky, Triangle, Work};

use super::Source;
use super::basis::INDEPENDENT;
use super::block::{Block, ROWS};
use super::coordinates::Coordinates;

/// The most memory that the blocks take.
const MOST_BYTES: usize = 24 << 20;
/// A sample has this many rows for each position at least, and leaves out at least three blocks in four.
const SAMPLE_ROWS: usize = 40;
const LEAST_SAMPLE_BLOCKS: usize = 32;
const LEAST_THINNING: usize = 4;
/// A thinner sample would give a worse start, and is taken only to save memory.
const MOST_THINNING: usize = 16;
/// A pivot below this share of its diagonal is rounding.
pub(super) const LEAST_PIVOT: f64 = 1e-13;

/// The column, if any, because of which the work ran out before the rows were read.
type Blame = Option<usize>;

pub(super) struct Design<'a> {
    source: Source<'a>,
    pub(super) coordinates: Coordinates,
    /// Every `thinning`-th block.
    kept: Vec<Block>,
    thinning: usize,
    /// Whether passes see only the sample.
    pub(super) is_sampling: bool,
    pub(super) has_sample: bool,
    pub(super) rows: usize,
    /// The units of work of one Gram matrix.
    pub(super) cost: f64,
    /// The least-squares fit to the rows' guesses, or zeros for raw columns that were asked for.
    pub(super) start: Vec<f64>,
}

impl<'a> Design<'a> {
    /// In the raw columns, however they are conditioned.
    pub(super) fn raw(source: Source<'a>, work: &mut Work) -> Result<Self, Blame> {
        Self::read(Coordinates::raw(source.columns), source, work, |_| {})
    }

    /// In the raw columns if none is close to a combination of the others, and otherwise in an exact basis.
    pub(super) fn conditioned(source: Source<'a>, work: &mut Work) -> Result<Self, Blame> {
        if let (raw, true) = Self::fitted(Coordinates::raw(source.columns), INDEPENDENT, source, work)? {
            return Ok(raw);
        }
        let coordinates = Coordinates::of_rows(source, work);
        // A basis that used up the work still serves to find a model.
        work.extend_to(Work::BASE / 5.0);
        Ok(Self::fitted(coordinates, LEAST_PIVOT, source, work)?.0)
    }

    /// Also returns whether every pivot of the Gram matrix is above this share, and far from underflow.
    fn fitted(
        coordinates: Coordinates,
        least_pivot: f64,
        source: Source<'a>,
        work: &mut Work,
    ) -> Result<(Self, bool), Blame> {
        let size = coordinates.len();
        let mut products = Triangle::zeros(size);
        let mut moments = vec![0.0; size.next_multiple_of(LANES)];
        let mut design = Self::read(coordinates, source, work, |block| {
            block.add_products(&block.weight, &mut products);
            block.add_rows(&std::array::from_fn(|row| block.weight[row] * block.guess[row]), &mut moments);
        })?;
        let factor = Cholesky::of(&products, least_pivot);
        design.start[..size].copy_from_slice(&factor.solve(&moments[..size]));
        let is_scaled = products.diagonal().all(|square| (1e-100..1e100).contains(&square));
        Ok((design, factor.is_whole() && is_scaled))
    }

    fn read(
        coordinates: Coordinates,
        source: Source<'a>,
        work: &mut Work,
        mut visit: impl FnMut(&Block),
    ) -> Result<Self, Blame> {
        let start = vec![0.0; coordinates.len().next_multiple_of(LANES)];
        let mut design = Self {
            source,
            coordinates,
            kept: Vec::new(),
            thinning: 1,
            is_sampling: false,
            has_sample: true,
            rows: 0,
            cost: 0.0,
            start,
        };
        let (mut kept, mut thinning, mut bytes, mut rows, mut cost) = (Vec::new(), 1, 0, 0_usize, 0.0);
        let sample_blocks = design.sample_blocks();
        // Copying the rows and one Gram matrix are the least that any solve takes, so only the rest is charged.
        let is_read = design.make_blocks(work, true, &mut |block, work| {
            work.grant(block.cost);
            work.spend(block.cost);
            visit(block);
            let blocks = source.least_rows / ROWS;
            if rows == 0 && block.is_dense() && blocks * block.bytes() > MOST_BYTES {
                thinning = (blocks / sample_blocks).clamp(2, MOST_THINNING);
            }
            if (rows / ROWS).is_multiple_of(thinning) {
                bytes += block.bytes();
                kept.push(block.clone());
            }
            if bytes > MOST_BYTES {
                kept = std::mem::take(&mut kept).into_iter().step_by(2).collect();
                (thinning, bytes) = (2 * thinning, kept.iter().map(Block::bytes).sum());
            }
            (rows, cost) = (rows + block.len(), cost + block.cost);
        });
        (design.kept, design.thinning, design.rows, design.cost) = (kept, thinning, rows, cost);
        if is_read { Ok(design) } else { Err(design.coordinates.hardest()) }
    }

    /// Returns whether it saw every row.
    fn make_blocks(
        &self,
        work: &mut Work,
        may_run_out: bool,
        visit: &mut dyn FnMut(&Block, &mut Work),
    ) -> bool {
        let mut block = Block::new(self.coordinates.len());
        let mut is_whole = true;
        let is_read = self.source.scan(&mut |row| {
            if !is_whole {
                return;
            }
            let units = block.push(row, &self.coordinates);
            if units > 0.0 && !work.spend(units) && may_run_out {
                is_whole = false;
            } else if block.len() == ROWS {
                visit(&block, work);
                block.clear();
                is_whole = !work.is_interrupted();
            }
        });
        if !is_read {
            work.interrupt();
        } else if is_whole && block.len() > 0 {
            visit(&block, work);
        }
        is_whole && !work.is_interrupted()
    }

    fn sample_blocks(&self) -> usize {
        (SAMPLE_ROWS * self.coordinates.len()).div_ceil(ROWS).max(LEAST_SAMPLE_BLOCKS)
    }

    /// Whether some of the rows can stand for the rest. They would miss rare categories.
    pub(super) fn is_tall(&self) -> bool {
        self.has_sample && self.rows >= ROWS * self.sample_blocks() && self.kept.iter().all(Block::is_dense)
    }

    /// How many of the kept blocks go by for each one of the sample, if a sample is worth having.
    fn sample_step(&self) -> Option<usize> {
        let step = self.kept.len() / self.sample_blocks();
        let is_useful = step * self.thinning >= LEAST_THINNING && self.is_tall();
        is_useful.then_some(step.min((MOST_THINNING / self.thinning).max(1)))
    }

    /// The rows of the sample, if there is one.
    pub(super) fn sample_rows(&self) -> Option<usize> {
        self.sample_step().map(|step| self.kept.len().div_ceil(step) * ROWS)
    }

    /// The blocks that a pass sees.
    pub(super) fn blocks(&self) -> usize {
        self.sample_rows().filter(|_| self.is_sampling).unwrap_or(self.rows).div_ceil(ROWS)
    }

    /// Shows `visit` each block, and charges `grams` Gram matrices. The pass goes on when the work is spent, and
    /// returns `false` only if it was interrupted.
    pub(super) fn pass(&self, grams: f64, work: &mut Work, visit: &mut dyn FnMut(&Block)) -> bool {
        let mut charged = |block: &Block, work: &mut Work| {
            work.spend(grams * block.cost);
            if !work.is_interrupted() {
                visit(block);
            }
        };
        match self.sample_step().filter(|_| self.is_sampling) {
            None if self.thinning > 1 => return self.make_blocks(work, false, &mut charged),
            step => self.kept.iter().step_by(step.unwrap_or(1)).for_each(|block| charged(block, work)),
        }
        !work.is_interrupted()
    }
}
